"""The base of two-player games in which the state is no more than what the two players know."""

import numpy as np

from counterplay.core.arrays import Ints, States
from counterplay.core.rules import Rules


class PairedViews(Rules):
    """States are [batch, 2, width]: one row for each player, which serves as that player's key."""

    players = 2

    def key(self, states: States, players: Ints) -> Ints:
        return states.reshape(-1, states.shape[2]).take(np.arange(0, 2 * len(states), 2) + players, axis=0)


def copy_views(states: States) -> tuple[States, States]:
    """A copy of `states`, and the same memory as [2 * batch, width], to match `actions.ravel()`."""
    after = states.copy()
    return after, after.reshape(-1, after.shape[2])
