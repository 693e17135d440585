"""Classic two-player matrix games. The first player chooses the row."""

from collections.abc import Sequence

import numpy as np

from counterplay.core.rules import Rules
from counterplay.games.table import PayoffTable

Matrix = Sequence[Sequence[float]]


def rock_paper_scissors() -> Rules:
    """Rock-paper-scissors: each choice beats one other."""
    return _symmetric(["rock", "paper", "scissors"], [[0, -1, 1], [1, 0, -1], [-1, 1, 0]])


def matching_pennies() -> Rules:
    """Matching pennies: the first player wins if the coins match, and the second if they differ."""
    return _table(["heads", "tails"], [[1, -1], [-1, 1]], [[-1, 1], [1, -1]])


def prisoners_dilemma() -> Rules:
    """The prisoner's dilemma: defecting is best for each, and worse for both."""
    return _symmetric(["cooperate", "defect"], [[3, 0], [5, 1]])


def battle_of_the_sexes() -> Rules:
    """The battle of the sexes: both want to meet, but at different places."""
    return _table(["opera", "football"], [[3, 0], [0, 2]], [[2, 0], [0, 3]])


def chicken() -> Rules:
    """Chicken: each wants the other to swerve, and a crash is worst for both."""
    return _symmetric(["swerve", "straight"], [[0, -1], [1, -10]])


def stag_hunt() -> Rules:
    """The stag hunt: the better catch takes two, and the safe one only one."""
    return _symmetric(["stag", "hare"], [[4, 0], [3, 3]])


def shapley_game() -> Rules:
    """Shapley's general-sum game, on which fictitious play cycles."""
    return _symmetric(["a", "b", "c"], [[0, 1, 0], [0, 0, 1], [1, 0, 0]])


def _symmetric(actions: Sequence[str], first: Matrix) -> Rules:
    return _table(actions, first, list(zip(*first, strict=True)))


def _table(actions: Sequence[str], first: Matrix, second: Matrix) -> Rules:
    return PayoffTable(np.array([first, second], dtype=np.float64), [actions, actions])
