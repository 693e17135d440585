"""From what a user calls a game, to its tree if it has one that fits, and to an arena to play it in."""

import hashlib
from contextlib import ExitStack
from typing import Any

from counterplay.core.errors import GameError, GameTooLarge
from counterplay.core.settings import convert, require_range
from counterplay.core.user_code import blamed_on
from counterplay.exact.build import build_tree
from counterplay.exact.tree import Tree
from counterplay.games.loading import load_game
from counterplay.learning.arenas import Arena, SimulatorArena, TreeArena
from counterplay.simulation.rollouts import MAX_STEPS

# Past this many information sets, running a network on all of them costs more than playing the episodes.
TREE_ARENA_INFOSETS = 30_000


class Venue(ExitStack):
    """A loaded game. Leaving the `with` block releases its workers."""

    def __init__(self, game: Any, max_nodes: Any = None, max_steps: Any = None, workers: Any = None) -> None:
        super().__init__()
        self.max_nodes, self.max_steps, self.workers = (
            _positive(name, value)
            for name, value in (("max_nodes", max_nodes), ("max_steps", max_steps), ("workers", workers))
        )
        self.game = load_game(game)
        self.name = self.game.name
        self.tree: Tree | None = None
        self.why_no_tree = "An environment offers only reset and step, so it has no tree."
        self._arena: Arena | None = None
        if self.game.rules is not None:
            try:
                with blamed_on(f"Building the tree of {self.name}"):
                    self.tree = build_tree(self.game.rules, self.max_nodes)
            except GameTooLarge as error:
                self.why_no_tree = str(error)

    @property
    def exact_tree(self) -> Tree | None:
        """The tree, if best responses can be computed on it."""
        return self.tree if self.tree and self.tree.perfect_recall else None

    def require_exact_tree(self, alternatives: list[str]) -> Tree:
        advice = f"Methods that work on it: {', '.join(alternatives)}."
        if self.tree is None:
            raise GameTooLarge(f"{self.why_no_tree} {advice}")
        if fault := self.tree.recall_fault():
            raise GameError(f"{fault}\nExact methods need perfect recall. {advice}")
        return self.tree

    def arena(self, on_tree: bool = False) -> Arena:
        """`on_tree` asks for a tree's arena however large, if there is a tree."""
        if self._arena is None:
            from threadpoolctl import threadpool_limits

            # The products here are small, and BLAS threads that spin between them would starve JAX's.
            self.enter_context(threadpool_limits(1, "blas"))
            tree = self.exact_tree
            if tree and (on_tree or tree.infosets <= TREE_ARENA_INFOSETS):
                self._arena = TreeArena(tree)
            else:
                simulator = self.game.simulator(self.workers)
                self.callback(simulator.close)
                self._arena = SimulatorArena(simulator, tree, self.max_steps or MAX_STEPS)
        return self._arena

    @property
    def fingerprint(self) -> str:
        """Without a tree: the players' spaces and, for rules, how some fixed episodes of uniform play go."""
        if self.tree:
            return self.tree.fingerprint
        arena = self.arena()
        facts = [seat[1:] for seat in arena.seats], None if self.game.rules is None else tuple(arena.survey)
        return hashlib.sha256(repr(facts).encode()).hexdigest()


def _positive(name: str, value: Any) -> int | None:
    number = convert(name, value, int | None)
    require_range(name, number, 1)
    return number
