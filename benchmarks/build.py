"""Milliseconds to build and check a tree, beside a plain Python walk of OpenSpiel's same game."""

import pyspiel
from timing import header, median_of, row, timed

from counterplay.exact.build import build_tree
from counterplay.games.loading import load_game

GAMES = {
    "kuhn": "kuhn_poker",
    "kuhn(players=3)": "kuhn_poker(players=3)",
    "kuhn(players=4)": "kuhn_poker(players=4)",
    "goofspiel": "goofspiel(num_cards=4,imp_info=True,points_order=descending)",
    "goofspiel(cards=5)": "goofspiel(num_cards=5,imp_info=True,points_order=descending)",
    "leduc": "leduc_poker",
    "leduc(players=3)": "leduc_poker(players=3)",
    "oshi_zumo": "oshi_zumo(coins=4,size=1,horizon=6)",
    "liars_dice": "liars_dice",
}


def walk(state: pyspiel.State, infosets: dict[str, list[int]]) -> int:
    """Ask only what any solver must ask, and count the nodes."""
    if state.is_terminal():
        state.returns()
        return 1
    if state.is_chance_node():
        moves = [outcome for outcome, _ in state.chance_outcomes()]
    else:
        moves = infosets[state.information_state_string()] = state.legal_actions()
    nodes = 1
    for move in moves:
        nodes += walk(state.child(move), infosets)
    return nodes


def compare(ours: str, theirs: str) -> None:
    game, rules = pyspiel.load_game_as_turn_based(theirs), load_game(ours).rules
    nodes = build_tree(rules).nodes
    assert nodes == walk(game.new_initial_state(), {})
    repeats = 3 if nodes > 100_000 else 31
    own = median_of(lambda: timed(lambda: build_tree(rules)), repeats)
    peer = median_of(lambda: timed(lambda: walk(game.new_initial_state(), {})), repeats)
    row(ours, f"{nodes:,}", 1e3 * own, 1e3 * peer, peer / own)


if __name__ == "__main__":
    header("Game", "Nodes", "Counterplay", "OpenSpiel walk", "Walk / ours")
    for pair in GAMES.items():
        compare(*pair)
