"""What the library returns. `summary` gives each as the JSON object that the command prints."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

from counterplay.core.policy import Profile

Stopped = Literal["target", "budget", "interrupted"]


@dataclass(frozen=True)
class _Summarised:
    def summary(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(self) if item.repr}


@dataclass(frozen=True)
class Evaluation(_Summarised):
    game: str
    players: list[str]
    values: list[float]
    #: The sum of `gains`, in the game's own units. None where it is undefined, and `reason` then says why.
    nash_conv: float | None
    gains: list[float] | None  # What each player would gain by a best response.
    evidence: Literal["exact"]
    reason: str | None = None
    #: With another policy to play against: what this one earns in each seat, the other filling the rest.
    against: list[float] | None = None


@dataclass(frozen=True)
class Result(_Summarised):
    game: str
    method: str
    players: list[str]
    values: list[float]
    nash_conv: float
    gains: list[float]
    evidence: Literal["exact"]
    target: float | None
    stopped: Stopped
    iterations: int
    episodes: dict[str, int]  # training, evaluation
    seconds: dict[str, float]  # build, compile, solve
    remark: str | None
    run: str | None
    policy: Profile = field(repr=False)
    metrics: list[dict[str, float]] = field(repr=False)  # A row for each measurement.


@dataclass(frozen=True)
class Info(_Summarised):
    game: str
    players: int
    player_names: list[str]
    constant_sum: bool
    perfect_recall: bool
    nodes: int
    infosets: int
    payoff_range: float
    methods: list[str]  # Those that work on the game.
    reason: str | None  # Where recall is imperfect, the histories that clash.
