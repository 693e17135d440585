"""From what a user calls a game, to its tree."""

from typing import Any

from counterplay.core.errors import GameTooLarge
from counterplay.core.settings import convert
from counterplay.core.user_code import blamed_on
from counterplay.exact.build import build_tree
from counterplay.exact.tree import Tree
from counterplay.games.loading import Game, load_game


def build(game: Any, max_nodes: int | None) -> tuple[Game, Tree]:
    loaded = load_game(game)
    try:
        with blamed_on(f"Building the tree of {loaded.name}"):
            return loaded, build_tree(loaded.rules, convert("max_nodes", max_nodes, int | None))
    except GameTooLarge as error:
        raise GameTooLarge(
            f"{error} Methods that work without a tree: none. Make the game smaller or, with about "
            "100 bytes of memory for each node, raise max_nodes."
        ) from None
