"""What a user's game class must offer and return, and the words for where it falls short."""

import difflib
import inspect
import reprlib
import traceback
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Set
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from counterplay.core.arrays import Features
from counterplay.core.errors import GameError
from counterplay.core.rules import CHANCE, END, JOINT
from counterplay.games.adapters.values import in_order, name_of

REQUIRED = {
    "start": "start()",
    "turn": "turn(state)",
    "actions": "actions(state, player)",
    "play": "play(state, move)",
    "payoffs": "payoffs(state)",
    "view": "view(state, player)",
}
_OPTIONAL = ("chances", "all_actions", "observation", "perfect_recall")
_NUMBERS = (int, float, Real, Decimal, np.bool_)


class BadAnswer(Exception):
    """A method returned what it must not. The message continues a sentence about that method."""


def require_methods(game: object) -> None:
    if isinstance(game, type):
        raise GameError(f"A game is an instance of a class: pass {game.__name__}(), not {game.__name__}.")
    missing = [] if hasattr(game, "players") else [lacking(game, "players", "players")]
    for name, signature in REQUIRED.items():
        if not callable(getattr(game, name, None)):
            missing.append(lacking(game, name, signature))
    if missing:
        raise GameError(f"{type(game).__name__} is not a complete game. It lacks: {'; '.join(missing)}.")


def lacking(game: object, name: str, signature: str) -> str:
    """A missing method's signature, and the attribute that may have been meant for it."""
    if hasattr(game, name):
        return f"{signature} (its {name} is not a method)"
    spare = [other for other in dir(game) if other not in (*REQUIRED, "players", *_OPTIONAL)]
    spare = [other for other in spare if not other.startswith("__")]
    nearest = difflib.get_close_matches(name, spare, n=1) or [other for other in spare if name in other]
    return signature + (f" (should {nearest[0]!r} be named {name!r}?)" if nearest else "")


def player_names(game: Any) -> list[str | None]:
    """Each player's name, or None where the game only counts them."""
    players = game.players
    if _is_whole(players) and players >= 1:
        return [None] * int(players)
    if isinstance(players, list | tuple) and players and all(isinstance(name, str) for name in players):
        return list(players)
    raise GameError(
        f"{type(game).__name__}.players must be a count of at least 1, or a list of names, "
        f"not {reprlib.repr(players)}."
    )


def read_state(answer: object) -> object:
    if answer is None:
        raise BadAnswer("returned None, but must return the state (even one that it changed in place)")
    return answer


def read_turn(answer: Any, players: int) -> tuple[int, tuple[int, ...]]:
    """The turn, and the players who move."""
    if _is_whole(answer):
        if 0 <= answer < players:
            return int(answer), (int(answer),)
        if answer in (CHANCE, END, JOINT):
            return int(answer), tuple(range(players)) if answer == JOINT else ()
    elif isinstance(answer, tuple | list | range) and answer:
        movers = tuple([int(mover) for mover in answer if _is_whole(mover) and 0 <= mover < players])
        if len(set(movers)) == len(answer):
            return JOINT, movers
    raise _wrong(
        answer,
        f"a player from 0 to {players - 1}, a tuple of different players who move at once, "
        "counterplay.CHANCE or counterplay.END",
    )


def read_actions(answer: Any) -> tuple[Hashable, ...]:
    # A string is far more often a list that lost its brackets than a list of letters.
    if isinstance(answer, str | bytes) or not isinstance(answer, Iterable):
        raise _wrong(answer, "a list of actions")
    actions = tuple(answer)
    try:
        count = len(set(actions))
    except TypeError:
        raise _wrong(answer, "hashable actions, such as strings, numbers or tuples") from None
    if not count:
        raise BadAnswer("returned no action, although turn() gave this player the move")
    if count < len(actions):
        raise BadAnswer(f"returned the action {name_of(Counter(actions).most_common(1)[0][0])!r} twice")
    return actions


def all_actions(game: Any) -> list[Hashable]:
    """Every action, in the game's own order; empty if it does not list them."""
    if (listed := getattr(game, "all_actions", None)) is None:
        return []
    try:
        listed = listed() if callable(listed) else listed
        actions = read_actions(listed)
    except Exception as error:
        if callable(game.all_actions):
            raise GameError(f"{complaint(game, 'all_actions', error)}.") from error
        raise GameError(
            f"{type(game).__name__}.all_actions must be a list of different hashable actions, "
            f"not {reprlib.repr(listed)}."
        ) from error
    return in_order(actions) if isinstance(listed, Set) else list(actions)


def read_observation(answer: Any, size: int | None) -> Features:
    """A flat copy. `size` is the length of the game's other observations, if that is known yet."""
    wanted = "a list or array of finite numbers"
    try:
        seen = np.array(answer, dtype=np.float32).ravel()
    except (TypeError, ValueError):
        raise _wrong(answer, wanted) from None
    if not (len(seen) and np.isfinite(seen).all()):
        raise _wrong(answer, wanted)
    if size not in (None, len(seen)):
        raise BadAnswer(f"returned {len(seen)} numbers, but {size} in another state. The count must not vary")
    return seen


def read_chances(answer: Any) -> dict[Hashable, float]:
    """Each outcome's probability. One that is listed twice, like a card of a pair, has the sum."""
    wanted = "{outcome: probability}, or a list of such pairs, with hashable outcomes"
    if not isinstance(answer, Iterable):
        raise _wrong(answer, wanted)
    pairs = list(answer.items() if isinstance(answer, Mapping) else answer)
    odds: dict[Hashable, float] = {}
    try:
        for outcome, probability in pairs:
            if not isinstance(probability, _NUMBERS):
                raise _wrong(answer, wanted)
            if not float(probability) >= 0:
                raise BadAnswer(f"gave {name_of(outcome)!r} the probability {probability}")
            odds[outcome] = odds.get(outcome, 0.0) + float(probability)
    except (TypeError, ValueError):
        raise _wrong(answer, wanted) from None
    if not any(odds.values()):
        raise BadAnswer("returned no outcome that can happen")
    return odds


def read_payoffs(answer: Any, players: int) -> list[float]:
    if isinstance(answer, tuple | list) or (
        isinstance(answer, Iterable) and not isinstance(answer, Mapping | Set | bytes)
    ):
        payoffs = list(answer)
        if len(payoffs) == players and all(isinstance(payoff, _NUMBERS) for payoff in payoffs):
            return list(map(float, payoffs))
    raise _wrong(answer, f"a list of one number for each player, {players} in all")


def complaint(game: object, method: str, error: Exception) -> str:
    """What went wrong in one of the game's methods, and where in the user's source."""
    function = inspect.unwrap(getattr(game, method))
    code = getattr(getattr(function, "func", function), "__code__", None)  # `func` is a partial's.
    place = ""
    if code is not None:
        # The deepest line in the method's own file: any below it belong to a library that it called.
        frames = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_code.co_filename == code.co_filename]
        place = f" ({code.co_filename}, line {lines[-1] if lines else code.co_firstlineno})"
    fault = str(error) if isinstance(error, BadAnswer) else f"raised {type(error).__name__}: {error}"
    return f"{type(game).__name__}.{method}(){place} {fault.rstrip('.: ')}"


def _is_whole(value: object) -> bool:
    return type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))


def _wrong(answer: object, wanted: str) -> BadAnswer:
    return BadAnswer(f"returned {reprlib.repr(answer)}, but must return {wanted}")
