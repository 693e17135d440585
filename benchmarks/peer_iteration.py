"""Print a peer's seconds per alternating CFR+ iteration: peer_iteration.py PEER OPENSPIEL_GAME.

It runs in the peer's own environment, so it imports nothing from Counterplay. Set-up is not timed.
"""

import sys
from collections.abc import Callable

from timing import median_of, timed

Iterate = Callable[[int], object]


def openspiel(name: str) -> Iterate:
    import pyspiel

    solver = pyspiel.CFRPlusSolver(pyspiel.load_game(name))
    return lambda count: [solver.evaluate_and_update_policy() for _ in range(count)]


def liteefg(name: str) -> Iterate:
    import LiteEFG
    import pyspiel
    from LiteEFG.baselines.CFRplus import graph

    solver, game = graph(), LiteEFG.OpenSpielEnv(pyspiel.load_game(name), traverse_type="Enumerate")
    game.set_graph(solver)

    def iterate(count: int) -> None:
        for _ in range(count):
            solver.update_graph(game)
            game.update_strategy(solver.current_strategy())

    return iterate


def noregret(name: str) -> Iterate:
    import noregret as nr

    kernel = nr.FPKer()
    game = nr.to_efg(kernel, nr.OpenSpielGame(kernel, name))

    def iterate(count: int) -> None:
        spaces = game.row_sequence_form_polytope, game.column_sequence_form_polytope
        minimisers = [nr.CFR_plus(kernel, space) for space in spaces]
        nr.rm(game, *minimisers, alternation=True, iteration_count=count, progress_bar=False)

    return iterate


if __name__ == "__main__":
    iterate = {"openspiel": openspiel, "liteefg": liteefg, "noregret": noregret}[sys.argv[1]](sys.argv[2])
    count = max(3, int(3 / timed(lambda: iterate(3))))  # About a second's worth.
    print(median_of(lambda: timed(lambda: iterate(count))) / count)
