"""Kernels that turn a walked tree into sequence form."""

import numpy as np
from numpy.typing import NDArray

from counterplay.core.arrays import Floats, Ints
from counterplay.core.compiled import kernel

# The faults that `index_tree` can find at a node.
SOUND, NO_MOVES, OTHER_ACTIONS = range(3)


@kernel
def number_infosets(
    actor: Ints, words: NDArray[np.uint64], table: Ints, infoset: Ints, node_of: Ints, row_of: Ints
) -> int:
    """Group decision nodes by (actor, key) in a hash table, and return the number of groups.

    words: [decision nodes, width] the keys. table: a power of two of cells, all -1.
    Fills infoset [nodes], and each group's first node and row of `words`, in order of first appearance.
    """
    mask = np.uint64(len(table) - 1)
    count = row = 0
    for node in range(len(actor)):
        if actor[node] < 0:
            continue
        code = np.uint64(actor[node])
        for column in range(words.shape[1]):
            code = (code ^ words[row, column]) * np.uint64(0x9E3779B97F4A7C15)
            code ^= code >> np.uint64(32)
            code *= np.uint64(0xD6E8FEB86659FD93)
            code ^= code >> np.uint64(32)
        while True:
            code &= mask
            group = table[code]
            if group < 0:
                table[code] = group = count
                node_of[count], row_of[count] = node, row
                count += 1
                break
            same = actor[node_of[group]] == actor[node]
            for column in range(words.shape[1]):
                same &= words[row_of[group], column] == words[row, column]
            if same:
                break
            code += np.uint64(1)
        infoset[node] = group
        row += 1
    return count


@kernel
def index_tree(
    actor: Ints,
    move: Ints,
    odds: Floats,
    first_child: Ints,
    infoset: Ints,
    node_of: Ints,
    first: Ints,
    parent: Ints,
    action: Ints,
    last: Ints,
    reach: Floats,
) -> tuple[int, int, int]:
    """Pass each player's latest sequence, and chance's reach, down the tree, checking as it goes.

    Fills parent [infosets], action [sequences], last [nodes, players] and reach [nodes].
    Returns a fault, its node, and the first node that breaks perfect recall (or -1).
    """
    players = last.shape[1]
    for player in range(players):
        last[0, player] = player
    reach[0] = 1.0
    forgetful = -1
    for node in range(len(actor)):
        mover, start, stop = actor[node], first_child[node], first_child[node + 1]
        if start == stop:
            if mover >= -1:
                return NO_MOVES, node, forgetful
            continue
        for child in range(start, stop):
            reach[child] = reach[node] * odds[child]
            for player in range(players):
                last[child, player] = last[node, player]
        if mover < 0:
            continue
        group = infoset[node]
        is_first = node_of[group] == node
        if is_first:
            parent[group] = last[node, mover]
        elif stop - start != first[group + 1] - first[group]:
            return OTHER_ACTIONS, node, forgetful
        elif parent[group] != last[node, mover] and forgetful < 0:
            forgetful = node
        for child in range(start, stop):
            sequence = first[group] + child - start
            if is_first:
                action[sequence] = move[child]
            elif action[sequence] != move[child]:
                return OTHER_ACTIONS, node, forgetful
            last[child, mover] = sequence
    return SOUND, 0, forgetful


@kernel
def sort_payoffs(
    leaves: Ints,
    last: Ints,
    reach: Floats,
    payoffs: Floats,
    start: Ints,
    own: Ints,
    rest: Ints,
    weight: Floats,
) -> int:
    """Fill the arrays of `Payoffs` by a counting sort, and return the number of entries.

    start: [sequences + 2] zeros, of which the last is scratch.
    """
    players = last.shape[1]
    for filling in (False, True):
        for leaf in range(len(leaves)):
            node = leaves[leaf]
            for player in range(players):
                amount = reach[node] * payoffs[leaf, player]
                if amount == 0.0:
                    continue
                following = player + 1 if player + 1 < players else 0
                row = last[node, following] if players > 1 else 0
                if not filling:
                    start[row + 2] += 1
                    continue
                entry = start[row + 1]
                start[row + 1] += 1
                own[entry], weight[entry] = last[node, player], amount
                for other in range(players - 2):
                    rest[other, entry] = last[node, (player + 2 + other) % players]
        if not filling:
            for row in range(1, len(start)):
                start[row] += start[row - 1]
    return start[-1]
