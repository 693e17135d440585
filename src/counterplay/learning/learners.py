"""Double DQN and PPO, and the imitation that NFSP adds. Each learns from one player's experience alone."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from counterplay.core.arrays import Bools, Floats
from counterplay.core.compiled import compiling, kernel
from counterplay.core.experience import Experience
from counterplay.core.solver import State
from counterplay.learning.arenas import Arena
from counterplay.learning.replay import Buffer, Replay, Tally, totals
from counterplay.learning.settings import LearnerSettings
from counterplay.learning.strategies import Neural

_RESERVOIR = 2_000_000  # decisions
_LAMBDA = 0.9  # Of generalised advantage estimation.


class Learner(ABC):
    """`settings` must be fitted. Each of `parts` has a state of its own."""

    def __init__(
        self, arena: Arena, player: int, settings: LearnerSettings, rng: np.random.Generator
    ) -> None:
        with compiling():
            from counterplay.learning import training  # Loading JAX takes a second or two.
        self._training, self._arena, self._player, self._rng = training, arena, player, rng
        self.settings: Any = settings
        self.scale = arena.survey.spread
        self.parts: dict[str, Any] = {}

    def _trainee(self, name: str, loss: str, outputs: int | None = None) -> Any:
        network = self.settings.network(self._arena, self._player, outputs)
        self.parts[name] = self._training.Trainee(
            network, getattr(self._training, loss), self.settings.batch, self._rng
        )
        return self.parts[name]

    def _replay(self, capacity: int, reservoir: bool) -> Replay:
        self.parts["replay"] = (Tally if self._arena.pace == "tree" else Buffer)(capacity, reservoir)
        return self.parts["replay"]

    @abstractmethod
    def strategy(self, exploring: bool = False) -> Neural:
        """A snapshot, which later learning leaves alone."""

    @abstractmethod
    def learn(self, experience: Experience, rng: np.random.Generator, annealing: float = 1.0) -> None:
        """`experience` comes from the exploring strategy. `annealing` falls from 1 as a run settles."""

    def state(self) -> State:
        return {name: part.state() for name, part in self.parts.items()}

    def restore(self, state: State) -> None:
        for name, part in self.parts.items():
            part.restore(state[name])


class Dqn(Learner):
    """Within a round, the network as it stood picks each next action, and the one a round older values it."""

    def __init__(
        self, arena: Arena, player: int, settings: LearnerSettings, rng: np.random.Generator
    ) -> None:
        super().__init__(arena, player, settings, rng)
        self.values = self._trainee("values", "regression")
        self.replay = self._replay(self.settings.replay, reservoir=False)
        self.target = self.values.weights

    def strategy(self, exploring: bool = False) -> Neural:
        return Neural(self.values.network, self.values.weights, True, self.settings.epsilon * exploring)

    def learn(self, experience: Experience, rng: np.random.Generator, annealing: float = 1.0) -> None:
        if not len(experience.row):
            return
        settings, values = self.settings, self.values
        self.replay.add(experience, rng)
        batch = self.replay.sample(settings.updates * settings.batch, rng)
        best = np.where(batch.next_legal, values(batch.next_features), -np.inf).argmax(axis=1)
        worth = values.network.forward(self.target, batch.next_features)[np.arange(len(best)), best]
        future = np.bincount(batch.source, batch.next_counts * worth, batch.counts.size).reshape(
            batch.counts.shape
        )
        targets = (batch.rewards / self.scale + settings.discount * future) / np.maximum(batch.counts, 1e-30)
        visits = batch.counts.sum(axis=1)
        shares = np.sqrt(batch.counts / np.maximum(visits, 1e-30)[:, None])
        self.target = values.weights
        values.fit(
            visits,
            (batch.features, shares, targets),
            settings.updates,
            [settings.learning_rate * annealing],
            rng,
        )

    def state(self) -> State:
        return super().state() | {"target": self.target}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.target = state["target"]


class Ppo(Learner):
    def __init__(
        self, arena: Arena, player: int, settings: LearnerSettings, rng: np.random.Generator
    ) -> None:
        super().__init__(arena, player, settings, rng)
        self.policy = self._trainee("policy", "clipped_surrogate")
        self.critic = self._trainee("critic", "regression", outputs=1)

    def strategy(self, exploring: bool = False) -> Neural:
        return Neural(self.policy.network, self.policy.weights, greedy=False)

    def learn(self, experience: Experience, rng: np.random.Generator, annealing: float = 1.0) -> None:
        settings, features = self.settings, experience.features
        baseline = self.critic(features).astype(np.float64)
        advantages = np.empty(len(experience.row))
        decided = experience.action >= 0
        rewards = experience.reward / self.scale
        _advantages(
            baseline.take(experience.row), rewards, experience.last, decided, settings.discount, advantages
        )
        visits = totals(experience).sum(axis=1)
        per_visit = 1 / np.maximum(visits, 1)[:, None]
        gains = totals(experience, np.maximum(advantages, 0)) * per_visit
        losses = totals(experience, np.minimum(advantages, 0)) * per_visit
        rate = settings.learning_rate * annealing
        numbers = [rate, settings.clip, settings.entropy * annealing, settings.divergence]
        arrays = features, experience.legal, self.policy(features), gains, losses
        self.policy.fit(visits, arrays, settings.updates, numbers, rng)
        targets = baseline + (gains + losses).sum(axis=1, keepdims=True)
        self.critic.fit(visits, (features, np.ones_like(targets), targets), settings.updates, [rate], rng)


class Imitator(Learner):
    """Learns the average of all the play that it has been shown."""

    def __init__(
        self, arena: Arena, player: int, settings: LearnerSettings, rng: np.random.Generator
    ) -> None:
        super().__init__(arena, player, settings, rng)
        self.policy = self._trainee("policy", "imitation")
        self.replay = self._replay(max(_RESERVOIR, self.settings.replay), reservoir=True)

    def strategy(self, exploring: bool = False) -> Neural:
        return Neural(self.policy.network, self.policy.weights, greedy=False)

    def learn(self, experience: Experience, rng: np.random.Generator, annealing: float = 1.0) -> None:
        if not len(experience.row):
            return
        settings = self.settings
        self.replay.add(experience, rng)
        batch = self.replay.sample(settings.updates * settings.batch, rng)
        visits = batch.counts.sum(axis=1)
        arrays = batch.features, batch.legal, batch.counts / np.maximum(visits, 1)[:, None]
        self.policy.fit(visits, arrays, settings.updates, [settings.learning_rate * annealing], rng)


LEARNERS: dict[str, type[Learner]] = {"dqn": Dqn, "ppo": Ppo}


@kernel
def _advantages(
    values: Floats, rewards: Floats, last: Bools, decided: Bools, discount: float, out: Floats
) -> None:
    for decision in range(len(values) - 1, -1, -1):
        following = 0.0 if last[decision] else values[decision + 1] + _LAMBDA * out[decision + 1]
        out[decision] = decided[decision] * (rewards[decision] + discount * following - values[decision])
