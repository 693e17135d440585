"""What a learner takes from played episodes."""

from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Bools, Features, Floats, Ints


class Experience(NamedTuple):
    """One player's decisions, episode by episode and in order. Each runs until that player's next.

    On a tree, the rows are the player's information sets: the same in every batch, and shared by many
    decisions. Elsewhere, decision i has row i.
    """

    features: Features  # [rows, inputs]
    legal: Bools  # [rows, actions]
    row: Ints  # [decisions]
    #: [decisions] -1 marks a last view at a time limit, which only lends its value to the decision before.
    action: Ints
    reward: Floats  # [decisions]
    last: Bools  # [decisions] whether the episode has no later one
    shared_rows: bool

    def followed_by(self, other: "Experience") -> "Experience":
        action, reward, last = (np.concatenate(pair) for pair in zip(self[3:6], other[3:6], strict=True))
        if self.shared_rows:
            return Experience(*self[:2], np.concatenate((self.row, other.row)), action, reward, last, True)
        features, legal = (
            np.concatenate((self.features, other.features)),
            np.concatenate((self.legal, other.legal)),
        )
        return Experience(features, legal, np.arange(len(action)), action, reward, last, False)


class Played(NamedTuple):
    returns: Floats  # [episodes, players]
    experience: dict[int, Experience]  # For the players who were recorded.
