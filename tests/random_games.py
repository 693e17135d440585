"""Random small games with perfect recall, and answers about them found by brute force."""

import itertools
import random

from counterplay import CHANCE, END


class RandomGame:
    """Each move is seen in full, in part or not at all by each other player. Its mover remembers it.

    A state is (history, what each player has seen). Everything else is drawn from a hash of those.
    """

    def __init__(self, seed, players=2, depth=4, constant_sum=True, width=3):
        self.seed, self.players, self.depth = seed, players, depth
        self.constant_sum, self.width = constant_sum, width

    def _random(self, *about):
        return random.Random(repr((self.seed, about)))

    def start(self):
        return (), ((),) * self.players

    def turn(self, state):
        history = state[0]
        if len(history) == self.depth or (len(history) > 1 and self._random("end", history).random() < 0.15):
            return END
        order = self._random("order", len(history))
        return CHANCE if order.random() < 0.2 else (len(history) + self.seed) % self.players

    def actions(self, state, player):
        return list(range(self._random("width", state[1][player]).choice([1, 2, 2, self.width])))

    def chances(self, state):
        weights = [self._random("odds", state[0], outcome).randint(1, 5) for outcome in range(2)]
        return {outcome: weight / sum(weights) for outcome, weight in enumerate(weights)}

    def play(self, state, move):
        history, seen = state
        mover = self.turn(state)
        sights = [
            move
            if player == mover
            else move % self._random("sight", len(history), player).choice([1, 1, 2, 9])
            for player in range(self.players)
        ]
        return (*history, move), tuple((*own, sight) for own, sight in zip(seen, sights, strict=True))

    def view(self, state, player):
        return str(state[1][player])

    def payoffs(self, state):
        draw = self._random("payoffs", state[0])
        payoffs = [draw.randint(-5, 5) for _ in range(self.players)]  # Small integers, so ties are common.
        if self.constant_sum:
            payoffs[-1] = self.seed % 3 - sum(payoffs[:-1])
        return payoffs


def decisions(game, state=None, found=None):
    """[player] {view: actions}"""
    state, found = state or game.start(), found or [{} for _ in range(game.players)]
    turn = game.turn(state)
    if turn != END:
        moves = game.chances(state) if turn == CHANCE else game.actions(state, turn)
        if turn != CHANCE:
            found[turn][game.view(state, turn)] = moves
        for move in moves:
            decisions(game, game.play(state, move), found)
    return found


def random_policy(game, seed):
    draw = random.Random(seed)

    def mixture(actions):
        weights = [draw.choice([0, 1, 2, 5]) for _ in actions]
        weights[draw.randrange(len(actions))] += 1
        return {str(action): weight / sum(weights) for action, weight in zip(actions, weights, strict=True)}

    return [{view: mixture(actions) for view, actions in own.items()} for own in decisions(game)]


def value(game, policy, player, state=None):
    state = state or game.start()
    turn = game.turn(state)
    if turn == END:
        return game.payoffs(state)[player]
    odds = game.chances(state) if turn == CHANCE else policy[turn][game.view(state, turn)]
    return sum(p * value(game, policy, player, game.play(state, int(move))) for move, p in odds.items() if p)


def best_value(game, policy, player):
    """The most that any pure strategy earns, found by trying them all."""
    own = decisions(game)[player]
    pure = (
        {view: {action: 1} for view, action in zip(own, choice, strict=True)}
        for choice in itertools.product(*own.values())
    )
    return max(value(game, [*policy[:player], strategy, *policy[player + 1 :]], player) for strategy in pure)
