"""Every kind of model gives the same answers, warnings and refusals through every door."""

import io
import json
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from harness import codes
from made_data import customers, libsvm_rows, reviews, tangled

import logitd
from logitd.common.errors import InvalidInput


class Kind(NamedTuple):
    table: pd.DataFrame | bytes
    fields: dict
    doubtful: dict  # cells that get a warning
    doubts: list  # their features and codes
    has_intervals: bool = True


def graded():
    frame = customers()
    noise = np.random.default_rng(0).logistic(size=len(frame))
    grade = np.digitize(frame.age / 6 + (frame.plan == "plus") + noise, [5, 7])
    return frame.assign(outcome=np.array(["poor", "fair", "good"])[grade])


TWO, THREE = customers().assign(id=lambda frame: "c" + frame.index.astype(str)), customers(n_classes=3)
ODD = {"age": -400, "income": None, "region": "moon"}
ODDITIES = [("age", "out_of_range"), ("income", "unexpected_missing"), ("region", "unseen_level")]
OUTCOME, STUDY = {"target": "outcome"}, {"target": "outcome", "penalty": "none"}
KINDS = {
    "scorecard": Kind(TWO, OUTCOME | {"expand": "bins"}, ODD, ODDITIES, False),
    "classes": Kind(THREE, STUDY, ODD, ODDITIES),
    "ovr": Kind(THREE, OUTCOME | {"multi_class": "ovr"}, ODD, ODDITIES, False),
    "ordinal": Kind(graded(), STUDY | {"order": "poor,fair,good"}, ODD, ODDITIES),
    "interactions": Kind(TWO, STUDY | {"interactions": "age:region,region:plan"}, ODD, ODDITIES),
    "offset": Kind(
        TWO.assign(prior=TWO.index % 7 / 7, weight=1 + TWO.index % 2, site=TWO.index % 40),
        STUDY | {"offset_column": "prior", "weight_column": "weight", "group_column": "site"},
        {"prior": 50},
        [("prior", "out_of_range")],
    ),
    "trials": Kind(
        TWO.assign(outcome=TWO.index % 4, tries=5), STUDY | {"trials_column": "tries"}, ODD, ODDITIES
    ),
    "auto": Kind(
        tangled().astype({"at": str}),
        {"target": "y", "expand": "auto"},
        {"x": 90, "team": "t99"},
        [("x", "out_of_range"), ("team", "unseen_level")],
        False,
    ),
    "text": Kind(
        reviews(600, n_classes=3).assign(stars=np.arange(600) % 5),
        {"target": "label", "C": 10, "columns": '{"review": "text"}'},
        {"review": "zzz", "stars": 500},
        [("review", "unknown_words"), ("stars", "out_of_range")],
        False,
    ),
    "libsvm": Kind(libsvm_rows(400, n_columns=8), {}, {"x9": 1}, [(None, "unseen_index")]),
}


class Doors:
    """Of one model. `rows` have every column of the training file, and `features` only the model's."""

    def __init__(self, server, name, kind):
        self.server, self.kind, self.name = server, kind, f"kind-{name}"
        self.summary = server.train(kind.table, name=self.name, **kind.fields)
        self.saved = logitd.load(self.summary["model"], server.models)
        self.names = [feature["name"] for feature in self.summary["features"]]
        if isinstance(kind.table, bytes):
            lines = (line.split()[1:] for line in kind.table.decode().splitlines()[:40])
            entries = ({f"x{k}": float(v) for k, v in (pair.split(":") for pair in line)} for line in lines)
            self.rows = [dict.fromkeys(self.names, 0) | row for row in entries]
        else:
            self.rows = json.loads(kind.table.head(40).to_json(orient="records"))

    def native(self, route, rows, **fields):
        return self.server.post(route, json={"model": self.name, "features": rows, **fields})

    def score(self, rows, **fields):
        return self.server.upload("/score", pd.DataFrame(rows), model=self.name, **fields)

    def replies(self, rows, strict=False):
        """By door: the reply, and how to get its probabilities and its warnings."""
        frame, params = pd.DataFrame(rows), {"model": self.name, "predict_method": "predict_proba"}
        params["strict"] = strict
        for route, flags in (("/predict", {"probabilities": True}), ("/predict_proba", {}), ("/explain", {})):
            yield route, self.native(route, rows, strict=strict, **flags), from_native
        if set(frame) <= set(self.rows[0]):
            lists = [[row[name] for name in self.names] for row in rows]
            yield "lists", self.native("/predict_proba", lists, strict=strict), from_native
        yield "/score", self.score(rows, strict=strict, format="jsonl"), from_lines
        tensors = [
            {"name": name, "shape": [len(rows)], "datatype": "BYTES", "data": [row.get(name) for row in rows]}
            for name in frame
        ]
        body = {"inputs": tensors, "parameters": {"strict": strict}}
        yield "V2", self.server.post(f"/v2/models/{self.name}/infer", json=body), from_v2
        as_csv = {"content": frame.to_csv(index=False), "headers": {"Content-Type": "text/csv"}}
        for request in ({"json": {"dataframe_records": rows}}, as_csv):
            yield "MLflow", self.server.post("/invocations", params=params, **request), from_mlflow


