"""A game as flat arrays: its histories, and its sequence form.

Sequences of all players share one numbering. Sequence p < players is player p's empty sequence; the rest
are (information set, action) pairs. So a profile is one vector over sequences, either of action
probabilities (a behaviour) or of their products along each player's own moves (a plan).
"""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Bools, Floats, Ints
from counterplay.core.names import Names, distinct
from counterplay.core.rules import Rules
from counterplay.exact import histories


class Payoffs(NamedTuple):
    """Each player's non-zero payoff at each leaf, times chance's probability of that leaf.

    Entries are grouped into rows by the sequence that the *next* player plays to the leaf, so that a
    product skips whatever that player never plays.
    """

    start: Ints  # [sequences + 1]
    own: Ints  # [entries] the sequence of the player who is paid
    rest: Ints  # [players - 2, entries] the sequences of the remaining players
    weight: Floats  # [entries]


@dataclass(frozen=True, eq=False)
class Tree:
    rules: Rules
    players: int

    # Histories, breadth first. The children of node n are first_child[n] up to first_child[n + 1].
    actor: Ints  # [nodes] a player, CHANCE or END
    first_child: Ints  # [nodes + 1]
    odds: Floats  # [nodes] the probability of the chance outcome that leads here, or 1
    index: Ints  # [nodes] a decision's information set, or a leaf's row of `returns`
    returns: Floats  # [leaves, players]

    # Information sets, by player and then by first appearance, so that parents come before children.
    infoset_start: Ints  # [players + 1]
    first: Ints  # [infosets + 1] each one's range of sequences
    parent: Ints  # [infosets] the owner's sequence that leads there
    keys: Ints  # [infosets, width]
    action: Ints  # [sequences] the action's number in the rules

    payoffs: Payoffs
    #: [players] Left out of `payoffs`: a large sum paid at every leaf would drown the differences.
    offsets: Floats
    #: Two nodes of one information set that its owner reaches by different moves, if there are any.
    #: The sequence form then does not describe the game.
    recall_clash: tuple[int, int] | None

    @property
    def nodes(self) -> int:
        return len(self.actor)

    @property
    def infosets(self) -> int:
        return len(self.parent)

    @property
    def sequences(self) -> int:
        return len(self.action)

    @property
    def perfect_recall(self) -> bool:
        return self.recall_clash is None

    def sequences_of(self, player: int) -> slice:
        """The player's sequences other than the empty one."""
        start, stop = self.infoset_start[player : player + 2]
        return slice(int(self.first[start]), int(self.first[stop]))

    @property
    def everything(self) -> Bools:
        """[sequences] The mask that allows every action."""
        return np.ones(self.sequences, dtype=np.bool_)

    @cached_property
    def sizes(self) -> Ints:
        """[infosets] The number of actions."""
        return np.diff(self.first).astype(np.int64)

    @cached_property
    def payoff_range(self) -> float:
        """The widest gap between one player's best and worst result."""
        return max(float(np.ptp(column)) for column in self.returns.T)

    @cached_property
    def payoff_scale(self) -> float:
        """How far a typical payoff lies from the middle. Unlike the range, it ignores huge penalties."""
        sample = np.sort(self.returns[:: len(self.returns) // 4096 + 1], axis=0)
        distances = np.abs(sample - sample[len(sample) // 2])
        distances = np.sort(distances[distances > 0])
        return float(distances[(len(distances) - 1) // 2]) if len(distances) else self.payoff_range

    @property
    def usual_target(self) -> float:
        """A millionth in the game's units, unless its payoffs are so small or large that this is absurd."""
        return min(max(1e-6, 1e-9 * self.payoff_scale), 1e-5 * self.payoff_scale)

    @cached_property
    def totals(self) -> Floats:
        """[leaves] The sum of the players' payoffs."""
        return self.returns @ np.ones(self.players)

    @cached_property
    def constant_sum(self) -> bool:
        slack = 1e-9 * self.payoff_scale  # For figures rounded by a spreadsheet.
        if np.ptp(self.totals) <= slack:
            return True
        rounding = np.abs(self.returns) @ np.full(self.players, 1e-15)  # In each leaf's own sum.
        return bool((self.totals - rounding).max() - (self.totals + rounding).min() <= slack)

    @property
    def two_player_constant_sum(self) -> bool:
        return self.players == 2 and self.constant_sum

    @cached_property
    def fingerprint(self) -> str:
        """A digest of everything that a solver depends on."""
        digest = hashlib.sha256()
        for array in (self.actor, self.first_child, self.odds, self.index, self.returns + 0.0):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    @cached_property
    def names(self) -> Names:
        rules, keys, first, action = self.rules, self.keys.tolist(), self.first.tolist(), self.action.tolist()
        infosets: list[list[str]] = []
        actions: list[list[tuple[str, ...]]] = []
        shared: dict[tuple[str, ...], tuple[str, ...]] = {}
        for player in range(self.players):
            own = range(self.infoset_start[player], self.infoset_start[player + 1])
            infosets.append(distinct([rules.infoset_name(player, keys[i]) for i in own]))
            actions.append([])
            for i in own:
                labels = tuple(
                    [rules.action_name(player, keys[i], a) for a in action[first[i] : first[i + 1]]]
                )
                if labels not in shared:
                    shared[labels] = tuple(distinct(labels))
                actions[-1].append(shared[labels])
        return Names([rules.player_name(player) for player in range(self.players)], infosets, actions)

    def describe(self, node: int) -> str:
        return describe_node(self.rules, self.first_child, node)

    def recall_fault(self) -> str | None:
        """Why the game lacks perfect recall, in words."""
        if self.recall_clash is None:
            return None
        one, other = self.recall_clash
        player, key = int(self.actor[one]), self.keys[self.index[one]].tolist()
        return (
            f"The game has imperfect recall: {self.rules.player_name(player)} cannot tell these histories "
            f"apart, in information set {self.rules.infoset_name(player, key)!r}, although they differ in "
            f"what that player did or knew earlier.\n  {self.describe(one)}\n  {self.describe(other)}"
        )

    def constant_sum_fault(self) -> str | None:
        """Why the game is not a two-player constant-sum game, in words."""
        if self.players != 2:
            return f"this game has {self.players} player{'s' * (self.players != 1)}"
        if self.constant_sum:
            return None
        leaves = np.flatnonzero(np.diff(self.first_child) == 0)
        return "the payoffs here sum to " + " but to ".join(
            f"{self.totals[leaf]:.12g} after {self.describe(int(leaves[leaf]))}"
            for leaf in (self.totals.argmin(), self.totals.argmax())
        )


def describe_node(rules: Rules, first_child: Ints, node: int) -> str:
    """The history that leads to a node, in words."""
    path = []
    while node:
        parent = int(first_child.searchsorted(first_child.dtype.type(node), side="right")) - 1
        path.append(node - int(first_child[parent]))
        node = parent
    return histories.describe(rules, path[::-1])
