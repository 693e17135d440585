"""Every method, against known values, peers, textbook implementations and the linear programme."""

import highspy
import numpy as np
import pyspiel
import pytest
import scipy.optimize
from open_spiel.python.algorithms import discounted_cfr, exploitability, fictitious_play
from public_files import EXPECTED, FOLDER
from random_games import RandomGame

import counterplay
from counterplay import CounterplayError, Notice
from counterplay.exact import threads
from counterplay.runs.methods import METHODS

LEDUC = -0.085606424078
#: The NashConv that each method must reach on small games, with the settings to reach it by.
VARIANTS = [
    (name, {}, 1e-4) for name in ("auto", "do", "dcfr", "dcfr+", "pcfr+", "pdcfr+", "pdo", "xdo", "adado")
]
VARIANTS += [
    ("lp", {"algorithm": "ipm"}, 1e-7),
    ("cfr+", {}, 1e-3),
    ("linear-cfr", {}, 1e-3),
    ("cfr", {}, 1e-2),
    ("xfp", {}, 5e-2),
    ("xodo", {}, 1e-2),
    ("mccfr", {}, 2e-2),
    ("mccfr", {"sampling": "outcome"}, 5e-2),
    ("pdo", {"inner": "pcfr+", "warm_start": False, "grow_below": 1}, 1e-4),
    ("pdo", {"inner": "cfr+", "average": "overall"}, 1e-2),
    ("pdo", {"inner": "mccfr"}, 5e-2),
    ("xdo", {"inner": "mccfr", "sampling": "external"}, 5e-2),
    ("adado", {"inner": "mccfr", "warm_start": False}, 5e-2),
    ("pdo", {"frequency": lambda window: 5 + window.number}, 1e-4),
]


@pytest.mark.parametrize(
    ("game", "value"),
    [
        ("kuhn", -1 / 18),
        ("leduc", LEDUC),
        ("dummy_leduc", LEDUC),
        ("liars_dice", -0.027131782946),
        ("liars_dice(sides=4)", 0.0625),
        ("goofspiel", 0),
        ("oshi_zumo", 0),
    ],
)
def test_known_values(game, value):
    exact, default = counterplay.solve(game, "lp"), counterplay.solve(game)
    assert exact.values == pytest.approx([value, -value], abs=1e-11)
    assert exact.nash_conv < 1e-11
    assert default.stopped == "target"
    assert default.values[0] == pytest.approx(value, abs=1e-6)


@pytest.mark.parametrize(
    ("game", "method", "expected"),
    [
        ("kuhn", "cfr", pytest.approx(0.016451955, abs=1e-9)),
        ("kuhn", "cfr+", pytest.approx(0.002388808, abs=1e-9)),
        ("leduc", "cfr", pytest.approx(0.1914, abs=1e-4)),
        ("leduc", "cfr+", pytest.approx(0.0268, rel=0.03)),
    ],
)
def test_nash_conv_after_100_iterations_is_openspiels(game, method, expected):
    assert counterplay.solve(game, method, iterations=100).nash_conv == expected


@pytest.mark.parametrize(
    ("method", "peer", "game"),
    [
        ("dcfr", discounted_cfr.DCFRSolver, "kuhn_poker"),
        ("linear-cfr", discounted_cfr.LCFRSolver, "kuhn_poker"),
        ("dcfr", discounted_cfr.DCFRSolver, "kuhn_poker(players=3)"),
    ],
)
def test_discounted_iterates_are_openspiels(method, peer, game):
    loaded = pyspiel.load_game(game)
    solver = peer(loaded)
    for _ in range(12):
        solver.evaluate_and_update_policy()
    expected = exploitability.nash_conv(loaded, solver.average_policy())
    assert counterplay.solve(loaded, method, iterations=12).nash_conv == pytest.approx(expected, abs=1e-10)


