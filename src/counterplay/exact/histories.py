"""Stepping batched rules from nodes to their children, with simultaneous moves taken in seat order."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from counterplay.core.arrays import Bools, Floats, Ints, States
from counterplay.core.errors import GameError
from counterplay.core.names import history_text
from counterplay.core.rules import CHANCE, JOINT, Rules, check_shape


class Nodes(NamedTuple):
    """A batch of histories. A simultaneous move is a chain of nodes that share one state."""

    states: States
    actor: Ints  # [batch] a player, CHANCE or END
    # The rest are None while they would be empty, since most games never need them.
    waiting: Ints | None = None  # [batch] players yet to choose in a simultaneous move; else 0
    chosen: Ints | None = None  # [batch, players] their choices so far; else -1
    gathered: Floats | None = None  # [batch, players] rewards paid along the way

    def take(self, rows: Ints | slice) -> "Nodes":
        if isinstance(rows, slice):
            return Nodes._make([None if field is None else field[rows] for field in self])
        return Nodes._make([None if field is None else field.take(rows, 0) for field in self])


class Moves(NamedTuple):
    """Every move out of a batch of nodes, ordered by node."""

    rows: Ints  # [moves] the node that each leaves
    ids: Ints  # [moves] the action or outcome
    odds: Floats | None  # [moves] chance's probability, and 1 for an action; None without chance nodes


def root(rules: Rules) -> Nodes:
    return _nodes_at(rules, np.asarray(rules.initial()), None, None)


def moves_from(rules: Rules, nodes: Nodes) -> Moves:
    """The moves of nodes, none of which is terminal."""
    by_chance = nodes.actor == CHANCE
    count = np.count_nonzero(by_chance)
    if count == 0:
        return Moves(*_true_cells(rules.legal(nodes.states, nodes.actor), nodes, "legal"), None)
    if count == len(by_chance):
        odds = np.asarray(rules.chance(nodes.states), dtype=np.float64)
        rows, ids = _true_cells(rules.outcomes(nodes.states, odds), nodes, "chance")
        return Moves(rows, ids, odds[rows, ids])
    dealing, deciding = by_chance.nonzero()[0], (~by_chance).nonzero()[0]
    deals, actions = moves_from(rules, nodes.take(dealing)), moves_from(rules, nodes.take(deciding))
    assert deals.odds is not None
    rows = np.concatenate((dealing[deals.rows], deciding[actions.rows]))
    order = rows.argsort(kind="stable")
    odds = np.concatenate((deals.odds, np.ones(len(actions.rows))))
    return Moves(rows[order], np.concatenate((deals.ids, actions.ids))[order], odds[order])


def children(rules: Rules, nodes: Nodes, rows: Ints, ids: Ints) -> Nodes:
    """The nodes reached by move `ids[i]` from node `rows[i]`."""
    before, actor, waiting, chosen, gathered = nodes.take(rows)
    if waiting is None or chosen is None:
        after = rules.step(before, ids)
        return _nodes_at(rules, after, None, _gather(gathered, rules.rewards(before, after)))
    joint = waiting.nonzero()[0]
    chosen.put(joint * rules.players + actor[joint], ids[joint])
    if len(joint) == len(rows) and (left := _least(waiting)) == _most(waiting):  # The usual case, kept short.
        if left > 1:
            return Nodes(
                before, (rules.active(before) & (chosen < 0)).argmax(axis=1), waiting - 1, chosen, gathered
            )
        after = rules.joint_step(before, chosen)
        return _nodes_at(rules, after, None, _gather(gathered, rules.rewards(before, after)))
    after = before.copy()
    for stepping, step, moves in ((waiting == 0, rules.step, ids), (waiting == 1, rules.joint_step, chosen)):
        part = stepping.nonzero()[0]
        if len(part):
            states = before.take(part, axis=0)
            after[part] = successors = step(states, moves[part])
            if (rewards := rules.rewards(states, successors)) is not None:
                gathered = np.zeros(chosen.shape) if gathered is None else gathered
                gathered[part] += rewards
            chosen[part] = -1
    return _nodes_at(rules, after, chosen, gathered)


def final_payoffs(rules: Rules, nodes: Nodes) -> Floats:
    """[batch, players] Everything paid on the way to terminal nodes."""
    payoffs = np.ascontiguousarray(rules.payoffs(nodes.states), dtype=np.float64)
    check_shape(payoffs, "payoffs", len(nodes.actor), rules.players)
    return payoffs if nodes.gathered is None else payoffs + nodes.gathered


def concatenate(batches: Sequence[Nodes], players: int) -> Nodes:
    if len(batches) == 1:
        return batches[0]
    blanks = (None, None, np.zeros((), np.int64), np.full(players, -1), np.zeros(players))
    fields: list[States | None] = []
    for parts, blank in zip(zip(*batches, strict=True), blanks, strict=True):
        if all(part is None for part in parts):
            fields.append(None)
            continue
        filled = [
            np.broadcast_to(blank, (len(batch.actor), *blank.shape))
            if part is None and blank is not None
            else part
            for part, batch in zip(parts, batches, strict=True)
        ]
        fields.append(np.concatenate(filled))
    return Nodes._make(fields)


def describe(rules: Rules, path: Sequence[int]) -> str:
    """A history in words, from the position of each of its moves among that node's moves."""
    node, words = root(rules), []
    for position in path:
        moves = moves_from(rules, node)
        actor, move = int(node.actor[0]), int(moves.ids[position])
        if actor == CHANCE:
            words.append(f"chance: {rules.outcome_name(node.states, move)}")
        else:
            key = rules.key(node.states, node.actor)[0].tolist()
            words.append(f"{rules.player_name(actor)}: {rules.action_name(actor, key, move) or position + 1}")
        node = children(rules, node, moves.rows[:1], np.array([move]))
    origin = rules.origin(node.states)
    return history_text(words) + (f" ({origin})" if origin else "")


