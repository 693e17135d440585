"""A game, or the part of it that some actions allow, compacted for regret minimisation.

Decisions with one allowed action vanish, and payoffs that then coincide are merged. Information sets of one
player, depth and action count form a group. Its sequences are stored action by action, so that the
processor's vector lanes run across information sets.

For threads, a player's first choices form a trunk, and what hangs from each action there goes whole into
one of several parts. A part's sums involve no other part, and their order does not depend on the split.
"""

from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Bools, Floats, Ints
from counterplay.core.compiled import kernel
from counterplay.exact.tree import Payoffs, Tree


class Packed(NamedTuple):
    """Packed sequence p < players is player p's empty sequence, as in the tree."""

    sequence_start: Ints  # [players + 1] each player's other sequences
    group_start: Ints  # [players * (1 + parts) + 1] each player's trunk and parts; shallow groups first
    groups: Ints  # [groups, 4] first sequence, first information set, information sets, actions
    parent: Ints  # [information sets]
    #: Each row is cut into `parts`, by the sequence that is paid.
    payoffs: Payoffs
    parts: int


class Layout(NamedTuple):
    """Where the tree's allowed sequences go."""

    source: Ints  # [packed sequences] the tree's sequence that each stands for
    kept: Ints  # [allowed sequences] their numbers in the tree
    slot: Ints  # [allowed sequences] the packed sequence that is played just as often as each

    def unpack(self, plan: Floats, sequences: int) -> Floats:
        """A plan over packed sequences, as one over the tree's."""
        unpacked = np.zeros(sequences)
        unpacked[self.kept] = plan.take(self.slot)
        return unpacked


