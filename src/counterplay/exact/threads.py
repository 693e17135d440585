"""Running the regret kernel on several cores, when that is measurably faster."""

import os
import threading
import time

import numba
import numpy as np

from counterplay.exact import regret
from counterplay.exact.packing import Packed
from counterplay.exact.regret import Rule, Tables

# With fewer payoff entries than this, waking another core costs more than it saves.
PARALLEL_FROM = 100_000
_TRIAL = 3  # iterations

# Numba's thread pools abort the process if two threads enter at once, or if a forked child enters at all.
# So the pool has one user at a time, and in a child it is taken for good.
_pool = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _pool.acquire(blocking=False))


class Threads:
    """Chooses between one thread and many by timing both, since busy cores make many far slower.

    The choice cannot change a result: both ways do the same arithmetic in the same order.
    """

    def __init__(self, game: Packed, workers: int | None) -> None:
        self.game = game
        cores = numba.config.NUMBA_NUM_THREADS
        self.count = min(workers or cores, cores, max(1, 2 * len(game.weights) // PARALLEL_FROM))
        self._seconds = {True: 0.0, False: 0.0}  # per iteration, in parallel and not
        self._until_trial, self._trial_gap = 0, 100

    def iterate(self, tables: Tables, rule: Rule, done: int, count: int) -> None:
        if self.count == 1 or not _pool.acquire(blocking=False):
            regret.iterate(self.game, tables, rule, done, count)
            return
        try:
            end = done + count
            while done < end:
                parallel = self._seconds[True] <= self._seconds[False]
                if self._until_trial <= 0:
                    parallel, size = not parallel, min(_TRIAL, end - done)
                    self._until_trial, self._trial_gap = self._trial_gap, min(2 * self._trial_gap, 2000)
                else:
                    size = min(10, end - done)
                    self._until_trial -= size
                started = time.perf_counter()
                if parallel:
                    self._iterate_in_parallel(tables, rule, done, size)
                else:
                    regret.iterate(self.game, tables, rule, done, size)
                self._seconds[parallel] = (time.perf_counter() - started) / size
                done += size
        finally:
            _pool.release()

    def _iterate_in_parallel(self, tables: Tables, rule: Rule, done: int, count: int) -> None:
        game = self.game
        bounds = game.entry_start[game.bundle_start]
        shares = np.linspace(bounds[:-1], bounds[1:], self.count + 1, axis=1).astype(np.uint64)
        cuts = game.entry_start.searchsorted(shares)  # [players, threads + 1] bundles, by equal work
        cuts[:, 0], cuts[:, -1] = game.bundle_start[:-1], game.bundle_start[1:]
        for iteration in range(done + 1, done + count + 1):
            for player, own_cuts in enumerate(cuts):
                regret.utilities_in_parallel(*game[4:], tables.plan, tables.utility, own_cuts)
                regret.update(game, tables, rule, player, iteration)
