"""An experiment's folder, in which each trial is an ordinary run that is started, carried on or recalled."""

import json
import math
import shutil
import statistics
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from counterplay.core.errors import RunError
from counterplay.core.results import Result
from counterplay.experiments.recipe import Outcome, Series
from counterplay.runs.driver import Progress
from counterplay.runs.inspecting import evaluate
from counterplay.runs.solving import resume, solve
from counterplay.runs.storage import write_atomically

_FIRST_STEP = 100  # iterations
_MOST_GROWTH = 3  # A restricted game's iterations grow dearer, so an early pace says little of a late one.


class Trials:
    def __init__(self, path: Path, workers: int | None, progress: Callable[[Progress], None] | None) -> None:
        self.path = path
        self._running: dict[str, Any] = {"workers": workers, "progress": progress}

    def claim(self, name: str, quick: bool, series: Sequence[Series]) -> None:
        """Mark a new folder as this experiment's, or check that an old one is."""
        plan = {"experiment": name, "quick": quick, "series": [asdict(own) for own in series]}
        file, text = self.path / "experiment.json", json.dumps(plan, indent=1) + "\n"
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            if not any(not entry.name.startswith(".") for entry in self.path.iterdir()):
                write_atomically(file, text)
            elif not file.is_file() or file.read_bytes() != text.encode():
                raise RunError(
                    f"{self.path} holds something other than this {'quick' if quick else 'full'} {name}: "
                    "another experiment, size or version, or other files. Choose another folder."
                )
        except OSError as error:
            raise RunError(f"{self.path} cannot be used: {error.strerror or error}.") from None

    def is_finished(self, series: Series, seed: int) -> bool:
        return self._outcome_file(series, seed).exists()

    def outcomes(self, series: Series) -> list[Outcome]:
        return [_read_outcome(self._outcome_file(series, seed)) for seed in series.seeds]

    def finish(self, series: Series, seed: int) -> bool:
        """False if the trial was interrupted."""
        result = self._start_or_resume(series, seed)
        while result.stopped != "interrupted" and (step := _next_step(series, result)):
            result = resume(result, iterations=step, **self._running)
        if result.stopped == "interrupted":
            return False
        winnings = {name: self._winnings(series, result, own) for name, own in series.opponents.items()}
        outcome = json.dumps(Outcome(result.metrics, winnings)._asdict(), default=float)
        write_atomically(self._outcome_file(series, seed), outcome)
        return True

    def _start_or_resume(self, series: Series, seed: int) -> Result:
        run = self._run(series, seed)
        if (run / "checkpoint.safetensors").exists():
            return resume(run, **self._running)
        shutil.rmtree(run, ignore_errors=True)  # A run killed before its first checkpoint has done no work.
        options = dict(series.options)
        if series.visited_nodes:
            options["iterations"] = min(_FIRST_STEP, options.get("iterations", _FIRST_STEP))
        return solve(series.game, seed=seed, out=run, **options, **self._running)

    def _winnings(self, series: Series, result: Result, opponent: Series | str) -> float:
        policy = self._run(opponent, opponent.seeds[0]) if isinstance(opponent, Series) else opponent
        evaluation = evaluate(series.game, result, against=policy, workers=self._running["workers"])
        assert evaluation.against is not None
        return statistics.fmean(evaluation.against)

    def _run(self, series: Series, seed: int) -> Path:
        return self.path / "trials" / series.trial_name(seed)

    def _outcome_file(self, series: Series, seed: int) -> Path:
        return self._run(series, seed) / "outcome.json"


def _next_step(series: Series, result: Result) -> int:
    """The further iterations that should take a trial past its visited nodes, at its pace so far."""
    if not series.visited_nodes or (visited := result.metrics[-1]["visited_nodes"]) >= series.visited_nodes:
        return 0
    # Aiming a little beyond saves a last short step, for which the tree would be built again.
    wanted = math.ceil(result.iterations * min(1.05 * series.visited_nodes / visited, _MOST_GROWTH))
    return min(wanted, series.options.get("iterations", wanted)) - result.iterations


def _read_outcome(file: Path) -> Outcome:
    try:
        return Outcome(**json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise RunError(f"{file} is damaged or unreadable: {error}. Delete it, and run again.") from None
