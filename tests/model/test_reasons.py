import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from made_data import customers
from trained import train


def scored(summary, rows, **fields):
    file = io.BytesIO()
    answer = summary.saved.score_into(rows, file, **fields)
    text = file.getvalue().decode()
    lines = map(json.loads, text.splitlines()) if "format" in fields else csv.DictReader(io.StringIO(text))
    return list(lines), answer


def reason_cells(line):
    return [cell for name, cell in line.items() if name.startswith("reason_")]


def messages():
    random = np.random.default_rng(0)
    y = random.random(600) < 0.4
    words = [["meeting", "lunch", "agenda", "minutes"], ["free", "prize", "winner", "cash"]]
    texts = [
        " ".join([*random.choice(words[k], 2), f"w{random.integers(200)}", "today"]) for k in y.astype(int)
    ]
    return pd.DataFrame({"message": texts, "links": random.poisson(1 + y), "y": y})


@pytest.mark.parametrize("expand", ["none", "splines+interactions", "auto"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_reasons_are_the_largest_contributions_in_favour(n_classes, expand):
    frame = customers(n_classes=n_classes)
    frame = frame.assign(
        income=frame.income.mask(frame.index % 9 == 0), extra=frame.index % 7, more=frame.index % 5
    )
    summary = train(frame, target="outcome", expand=expand, C=1 if expand != "auto" else None)
    rows = frame.drop(columns="outcome").head(60)
    answer = summary.saved.explain(rows)
    table, lines = scored(summary, rows, reasons=8)[0], scored(summary, rows, reasons=4, format="jsonl")[0]
    assert [line["reasons"] for line in lines] == answer["reasons"]
    for place, row in enumerate(json.loads(rows.to_json(orient="records"))):
        pushes = answer["contributions"][place]
        if n_classes > 2:
            pushes = {k: v[answer["classes"].index(answer["predictions"][place])] for k, v in pushes.items()}
        names = sorted((name for name in pushes if pushes[name] > 1e-9), key=lambda name: -pushes[name])
        assert answer["reasons"][place] == [
            {"feature": name, "value": pytest.approx(row[name]), "contribution": pushes[name]}
            for name in names[:4]
        ]
        assert reason_cells(table[place]) == names + [""] * (8 - len(names))
    assert max(map(len, answer["reasons"])) >= 3


def test_a_reason_is_the_coefficient_times_the_distance_from_the_mean():
    frame = customers()[["age", "outcome"]]
    summary = train(frame, test_size=0)
    slope, ages = summary["coefficients"]["age"], frame.age.mean() + np.array([10, 0, -10])
    found = summary.saved.explain(ages[:: 1 if slope > 0 else -1, None])["reasons"]
    assert ([reason["contribution"] for reason in found[0]], found[1:]) == (
        [pytest.approx(10 * abs(slope))],
        [[], []],
    )


def test_ordered_classes_have_reasons_on_the_side_of_the_predicted_one():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(900, 2)), columns=["a", "b"])
    grade = np.digitize(2 * frame.a + frame.b + random.logistic(size=900), [-2, 2])
    saved = train(frame.assign(y=np.array(["poor", "fair", "good"])[grade]), order="poor,fair,good").saved
    answer = saved.explain([[3, -1], [-3, 1], [-0.5, 0.3], [-2, -2]])
    assert answer["predictions"] == ["good", "poor", "fair", "poor"]
    for reasons, pushes, names in zip(
        answer["reasons"], answer["contributions"], ["a", "a", "a", "ab"], strict=True
    ):
        assert [(each["feature"], each["contribution"]) for each in reasons] == [
            (k, pushes[k]) for k in names
        ]


@pytest.mark.parametrize(("order", "sign"), [("poor,fair,good", 1), ("good,fair,poor", -1)])
def test_reasons_favour_an_end_class_even_if_the_average_row_is_in_it(order, sign):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(900, 2)), columns=["a", "b"])
    grade = np.digitize(frame.a + frame.b + random.logistic(size=900), [-3, -2])
    saved = train(frame.assign(y=np.array(["poor", "fair", "good"])[grade]), order=order).saved
    answer = saved.explain([[0.5, -1]])  # good, but less surely than the average row
    [[reason]] = answer["reasons"]
    assert (answer["predictions"], reason["feature"], np.sign(reason["contribution"])) == (
        ["good"],
        "a",
        sign,
    )


