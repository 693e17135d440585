"""An ordinary Python class, which handles one state at a time, as batched rules."""

import copy
from collections import ChainMap
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias, cast

from counterplay.core.arrays import States
from counterplay.core.errors import GameError
from counterplay.core.names import history_text
from counterplay.core.rules import CHANCE
from counterplay.games.adapters import contract, values
from counterplay.games.adapters.contract import BadAnswer
from counterplay.games.adapters.stepwise import Position, StepwiseRules

# The moves so far, as a linked list: the trail before the last move, who made that move, and what it was.
Trail: TypeAlias = "tuple[Trail, int | tuple[int, ...], Any] | None"


class _Infoset(NamedTuple):
    name: str
    # [action] Numbered within this set, so that masks stay narrow however many actions the game has.
    actions: list[Hashable]
    listed: tuple[Hashable, ...]  # as the game first gave them


class _Offer(NamedTuple):
    infoset: int
    actions: Sequence[int]


class _Deal(NamedTuple):
    outcomes: list[Hashable]
    odds: list[float]


class PythonGame(StepwiseRules[_Infoset]):
    """A game with `players`, start(), turn(), actions(), play(), payoffs(), view() and perhaps chances().

    A position's `past` is its trail, and its `offers` are a `_Deal`, or an `_Offer` for each mover. They
    are found as soon as it is reached, so that `moves` has grown to fit before a batch is sized by it.
    """

    def __init__(self, game: object) -> None:
        contract.require_methods(game)
        self.game = cast(Any, game)
        self._names = contract.player_names(game)
        super().__init__(len(self._names), moves=1)
        # What the copies of a state share, by id: a copy of one of these would no longer equal it.
        self._constants: dict[int, Any] = {}
        try:
            state = contract.read_state(self.game.start())
        except Exception as error:
            raise GameError(f"{contract.complaint(game, 'start', error)}.") from error
        if state is not game:
            self._constants[id(game)] = game
        self._root = self._position(state, None)

    def player_name(self, player: int) -> str:
        return self._names[player] or super().player_name(player)

    def infoset_name(self, player: int, key: Sequence[int]) -> str:
        return self._labels[key[0]].name

    def action_name(self, player: int, key: Sequence[int], action: int) -> str:
        return values.name_of(self._labels[key[0]].actions[action])

    def outcome_name(self, state: States, outcome: int) -> str:
        return values.name_of(state[0].offers.outcomes[outcome])

    def _start(self) -> Position:
        return self._root

    def _actions(self, position: Position, player: int) -> Sequence[int]:
        return position.offers[player].actions

    def _infoset(self, position: Position, player: int) -> int:
        return position.offers[player].infoset

    def _chances(self, position: Position) -> tuple[Sequence[int], Sequence[float]]:
        return range(len(position.offers.odds)), position.offers.odds

    def _after(self, position: Position, move: int) -> Position:
        if position.turn == CHANCE:
            return self._play(position, CHANCE, position.offers.outcomes[move])
        return self._play(position, position.turn, self._action(position, position.turn, move))

    def _after_joint(self, position: Position, actions: list[int]) -> Position:
        movers = tuple(position.offers)
        return self._play(position, movers, tuple([self._action(position, p, actions[p]) for p in movers]))

    def _payoffs(self, position: Position) -> Sequence[float]:
        try:
            return contract.read_payoffs(self.game.payoffs(position.state), self.players)
        except Exception as error:
            raise self._fault("payoffs", error, position.past) from error

    def _action(self, position: Position, player: int, number: int) -> Hashable:
        return self._labels[position.offers[player].infoset].actions[number]

    def _play(self, position: Position, who: int | tuple[int, ...], move: Hashable) -> Position:
        trail = (position.past, who, move)
        try:
            state = contract.read_state(self.game.play(self._expendable(position.state), move))
        except Exception as error:
            raise self._fault("play", error, trail) from error
        return self._position(state, trail)

    def _expendable(self, state: object) -> object:
        """A state that play() may change without changing any other history."""
        if values.is_immutable(state):
            return state
        shared = self._constants
        memo: Any = shared.copy() if len(shared) < 1000 else ChainMap({}, shared)
        try:
            return copy.deepcopy(state, memo)
        except Exception as error:
            raise BadAnswer(f"is given a copy of the state, but copy.deepcopy() failed: {error}") from error

    def _position(self, state: object, trail: Trail) -> Position:
        try:
            turn, movers = contract.read_turn(self.game.turn(state), self.players)
            if turn == CHANCE and not callable(getattr(self.game, "chances", None)):
                lacking = contract.lacking(self.game, "chances", "chances(state)")
                raise BadAnswer(f"returned CHANCE, but the game lacks {lacking}")
        except Exception as error:
            raise self._fault("turn", error, trail) from error
        if turn == CHANCE:
            return Position(state, turn, trail, self._deal(state, trail))
        return Position(state, turn, trail, {player: self._offer(state, player, trail) for player in movers})

    def _deal(self, state: object, trail: Trail) -> _Deal:
        try:
            odds = contract.read_chances(self.game.chances(state))
            outcomes = self._admit(odds)
        except Exception as error:
            raise self._fault("chances", error, trail) from error
        return _Deal(outcomes, [odds[outcome] for outcome in outcomes])

    def _offer(self, state: object, player: int, trail: Trail) -> _Offer:
        method = "view"
        try:
            view = self.game.view(state, player)
            content, number = self._find(player, view)
            name = values.name_of(view) if number is None else ""
            method = "actions"
            listed = contract.read_actions(self.game.actions(state, player))
            if number is None:
                number = self._new_infoset(player, content, _Infoset(name, self._admit(listed), listed))
            infoset = self._labels[number]
            return _Offer(
                number, range(len(listed)) if listed == infoset.listed else self._match(infoset, listed)
            )
        except Exception as error:
            raise self._fault(method, error, trail) from error

    def _find(self, player: int, view: Any) -> tuple[Hashable, int | None]:
        """A view as a dictionary key, and the number of its information set if it was met before."""
        known = self._infosets[player]
        try:
            return view, known[view]
        except (KeyError, TypeError):
            pass
        try:
            content = values.frozen(view)
        except values.Incomparable as error:
            raise BadAnswer(
                f"returned a view that holds {error}, so histories that look alike to the player could not "
                "be matched. Use strings, numbers, tuples, enums or frozen dataclasses"
            ) from None
        return content, known.get(content)

    def _match(self, infoset: _Infoset, listed: Iterable[Hashable]) -> list[int]:
        """The numbers of actions in any order. A stranger gets a new one, which the builder reports."""
        numbers = {action: number for number, action in enumerate(infoset.actions)}
        if strangers := [action for action in listed if action not in numbers]:
            names = set(map(values.name_of, infoset.actions))
            for action in values.in_order(strangers):
                if (name := values.name_of(action)) in names:
                    raise BadAnswer(
                        f"returned the action {name!r}, which does not equal the one of that name in another "
                        f"history of the information set {infoset.name!r}. Actions must compare by value"
                    )
                numbers[action] = len(infoset.actions)
                infoset.actions.append(action)
            self.moves = max(self.moves, len(numbers))
        return [numbers[action] for action in listed]

    def _admit(self, moves: Iterable[Hashable]) -> list[Hashable]:
        """New moves, sorted, since the game's own order may come from a set and differ between runs."""
        ordered = values.in_order(list(moves))
        self.moves = max(self.moves, len(ordered))
        self._constants.update({id(move): move for move in ordered if values.compares_by_identity(move)})
        return ordered

    def _fault(self, method: str, error: Exception, trail: Trail) -> GameError:
        words: list[str] = []
        while trail is not None:
            trail, who, move = trail
            made = zip(who, move, strict=True) if isinstance(who, tuple) else [(who, move)]
            words += reversed(
                [f"{'chance' if p == CHANCE else self.player_name(p)}: {values.name_of(m)}" for p, m in made]
            )
        history = history_text(words[::-1])
        return GameError(f"{contract.complaint(self.game, method, error)}.\n  The history is {history}.")
