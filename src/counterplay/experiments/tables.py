"""An experiment's tables: their cells, as Markdown to read and as CSV to compute with."""

import csv
import io
import itertools
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from counterplay.experiments.recipe import Experiment, Outcomes, Table


class Cell(NamedTuple):
    table: str
    row: str
    column: str
    # Over the seeds:
    mean: float
    lowest: float
    highest: float


def cells_of(experiment: Experiment, outcomes: Outcomes) -> Iterator[Cell]:
    for table in experiment.tables:
        for series in table.series:
            trials = outcomes(series)
            for column in table.columns:
                values = [value for trial in trials if (value := column.read(series, trial)) is not None]
                if len(values) == len(trials):  # A mean of only the seeds that got there would flatter.
                    spread = statistics.mean(values), min(values), max(values)
                    yield Cell(table.title, series.label, column.title, *spread)


def as_csv(cells: Sequence[Cell]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([Cell._fields, *cells])
    return text.getvalue()


def as_markdown(experiment: Experiment, cells: Sequence[Cell]) -> str:
    sections = [f"# {experiment.title}"]
    for table in experiment.tables:
        sections += [f"## {table.title}", _grid(table, [cell for cell in cells if cell.table == table.title])]
    sections += ["## Notes", "\n".join(f"- {note}" for note in experiment.notes)]
    return "\n\n".join(sections) + "\n"


def _grid(table: Table, cells: Sequence[Cell]) -> str:
    texts = {(cell.row, cell.column): _text(cell) for cell in cells}
    titles = [own.title for own in table.columns if any(cell.column == own.title for cell in cells)]
    rows = [["Method", *titles]]
    rows += [[own.label, *(texts.get((own.label, title), "-") for title in titles)] for own in table.series]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    padded = (itertools.starmap(str.ljust, zip(row, widths, strict=True)) for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)


def _text(cell: Cell) -> str:
    mean, lowest, highest = (
        f"{number:,.0f}" if abs(number) >= 100 else f"{number:.3g}"
        for number in (cell.mean, cell.lowest, cell.highest)
    )
    return mean if lowest == highest else f"{mean} ({lowest} to {highest})"