@pytest.mark.parametrize("fields", [{"penalty": "none"}, {"penalty": "l2"}, {"multi_class": "ovr"}])
def test_each_of_several_classes_has_its_own_reason(fields):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(900, 3)), columns=["a", "b", "c"])
    saved = train(frame.assign(y=(frame + random.gumbel(size=(900, 3))).idxmax(axis=1)), **fields).saved
    answer = saved.explain(3 * np.eye(3))
    assert [row[0]["feature"] for row in answer["reasons"]] == answer["predictions"] == ["a", "b", "c"]


def test_a_scorecard_gives_the_same_points_by_row_and_by_file():
    frame = customers(3000).assign(noise=np.arange(3000) % 2)
    summary = train(frame, target="outcome", expand="bins")
    rows = frame.head(50)
    answer = summary.saved.explain(rows)
    assert ("noise" in summary.saved.features, answer["warnings"]) == (False, [])
    for lines, _ in (scored(summary, rows), scored(summary, rows, format="jsonl", reasons=2)):
        assert [int(line["points"]) for line in lines] == answer["points"]
    # 600 points at odds of 50 to 1, and 20 to double them. The base and each bin are rounded.
    unrounded = 600 - 20 * (np.array(answer["log_odds"]) + np.log(50)) / np.log(2)
    assert answer["points"] == pytest.approx(unrounded, abs=(len(summary["features"]) + 1) / 2)
    assert answer["reasons"][np.argmin(answer["points"])]
    assert "points" not in train(frame, target="outcome").saved.explain(rows)


def test_a_text_names_its_words():
    summary = train(messages(), columns={"message": "text"}, C=10)
    rows = pd.DataFrame({"message": ["Lunch today", "Lunch today? FREE prize!", ""], "links": 0})
    answer = summary.saved.explain(rows)
    words = [each["word"] for each in answer["words"][1]["message"] if each["contribution"] > 0][:3]
    assert {"free", "prize"} <= set(words)
    [reason] = answer["reasons"][1]
    assert (reason["feature"], reason["value"]) == ("message", ", ".join(words))
    table, _ = scored(summary, rows, reasons=1)
    assert [line["reason_1"] for line in table] == ["", f"message: {reason['value']}", ""]


def test_a_sparse_row_names_its_entries(tmp_path):
    summary = train("1 1:2 3:1 4:1\n0 2:1 3:0.2\n1 1:1 4:3\n0 2:2\n" * 20)
    slopes = summary["coefficients"]
    expected = sorted(
        ({"feature": k, "value": v, "contribution": slopes[k] * v} for k, v in {"x1": 0.5, "x4": 3}.items()),
        key=lambda reason: -reason["contribution"],
    )
    assert summary.saved.explain([{"x2": 1}, {"x1": 0.5, "x2": 1, "x4": 3}, {}])["reasons"] == [
        [],
        expected,
        [],
    ]
    (path := tmp_path / "rows").write_text("0 2:1\n1 1:0.5 2:1 4:3\n")
    names = [reason["feature"] for reason in expected]
    assert list(map(reason_cells, scored(summary, path, reasons=3)[0])) == [[""] * 3, [*names, ""]]


def test_a_date_is_given_as_a_date():
    days = pd.date_range("2024-01-01", periods=100).astype(str)
    summary = train(pd.DataFrame({"day": days, "y": np.arange(100) % 60 > 20}), columns={"day": "date"})
    assert summary.saved.explain(["9 April 2024"])["reasons"][0][0]["value"] == "2024-04-09"


def test_a_reason_is_never_a_formula():
    frame = customers()[["age", "outcome"]].rename(columns={"age": "=1+age"})
    table, answer = scored(train(frame), frame.drop(columns="outcome").assign(reason_1="old"), reasons=1)
    cells = [line["reason_1_2"] for line in table]
    assert (set(cells), answer["escaped_cells"]) == ({"", "'=1+age"}, 1 + cells.count("'=1+age"))


def test_the_service_gives_reasons_by_either_route(server, churn):
    summary, frame = churn
    rows = json.loads(frame.to_json(orient="records"))
    names = [
        [each["feature"] for each in row[:2]] for row in server.ask("/explain", summary, rows)["reasons"]
    ]
    reply = server.upload("/score?reasons=2", frame, model=summary["model"])
    assert [
        list(filter(None, reason_cells(line))) for line in csv.DictReader(io.StringIO(reply.text))
    ] == names
    assert server.upload("/score?reasons=21", frame, model=summary["model"]).json()["code"] == "invalid_field"
