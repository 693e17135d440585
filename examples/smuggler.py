"""A smuggler crosses a border with a secret load; an inspector sees only which road the lorry takes."""

from counterplay import CHANCE, END

WORTH = {"turnips": 0, "tobacco": 2, "diamonds": 5}
DETOUR = 1  # what the mountain road costs the smuggler
APOLOGY = 3  # what the inspector pays for searching turnips


class Smuggler:
    players = ("Smuggler", "Inspector")

    def start(self):
        return ()  # A state is the moves so far: the load, the road, the inspector's choice.

    def turn(self, state):
        return (CHANCE, 0, 1, END)[len(state)]

    def chances(self, state):
        return {"turnips": 0.5, "tobacco": 0.3, "diamonds": 0.2}

    def actions(self, state, player):
        return ["highway", "mountain"] if player == 0 else ["search", "wave on"]

    def play(self, state, move):
        return (*state, move)

    def view(self, state, player):
        return f"carrying {state[0]}" if player == 0 else f"a lorry on the {state[1]} road"

    def payoffs(self, state):
        load, road, choice = state
        gain = WORTH[load]
        if choice == "search":
            # The mountain post has no scanner, so it finds contraband only half the time.
            gain = APOLOGY if load == "turnips" else -gain if road == "highway" else 0
        gain -= DETOUR if road == "mountain" else 0
        return gain, -gain
