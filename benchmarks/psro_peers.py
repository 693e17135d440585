"""PSRO on Leduc beside OpenSpiel's: DQN training episodes a second, and seconds with exact responses.

Every DQN has two layers of 128, Adam and batches of 128, and aims at one update per 10 steps. A step is as
OpenSpiel counts it: a learner's decision, or the end of its episode. Our time is all of solving, with payoff
tables and meta-solving, and the peers' is training alone. Neither includes compiling.

The peers' interpreter needs: open_spiel torch dm-tree cvxpy ecos jax flax optax chex rlax dm-haiku matplotlib
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from timing import header, median_of, row

import counterplay
from counterplay.learning.learners import Dqn
from counterplay.learning.training import UPDATES_PER_CALL

LEARNER = {"width": 128, "depth": 2, "batch": 128, "epsilon": 0.2}
STEPS_PER_UPDATE = 10
ROUND_UPDATES = 16 * UPDATES_PER_CALL  # A whole number of calls, so that none is rounded up.


class Work(NamedTuple):
    episodes: int
    steps: int
    updates: int
    seconds: float

    @property
    def pace(self) -> float:
        return self.episodes / self.seconds


def train(round_episodes: int, seconds: float, max_nodes: int | None) -> Work:
    steps = updates = 0
    learn = Dqn.learn

    def counted(learner, experience, *rest):
        nonlocal steps, updates
        if learner.settings.width == LEARNER["width"]:  # Not the exploiters that evaluate the run afterwards.
            steps += len(experience.row) + round_episodes
            updates += learner.settings.updates
        learn(learner, experience, *rest)

    settings = LEARNER | {"updates": ROUND_UPDATES, "round_episodes": round_episodes}
    with mock.patch.object(Dqn, "learn", counted):
        result = counterplay.solve("leduc", "psro", seconds=seconds, max_nodes=max_nodes, **settings)
    return Work(result.episodes["training"], steps, updates, result.seconds["solve"])


def our_training(seconds: float, max_nodes: int | None) -> Work:
    """The length of an episode depends on the play, so a first run finds the size of a round."""
    trial = train(400, seconds, max_nodes)
    return train(round(STEPS_PER_UPDATE * ROUND_UPDATES * trial.episodes / trial.steps), seconds, max_nodes)


def peer(python: str, job: str, **keywords: object) -> dict[str, float]:
    command = [python, str(Path(__file__).with_name("peer_psro.py")), job, json.dumps(keywords)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def compare_training(python: str, seconds: float) -> None:
    def theirs(job: str, **keywords: str) -> Work:
        return Work(
            **peer(python, job, seconds=seconds, steps_per_update=STEPS_PER_UPDATE, **LEARNER, **keywords)
        )

    tree, rules = our_training(seconds, None), our_training(seconds, 1)
    sides = {
        "Counterplay, through the tree": tree,
        "Counterplay, through the rules": rules,
        "psro_v2, with its own JAX DQN": theirs("learned_psro", library="jax"),
        "psro_v2, given the PyTorch DQN": theirs("learned_psro", library="pytorch"),
        "PyTorch DQN alone": theirs("agent_alone"),
    }
    header("DQN", "Episodes a second", "Updates per step", "per episode", "Tree / this", "Rules / this")
    for name, work in sides.items():
        rates = work.updates / work.steps, work.updates / work.episodes
        row(name, work.pace, *rates, tree.pace / work.pace, rules.pace / work.pace)


def compare_exact(python: str, iterations: int, simulations: list[int]) -> None:
    """Both sides use a Nash meta-solver. psro_v2 samples its payoffs, so it trades time for accuracy."""

    def solve() -> counterplay.Result:
        return counterplay.solve("leduc", "do", iterations=iterations)

    ours = median_of(lambda: solve().seconds["solve"])
    header(f"{iterations} exact iterations", "Seconds", "Last NashConv", "This / ours")
    row("Counterplay", ours, solve().metrics[-1]["nash_conv"], 1.0)
    for count in simulations:
        theirs = peer(python, "exact_psro", iterations=iterations, simulations=count)
        row(
            f"psro_v2, {count:,} episodes an entry",
            theirs["seconds"],
            theirs["nash_conv"],
            theirs["seconds"] / ours,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--openspiel", metavar="PYTHON", required=True, help="the peers' interpreter")
    parser.add_argument("--seconds", type=float, default=4.0, help="of training for each DQN; 0 skips them")
    parser.add_argument("--iterations", type=int, default=34, help="with exact responses; 0 skips them")
    parser.add_argument(
        "--simulations", type=int, nargs="+", default=[100, 1000], help="psro_v2's episodes for each payoff"
    )
    options = parser.parse_args()
    if options.seconds:
        compare_training(options.openspiel, options.seconds)
        print()
    if options.iterations:
        compare_exact(options.openspiel, options.iterations, options.simulations)
