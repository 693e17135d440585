"""The equilibrium of maximum entropy of a zero-sum matrix game."""

import numpy as np

from counterplay.core.arrays import Floats
from counterplay.core.errors import SolverError
from counterplay.meta.minimax import Minimax
from counterplay.meta.simplex import equilibrium

_TIE = 1e-9  # Differences in payoff or probability below this count as rounding.


def max_entropy_equilibrium(losses: Floats) -> Minimax:
    """Both players' mixtures, where the first pays the second `losses` [rows, columns].

    A player's optimal mixtures form a convex set whatever the other plays, so each is chosen alone.
    """
    first, second = equilibrium(losses)
    excess = losses - first @ losses @ second
    # Ties are judged against a typical entry, as the largest may be a penalty that dwarfs the rest; but
    # never so finely that rounding breaks them.
    excess /= max(np.median(np.abs(excess)), 1e-4 * np.abs(excess).max()) or 1.0
    return Minimax(_spread(excess, first, second), _spread(-excess.T, second, first))


def _spread(losses: Floats, own: Floats, other: Floats) -> Floats:
    """The row player's optimal mixture of most entropy, given an equilibrium (own, other) of value 0.

    The optimal set has no interior, which stalls an interior point method, so the search keeps to its
    face: only best responses to `other` have weight, and every column that `other` plays stays tied.
    """
    usable = (losses @ other <= _TIE) | (own > _TIE)
    start, faced = own[usable], losses[usable].T  # [usable], [columns, usable]
    faced = faced / np.maximum(np.abs(faced).max(axis=1, keepdims=True), 1.0)
    tied = other > _TIE
    _, singular, axes = np.linalg.svd(np.vstack([faced[tied], np.ones(len(start))]))
    directions = axes[np.count_nonzero(singular > _TIE) :].T  # [usable, freedoms]
    if directions.size == 0:
        return own
    room = np.maximum(-faced[~tied] @ start, 0.0)
    mixture = np.zeros(len(own))
    mixture[usable] = np.maximum(_maximise_entropy(start, directions, faced[~tied] @ directions, room), 0.0)
    return mixture / mixture.sum()


def _maximise_entropy(start: Floats, directions: Floats, rises: Floats, room: Floats) -> Floats:
    """The x = start + directions z of most entropy for which rises z <= room."""
    import clarabel
    from scipy import sparse

    size, freedoms = directions.shape
    # The variables are z, then t. Each (t, x, 1) lies in an exponential cone, which says t <= -x log x.
    cone_rows = np.zeros((size, 3, freedoms + size))
    cone_rows[:, 0, freedoms:], cone_rows[:, 1, :freedoms] = -np.eye(size), -directions
    # Ties that the face missed can still pin a weight to 0; a sliver of slack restores an interior.
    cone_bounds = np.column_stack([np.zeros(size), start + _TIE, np.ones(size)])
    settings = clarabel.DefaultSettings()
    settings.verbose, settings.max_threads = False, 1
    # Entropy is flat at its peak, so weights are only as accurate as the root of the gap. Aim high, and
    # let "almost solved" stand for an accuracy that is still sufficient.
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-11
    settings.reduced_tol_gap_abs = settings.reduced_tol_gap_rel = 1e-5
    settings.reduced_tol_feas = 1e-7
    programme = (
        sparse.csc_matrix((freedoms + size, freedoms + size)),
        np.append(np.zeros(freedoms), -np.ones(size)),
        sparse.csc_matrix(np.vstack([np.pad(rises, ((0, 0), (0, size))), cone_rows.reshape(3 * size, -1)])),
        np.append(room + _TIE, cone_bounds),
        [clarabel.NonnegativeConeT(len(room)), *[clarabel.ExponentialConeT()] * size],
    )
    for step_fraction in (0.9, 0.7, 0.5):  # Long steps sometimes jam against the edge of a cone.
        settings.max_step_fraction = step_fraction
        solution = clarabel.DefaultSolver(*programme, settings).solve()
        if solution.status in (clarabel.SolverStatus.Solved, clarabel.SolverStatus.AlmostSolved):
            return start + directions @ solution.x[:freedoms]
    raise SolverError(
        f"The equilibrium of maximum entropy was not found: Clarabel reports {str(solution.status)!r}."
    )
