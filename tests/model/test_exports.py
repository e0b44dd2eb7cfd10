"""ONNX Runtime, SQLite, DuckDB and PostgreSQL reproduce the service's answers."""

import json
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from made_data import tangled
from numpy.testing import assert_allclose
from runtimes import Database, connect, export, run_onnx
from studies import GRADES, study

TOLERANCE = 1e-7  # a Unix time rounds the scores at about 1e-8
AWKWARD = ["it's", 'say "hi"', "back\\slash\\", "\\'); DROP TABLE t; --", "50% ?", "naïve\n/* x */"]
EXPANSIONS = [{}, {"expand": "splines+interactions", "C": 0.3, "clip": 0.02}]


@pytest.fixture(params=["sqlite", "duckdb", "postgresql"])
def database(request, setting):
    with closing(connect(request.param, setting)) as connection:
        yield Database(request.param, connection)


@pytest.fixture(params=["onnx", "sqlite", "duckdb", "postgresql"])
def check(request, setting, server, native):
    def compare(summary, frame, is_large=False):
        if request.param == "onnx":
            labels, probabilities = run_onnx(server, summary, frame)
        else:
            with closing(connect(request.param, setting)) as connection:
                if is_large and request.param == "duckdb":
                    # Its search for common subexpressions takes quadratic time. Smaller models go through it.
                    connection.execute("PRAGMA disable_optimizer")
                labels, probabilities = Database(request.param, connection).run(server, summary, frame)
        served_labels, served = native(summary, frame)
        assert_allclose(probabilities, served, rtol=0, atol=TOLERANCE)
        assert labels == served_labels

    return compare


@pytest.fixture(scope="module")
def train(server):
    """Trains once for all the runtimes."""
    summaries = {}

    def once(frame, **fields):
        key = frame.to_csv(), json.dumps(fields)
        if key not in summaries:
            summaries[key] = server.train(frame, name="exports", target="y", **fields)
        return summaries[key]

    return once


def with_surprises(frame):
    """Some rows, then copies with a null, and with an unseen level or an outlier, in each column."""
    rows = frame.sample(min(len(frame), 300), random_state=0)
    nulls = rows.head(frame.shape[1] + 1)
    nulls = nulls.mask(np.eye(*nulls.shape, dtype=bool) | (np.arange(len(nulls)) == frame.shape[1])[:, None])
    odd = [
        rows.head(2).assign(**{name: ["never 'seen'", "x"] if cells.dtype.kind == "O" else [-1e3, 1e4]})
        for name, cells in frame.items()
        if cells.dtype.kind in "Ofi" and name.strip("'\" ") != "TotalCharges"
    ]
    return pd.concat([rows, nulls, *odd], ignore_index=True)


def made(n_classes=2, n_rows=600):
    rng = np.random.default_rng(1)
    x, level = rng.normal(size=(n_rows, 3)), rng.integers(len(AWKWARD), size=n_rows)
    frame = pd.DataFrame({
        'the "x"': x[:, 0],
        "gappy\\": np.where(rng.random(n_rows) < 0.1, np.nan, x[:, 1]),
        "unix time": 1.7e9 + 30 * x[:, 2],
        "o'level": np.array(AWKWARD)[level],
        "label": rng.choice(["on", "off", None], n_rows),
    })  # fmt: skip
    signal = x[:, 0] * x[:, 1] + np.abs(x[:, 0]) + x[:, 2] + level % 3 + rng.logistic(size=n_rows)
    return frame, np.array(AWKWARD)[pd.qcut(signal, n_classes, labels=False)]


@pytest.mark.parametrize("expansion", EXPANSIONS, ids=["plain", "expanded"])
@pytest.mark.parametrize(("name", "target"), [("titanic", "Survived"), ("telco", "Churn"), ("iris", None)])
def test_real_files(check, train, real_data, name, target, expansion):
    frame = pd.read_csv(real_data / f"{name}.csv", header=0 if target else None)
    y = frame.pop(target or frame.columns[-1])
    frame = frame.rename(columns=lambda column: f"'{column}\"")
    summary = train(frame.assign(y=y), **expansion)
    rows = with_surprises(frame[[feature["name"] for feature in summary["features"]]])
    check(summary, rows, is_large=bool(expansion))


