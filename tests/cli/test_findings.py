"""The commands that a validator or a calling program needs, with a service and without."""

import json

import pytest
from harness import CHURN

from .test_command_line import run


@pytest.fixture(scope="module", params=["local", "service"])
def logitd(request, server, tmp_path_factory):
    """Runs a command. The model `card` has a plain version 1, and a scorecard as its live version 2."""
    folder, where = tmp_path_factory.mktemp("findings"), ["--url", server.url] * (request.param == "service")

    def command(*arguments, **more):
        return run(folder, *arguments, *where, **more)

    command("train", CHURN, "--name", "card", "--features", "plan,months")
    assert "WoE" in command("train", CHURN, "--name", "card", "--expand", "bins", "--activate").stdout
    return command


def test_evaluate_shows_bands_drift_and_a_comparison(logitd):
    shifted = CHURN.read_text().replace("annual", "monthly")
    arguments = "evaluate", "-", "--model", "card", "--against", "card@1"
    text, figures = (
        logitd(*arguments, stdin=shifted).stdout,
        json.loads(logitd(*arguments, "--json", stdin=shifted).stdout),
    )
    assert f"differs by {figures['comparison']['auc_difference']:+.4f}" in text
    assert ["plan", "major"] in [line.split()[:2] for line in text.splitlines()]
    assert f"{figures['bands'][-1]['low']:.3g} to " in text
    assert "only to a file" in logitd("evaluate", "--model", "card", "--against", "card@1", code=1).stderr


def test_scorecard_schema_and_exports(logitd, tmp_path):
    card = json.loads(logitd("models", "scorecard", "card", "--json").stdout)
    assert str(card["base_points"]) in logitd("models", "scorecard", "card", "--csv").stdout.splitlines()[1]
    assert "expand=bins" in logitd("models", "scorecard", "card@1", code=1).stderr
    assert json.loads(logitd("models", "schema", "card@1").stdout)["required"] == ["plan", "months"]
    sql = logitd("models", "export", "card", "--format", "sql", "--output", "points").stdout
    assert sql.startswith(f"({card['base_points']}")
    logitd("models", "export", "card", "-o", tmp_path / "card.npz")
    copy = json.loads(run(tmp_path, "models", "scorecard", "card.npz", "--json").stdout)
    assert copy == card | {"model": "card.npz"}
    assert "format" in logitd("models", "export", "card", "-o", tmp_path / "card.pdf", code=1).stderr
    assert not (tmp_path / "card.pdf").exists()


def test_predict_gives_reasons_and_lists_bad_cells(logitd, tmp_path):
    done = logitd("predict", CHURN, "--model", "card", "--reasons", 2, "-o", tmp_path / "scored.csv")
    assert (tmp_path / "scored.csv").read_text().splitlines()[0].endswith(",points,reason_1,reason_2")
    assert "card@2 scored 1,000 rows, at threshold 0.5." in done.stderr
    refused = logitd(
        "predict", "-", "--model", "card@1", "--strict", stdin="months,plan\n3,anual\n-400,annual\n", code=1
    )
    assert refused.stderr.splitlines()[:2] == [
        "Data row 1, 'plan': unseen level",
        "Data row 2, 'months': out of range",
    ]


def test_promote_says_what_would_break(logitd):
    logitd("models", "promote", "card@1", "--check")
    assert "may break" not in logitd("models", "promote", "card@1").stderr
    assert "It needs new features" in logitd("models", "promote", "card@2", "--check", code=1).stdout
    assert "Clients of card@1 may break. It needs new" in logitd("models", "promote", "card@2").stderr


@pytest.mark.parametrize(
    "options",
    [
        ["--interactions", "months:plan", "--interactions", "months:monthly_fee"],
        ["--shuffle", "--no-shuffle"],
    ],
)
def test_a_repeated_field_is_refused(tmp_path, options):
    message = run(tmp_path, "train", CHURN, *options, code=2).stderr
    assert options[0] in message
    assert "given twice" in message
