"""MLflow's scoring protocol on the wire."""

import json

import numpy as np
import pandas as pd
import pytest
from harness import codes
from numpy.testing import assert_array_equal

JSON, CSV, PARQUET = "application/json", "text/csv; charset=utf-8", "application/vnd.apache.parquet"
BODIES = {
    "split": lambda frame: {"dataframe_split": frame.iloc[:, ::-1].to_dict("split")},
    "split without names": lambda frame: {"dataframe_split": {"data": frame.to_numpy().tolist()}},
    "split with numbered columns": lambda frame: {"dataframe_split": pd.DataFrame(frame.to_numpy()).to_dict("split")},
    "records": lambda frame: {"dataframe_records": frame.to_dict("records")},
    "instances by name": lambda frame: {"instances": frame.to_dict("records")},
    "instances in order": lambda frame: {"instances": frame.to_numpy().tolist()},
    "inputs by row": lambda frame: {"inputs": frame.to_numpy().tolist()},
    "inputs by column": lambda frame: {"inputs": frame.to_dict("list")},
    "csv": lambda frame: frame.to_csv(index=False),
    "parquet": lambda frame: frame.to_parquet(),
}  # fmt: skip


def invoke(server, summary, body, **query):
    media_type = {dict: JSON, list: JSON, str: CSV, bytes: PARQUET}[type(body)]
    return server.post(
        "/invocations",
        content=json.dumps(body) if media_type == JSON else body,
        headers={"Content-Type": media_type},
        params={"model": summary["model"], **query},
    )


@pytest.mark.parametrize("form", BODIES)
def test_every_form_answers_every_row(server, churn, native, form):
    summary, frame = churn
    frame = frame.mask(np.outer(frame.index == 5, [True] * 4))  # a row with nothing in it
    labels, probabilities = native(summary, frame)
    reply = invoke(server, summary, BODIES[form](frame))
    assert reply.status_code == 200, reply.text
    assert (reply.json()["predictions"], reply.headers["logitd-model"]) == (labels, summary["model"])
    assert "unseen_level" in codes(reply.json())
    reply = invoke(server, summary, BODIES[form](frame), predict_method="predict_proba")
    assert_array_equal(reply.json()["predictions"], probabilities)


def test_params_win_over_the_query(server, churn):
    body = {"inputs": [3, 79.5, 4, "monthly"], "params": {"threshold": 1}}
    assert invoke(server, churn[0], body, threshold=0).json() == {"predictions": ["no"]}


def test_the_query_says_how_to_read_a_csv(server, flowers):
    table = "a;b;c\n1,234;9;0\n"
    labels = [invoke(server, flowers[0], table, decimal=mark).json()["predictions"] for mark in ".,"]
    assert labels == [[0], [1]]


def test_other_params_are_ignored_with_a_warning(server, flowers):
    reply = invoke(server, flowers[0], {"inputs": [[4, 0, 0]], "params": {"temperature": 1}})
    assert (reply.json()["predictions"], codes(reply.json())) == ([0], ["extra_field"])


def test_a_flat_list_is_the_rows_of_a_single_feature(server):
    summary = server.train(
        pd.DataFrame({"x": np.linspace(-1, 1, 20), "y": np.repeat([0, 1], 10)}), name="line"
    )
    assert invoke(server, summary, {"instances": [-1, 1, 1]}).json() == {"predictions": [0, 1, 1]}


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ([[1, 2, 3]], "exactly one of"),
        ({"inputs": [[1, 2, 3]], "instances": [[1, 2, 3]]}, "exactly one of"),
        ({"inputs": 5}, "a list of rows"),
        ({"inputs": [[1, 2, 3], [1, 2]]}, "Row 1"),
        ({"inputs": [[1, 2, float("inf")]]}, "'inf' for 'c'"),
        ({"inputs": {"a": [1], "b": [1], "c": [1, 2]}}, "lists of one length"),
        ({"inputs": {"a": [], "b": []}}, "lacks 'c'"),
        ({"inputs": [[1, 2, 3]], "params": [1]}, "params must be an object"),
        ({"inputs": [[1, 2, 3]], "params": {"predict_method": "fit"}}, "predict_proba"),
        ({"inputs": [[1, 2, 3]], "spare": json.loads("[" * 40 + "]" * 40)}, "nested"),
        ({"dataframe_records": [{"a": 1, "b": 2}]}, "lacks 'c'"),
        ({"dataframe_split": {"data": [[1, 2, 3]], "names": []}}, "optionally columns"),
        ({"dataframe_split": {"data": [1, 2, 3]}}, "each a list"),
        ({"dataframe_split": {"data": [[1, 2, 3]], "columns": "abc"}}, "list of names"),
        ({"dataframe_split": {"data": [[1, 2, 3], [1]], "columns": ["a", "b", "c"]}}, "Row 1"),
        ("a,b\n1,2\n", "no column 'c'"),
        ("a,b,c\n1,2,3\n1,two,3\n", "line 3"),
        ("", "no rows"),
        (b"PAR1\0\0", "Parquet"),
    ],
)
def test_refusals(server, flowers, body, words):
    reply = invoke(server, flowers[0], body)
    assert (reply.status_code, reply.json()["error_code"]) == (400, "BAD_REQUEST")
    assert words in reply.json()["message"]


def test_the_version_is_one_of_mlflows_that_has_these_payloads(server):
    major, _, _ = map(int, server.get("/version").text.split("."))
    assert major >= 2


def test_other_media_types(server):
    reply = server.post("/invocations", content="<rows/>", headers={"Content-Type": "text/xml"})
    assert reply.status_code == 415
    assert "text/csv" in reply.json()["message"]
