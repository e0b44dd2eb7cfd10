"""The client and a saved model reach what the routes offer beyond a plain prediction."""

import sqlite3
from contextlib import closing
from unittest.mock import patch

import pandas as pd
import pytest
from harness import CHURN, CUSTOMER

import logitd

FRAME = pd.read_csv(CHURN)


@pytest.fixture(scope="module")
def client(server):
    with logitd.Client(server.url, model="reports") as client:
        client.train(CHURN)
        client.train(CHURN, expand="bins", points=[500, 20, 40], columns={"months": {"cuts": [12, 24]}})
        yield client


@pytest.fixture(params=["service", "saved"])
def predictor(request, server, client):
    return client if request.param == "service" else logitd.load("reports", server.models)


@pytest.mark.parametrize("view", ["scorecard", "schema", "effects", "history"])
def test_a_view_is_that_of_its_route(server, predictor, view):
    assert getattr(predictor, view)() == server.get(f"/models/reports/{view}").json()


def test_a_file_is_measured_against_another_version(server, predictor):
    wanted = server.upload("/metrics", CHURN, model="reports", against="reports@1").json()
    assert predictor.metrics(CHURN, against="reports@1") == wanted
    with pytest.raises(logitd.LogitdError, match="against applies only to a file"):
        predictor.metrics(against="reports@1")


def test_points_are_the_same_by_every_way(server, predictor, tmp_path):
    assert predictor.scorecard_csv() == server.get("/models/reports/scorecard?format=csv").text
    with patch("logitd.python.client._CELLS_PER_REQUEST", 1800):
        explained = predictor.explain(FRAME)
    scored = predictor.score_as_lists(CHURN, reasons=4)
    assert (scored["points"], scored["reasons"]) == (explained["points"], explained["reasons"])
    assert type(scored) is dict
    assert (scored["threshold"], explained["classes"]) == (0.5, ["no", "yes"])
    predictor.export(tmp_path / "points.sql", output="points", dialect="sqlite")
    with closing(sqlite3.connect(":memory:")) as database:
        FRAME.to_sql("rows", database)
        totals = database.execute(f"SELECT {(tmp_path / 'points.sql').read_text()} FROM rows").fetchall()
    assert [total for (total,) in totals] == scored["points"]


@pytest.mark.parametrize(
    "rows", [CHURN, FRAME, pd.concat([FRAME] * 3), []], ids=["path", "short", "long", "none"]
)
def test_probabilities_beside_predictions(predictor, rows):
    both = {
        "predictions": predictor.predict(rows, threshold=0.3),
        "probabilities": predictor.predict_proba(rows),
    }
    assert predictor.predict(rows, probabilities=True, threshold=0.3) == both


@pytest.mark.parametrize("rows", [CUSTOMER, CHURN, pd.concat([FRAME] * 3)], ids=["row", "path", "long"])
def test_a_field_of_another_route_is_refused(predictor, rows):
    for method, name in (("predict_proba", "probabilities"), ("predict", "interval"), ("predict", "reasons")):
        with pytest.raises(logitd.LogitdError, match=name):
            getattr(predictor, method)(rows, **{name: True})


def test_bad_cells_are_counted_from_the_first_row_of_all(predictor):
    rows = [CUSTOMER] * 7 + [CUSTOMER | {"plan": "montly", "months": -400}]
    with patch("logitd.python.client._CELLS_PER_REQUEST", 12), pytest.raises(logitd.LogitdError) as caught:
        predictor.predict(rows, strict=True)
    found = [(cell["row"], cell["feature"], cell["code"]) for cell in caught.value.errors]
    assert found == [(7, "months", "out_of_range"), (7, "plan", "unseen_level")]
