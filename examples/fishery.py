"""Two boats share a lake. Each day they choose how hard to fish, and what they leave breeds overnight."""

import random

SHARE = {"rest": 0.0, "line": 0.1, "net": 0.4}  # of the stock that a boat lands
DAYS = 8


class Fishery:
    players = ("North", "South")
    actions = ("rest", "line", "net")

    def reset(self, seed):
        self.rng = random.Random(seed)
        self.day, self.stock = 0, self.rng.uniform(0.5, 1.0)
        self.mending = set()
        return self.observations()

    def legal(self, player):
        return ("rest", "line") if player in self.mending else self.actions

    def step(self, actions):
        catch = {player: SHARE[action] * self.stock for player, action in actions.items()}
        self.mending = {player for player, action in actions.items() if action == "net"}
        self.stock = min(1.0, (self.stock - sum(catch.values())) * self.rng.uniform(1.1, 1.5))
        self.day += 1
        return self.observations(), catch, self.day == DAYS

    def observations(self):
        return {player: [self.stock, self.day / DAYS, player in self.mending] for player in self.players}
