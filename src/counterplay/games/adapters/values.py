"""Comparing, ordering and naming a user's own values, alike in every process.

Python's hashes of strings, and so the order of its sets, change from one process to the next, as do the
addresses that default reprs show. Nothing here depends on either.
"""

import copy
import dataclasses
import re
import types
from collections.abc import Collection, Mapping, Set
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from numbers import Real
from typing import Any

import numpy as np

_PLAIN = frozenset({int, str, bool, bytes, type(None)})
_SCALARS = (int, float, complex, str, bytes, range, type, Enum, Fraction, Decimal, np.number, np.bool_)
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


class Incomparable(Exception):
    """A value that would not equal a copy of itself. The message says which, and why."""


def is_immutable(value: object) -> bool:
    """Whether nothing in `value` can be changed in place. False where that is not certain."""
    pending: list[Any] = [value]
    while pending:
        part = pending.pop()
        if type(part) in _PLAIN:
            continue
        if isinstance(part, tuple | frozenset) and not hasattr(part, "__dict__"):
            if not _PLAIN.issuperset(map(type, part)):
                pending.extend(part)
        elif dataclasses.is_dataclass(part) and part.__dataclass_params__.frozen:  # type: ignore[union-attr]
            pending.extend(_attributes(part).values())
        elif not isinstance(part, _SCALARS):
            return False
    return True


def compares_by_identity(value: object) -> bool:
    """Whether a copy of `value` would differ from it. None, classes and enum members are never copied."""
    if type(value).__eq__ is object.__eq__:
        return not (value is None or isinstance(value, Enum | type))
    return isinstance(value, types.MethodType | types.BuiltinMethodType)


def frozen(value: Any) -> Any:
    """A hashable stand-in that compares by content. A value that is hashable already equals its own."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, tuple | list):
        return tuple(value if _PLAIN.issuperset(map(type, value)) else map(frozen, value))
    if isinstance(value, Set):
        return frozenset(map(frozen, value))
    if isinstance(value, Mapping):
        return dict, frozenset(map(frozen, value.items()))
    if isinstance(value, np.ndarray):
        return frozen(value.tolist())
    kind = type(value).__name__
    if compares_by_identity(value):
        raise Incomparable(f"an object of type {kind}, which compares by identity")
    if isinstance(value, float | np.floating) and np.isnan(value):
        raise Incomparable("NaN, which equals nothing")
    if dataclasses.is_dataclass(value):
        content = frozen([getattr(value, field.name) for field in dataclasses.fields(value) if field.compare])
        return value if _is_hashable(value) else (type(value), content)
    if not _is_hashable(value):
        raise Incomparable(f"an object of type {kind}, which is not hashable")
    if not isinstance(value, _SCALARS) and copy.deepcopy(value) not in {value}:
        raise Incomparable(f"an object of type {kind}, in which something compares by identity")
    return value


def in_order(values: Collection[Any]) -> list[Any]:
    """Values of any types, sorted: numbers by size, enum members as declared, and the rest by name."""
    kinds = set(map(type, values))
    return sorted(values) if kinds in ({int}, {str}) else sorted(values, key=_rank)


def name_of(value: object) -> str:
    """`str(value)`, with sets and dicts sorted, and attributes in place of addresses."""
    return value if type(value) is str else _steady(value, str(value), ())


def _is_hashable(value: object) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


def _rank(value: Any) -> tuple[int, Any]:
    if isinstance(value, str):
        return 1, value
    if isinstance(value, Real):
        return 0, value
    if isinstance(value, tuple):
        return 2, list(map(_rank, value))
    if isinstance(value, Enum) and value.name in (members := type(value).__members__):
        return 3, (type(value).__name__, list(members).index(value.name))
    return 4, name_of(value)


def _steady(value: Any, text: str, within: tuple[int, ...]) -> str:
    """Mend `text`, which shows `value`. `within` holds the ids of the values that enclose it."""
    if isinstance(value, str) or ("{" not in text and " at 0x" not in text):
        return text
    if id(value) in within:
        return "..."

    def shown(part: object) -> str:
        return _steady(part, repr(part), (*within, id(value)))

    if isinstance(value, Set):
        return "{" + ", ".join(map(shown, in_order(value))) + "}"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{shown(key)}: {shown(value[key])}" for key in in_order(value)) + "}"
    if text == object.__repr__(value):
        attributes = ", ".join(f"{name}={shown(part)}" for name, part in sorted(_attributes(value).items()))
        return f"{type(value).__name__}({attributes})"
    # Whatever wrote the text, its parts appear in it as their own reprs.
    for part in value if isinstance(value, tuple | list) else _attributes(value).values():
        text = text.replace(repr(part), shown(part), 1)
    return _ADDRESS.sub("", text)


def _attributes(value: object) -> dict[str, Any]:
    slots = [
        name
        for kind in type(value).__mro__
        if "__slots__" in vars(kind)
        for name, member in vars(kind).items()
        if isinstance(member, types.MemberDescriptorType) and hasattr(value, name)
    ]
    return {name: getattr(value, name) for name in slots} | dict(getattr(value, "__dict__", {}))