def test_fictitious_play_is_openspiels(tmp_path):
    matrix = np.random.default_rng(0).normal(size=(4, 5))  # No ties, which each breaks in its own way.
    game = pyspiel.convert_to_turn_based(pyspiel.create_matrix_game(matrix.tolist(), (-matrix).tolist()))
    solver = fictitious_play.XFPSolver(game)
    for _ in range(30):
        solver.iteration()
    expected = exploitability.nash_conv(game, solver.average_policy())
    assert counterplay.solve(matrix, "xfp", iterations=30).nash_conv == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize(
    ("method", "alpha", "gamma", "predicts"),
    [("dcfr+", 1.5, 4, False), ("pcfr+", None, 2, True), ("pdcfr+", 2.3, 5, True)],
)
def test_clipped_variants_follow_their_formulas(method, alpha, gamma, predicts):
    matrix = np.random.default_rng(1).normal(size=(5, 7))
    discount = lambda t: 1 if alpha is None else t**alpha / (t**alpha + 1)  # noqa: E731
    play = [np.full(size, 1 / size) for size in matrix.shape]
    regrets, totals = [0, 0], [0, 0]
    for t in range(1, 26):
        for player in range(2):
            utility = -play[0] @ matrix if player else matrix @ play[1]
            latest = utility - utility @ play[player]
            totals[player] = totals[player] + t**gamma * play[player]
            regrets[player] = np.maximum(discount(t - 1) * regrets[player] + latest, 0)
            weights = np.maximum(discount(t) * regrets[player] + predicts * latest, 0)
            play[player] = weights / weights.sum()
    for policy, total in zip(counterplay.solve(matrix, method, iterations=25).policy, totals, strict=True):
        assert list(policy["choice"].values()) == pytest.approx(total / total.sum(), abs=1e-12)


def test_every_method_is_among_the_variants():
    assert {name for name, _, _ in VARIANTS} == {name for name, method in METHODS.items() if method.on_tree}


@pytest.mark.parametrize("seed", range(15))
def test_all_methods_agree_with_the_programme_on_random_trees(seed):
    game = RandomGame(seed, depth=6)
    exact = counterplay.solve(game, "lp")
    assert exact.nash_conv < 1e-9
    for method, settings, target in VARIANTS:
        result = counterplay.solve(game, method, target=target, iterations=5_000_000, seed=seed, **settings)
        assert result.stopped == "target", (method, settings)
        assert result.values == pytest.approx(exact.values, abs=target + 1e-9), (method, settings)


@pytest.mark.parametrize(("method", "settings", "target"), VARIANTS)
def test_every_method_solves_kuhn(method, settings, target):
    result = counterplay.solve("kuhn", method, target=target, iterations=5_000_000, **settings)
    assert result.nash_conv <= target
    assert result.values[0] == pytest.approx(-1 / 18, abs=target)


@pytest.mark.parametrize("seed", range(8))
def test_the_programme_matches_scipy_on_matrices(seed):
    rng = np.random.default_rng(seed)
    matrix = rng.integers(-3, 4, size=rng.integers(1, 12, size=2)).astype(float)
    shifted = matrix + 4  # A positive game's value is the reciprocal of this optimum.
    optimum = scipy.optimize.linprog(
        np.ones(len(matrix)), A_ub=-shifted.T, b_ub=-np.ones(matrix.shape[1])
    ).fun
    assert counterplay.solve(matrix, "lp").values[0] == pytest.approx(1 / optimum - 4, abs=1e-9)


@pytest.mark.parametrize("method", ["auto", "lp", "do", "pdo", "pdcfr+"])
@pytest.mark.parametrize(
    ("matrix", "value"),
    [([[0, 2, 2], [2, -1, -2], [1, 1, 1]], 1), ([[0]], 0), ([[7] * 3] * 2, 7), ([[1, 5]], 1)],
)
def test_degenerate_matrices(method, matrix, value):
    result = counterplay.solve(matrix, method)
    assert result.stopped == "target"
    assert result.values[0] == pytest.approx(value, abs=1e-6)


