"""What the driver asks of a method."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from counterplay.core.arrays import Floats

#: Arrays, JSON values and further states. Arrays over sequences are in the tree's own order, so that a
#: stored run outlives any change to a kernel's layout.
State: TypeAlias = dict[str, Any]
#: Polled during long work that cannot be cut into iterations: true means give up, and change nothing.
Halt: TypeAlias = Callable[[], bool]


class Measurement(NamedTuple):
    plan: Floats  # [sequences] never changed afterwards
    nash_conv: float
    metrics: dict[str, float]


class Solver(ABC):
    """A method at work on one game. Constructing it starts a run.

    Its course must depend on its state alone: never on the clock, nor on how the driver slices the work.
    That is what makes a resumed run equal an unbroken one.
    """

    iterations = 0
    #: Plays sampled by each iteration.
    episodes_per_iteration = 0
    #: True once further steps can change nothing.
    finished = False
    #: Whether the textbook's answer after N iterations is the Nth policy, rather than the best so far.
    answers_with_last = False

    @abstractmethod
    def step(self, limit: int, halt: Halt) -> Measurement | None:
        """Run at most `limit` iterations, stopping early to return a measurement whenever one is due."""

    @abstractmethod
    def measure(self) -> Measurement:
        """The present policy, measured without any change of state."""

    @abstractmethod
    def state(self) -> State:
        """All that `restore` needs to carry on exactly from here."""

    @abstractmethod
    def restore(self, state: State) -> None:
        """Carry on from a state of a solver with the same game and settings."""

    @property
    def remark(self) -> str | None:
        """A few words on what the method chose to do, for the summary."""
        return None


def next_check(done: int, least: int, every: int | None = None) -> int:
    """When to measure next. Gaps grow with the run, so measuring stays a small share of the work."""
    return done + (every or max(least, done // 6))
