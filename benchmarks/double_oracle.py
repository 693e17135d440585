"""Milliseconds to NashConv 1e-4: PDO with its defaults, against its inner solver on the full game."""

from functools import partial

from timing import header, median_of, row

import counterplay

GAMES = ["dummy_leduc", "liars_dice", "dummy_leduc(ranks=4)", "liars_dice(sides=7)"]


def milliseconds(game: str, method: str) -> float:
    result = counterplay.solve(game, method, target=1e-4)
    assert result.stopped == "target"
    return 1e3 * result.seconds["solve"]


if __name__ == "__main__":
    header("Game", "dcfr+", "pdo", "dcfr+ / pdo")
    for game in GAMES:
        full, restricted = (median_of(partial(milliseconds, game, method)) for method in ("dcfr+", "pdo"))
        row(game, full, restricted, full / restricted)
