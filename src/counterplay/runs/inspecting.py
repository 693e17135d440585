"""Questions about games and policies, and their export."""

import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from counterplay.analysis.exploitability import evaluate_behaviour
from counterplay.analysis.tabulation import tabulate
from counterplay.core.arrays import Floats
from counterplay.core.errors import PolicyError
from counterplay.core.policy import Profile
from counterplay.core.results import Evaluation, Info, Result
from counterplay.core.user_code import load_reference, parse_reference
from counterplay.exact import sequence_form
from counterplay.exact.tree import Tree
from counterplay.games.builtin import GAMES
from counterplay.runs import policy_files
from counterplay.runs.building import build
from counterplay.runs.folder import RunFolder
from counterplay.runs.methods import METHODS, methods_for


def evaluate(game: Any, policy: Any, against: Any = None, *, max_nodes: int | None = None) -> Evaluation:
    """A policy's values and NashConv, and what it earns in each seat `against` another.

    A policy is a result or its `policy`, a run folder, an exported file, "uniform", "file.py:name", a
    function of a `View`, or a list that holds a table or a function for each player.
    """
    loaded, tree = build(game, max_nodes)
    rival = None if against is None else _behaviour(tree, against)
    return evaluate_behaviour(loaded.name, tree, _behaviour(tree, policy), rival)


def info(game: Any, *, max_nodes: int | None = None) -> Info:
    """A game's size and kind, and the methods that work on it."""
    loaded, tree = build(game, max_nodes)
    return Info(
        game=loaded.name,
        players=tree.players,
        player_names=[tree.rules.player_name(player) for player in range(tree.players)],
        constant_sum=tree.constant_sum,
        perfect_recall=tree.perfect_recall,
        nodes=tree.nodes,
        infosets=tree.infosets,
        payoff_range=tree.payoff_range,
        methods=methods_for(tree),
        reason=tree.recall_fault(),
    )


def catalogue() -> dict[str, list[dict[str, Any]]]:
    """The built-in games and the methods, each with its summary and defaults."""

    def defaults(factory: Callable[..., Any]) -> dict[str, Any]:
        return {name: parameter.default for name, parameter in inspect.signature(factory).parameters.items()}

    return {
        "games": [
            {
                "name": name,
                "summary": (inspect.getdoc(game) or "").partition("\n")[0],
                "parameters": defaults(game),
            }
            for name, game in GAMES.items()
        ],
        "methods": [
            {"name": name, "summary": method.summary, "settings": defaults(method.settings)}
            for name, method in METHODS.items()
        ],
    }


def load_policy(run: str | os.PathLike[str]) -> Profile:
    """The policy in a run folder. The game is not needed, and none of its code runs."""
    return RunFolder(run).policy()


def export(run: Result | Profile | str | os.PathLike[str], to: str | os.PathLike[str]) -> Path:
    """Write the policy of a result or a run folder to a .json or .csv file."""
    path = Path(to).expanduser()
    if (path.parent / "run.json").exists() and path.name.lower() in (
        "run.json",
        "result.json",
        "metrics.csv",
    ):
        raise PolicyError(f"{path} is part of a run. Export to another name.")
    if isinstance(run, Profile):
        profile, about = run, {}
    elif isinstance(run, Result):
        profile, about = run.policy, {"game": run.game, "method": run.method}
    else:
        recipe = RunFolder(run).recipe()
        profile, about = load_policy(run), {"game": recipe.game, "method": recipe.method}
    policy_files.write_policy_file(profile, path, about)
    return path


def _behaviour(tree: Tree, policy: Any) -> Floats:
    if isinstance(policy, str | os.PathLike):
        text = os.fspath(policy)
        path = Path(text).expanduser()
        if text.lower() == "uniform":
            return sequence_form.uniform(tree)
        if reference := parse_reference(text):
            policy = load_reference(reference)
        elif path.is_dir():
            policy = load_policy(path)
        elif path.suffix.lower() in policy_files.SUFFIXES:
            policy = policy_files.read_policy_file(path, tree.players)
        else:
            raise PolicyError(
                f"{text!r} is no policy. Give a run folder, a .json or .csv file, uniform, or file.py:name."
            )
    if isinstance(policy, Result):
        policy = policy.policy
    if callable(policy):
        policy = [policy] * tree.players
    if not isinstance(policy, Sequence) or not all(
        callable(own) or isinstance(own, Mapping) for own in policy
    ):
        raise PolicyError(
            "A policy is a function of a view, or a list with a table or a function for each player."
        )
    return tabulate(tree, policy)