@pytest.mark.parametrize("method", ["auto", "lp", "do", "pdcfr+"])
@pytest.mark.parametrize(("scale", "shift"), [(1e-12, 0), (1e12, 0), (1, 1e12), (1e90, 0)])
def test_the_units_of_payoffs_do_not_matter(method, scale, shift):
    result = counterplay.solve(np.array([[4, 0], [0, 2]]) * scale + shift, method)
    assert result.stopped == "target"
    assert result.policy[0]["choice"]["0"] == pytest.approx(1 / 3, abs=1e-5)


@pytest.mark.parametrize(
    ("method", "penalty"), [("auto", 1e6), ("auto", 1e12), ("lp", 1e12), ("pdo", 1e12), ("do", 1e9)]
)
def test_a_huge_penalty_does_not_blur_the_rest(method, penalty):
    result = counterplay.solve(
        [[4, 0, 3], [0, 2, 3], [-penalty, 9, 1]], method, iterations=10**6, target=1e-5
    )
    assert result.stopped == "target"
    assert result.values[0] == pytest.approx(4 / 3, abs=1e-4)
    assert counterplay.solve([[4, 0, 3], [0, 2, 3], [-penalty, 9, 1]], "lp").target == 1e-6
    assert not counterplay.info(([[3, 0], [5, penalty]], [[3, 5], [0, -penalty]])).constant_sum


def test_an_unreached_decision_still_deters(tmp_path):
    file = tmp_path / "entry.efg"
    file.write_text(
        'EFG 2 R "" { "A" "B" } p "" 1 1 "door" { "out" "in" } 0 t "" 1 "" { 0 0 } '
        'p "" 2 1 "reply" { "kind" "harsh" } 0 t "" 2 "" { 3 -3 } t "" 3 "" { -1 1 }'
    )
    for method in ("auto", "lp", "do", "pdo", "xdo", "pcfr+"):
        first, second = counterplay.solve(file, method).policy
        assert first["door"]["out"] == pytest.approx(1, abs=1e-5)
        assert second["reply"]["kind"] <= 0.25 + 1e-6
        assert sum(second["reply"].values()) == pytest.approx(1)


def test_a_population_method_returns_the_mixture():
    result = counterplay.solve([[0, -1, 2], [1, 0, -1], [-2, 1, 0]], "do")
    assert list(result.policy[0]["choice"].values()) == pytest.approx([1 / 4, 1 / 2, 1 / 4])


@pytest.mark.parametrize(
    "payoffs", [([[1, 1], [1, 1], [0, 3]], [[1, 1], [2, 2], [3, 0]]), (np.eye(2), np.eye(2))]
)
def test_auto_finds_equilibria_of_general_sum_games(payoffs):
    result = counterplay.solve(payoffs)
    x, y = (np.array(list(policy["choice"].values())) for policy in result.policy)
    first, second = np.array(payoffs)
    assert (first @ y).max() - x @ first @ y + (x @ second).max() - x @ second @ y <= 1e-6


def test_auto_never_claims_what_it_lacks():
    result = counterplay.solve("kuhn(players=4)", target=1e-9, iterations=20)
    assert result.stopped == "budget"
    assert result.nash_conv == counterplay.evaluate(result.game, result).nash_conv > 1e-3


def test_auto_converges_on_three_player_kuhn():
    assert counterplay.solve("kuhn(players=3)", target=1e-6, iterations=200_000).stopped == "target"


@pytest.mark.parametrize(
    ("game", "remark"), [("kuhn", "pdcfr+"), ("leduc", ", then lp"), ("dummy_leduc", "pdo")]
)
def test_auto_chooses_by_the_game(game, remark):
    assert counterplay.solve(game).remark.endswith(remark)


