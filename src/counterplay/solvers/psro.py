"""The PSRO loop: respond to a mixture of known policies, add the responses, and solve for a new mixture."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from counterplay.core.arrays import Floats
from counterplay.core.errors import SettingError
from counterplay.core.solver import State
from counterplay.core.strategy import Mixture, Strategy, Uniform
from counterplay.core.user_code import blamed_on
from counterplay.learning.arenas import TreeArena
from counterplay.learning.oracles import (
    ExactOracle,
    LearnedOracle,
    Opponents,
    Oracle,
    UserOracle,
    as_strategy,
)
from counterplay.learning.strategies import strategy_from, strategy_state, trembling
from counterplay.meta.solvers import BLIND_META_SOLVERS, META_SOLVERS, marginals
from counterplay.solvers import anytime
from counterplay.solvers.empirical_game import EmpiricalGame, ExactGame, SampledGame
from counterplay.solvers.job import Job
from counterplay.solvers.playing import Match, Playing
from counterplay.solvers.psro_settings import PsroSettings, usual_epochs

_ANNEAL_AFTER = 400  # epochs
_TREMBLE_EPOCHS = 25


@dataclass(frozen=True)
class DoSettings:
    """There is nothing to set."""


def double_oracle(job: Job, settings: DoSettings) -> "Psro":
    """The classic double oracle is a choice of parts."""
    return Psro(Match(TreeArena(job.tree)), PsroSettings(oracle="exact", meta_solver="nash", profiles=10**8))


class Psro(Playing):
    """An iteration is an epoch, in which each player gains one policy."""

    def __init__(self, match: Match, settings: PsroSettings) -> None:
        super().__init__(match)
        arena = self.arena
        self.settings: Any = settings.with_parts(arena)
        self.oracle = self._oracle()
        self.game = self._empirical_game()
        calls = anytime.ROUNDS if self._learns_anytime else 1
        self.episodes_per_iteration = arena.players * calls * self.oracle.episodes
        if self.settings.oracle == "exact":
            self.answer = "best"
        else:
            self.usual_iterations = usual_epochs(arena)
        self.training_episodes = 0
        self.members: list[list[Strategy]] = [[arena.freeze(p, Uniform())] for p in range(arena.players)]
        #: The members that the payoff table covers. The others live on only in the smoothed mixtures.
        self.listed = [[0] for _ in self.members]
        self.mixtures = [np.ones(1) for _ in self.members]  # Over all members.
        self.table_metrics: dict[str, float] = {}

    @property
    def _learns_anytime(self) -> bool:
        return self.settings.meta_solver == "anytime" and self.settings.oracle != "exact"

    @property
    def _annealing(self) -> float:
        return min(1.0, _ANNEAL_AFTER / (self.iterations + 1))

    def _oracle(self) -> Oracle:
        settings = self.settings
        if not settings.learns:
            return ExactOracle() if settings.oracle == "exact" else UserOracle(settings.oracle)
        rounds = -(-settings.rounds // anytime.ROUNDS) if self._learns_anytime else settings.rounds
        return LearnedOracle(self.arena, settings.oracle, settings, rounds, self.seed, settings.warm_start)

    def _empirical_game(self) -> EmpiricalGame:
        if self.settings.payoffs == "exact":
            assert self.arena.flattener is not None
            return ExactGame(self.arena.flattener)
        first = self.settings.entry_episodes
        return SampledGame(self.arena, first, max(self.oracle.episodes // 2, 20 * first))

    @property
    def episodes(self) -> dict[str, int]:
        return {"training": self.training_episodes, "evaluation": self.game.episodes}

    def strategies(self) -> list[Strategy]:
        return [
            Mixture(members, mixture) for members, mixture in zip(self.members, self.mixtures, strict=True)
        ]

    def metrics(self) -> dict[str, float]:
        return {"policies": sum(map(len, self.members)), **self.table_metrics}

    def iterate(self, rng: np.random.Generator) -> None:
        settings = self.settings
        if self._learns_anytime:
            self.mixtures, responses = anytime.learn_mixtures(
                self.members,
                self.mixtures,
                self._respond,
                self.game,
                self.arena.survey.spread,
                settings.gamma,
                rng,
            )
            self._admit(responses)
            return
        self._admit(self._respond(self.strategies(), rng))
        # It starts low, to forget uniform play, and creeps up in a long run, to average out sampling noise.
        smoothing = min(
            settings.smoothing and 1 - (1 - settings.smoothing) * self._annealing,
            self.iterations / (self.iterations + 2),
        )
        solved = self._solve(rng)
        self.mixtures = [
            smoothing * old + (1 - smoothing) * new for old, new in zip(self.mixtures, solved, strict=True)
        ]

    def _respond(self, strategies: list[Strategy], rng: np.random.Generator) -> list[Strategy]:
        # Trembles fade, and never enter the payoff table, so that the game being solved is the real one.
        share = self.settings.trembles * min(1.0, _TREMBLE_EPOCHS / (self.iterations + 1)) ** 2
        strategies = [trembling(strategy, share) for strategy in strategies]
        frozen = [self.arena.freeze(player, strategy) for player, strategy in enumerate(strategies)]
        responses, self.oracle.annealing = [], self._annealing**0.5
        for player, members in enumerate(self.members):
            opponents = Opponents(self.arena, frozen, player, rng)
            response = self.oracle(player, opponents, members[-1] if len(members) > 1 else None)
            responses.append(self.arena.freeze(player, as_strategy(response)))
            self.training_episodes += opponents.episodes
        return responses

    def _admit(self, responses: list[Strategy]) -> None:
        settings = self.settings
        # Only an exact response to an exact equilibrium proves anything by being old.
        proves = (settings.oracle, settings.payoffs, settings.gamma, settings.smoothing) == (
            "exact",
            "exact",
            0,
            0,
        )
        self.finished = proves = proves and settings.meta_solver in ("nash", "max-entropy-nash")
        most = max(2, int(settings.profiles ** (1 / self.arena.players) + 1e-9))
        for player, response in enumerate(responses):
            members, listed = self.members[player], self.listed[player]
            if proves and any(
                np.array_equal(vars(members[m])["plan"], vars(response)["plan"]) for m in listed
            ):
                continue
            self.finished = False
            if len(listed) >= most and self.game.sums.size:
                least_played = int(self.mixtures[player][listed].argmin())
                self.game.remove(player, least_played)
                del listed[least_played]
            listed.append(len(members))
            members.append(response)
            self.mixtures[player] = np.append(self.mixtures[player], 0.0)

    def _solve(self, rng: np.random.Generator) -> list[Floats]:
        """Each player's meta-strategy, over all its members."""
        name, gamma = self.settings.meta_solver, self.settings.gamma
        if name in BLIND_META_SOLVERS:
            return BLIND_META_SOLVERS[name](list(map(len, self.members)), gamma)
        if name == "anytime":
            assert self.arena.flattener is not None
            return anytime.least_exploitable(self.arena.flattener, self.members, gamma)
        populations = [
            [members[member] for member in listed]
            for members, listed in zip(self.members, self.listed, strict=True)
        ]
        self.game.extend(populations, rng)
        mixtures = self._meta_solve()
        if self.game.refine(populations, mixtures, rng):
            mixtures = self._meta_solve()
        self.table_metrics = self.game.metrics(mixtures)
        return [
            np.bincount(listed, mixture, len(members)).astype(np.float64)
            for members, listed, mixture in zip(self.members, self.listed, mixtures, strict=True)
        ]

    def _meta_solve(self) -> list[Floats]:
        meta_solver, gamma, payoffs = self.settings.meta_solver, self.settings.gamma, self.game.payoffs
        if not callable(meta_solver):
            if self.settings.learns and self.settings.payoffs == "sampled":
                payoffs = payoffs + 1e-3 * self.arena.survey.spread * _recency(payoffs.shape[1:])
            return marginals(META_SOLVERS[meta_solver](payoffs, gamma))
        with blamed_on("The meta-solver"):
            joint = np.asarray(meta_solver(payoffs.copy()), dtype=np.float64)
        if joint.shape != payoffs.shape[1:] or not (joint.min() >= -1e-9 and abs(joint.sum() - 1) < 1e-6):
            raise SettingError(
                f"The meta-solver must give probabilities that sum to 1, of shape {payoffs.shape[1:]}."
            )
        return [(1 - gamma) * np.maximum(mixture, 0) + gamma / len(mixture) for mixture in marginals(joint)]

    _SAVED = ("training_episodes", "listed", "mixtures", "table_metrics")

    def state(self) -> State:
        members = [[strategy_state(member) for member in members] for members in self.members]
        parts = {"members": members, "oracle": self.oracle.state(), "game": self.game.state()}
        return super().state() | {name: getattr(self, name) for name in self._SAVED} | parts

    def restore(self, state: State) -> None:
        super().restore(state)
        vars(self).update({name: state[name] for name in self._SAVED})
        self.members = [[strategy_from(member) for member in members] for members in state["members"]]
        self.oracle.restore(state["oracle"])
        self.game.restore(state["game"])

    @property
    def remark(self) -> str:
        parts = self.settings.oracle, self.settings.meta_solver
        return "{} oracle, {} meta-solver".format(*(getattr(part, "__name__", part) for part in parts))


def _recency(sizes: tuple[int, ...]) -> Floats:
    """[players, k0, k1, ...] From 0 to 1. It breaks ties towards the policies that have trained longest."""
    return np.stack(np.meshgrid(*(np.linspace(0, 1, size) for size in sizes), indexing="ij"))
