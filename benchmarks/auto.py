"""Milliseconds of solving to NashConv 1e-6: auto, against the best of every other exact method."""

import math
from functools import partial

import numpy as np
from timing import header, median_of, row

import counterplay

BATTLESHIP = (
    "openspiel:battleship(board_width=3,board_height=2,ship_sizes=[2],ship_values=[1],"
    "num_shots=3,allow_repeated_shots=False)"
)
# auto's rules were chosen with these games in view ...
SEEN = [
    "kuhn",
    "leduc",
    "dummy_leduc",
    "liars_dice",
    "goofspiel(cards=5)",
    "oshi_zumo",
    "large_kuhn",
    "blotto",
]
SEEN += ["leduc(ranks=5)", "leduc(ranks=8)", "pursuit_evasion", BATTLESHIP]
# ... and without these.
UNSEEN = [
    "leduc(ranks=9)",
    "goofspiel(cards=5, scoring=point_difference)",
    "goofspiel(cards=4, bids=open, prizes=random)",
    "oshi_zumo(coins=6, size=2, min_bid=1)",
    "large_kuhn(stack=12, ranks=6, raises=2)",
    "blotto(forces=10, opponent_forces=8)",
    "pursuit_evasion(size=3, horizon=5)",
    "openspiel:dark_hex(board_size=2)",
]
METHODS = ["lp", "pdcfr+", "pcfr+", "dcfr+", "pdo", "xdo", "adado", "do", "dcfr", "cfr+", "linear-cfr", "cfr"]
METHODS += ["xodo", "xfp", "mccfr"]


def milliseconds(game: object, method: str, limit: float) -> float:
    result = counterplay.solve(game, method, target=1e-6, seconds=limit / 1e3)
    return 1e3 * result.seconds["solve"] if result.stopped == "target" else math.inf


def compare(name: str, game: object) -> None:
    auto = median_of(partial(milliseconds, game, "auto", 1e5), repeats=3)
    best, winner = math.inf, "none"
    for method in METHODS:
        run = partial(milliseconds, game, method, min(1.5 * best, 3 * auto) + 5)  # A slower one cannot win.
        if run() < math.inf and (time := median_of(run, repeats=3)) < best:
            best, winner = time, method
    row(name, auto, winner, best, auto / best)


if __name__ == "__main__":
    header("Game", "auto", "Best other method", "Its time", "auto / best")
    for game in SEEN + UNSEEN:
        compare("openspiel:battleship" if game == BATTLESHIP else game, game)
    for seed in (101, 102, 103):
        compare(f"200 by 200 normal matrix, seed {seed}", np.random.default_rng(seed).normal(size=(200, 200)))
