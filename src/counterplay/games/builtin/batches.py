"""Array helpers for rules. On small games the number of NumPy calls, not their size, sets the speed."""

from typing import Any

import numpy as np

from counterplay.core.arrays import Floats, Ints, States


def narrowest(*magnitudes: int) -> np.dtype[np.signedinteger[Any]]:
    """The smallest signed integer type that holds each of `magnitudes` and its negative."""
    return np.min_scalar_type(-max(magnitudes) - 1)


def cells(rows: States, columns: Ints, offset: int = 0) -> Ints:
    """[batch] The flat index of `rows[i, offset + columns[i]]`: faster to use than a pair of indices."""
    return np.arange(offset, offset + rows.size, rows.shape[1]) + columns


def zero_sum(first: States) -> Floats:
    """[batch, 2] Both players' payoffs, from the first player's."""
    payoffs = np.empty((len(first), 2))
    payoffs[:, 0] = first
    payoffs[:, 1] = 0 - first  # Plain negation would print a draw as -0.0.
    return payoffs
