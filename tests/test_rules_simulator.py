"""Episodes of rules, checked against their trees and against OpenSpiel's own play."""

import gc
import os
import subprocess
import sys
import tracemalloc
from functools import cache

import numpy as np
import pytest
from test_openspiel_games import without
from test_python_games import ROOT, Kuhn, Moves, variant

from counterplay import CHANCE, END, JOINT, Rules
from counterplay.core.errors import GameError, SimulationError
from counterplay.exact.build import build_tree
from counterplay.exact.observations import observe_infosets
from counterplay.exact.sequence_form import appraise, plan_of, uniform
from counterplay.games.builtin import GAMES
from counterplay.games.loading import load_game
from counterplay.simulation.rules_simulator import RulesSimulator, seats_of


class Tolls(Rules):
    """Chance picks a turn, a move by two of the three players, or the end. Every step pays."""

    players, moves = 3, 3

    def initial(self):
        return np.zeros((1, 2), dtype=np.int64)  # The phase, and what the last step paid.

    def turn(self, states):
        return np.array([CHANCE, 1, JOINT, END])[states[:, 0]]

    def active(self, states):
        return np.tile([True, False, True], (len(states), 1))

    def legal(self, states, players):
        return np.ones((len(states), 2), dtype=bool)

    def key(self, states, players):
        return states

    def chance(self, states):
        return np.tile([0.5, 0.3, 0.2], (len(states), 1))

    def step(self, states, moves):
        return np.column_stack((np.where(states[:, 0] == 0, moves + 1, 2), moves + 3 * states[:, 0]))

    def joint_step(self, states, actions):
        return np.column_stack((np.full(len(states), 3), actions @ [1, 2, 5]))

    def rewards(self, states, successors):
        return successors[:, 1:] * [1.0, -2.0, 0.0]

    def payoffs(self, states):
        return states[:, 1:] * [0.0, 1.0, 3.0]


class ObservedKuhn(Kuhn):
    all_actions = ("p", "never", "b")

    def observation(self, state, player):
        view = self.view(state, player).ljust(3)
        return [[letter == symbol for symbol in "JQKpb"] for letter in view]


class Lookalikes(Moves):
    """Bob's two views have one name."""

    def view(self, state, player):
        return 1 if state == ("a",) else "1"


class Wander:
    """No two episodes share their later views."""

    players = 1

    def start(self):
        return ()

    def turn(self, state):
        return END if len(state) == 8 else 0

    def actions(self, state, player):
        return range(10)

    def play(self, state, move):
        return (*state, move)

    def view(self, state, player):
        return state

    def observation(self, state, player):
        return [len(state)]

    def payoffs(self, state):
        return [sum(state)]


def rules_of(game):
    if str(game).startswith("openspiel"):
        pytest.importorskip("pyspiel")
    return load_game(game).rules


@cache
def tree_of(game):
    return build_tree(rules_of(game))


def frames(simulator, count, seed=0):
    """The frames of uniform play."""
    rng = np.random.default_rng(seed)
    yield (frame := simulator.reset(count, rng))
    while any(len(views.episodes) for views in frame.decisions):
        scores = [views.legal * (1 + rng.random(views.legal.shape)) for views in frame.decisions]
        yield (frame := simulator.step([own.argmax(axis=1) for own in scores]))


def returns(simulator, count, seed=0):
    return sum(frame.rewards for frame in frames(simulator, count, seed))


SMALLER = {
    "large_kuhn": "large_kuhn(stack=8)",
    "dummy_leduc": "dummy_leduc(ranks=2)",
    "liars_dice": "liars_dice(sides=4)",
    "oshi_zumo": "oshi_zumo(horizon=3)",
    "blotto": "blotto(forces=5, opponent_forces=6)",
    "pursuit_evasion": "pursuit_evasion(size=3, horizon=3)",
}
WITH_TREES = [
    *(SMALLER.get(name, name) for name in GAMES),
    "kuhn(players=3)",
    "goofspiel(cards=3, bids=open, prizes=random)",
    Tolls,
    Kuhn,
    ObservedKuhn,
    Lookalikes,
    f"{ROOT}/examples/smuggler.py:Smuggler",
    "openspiel:kuhn_poker(players=3)",
    "openspiel:goofspiel(num_cards=3,imp_info=True)",
    "openspiel:cliff_walking(height=3,width=3,horizon=4)",
]


