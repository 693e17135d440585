"""Oracles: from opponents, to a response. Each is called as oracle(player, opponents, previous)."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from counterplay.core.arrays import Floats
from counterplay.core.errors import PolicyError
from counterplay.core.experience import Experience
from counterplay.core.policy import View
from counterplay.core.solver import State
from counterplay.core.strategy import Strategy
from counterplay.core.user_code import blamed_on
from counterplay.exact import sequence_form
from counterplay.learning.arenas import Arena
from counterplay.learning.learners import LEARNERS
from counterplay.learning.settings import LearnerSettings
from counterplay.learning.strategies import Planned, Scripted


class Opponents:
    """The game as one player meets it, with every other seat filled."""

    def __init__(
        self, arena: Arena, strategies: Sequence[Strategy], player: int, rng: np.random.Generator
    ) -> None:
        self.arena, self.strategies, self.player, self.rng = arena, strategies, player, rng
        self.episodes = 0  # Played so far.

    def value(self, policy: Any, episodes: int = 1000) -> float:
        """A policy's mean return over fresh episodes. It is a function of a view, or a table by name."""
        return float(self.returns(as_strategy(policy), episodes).mean())

    def returns(self, strategy: Strategy, episodes: int) -> Floats:
        self.episodes += episodes
        seats = [[own] for own in self._seated(strategy)]
        return self.arena.returns(seats, np.zeros((episodes, len(seats)), np.int64), self.rng)[:, self.player]

    def experience(self, strategy: Strategy, episodes: int, memory: int) -> Experience:
        self.episodes += episodes
        return self.arena.play(self._seated(strategy), episodes, self.rng, {self.player: memory}).experience[
            self.player
        ]

    def _seated(self, strategy: Strategy) -> list[Strategy]:
        return [strategy if seat == self.player else other for seat, other in enumerate(self.strategies)]


def as_strategy(policy: Any) -> Strategy:
    if isinstance(policy, Strategy):
        return policy
    if isinstance(policy, Mapping):
        return Scripted(partial(_look_up, policy))
    if not callable(policy):
        raise PolicyError(
            f"A player's policy is a function of a view, or a table, not {type(policy).__name__}."
        )
    return Scripted(policy)


def _look_up(table: Mapping[Any, Any], view: View) -> Any:
    if view.infoset not in table:
        raise PolicyError(
            f"The policy's table says nothing of player {view.player}'s decision {view.infoset!r}."
        )
    return table[view.infoset]


class Oracle:
    #: The episodes that one call plays, where that is known beforehand.
    episodes = 0
    #: The loop lowers this from 1 as its opponents settle, and a learner then takes smaller steps.
    annealing = 1.0

    def __call__(self, player: int, opponents: Opponents, previous: Any) -> Any:
        raise NotImplementedError

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        """Oracles keep nothing between calls, unless they say otherwise."""


class ExactOracle(Oracle):
    def __call__(self, player: int, opponents: Opponents, previous: Any) -> Strategy:
        flattener = opponents.arena.flattener
        assert flattener is not None
        worth = sequence_form.appraise(flattener.tree, flattener.profile(opponents.strategies)).worth
        return Planned(
            sequence_form.best_response(flattener.tree, worth)[flattener.own[player]].astype(np.float64)
        )


class LearnedOracle(Oracle):
    """One learner for each player. With a warm start it carries on, old experience and all."""

    def __init__(
        self,
        arena: Arena,
        kind: str,
        settings: LearnerSettings,
        rounds: int,
        seed: int,
        warm_start: bool = True,
    ) -> None:
        self.settings: Any = settings
        self.rounds, self.warm_start = rounds, warm_start
        self.episodes = rounds * (settings.round_episodes or 0)
        self._new_learner = partial(LEARNERS[kind], arena)
        rng = np.random.default_rng(seed)
        self.learners = [self._new_learner(player, settings, rng) for player in range(arena.players)]

    def __call__(self, player: int, opponents: Opponents, previous: Any) -> Strategy:
        if not self.warm_start:
            self.learners[player] = self._new_learner(player, self.settings, opponents.rng)
        learner, settings = self.learners[player], self.settings
        for done in range(self.rounds):
            experience = opponents.experience(
                learner.strategy(exploring=True), settings.round_episodes, settings.memory
            )
            # A long response settles over its second half. A short one has no time to.
            settling = min(1.0, 2 * (1 - done / self.rounds)) if self.rounds > 16 else 1.0
            learner.learn(experience, opponents.rng, self.annealing * settling)
        return learner.strategy()

    def state(self) -> State:
        return {"learners": [learner.state() for learner in self.learners]}

    def restore(self, state: State) -> None:
        for learner, saved in zip(self.learners, state["learners"], strict=True):
            learner.restore(saved)


class UserOracle(Oracle):
    def __init__(self, function: Callable[[int, Opponents, Any], Any]) -> None:
        self.function = function

    def __call__(self, player: int, opponents: Opponents, previous: Any) -> Any:
        with blamed_on("The oracle"):
            return self.function(player, opponents, previous)
