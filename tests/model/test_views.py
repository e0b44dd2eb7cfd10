"""/preview and /effects, which the page draws."""

import numpy as np
import pandas as pd
import pytest
from harness import CHURN, CUSTOMER


def test_a_preview_tells_what_training_then_does(server):
    seen, summary = server.upload("/preview", CHURN).json(), server.train(CHURN, name="previewed")
    kinds = {column["name"]: column["kind"] for column in seen["columns"]}
    assert (seen["rows"], seen["target"], seen["input"]) == (1000, summary["target"], summary["input"])
    assert kinds == {own["name"]: own["kind"] for own in summary["features"]} | {
        "customer_id": "identifier",
        "churned": "categorical",
    }
    assert seen["columns"][2]["cells"][:2] == ["", "93.91"]


def test_a_preview_shows_faults_instead_of_stopping_at_them(server):
    rows = "flag,size,group\n" + "".join(f"{n % 2},{n}.5,{n % 3}\n" for n in range(40)) + "1,big,0\n"
    seen = server.upload("/preview", rows).json()
    assert seen["target"] is None
    assert "'big' in line 42" in seen["columns"][1]["problem"]
    assert server.upload("/preview", rows, missing="big").json()["columns"][1]["kind"] == "numeric"


def test_a_trailing_delimiter_adds_no_column(server):
    assert server.upload("/preview", CHURN.read_text().replace("\n", ",\n")).json()["target"] == "churned"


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
        parts = [own[feature["name"]] for own in server.ask("/explain", summary, rows)["contributions"]]
        assert len(parts) > 1
        np.testing.assert_allclose(feature["effects"], parts, atol=1e-12)


def test_a_rare_flag_is_drawn_from_0_to_1(server):
    rows = pd.DataFrame({"flag": [1] * 10 + [0] * 190, "y": [1] * 50 + [0] * 150})
    summary = server.train(rows, name="rare", test_size=0)
    (flag,) = server.get("/models/rare/effects").json()["features"]
    assert (flag["values"], flag["typical"]) == ([0, 1], 0)
    assert flag["span"] == pytest.approx(summary["coefficients"]["flag"])


@pytest.mark.parametrize("name", ["..%2Froutes%2Fpage.py", "..", "%00", "absent.js"])
def test_only_the_pages_own_files_are_served(server, name):
    assert server.get(f"/static/{name.replace('..', '%2E%2E')}").status_code == 404
