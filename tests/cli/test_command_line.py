"""The command line. It runs in this process, except where pipes, terminals or imports are the subject."""

import io
import json
import os
import pty
import subprocess
import sys
from contextlib import chdir, suppress

import pandas as pd
import pytest
from harness import CHURN, free_port
from typer.testing import CliRunner

from logitd import load
from logitd.cli import app
from logitd.forms.training import TrainFields

LOGITD = [sys.executable, "-m", "logitd"]
ENV = {name: value for name, value in os.environ.items() if not name.startswith("LOGITD_")}


def run(folder, *arguments, stdin=None, code=0):
    unset = dict.fromkeys(os.environ.keys() - ENV.keys())
    with chdir(folder):
        done = CliRunner(env=unset).invoke(app, list(map(str, arguments)), stdin, catch_exceptions=False)
    assert done.exit_code == code, done.stderr
    return done


def run_process(folder, *arguments, stdin=None, code=0, env=None):
    command, env = [*LOGITD, *map(str, arguments)], ENV | (env or {})
    done = subprocess.run(command, cwd=folder, input=stdin, capture_output=True, text=True, env=env)
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    return done


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """With one model in its store."""
    run(folder := tmp_path_factory.mktemp("store"), "train", CHURN)
    return folder


@pytest.mark.parametrize("remote", [False, True], ids=["local", "service"])
def test_from_a_file_to_predictions(tmp_path, server, remote):
    def logitd(*arguments, **more):
        return run(tmp_path, *arguments, *(["--url", server.url] if remote else []), **more)

    options = ["--name", "cli", "-C", "0.5", "--no-standardize", "--exclude", "plan"]
    summary = json.loads(logitd("train", "-", *options, "--json", stdin=CHURN.read_text()).stdout)
    same = server.train(CHURN, name="cli-twin", C=0.5, standardize=False, exclude="plan")
    assert summary["coefficients"] == same["coefficients"]
    assert (tmp_path / "models" / "cli" / "1.npz").exists() != remote

    trained = logitd("train", CHURN, "--name", "cli", "--activate")
    assert "cli@2 (live) predicts churned" in trained.stdout
    assert "Warning: 'customer_id'" in trained.stderr
    assert logitd("models", "promote", "cli@1").stdout == "cli@1 is live.\n"

    scored = pd.read_csv(io.StringIO(logitd("predict", CHURN, "--model", "cli").stdout))
    assert json.loads(logitd("predict", CHURN, "--model", "cli", "--json").stdout)["predictions"] == list(
        scored["prediction"]
    )
    accuracy = (scored["prediction"] == scored["churned"]).mean()
    assert f"Accuracy   {accuracy:.3f}" in logitd("evaluate", CHURN, "--model", "cli").stdout

    logitd("models", "delete", "cli@2")
    listing = json.loads(logitd("models", "--json").stdout)["models"]
    assert [version["model"] for version in listing if version["name"] == "cli"] == ["cli@1"]


def test_a_levels_odds_ratio_is_against_its_reference(folder):
    terms = load("default", folder / "models").coefficients()["terms"]
    term = next(term for term in terms if term["term"] == "plan=monthly")
    report = run(folder, "models", "show").stdout
    lines = {cells[0]: cells[1:] for line in report.splitlines() if (cells := line.split())}
    ratio, low, high = (f"{term[key]:.4g}" for key in ("odds_ratio", "odds_ratio_low", "odds_ratio_high"))
    assert lines["plan=monthly"][:4] == [ratio, low, "to", high]
    assert lines["plan=annual"][:2] == ["1", "reference"]


def test_the_report_says_what_the_table_rests_on(tmp_path):
    pd.read_csv(CHURN).assign(shop=lambda frame: frame.index % 40).to_csv(tmp_path / "shops.csv", index=False)
    report = run(tmp_path, "train", "shops.csv", "--penalty", "none", "--group-column", "shop").stdout
    assert "1,000 training rows" in report
    assert "clustered, in 40 groups" in report


