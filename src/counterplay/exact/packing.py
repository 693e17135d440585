"""A game, or the part of it that some actions allow, compacted for regret minimisation.

Decisions with one allowed action vanish, and payoffs that then coincide are merged. The rest is laid out
so that an iteration is a few long loops without unpredictable branches:

- Information sets of one player, depth and action count form a group. Its sequences are stored action by
  action, so the processor's vector lanes run across information sets.
- Payoff rows are sorted by length and interleaved in bundles, so that several sums advance at once.
"""

from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Bools, Floats, Ints
from counterplay.core.compiled import kernel
from counterplay.exact.tree import Tree

BUNDLE = 4  # Rows per bundle. `regret._sum_rows` is unrolled to match.


class Packed(NamedTuple):
    """Packed sequence p < players is player p's empty sequence, as in the tree."""

    group_start: Ints  # [players + 1] each player's groups, shallowest first
    groups: Ints  # [groups, 4] first sequence, first information set, information sets, actions
    parent: Ints  # [information sets]
    bundle_start: Ints  # [players + 1] each player's bundles
    entry_start: Ints  # [bundles + 1]
    rows: Ints  # [bundles * BUNDLE] the sequence that each row pays
    columns: Ints  # [players - 1, entries] the other players' sequences
    weights: Floats  # [entries]


class Layout(NamedTuple):
    """Where the tree's allowed sequences go. The first three fields are as in `Packed`."""

    group_start: Ints
    groups: Ints
    parent: Ints
    source: Ints  # [packed sequences] the tree's sequence that each stands for
    kept: Ints  # [allowed sequences] their numbers in the tree
    slot: Ints  # [allowed sequences] the packed sequence that is played just as often as each

    def unpack(self, plan: Floats, sequences: int) -> Floats:
        """A plan over packed sequences, as one over the tree's."""
        unpacked = np.zeros(sequences)
        unpacked[self.kept] = plan.take(self.slot)
        return unpacked


class Rows(NamedTuple):
    """Payoffs by the packed sequence that is paid, with repeats merged."""

    start: Ints  # [packed sequences + 1]
    columns: Ints  # [players - 1, entries or more]
    weights: Floats  # [entries or more]


def compact(tree: Tree, allowed: Bools) -> tuple[Layout, Rows]:
    """`allowed` [sequences] holds the empty sequences, and an action wherever it holds the parent."""
    kept = allowed.nonzero()[0]
    slot = np.full(tree.sequences, -1, dtype=np.int32)
    layout = Layout(*_lay_out(tree.infoset_start, tree.first, tree.parent, allowed, slot), kept, slot[kept])
    return layout, Rows(*_collect_rows(*tree.payoffs, tree.players, kept, slot, len(layout.source)))


def pack(layout: Layout, rows: Rows) -> Packed:
    return Packed._make((*layout[:3], *_bundle_rows(layout.group_start, layout.groups, *rows)))


@kernel
def _stable_sort(items: Ints, keys: Ints) -> Ints:
    """`items` in order of keys[item], by counting: the keys are small."""
    largest = 0
    for item in items:
        largest = max(largest, keys[item])
    place = np.zeros(largest + 2, np.int64)
    for item in items:
        place[keys[item] + 1] += 1
    for key in range(largest):
        place[key + 1] += place[key]
    ordered = np.zeros(len(items), np.int64)
    for item in items:
        ordered[place[keys[item]]] = item
        place[keys[item]] += 1
    return ordered


@kernel
def _lay_out(
    infoset_start: Ints, first: Ints, parent: Ints, allowed: Bools, slot: Ints
) -> tuple[Ints, Ints, Ints, Ints]:
    """Group the information sets that leave a choice, and fill `slot` for every allowed sequence."""
    players = len(infoset_start) - 1
    reached = np.empty(len(parent), np.int64)
    choices = np.empty(len(parent), np.int64)  # Those with two actions or more.
    width, level = np.empty(len(parent), np.int64), np.empty(len(parent), np.int64)
    player_level = np.zeros(players + 1, np.int64)
    reached_count = choice_count = 0
    sequences = players
    # `slot` first holds the level of the next choice. Levels rise with the player, then with depth.
    for player in range(players):
        slot[player] = player_level[player + 1] = player_level[player]
        for infoset in range(infoset_start[player], infoset_start[player + 1]):
            if not allowed[parent[infoset]]:
                continue
            reached[reached_count] = infoset
            reached_count += 1
            count = 0
            for sequence in range(first[infoset], first[infoset + 1]):
                count += allowed[sequence]
            width[infoset], level[infoset] = count, slot[parent[infoset]]
            below = level[infoset] + (count > 1)
            for sequence in range(first[infoset], first[infoset + 1]):
                slot[sequence] = below if allowed[sequence] else -1
            if count > 1:
                choices[choice_count] = infoset
                choice_count += 1
                sequences += count
                player_level[player + 1] = max(player_level[player + 1], below)

    order = _stable_sort(_stable_sort(choices[:choice_count], width), level)
    groups = np.empty((choice_count, 4), np.uint64)
    group_start = np.zeros(players + 1, np.int64)
    source = np.empty(sequences, np.uint32)
    for player in range(players):
        source[player] = slot[player] = player
    group = begin = 0
    base = players
    for player in range(players):
        while begin < choice_count and level[order[begin]] < player_level[player + 1]:
            end, actions = begin, width[order[begin]]
            while (
                end < choice_count
                and width[order[end]] == actions
                and level[order[end]] == level[order[begin]]
            ):
                end += 1
            groups[group, 0], groups[group, 1], groups[group, 2], groups[group, 3] = (
                base,
                begin,
                end - begin,
                actions,
            )
            for member in range(begin, end):
                place = base + member - begin
                for sequence in range(first[order[member]], first[order[member] + 1]):
                    if allowed[sequence]:
                        slot[sequence], source[place] = place, sequence
                        place += end - begin
            base += (end - begin) * actions
            group, begin = group + 1, end
        group_start[player + 1] = group

    for infoset in reached[:reached_count]:
        if width[infoset] == 1:
            for sequence in range(first[infoset], first[infoset + 1]):
                if allowed[sequence]:
                    slot[sequence] = slot[parent[infoset]]
    packed_parent = np.empty(choice_count, np.uint32)
    for member in range(choice_count):
        packed_parent[member] = slot[parent[order[member]]]
    return group_start, groups[:group], packed_parent, source


