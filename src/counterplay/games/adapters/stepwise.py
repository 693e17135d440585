"""What the adapters share: batches of positions as object arrays, and views numbered as they are met."""

import copy
import gc
from abc import abstractmethod
from collections.abc import Callable, Collection, Hashable, Sequence
from itertools import chain
from typing import Any, Generic, Self, TypeVar

import numpy as np

from counterplay.core.arrays import Bools, Floats, Ints, States
from counterplay.core.rules import Rules

T = TypeVar("T")
Label = TypeVar("Label")  # what an adapter keeps about an information set


class Position:
    """A game's own state, with the answers that would otherwise be worked out again at each question."""

    __slots__ = ("offers", "past", "state", "turn")

    def __init__(self, state: Any, turn: int, past: Any, offers: Any = None) -> None:
        self.state = state
        self.turn = turn
        self.past = past  # what the adapter remembers of the way here
        self.offers = offers  # in a JOINT position, a dict whose keys are the players who move


class StepwiseRules(Rules, Generic[Label]):
    """Batched rules from methods that each take one position. A key is the number of a player's view."""

    # Each state is a Python object, so a tree costs far more time and memory than one made of arrays.
    max_nodes = 10_000_000
    stepwise = True

    def __init__(self, players: int, moves: int) -> None:
        self.players, self.moves = players, moves
        self._forget()
        self._playing = False  # True in a copy that plays episodes

    def _forget(self) -> None:
        self._infosets: list[dict[Hashable, int]] = [{} for _ in range(self.players)]  # [player] by view
        self._labels: list[Label] = []  # [infoset]

    @abstractmethod
    def _starts(self, count: int, rng: np.random.Generator) -> list[Position]:
        """The first positions of episodes, in a copy that has met no view yet."""

    @abstractmethod
    def _start(self) -> Position: ...

    @abstractmethod
    def _actions(self, position: Position, player: int) -> Sequence[int]: ...

    @abstractmethod
    def _infoset(self, position: Position, player: int) -> int: ...

    @abstractmethod
    def _chances(self, position: Position) -> tuple[Sequence[int], Sequence[float]]:
        """The outcomes, and their probabilities."""

    @abstractmethod
    def _after(self, position: Position, move: int) -> Position: ...

    @abstractmethod
    def _after_joint(self, position: Position, actions: list[int]) -> Position: ...

    @abstractmethod
    def _payoffs(self, position: Position) -> Sequence[float]: ...

    def initial(self) -> States:
        return _batch([self._start()])

    def begin(self, count: int, rng: np.random.Generator) -> tuple[Self, States]:
        # A large game's views hardly ever repeat, so numbering them for good would fill the memory.
        rules = copy.copy(self)
        rules._forget()
        rules._playing = True
        return rules, _batch(rules._starts(count, rng))

    def infoset_identity(self, player: int, key: Sequence[int]) -> str:
        return ""  # A key depends on the order in which views were met.

    def turn(self, states: States) -> Ints:
        return np.array([position.turn for position in states.tolist()])

    def active(self, states: States) -> Bools:
        return _table([position.offers for position in states.tolist()], width=self.players)

    def legal(self, states: States, players: Ints) -> Bools:
        return _table(self._each(self._actions, states, players))

    def key(self, states: States, players: Ints) -> Ints:
        return np.array(self._each(self._infoset, states, players), dtype=np.int64)[:, None]

    def chance(self, states: States) -> Floats:
        outcomes, odds = zip(*self._each(self._chances, states), strict=True)
        rows, columns = _cells(outcomes)
        table = np.zeros((len(states), columns.max(initial=0) + 1))
        np.add.at(table, (rows, columns), list(chain.from_iterable(odds)))  # An outcome may be listed twice.
        return table

    def step(self, states: States, moves: Ints) -> States:
        return _batch(self._each(self._after, states, moves))

    def joint_step(self, states: States, actions: Ints) -> States:
        return _batch(self._each(self._after_joint, states, actions))

    def payoffs(self, states: States) -> Floats:
        payoffs = np.fromiter(chain.from_iterable(self._each(self._payoffs, states)), dtype=np.float64)
        return payoffs.reshape(len(states), -1)

    def _new_infoset(self, player: int, view: Hashable, label: Label) -> int:
        number = self._infosets[player][view] = len(self._labels)
        self._labels.append(label)
        return number

    def _each(self, method: Callable[..., T], states: States, *columns: Ints) -> list[T]:
        """The method's answer for each position, and that row of each column."""
        answers: list[T] = []
        # So many new objects would have the collector scan every live position, again and again.
        collecting = gc.isenabled()
        gc.disable()
        try:
            # Unlike list(), extend() keeps the answers before a failure, which tells where it was.
            answers.extend(map(method, states.tolist(), *(column.tolist() for column in columns)))
        except Exception as error:
            self._explain(error, states[len(answers)])
            raise
        finally:
            if collecting:
                gc.enable()
        return answers

    def _explain(self, error: Exception, position: Position) -> None:
        """A chance to raise a clearer error in place of one that was met at `position`."""


def _batch(positions: list[Position]) -> States:
    return np.fromiter(positions, dtype=object, count=len(positions))


def _cells(rows: Sequence[Collection[int]]) -> tuple[Ints, Ints]:
    """The coordinates of the columns that each row lists."""
    columns = np.fromiter(chain.from_iterable(rows), dtype=np.int64)
    return np.arange(len(rows)).repeat(list(map(len, rows))), columns


def _table(listed: Sequence[Collection[int]], width: int | None = None) -> Bools:
    """[rows, width] True in the listed columns; by default no wider than they need."""
    rows, columns = _cells(listed)
    table = np.zeros((len(listed), width or columns.max(initial=0) + 1), dtype=np.bool_)
    table[rows, columns] = True
    return table
