"""Starting and resuming runs."""

import os
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from counterplay.core.errors import RunError
from counterplay.core.results import Result
from counterplay.core.settings import construct, convert, require_range
from counterplay.core.user_code import parse_reference
from counterplay.runs.budget import Budget
from counterplay.runs.building import Venue
from counterplay.runs.driver import Progress
from counterplay.runs.folder import RunFolder
from counterplay.runs.session import Session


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
    max_steps: int | None = None,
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
    seed = convert("seed", seed, int)
    require_range("seed", seed, 0)
    folder = None if out is None else RunFolder(out)
    if folder:
        folder.require_unused()
    session = Session(str(method), settings, seed, folder)
    with Venue(game, max_nodes, max_steps, workers) as venue:
        session.start(venue)
        budget = session.completed(budget)
        if folder:
            folder.create(session.recipe())
            venue.enter_context(folder.locked())
            folder.write_checkpoint({"budget": asdict(budget), "driver": None})
        return session.run(budget, progress)


def resume(
    run: Result | str | os.PathLike[str],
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
    recipe = folder.recipe()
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
    session = Session(recipe.method, recipe.settings, recipe.seed, folder)
    with Venue(recipe.source if game is None else game, recipe.max_nodes, recipe.max_steps, workers) as venue:
        venue.enter_context(folder.locked())
        saved = folder.checkpoint()
        session.start(venue)
        if venue.fingerprint != recipe.fingerprint:
            raise RunError(
                f"{venue.name} is not the game that {folder.path} was run on: its rules or payoffs differ."
            )
        if game is None:
            venue.name = recipe.game
        if saved["driver"]:
            session.driver.restore(saved["driver"])
        if budget == Budget():
            return session.run(Budget(**saved["budget"]), progress)
        used = session.driver.seconds, session.solver.iterations, session.solver.episodes["training"]
        return session.run(session.completed(budget).after(*used), progress)


def _budget(target: Any, seconds: Any, iterations: Any, episodes: Any) -> Budget:
    given = {"target": target, "seconds": seconds, "iterations": iterations, "episodes": episodes}
    return construct(Budget, given, "budget")
