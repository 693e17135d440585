"""What a network is shown at each information set of a tree."""

import numpy as np

from counterplay.core.arrays import Bools, Features, Ints
from counterplay.core.rules import observations, too_many_actions
from counterplay.exact import histories
from counterplay.exact.tree import Tree


def observe_infosets(tree: Tree) -> list[Features]:
    """[players][own information sets, features] Only the history of each one's first node is replayed."""
    rules = tree.rules
    if tree.action.max() >= rules.actions:
        raise too_many_actions(rules, int(tree.action.max()))
    decisions = (tree.actor >= 0).nonzero()[0]
    firsts = decisions[np.unique(tree.index[decisions], return_index=True)[1]]
    wanted = np.zeros(tree.nodes, dtype=np.bool_)
    wanted[firsts] = True
    replayed = _with_ancestors(tree, firsts).nonzero()[0]

    seen = np.empty((tree.infosets, rules.features), dtype=np.float32)
    level, nodes = replayed[:1], histories.root(rules)
    done = len(level)
    while len(level):
        if len(rows := wanted[level].nonzero()[0]):
            seen[tree.index[level[rows]]] = observations(rules, nodes.states[rows], nodes.actor[rows])
        starts, stops = tree.first_child[level], tree.first_child[level + 1]
        level = replayed[done : replayed.searchsorted(stops[-1])]
        done += len(level)
        if len(level):
            parents = stops.searchsorted(level, side="right")
            moves = histories.moves_from(rules, nodes)
            taken = moves.rows.searchsorted(parents) + level - starts[parents]
            nodes = histories.children(rules, nodes, parents, moves.ids[taken])
    return np.split(seen, tree.infoset_start[1:-1])


def _with_ancestors(tree: Tree, nodes: Ints) -> Bools:
    """[nodes of the tree] Those on the way to any of `nodes`."""
    marked = np.zeros(tree.nodes, dtype=np.bool_)
    while len(nodes):
        marked[nodes] = True
        # In another dtype, each search would convert the whole tree's array.
        later = nodes[nodes > 0].astype(tree.first_child.dtype)
        parents = np.unique(tree.first_child.searchsorted(later, side="right") - 1)
        nodes = parents[~marked[parents]]
    return marked
