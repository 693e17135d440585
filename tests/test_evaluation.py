"""Values, best responses and NashConv, against brute force and OpenSpiel."""

import json

import numpy as np
import pyspiel
import pytest
import random_games
from open_spiel.python import policy as spiel_policy
from open_spiel.python.algorithms import exploitability
from random_games import RandomGame

import counterplay
from counterplay import END, CounterplayError
from counterplay.analysis.tabulation import tabulate
from counterplay.exact import sequence_form
from counterplay.exact.build import build_tree
from counterplay.games.loading import load_game


@pytest.mark.parametrize("players", [1, 2, 3, 4])
@pytest.mark.parametrize("seed", range(12))
def test_values_and_gains_match_brute_force(seed, players):
    game = RandomGame(seed, players, depth=3 if players == 1 else 4, constant_sum=False)
    policy = random_games.random_policy(game, seed)
    evaluation = counterplay.evaluate(game, policy)
    values = [random_games.value(game, policy, player) for player in range(players)]
    best = [random_games.best_value(game, policy, player) for player in range(players)]
    assert evaluation.values == pytest.approx(values, abs=1e-12)
    assert evaluation.gains == pytest.approx(np.subtract(best, values), abs=1e-12)

    tree = build_tree(load_game(game).rules)
    behaviour = tabulate(tree, policy)
    worth = sequence_form.appraise(tree, sequence_form.plan_of(tree, behaviour)).worth
    response = sequence_form.behaviour_of(tree, sequence_form.best_response(tree, worth) * 1.0)
    for player in range(players):
        deviation = behaviour.copy()
        deviation[tree.sequences_of(player)] = response[tree.sequences_of(player)]
        assert sequence_form.values_by_history(tree, deviation)[player] == pytest.approx(
            best[player], abs=1e-12
        )


@pytest.mark.parametrize(
    ("name", "method", "iterations"),
    [
        ("kuhn_poker", "cfr", 7),
        ("kuhn_poker(players=3)", "auto", 20),
        ("leduc_poker", "pdo", 300),
        ("leduc_poker", "lp", 1),
        ("liars_dice(dice_sides=4)", "mccfr", 500),
        ("sheriff(num_rounds=2)", "dcfr", 30),
        ("turn_based_simultaneous_game(game=goofspiel(num_cards=4,imp_info=True))", "do", 5),
    ],
)
def test_openspiel_agrees_on_exported_policies(tmp_path, name, method, iterations):
    result = counterplay.solve(f"openspiel:{name}", method, iterations=iterations)
    tables = json.loads(counterplay.export(result, tmp_path / "policy.json").read_text())["players"]
    game = pyspiel.load_game(name)
    theirs = spiel_policy.TabularPolicy(game)
    for table in tables:
        for infoset, choices in table.items():
            row = theirs.policy_for_key(infoset)
            for action, probability in choices.items():
                row[int(action)] = probability
    assert result.nash_conv == pytest.approx(exploitability.nash_conv(game, theirs), abs=1e-9)


def test_head_to_head_matches_brute_force():
    game = RandomGame(5, players=3, constant_sum=False)
    ours, theirs = (random_games.random_policy(game, seed) for seed in (1, 2))
    expected = [random_games.value(game, [*theirs[:p], ours[p], *theirs[p + 1 :]], p) for p in range(3)]
    assert counterplay.evaluate(game, ours, against=theirs).against == pytest.approx(expected)


def test_a_function_is_a_policy():
    always_bet = lambda view: view.actions[-1]  # noqa: E731
    evaluation = counterplay.evaluate("kuhn", always_bet)
    assert evaluation.values == pytest.approx([0, 0])
    assert evaluation.nash_conv == pytest.approx(2 / 3)


def test_a_bot_takes_parameters_and_may_list_probabilities(tmp_path):
    (tmp_path / "bot.py").write_text("def bot(view, bold=0.0):\n    return [1 - bold, bold]\n")
    assert counterplay.evaluate("kuhn", f"{tmp_path}/bot.py:bot(bold=0.5)").nash_conv == pytest.approx(
        11 / 12
    )
    with pytest.raises(CounterplayError, match="unexpected keyword argument 'x'"):
        counterplay.evaluate("kuhn", f"{tmp_path}/bot.py:bot(x=1)")


class Corridor:
    """Far deeper than Python's recursion limit: each step on earns 1, and the player may stop at any."""

    players = 2

    def __init__(self, length):
        self.length = length

    def start(self):
        return 0, False

    def turn(self, state):
        return END if state[1] or state[0] == self.length else 0

    def actions(self, state, player):
        return ["on", "stop"]

    def play(self, state, move):
        return state[0] + (move == "on"), move == "stop"

    def view(self, state, player):
        return state[0]

    def payoffs(self, state):
        return state[0], -state[0]


@pytest.mark.parametrize("method", ["auto", "lp", "pdo", "do"])
def test_depth_is_no_obstacle(method):
    assert counterplay.solve(Corridor(3000), method).values == pytest.approx([3000, -3000])


def test_sampling_does_not_recurse():
    assert counterplay.solve(Corridor(3000), "mccfr", iterations=200).values[0] > 10


def test_a_game_that_never_ends_is_refused():
    with pytest.raises(CounterplayError, match="more than 10,000 moves"):
        counterplay.solve(Corridor(-1), "cfr")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tables: tables.pop(), "is for 1 players"),
        (lambda tables: tables[0].pop("K"), "says nothing of Player 0's information set 'K'"),
        (lambda tables: tables[0].update(A={"bet": 1}), "Unknown information set of Player 0 'A'"),
        (lambda tables: tables[0].update(K={"bett": 1}), "Did you mean 'bet'"),
        (lambda tables: tables[0].update(K={"bet": 0.9}), "sum to 1"),
        (lambda tables: tables[0].update(K={"bet": 1.5, "check": -0.5}), "non-negative"),
        (lambda tables: tables[0].update(K={"bet": float("nan"), "check": 1}), "non-negative"),
        (lambda tables: tables[0].update(K={"bet": "1"}), "non-negative"),
    ],
)
def test_a_policy_that_does_not_fit_is_refused(change, message):
    tables = [dict(policy) for policy in counterplay.solve("kuhn", "cfr", iterations=3).policy]
    change(tables)
    with pytest.raises(CounterplayError, match=message):
        counterplay.evaluate("kuhn", tables)


def test_a_table_may_leave_out_what_it_never_reaches():
    second = counterplay.solve("kuhn").policy[1]
    evaluation = counterplay.evaluate("kuhn", [{"J": "bet", "Q": "bet", "K": "bet"}, second])
    assert evaluation.values[0] == pytest.approx(-1 / 9, abs=1e-5)
