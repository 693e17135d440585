"""From whatever a user calls a game, to its rules."""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from counterplay.core.errors import unknown
from counterplay.core.rules import Rules
from counterplay.core.settings import construct
from counterplay.core.simulator import Simulator
from counterplay.core.user_code import blamed_on, load_reference, parse_reference, read_arguments
from counterplay.games.builtin import GAMES
from counterplay.games.table import table_game
from counterplay.simulation.checked import Checked
from counterplay.simulation.rules_simulator import RulesSimulator

_CALL = re.compile(r"([\w-]+)\s*(\(.*)?", re.DOTALL)


class Game(NamedTuple):
    name: str
    #: Text that loads the same game from any folder; None for an object that exists only in memory.
    source: str | None
    rules: Rules | None  # None for an environment.
    simulator: Callable[[int | None], Simulator]  # From the most workers to use.


#: Rules, or a maker of simulators.
_Loaded = Rules | Callable[[int | None], Simulator]


def load_game(game: Any) -> Game:
    source: str | None
    if isinstance(game, str | os.PathLike):
        name = os.fspath(game).strip()
        loaded, source = _from_text(name)
    else:
        loaded = _from_object(game)
        source = f"openspiel:{game}" if _is_openspiel(game) else None
        name = source or (
            "payoff table" if _is_table(game) else getattr(game, "__name__", type(game).__name__)
        )
    if isinstance(loaded, Rules):
        return Game(name, source, loaded, lambda _: RulesSimulator(loaded))
    return Game(name, source, None, loaded)


def _from_text(text: str) -> tuple[_Loaded, str]:
    # Each kind's module is imported only when it is needed, to keep start-up short.
    kind, _, spec = text.partition(":")
    if kind.lower() == "openspiel":
        from counterplay.games.adapters.openspiel import load_openspiel

        return load_openspiel(spec), text
    if kind.lower() == "pettingzoo":
        from counterplay.games import environments

        module, bracket, rest = spec.partition("(")
        factory = environments.pettingzoo_factory(module.strip(), read_arguments(bracket + rest))
        return partial(environments.environment_simulator, factory), text
    if reference := parse_reference(text):
        return _from_object(load_reference(reference)), str(reference)
    if call := _CALL.fullmatch(text) if not re.search(r"\.[a-zA-Z]\w*$", text) else None:
        name = call[1].lower().replace("-", "_")
        if name not in GAMES:
            raise unknown("game", call[1], GAMES)
        return construct(GAMES[name], read_arguments(call[2] or ""), f"parameter of {name}"), text
    from counterplay.games.files import read_game

    path = Path(text).expanduser()
    return read_game(path), str(path.resolve())


def _from_object(game: Any) -> _Loaded:
    factory = None
    if isinstance(game, type) or (callable(game) and not hasattr(game, "players")):
        with blamed_on(f"Calling {getattr(getattr(game, 'func', game), '__name__', game)}"):
            factory, game = game, game()
    if isinstance(game, Rules):
        return game
    if isinstance(game, Simulator):
        return lambda _: Checked(game)
    if _is_table(game):
        return table_game(game)
    if _is_openspiel(game):
        from counterplay.games.adapters.openspiel import OpenSpielGame

        return OpenSpielGame(game)
    from counterplay.games import environments

    if environments.is_environment(game):
        return partial(environments.environment_simulator, factory or environments.copies_of(game))
    from counterplay.games.adapters.python_game import PythonGame

    return PythonGame(game)


def _is_table(game: Any) -> bool:
    return isinstance(game, np.ndarray | list | tuple) or hasattr(game, "__array__")


def _is_openspiel(game: Any) -> bool:
    return any(kind.__module__ == "pyspiel" for kind in type(game).__mro__)
