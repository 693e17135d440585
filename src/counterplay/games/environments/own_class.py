"""A user's class with `players`, `actions`, `reset` and `step`, which needs no other library."""

import copy
import random
import reprlib
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from counterplay.core.errors import GameError, SimulationError
from counterplay.core.simulator import Seat
from counterplay.core.spaces import discrete_actions, find_mask, make_seat
from counterplay.games.environments.adapter import Adapter, Sight, Turn, agent_name

_SCOUTING_STEPS = 10_000


class OwnClass(Adapter):
    def __init__(self, env: Any) -> None:
        super().__init__(env)
        if missing := [member for member in ("players", "actions") if not hasattr(env, member)]:
            raise GameError(
                f"{type(env).__name__} has reset() and step(), but also needs {' and '.join(missing)}: "
                "a count, or a list of names."
            )
        self.agents = _listed(env.players, "players")
        self._numbers: dict[Any, dict[Any, int]] = {}  # By agent, then by action.
        for agent in self.agents:
            name, actions = agent_name(agent), self._own("actions", agent)
            if hasattr(actions, "sample"):
                actions = discrete_actions(name, actions)
            listed = _listed(actions, f"The actions of {name}")
            self._numbers[agent] = {action: number for number, action in enumerate(listed)}
        self._legal = getattr(env, "legal", None)

    def seats(self) -> list[Seat]:
        if hasattr(self.env, "observation_space"):
            observed = {agent: self._own("observation_space", agent) for agent in self.agents}
        else:
            observed = self._first_observations()
        return [make_seat(agent_name(a), observed[a], list(self._numbers[a])) for a in self.agents]

    def reset(self, seed: int) -> Turn:
        return Turn(self._movers(self.env.reset(seed), "reset"), {}, ())

    def step(self, actions: dict[Any, Any]) -> Turn:
        result = self.env.step(actions)
        if not isinstance(result, tuple) or len(result) not in (3, 4) or isinstance(result[2], dict):
            raise SimulationError(
                "step() must return (observations, rewards, done) or (observations, rewards, done, "
                f"truncated), where done is True or False, not {reprlib.repr(result)}."
            )
        observations, rewards, done = result[:3]
        if not isinstance(rewards, dict):
            if not isinstance(rewards, tuple | list | np.ndarray) or len(rewards) != len(self.agents):
                raise SimulationError(
                    f"step() gave the rewards {reprlib.repr(rewards)}. Give {{player: reward}}, or a list "
                    "with a number for each player."
                )
            rewards = dict(zip(self.agents, rewards, strict=True))
        if done:
            return Turn((), rewards, ())
        if len(result) == 4 and result[3]:
            return Turn((), rewards, self._cut(observations))
        return Turn(self._movers(observations, "step"), rewards, ())

    def _own(self, member: str, agent: Any) -> Any:
        """A member can be the same for all, a dict by player, or a method that takes the player."""
        value = getattr(self.env, member)
        if type(value) is dict and agent not in value:
            raise GameError(f"{member} has no entry for {agent_name(agent)}.")
        return value[agent] if type(value) is dict else value(agent) if callable(value) else value

    def _movers(self, observations: Any, method: str) -> list[Sight]:
        if not isinstance(observations, dict) or not observations:
            raise SimulationError(
                f"Until the episode is done, {method}() must give {{player: observation}} for those who "
                f"move next, not {reprlib.repr(observations)}."
            )
        return [(agent, seen, self._mask(agent, seen)) for agent, seen in observations.items()]

    def _cut(self, observations: Any) -> list[Sight]:
        for agent in self.agents:
            if not isinstance(observations, Mapping) or agent not in observations:
                raise SimulationError(
                    f"step() truncated the episode with no last observation for {agent_name(agent)}. "
                    "Give one for every player, or None for a player who is out of the game."
                )
        return [(a, seen, self._mask(a, seen)) for a, seen in observations.items() if seen is not None]

    def _mask(self, agent: Any, observation: Any) -> Any:
        if agent not in self._numbers:
            raise SimulationError(f"There is an observation for {agent!r}, who is not among {self.agents}.")
        if self._legal is None:
            return find_mask(observation, None)
        numbers = self._numbers[agent]
        mask = [False] * len(numbers)
        for action in self._legal(agent):
            if (number := numbers.get(action)) is None or mask[number]:
                raise SimulationError(
                    f"legal() gave {agent_name(agent)} {action!r}, which is unknown or repeated. List the "
                    f"legal actions, not a mask, from {reprlib.repr(list(numbers))}."
                )
            mask[number] = True
        return mask

    def _first_observations(self) -> dict[Any, Any]:
        """Play at random until everyone has moved, to learn the shape of what each is shown."""
        rng = random.Random(0)
        first: dict[Any, Any] = {}
        turn = self.reset(0)
        for step in range(1, _SCOUTING_STEPS):
            first |= {agent: copy.deepcopy(seen) for agent, seen, _ in turn.movers if agent not in first}
            if len(first) == len(self.agents):
                return first
            actions = {agent: rng.choice(self._allowed(agent, mask)) for agent, _, mask in turn.movers}
            turn = self.step(actions) if actions else self.reset(step)
        absent = next(agent for agent in self.agents if agent not in first)
        raise GameError(
            f"{agent_name(absent)} never moved in {_SCOUTING_STEPS:,} steps of random play, so the shape of "
            "its observations is unknown. Give the class an observation_space."
        )

    def _allowed(self, agent: Any, mask: Any) -> list[Any]:
        actions = list(self._numbers[agent])
        if mask is not None and not (
            actions := [a for a, legal in zip(actions, mask, strict=False) if legal]
        ):
            raise SimulationError(f"{agent_name(agent)} must move, but has no legal action.")
        return actions


def _listed(given: Any, what: str) -> list[Any]:
    values = range(int(given)) if isinstance(given, Integral) else given
    # A set has no order that holds from one process to the next.
    if isinstance(values, Iterable) and not isinstance(values, str | set | frozenset):
        listed = list(values)
        if listed and all(value.__hash__ for value in listed) and len(set(listed)) == len(listed):
            return listed
    raise GameError(f"{what} must be a positive count or a list of distinct names, not {given!r}.")
