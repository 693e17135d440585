"""Reading Gambit's .nfg format: a game in strategic form."""

import math
from pathlib import Path

import numpy as np

from counterplay.core.arrays import Floats
from counterplay.games.files.text import read_text
from counterplay.games.files.tokens import Tokens
from counterplay.games.table import PayoffTable, require_table_size


def read_nfg(path: Path) -> PayoffTable:
    tokens = Tokens(read_text(path))
    players = tokens.header("NFG", "1")
    counts, names = _strategies(tokens, len(players))
    require_table_size(counts)
    tokens.optional_string()
    read_body = _outcome_form if tokens.accept("{") else _payoff_form
    payoffs = read_body(tokens, len(players), math.prod(counts))
    names = names or [[str(number + 1) for number in range(count)] for count in counts]
    # The player changes fastest in the file, then the first player's strategy, and so on.
    return PayoffTable(payoffs.reshape((len(players), *counts), order="F"), names, players)


def _strategies(tokens: Tokens, players: int) -> tuple[list[int], list[list[str]]]:
    """Each player's number of strategies, and their names if the file has them."""
    start = tokens.at
    tokens.expect("{", "'{' before the strategies")
    names, counts = [], []
    named = tokens.peek() == "{"
    while not tokens.accept("}"):
        if named:
            names.append(tokens.names("the strategies' names"))
        counts.append(len(names[-1]) if named else tokens.natural("a number of strategies or '}'"))
        if not counts[-1]:
            raise tokens.error("Every player needs at least one strategy.", tokens.at - 1)
    if len(counts) != players:
        raise tokens.error(f"There are {players} players, but strategies for {len(counts)}.", start)
    return counts, names


def _payoff_form(tokens: Tokens, players: int, profiles: int) -> Floats:
    """[profiles * players]"""
    payoffs = tokens.numbers(range(tokens.at, len(tokens.words) - 1))
    _require_count(tokens, tokens.at, profiles * players, f"payoffs ({players} for each strategy profile)")
    return payoffs


def _outcome_form(tokens: Tokens, players: int, profiles: int) -> Floats:
    """[profiles * players]"""
    positions: list[int] = []
    while not tokens.accept("}"):
        tokens.expect("{", "'{' before an outcome, or '}' after the last")
        tokens.optional_string()
        positions.extend(tokens.payoffs(players))
    outcomes = np.concatenate((np.zeros(players), tokens.numbers(positions))).reshape(-1, players)
    start, chosen = tokens.at, []
    for at in range(start, len(tokens.words) - 1):
        chosen.append(tokens.natural("an outcome's number"))
        if chosen[-1] >= len(outcomes):
            raise tokens.error(f"There is no outcome {chosen[-1]}: the file lists {len(outcomes) - 1}.", at)
    _require_count(tokens, start, profiles, "outcome numbers (one for each strategy profile)")
    return outcomes[chosen].ravel()


def _require_count(tokens: Tokens, start: int, wanted: int, what: str) -> None:
    found = len(tokens.words) - 1 - start
    if found != wanted:
        message = f"The game needs {wanted:,} {what}, but the file has {found:,}."
        raise tokens.error(message, start + min(found, wanted))
