"""An environment's observations as flat vectors, and action numbers as its actions.

A space is plain JSON, so a stored policy can act without Gymnasium. It holds `actions`, the environment's
value for each action number; `keyed`, whether an observation is a dict; and `parts`, in the vector's order.
A part has a `path` of keys into the observation and a `shape`. Its values are either made one-hot (`start`,
`choices`) or scaled (`offset`, `scale`, and for a picture `image` and `channels_first`).
"""

import math
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from counterplay.core.arrays import Bools, Features
from counterplay.core.errors import GameError, SimulationError
from counterplay.core.simulator import Seat

Space: TypeAlias = Mapping[str, Any]
Part: TypeAlias = dict[str, Any]

MASK = "action_mask"
_SMALLEST_PICTURE = 7  # Cells a side. On a smaller board a convolution shares little.
_WIDEST_BOUND = 65_535  # A wider bound stands for "no bound", and dividing by it would erase the values.


def make_seat(name: str, observed: Any, actions: Sequence[Any]) -> Seat:
    """`observed` is a Gymnasium space, or an observation that stands for all the others."""
    parts = sorted(_parts(name, observed, []), key=lambda part: "image" not in part)
    keyed = isinstance(getattr(observed, "spaces", observed), Mapping)
    image = tuple(parts[0]["image"]) if parts and "image" in parts[0] else None
    space = {"parts": parts, "keyed": keyed, "actions": [_as_json(name, action) for action in actions]}
    return Seat(name, _features(space), len(actions), image, space)


def discrete_actions(name: str, space: Any) -> range:
    if "Discrete" not in _kinds(space):
        raise GameError(f"The action space of {name} is {space}. Only Discrete action spaces are supported.")
    return range(int(space.start), int(space.start + space.n))


def decode_action(space: Space, number: int) -> Any:
    """The environment's own action."""
    return _from_json(space["actions"][number])


def encode(space: Space, observation: Any, info: Any = None) -> tuple[Features, Bools | None]:
    """The vector, and the mask of legal actions if the observation or `info` holds one."""
    mask = find_mask(observation, info)
    return encode_observations(space, [observation])[0], None if mask is None else encode_masks(
        space, [mask]
    )[0]


def find_mask(observation: Any, info: Any) -> Any:
    for holder in (observation, info):
        if isinstance(holder, dict) and MASK in holder:
            return holder[MASK]
    return None


def encode_masks(space: Space, masks: Sequence[Any]) -> Bools:
    """[masks, actions] A mask of None allows every action."""
    anything = np.ones(len(space["actions"]), bool)
    filled = [anything if mask is None else mask for mask in masks]
    return _stack(filled, anything.shape, "The action mask") != 0


def encode_observations(space: Space, observations: Sequence[Any]) -> Features:
    """[observations, features]"""
    if not space["keyed"]:  # Many environments declare a bare space, yet pair its values with a mask.
        observations = [raw.get("observation") if isinstance(raw, dict) else raw for raw in observations]
    vectors = np.zeros((len(observations), _features(space)), np.float32)
    column = 0
    for part in space["parts"]:
        what = "The observation" + "".join(f"[{key!r}]" for key in part["path"])
        found = observations
        try:
            for key in part["path"]:
                found = [raw[key] for raw in found]
        except (LookupError, TypeError):
            raise SimulationError(f"{what} is missing.") from None
        values = _stack(found, tuple(part["shape"]), what)
        write = _write_one_hot if "choices" in part else _write_scaled
        write(part, values, vectors[:, column : column + _width(part)], what)
        column += _width(part)
    return vectors


def _write_one_hot(part: Part, values: Any, out: Features, what: str) -> None:
    choices = np.asarray(part["choices"])
    values = values.reshape(len(out), len(choices))
    chosen = values - np.asarray(part["start"])
    if (wrong := (chosen < 0) | (chosen >= choices) | (chosen != np.floor(chosen))).any():
        raise SimulationError(f"{what} holds {values[wrong][0]}, which is outside its discrete space.")
    out[np.arange(len(out))[:, None], chosen.astype(np.intp) + choices.cumsum() - choices] = 1


def _write_scaled(part: Part, values: Any, out: Features, what: str) -> None:
    scaled = values
    with np.errstate(over="ignore"):
        if part["offset"] != 0 or part["scale"] != 1:
            scaled = (values - np.asarray(part["offset"], np.float32)) / np.asarray(part["scale"], np.float32)
        out[:] = (np.moveaxis(scaled, 1, -1) if part.get("channels_first") else scaled).reshape(out.shape)
    if not (finite := np.isfinite(out)).all():
        raise SimulationError(f"{what} holds {out[~finite][0]}, which is not a finite number.")


