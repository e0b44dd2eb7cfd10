"""The table, a single row, a file and SQL give one total."""

import csv
import io
import json
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from loans import COLUMNS, bin_numbers, loans, totals
from runtimes import Database, connect, export

FRAME = loans()


@pytest.fixture(scope="module")
def summary(server):
    return server.train(
        FRAME, name="loans", target="y", expand="bins", columns=json.dumps(COLUMNS), test_size=0
    )


@pytest.fixture(scope="module")
def card(server, summary):
    return server.get(f"/models/{summary['model']}/scorecard").json()


@pytest.fixture(scope="module")
def awkward(card):
    """Rows on each edge and on both sides of it, with gaps, special values, far values and unseen levels."""
    assert [feature["name"] for feature in card["features"]] == list(FRAME)[:-1]
    frame = loans(60, seed=1).drop(columns="y")
    for feature in card["features"]:
        if feature["kind"] == "categorical":
            cells = ["own", "rent", "other", "boat", None]
        elif feature["kind"] == "date":
            cells = [
                pd.Timestamp(cut) + pd.Timedelta(seconds=s) for cut in feature["cuts"] for s in (-1, 0, 1)
            ]
            cells.append(pd.NaT)
        else:
            marks = feature["cuts"] + feature["special"]
            cells = [mark * (1 + change) for mark in marks for change in (-1e-13, 0, 1e-13)] + [
                -1e9,
                1e9,
                np.nan,
            ]
        frame[feature["name"]] = pd.Series([cells[row % len(cells)] for row in range(len(frame))])
    return frame


def test_json_and_files_give_the_tables_total(server, summary, card, awkward):
    expected = totals(card, awkward).tolist()
    rows = json.loads(
        json.dumps(awkward.astype(object).where(awkward.notna(), None).to_dict("records"), default=str)
    )
    assert server.ask("/explain", summary, rows)["points"] == expected
    assert [server.ask("/explain", summary, [row])["points"][0] for row in rows] == expected
    for file in (awkward, awkward.to_parquet()):
        scored = server.upload("/score", file, model=summary["model"])
        assert pd.read_csv(io.StringIO(scored.text)).points.tolist() == expected


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb", "postgresql"])
def test_sql_gives_the_tables_total(server, summary, card, awkward, dialect, setting):
    query = export(server, summary, format="sql", output="points", dialect=dialect).text
    with closing(connect(dialect, setting)) as connection:
        (database := Database(dialect, connection)).load(awkward)
        assert [total for (total,) in database.select(query)] == totals(card, awkward).tolist()


def test_sql_takes_a_feature_that_only_its_gaps_divide(server, setting):
    frame = pd.DataFrame({"income": FRAME.income * 0 + 1, "y": FRAME.y})
    summary = server.train(frame, name="loans", expand="bins")
    card = server.get(f"/models/{summary['model']}/scorecard").json()
    assert [each["label"] for each in card["features"][0]["bins"]] == ["(-inf, inf)", "(missing)"]
    with closing(connect("duckdb", setting)) as connection:
        (database := Database("duckdb", connection)).load(frame)
        query = export(server, summary, format="sql", output="points").text
        assert np.ravel(database.select(query)).tolist() == totals(card, frame).tolist()


def test_points_follow_the_scale(server, native):
    summary = server.train(FRAME, name="loans", target="y", expand="bins", points="500,20,80")
    card = server.get(f"/models/{summary['model']}/scorecard").json()
    shares = native(summary, FRAME[:300].drop(columns="y"))[1]
    exact = 500 + 80 * np.log2(shares[:, 0] / shares[:, 1] / 20)
    assert np.abs(totals(card, FRAME[:300]) - exact).max() <= (len(card["features"]) + 1) / 2


def test_the_tables_figures_are_those_of_the_rows(card):
    for feature in card["features"]:
        counts = pd.crosstab(bin_numbers(feature, FRAME[feature["name"]]), FRAME.y)
        shares, bins = counts / counts.sum(), pd.DataFrame(feature["bins"])
        woe = np.log(shares[0] / shares[1])
        assert (bins.rows.tolist(), bins.events.tolist()) == (counts.sum(axis=1).tolist(), counts[1].tolist())
        np.testing.assert_allclose(bins.woe, woe)
        assert feature["iv"] == pytest.approx((shares[0] - shares[1]) @ woe)


def test_the_csv_holds_the_same_table(server, summary, card):
    reply = server.get(f"/models/{summary['model']}/scorecard?format=csv")
    assert reply.headers["content-type"].startswith("text/csv")
    lines = [
        (line["feature"], line["label"], int(line["points"]))
        for line in csv.DictReader(io.StringIO(reply.text))
    ]
    bins = [(f["name"], each["label"], each["points"]) for f in card["features"] for each in f["bins"]]
    assert [line for line in lines if line[1] != "(other)"] == [("(base)", "", card["base_points"]), *bins]


def test_a_spreadsheet_runs_nothing_in_the_csv(server):
    frame = pd.DataFrame({"=1+1": np.where(FRAME.home == "rent", "@SUM(A1)", "+cmd"), "y": FRAME.y})
    summary = server.train(frame, name="loans", expand="bins")
    lines = list(csv.reader(io.StringIO(server.get(f"/models/{summary['model']}/scorecard?format=csv").text)))
    assert [line[:2] for line in lines[2:4]] == [["'=1+1", "'+cmd"], ["'=1+1", "'@SUM(A1)"]]


@pytest.mark.parametrize("route", ["scorecard", "export?format=sql&output=points"])
def test_another_model_has_no_points(server, route):
    summary = server.train(FRAME[:100], name="loans", target="y")
    reply = server.get(f"/models/{summary['model']}/{route}")
    assert (reply.status_code, reply.json()["code"]) == (422, "not_a_scorecard")
