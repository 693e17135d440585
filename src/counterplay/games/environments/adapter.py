"""What a batch needs from each kind of environment."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from counterplay.core.simulator import Seat

#: An agent, its observation as the environment gave it, and its mask (None if every action is legal).
Sight: TypeAlias = tuple[Any, Any, Any]


class Turn(NamedTuple):
    movers: Sequence[Sight]  # Empty once the episode is over.
    rewards: Mapping[Any, Any]  # By agent, since the previous turn.
    cut: Sequence[Sight]  # Those whom a time limit has just stopped.


class Adapter(ABC):
    agents: Sequence[Any]  # As the environment names them, in the order of the seats.

    def __init__(self, env: Any) -> None:
        self.env = env

    @abstractmethod
    def seats(self) -> list[Seat]:
        """This may play the environment."""

    @abstractmethod
    def reset(self, seed: int) -> Turn: ...

    @abstractmethod
    def step(self, actions: dict[Any, Any]) -> Turn: ...


def agent_name(agent: Any) -> str:
    return f"player {agent}" if isinstance(agent, int) else str(agent)
