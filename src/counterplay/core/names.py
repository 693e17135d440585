"""The names under which a game's players, information sets and actions are shown and stored."""

from collections.abc import Sequence
from typing import NamedTuple


class Names(NamedTuple):
    players: list[str]
    infosets: list[list[str]]  # [player][infoset], distinct for each player
    actions: list[list[tuple[str, ...]]]  # [player][infoset][action], distinct in each information set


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