def pack(tree: Tree, allowed: Bools, parts: int = 1) -> tuple[Packed, Layout]:
    """`allowed` [sequences] holds the empty sequences, and an action wherever it holds the parent."""
    kept = allowed.nonzero()[0]
    slot = np.full(tree.sequences, -1, dtype=np.int32)
    part = np.zeros(tree.sequences, dtype=np.int32)
    if parts > 1:
        _share_out(tree.infoset_start, tree.first, tree.parent, allowed, parts, part)
    starts, group_start, groups, parent, source = _lay_out(
        tree.infoset_start, tree.first, tree.parent, allowed, part, parts, slot
    )
    start, own, rest, weight = _collect_payoffs(*tree.payoffs, kept, slot, len(source), part, parts)
    entries = start[-1]
    payoffs = Payoffs(start, own[:entries], np.ascontiguousarray(rest[:, :entries]), weight[:entries])
    return Packed(starts, group_start, groups, parent, payoffs, parts), Layout(source, kept, slot[kept])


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
def _share_out(
    infoset_start: Ints, first: Ints, parent: Ints, allowed: Bools, parts: int, part: Ints
) -> None:
    """Fill `part` [sequences], so that each part gets about as many of a player's sequences."""
    stem = np.zeros(len(part), np.int64)  # The trunk's action above each sequence; 0 before any choice.
    load = np.zeros(len(part), np.int64)
    for player in range(len(infoset_start) - 1):
        total = before = 0
        for infoset in range(infoset_start[player], infoset_start[player + 1]):
            count, above = 0, stem[parent[infoset]]
            for sequence in range(first[infoset], first[infoset + 1]):
                count += allowed[sequence]
            for sequence in range(first[infoset], first[infoset + 1]):
                stem[sequence] = sequence if above == 0 and count > 1 else above
                load[stem[sequence]] += allowed[sequence]
            total += count
        for sequence in range(first[infoset_start[player]], first[infoset_start[player + 1]]):
            if stem[sequence] == sequence:
                part[sequence] = min((before + load[sequence] // 2) * parts // total, parts - 1)
                before += load[sequence]
            else:
                part[sequence] = part[stem[sequence]]


@kernel
def _lay_out(
    infoset_start: Ints, first: Ints, parent: Ints, allowed: Bools, part: Ints, parts: int, slot: Ints
) -> tuple[Ints, Ints, Ints, Ints, Ints]:
    """Group the information sets that leave a choice, and fill `slot` for every allowed sequence."""
    players = len(infoset_start) - 1
    reached = np.empty(len(parent), np.int64)
    choices = np.empty(len(parent), np.int64)  # Those with two actions or more.
    width, depth, section = np.empty((3, len(parent)), np.int64)  # A section is a trunk or a part.
    reached_count = choice_count = 0
    sequences = players
    for player in range(players):
        slot[player] = 0  # Until it is filled, `slot` holds the number of choices made.
        for infoset in range(infoset_start[player], infoset_start[player + 1]):
            if not allowed[parent[infoset]]:
                continue
            reached[reached_count] = infoset
            reached_count += 1
            count, above = 0, slot[parent[infoset]]
            for sequence in range(first[infoset], first[infoset + 1]):
                count += allowed[sequence]
            for sequence in range(first[infoset], first[infoset + 1]):
                slot[sequence] = above + (count > 1) if allowed[sequence] else -1
            width[infoset], depth[infoset] = count, above
            if count > 1:
                section[infoset] = player * (1 + parts) + (1 + part[parent[infoset]] if above else 0)
                choices[choice_count] = infoset
                choice_count += 1
                sequences += count

    order = _stable_sort(_stable_sort(_stable_sort(choices[:choice_count], width), depth), section)
    groups = np.empty((choice_count, 4), np.uint64)
    sequence_start, group_start = (
        np.zeros(players + 1, np.int64),
        np.zeros(players * (1 + parts) + 1, np.int64),
    )
    source = np.empty(sequences, np.uint32)
    for player in range(players):
        source[player] = slot[player] = player
    group = begin = 0
    sequence_start[0] = base = players
    for current in range(players * (1 + parts)):
        while begin < choice_count and section[order[begin]] == current:
            end, actions, level = begin, width[order[begin]], depth[order[begin]]
            while end < choice_count and section[order[end]] == current:
                if width[order[end]] != actions or depth[order[end]] != level:
                    break
                end += 1
            groups[group, 0], groups[group, 1] = base, begin
            groups[group, 2], groups[group, 3] = end - begin, actions
            for member in range(begin, end):
                place = base + member - begin
                for sequence in range(first[order[member]], first[order[member] + 1]):
                    if allowed[sequence]:
                        slot[sequence], source[place] = place, sequence
                        place += end - begin
            base += (end - begin) * actions
            group, begin = group + 1, end
        sequence_start[current // (1 + parts) + 1], group_start[current + 1] = base, group

    for infoset in reached[:reached_count]:
        if width[infoset] == 1:
            for sequence in range(first[infoset], first[infoset + 1]):
                if allowed[sequence]:
                    slot[sequence] = slot[parent[infoset]]
    packed_parent = np.empty(choice_count, np.uint32)
    for member in range(choice_count):
        packed_parent[member] = slot[parent[order[member]]]
    return sequence_start, group_start, groups[:group], packed_parent, source


@kernel
def _collect_payoffs(
    start: Ints,
    own: Ints,
    rest: Ints,
    weight: Floats,
    kept: Ints,
    slot: Ints,
    sequences: int,
    part: Ints,
    parts: int,
) -> tuple[Ints, Ints, Ints, Floats]:
    """The fields of `Payoffs` for the allowed game. The arrays of entries may be longer than is used."""
    survivors, cell = np.empty(len(own) + 1, np.uint32), np.empty(len(own) + 1, np.int64)
    count = 0
    for row in kept:
        for entry in range(np.uint64(start[row]), np.uint64(start[row + 1])):
            survives = slot[own[entry]] >= 0
            for other in range(len(rest)):
                survives &= slot[rest[other, entry]] >= 0
            survivors[count], cell[count] = entry, slot[row] * parts + part[own[entry]]
            count += survives  # Not a branch: it could not be predicted.

    offsets = np.zeros(sequences * parts + 2, np.int64)
    for survivor in range(count):
        offsets[cell[survivor] + 2] += 1
    for row in range(len(offsets) - 1):
        offsets[row + 1] += offsets[row]
    order = np.empty(count, np.uint32)
    for survivor in range(count):
        order[offsets[cell[survivor] + 1]] = survivors[survivor]
        offsets[cell[survivor] + 1] += 1

    # With more than two players, this merges most repeats but not all, which is all that speed needs.
    paid, others, weights = (
        np.empty(count, np.uint32),
        np.empty((len(rest), count), np.uint32),
        np.empty(count),
    )
    latest = np.zeros(sequences, np.int64)  # One more than each sequence's last entry.
    filled = begin = 0
    for row in range(len(offsets) - 2):
        offsets[row] = filled
        for entry in order[begin : offsets[row + 1]]:
            sequence = slot[own[entry]]
            twin = latest[sequence] - 1
            repeats = twin >= offsets[row]
            for other in range(len(rest)):
                others[other, filled] = slot[rest[other, entry]]
                repeats = repeats and others[other, twin] == others[other, filled]
            if repeats:
                weights[twin] += weight[entry]
            else:
                paid[filled], weights[filled] = sequence, weight[entry]
                latest[sequence] = filled = filled + 1
        begin = offsets[row + 1]
    offsets[-2] = filled
    return offsets[:-1], paid, others, weights
