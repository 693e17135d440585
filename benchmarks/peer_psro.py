"""OpenSpiel's side of psro_peers.py, on Leduc. It runs in the peer's interpreter, and prints a JSON object.

Its arguments are the name of a function here, and that function's keywords as JSON.
"""

import importlib
import json
import random
import sys
import time

import numpy as np
import pyspiel
from open_spiel.python import policy, rl_environment
from open_spiel.python.algorithms import exploitability, policy_aggregator
from open_spiel.python.algorithms.psro_v2 import best_response_oracle, psro_v2, rl_oracle

GAME = pyspiel.load_game("leduc_poker")
WARM_UP_EPISODES = 400  # Enough to fill a first batch for each learner, and to compile.


class Meter:
    """Counts the work of `seconds` of training, once it is in its stride."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self.started = seconds, None
        self.episodes = self.steps = self.updates = 0

    def counting(self, agent_class: type) -> type:
        meter = self

        class Counted(agent_class):
            def step(self, time_step, is_evaluation=False):
                meter.steps += not is_evaluation
                return super().step(time_step, is_evaluation)

            def learn(self):
                loss = super().learn()
                meter.updates += loss is not None
                return loss

        return Counted

    def end_episode(self) -> None:
        self.episodes += 1
        if self.started is None and self.episodes == WARM_UP_EPISODES:
            self.episodes = self.steps = self.updates = 0
            self.started = time.perf_counter()
        self.elapsed = 0.0 if self.started is None else time.perf_counter() - self.started

    @property
    def done(self) -> bool:
        return self.started is not None and self.elapsed >= self.seconds

    def work(self) -> dict[str, float]:
        counts = {"episodes": self.episodes, "steps": self.steps, "updates": self.updates}
        return counts | {"seconds": self.elapsed}


def dqn_class(library: str) -> type:
    if library == "pytorch":
        import torch

        torch.set_num_threads(1)  # Products this small lose more to a second thread than they gain.
    return importlib.import_module(f"open_spiel.python.{library}.dqn").DQN


def dqn_options(width: int, depth: int, batch: int, steps_per_update: int, epsilon: float) -> dict:
    return {
        "state_representation_size": GAME.information_state_tensor_size(),
        "num_actions": GAME.num_distinct_actions(),
        "hidden_layers_sizes": [width] * depth,
        "batch_size": batch,
        "min_buffer_size_to_learn": batch,
        "learn_every": steps_per_update,
        "epsilon_start": epsilon,
        "epsilon_end": epsilon,
        "optimizer_str": "adam",
    }


def solver_with(oracle: object, policies: list, simulations: int) -> psro_v2.PSROSolver:
    return psro_v2.PSROSolver(
        GAME,
        oracle,
        simulations,
        initial_policies=policies,
        training_strategy_selector="probabilistic",
        meta_strategy_method="nash",
        sample_from_marginals=True,
    )


def agent_alone(seconds: float, **learner: float) -> dict[str, float]:
    """Against uniform play, the cheapest opponent there is."""
    meter, environment = Meter(seconds), rl_environment.Environment(GAME)
    agent = meter.counting(dqn_class("pytorch"))(0, **dqn_options(**learner))
    while not meter.done:
        now = environment.reset()
        while not now.last():
            own_turn = now.current_player() == 0
            action = (
                agent.step(now).action if own_turn else random.choice(now.observations["legal_actions"][1])
            )
            now = environment.step([action])
        agent.step(now)
        meter.end_episode()
    return meter.work()


def learned_psro(library: str, seconds: float, **learner: float) -> dict[str, float]:
    """Only the oracle's training is timed: not its compiling, the payoff table or the meta-solver."""
    from open_spiel.python.algorithms.psro_v2 import rl_policy

    meter, environment = Meter(seconds), rl_environment.Environment(GAME)

    class TimedOracle(rl_oracle.RLOracle):
        def _rollout(self, *arguments, **keywords):
            super()._rollout(*arguments, **keywords)
            meter.end_episode()

        def _has_terminated(self, _):
            return meter.done

    policy_class, options = (
        rl_policy.rl_policy_factory(meter.counting(dqn_class(library))),
        dqn_options(**learner),
    )
    first = [policy_class(environment, player, **options) for player in range(2)]
    rl_oracle.freeze_all([first])
    solver_with(TimedOracle(environment, policy_class, options), first, simulations=1).update_agents()
    return meter.work()


def exact_psro(iterations: int, simulations: int) -> dict[str, float]:
    uniform = policy.TabularPolicy(GAME)
    oracle = best_response_oracle.BestResponseOracle("cpp", game=GAME, policy=uniform)
    solver = solver_with(oracle, [uniform, uniform], simulations)
    started = time.perf_counter()
    for _ in range(iterations):
        solver.iteration()
    seconds = time.perf_counter() - started
    mixed = policy_aggregator.PolicyAggregator(GAME).aggregate(
        [0, 1], solver.get_policies(), solver.get_meta_strategies()
    )
    return {"seconds": seconds, "nash_conv": exploitability.nash_conv(GAME, mixed)}


if __name__ == "__main__":
    random.seed(0)
    np.random.seed(0)  # noqa: NPY002 (OpenSpiel draws from the global generator.)
    measure = {job.__name__: job for job in (agent_alone, learned_psro, exact_psro)}[sys.argv[1]]
    print(json.dumps(measure(**json.loads(sys.argv[2]))))
