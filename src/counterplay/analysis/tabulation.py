"""Fitting a policy to a tree: from names and probabilities to a checked behaviour, and back."""

import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from counterplay.core.arrays import Floats
from counterplay.core.errors import PolicyError, unknown
from counterplay.core.policy import Profile, View
from counterplay.core.user_code import blamed_on
from counterplay.exact import sequence_form
from counterplay.exact.build import ODDS_TOLERANCE
from counterplay.exact.tree import Tree

#: A table from information-set name, or a function of the view, giving an action or {action: probability}.
PlayerPolicy = Mapping[str, Any] | Callable[[View], Any]


def profile_of(tree: Tree, behaviour: Floats) -> Profile:
    return Profile(behaviour[tree.players :], lambda: tree.names)


def tabulate(tree: Tree, policies: Sequence[PlayerPolicy]) -> Floats:
    """A table may leave out actions that it never plays, and information sets that it never leads to."""
    if len(policies) != tree.players:
        raise PolicyError(f"The policy is for {len(policies)} players, and the game has {tree.players}.")
    names = tree.names
    if isinstance(policies, Profile) and policies.names[1:] == names[1:]:
        return np.concatenate((np.ones(tree.players), policies.probabilities))
    weights, parents = [1.0] * tree.players, iter(tree.parent.tolist())
    reached = [True] * tree.players
    for player, policy in enumerate(policies):
        owner = names.players[player]
        if isinstance(policy, Mapping):
            policy = _by_true_names(policy, names.infosets[player], f"information set of {owner}")
        for infoset, actions in zip(names.infosets[player], names.actions[player], strict=True):
            place = f"{owner}'s information set {infoset!r}"
            matters = reached[next(parents)] or not tree.perfect_recall
            if not isinstance(policy, Mapping):
                with blamed_on(f"At {place}, the policy"):
                    row = _row(policy(View(player, infoset, actions)), actions, place)
            elif infoset in policy:
                row = _row(policy[infoset], actions, place)
            elif matters:
                raise PolicyError(f"The policy says nothing of {place}, which its own play leads to.")
            else:
                row = [0.0] * len(actions)
            weights += row
            reached += [matters and weight > 0 for weight in row]
    return sequence_form.behaviour_of(tree, np.array(weights))


def _by_true_names(table: Mapping[Any, Any], names: Sequence[str], kind: str) -> dict[str, Any]:
    """The table under the game's own names. Spacing and letter case may differ where that is unambiguous."""
    given = {str(name): value for name, value in table.items()}
    if strangers := given.keys() - set(names):
        alike: dict[str, list[str]] = {}
        for name in names:
            alike.setdefault(_loosely(name), []).append(name)
        for stranger in sorted(strangers):
            matches = alike.get(_loosely(stranger), [])
            if len(matches) != 1 or not _can_join(given.get(matches[0], {}), given[stranger]):
                if len(names) <= 20:
                    raise PolicyError(f"The policy does not fit the game. {unknown(kind, stranger, names)}")
                raise PolicyError(
                    f"The policy does not fit the game. Unknown {kind} {stranger!r}. "
                    f"Names here look like {', '.join(map(repr, names[:3]))}."
                )
            value = given.pop(stranger)
            given[matches[0]] = {**given[matches[0]], **value} if matches[0] in given else value
    return given


def _can_join(earlier: Any, later: Any) -> bool:
    """Whether two spellings of one name say different things, as two rows of a spreadsheet may."""
    both = isinstance(earlier, Mapping) and isinstance(later, Mapping)
    return earlier == {} or (both and earlier.keys().isdisjoint(later))


def _loosely(name: str) -> str:
    return " ".join(name.casefold().split())


def _row(choice: Any, actions: tuple[str, ...], place: str) -> list[float]:
    given = _by_true_names(
        choice if isinstance(choice, Mapping) else {str(choice): 1}, actions, f"action at {place}:"
    )
    row = [given.get(action, 0.0) for action in actions]
    if not all(isinstance(p, Real) and 0 <= p <= 2 for p in row) or abs(math.fsum(row) - 1) > ODDS_TOLERANCE:  # type: ignore[operator]
        raise PolicyError(
            f"At {place}, the probabilities must be non-negative and sum to 1, but are {given}."
        )
    return [float(p) for p in row]
