"""The runner that every published experiment shares."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from counterplay.core.errors import unknown
from counterplay.core.settings import convert, require_range
from counterplay.experiments import tables
from counterplay.experiments.leduc_psro import leduc_psro
from counterplay.experiments.recipe import Experiment
from counterplay.experiments.rmdo import rmdo
from counterplay.experiments.trials import Trials
from counterplay.runs.driver import Progress
from counterplay.runs.folder import RunFolder
from counterplay.runs.storage import write_atomically

#: Each takes whether to be quick.
EXPERIMENTS: dict[str, Callable[[bool], Experiment]] = {"leduc-psro": leduc_psro, "rmdo": rmdo}


@dataclass(frozen=True)
class Reproduction:
    experiment: str
    quick: bool
    folder: str
    trials: int
    finished_trials: int
    # The rest are empty until every trial is finished.
    table: list[dict[str, Any]] = field(default_factory=list)  # The cells, as in the CSV file.
    notes: list[str] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    markdown: str = field(default="", repr=False)

    @property
    def interrupted(self) -> bool:
        return self.finished_trials < self.trials

    def summary(self) -> dict[str, Any]:
        facts = {name: value for name, value in vars(self).items() if name != "markdown"}
        return facts | {"interrupted": self.interrupted}


def reproduce(
    name: str,
    quick: bool = False,
    out: str | os.PathLike[str] | None = None,
    *,
    workers: int | None = None,
    progress: Callable[[Progress], None] | None = None,
    announce: Callable[[str], None] | None = None,
) -> Reproduction:
    """Run a published experiment, and write a table and a plot with the paper's figures beside ours.

    `out` is a folder for the trials and the results, by default runs/NAME or runs/NAME-quick. Ctrl-C stops
    the experiment, and the same call then finishes what is missing. `announce` is told of each trial.
    """
    if (tidy := name.strip().lower().replace("_", "-")) not in EXPERIMENTS:
        raise unknown("experiment", name, EXPERIMENTS)
    workers, quick = convert("workers", workers, int | None), bool(quick)
    require_range("workers", workers, 1)
    experiment = EXPERIMENTS[tidy](quick)
    folder = Path("runs", tidy + "-quick" * quick) if out is None else Path(out).expanduser()
    trials = Trials(folder, workers, progress)
    trials.claim(tidy, quick, experiment.series())
    planned = [(series, seed) for series in experiment.series() for seed in series.seeds]
    with RunFolder(folder).locked():
        try:
            for number, (series, seed) in enumerate(planned, 1):
                if trials.is_finished(series, seed):
                    continue
                if announce:
                    announce(f"Trial {number} of {len(planned)}: {series.trial_name(seed)}")
                if not trials.finish(series, seed):
                    break
        except KeyboardInterrupt:  # Outside a run's own loop, as while a tree is built.
            pass
        finished = sum(trials.is_finished(*trial) for trial in planned)
        results = _publish(experiment, trials) if finished == len(planned) else {}
    return Reproduction(tidy, quick, str(folder), len(planned), finished, **results)


def _publish(experiment: Experiment, trials: Trials) -> dict[str, Any]:
    from counterplay.experiments import plots  # Loading Matplotlib need not delay an error or a first trial.

    cells = list(tables.cells_of(experiment, trials.outcomes))
    markdown = tables.as_markdown(experiment, cells)
    contents: dict[Path, bytes | str] = {
        trials.path / "table.md": markdown,
        trials.path / "table.csv": tables.as_csv(cells),
        trials.path / "plot.png": plots.as_png(experiment, trials.outcomes),
    }
    for path, content in contents.items():
        write_atomically(path, content)
    return {
        "table": [cell._asdict() for cell in cells],
        "notes": list(experiment.notes),
        "files": list(map(str, contents)),
        "markdown": markdown,
    }
