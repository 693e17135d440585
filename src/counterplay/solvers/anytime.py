"""Anytime PSRO's meta-strategy: the mixture of a population that an unrestricted opponent exploits least."""

from collections.abc import Callable

import numpy as np

from counterplay.core.arrays import Floats
from counterplay.core.strategy import Mixture, Strategy
from counterplay.exact import sequence_form
from counterplay.learning.flattening import Flattener
from counterplay.meta import minimax
from counterplay.meta.solvers import with_floor
from counterplay.solvers.empirical_game import EmpiricalGame

ROUNDS = 4  # Responses in each epoch, when they are learned.
_RATE = 3.0  # Of the multiplicative weights, for payoffs in units of the returns' spread.


def least_exploitable(flattener: Flattener, populations: list[list[Strategy]], gamma: float) -> list[Floats]:
    """Exactly, by a linear programme of each population against the other player's whole tree."""
    tree, mixtures = flattener.tree, []
    for player, members in enumerate(populations):
        theirs = flattener.own[1 - player]
        earned = np.empty((len(members), len(theirs)))
        for row, member in zip(earned, members, strict=True):
            plan = np.zeros(tree.sequences)
            plan[flattener.own[player]] = flattener.plan(player, member)
            row[:] = sequence_form.gradient(tree, plan)[theirs]
        rows, columns = earned.nonzero()
        plans = minimax.solve_minimax(
            minimax.Decisions(np.zeros(len(members), np.int64), np.zeros(1, np.int64)),
            minimax.Decisions(flattener.row[theirs[1:]], theirs.searchsorted(flattener.parents(1 - player))),
            minimax.Entries(rows + 1, columns, earned[rows, columns]),
        )
        assert plans is not None  # Nothing halts it.
        mixtures.append(plans.first[1:] / plans.first[1:].sum())
    return with_floor(mixtures, gamma)


def learn_mixtures(
    populations: list[list[Strategy]],
    previous: list[Floats],
    respond: Callable[[list[Strategy], np.random.Generator], list[Strategy]],
    game: EmpiricalGame,
    spread: float,
    gamma: float,
    rng: np.random.Generator,
) -> tuple[list[Floats], list[Strategy]]:
    """By multiplicative weights, against responses that train meanwhile. Returns the last of those too."""
    current = [
        mixture + (mixture == 0) / len(mixture) for mixture in previous
    ]  # A newcomer gets a fair share.
    totals = [np.zeros(len(mixture)) for mixture in previous]
    for _ in range(ROUNDS):
        current = [mixture / mixture.sum() for mixture in current]
        responses = respond(list(map(Mixture, populations, with_floor(current, gamma))), rng)
        for player, members in enumerate(populations):
            seats = [members if seat == player else [responses[seat]] for seat in range(2)]
            values = game.measure(seats, rng)[player].ravel() / spread
            current[player] = np.maximum(current[player] * np.exp(_RATE * (values - values.max())), 1e-12)
            totals[player] += current[player] / current[player].sum()
    return with_floor([total / ROUNDS for total in totals], gamma), responses
