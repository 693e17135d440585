"""Many environments in one process, stepped in turn. Their results are encoded and checked as arrays."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from counterplay.core.arrays import Ints
from counterplay.core.errors import GameError, SimulationError
from counterplay.core.simulator import Frame, Simulator, Views
from counterplay.core.spaces import decode_action, encode_masks, encode_observations
from counterplay.core.user_code import blame
from counterplay.games.environments.adapter import Adapter, Sight, Turn, agent_name
from counterplay.games.environments.containment import contained, seed_globals
from counterplay.games.environments.own_class import OwnClass
from counterplay.games.environments.pettingzoo_apis import Parallel, TurnBased
from counterplay.simulation.workers import Seeded


def is_environment(candidate: Any) -> bool:
    return not isinstance(candidate, type | Simulator) and all(
        callable(getattr(candidate, method, None)) for method in ("reset", "step")
    )


def _adapt(env: Any) -> Adapter:
    if not is_environment(env):
        raise GameError(f"Expected an environment, with reset() and step(), but got {env!r}.")
    if hasattr(env, "agent_iter"):
        return TurnBased(env)
    is_parallel = any(kind.__name__ == "ParallelEnv" for kind in type(env).__mro__)
    return Parallel(env) if is_parallel or hasattr(env, "possible_agents") else OwnClass(env)


class EnvironmentBatch(Seeded):
    stepwise = True

    def __init__(self, factory: Callable[[], Any]) -> None:
        self._factory = factory
        self._pool: list[Adapter] = []
        with contained():
            self._grow(1)
            first = self._pool[0]
            try:
                self.seats = first.seats()
            except (Exception, SystemExit) as error:
                raise blame("The environment", error)  # noqa: B904
        self.perfect_recall = bool(getattr(first.env, "perfect_recall", False))
        self._players = {agent: player for player, agent in enumerate(first.agents)}
        self._actions = [[decode_action(s.space, number) for number in range(s.actions)] for s in self.seats]
        self._seeds: list[int] = []
        self._steps = 0
        self._decisions: Sequence[Views] = ()

    def start(self, seeds: Ints) -> Frame:
        self._seeds, self._steps = seeds.tolist(), 0
        turns = {}
        with contained():
            self._grow(len(seeds))
            try:
                for episode, seed in enumerate(self._seeds):
                    seed_globals(seed, 0)
                    turns[episode] = self._pool[episode].reset(seed)
            except (Exception, SystemExit) as error:
                raise blame(f"The environment's reset with seed {seed}", error)  # noqa: B904
        return self._frame(turns)

    def step(self, actions: Sequence[Ints]) -> Frame:
        moves: defaultdict[int, dict[Any, Any]] = defaultdict(dict)  # By episode, then by agent.
        for agent, views, chosen, own in zip(
            self._players, self._decisions, actions, self._actions, strict=True
        ):
            numbers = _checked(agent, views, np.asarray(chosen))
            for episode, number in zip(views.episodes.tolist(), numbers, strict=True):
                moves[episode][agent] = own[number]
        self._steps += 1
        turns = {}
        with contained():
            try:
                for episode in sorted(moves):
                    seed_globals(self._seeds[episode], self._steps)
                    turns[episode] = self._pool[episode].step(moves[episode])
            except (Exception, SystemExit) as error:
                played = " and ".join(
                    f"{agent_name(a)} played {move!r}" for a, move in moves[episode].items()
                )
                raise blame(f"After {played}, the environment", error)  # noqa: B904
        return self._frame(turns)

    def close(self) -> None:
        with contained():
            while self._pool:
                with suppress(Exception):  # Many have no close(), and a failure here must not hide a result.
                    self._pool.pop().env.close()

    def _grow(self, count: int) -> None:
        while len(self._pool) < count:
            seed_globals(0, 0)  # So that a constructor that draws a map gives every copy the same one.
            try:
                made = _adapt(self._factory())
            except (Exception, SystemExit) as error:
                raise blame("Making the environment", error)  # noqa: B904
            if self._pool and _innermost(made) is _innermost(self._pool[-1]):
                raise GameError(
                    "The function gave the same environment twice. It must make a new one each time."
                )
            self._pool.append(made)

    def _frame(self, turns: dict[int, Turn]) -> Frame:
        rewards = np.zeros((len(self._seeds), len(self.seats)))
        for episode, turn in turns.items():
            for agent, reward in turn.rewards.items():
                if amount := _finite(agent, reward):
                    rewards[episode, self._player(agent)] = amount
        self._decisions = self._views({episode: turn.movers for episode, turn in turns.items()})
        for seat, views in zip(self.seats, self._decisions, strict=True):
            if not views.legal.any(axis=1).all():
                raise SimulationError(f"{seat.name} must move, but has no legal action.")
        if not (stopped := {episode: turn.cut for episode, turn in turns.items() if turn.cut}):
            return Frame(self._decisions, rewards)
        cut = self._views(stopped)
        for views in cut:
            views.legal[~views.legal.any(axis=1)] = True  # Masks are often blank once play has stopped.
        return Frame(self._decisions, rewards, cut)

    def _views(self, sights: dict[int, Sequence[Sight]]) -> list[Views]:
        rows: list[list[tuple[int, Any, Any]]] = [[] for _ in self.seats]
        for episode, seen in sights.items():
            for agent, observation, mask in seen:
                rows[self._player(agent)].append((episode, observation, mask))
        views = []
        for seat, own in zip(self.seats, rows, strict=True):
            episodes, observations, masks = zip(*own, strict=True) if own else ((), (), ())
            try:
                encoded = encode_observations(seat.space, observations), encode_masks(seat.space, masks)
            except SimulationError as error:
                raise SimulationError(f"For {seat.name}: {error}") from None
            views.append(Views(np.array(episodes, np.intp), *encoded))
        return views

    def _player(self, agent: Any) -> int:
        try:
            return self._players[agent]
        except KeyError:
            known = list(self._players)
            raise SimulationError(f"The environment named {agent!r}, who is not among {known}.") from None


def _innermost(adapter: Adapter) -> Any:
    return getattr(adapter.env, "unwrapped", adapter.env)


def _finite(agent: Any, reward: Any) -> float:
    try:
        if math.isfinite(reward):
            return reward
    except (TypeError, OverflowError):
        pass
    raise SimulationError(f"The reward of {agent_name(agent)} is {reward!r}, which is not a finite number.")


def _checked(agent: Any, views: Views, chosen: Ints) -> list[int]:
    if chosen.shape != views.episodes.shape or (len(chosen) and chosen.dtype.kind not in "iu"):
        raise SimulationError(f"{agent_name(agent)} needs one action number for each of its decisions.")
    allowed = (views.legal & (np.arange(views.legal.shape[1]) == chosen[:, None])).any(axis=1)
    if not allowed.all():
        row = allowed.argmin()
        raise SimulationError(
            f"{agent_name(agent)} chose the illegal action {chosen[row]}. "
            f"The legal ones were {views.legal[row].nonzero()[0].tolist()}."
        )
    return chosen.tolist()
