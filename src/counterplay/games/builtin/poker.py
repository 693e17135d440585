"""Kuhn and Leduc poker, and their larger variants."""

from collections.abc import Sequence

import numpy as np

from counterplay.core.arrays import Bools, Features, Ints, States
from counterplay.core.features import FAINT, joined
from counterplay.core.rules import CHANCE
from counterplay.core.settings import require_range
from counterplay.games.builtin.batches import cells
from counterplay.games.builtin.poker_rules import SLOT, TURN, Poker

MAX_PLAYERS = 10  # A set of seats, times the number of seats, must fit in int16.
MAX_RANKS = 1000


class Kuhn(Poker):
    """Kuhn poker: one card each and a single bet."""

    def __init__(self, players: int = 2) -> None:
        require_range("players", players, 2, MAX_PLAYERS)
        super().__init__(players, ranks=players + 1, suits=1, units=[1], bets=1)


class LargeKuhn(Poker):
    """Kuhn poker with stacks, and bets and raises of any size."""

    def __init__(self, stack: int = 40, ranks: int = 3, raises: int = 1) -> None:
        require_range("stack", stack, 2, 1000)
        require_range("ranks", ranks, 2, MAX_RANKS)
        require_range("raises", raises, 0, 100)
        super().__init__(2, ranks, suits=1, units=[1], bets=min(1 + raises, stack - 1), stack=stack)


class Leduc(Poker):
    """Leduc poker: one card each, a board card and two rounds of betting."""

    def __init__(self, players: int = 2, ranks: int | None = None) -> None:
        require_range("players", players, 2, MAX_PLAYERS)
        require_range("ranks", ranks, players // 2 + 1, MAX_RANKS)  # Enough cards for the hands and board.
        super().__init__(players, ranks or players + 1, suits=2, units=[2, 4], bets=2)


class DummyLeduc(Leduc):
    """Leduc poker with every action offered twice, so that half of the actions are needless.

    Action a + 3 is the copy of action a. The state gains a column for each seat, and the key that seat's
    column, with a bit for each slot in which the seat took the copy.
    """

    def __init__(self, ranks: int = 3) -> None:
        super().__init__(2, ranks)
        self.actions = 6
        self.moves = max(self.moves, self.actions)

    def initial(self) -> States:
        return np.pad(super().initial(), ((0, 0), (0, 2)))

    def legal(self, states: States, players: Ints) -> Bools:
        return np.hstack((super().legal(states, players),) * 2)

    def key(self, states: States, players: Ints) -> Ints:
        copies = states.take(cells(states, players, self._end))
        return np.column_stack((super().key(states, players), copies))

    def observe(self, states: States, players: Ints) -> Features:
        copies = states.take(cells(states, players, self._end))[:, None]
        return joined(
            super().observe(states, players), FAINT * (copies >> np.arange(2 * self._round_slots) & 1)
        )

    def step(self, states: States, moves: Ints) -> States:
        seats = states[:, TURN]
        copied = (moves >= 3) & (seats != CHANCE)
        after = super().step(states, moves - 3 * copied)
        rows = copied.nonzero()[0]
        after[rows, self._end + seats[rows]] |= 1 << states[rows, SLOT]
        return after

    def infoset_name(self, player: int, key: Sequence[int]) -> str:
        return self._tell(key[:-1], starred=key[-1])

    def action_name(self, player: int, key: Sequence[int], action: int) -> str:
        return super().action_name(player, key, action % 3) + "*" * (action // 3)