@pytest.mark.parametrize("game", WITH_TREES)
def test_uniform_play_earns_the_trees_values(game):
    tree, simulator = tree_of(game), RulesSimulator(rules_of(game))
    paid = returns(simulator, 3000 if simulator.stepwise else 50_000)
    errors = paid.mean(axis=0) - appraise(tree, plan_of(tree, uniform(tree))).values
    assert (np.abs(errors) <= 4 * paid.std(axis=0) / np.sqrt(len(paid))).all()


@pytest.mark.parametrize("game", [game for game in WITH_TREES if game is not Lookalikes])
def test_episodes_show_what_the_tree_shows(game):
    tree, simulator = tree_of(game), RulesSimulator(rules_of(game))
    assert seats_of(tree.rules) == simulator.seats
    seen = observe_infosets(tree)
    rows = [{name: row for row, name in enumerate(own)} for own in tree.names.infosets]
    for frame in frames(simulator, 60):
        for player, views in enumerate(frame.decisions):
            assert (np.diff(views.episodes) > 0).all()
            some = type(views)(*(part[::2] for part in views))
            for view, observation, legal in zip(simulator.describe(player, some), *some[1:], strict=True):
                row = rows[player][view.infoset]
                infoset = tree.infoset_start[player] + row
                assert view.actions == tree.names.actions[player][row]
                assert np.array_equal(observation, seen[player][row])
                assert np.array_equal(legal.nonzero()[0], tree.action[slice(*tree.first[infoset:][:2])])


@pytest.mark.parametrize("game", ["leduc", Tolls, Kuhn, "openspiel:pig(winscore=8)", "openspiel:negotiation"])
def test_episodes_depend_on_the_seed_alone(game):
    def record(simulator, seed):
        return [
            (frame.rewards.tolist(), [views.observation.tobytes() for views in frame.decisions])
            for frame in frames(simulator, 20, seed)
        ]

    used = RulesSimulator(rules_of(game))
    assert record(used, 1) != record(used, 2) == record(RulesSimulator(rules_of(game)), 2)


# Observations


def test_sets_of_one_name_are_observed_apart_and_an_idle_player_has_none(tmp_path):
    path = tmp_path / "twins.efg"
    path.write_text(
        'EFG 2 R "" { "A" "B" }\n'
        'p "" 1 1 "same" { "l" "r" } 0\np "" 1 2 "same" { "x" } 0\nt "" 1 "" { 1, 0 }\nt "" 2 "" { 0, 1 }\n'
    )
    first, second = observe_infosets(tree_of(path))
    assert (first[0] != first[1]).any()
    assert second.shape == (0, first.shape[1])
    one, other = observe_infosets(tree_of(Lookalikes))[1]
    assert (one != other).any()


def test_hashed_views_share_the_words_that_stand_in_the_same_place():
    def seen(view):
        return observe_infosets(build_tree(rules_of(variant(Moves, view=lambda *_: view))))[0][0]

    base, near, turned = map(seen, ["a b c d e f g h", "a b c d e f g z", "h g f e d c b a"])
    assert np.square(base - near).sum() < np.square(base - turned).sum() / 3


