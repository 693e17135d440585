"""From whatever a user calls a game, to its rules."""

import ast
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from counterplay.core.errors import GameError, SettingError, unknown
from counterplay.core.rules import Rules
from counterplay.core.settings import construct
from counterplay.core.user_code import blamed_on, load_reference, parse_reference
from counterplay.games.builtin import GAMES
from counterplay.games.table import table_game

_CALL = re.compile(r"([\w-]+)\s*(\(.*)?", re.DOTALL)


class Game(NamedTuple):
    rules: Rules
    name: str
    #: Text that loads the same game from any folder; None for an object that exists only in memory.
    source: str | None


def load_game(game: Any) -> Game:
    if isinstance(game, str | os.PathLike):
        name = os.fspath(game).strip()
        rules, source = _from_text(name)
        return Game(rules, name, source)
    rules = _from_object(game, {})
    if _is_openspiel(game):
        return Game(rules, f"openspiel:{game}", f"openspiel:{game}")
    return Game(
        rules, "payoff table" if _is_table(game) else getattr(game, "__name__", type(game).__name__), None
    )


def _from_text(text: str) -> tuple[Rules, str]:
    # Each kind's module is imported only when it is needed, to keep start-up short.
    if text.lower().startswith("openspiel:"):
        from counterplay.games.adapters.openspiel import load_openspiel

        return load_openspiel(text.partition(":")[2]), text
    if reference := parse_reference(text):
        return _from_object(load_reference(reference), _arguments(reference.arguments)), str(reference)
    if call := _CALL.fullmatch(text) if not re.search(r"\.[a-zA-Z]\w*$", text) else None:
        name = call[1].lower().replace("-", "_")
        if name not in GAMES:
            raise unknown("game", call[1], GAMES)
        return construct(GAMES[name], _arguments(call[2] or ""), f"parameter of {name}"), text
    from counterplay.games.files import read_game

    path = Path(text).expanduser()
    return read_game(path), str(path.resolve())


def _from_object(game: Any, arguments: dict[str, Any]) -> Rules:
    if isinstance(game, type) or (callable(game) and not hasattr(game, "players")):
        with blamed_on(f"Calling {getattr(game, '__name__', game)}"):
            game = game(**arguments)
    elif arguments:
        raise GameError("Only a class or a function takes parameters.")
    if isinstance(game, Rules):
        return game
    if _is_table(game):
        return table_game(game)
    if _is_openspiel(game):
        from counterplay.games.adapters.openspiel import OpenSpielGame

        return OpenSpielGame(game)
    from counterplay.games.adapters.python_game import PythonGame

    return PythonGame(game)


def _is_table(game: Any) -> bool:
    return isinstance(game, np.ndarray | list | tuple) or hasattr(game, "__array__")


def _is_openspiel(game: Any) -> bool:
    return any(kind.__module__ == "pyspiel" for kind in type(game).__mro__)


def _arguments(text: str) -> dict[str, Any]:
    """The values in text such as "(players=3, bids=open)". A bare word stands for itself."""
    try:
        call = ast.parse(f"game{text or '()'}", mode="eval").body
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name) and not call.args:
            values = {
                word.arg: word.value.id if isinstance(word.value, ast.Name) else ast.literal_eval(word.value)
                for word in call.keywords
                if word.arg
            }
            if len(values) == len(call.keywords):
                return values
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        pass
    raise SettingError(
        f"Cannot read the parameters {text}. Name each one once, as in leduc(players=3, ranks=4)."
    )
