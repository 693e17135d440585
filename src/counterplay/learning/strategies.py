"""Strategies that a network or a user's function plays, and how strategies are stored."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from counterplay.core.arrays import Bools, Features, Floats, Ints
from counterplay.core.choices import choice_row
from counterplay.core.errors import Unstorable
from counterplay.core.policy import View
from counterplay.core.simulator import Views
from counterplay.core.solver import State
from counterplay.core.strategy import Actor, Describe, Mixture, Strategy, Uniform, draw
from counterplay.core.user_code import blamed_on
from counterplay.learning.networks import Network
from counterplay.simulation.memory import Memory


@dataclass(frozen=True, eq=False)
class Neural(Strategy):
    network: Network
    weights: Features
    greedy: bool  # The outputs are values, of which the best is played; otherwise they are logits.
    epsilon: float = 0.0  # The share of play that is uniform.

    def probabilities(self, inputs: Features, legal: Bools) -> Floats:
        outputs = np.where(legal, self.network.forward(self.weights, inputs), -np.inf).astype(np.float64)
        if self.greedy:
            shares = (np.arange(legal.shape[1]) == outputs.argmax(axis=1)[:, None]).astype(np.float64)
        else:
            shares = np.exp(outputs - outputs.max(axis=1, keepdims=True))
            shares /= shares.sum(axis=1, keepdims=True)
        if self.epsilon:
            shares += self.epsilon * (legal / legal.sum(axis=1, keepdims=True) - shares)
        return shares

    def start(self, count: int, rng: np.random.Generator) -> Actor:
        memory = Memory(self.network.seat, self.network.memory, count)

        def act(views: Views, _: Describe) -> Ints:
            inputs = memory.inputs(views)
            actions = draw(self.probabilities(inputs, views.legal), rng)
            memory.add(views, inputs, actions)
            return actions

        return act


@dataclass(frozen=True, eq=False)
class Scripted(Strategy):
    """A user's function, from a view to an action or to {action: probability}."""

    function: Callable[[View], Any]

    def row(self, view: View) -> list[float]:
        """The probability of each of the view's actions."""
        place = f"player {view.player}'s decision" + (
            f" {view.infoset!r}" if view.infoset is not None else ""
        )
        with blamed_on(f"At {place}, the policy"):
            return choice_row(self.function(view), view.actions, place)

    def start(self, count: int, rng: np.random.Generator) -> Actor:
        def act(views: Views, describe: Describe) -> Ints:
            shares = np.zeros(views.legal.shape)
            shares[views.legal] = [share for view in describe(views) for share in self.row(view)]
            return draw(shares, rng)

        return act


@dataclass(frozen=True, eq=False)
class Planned(Strategy):
    """Any strategy, flattened on a tree: a plan over the player's empty sequence and then its others."""

    plan: Floats

    def start(self, count: int, rng: np.random.Generator) -> Actor:
        raise TypeError("A plan is played on its tree, and not in a simulator.")


def trembling(strategy: Strategy, share: float) -> Strategy:
    """The strategy, with its networks playing uniformly at a share of their decisions."""
    if not share:
        return strategy
    if isinstance(strategy, Mixture):
        return Mixture([trembling(member, share) for member in strategy.members], strategy.weights)
    return replace(strategy, epsilon=share) if isinstance(strategy, Neural) else strategy


def strategy_state(strategy: Strategy) -> State:
    match strategy:
        case Uniform():
            return {"kind": "uniform"}
        case Planned():
            return {"kind": "plan", "plan": strategy.plan}
        case Neural():
            return {**vars(strategy), "kind": "neural", "network": asdict(strategy.network)}
        case Mixture():
            members = [strategy_state(member) for member in strategy.members]
            return {"kind": "mixture", "members": members, "weights": strategy.weights}
    raise Unstorable("The oracle's policies are Python functions, which a run cannot store without a tree.")


def strategy_from(state: State) -> Strategy:
    match state["kind"]:
        case "plan":
            return Planned(state["plan"])
        case "neural":
            image = state["network"]["image"]
            network = Network(**state["network"] | {"image": image and tuple(image)})
            return Neural(network, state["weights"], state["greedy"], state["epsilon"])
        case "mixture":
            return Mixture([strategy_from(member) for member in state["members"]], state["weights"])
    return Uniform()
