"""The built-in games, by name. The first line of each one's docstring is its entry in the listing."""

from collections.abc import Callable

from counterplay.core.rules import Rules
from counterplay.games.builtin import matrix, poker
from counterplay.games.builtin.blotto import Blotto
from counterplay.games.builtin.goofspiel import Goofspiel
from counterplay.games.builtin.liars_dice import LiarsDice
from counterplay.games.builtin.oshi_zumo import OshiZumo
from counterplay.games.builtin.pursuit_evasion import PursuitEvasion

GAMES: dict[str, Callable[..., Rules]] = {
    "kuhn": poker.Kuhn,
    "large_kuhn": poker.LargeKuhn,
    "leduc": poker.Leduc,
    "dummy_leduc": poker.DummyLeduc,
    "liars_dice": LiarsDice,
    "goofspiel": Goofspiel,
    "oshi_zumo": OshiZumo,
    "blotto": Blotto,
    "pursuit_evasion": PursuitEvasion,
    "rock_paper_scissors": matrix.rock_paper_scissors,
    "matching_pennies": matrix.matching_pennies,
    "prisoners_dilemma": matrix.prisoners_dilemma,
    "battle_of_the_sexes": matrix.battle_of_the_sexes,
    "chicken": matrix.chicken,
    "stag_hunt": matrix.stag_hunt,
    "shapley_game": matrix.shapley_game,
}
