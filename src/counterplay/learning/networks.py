"""Networks as one flat vector of weights. The same forward pass runs on JAX to train and NumPy to act."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from counterplay.core.arrays import Features
from counterplay.core.simulator import Seat
from counterplay.simulation.memory import input_width

_KERNEL = 3
_CONVOLUTIONS = 2


@dataclass(frozen=True)
class Network:
    """Rectified dense layers, after two convolutions of any picture in the observation and in memory."""

    features: int
    actions: int
    image: tuple[int, int, int] | None
    memory: int
    width: int
    depth: int
    channels: int
    outputs: int

    @property
    def seat(self) -> Seat:
        return Seat("", self.features, self.actions, self.image)

    @cached_property
    def _layers(self) -> list[tuple[int, int]]:
        """Each layer's inputs and outputs."""
        inputs, layers = input_width(self.seat, self.memory), []
        if self.image:
            height, width, channels = self.image
            channels *= 1 + self.memory
            inputs -= height * width * channels
            for _ in range(_CONVOLUTIONS):
                layers.append((_KERNEL**2 * channels, self.channels))
                height, width, channels = _positions(height)[0], _positions(width)[0], self.channels
            inputs += height * width * channels
        sizes = [inputs, *[self.width] * self.depth, self.outputs]
        return layers + list(zip(sizes, sizes[1:], strict=False))  # noqa: RUF007

    def initial(self, rng: np.random.Generator) -> Features:
        """He's initialisation, with a small last layer so that the first policy is nearly uniform."""
        parts = []
        for number, (inputs, outputs) in enumerate(self._layers, 1):
            scale = math.sqrt(2 / max(inputs, 1)) * (0.01 if number == len(self._layers) else 1)
            parts += [rng.normal(0, scale, inputs * outputs), np.zeros(outputs)]
        return np.concatenate(parts).astype(np.float32)

    def forward(self, weights: Any, inputs: Any, xp: Any = np) -> Any:
        """[batch, outputs] `xp` is numpy or jax.numpy."""
        layers, start = [], 0
        for fan_in, fan_out in self._layers:
            bias = start + fan_in * fan_out
            layers.append((weights[start:bias].reshape(fan_in, fan_out), weights[bias : bias + fan_out]))
            start = bias + fan_out
        if self.image:
            inputs, layers = self._convolve(layers[:_CONVOLUTIONS], inputs, xp), layers[_CONVOLUTIONS:]
        for matrix, offset in layers[:-1]:
            inputs = xp.maximum(inputs @ matrix + offset, 0)
        return inputs @ layers[-1][0] + layers[-1][1]

    def _convolve(self, layers: list[tuple[Any, Any]], inputs: Any, xp: Any) -> Any:
        assert self.image is not None
        batch, size = len(inputs), math.prod(self.image)
        starts = [0] + [input_width(self.seat, span) for span in range(self.memory + 1)]
        picture = xp.concatenate(
            [inputs[:, at : at + size].reshape(batch, *self.image) for at in starts[:-1]], -1
        )
        rest = [inputs[:, at + size : end] for at, end in zip(starts, starts[1:], strict=False)]  # noqa: RUF007
        for matrix, offset in layers:
            (rows, down), (columns, across) = map(_positions, picture.shape[1:3])
            margins = (_margin(rows, down, picture.shape[1]), _margin(columns, across, picture.shape[2]))
            padded = xp.pad(picture, ((0, 0), (0, margins[0]), (0, margins[1]), (0, 0)))
            shifts = [
                padded[:, i::down, j::across][:, :rows, :columns]
                for i in range(_KERNEL)
                for j in range(_KERNEL)
            ]
            patches = xp.concatenate(shifts, -1).reshape(batch * rows * columns, len(matrix))
            picture = xp.maximum(patches @ matrix + offset, 0).reshape(batch, rows, columns, self.channels)
        return xp.concatenate([picture.reshape(batch, math.prod(picture.shape[1:])), *rest], -1)


def _positions(side: int) -> tuple[int, int]:
    """How many places a kernel takes along a side, and its stride. Together they cover every cell."""
    stride = 2 if side > 9 else 1
    return math.ceil((side - _KERNEL) / stride) + 1, stride


def _margin(places: int, stride: int, side: int) -> int:
    return (places - 1) * stride + _KERNEL - side
