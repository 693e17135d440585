"""Goofspiel, the game of pure strategy."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from counterplay.core.arrays import Bools, Features, Floats, Ints, States
from counterplay.core.features import Code, joined
from counterplay.core.rules import CHANCE, END, JOINT
from counterplay.core.settings import require_range
from counterplay.games.builtin.batches import cells, zero_sum
from counterplay.games.builtin.views import PairedViews, copy_views

# A view is a row of int8 with these parts:
#   the clock: how many joint moves and draws of a prize there have been;
#   for each own card, the round (from 1) in which it was bid, or 0 while it is held;
#   for each round, the own bid less the other's, or only the sign of that if bids are hidden;
#   with random prizes, each round's prize, or 0 until it is drawn.
# The last round leaves no choice, so it is scored without being played and has no columns.
_CLOCK, _HAND = 0, 1
_RESULTS = ("tied", "won", "lost")  # by sign


class Goofspiel(PairedViews):
    """Goofspiel: bid cards at the same time for a series of prizes."""

    def __init__(
        self,
        cards: int = 4,
        bids: Literal["hidden", "open"] = "hidden",
        prizes: Literal["descending", "ascending", "random"] = "descending",
        scoring: Literal["win_loss", "point_difference"] = "win_loss",
    ) -> None:
        require_range("cards", cards, 2, 64)  # The clock runs to 2 * (cards - 1).
        self.moves = self._cards = cards
        self._open, self._random, self._win_loss = bids == "open", prizes == "random", scoring == "win_loss"
        self._margins = _HAND + cards
        self._prizes = self._margins + cards - 1
        self._turns = np.array(([CHANCE, JOINT] if self._random else [JOINT]) * (cards - 1) + [END])
        self._values = np.arange(1.0, cards + 1)
        self._order = self._values[::-1].copy() if prizes == "descending" else self._values
        self._single_code, self._series_code = Code(cards), Code(cards, uses=cards)

    def initial(self) -> States:
        return np.zeros((1, 2, self._prizes + self._random * (self._cards - 1)), dtype=np.int8)

    def turn(self, states: States) -> Ints:
        return self._turns.take(states[:, 0, _CLOCK])

    def legal(self, states: States, players: Ints) -> Bools:
        return (self.key(states, players) == 0)[:, _HAND : self._margins]

    def observe(self, states: States, players: Ints) -> Features:
        views = self.key(states, players)
        played = views[:, _CLOCK] >> 1 if self._random else views[:, _CLOCK]
        margins, drawn = views[:, self._margins : self._prizes], views[:, self._prizes :]
        lead = (np.sign(margins) * (drawn if self._random else self._order[:-1])).sum(axis=1)
        parts = [self._single_code(played + 1), margins > 0, margins < 0, lead / self._cards]
        for shown in (views, self.key(states, 1 - players)) if self._open else (views,):
            hand = shown[:, _HAND : self._margins]
            parts += [hand == 0, self._series_code(hand)]
        if self._random:
            parts += [
                self._single_code(views.take(cells(views, played, self._prizes))),
                self._series_code(drawn),
            ]
        return joined(*parts)

    def chance(self, states: States) -> Floats:
        left = self._cards - (states[:, 0, _CLOCK, None] >> 1)
        odds = (1 / left).repeat(1 + self._cards, axis=1)
        odds[np.arange(len(states))[:, None], states[:, 0, self._prizes :]] = 0
        return odds[:, 1:]

    def step(self, states: States, moves: Ints) -> States:
        after, views = copy_views(states)
        views.put(cells(views, views[:, _CLOCK] >> 1, self._prizes), (moves + 1).repeat(2))
        views[:, _CLOCK] += 1
        return after

    def joint_step(self, states: States, actions: Ints) -> States:
        after, views = copy_views(states)
        clock = views[:, _CLOCK]
        clock += 1
        rounds = clock >> 1 if self._random else clock
        own = actions.ravel()
        margins = own - actions[:, ::-1].ravel()
        views.put(cells(views, own, _HAND), rounds)
        views.put(cells(views, rounds, self._margins - 1), margins if self._open else np.sign(margins))
        return after

    def payoffs(self, states: States) -> Floats:
        # Each player still holds one card, and those two decide the last round.
        held = (states == 0)[:, :, _HAND : self._margins].reshape(-1, self._cards) @ self._values
        last = np.sign(held[::2] - held[1::2])
        results = np.sign(states[:, 0, self._margins : self._prizes], dtype=np.float64)
        if self._random:
            drawn = states[:, 0, self._prizes :]
            lead = np.einsum("ij,ij->i", results - last[:, None], drawn) + last * self._values.sum()
        else:
            lead = results @ self._order[:-1] + last * self._order[-1]
        return zero_sum(np.sign(lead) if self._win_loss else lead / 2)

    def infoset_name(self, player: int, key: Sequence[int]) -> str:
        hand = key[_HAND : self._margins]
        played = key[_CLOCK] // 2 if self._random else key[_CLOCK]
        prizes = key[self._prizes :] if self._random else self._order.tolist()
        words = []
        for done in range(played):
            bid, margin = hand.index(done + 1) + 1, key[self._margins + done]
            result = f"v {bid - margin}" if self._open else _RESULTS[margin]
            words.append(f"prize {prizes[done]:g} bid {bid} {result}")
        return ", ".join([*words, f"prize {prizes[played]:g}"])

    def action_name(self, player: int, key: Sequence[int], action: int) -> str:
        return str(action + 1)

    def outcome_name(self, state: States, outcome: int) -> str:
        return f"prize {outcome + 1}"
