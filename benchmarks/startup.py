"""Seconds for whole commands: a warm and a first solve, and the refusal of games that are too large."""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import header, row, timed

COMMAND = str(Path(sys.executable).with_name("counterplay"))


def seconds(*command: str, status: int = 0, **environment: str) -> float:
    def run() -> None:
        done = subprocess.run(command, capture_output=True, cwd=folder, env=os.environ | environment)
        assert done.returncode == status, done.stderr

    with tempfile.TemporaryDirectory() as folder:
        return timed(run)


if __name__ == "__main__":
    commands = (sys.executable, "-c", "import numba, scipy.sparse"), (COMMAND, "solve", "kuhn")
    times = [[seconds(*command) for command in commands] for _ in range(16)][1:]  # Taken in turn.
    imports, warm = map(statistics.median, zip(*times, strict=True))
    header("Command", "Seconds")
    row('python -c "import numba, scipy.sparse"', imports)
    row("counterplay solve kuhn", f"{warm:.3f} ({warm / imports:.2f} times the imports)")
    with tempfile.TemporaryDirectory() as cache:
        row("counterplay solve kuhn, first run", seconds(*commands[1], NUMBA_CACHE_DIR=cache))
    for game in ("goofspiel(cards=13)", "liars_dice(sides=10)", "openspiel:chess"):
        row(
            f'counterplay solve "{game}" --method cfr, refused',
            seconds(COMMAND, "solve", game, "--method", "cfr", status=2),
        )
