"""A player's memory: the last few observations, and the action taken at each."""

import numpy as np

from counterplay.core.arrays import Features, Ints
from counterplay.core.simulator import Seat, Views


def input_width(seat: Seat, span: int) -> int:
    """A network's input is the observation, then `span` pairs of observation and action, latest first."""
    return seat.features + span * (seat.features + seat.actions)


def remembered(inputs: Features, actions: Ints, seat: Seat) -> Features:
    """[decisions, input width - features] What is carried from decisions to the player's next ones."""
    chosen = np.arange(seat.actions) == actions[:, None]
    carried = inputs.shape[1] - seat.features
    return np.hstack((inputs[:, : seat.features], chosen, inputs[:, seat.features :]))[:, :carried]


class Memory:
    def __init__(self, seat: Seat, span: int, episodes: int) -> None:
        self.seat, self.span = seat, span
        self._past = np.zeros((episodes, input_width(seat, span) - seat.features), dtype=np.float32)

    def inputs(self, views: Views) -> Features:
        return np.hstack((views.observation, self._past[views.episodes])) if self.span else views.observation

    def add(self, views: Views, inputs: Features, actions: Ints) -> None:
        if self.span:
            self._past[views.episodes] = remembered(inputs, actions, self.seat)