def _stack(values: Sequence[Any], shape: tuple[int, ...], what: str) -> Any:
    """[values, *shape] Only a batch that fails is searched, one value at a time, for the cause."""
    if not values:
        return np.zeros((0, *shape))
    if (stacked := _numbers(values)) is not None and stacked.shape[1:] == shape:
        return stacked
    for value in values:
        if (array := _numbers(value)) is None:
            raise SimulationError(f"{what} is {reprlib.repr(value)}, which is not an array of numbers.")
        if array.shape != shape and not array.size == math.prod(shape) == 1:
            raise SimulationError(f"{what} has shape {array.shape}, but should have shape {shape}.")
    return np.array([np.reshape(value, shape) for value in values])  # A number, and an array of one number.


def _numbers(value: Any) -> Any:
    try:
        array = np.asarray(value)
    except (ValueError, TypeError):
        return None
    return array if array.dtype.kind in "biuf" else None


def _width(part: Part) -> int:
    return sum(part["choices"]) if "choices" in part else math.prod(part["shape"])


def _features(space: Space) -> int:
    return max(1, sum(map(_width, space["parts"])))  # A network needs an input, even if nothing is seen.


def _kinds(space: Any) -> set[str]:
    return {kind.__name__ for kind in type(space).__mro__}


def _parts(name: str, observed: Any, path: list[Any]) -> Iterator[Part]:
    kinds = _kinds(observed)
    inner = observed.spaces if "Space" in kinds and kinds & {"Dict", "Tuple"} else observed
    if kinds & {"Discrete", "MultiDiscrete"}:
        choices = np.asarray(observed.n if "Discrete" in kinds else observed.nvec)
        start = np.ravel(observed.start).tolist()
        yield {
            "path": path,
            "shape": list(choices.shape),
            "start": start,
            "choices": choices.ravel().tolist(),
        }
    elif "Box" in kinds:
        yield _scaled_part(path, observed.shape, observed.low, observed.high)
    elif "MultiBinary" in kinds:
        yield _scaled_part(path, observed.shape, 0, 1)
    elif isinstance(inner, Mapping):
        for key, value in inner.items():
            if path or key != MASK:
                yield from _parts(name, value, [*path, key])
    elif "Space" not in kinds and (example := _numbers(observed)) is not None:
        is_picture = example.dtype == np.uint8 and example.ndim == 3
        yield _scaled_part(path, example.shape, 0, 255 if is_picture else 1)
    elif isinstance(inner, tuple | list):
        for index, value in enumerate(inner):
            yield from _parts(name, value, [*path, index])
    else:
        raise GameError(
            f"The observation of {name} holds {observed!r}. Use numbers, arrays, tuples and dicts, or the "
            "spaces Box, Discrete, MultiDiscrete, MultiBinary, Tuple and Dict."
        )


def _scaled_part(path: list[Any], shape: Sequence[int], low: Any, high: Any) -> Part:
    """Bounded values land within [-1, 1], and zero stays zero wherever it is within the bounds."""
    low, high = np.asarray(low, float), np.asarray(high, float)
    bounded = (np.maximum(abs(low), abs(high)) <= _WIDEST_BOUND) & (low < high)
    offset = np.where(bounded, np.clip(0, low, high), 0)
    scale = np.where(bounded, np.maximum(high - offset, offset - low), 1)
    part = {"path": path, "shape": list(map(int, shape)), "offset": _brief(offset), "scale": _brief(scale)}
    if len(shape) == 3:
        first, second, third = map(int, shape)
        if min(first, second) >= _SMALLEST_PICTURE:
            part["image"] = [first, second, third]
        elif min(second, third) >= _SMALLEST_PICTURE and first <= 4:  # Grey, colour or a few stacked frames.
            part.update(image=[second, third, first], channels_first=True)
    return part


def _brief(array: Any) -> Any:
    """One number, if all are equal."""
    distinct = np.unique(array)
    return distinct.item() if len(distinct) == 1 else array.tolist()


def _as_json(name: str, action: Any) -> Any:
    if isinstance(action, tuple):
        return [_as_json(name, item) for item in action]
    plain = action.item() if isinstance(action, np.generic) else action
    if plain is not None and type(plain) not in (str, int, float, bool):
        raise GameError(f"{name} has the action {action!r}. Use strings, numbers or tuples of them.")
    return plain


def _from_json(action: Any) -> Any:
    return tuple(map(_from_json, action)) if isinstance(action, list) else action
