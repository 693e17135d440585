"""PettingZoo's turn-based (AEC) and parallel APIs."""

import copy
from typing import Any

from counterplay.core.errors import GameError, SimulationError
from counterplay.core.simulator import Seat
from counterplay.core.spaces import discrete_actions, find_mask, make_seat
from counterplay.games.environments.adapter import Adapter, Sight, Turn, agent_name


class _PettingZoo(Adapter):
    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.agents = list(getattr(env, "possible_agents", ()))
        if not self.agents:
            raise GameError("The environment needs possible_agents: a list of every agent that can appear.")

    def seats(self) -> list[Seat]:
        seats = []
        for agent in self.agents:
            actions = discrete_actions(name := agent_name(agent), self.env.action_space(agent))
            seats.append(make_seat(name, self.env.observation_space(agent), actions))
        return seats


class TurnBased(_PettingZoo):
    def reset(self, seed: int) -> Turn:
        self.env.reset(seed=seed)
        return self._next_turn()

    def step(self, actions: dict[Any, Any]) -> Turn:
        (action,) = actions.values()
        self.env.step(action)
        return self._next_turn()

    def _next_turn(self) -> Turn:
        env = self.env
        rewards = dict(env.rewards)  # Now, because retiring an agent clears them.
        cut: list[Sight] = []
        retired = []
        while env.agents:
            agent = env.agent_selection
            terminated = env.terminations[agent]
            if not (terminated or env.truncations[agent]):
                return Turn([self._sight(agent)], rewards, cut)
            if agent in retired:
                raise SimulationError(
                    f"{agent_name(agent)} has finished, but step(None) did not remove it from the agents."
                )
            if not terminated:
                cut.append(copy.deepcopy(self._sight(agent)))  # The step below may reuse its arrays.
            retired.append(agent)
            env.step(None)
        return Turn((), rewards, cut)

    def _sight(self, agent: Any) -> Sight:
        observation = self.env.observe(agent)
        mask = find_mask(observation, None)  # `infos` is slow to reach through wrappers.
        return agent, observation, find_mask(None, self.env.infos.get(agent)) if mask is None else mask


class Parallel(_PettingZoo):
    def reset(self, seed: int) -> Turn:
        result = self.env.reset(seed=seed)
        if not isinstance(result, tuple) or len(result) != 2:
            raise SimulationError("A parallel environment's reset() must return (observations, infos).")
        return Turn([_sight(agent, *result) for agent in self.env.agents], {}, ())

    def step(self, actions: dict[Any, Any]) -> Turn:
        result = self.env.step(actions)
        if not isinstance(result, tuple) or len(result) != 5:
            raise SimulationError(
                "A parallel environment's step() must return "
                "(observations, rewards, terminations, truncations, infos)."
            )
        observations, rewards, terminations, truncations, infos = result
        movers = [
            _sight(agent, observations, infos)
            for agent in self.env.agents
            if not (terminations.get(agent) or truncations.get(agent))
        ]
        cut = [
            _sight(agent, observations, infos)
            for agent in actions
            if truncations.get(agent) and not terminations.get(agent)
        ]
        return Turn(movers, rewards, cut)


def _sight(agent: Any, observations: Any, infos: Any) -> Sight:
    if agent not in observations:
        raise SimulationError(f"The environment gave no observation for {agent_name(agent)}.")
    return agent, observations[agent], find_mask(observations[agent], infos.get(agent))
