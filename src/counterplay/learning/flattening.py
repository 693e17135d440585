"""Strategies as plans on a tree. A mixture's members are thereby weighted by their own reach."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from counterplay.core.arrays import Bools, Features, Floats, Ints
from counterplay.core.policy import View
from counterplay.core.simulator import Seat
from counterplay.core.strategy import Mixture, Strategy
from counterplay.exact import sequence_form
from counterplay.exact.observations import observe_infosets
from counterplay.exact.tree import Tree
from counterplay.learning.strategies import Neural, Planned, Scripted
from counterplay.simulation.memory import input_width, remembered
from counterplay.simulation.rules_simulator import seats_of

_ROWS_AT_ONCE = 2**15


class Flattener:
    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.own = [np.r_[player, tree.sequences_of(player)] for player in range(tree.players)]
        #: [sequences] The information set where each is chosen, counted among its owner's; -1 if empty.
        self.row = np.full(tree.sequences, -1)
        self.row[tree.players :] = np.arange(tree.infosets).repeat(tree.sizes)
        for player in range(tree.players):
            self.row[tree.sequences_of(player)] -= tree.infoset_start[player]
        self._inputs: dict[tuple[int, int], Features] = {}

    @cached_property
    def seats(self) -> list[Seat]:
        return seats_of(self.tree.rules)

    @cached_property
    def _observations(self) -> list[Features]:
        return observe_infosets(self.tree)

    @cached_property
    def legal(self) -> list[Bools]:
        """[players][own information sets, actions]"""
        masks = [
            np.zeros((len(self.parents(p)), seat.actions), np.bool_) for p, seat in enumerate(self.seats)
        ]
        for player, mask in enumerate(masks):
            mask[self._cells(player)] = True
        return masks

    def parents(self, player: int) -> Ints:
        return self.tree.parent[self.tree.infoset_start[player] : self.tree.infoset_start[player + 1]]

    def _cells(self, player: int) -> tuple[Ints, Ints]:
        own = self.tree.sequences_of(player)
        return self.row[own], self.tree.action[own]

    def inputs(self, player: int, memory: int) -> Features:
        """[own information sets, inputs] With perfect recall, each fixes what is remembered."""
        if (player, memory) not in self._inputs:
            seat, parents = self.seats[player], self.parents(player)
            inputs = np.zeros((len(parents), input_width(seat, memory)), dtype=np.float32)
            inputs[:, : seat.features] = self._observations[player]
            later = np.flatnonzero(parents >= self.tree.players)
            for _ in range(memory):  # Each pass reaches one decision further back.
                before = parents[later]
                inputs[later, seat.features :] = remembered(
                    inputs[self.row[before]], self.tree.action[before], seat
                )
            self._inputs[player, memory] = inputs
        return self._inputs[player, memory]

    def plan(self, player: int, strategy: Strategy) -> Floats:
        """Over the player's own sequences, as `Planned` holds it."""
        if isinstance(strategy, Planned):
            return strategy.plan
        if isinstance(strategy, Mixture):
            plan = np.zeros(len(self.own[player]))
            for member, weight in zip(strategy.members, strategy.weights, strict=True):
                plan += weight * self.plan(player, member)
            return plan
        weights, own = np.zeros(self.tree.sequences), self.tree.sequences_of(player)
        if isinstance(strategy, Scripted):
            names = zip(self.tree.names.infosets[player], self.tree.names.actions[player], strict=True)
            weights[own] = [share for name in names for share in strategy.row(View(player, *name))]
        elif isinstance(strategy, Neural) and len(legal := self.legal[player]):
            inputs = self.inputs(player, strategy.network.memory)
            parts = [slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(legal), _ROWS_AT_ONCE)]
            shares = np.concatenate([strategy.probabilities(inputs[part], legal[part]) for part in parts])
            weights[own] = shares[self._cells(player)]
        return sequence_form.as_plan(self.tree, weights)[self.own[player]]

    def profile(self, strategies: Sequence[Strategy]) -> Floats:
        """[sequences] Everyone's plan."""
        plan = np.empty(self.tree.sequences)
        for player, strategy in enumerate(strategies):
            plan[self.own[player]] = self.plan(player, strategy)
        return plan
