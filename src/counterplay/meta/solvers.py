"""Meta-solvers: from a table of payoffs to a distribution over its profiles."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from counterplay.core.arrays import Floats
from counterplay.meta.minimax import solve_matrix

#: [players, k0, k1, ...] payoffs to [k0, k1, ...] probabilities.
MetaSolver: TypeAlias = Callable[[Floats], Floats]


def nash(payoffs: Floats) -> Floats:
    """An equilibrium of a two-player constant-sum table."""
    return np.outer(*solve_matrix(payoffs[1]))


def marginals(joint: Floats) -> list[Floats]:
    return [
        np.moveaxis(joint, player, 0).reshape(size, -1).sum(axis=1) for player, size in enumerate(joint.shape)
    ]
