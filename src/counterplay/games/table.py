"""A payoff table as rules: one simultaneous move by every player."""

from collections.abc import Sequence

import numpy as np

from counterplay.core.arrays import Bools, Floats, Ints, States
from counterplay.core.rules import END, JOINT, Rules


class PayoffTable(Rules):
    """`table` is [players, actions of player 0, actions of player 1, ...].

    A state is the flat number of the cell that was played, or -1 before the move.
    """

    def __init__(
        self,
        table: Floats,
        actions: Sequence[Sequence[str]] | None = None,
        players: Sequence[str] | None = None,
    ) -> None:
        self.table = np.ascontiguousarray(table, dtype=np.float64)
        self.players = len(table)
        self._counts = np.array(table.shape[1:])
        self.moves = int(self._counts.max())
        self._actions, self._players = actions, players

    def initial(self) -> States:
        return np.array([-1])

    def turn(self, states: States) -> Ints:
        return np.where(states < 0, JOINT, END)

    def legal(self, states: States, players: Ints) -> Bools:
        counts = self._counts[players]
        return np.arange(counts.max()) < counts[:, None]

    def key(self, states: States, players: Ints) -> Ints:
        return np.zeros((len(states), 1), dtype=np.int8)

    def joint_step(self, states: States, actions: Ints) -> States:
        return np.ravel_multi_index(tuple(actions.T), self.table.shape[1:])

    def payoffs(self, states: States) -> Floats:
        return np.ascontiguousarray(self.table.reshape(self.players, -1)[:, states].T)

    def player_name(self, player: int) -> str:
        return (self._players and self._players[player]) or super().player_name(player)

    def infoset_name(self, player: int, key: Sequence[int]) -> str:
        return "choice"

    def action_name(self, player: int, key: Sequence[int], action: int) -> str:
        return self._actions[player][action] if self._actions else str(action)
