"""The rules of a tree whose nodes are all listed, as in an .efg file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Bools, Floats, Ints, States
from counterplay.core.rules import END, Rules


class Infoset(NamedTuple):
    actor: int  # a player or CHANCE
    name: str
    actions: tuple[str, ...]
    odds: tuple[float, ...]  # empty for a player


@dataclass(eq=False, repr=False)
class ListedTree(Rules):
    """A state is a node's number. The root is 0, and siblings are numbered in the order of their actions."""

    player_names: Sequence[str]
    infosets: Sequence[Infoset]
    parent: Ints  # [nodes] -1 at the root
    infoset: Ints  # [nodes] -1 at a leaf
    payoff_row: Ints  # [nodes] a leaf's row of `payoff_rows`
    payoff_rows: Floats  # [rows, players]
    origin_of: Callable[[int], str]

    def __post_init__(self) -> None:
        self.players = len(self.player_names)
        # The extra last entries serve the leaves.
        self._actor = np.array([*(infoset.actor for infoset in self.infosets), END])
        self._size = np.array([*(len(infoset.actions) for infoset in self.infosets), 0])
        self.moves = max(int(self._size.max()), 1)
        self._children = self.parent.argsort(kind="stable")[1:]
        self._first_child = _starts(self._size[self.infoset])
        self._odds = np.array([odds for infoset in self.infosets for odds in infoset.odds])
        self._first_odds = _starts(np.array([len(infoset.odds) for infoset in self.infosets]))

    def initial(self) -> States:
        return np.zeros(1, dtype=np.int64)

    def turn(self, states: States) -> Ints:
        return self._actor[self.infoset[states]]

    def legal(self, states: States, players: Ints) -> Bools:
        return self._listed_moves(states)

    def key(self, states: States, players: Ints) -> Ints:
        return self.infoset[states, None]

    def payoffs(self, states: States) -> Floats:
        return self.payoff_rows[self.payoff_row[states]]

    def step(self, states: States, moves: Ints) -> States:
        return self._children[self._first_child[states] + moves]

    def chance(self, states: States) -> Floats:
        listed = self._listed_moves(states)
        cells = self._first_odds[self.infoset[states], None] + np.arange(listed.shape[1])
        return np.where(listed, self._odds.take(cells, mode="clip"), 0.0)

    def outcomes(self, states: States, odds: Floats) -> Bools:
        return self._listed_moves(states)

    def player_name(self, player: int) -> str:
        return self.player_names[player]

    def infoset_name(self, player: int, key: Sequence[int]) -> str:
        return self.infosets[key[0]].name

    def action_name(self, player: int, key: Sequence[int], action: int) -> str:
        return self.infosets[key[0]].actions[action]

    def outcome_name(self, state: States, outcome: int) -> str:
        return self.infosets[self.infoset[state[0]]].actions[outcome]

    def origin(self, state: States) -> str:
        return self.origin_of(int(state[0]))

    def _listed_moves(self, states: States) -> Bools:
        sizes = self._size[self.infoset[states]]
        return np.arange(sizes.max()) < sizes[:, None]


def _starts(sizes: Ints) -> Ints:
    return sizes.cumsum() - sizes
