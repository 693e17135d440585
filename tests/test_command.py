"""The command, run as users run it."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import counterplay

COMMAND = [sys.executable, "-m", "counterplay"]
EXAMPLE = f"{Path(__file__).parents[1] / 'examples' / 'smuggler.py'}:Smuggler"


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, status=0, **environment):
    done = subprocess.run(
        [*COMMAND, *arguments], capture_output=True, text=True, env=os.environ | environment
    )
    assert done.returncode == status, done.stderr
    return done


def answer(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


def test_solve_export_evaluate():
    result = answer("solve", "leduc", "--method", "pdo", "--target", "1e-6")
    assert result["values"][0] == pytest.approx(-0.085606424078, abs=1e-6)
    assert (result["stopped"], result["evidence"], result["method"]) == ("target", "exact", "pdo")
    assert set(result["seconds"]) == {"build", "compile", "solve"}
    assert result["episodes"] == {"training": 0, "evaluation": 0}
    for policy in (result["run"], answer("export", result["run"], "--to", "policy.json")["file"]):
        assert answer("evaluate", "leduc", policy)["nash_conv"] == pytest.approx(
            result["nash_conv"], abs=1e-14
        )


def test_the_summary_shows_a_small_strategy():
    text = run("solve", EXAMPLE).stdout
    assert "Smuggler: 0.6" in text or "Smuggler: 0.59999" in text
    assert "search 66.67%, wave on 33.33%" in text


def test_the_summary_says_when_the_target_was_missed():
    assert "NOT CONVERGED" in run("solve", "leduc", "--target", "1e-6", "--iterations", "5").stdout


def test_info_and_list():
    facts = answer("info", "kuhn(players=2)")
    assert [facts[key] for key in ("players", "constant_sum", "perfect_recall", "nodes", "infosets")] == [
        2,
        True,
        True,
        58,
        12,
    ]
    assert "pdo" in [method["name"] for method in answer("list")["methods"]]
    assert "sides=6" in run("list").stdout


def test_resuming_in_another_process_and_folder(monkeypatch):
    Path("game.csv").write_text("4,0,1\n0,2,3\n")
    run("solve", "game.csv", "--method", "mccfr", "--iterations", "5", "--out", "split")
    whole = answer("solve", "game.csv", "--method", "mccfr", "--iterations", "10")
    monkeypatch.chdir("runs")
    split = answer("resume", "../split", "--iterations", "5")
    assert (split["nash_conv"], split["values"], split["iterations"]) == (
        whole["nash_conv"],
        whole["values"],
        10,
    )


def test_options_beat_assignments_which_beat_the_file():
    Path("options.toml").write_text('method = "pdo"\niterations = 7\nperiod = 3\nwarm-start = false\n')
    Path("hook.py").write_text("def every(window):\n    print('noise')\n    return 4\n")
    options = ["--config", "options.toml", "--set", "period=5", "--set", "frequency=hook.py:every"]
    result = answer("solve", "kuhn", *options, "--iterations", "1e2")
    settings = json.loads(Path(result["run"], "run.json").read_text())["settings"]
    assert (result["iterations"], settings["period"], settings["warm_start"]) == (100, 5, False)
    assert answer("resume", result["run"], "--iterations", "1")["iterations"] == 101


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["solve", "ledcu"], "Did you mean 'leduc'"),
        (["solve", "leduc(player=3)"], "Did you mean 'players'"),
        (["solve", "leduc(3)"], "Name each one"),
        (["solve", "missing.efg"], "no such file"),
        (["solve", "broken.py"], "broken.py:name"),
        (["solve", "broken.py:Game"], "ZeroDivisionError: division by zero (line 2 of"),
        (["solve", "kuhn", "--set", "period"], "KEY=VALUE"),
        (["solve", "kuhn", "--config", "broken.py"], "broken.py cannot be read"),
        (["solve", "kuhn", "--out", "broken.py"], "never overwritten"),
        (["evaluate", "kuhn", "nothing"], "is no policy"),
        (["resume", "."], "not a run folder"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(arguments, message):
    Path("broken.py").write_text("import os\n1 / 0\n")
    done = run(*arguments, status=2)
    assert message in done.stderr
    assert (done.stdout, len(done.stderr.splitlines())) == ("", 1)
    assert not Path("runs").exists()


def test_names_cannot_command_the_terminal():
    Path("game.nfg").write_text('NFG 1 R "" { "[bold]A" "B" } { { "\x1b[2J" } { "b" } } 1 -1')
    text = run("solve", "game.nfg").stdout
    assert "\x1b" not in text
    assert "[bold]A" in text
    assert "\\x1b[2J" in text


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_run_with_a_result(number):
    Path("hook.py").write_text(
        "import pathlib\ndef every(w):\n    if w.number > 3: pathlib.Path('going').touch()\n    return 50\n"
    )
    arguments = [
        "solve",
        "leduc",
        "--method",
        "pdo",
        "--set",
        "frequency=hook.py:every",
        "--seconds",
        "100",
        "--json",
    ]
    # A test runner started in the background ignores Ctrl-C, and its children would too.
    heeding = lambda: signal.signal(number, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE, preexec_fn=heeding) as process:
        while not Path("going").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(number)
        result = json.loads(process.communicate()[0])
    assert (process.returncode, result["stopped"]) == (0, "interrupted")
    assert counterplay.evaluate("leduc", result["run"]).nash_conv == result["nash_conv"] < 4


def test_only_a_first_run_says_that_it_is_compiling(tmp_path):
    first, second = (run("info", "kuhn", NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2))
    assert first.stderr.count("Compiling") == 1
    assert second.stderr == ""
