"""The default method for a game with no tree: try each learned method, and go on with the best."""

import numpy as np

from counterplay.core.solver import State
from counterplay.core.strategy import Strategy
from counterplay.solvers.playing import Match, Playing
from counterplay.solvers.psro import Psro
from counterplay.solvers.psro_settings import PsroSettings
from counterplay.solvers.self_play import Nfsp, NfspSettings, PpoSettings, RegularisedPpo

_TRIAL_ROUNDS = 96  # Rounds of episodes that each method gets before they are compared.
_MATCH_ROUNDS = 4  # And that each pairing then plays.


class Trials(Playing):
    """An iteration is a step of one method. PPO goes first, so that a short budget is not split."""

    def __init__(self, match: Match) -> None:
        super().__init__(match)
        ppo = RegularisedPpo(match, PpoSettings())
        self.entrants: dict[str, Playing] = {
            "ppo": ppo,
            "psro": Psro(match, PsroSettings()),
            "nfsp": Nfsp(match, NfspSettings()),
        }
        self._round = ppo.episodes_per_iteration
        self.usual_iterations = ppo.usual_iterations
        self.leader, self.decided, self.match_episodes = "ppo", False, 0

    def _running(self) -> Playing | None:
        """The method whose turn it is; None when the trials are over and not yet judged."""
        if self.decided:
            return self.entrants[self.leader]
        trial = _TRIAL_ROUNDS * self._round
        return next(
            (entrant for entrant in self.entrants.values() if entrant.episodes["training"] < trial), None
        )

    @property
    def episodes_per_iteration(self) -> int:  # type: ignore[override]
        return (self._running() or self.entrants["ppo"]).episodes_per_iteration

    @property
    def episodes(self) -> dict[str, int]:
        totals = {
            kind: sum(entrant.episodes[kind] for entrant in self.entrants.values())
            for kind in ("training", "evaluation")
        }
        return totals | {"evaluation": totals["evaluation"] + self.match_episodes}

    def iterate(self, rng: np.random.Generator) -> None:
        if (entrant := self._running()) is None:
            self.leader, self.decided = self._least_beaten(rng), True
            return
        entrant.iterate(rng)
        entrant.iterations += 1

    def _least_beaten(self, rng: np.random.Generator) -> str:
        """The method whose profile gains least by giving any one seat to another method's policy."""
        populations = list(zip(*(entrant.strategies() for entrant in self.entrants.values()), strict=True))
        count, players, episodes = len(self.entrants), self.arena.players, _MATCH_ROUNDS * self._round
        regrets = np.zeros(count)
        for entrant in range(count):
            for player in range(players):
                profiles = np.full((count * episodes, players), entrant)
                profiles[:, player] = np.arange(count).repeat(episodes)
                values = (
                    self.arena.returns(populations, profiles, rng)[:, player].reshape(count, -1).mean(axis=1)
                )
                regrets[entrant] += values.max() - values[entrant]
                self.match_episodes += len(profiles)
        return list(self.entrants)[int(regrets.argmin())]

    def strategies(self) -> list[Strategy]:
        return self.entrants[self.leader].strategies()

    _SAVED = ("leader", "decided", "match_episodes")

    def state(self) -> State:
        entrants = {name: entrant.state() for name, entrant in self.entrants.items()}
        return super().state() | {name: getattr(self, name) for name in self._SAVED} | {"entrants": entrants}

    def restore(self, state: State) -> None:
        super().restore(state)
        vars(self).update({name: state[name] for name in self._SAVED})
        for name, saved in state["entrants"].items():
            self.entrants[name].restore(saved)

    @property
    def remark(self) -> str:
        return f"{self.leader}, the best in trials" if self.decided else "ppo; the trials were not finished"
