"""The one kernel behind CFR and all its discounted and predictive variants.

Indices in the inner loops are unsigned. That removes Numba's test for negative indices, which would
otherwise stop the loops from being vectorised.
"""

from typing import NamedTuple

import numpy as np
from numba import prange

from counterplay.core.arrays import Floats, Ints
from counterplay.core.compiled import inlined, kernel, parallel_kernel
from counterplay.exact.packing import Packed

U = np.uint64


class Tables(NamedTuple):
    """A regret minimiser's arrays, each over packed sequences."""

    regret: Floats
    behaviour: Floats
    total: Floats  # the weighted sum of past plans
    plan: Floats
    utility: Floats  # scratch
    scratch: Floats  # [2, information sets in the widest group]


class Rule(NamedTuple):
    """How regrets and the average are weighted at iteration t, with d(a) = t^a / (t^a + 1)."""

    alpha: float  # positive regrets are multiplied by d(alpha); infinity keeps them
    beta: float  # negative ones by d(beta); minus infinity clips them to zero
    gamma: float  # iteration t has weight t^gamma in the average
    prediction: float  # the latest regret counts this much again in the next strategy


@kernel
def iterate(game: Packed, tables: Tables, rule: Rule, done: int, count: int) -> None:
    """Run `count` iterations after `done`. The players update in turn, each against the latest plans."""
    for iteration in range(done + 1, done + count + 1):
        for player in range(len(game.group_start) - 1):
            begin, end = game.bundle_start[player], game.bundle_start[player + 1]
            _sum_rows(
                game.entry_start,
                game.rows,
                game.columns,
                game.weights,
                tables.plan,
                tables.utility,
                begin,
                end,
            )
            update(game, tables, rule, player, iteration)


@parallel_kernel
def utilities_in_parallel(
    entry_start: Ints, rows: Ints, columns: Ints, weights: Floats, plan: Floats, utility: Floats, cuts: Ints
) -> None:
    """`_sum_rows` between each pair of cuts. Every row is summed by one thread, so the result is the same."""
    for part in prange(len(cuts) - 1):
        _sum_rows(entry_start, rows, columns, weights, plan, utility, cuts[part], cuts[part + 1])


@kernel
def _sum_rows(
    entry_start: Ints,
    rows: Ints,
    columns: Ints,
    weights: Floats,
    plan: Floats,
    utility: Floats,
    begin: int,
    end: int,
) -> None:
    """What each sequence of some bundles earns at its leaves, against the others' plans."""
    column = columns[0]
    one, two, three, four = U(1), U(2), U(3), U(4)
    for bundle in range(U(begin), U(end)):
        a = b = c = d = 0.0
        entry, stop = entry_start[bundle], entry_start[bundle + one]
        while entry < stop:
            wa = weights[entry] * plan[column[entry]]
            wb = weights[entry + one] * plan[column[entry + one]]
            wc = weights[entry + two] * plan[column[entry + two]]
            wd = weights[entry + three] * plan[column[entry + three]]
            for other in range(one, U(len(columns))):
                wa *= plan[columns[other, entry]]
                wb *= plan[columns[other, entry + one]]
                wc *= plan[columns[other, entry + two]]
                wd *= plan[columns[other, entry + three]]
            a, b, c, d = a + wa, b + wb, c + wc, d + wd
            entry += four
        lane = bundle * four
        utility[rows[lane]], utility[rows[lane + one]] = a, b
        utility[rows[lane + two]], utility[rows[lane + three]] = c, d


@inlined
def _discount(iteration: float, exponent: float) -> float:
    if abs(exponent) == np.inf:
        return 1.0 if exponent > 0 else 0.0
    return 1.0 / (1.0 + iteration**-exponent)


@kernel
def update(game: Packed, tables: Tables, rule: Rule, player: int, iteration: int) -> None:
    """One player's step, given the utilities of that player's sequences."""
    groups, parent = game.groups, game.parent
    regret, behaviour, total, plan, utility, scratch = tables
    value, mass = scratch[0], scratch[1]
    # Regrets are stored already discounted for the next iteration, as the prediction needs them.
    keep_positive, keep_negative = _discount(iteration, rule.alpha), _discount(iteration, rule.beta)
    keep_total, prediction = (1.0 - 1.0 / iteration) ** rule.gamma, rule.prediction

    for group in range(game.group_start[player + 1] - 1, game.group_start[player] - 1, -1):
        base, infoset, count, actions = groups[group, 0], groups[group, 1], groups[group, 2], groups[group, 3]
        for i in range(count):
            value[i] = mass[i] = 0.0
        for action in range(actions):
            row = base + action * count
            for i in range(count):
                value[i] += behaviour[row + i] * utility[row + i]
        for action in range(actions):
            row = base + action * count
            for i in range(count):
                latest = utility[row + i] - value[i]
                summed = regret[row + i] + latest
                summed *= keep_positive if summed > 0.0 else keep_negative
                regret[row + i] = summed
                summed += prediction * latest
                behaviour[row + i] = share = summed if summed > 0.0 else 0.0
                mass[i] += share
        for i in range(count):
            utility[parent[infoset + i]] += value[i]
        even = 1.0 / actions
        for i in range(count):
            # The floor keeps the reciprocal finite.
            value[i], mass[i] = (0.0, 1.0 / mass[i]) if mass[i] > 1e-300 else (even, 0.0)
        for action in range(actions):
            row = base + action * count
            for i in range(count):
                behaviour[row + i] = behaviour[row + i] * mass[i] + value[i]

    total[player] = total[player] * keep_total + 1.0
    for group in range(game.group_start[player], game.group_start[player + 1]):
        base, infoset, count, actions = groups[group, 0], groups[group, 1], groups[group, 2], groups[group, 3]
        for i in range(count):
            value[i] = plan[parent[infoset + i]]
        for action in range(actions):
            row = base + action * count
            for i in range(count):
                total[row + i] = total[row + i] * keep_total + plan[row + i]
                plan[row + i] = value[i] * behaviour[row + i]


@kernel
def start_plans(game: Packed, behaviour: Floats, plan: Floats) -> None:
    """Make `behaviour` uniform wherever it is all zero, and fill in its plan."""
    for group in range(len(game.groups)):
        base, infoset = game.groups[group, 0], game.groups[group, 1]
        count, actions = game.groups[group, 2], game.groups[group, 3]
        for i in range(count):
            mass = 0.0
            for action in range(actions):
                mass += behaviour[base + action * count + i]
            for action in range(actions):
                sequence = base + action * count + i
                if mass == 0.0:
                    behaviour[sequence] = 1.0 / actions
                plan[sequence] = plan[game.parent[infoset + i]] * behaviour[sequence]
