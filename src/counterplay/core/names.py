"""The names under which a game's players, information sets and actions are shown and stored."""

from collections.abc import Sequence
from typing import NamedTuple


class Names(NamedTuple):
    players: list[str]
    infosets: list[list[str]]  # [player][infoset], distinct for each player
    actions: list[list[tuple[str, ...]]]  # [player][infoset][action], distinct in each information set


def history_text(moves: Sequence[str]) -> str:
    """A history for an error message, with the middle of a long one left out."""
    if len(moves) > 40:
        moves = [*moves[:20], f"... {len(moves) - 40} more moves ...", *moves[-20:]]
    return f"[{' > '.join(moves) or 'the start'}]"


def distinct(names: Sequence[str]) -> list[str]:
    """The names, with " #2", " #3" and so on after repeats, so that each can serve as a key."""
    taken = set(names)
    if len(taken) == len(names):
        return list(names)
    uses: dict[str, int] = {}
    result = []
    for name in names:
        unique = name
        while name in uses and unique in taken:
            uses[name] += 1
            unique = f"{name} #{uses[name]}".lstrip()
        uses.setdefault(name, 1)
        taken.add(unique)
        result.append(unique)
    return result