@pytest.mark.parametrize(
    ("n_classes", "fields"),
    [
        (2, {"threshold": 0.3}),
        (2, {"expand": "splines+interactions", "C": 1}),
        (2, {"penalty": "l1", "C": 0.05, "clip": 0.1, "expand": "interactions", "class_weight": "balanced"}),
        (2, {"penalty": "none", "fit_intercept": "false", "exclude": "unix time"}),
        (2, {"features": "o'level,label", "expand": "interactions", "C": 1}),
        (4, {"class_weight": json.dumps({AWKWARD[0]: 3}), "expand": "splines", "C": 1}),
        (3, {"multi_class": "ovr", "clip": 0.05}),
        (3, {"interactions": "o'level:label,unix time:label", "clip": 0.05}),
    ],
)
def test_kinds_of_model(check, train, n_classes, fields):
    frame, y = made(n_classes)
    check(train(frame.assign(y=y), **fields), with_surprises(frame))


@pytest.mark.parametrize("outcome", [{"order": GRADES}, {"trials_column": "n"}], ids=["ordinal", "trials"])
def test_studies(check, train, outcome):
    rows = study(0)
    rows = rows.assign(y=rows.grade if "order" in outcome else rows.hits, age=rows.age.mask(rows.clinic < 5))
    fields = {"features": "age,dose,sex,site", "offset_column": "exposure", "penalty": "none"}
    summary = train(rows, interactions="age:site,sex:site,age:dose:sex", **fields, **outcome)
    check(summary, with_surprises(rows[[feature["name"] for feature in summary["features"]]]))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_every_kind_of_lookup(check, train, n_classes):
    summary = train(tangled(n_classes=n_classes), expand="auto", columns='{"at": "date"}')
    for term in ("x=..", "site=1000", "hour(at)=3", "z=..", "site=1000:team=t0"):
        assert any(name.startswith(term) for name in summary["coefficients"]), term
    rows = with_surprises(tangled(150, seed=1).drop(columns="y").astype({"site": float}))
    edges = summary["features"][0]["edges"]
    rows.loc[: len(edges) - 1, "x"], rows.loc[:3, "site"] = edges, [999.5, 1e18, -0.0, 1e100]
    check(summary, rows, is_large=n_classes > 2)


@pytest.mark.parametrize(("n_classes", "kind"), [(2, "multinomial"), (3, "multinomial"), (3, "ovr")])
def test_scores_beyond_the_range_of_exp(check, train, n_classes, kind):
    frame, y = made(n_classes)
    rows = frame.head(8).assign(**{'the "x"': [-1e100, -1e6, -3e3, -1e-300, 80, 3e3, 1e6, 1e100]})
    check(train(frame.assign(y=y), multi_class=kind), rows)


def test_one_vs_rest_where_every_class_is_remote(check, train):
    rng = np.random.default_rng(2)
    frame = pd.DataFrame(rng.normal(size=(300, 3)), columns=["a", "b", "c"])
    summary = train(frame.assign(y=rng.integers(3, size=300)), multi_class="ovr")
    slopes = np.array([summary["coefficients"][name] for name in frame])
    lowers_all_by_one = np.linalg.solve(slopes.T, -np.ones(3))
    check(summary, pd.DataFrame(np.outer([20, 39, 41, 800, 5000], lowers_all_by_one), columns=frame.columns))


def test_spellings_markers_and_numbers_as_levels(check, train):
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({
        "city": rng.choice(["Paris", "PARIS", " paris", "Rome", "ÉVORA", "évora", "unknown"], 300),
        "reading": rng.choice([-999, 1.5, 2, 7, 8.25], 300),
        "whole": rng.choice([1, 2, 30, -999], 300),
        "real": rng.choice([0.5, 1.0, 10.0], 300),
        "zip": rng.choice(["01234", "1234", "00501"], 300),
        "flag": rng.random(300) < 0.5,
    })  # fmt: skip
    y = rng.choice([0.5, 1.5], 300)
    check(train(frame.assign(y=y), missing="-999,unknown", categorical="whole,real"), frame)


def test_rare_spellings(check, train):
    rng = np.random.default_rng(4)
    frame = pd.DataFrame({
        "price": rng.choice(["$1,200", "$15", "7.50"], 200),
        "city": rng.choice([" Rome", "Oslo\xa0", "UNKNOWN", "  "], 200),
    })  # fmt: skip
    check(train(frame.assign(y=rng.integers(2, size=200)), missing="unknown", categorical="price"), frame)


