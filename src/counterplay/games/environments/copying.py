"""Independent copies of an environment that was given as an object.

`copy.deepcopy` is not enough. It shares closures over the original, and it rebuilds an EzPickle object from
its constructor's arguments, which loses any setting that was changed afterwards.
"""

import io
import pickle
from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any

import cloudpickle

from counterplay.core.errors import GameError


def copies_of(env: Any) -> Callable[[], Any]:
    """A factory of environments as `env` is now. The original is never played."""
    snapshot = io.BytesIO()
    writer = _Writer(snapshot)
    try:
        writer.dump(env)
        factory = partial(_copy, snapshot.getvalue(), writer.shared)
        factory()
    except Exception as error:
        raise GameError(
            f"Each episode needs its own environment, and this one cannot be copied: {error}. "
            "Pass a function that makes a new one, such as lambda: make_env(size=5)."
        ) from error
    return factory


class _Writer(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.shared: list[Any] = []

    def persistent_id(self, value: Any) -> int | None:
        """Code is shared: unpickling a class from a script would overwrite the original's methods."""
        is_plain_function = isinstance(value, FunctionType) and "<" not in value.__qualname__
        if not (isinstance(value, type) or is_plain_function):
            return None
        self.shared.append(value)
        return len(self.shared) - 1

    def reducer_override(self, value: Any) -> Any:
        if getattr(getattr(type(value), "__getstate__", None), "__qualname__", "") == "EzPickle.__getstate__":
            return _blank, (type(value),), vars(value), None, None, _fill
        return super().reducer_override(value)


class _Reader(pickle.Unpickler):
    shared: list[Any]

    def persistent_load(self, index: int) -> Any:
        return self.shared[index]


def _copy(snapshot: bytes, shared: list[Any]) -> Any:
    reader = _Reader(io.BytesIO(snapshot))
    reader.shared = shared
    return reader.load()


def _blank(kind: type) -> Any:
    return object.__new__(kind)


def _fill(value: Any, attributes: dict[str, Any]) -> None:
    vars(value).update(attributes)