def test_a_model_file_needs_no_store(folder, tmp_path):
    run(tmp_path, "predict", CHURN, "--model", folder / "models" / "default" / "1.npz", "-o", "scored.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["scored.csv"]
    assert len(pd.read_csv(tmp_path / "scored.csv")) == 1000


def test_options_count_before_a_subcommand(folder, tmp_path):
    shown = run(tmp_path, "models", "--models", folder / "models", "--json", "show")
    assert json.loads(shown.stdout)["model"] == "default@1"
    promoted = run(
        tmp_path, "models", "--models", "absent", "promote", "default@1", "--models", folder / "models"
    )
    assert promoted.stdout == "default@1 is live.\n"


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["train", "absent.csv"], 1, "absent.csv: No such file"),
        (["train", CHURN, "--l1-ratio", "0.3"], 1, "l1_ratio"),
        (["train", CHURN, "--colour", "red"], 2, "No such option"),
        (["train"], 2, "Name the file"),
        (["predict", "-"], 1, "'soon' in line 1002"),
        (["predict", CHURN, "-o", "absent/scored.csv"], 1, "No such folder"),
        (["evaluate", "--model", "other"], 1, "'other' is not there"),
        (["models", "--url", f"http://127.0.0.1:{free_port()}"], 3, "No answer from"),
    ],
)
def test_a_failure_has_a_code_a_message_and_no_output(folder, arguments, code, message):
    done = run(folder, *arguments, stdin=CHURN.read_text() + "C1,soon,1,1,annual,no\n", code=code)
    assert message in done.stderr
    assert done.stdout == ""


def test_a_process_reads_a_pipe_and_fails_with_its_code(folder):
    done = run_process(folder, "predict", "-", stdin=CHURN.read_text() + "C1,soon,1,1,annual,no\n", code=1)
    assert "'soon' in line 1002" in done.stderr
    assert done.stdout == ""


def test_a_closed_pipe_is_quiet(folder):
    (folder / "long.csv").write_text("months,monthly_fee,support_calls,plan\n" + "3,70,4,annual\n" * 50_000)
    done = subprocess.run(
        ["sh", "-c", '"$@" | head -1', "sh", *LOGITD, "predict", "long.csv"],
        cwd=folder,
        env=ENV,
        capture_output=True,
    )
    assert (done.stdout.count(b"\n"), done.stderr) == (1, b"")


def test_a_terminal_gets_a_progress_bar_and_no_escapes_from_the_data(tmp_path):
    (tmp_path / "rows.csv").write_text(
        "[red]x,kind,y\n" + "1,\x1b]0;owned\x07,0\n2,b,1\n3,b,0\n4,b,1\n" + "5,b,1\n" * 50
    )
    ours, theirs = pty.openpty()
    env, shown = ENV | {"TERM": "xterm"}, b""
    with subprocess.Popen(
        [*LOGITD, "train", "rows.csv", "--test-size", "0"],
        cwd=tmp_path,
        env=env,
        stdout=theirs,
        stderr=theirs,
    ):
        os.close(theirs)
        with open(ours, "rb", buffering=0) as terminal, suppress(OSError):  # noqa: PTH123
            while chunk := terminal.read(4096):
                shown += chunk
    assert "━".encode() in shown
    assert b"[red]x" in shown
    assert b"\x1b]0;" not in shown


def test_every_training_field_is_an_option(tmp_path):
    text = run(tmp_path, "train", "--help").stdout
    assert all(f"--{name.replace('_', '-')} " in text for name in TrainFields.model_fields)


@pytest.mark.parametrize(
    ("command", "absent"), [([], {"pydantic"}), (["train"], set()), (["predict"], set())]
)
def test_help_imports_nothing_heavy(tmp_path, command, absent):
    log = run_process(tmp_path, *command, "--help", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "polars", "fastapi", "httpx", "rich", *absent}