def from_native(reply):
    return reply.json()["probabilities"], codes(reply.json())


def from_lines(reply):
    shares = [json.loads(line)["probabilities"] for line in reply.text.splitlines()]
    return shares, codes({"warnings": json.loads(reply.headers["Logitd-Warnings"])})


def from_v2(reply):
    output, warnings = reply.json()["outputs"][1], reply.json().get("parameters", {}).get("warnings", "[]")
    return np.reshape(output["data"], output["shape"]).tolist(), codes({"warnings": json.loads(warnings)})


def from_mlflow(reply):
    return reply.json()["predictions"], codes({"warnings": []} | reply.json())


@pytest.fixture(scope="module", params=KINDS)
def doors(request, server):
    return Doors(server, request.param, KINDS[request.param])


def test_rows_of_the_training_file_get_the_same_digits_and_no_warning(doors):
    expected = doors.saved.predict_proba(doors.rows, strict=True)
    for count in (1, len(doors.rows)):
        for door, reply, read in doors.replies(doors.rows[:count], strict=True):
            assert reply.is_success, (door, reply.text)
            assert read(reply) == (expected[:count], []), door
    assert [doors.native("/predict_proba", row).json()["probabilities"][0] for row in doors.rows] == expected


def test_a_doubtful_value_is_a_warning_or_under_strict_a_refusal(doors):
    doubts = [(name, code) for name, code in doors.kind.doubts if name in (*doors.names, None)]
    for rows in ([doors.rows[0] | doors.kind.doubtful], [doors.rows[1], doors.rows[0] | doors.kind.doubtful]):
        with pytest.warns(logitd.LogitdWarning):
            expected = doors.saved.predict_proba(rows)
        for door, reply, read in doors.replies(rows):
            shares, warnings = read(reply)
            assert (shares, sorted(warnings)) == (expected, sorted(code for _, code in doubts)), door
        with pytest.raises(InvalidInput) as caught:
            doors.saved.predict(rows, strict=True)
        errors = caught.value.errors
        assert [(cell["row"], cell["code"]) for cell in errors] == [(len(rows) - 1, c) for _, c in doubts]
        assert all(name in (cell["feature"], None) for cell, (name, _) in zip(errors, doubts, strict=True))
        for door, reply, _ in doors.replies(rows, strict=True):
            assert reply.status_code == (400 if door in ("V2", "MLflow") else 422), door
            assert reply.status_code == 400 or reply.json()["errors"] == errors, door


def test_reasons_and_points_are_the_same_by_row_and_by_file(doors):
    answer, saved = doors.native("/explain", doors.rows).json(), doors.saved.explain(doors.rows)
    lines = list(map(json.loads, doors.score(doors.rows, reasons=4, format="jsonl").text.splitlines()))
    table = pd.read_csv(io.StringIO(doors.score(doors.rows, reasons=4).text), keep_default_na=False)
    assert answer["reasons"] == saved["reasons"] == [line["reasons"] for line in lines]
    assert [
        [cell.partition(":")[0] for cell in row if cell] for row in table.filter(like="reason_").values
    ] == [[reason["feature"] for reason in row] for row in answer["reasons"]]
    assert sum(map(bool, answer["reasons"])) > len(doors.rows) / 2
    totals = [np.sum(list(row.values()), axis=0) for row in answer["contributions"]]
    assert np.add(totals, answer["baseline"]) == pytest.approx(np.array(answer["log_odds"]))
    assert ("points" in answer) == ("points" in table) == (doors.name == "kind-scorecard")
    if "points" in answer:
        assert answer["points"] == saved["points"] == [line["points"] for line in lines] == list(table.points)


def test_intervals_hold_the_probability_or_are_refused_with_the_reason(doors):
    rows = [*doors.rows, doors.rows[0] | doors.kind.doubtful]
    replies = [doors.native(route, rows, interval=True) for route in ("/predict_proba", "/explain")]
    replies.append(doors.score(rows, interval=True, format="jsonl"))
    if not doors.kind.has_intervals:
        assert [reply.json().get("code") for reply in replies] == ["no_intervals"] * 3
        return
    assert all(reply.is_success for reply in replies), replies[0].text
    intervals, shares = (np.array(replies[0].json()[key]) for key in ("intervals", "probabilities"))
    with pytest.warns(logitd.LogitdWarning):
        saved = doors.saved.predict_proba(rows, interval=True)["intervals"]
    lines = [json.loads(line)["interval"] for line in replies[2].text.splitlines()]
    for other in (replies[1].json()["intervals"], lines, saved):
        assert np.array(other) == pytest.approx(intervals)
    shares = shares[:, 1] if shares.shape[1] == 2 else shares
    assert ((intervals[..., 0] <= shares) & (shares <= intervals[..., 1])).all()