@pytest.fixture
def failing_highs(monkeypatch):
    monkeypatch.setattr(highspy.Highs, "getModelStatus", lambda self: highspy.HighsModelStatus.kSolveError)


@pytest.mark.parametrize(
    "options", [{"method": "lp"}, {"method": "psro", "oracle": "exact", "meta_solver": "anytime"}]
)
def test_a_failed_programme_is_an_error(failing_highs, options):
    with pytest.raises(CounterplayError, match="linear programme was not solved"):
        counterplay.solve("kuhn", **options)


def test_auto_says_so_when_it_goes_on_without_the_programme(failing_highs):
    with pytest.warns(Notice, match="linear programme was not solved"):
        assert counterplay.solve("leduc").nash_conv <= 1e-6


@pytest.mark.parametrize("method", ["lp", "do", "xodo", "xdo", "pdo", "adado"])
def test_methods_that_need_constant_sum_say_what_would_work(method):
    with pytest.raises(CounterplayError, match=r"sum to .* after \[.*Methods that work on it: auto, cfr"):
        counterplay.solve("prisoners_dilemma", method)
    with pytest.raises(CounterplayError, match="has 3 players"):
        counterplay.solve("kuhn(players=3)", method)


def test_double_oracle_leaves_needless_actions_out():
    last = counterplay.solve("dummy_leduc", "pdo", target=1e-3).metrics[-1]
    assert last["restricted_nodes"] < 468_517 / 20
    assert 1 < last["windows"] <= last["restricted_actions"]
    assert 0 < last["support"] <= last["restricted_actions"]
    assert last["visited_nodes"] < last["iteration"] * 2 * 468_517 / 10


def test_an_iteration_visits_every_edge_once_for_each_player():
    assert counterplay.solve("leduc", "cfr", iterations=3).metrics[-1]["visited_nodes"] == 3 * 2 * 9456


@pytest.mark.parametrize(
    ("game", "method"),
    [("leduc", "pdo"), ("goofspiel", "pcfr+"), ("kuhn(players=3)", "dcfr"), ("blotto", "cfr")],
)
def test_threads_do_not_change_the_result(monkeypatch, game, method):
    monkeypatch.setattr(threads, "SPLIT_FROM", (1, 1))
    monkeypatch.setattr(threads, "_FIRST_TRIAL_SECONDS", 0)  # So that every other stretch is in parallel.
    one, two = (counterplay.solve(game, method, iterations=400, workers=workers) for workers in (1, 2))
    assert np.array_equal(one.policy.probabilities, two.policy.probabilities)


def test_the_seed_decides_a_sampled_run():
    gaps = [counterplay.solve("kuhn", "mccfr", episodes=1000, seed=seed).nash_conv for seed in (1, 1, 2)]
    assert gaps[0] == gaps[1] != gaps[2]


@pytest.mark.filterwarnings("ignore::counterplay.Notice")
@pytest.mark.parametrize("name", [name for name, facts in EXPECTED.items() if facts])
def test_public_files_are_solved_or_refused(name):
    facts = EXPECTED[name]
    if not facts["perfect_recall"]:
        with pytest.raises(CounterplayError, match=r"imperfect recall.*\n  \[.*\].*line.*\n  \[.*\].*line"):
            counterplay.solve(FOLDER / name)
        assert counterplay.evaluate(FOLDER / name, "uniform").nash_conv is None
    elif "value" in facts:
        assert counterplay.solve(FOLDER / name, "lp").values[0] == pytest.approx(facts["value"], abs=1e-9)
        assert counterplay.solve(FOLDER / name).values[0] == pytest.approx(facts["value"], abs=1e-6)
    else:
        result = counterplay.solve(FOLDER / name, target=1e-6, iterations=300)
        assert result.nash_conv == pytest.approx(
            counterplay.evaluate(FOLDER / name, result).nash_conv, abs=1e-12
        )
        assert (result.stopped == "target") == (result.nash_conv <= 1e-6)