def test_hashed_views_are_alike_in_every_process():
    script = (
        "from test_rules_simulator import *\n"
        "game = variant(Moves, view=lambda self, state, player: {'x', 'y', 'z', len(state)})\n"
        "print(next(frames(RulesSimulator(rules_of(game)), 1)).decisions[0].observation.tolist())"
    )
    run = [sys.executable, "-c", script]
    one, other = (
        subprocess.check_output(run, cwd=ROOT / "tests", env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    )
    assert one == other


@pytest.mark.parametrize(
    "game",
    [
        "leduc(players=10, ranks=1000)",
        "large_kuhn(stack=1000, ranks=1000, raises=100)",
        "liars_dice(sides=22)",
        "goofspiel(cards=64, bids=open, prizes=random)",
        "oshi_zumo(coins=127, size=100, horizon=127)",
        "blotto(forces=127, fields=100)",
        "pursuit_evasion(size=100, horizon=100)",
    ],
)
def test_large_games_have_compact_observations(game):
    simulator = RulesSimulator(rules_of(game))
    assert simulator.seats[0].features < 1000
    assert not returns(simulator, 5).sum(axis=1).round(9).any()


def test_the_action_head_ignores_the_size_of_the_deck():
    assert seats_of(rules_of("leduc(ranks=13)"))[0].actions == 3


def test_a_class_may_number_its_actions_and_give_its_own_features():
    simulator = RulesSimulator(rules_of(variant(ObservedKuhn, perfect_recall=False)))
    views = next(frames(simulator, 1)).decisions[0]
    assert (views.legal.tolist(), views.observation.shape) == ([[True, False, True]], (1, 15))
    assert simulator.describe(0, views)[0].actions == ("p", "b")
    assert not simulator.perfect_recall


# OpenSpiel


@pytest.mark.parametrize(("spec", "axes"), [("othello", (1, 2, 0)), ("chess", (1, 2, 0)), ("2048", None)])
def test_large_boards_become_pictures(spec, axes):
    rules = rules_of(f"openspiel:{spec}")
    simulator = RulesSimulator(rules)
    assert not simulator.perfect_recall
    if axes is None:
        assert simulator.seats[0].image is None
        return
    state = rules.game.new_initial_state()
    player = state.current_player()
    board = np.reshape(state.observation_tensor(player), rules.game.observation_tensor_shape()).transpose(
        axes
    )
    seen = next(frames(simulator, 1)).decisions[player].observation
    assert np.array_equal(seen.reshape(simulator.seats[player].image), board.astype(np.float32))


def test_a_game_without_tensors_is_hashed():
    game = without(rules_of("openspiel:kuhn_poker").game, "information_state_tensor", "observation_tensor")
    seen = observe_infosets(build_tree(type(rules_of("openspiel:kuhn_poker"))(game)))
    assert [len(np.unique(rows, axis=0)) for rows in seen] == [6, 6]


def test_rewards_come_when_openspiel_pays_them():
    rules = rules_of("openspiel:cliff_walking(horizon=5)")
    simulator, state = RulesSimulator(rules), rules.game.new_initial_state()
    simulator.reset(1, np.random.default_rng(0))
    for action in (1, 0, 0, 3):
        state.apply_action(action)
        assert simulator.step([np.array([action])]).rewards.tolist() == [state.rewards()]
    assert state.is_terminal()


@pytest.mark.parametrize("spec", ["negotiation", "bridge_uncontested_bidding"])
def test_a_game_that_samples_by_itself_deals_each_episode_anew(spec):
    simulator = RulesSimulator(rules_of(f"openspiel:{spec}"))
    deals = [next(frames(simulator, 10, seed)).decisions[0].observation for seed in (0, 1)]
    assert len(np.unique(np.concatenate(deals), axis=0)) > 15


@pytest.mark.parametrize("game", [Wander, "openspiel:phantom_ttt", "openspiel:catch(rows=9,columns=50)"])
def test_memory_does_not_grow_with_the_episodes_played(game):
    simulator, held = RulesSimulator(rules_of(game)), []
    tracemalloc.start()
    try:
        for seed in range(12):
            for frame in frames(simulator, 30, seed):
                simulator.describe(0, frame.decisions[0])
            if seed in (1, 11):
                gc.collect()
                held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert held[1] < held[0] + 50_000


# Errors


def constant(*row):
    return lambda self, states, *_: np.tile(row, (len(states), 1))


def rarely_wide():
    """One history in a million has a far wider choice."""

    def actions(self, state, player):
        return range(50 if state == (0,) * 6 else 10)

    return variant(Wander, actions=actions)


@pytest.mark.parametrize(
    ("base", "members", "words"),
    [
        (Tolls, {"chance": constant(0.5, 0.4)}, r"sum to 1, but are \(0.5, 0.4\)"),
        (Tolls, {"chance": constant(1.5, -0.5)}, "non-negative"),
        (Tolls, {"chance": constant(np.nan, 1)}, "sum nan"),
        (Tolls, {"payoffs": constant(0, np.inf, 0)}, "must be finite.*inf"),
        (Tolls, {"rewards": constant(0, np.nan, 0)}, "must be finite.*nan"),
        (Tolls, {"payoffs": constant(1)}, r"payoffs\(\) gave an array of shape"),
        (Tolls, {"legal": constant(False, False)}, "no legal move for Player 0 in information set '2 1'"),
        (Tolls, {"legal": constant(True, True, True, True)}, "action number 3.*sized for 3"),
        (Tolls, {"active": constant(False, False, False)}, "names no player"),
        (Tolls, {"observe": constant(np.nan)}, "Observations must be finite"),
        (Tolls, {"observe": lambda self, states, players: np.eye(len(states))}, r"observe\(\) gave"),
        (Tolls, {"turn": lambda self, states: np.full(len(states), 3)}, "a player from 0 to 2"),
        (Tolls, {"joint_step": lambda *_: 1 / 0}, "ZeroDivisionError.*test_rules_simulator.py"),
        (Tolls, {"turn": lambda self, states: np.full(len(states), CHANCE)}, "10,000 chance moves"),
        (Moves, {"payoffs": lambda *_: 1 / 0}, r"(?s)payoffs\(\).*ZeroDivisionError.*Ann: . > Bob"),
        (Moves, {"observation": lambda self, state, player: [0] * (1 + player)}, "2 numbers, but 1"),
        (Moves, {"observation": lambda *_: "text"}, r"observation\(\).*finite numbers"),
        (Moves, {"all_actions": ["a", "b", "x"]}, "'y', which is not in all_actions"),
        (Moves, {"actions": lambda self, state, player: state or ["a", "b"]}, "in another history"),
    ],
)
def test_a_broken_game_gives_one_clear_error(base, members, words):
    with pytest.raises(SimulationError, match=words):
        returns(RulesSimulator(rules_of(variant(base, **members))), 20)


@pytest.mark.parametrize("listed", ["ab", ["a", "a"], lambda self: 1 / 0])
def test_all_actions_must_be_a_list_of_different_actions(listed):
    with pytest.raises(GameError, match=r"Variant\.all_actions"):
        rules_of(variant(Moves, all_actions=listed))


@pytest.mark.parametrize(
    ("actions", "words"),
    [
        (
            [1, 0],
            r"Action 0 is illegal for Player 0 in information set '[JQK]'. The legal actions are \[1, 2\]",
        ),
        ([4, 1], "Action 4 is illegal"),
        ([1, -1], "Action -1 is illegal"),
        ([1], r"have \[2, 0\] decisions, but took \[1, 0\]"),
    ],
)
def test_an_illegal_action_is_refused(actions, words):
    simulator = RulesSimulator(rules_of("kuhn"))
    simulator.reset(2, np.random.default_rng(0))
    with pytest.raises(SimulationError, match=words):
        simulator.step([np.array(actions), np.zeros(0, dtype=int)])


def test_a_choice_wider_than_random_play_found_asks_for_all_actions():
    simulator = RulesSimulator(rules_of(rarely_wide()))
    simulator.reset(1, np.random.default_rng(0))
    for _ in range(5):
        simulator.step([np.array([0])])
    with pytest.raises(SimulationError, match=r"sized for 20 actions.*all_actions"):
        simulator.step([np.array([0])])
    with pytest.raises(GameError, match="sized for 1 actions"):
        observe_infosets(build_tree(variant(Tolls, actions=1)))
