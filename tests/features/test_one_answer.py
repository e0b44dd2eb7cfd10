"""One row, one answer: however its values are spelled, and whichever interface it comes through."""

import io
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from numpy.testing import assert_allclose
from runtimes import Database, connect, export, run_onnx

import logitd

N_ROWS = 300
DAYS = pd.date_range("2024-01-01", periods=360)


def clock(seconds):
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def drawn(seed):
    """Each column's meaning, as plain values."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame({
        "member": rng.random(N_ROWS) < 0.5,
        "smoker": rng.random(N_ROWS) < 0.3,
        "flag": rng.random(N_ROWS) < 0.5,
        "city": rng.choice(["Paris", "Évora", "new york"], N_ROWS),
        "genotype": rng.choice(["AA", "Aa", "aa"], N_ROWS),
        "icd": rng.choice(["410.1", "410.10", "V12.5"], N_ROWS),
        "store_id": rng.choice([11, 250, 4003], N_ROWS),
        "load": rng.integers(4, 400, N_ROWS) / 4,
        "rate": rng.integers(1, 90, N_ROWS).astype(float),
        "wait": rng.integers(0, 600, N_ROWS) * 60,
        "debt": np.where(rng.random(N_ROWS) < 0.1, np.nan, rng.integers(0, 9000, N_ROWS)),
        "joined": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 360, N_ROWS), "D"),
    })  # fmt: skip


def either(yes, no):
    return lambda value: yes if value else no


BOOLEANS = [
    either("t", "f"),
    either("Yes", "No"),
    either("TRUE", "FALSE"),
    either("1", "0"),
    either("y", "N"),
]
# The first of each is training's.
SPELLINGS = {
    "member": BOOLEANS,
    "smoker": BOOLEANS[1:] + BOOLEANS[:1],
    "flag": BOOLEANS[3:] + BOOLEANS[:3],
    "city": [str, str.upper, str.lower, str.title, " {} ".format],
    "genotype": [str, "{} ".format],
    "icd": [str],
    "store_id": [str, "{}.0".format],
    "load": ["{} kg".format, "{}kg".format, "{} KG".format, str],
    "rate": ["{:g}%".format, "{:g} %".format, str],
    "wait": [clock, lambda seconds: clock(seconds)[:-3], str],
    "debt": [lambda v: "-999" if v != v else f"{v:g}", lambda v: ".a" if v != v else f"{v:.2f}"],
    "joined": ["{:%m/%d/%Y}".format, "{:%Y-%m-%d}".format, "{:%d %b %Y}".format],
}


def spelled(frame, rng=None):
    def pick(spellings):
        return spellings[rng.integers(len(spellings)) if rng else 0]

    return pd.DataFrame(
        {name: [pick(spellings)(cell) for cell in frame[name]] for name, spellings in SPELLINGS.items()}
    )


@pytest.fixture(scope="module")
def model(server):
    frame = drawn(0)
    signal = frame.drop(columns="joined").apply(lambda cells: cells.factorize(sort=True)[0]).rank(pct=True)
    y = signal.sum(axis=1) + frame.joined.dt.month / 4 + np.random.default_rng(1).logistic(size=N_ROWS) > 7
    return server.train(spelled(frame).assign(y=y), name="one-answer", columns='{"joined": "date"}')


def by_hand(model, frame):
    """From the summary's coefficients and the plain values, with none of the service's reading."""
    theta, labels = model["coefficients"], spelled(frame)
    numbers = frame.assign(joined=(frame.joined - pd.Timestamp(0)).dt.days)
    score = model["intercept"] + sum(
        np.array([theta[f"{feature['name']}={label}"] for label in labels[feature["name"]]])
        if feature["kind"] == "categorical"
        else theta[feature["name"]] * numbers[feature["name"]]
        for feature in model["features"]
    )
    return 1 / (1 + np.exp(-score.to_numpy(float)))


def scored(server, model, table, **fields):
    reply = server.upload("/score", table, model=model["model"], **fields)
    assert reply.status_code == 200, reply.text
    return (
        pd.read_csv(io.BytesIO(reply.content), sep=None, engine="python")
        .iloc[:, -1]
        .map(lambda cell: float(str(cell).replace(",", ".")))
    )


def as_json(server, model, rows):
    return np.array(server.ask("/predict_proba", model, rows)["probabilities"])[:, 1]


@pytest.mark.parametrize("seed", range(3))
def test_every_spelling_through_every_interface(server, setting, model, seed):
    frame = drawn(10 + seed)
    typed = frame.assign(joined=frame.joined.dt.strftime("%Y-%m-%d"))
    expected = as_json(server, model, typed.astype(object).where(typed.notna(), None).to_dict("records"))
    known = frame.debt.notna()
    assert_allclose(expected[known], by_hand(model, frame)[known], atol=1e-9)

    texts = spelled(frame, np.random.default_rng(seed))
    inputs = [{"name": n, "datatype": "BYTES", "shape": [N_ROWS], "data": list(c)} for n, c in texts.items()]
    v2 = server.post(
        "/v2/models/one-answer/infer", json={"inputs": inputs, "outputs": [{"name": "predict_proba"}]}
    )
    answers = {
        "JSON": as_json(server, model, texts.to_dict("records")),
        "score": scored(server, model, texts),
        "V2": np.reshape(v2.json()["outputs"][0]["data"], (-1, 2))[:, 1],
    }
    saved = logitd.load(model["model"], server.models)
    with logitd.Client(server.url, model=model["model"]) as client:
        for interface, predictor in {"client": client, "saved model": saved}.items():
            for form, rows in {"texts": texts, "typed": frame}.items():
                answers[f"{interface}, few {form}"] = np.array(predictor.predict_proba(rows))[:, 1]
                many = predictor.predict_proba(pd.concat([rows] * 7))
                answers[f"{interface}, many {form}"] = np.array(many)[-N_ROWS:, 1]

    # The exports take dates in their feature types, and ONNX numbers too.
    numbers = frame[["flag", "load", "rate", "wait", "joined"]].assign(debt=frame.debt.fillna(-999))
    answers["ONNX"] = run_onnx(server, model, texts.assign(**numbers))[1][:, 1]
    for dialect in ("sqlite", "duckdb", "postgresql")[seed : seed + 1]:
        with closing(connect(dialect, setting)) as connection:
            for form, rows in {"texts": texts.assign(joined=frame.joined), "typed": frame}.items():
                answers[f"{dialect}, {form}"] = Database(dialect, connection).run(server, model, rows)[1][
                    :, 1
                ]
    for interface, answer in answers.items():
        assert_allclose(answer, expected, atol=1e-9, err_msg=interface)


@pytest.mark.parametrize("dialect", ["sqlite", "postgresql"])
@pytest.mark.parametrize("absent", ["city", "load"])
def test_sqlite_does_not_take_an_absent_column_for_text(server, setting, model, dialect, absent):
    with closing(connect("sqlite", setting)) as connection:
        database = Database("sqlite", connection)
        database.load(drawn(0).drop(columns=[absent, "joined"]).head(2))
        summary = server.train(drawn(0).assign(y=[0, 1, 1] * 100), features="city,load,member")
        expression = export(server, summary, format="sql", dialect=dialect).text
        if dialect == "sqlite":
            with pytest.raises(sqlite3.OperationalError, match=f"no such column: {absent}"):
                database.select(expression)
        else:
            assert database.select(expression) == [(None,), (None,)]


def one_feature(server, cells, **fields):
    y = np.arange(len(cells)) / len(cells) + np.random.default_rng(0).random(len(cells)) > 1
    return server.train(pd.DataFrame({"x": cells, "y": y}), features="x", **fields)


@pytest.mark.parametrize(
    ("cells", "ambiguous", "plain", "contrary", "code"),
    [
        (DAYS.strftime("%m/%d/%Y"), "01/12/2024", "2024-01-12", "13/01/2024", "ambiguous_date"),
        (DAYS.strftime("%d/%m/%Y"), "01/12/2024", "2024-12-01", "01/13/2024", "ambiguous_date"),
        ([f"{n * 7.5}" for n in range(360)], "1,234", "1234", "0,5", "ambiguous_number"),
        ([f"{n * 7.5}".replace(".", ",") for n in range(360)], "1.234", "1234", "0.5", "ambiguous_number"),
    ],
    ids=["month first", "day first", "point", "comma"],
)  # fmt: skip
def test_rows_that_contradict_the_stored_rules_are_refused(server, cells, ambiguous, plain, contrary, code):
    model = one_feature(server, cells)
    with logitd.Client(server.url, model=model["model"]) as client:
        for size in (2, 2001):
            same = client.predict_proba(pd.DataFrame({"x": [ambiguous] * size}))
            assert same[0] == client.predict_proba({"x": plain})[0]
            assert (
                client.predict_proba(pd.DataFrame({"x": [contrary] * size}))[0]
                == client.predict_proba([contrary])[0]
            )
            with pytest.raises(logitd.ServiceError) as refusal:
                client.predict_proba(pd.DataFrame({"x": [ambiguous] * (size - 1) + [contrary]}))
            assert (refusal.value.status, refusal.value.code) == (422, code)
            assert ambiguous in refusal.value.detail
            assert contrary in refusal.value.detail
    for route in ("/score", "/metrics"):
        table = pd.DataFrame({"x": [ambiguous, contrary], "y": [True, False]})
        assert server.upload(route, table, model=model["model"]).json()["code"] == code


def test_another_column_can_contradict_and_the_user_can_overrule(server):
    model, table = one_feature(server, np.arange(360) / 100), "x;other\n1,234;0,5\n2;1,5\n"
    assert server.upload("/score", table, model=model["model"]).json()["code"] == "ambiguous_number"
    assert_allclose(scored(server, model, table, decimal=","), as_json(server, model, [[1.234], [2]]))


def workbook(shares, y):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["x", "y"])
        sheet.write_column(1, 0, shares, book.add_format({"num_format": "0%"}))
        sheet.write_column(1, 1, y)
    return file.getvalue()


def test_a_workbooks_percentages_and_those_of_its_csv_are_the_same(server):
    points = np.resize(np.arange(1, 90), N_ROWS)
    y = (points + np.random.default_rng(0).integers(90, size=N_ROWS) > 90).astype(int).tolist()
    book, text = workbook((points / 100).tolist(), y), pd.DataFrame({"x": [f"{n}%" for n in points], "y": y})
    models = [server.train(table) for table in (book, text)]
    expected = as_json(server, models[0], (points[:, None] / 100).tolist())
    for model in models:
        assert_allclose(as_json(server, model, text[["x"]].to_dict("records")), expected, atol=1e-9)
        for table in (book, text):
            assert_allclose(scored(server, model, table), expected, atol=1e-9)

    # With no percent sign in training, a value that might have to be rescaled is refused.
    fractions, wholes = (server.train(text.assign(x=points / scale)) for scale in (100, 1))
    for model, taken, refused in ((fractions, book, text), (wholes, text, book)):
        assert_allclose(scored(server, model, taken), expected, atol=1e-9)
        assert "percent sign" in server.upload("/score", refused, model=model["model"]).json()["detail"]
