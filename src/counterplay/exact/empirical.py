"""Exact payoffs of profiles drawn from populations of plans."""

from collections.abc import Sequence

import numpy as np

from counterplay.core.arrays import Floats, Ints
from counterplay.exact.tree import Tree


class ProfileValues:
    """A plan here covers one player: the empty sequence, then that player's others."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        local, owner = np.zeros(tree.sequences, dtype=np.int64), np.arange(tree.sequences)
        for player in range(tree.players):
            own = tree.sequences_of(player)
            local[own], owner[own] = np.arange(1, own.stop - own.start + 1), player
        start, paid, rest, weight = tree.payoffs
        seats = np.vstack((paid, np.arange(tree.sequences).repeat(np.diff(start)), rest))[: tree.players]
        # For each player who is paid: the entries' weights, and [players, entries] everyone's sequences.
        self._entries = []
        for player in range(tree.players):
            entries = np.flatnonzero(owner[paid] == player)
            self._entries.append((weight[entries], np.roll(local[seats[:, entries]], player, axis=0)))

    def table(self, populations: Sequence[Sequence[Floats]]) -> Floats:
        """[players, k0, k1, ...] Less the tree's offsets, on which no meta-solver depends."""
        order = np.argsort(
            [len(plans) for plans in populations], kind="stable"
        )  # The largest is cheapest last.
        ordered = [populations[player] for player in order]
        tables = [_contract(weights, sequences[order], ordered) for weights, sequences in self._entries]
        return np.stack([table.transpose(order.argsort()) for table in tables])


def _contract(weights: Floats, sequences: Ints, populations: Sequence[Sequence[Floats]]) -> Floats:
    if len(populations) == 1:
        earned = np.bincount(sequences[0], weights, len(populations[0][0]))
        return np.array([plan @ earned for plan in populations[0]])
    tables = []
    for plan in populations[0]:
        reach = plan[sequences[0]]
        live = reach.nonzero()[0]
        tables.append(_contract(weights[live] * reach[live], sequences[1:, live], populations[1:]))
    return np.stack(tables)
