"""When a regret-minimising double oracle responds: the one way in which its variants differ."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from counterplay.core.errors import SettingError
from counterplay.core.settings import convert
from counterplay.core.solver import State
from counterplay.core.user_code import blamed_on


class Window(NamedTuple):
    """A restricted game, as a frequency function sees it."""

    number: int  # from 0
    infosets: int
    actions: int  # the most at one information set
    nodes: int
    depth: int


class Gaps(NamedTuple):
    """The NashConv of the window's average, in the full game and in the restricted one."""

    full: float
    restricted: Callable[[], float]  # Computed only if asked for.


@dataclass
class Frequency(ABC):
    """The fields are the state, which a checkpoint keeps."""

    @abstractmethod
    def wait(self, window: Window, waited: int) -> int:
        """Iterations until the next measurement, `waited` after the last best responses."""

    def responds(self, window: Window, waited: int, gaps: Gaps) -> bool:
        """Whether to add best responses at this measurement."""
        return True

    def state(self) -> State:
        return {name: value for name, value in vars(self).items() if not callable(value)}


@dataclass
class Periodic(Frequency):
    """PDO, and XODO at a period of 1. The period may be a function of the window."""

    period: int | Callable[[Window], int]

    def wait(self, window: Window, waited: int) -> int:
        if not callable(self.period):
            return self.period
        with blamed_on("The frequency function"):
            period = convert("The frequency function's result", self.period(window), float)
        if period <= 0:
            raise SettingError(f"The frequency function must give a positive number, not {period:g}.")
        return math.ceil(period)


@dataclass
class Threshold(Frequency):
    """XDO: solve each restricted game to a threshold, which halves whenever the full game meets it too."""

    period: int
    threshold: float

    def wait(self, window: Window, waited: int) -> int:
        return self.period if waited else 1

    def responds(self, window: Window, waited: int, gaps: Gaps) -> bool:
        if gaps.restricted() > self.threshold:
            return False
        if gaps.full <= self.threshold:
            self.threshold /= 2
        return True


@dataclass
class Adaptive(Frequency):
    """AdaDO: a period that grows with the restricted game, cut short once progress levels off."""

    period: int
    scale: float
    sampled: bool
    tolerance: float
    previous: float = 0.0

    def _longest(self, window: Window) -> int:
        size = window.nodes / max(window.depth, 1) if self.sampled else window.infosets
        return max(1, math.ceil(self.scale * math.sqrt(window.actions) * size))

    def wait(self, window: Window, waited: int) -> int:
        return min(self.period, self._longest(window) - waited)

    def responds(self, window: Window, waited: int, gaps: Gaps) -> bool:
        level = abs(gaps.full - self.previous) < self.tolerance * self.previous
        if level:
            self.tolerance *= 0.5 if self.sampled else 0.7
        due = level or waited >= self._longest(window)
        self.previous = 0.0 if due else gaps.full
        return due
