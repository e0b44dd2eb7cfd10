"""The routes that report on a stored model: /coefficients, /effects and /drift."""

import json

import numpy as np
import pandas as pd
import pytest
from harness import CHURN, CUSTOMER, serving

import logitd


def test_a_long_table_is_streamed_whole(server):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"town": [f't"{n % 2700}' for n in range(8100)], "y": random.integers(0, 3, 8100)})
    summary = server.train(frame, features="town", test_size=0)
    reply = server.get(f"/models/{summary['model']}/coefficients")
    stored = logitd.load(summary["model"], server.models)
    assert "content-length" not in reply.headers
    assert json.loads(reply.content) == stored.coefficients()
    assert len(reply.json()["terms"]) == 2 * 2701


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"expand": "splines", "clip": 0.2},
        {"target": "support_calls", "categorical": "support_calls", "exclude": "churned"},
    ],
)
def test_effects_are_what_explain_gives(server, fields):
    summary = server.train(CHURN, name="effects", **fields)
    for feature in server.get(f"/models/{summary['model']}/effects").json()["features"]:
        rows = [CUSTOMER | {feature["name"]: value} for value in feature["values"]]
        parts = [row[feature["name"]] for row in server.ask("/explain", summary, rows)["contributions"]]
        assert len(parts) > 1
        np.testing.assert_allclose(feature["effects"], parts, atol=1e-12)


def test_a_rare_flag_is_drawn_from_0_to_1(server):
    rows = pd.DataFrame({"flag": [1] * 10 + [0] * 190, "y": [1] * 50 + [0] * 150})
    summary = server.train(rows, name="rare", test_size=0)
    (flag,) = server.get("/models/rare/effects").json()["features"]
    assert (flag["values"], flag["typical"]) == ([0, 1], 0)
    assert flag["span"] == pytest.approx(summary["coefficients"]["flag"])


def test_the_answer_says_since_when_it_has_counted(tmp_path):
    before = pd.Timestamp.now("UTC").floor("s")
    with serving(tmp_path) as server:
        server.train(CHURN)
        answer = server.get("/models/default/drift?hours=168").json()
    assert before <= pd.Timestamp(answer["since"]) <= pd.Timestamp.now("UTC")
    assert f"since {answer['since']}" in answer["warnings"][0]["message"]
