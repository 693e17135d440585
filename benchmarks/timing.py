"""What the benchmarks share: repeated timing, and tables in Markdown."""

import statistics
import time
from collections.abc import Callable


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def median_of(measure: Callable[[], float], repeats: int = 5) -> float:
    """The median, after one run that warms the caches."""
    measure()
    return statistics.median(measure() for _ in range(repeats))


def header(*titles: str) -> None:
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells: object) -> None:
    texts = [
        (f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}") if isinstance(cell, float) else str(cell)
        for cell in cells
    ]
    print(f"| {' | '.join(texts)} |", flush=True)