def _nodes_at(rules: Rules, states: States, chosen: Ints | None, gathered: Floats | None) -> Nodes:
    actor = np.array(rules.turn(states), dtype=np.int64)
    if actor.shape != (len(states),) or (lowest := _least(actor)) < JOINT or _most(actor) >= rules.players:
        raise GameError(
            f"The rules' turn() must give, for each state, a player from 0 to {rules.players - 1}, "
            f"CHANCE, END or JOINT. It gave {np.unique(actor).tolist()[:10]} for {len(states)} states."
        )
    if lowest != JOINT:
        return Nodes(states, actor, None, None, gathered)
    joint = (actor == JOINT).nonzero()[0]
    chosen = np.full((len(states), rules.players), -1) if chosen is None else chosen
    pending = rules.active(states.take(joint, axis=0)) & (chosen.take(joint, axis=0) < 0)
    waiting = np.zeros(len(states), dtype=np.int64)
    waiting[joint] = counts = pending @ np.ones(rules.players, dtype=np.int64)
    if not _least(counts):
        raise GameError("The rules' active() names no player in a state where turn() gives JOINT.")
    actor[joint] = pending.argmax(axis=1)
    return Nodes(states, actor, waiting, chosen, gathered)


def _least(values: Ints) -> int:
    return values.item(values.argmin())  # On a small batch, several times faster than min().


def _most(values: Ints) -> int:
    return values.item(values.argmax())


def _gather(gathered: Floats | None, rewards: Floats | None) -> Floats | None:
    return gathered if rewards is None else rewards if gathered is None else gathered + rewards


def _true_cells(mask: Bools, nodes: Nodes, method: str) -> tuple[Ints, Ints]:
    check_shape(mask, method, len(nodes.actor))
    cells = mask.ravel().nonzero()[0]  # Several times faster than nonzero on two axes.
    rows = cells // max(mask.shape[1], 1)
    return rows, cells - rows * mask.shape[1]