@kernel
def _collect_rows(
    start: Ints, own: Ints, rest: Ints, weight: Floats, players: int, kept: Ints, slot: Ints, sequences: int
) -> tuple[Ints, Ints, Floats]:
    """The allowed payoffs, by the packed sequence that is paid: offsets, columns and weights."""
    survivors = np.empty(len(own) + 1, np.int64)
    keys = np.empty(len(own) + 1, np.int32)
    count = 0
    for row in kept:
        for entry in range(np.uint64(start[row]), np.uint64(start[row + 1])):
            survives = slot[own[entry]] >= 0
            for other in range(players - 2):
                survives &= slot[rest[other, entry]] >= 0
            survivors[count], keys[count] = entry, slot[row]
            count += survives  # Not a branch: it could not be predicted.

    offsets = np.zeros(sequences + 2, np.int64)
    for entry in survivors[:count]:
        offsets[slot[own[entry]] + 2] += 1
    for row in range(sequences + 1):
        offsets[row + 1] += offsets[row]
    columns, weights = np.empty((max(players - 1, 1), count), np.uint32), np.empty(count)
    for survivor in range(count):
        entry = survivors[survivor]
        place = offsets[slot[own[entry]] + 1]
        offsets[slot[own[entry]] + 1] += 1
        columns[0, place], weights[place] = keys[survivor], weight[entry]
        for other in range(players - 2):
            columns[other + 1, place] = slot[rest[other, entry]]

    # Merge in place. With more than two players this finds most repeats, which is all that speed needs.
    latest = np.zeros(sequences, np.int64)
    filled = begin = 0
    for row in range(sequences):
        offsets[row] = filled
        for entry in range(begin, offsets[row + 1]):
            twin = latest[columns[0, entry]]
            repeats = offsets[row] <= twin < filled
            for other in range(len(columns)):
                repeats = repeats and columns[other, twin] == columns[other, entry]
            if repeats:
                weights[twin] += weights[entry]
                continue
            latest[columns[0, entry]], weights[filled] = filled, weights[entry]
            for other in range(len(columns)):
                columns[other, filled] = columns[other, entry]
            filled += 1
        begin = offsets[row + 1]
    offsets[sequences] = filled
    return offsets[:-1], columns, weights


@kernel
def _bundle_rows(
    group_start: Ints, groups: Ints, start: Ints, columns: Ints, weights: Floats
) -> tuple[Ints, Ints, Ints, Ints, Floats]:
    players, sequences = len(group_start) - 1, len(start) - 1
    length, everyone = np.zeros(sequences, np.int64), np.zeros(sequences, np.int64)
    for row in range(players, sequences):  # What an empty sequence is paid bears on no regret.
        length[row], everyone[row] = start[row + 1] - start[row], row
    rows = np.empty(sequences + players * BUNDLE, np.uint32)
    bundle_start = np.zeros(players + 1, np.int64)
    filled, begin = 0, players
    for player in range(players):
        end = begin
        for group in range(group_start[player], group_start[player + 1]):
            end += np.int64(groups[group, 2] * groups[group, 3])  # type: ignore[assignment]
        while (filled + end - begin) % BUNDLE:
            rows[filled] = player  # Padding.
            filled += 1
        for row in _stable_sort(everyone[begin:end], length):
            rows[filled] = row
            filled += 1
        bundle_start[player + 1], begin = filled // BUNDLE, end

    entry_start = np.zeros(filled // BUNDLE + 1, np.uint64)
    for bundle in range(filled // BUNDLE):
        longest = length[rows[(bundle + 1) * BUNDLE - 1]]
        entry_start[bundle + 1] = entry_start[bundle] + np.uint64(BUNDLE * longest)
    entries = np.int64(entry_start[-1])
    bundled_columns, bundled_weights = np.zeros((len(columns), entries), np.uint32), np.zeros(entries)
    for lane in range(filled):
        place = np.int64(entry_start[lane // BUNDLE]) + lane % BUNDLE
        for entry in range(start[rows[lane]], start[rows[lane]] + length[rows[lane]]):
            bundled_weights[place] = weights[entry]
            for other in range(len(columns)):
                bundled_columns[other, place] = columns[other, entry]
            place += BUNDLE
    return bundle_start, entry_start, rows[:filled], bundled_columns, bundled_weights