def test_unmerged_levels(check, train):
    rng = np.random.default_rng(5)
    frame = pd.DataFrame({"grade": rng.choice(["a", "A", "a ", "b"], 200)})
    check(train(frame.assign(y=rng.integers(2, size=200)), merge_levels="false"), frame)


def test_dates(check, train):
    rng = np.random.default_rng(6)
    seconds = rng.integers(0, 400 * 86400, 300)
    frame = pd.DataFrame({"at": pd.Timestamp("2023-06-01") + pd.to_timedelta(seconds, "s")})
    frame.loc[:9, "at"] = pd.NaT
    y = seconds / 1e7 + rng.logistic(size=300) > 2
    check(train(frame.assign(y=y), features="at", expand="splines", C=1), frame)


def test_more_terms_and_levels_than_an_expression_may_be_deep(check, train):
    rng = np.random.default_rng(7)
    wide = pd.DataFrame(rng.integers(9, size=(60, 1100))).add_prefix("x")
    check(train(wide.assign(y=rng.integers(2, size=60))), wide.head(3), is_large=True)
    tall = pd.DataFrame({"shop": [f"s{i % 2500}" for i in range(7500)]})
    check(
        train(tall.assign(y=rng.integers(2, size=7500)), categorical="shop", features="shop"),
        tall[::100],
        is_large=True,
    )


def test_numbers_kept_as_text(database, server, train, native):
    """As SQLite's `.import` leaves them."""
    frame, y = made()
    summary = train(frame.assign(y=y))
    rows = frame.head(7).assign(**{"gappy\\": ["1.5", " -2e-1", "", " ", "NA", "NaN", None]})
    assert_allclose(database.run(server, summary, rows)[1], native(summary, rows)[1], atol=TOLERANCE)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_what_is_no_number_gives_null(database, server, train, n_classes):
    frame, y = made(n_classes)
    words = ["many", "1,200", "inf", "-", "12.5-", "10-20", "1.2.3", "1..2", "1e", "e5", "-+1", "2024-01-31"]
    numbers = ["+1", "-.5", "2.", "1e-1", "-1.5E+0"]
    rows = frame.head(len(words + numbers)).assign(**{"gappy\\": words + numbers})
    labels, probabilities = database.run(server, train(frame.assign(y=y)), rows)
    assert [label is None for label in labels] == [True] * len(words) + [False] * len(numbers)
    assert np.isnan(probabilities[: len(words)]).all()


def test_levels_in_a_decimal_column(database, server, train, native):
    frame = pd.DataFrame({"size": [1, 2.5, 30] * 20})
    summary = train(frame.assign(y=[0, 1, 1, 0, 1, 0] * 10), categorical="size")
    database.load(frame)
    expression = export(server, summary, format="sql").text
    query = f"SELECT {expression} FROM (SELECT place, CAST(size AS DECIMAL(9, 3)) AS size FROM t) d ORDER BY place"
    shares = database.connection.execute(query).fetchall()
    assert_allclose(np.ravel(shares), native(summary, frame)[1][:, 1], atol=TOLERANCE)


def test_one_class_is_one_expression(database, server, flowers, native):
    summary, frame = flowers
    database.load(frame)
    expression = export(server, summary, format="sql", of_class="1.0").text
    doubled = database.select(f"2 * {expression}")
    assert_allclose(np.ravel(doubled), 2 * native(summary, frame)[1][:, 1], atol=TOLERANCE)


def test_backslashes_stay_text_where_they_are_escapes(setting, server, train, native):
    frame, y = made()
    summary = train(frame.assign(y=y))
    with connect("postgresql", setting) as connection:
        connection.execute("SET standard_conforming_strings = off")
        labels, _ = Database("postgresql", connection).run(server, summary, frame)
    assert labels == native(summary, frame)[0]


def test_a_nul_is_refused_in_sql_and_kept_in_onnx(server, native):
    frame = pd.DataFrame({"level": ["a\0b", "a", "a\0c", "a"] * 20})
    summary = server.train(frame.assign(y=[0, 1, 1, 0, 0] * 16).to_parquet(), name="exports")
    problem = server.get(f"/models/{summary['model']}/export?format=sql").json()
    assert (problem["status"], problem["code"]) == (422, "not_exportable")
    assert_allclose(run_onnx(server, summary, frame)[1], native(summary, frame)[1], atol=TOLERANCE)
