"""Microseconds per step of the learning meta-solvers, beside OpenSpiel's at equal settings."""

from functools import partial

import numpy as np
from open_spiel.python.algorithms.projected_replicator_dynamics import projected_replicator_dynamics
from open_spiel.python.algorithms.regret_matching import regret_matching
from timing import header, median_of, row, timed

from counterplay.meta.solvers import META_SOLVERS

SHAPES = [(10, 10), (50, 50), (10, 10, 10)]
STEPS = 10_000
STEP_SIZE, FLOOR = 1e-3, 1e-6  # OpenSpiel's defaults.

if __name__ == "__main__":
    header("Meta-solver", "Table", "OpenSpiel", "Counterplay", "OpenSpiel / Counterplay")
    for shape in SHAPES:
        payoffs = np.random.default_rng(0).random((len(shape), *shape))
        tables = list(payoffs)
        pairs = {
            "replicator": (
                partial(projected_replicator_dynamics, tables, None, STEPS, STEP_SIZE, FLOOR),
                # OpenSpiel's gamma is here the floor itself, which ours divides among the policies.
                {"gamma": FLOOR * shape[0], "step_size": STEP_SIZE},
            ),
            "regret-matching": (partial(regret_matching, tables, None, STEPS, FLOOR), {"gamma": FLOOR}),
        }
        for name, (peer, settings) in pairs.items():
            own = partial(META_SOLVERS[name], payoffs, steps=STEPS, **settings)
            theirs, ours = (1e6 / STEPS * median_of(partial(timed, solve), 3) for solve in (peer, own))
            row(name, "x".join(map(str, shape)), theirs, ours, theirs / ours)
