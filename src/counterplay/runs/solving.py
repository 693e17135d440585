"""Starting and resuming runs."""

import os
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from counterplay.analysis.exploitability import evaluate_behaviour
from counterplay.analysis.tabulation import profile_of
from counterplay.core.compiled import compile_seconds, working_seconds
from counterplay.core.errors import RunError, SettingError
from counterplay.core.results import Result
from counterplay.core.settings import construct, convert, require_range
from counterplay.core.solver import Measurement, State
from counterplay.core.user_code import parse_reference
from counterplay.exact import sequence_form
from counterplay.runs.budget import Budget
from counterplay.runs.building import build
from counterplay.runs.driver import Driver, Progress
from counterplay.runs.folder import Recipe, RunFolder
from counterplay.runs.methods import find_method
from counterplay.solvers.job import Job


def solve(
    game: Any,
    method: str = "auto",
    *,
    target: float | None = None,
    seconds: float | None = None,
    iterations: int | None = None,
    episodes: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    max_nodes: int | None = None,
    out: str | os.PathLike[str] | None = None,
    progress: Callable[[Progress], None] | None = None,
    **settings: Any,
) -> Result:
    """Find a profile that is hard to exploit, and measure how exploitable it still is.

    The run stops at the first budget met: `target` (a NashConv), `seconds`, `iterations` or `episodes`.
    Ctrl-C ends it early, with the best policy so far. `out` names a new folder to keep the run in.
    Further keywords are the method's own settings, which `counterplay.catalogue()` lists.
    """
    budget = _budget(target, seconds, iterations, episodes)
    chosen = find_method(str(method))
    seed = convert("seed", seed, int)
    require_range("seed", seed, 0)
    folder = None if out is None else RunFolder(out)
    if folder:
        folder.require_unused()
    session = _Session(game, chosen.name, settings, seed, workers, max_nodes, folder)
    budget = budget.with_defaults(session.tree)
    budget.last_iteration(session.driver.solver.episodes_per_iteration)  # Refuses before a folder exists.
    if folder:
        folder.create(session.recipe())
        folder.write_checkpoint({"budget": asdict(budget), "driver": None})
    return session.run(budget, progress)


def resume(
    run: str | os.PathLike[str],
    *,
    target: float | None = None,
    seconds: float | None = None,
    iterations: int | None = None,
    episodes: int | None = None,
    workers: int | None = None,
    game: Any = None,
    progress: Callable[[Progress], None] | None = None,
) -> Result:
    """Carry a stored run on, exactly as if it had never stopped.

    `seconds`, `iterations` and `episodes` are in addition to what the run has used. With no budget it
    finishes the one it had. `game` is needed only if the game has moved, or was an object in memory.
    """
    budget = _budget(target, seconds, iterations, episodes)
    folder = RunFolder(run)
    recipe, saved = folder.recipe(), folder.checkpoint()
    if game is None and recipe.source is None:
        raise RunError(
            f"The game of {folder.path} was an object in memory. Pass it again, as the game to resume with."
        )
    for text in [*recipe.settings.values(), None if game is not None else recipe.source]:
        reference = parse_reference(text) if isinstance(text, str) else None
        if reference and reference.path.is_relative_to(folder.path.resolve()):
            raise RunError(
                f"{folder.path} names code inside itself, {reference.path}, and that is never run."
            )
    session = _Session(
        recipe.source if game is None else game,
        recipe.method,
        recipe.settings,
        recipe.seed,
        workers,
        recipe.max_nodes,
        folder,
    )
    if session.tree.fingerprint != recipe.fingerprint:
        raise RunError(
            f"{session.game.name} is not the game that {folder.path} was run on: its tree or payoffs differ."
        )
    if game is None:
        session.game = session.game._replace(name=recipe.game)
    driver = session.driver
    if saved["driver"]:
        driver.restore(saved["driver"])
    if budget == Budget():
        return session.run(Budget(**saved["budget"]), progress)
    done = driver.solver.iterations
    used = driver.seconds, done, done * driver.solver.episodes_per_iteration
    return session.run(budget.with_defaults(session.tree).after(*used), progress)


def _budget(target: Any, seconds: Any, iterations: Any, episodes: Any) -> Budget:
    given = {"target": target, "seconds": seconds, "iterations": iterations, "episodes": episodes}
    return construct(Budget, given, "budget")


class _Session:
    """One process's share of a run."""

    def __init__(
        self,
        game: Any,
        method: str,
        settings: dict[str, Any],
        seed: int,
        workers: Any,
        max_nodes: Any,
        folder: RunFolder | None,
    ) -> None:
        self.method, self.seed, self.folder = find_method(method), seed, folder
        self.max_nodes = convert("max_nodes", max_nodes, int | None)
        workers = convert("workers", workers, int | None)
        require_range("workers", workers, 1)
        self.given = settings
        self.settings: Any = construct(self.method.settings, settings, f"setting of {method}")
        self._compiled, started = compile_seconds(), working_seconds()
        self.game, self.tree = build(game, self.max_nodes)
        self.method.check(self.tree)
        self._build_seconds = working_seconds() - started
        solver = self.method.start(Job(self.tree, seed, workers), self.settings)
        self.driver = Driver(solver, self._confirm, working_seconds() - started - self._build_seconds)

    def recipe(self) -> Recipe:
        # Defaults are stored too, so that a later release with other defaults resumes the same run.
        settings = dict(vars(self.settings))
        for name, value in settings.items():
            if callable(value):
                if callable(self.given[name]):
                    raise SettingError(f"A stored run cannot hold a function. Give {name} as 'file.py:name'.")
                settings[name] = str(parse_reference(self.given[name]))
        game = self.game
        return Recipe(
            game.name,
            game.source,
            self.tree.fingerprint,
            self.method.name,
            settings,
            self.seed,
            self.max_nodes,
        )

    def _confirm(self, measurement: Measurement) -> float:
        behaviour = sequence_form.behaviour_of(self.tree, measurement.plan)
        return sum(evaluate_behaviour(self.game.name, self.tree, behaviour).gains or ())

    def run(self, budget: Budget, progress: Callable[[Progress], None] | None) -> Result:
        driver, tree, folder = self.driver, self.tree, self.folder

        def checkpoint(answer: Measurement, rows: list[dict[str, float]]) -> None:
            assert folder is not None
            state: State = {"budget": asdict(budget), "driver": driver.state()}
            folder.write_checkpoint(state)
            folder.write_policy(profile_of(tree, sequence_form.behaviour_of(tree, answer.plan)))
            folder.write_metrics(rows)

        answer, stopped, rows = driver.run(budget, progress, checkpoint if folder else None)
        behaviour = sequence_form.behaviour_of(tree, answer.plan)
        evaluation = evaluate_behaviour(self.game.name, tree, behaviour)
        assert evaluation.nash_conv is not None and evaluation.gains is not None
        solver = driver.solver
        result = Result(
            game=self.game.name,
            method=self.method.name,
            players=evaluation.players,
            values=evaluation.values,
            nash_conv=evaluation.nash_conv,
            gains=evaluation.gains,
            evidence=evaluation.evidence,
            target=budget.target,
            stopped=stopped,
            iterations=solver.iterations,
            episodes={"training": solver.iterations * solver.episodes_per_iteration, "evaluation": 0},
            seconds={
                "build": self._build_seconds,
                "compile": compile_seconds() - self._compiled,
                "solve": driver.seconds,
            },
            remark=solver.remark,
            run=str(folder.path) if folder else None,
            policy=profile_of(tree, behaviour),
            metrics=rows,
        )
        if folder:
            folder.write_result(result.summary())
        return result
