"""The protocol that every game is written in, or adapted to."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from counterplay.core.arrays import Bools, Floats, Ints, States

# What `Rules.turn` gives where no single player is to move.
CHANCE = -1
END = -2
JOINT = -3


class Rules(ABC):
    """A game as pure functions over a batch of states.

    A batch is an array whose first axis runs over states. No method changes its arguments or draws
    random numbers, so the same rules serve to enumerate a tree and to play episodes. Methods are given
    only the states that they apply to, and never an empty batch. Players count from 0.
    """

    players: int
    #: A bound on the number of distinct actions, and of distinct chance outcomes.
    moves: int
    #: The most nodes that a tree is built with, unless the user asks for more.
    max_nodes: int = 50_000_000

    @abstractmethod
    def initial(self) -> States:
        """A batch that holds the one starting state."""

    @abstractmethod
    def turn(self, states: States) -> Ints:
        """[batch] The player to move, or CHANCE, END, or JOINT where several players move at once."""

    @abstractmethod
    def legal(self, states: States, players: Ints) -> Bools:
        """[batch, actions] The actions open to `players[i]` in `states[i]`."""

    @abstractmethod
    def key(self, states: States, players: Ints) -> Ints:
        """[batch, width] All that `players[i]` knows in `states[i]`, with one width and dtype per game.

        A player's states with equal rows form one information set.
        """

    @abstractmethod
    def payoffs(self, states: States) -> Floats:
        """[batch, players] What each player is paid in END states."""

    def step(self, states: States, moves: Ints) -> States:
        """The states after `moves` [batch]: the action of the player to move, or chance's outcome."""
        raise NotImplementedError(f"{type(self).__name__} has turns or chance moves, so it needs step()")

    def chance(self, states: States) -> Floats:
        """[batch, outcomes] The probability of each outcome in CHANCE states."""
        raise NotImplementedError(f"{type(self).__name__} has chance moves, so it needs chance()")

    def outcomes(self, states: States, odds: Floats) -> Bools:
        """[batch, outcomes] The outcomes that the tree holds; a game may keep ones of probability 0."""
        return odds != 0

    def active(self, states: States) -> Bools:
        """[batch, players] Who moves in JOINT states. None of them sees what the others choose."""
        return np.ones((len(states), self.players), dtype=np.bool_)

    def joint_step(self, states: States, actions: Ints) -> States:
        """The states after `actions` [batch, players] in JOINT states; idle players' entries are -1."""
        raise NotImplementedError(f"{type(self).__name__} has simultaneous moves, so it needs joint_step()")

    def rewards(self, states: States, successors: States) -> Floats | None:
        """[batch, players] What is paid along the way, for each step; None if all is paid at the END."""
        return None

    def observe(self, states: States, players: Ints) -> NDArray[np.float32]:
        """[batch, ...] What a function approximator is shown of `players[i]`'s view of `states[i]`."""
        return self.key(states, players).astype(np.float32)

    # The rest is for display. Nothing is ever identified by a name.

    def player_name(self, player: int) -> str:
        return f"Player {player}"

    def infoset_name(self, player: int, key: Sequence[int]) -> str:
        return " ".join(map(str, key))

    def action_name(self, player: int, key: Sequence[int], action: int) -> str:
        return str(action)

    def outcome_name(self, state: States, outcome: int) -> str:
        """The name of a chance outcome in `state`, a batch of one."""
        return str(outcome)

    def origin(self, state: States) -> str | None:
        """Where `state`, a batch of one, was written down, such as "line 12"."""
        return None
