"""Long frames go by columns and short ones by rows, with the same answers."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from made_data import customers

import logitd

ROWS = customers(2500)
FRAME = ROWS.assign(
    age=ROWS.age.mask(ROWS.index % 11 == 0),
    region=ROWS.region.mask(ROWS.index % 13 == 0).astype("category"),
    vip=ROWS.index % 3 == 0,
    account=pd.array(np.resize(np.array([2**53 + 1, 2**53, None], object), 2500), "Int64"),
    size=np.resize(np.float32([0.5, 0.25]), 2500),
)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas], ids=["pandas", "polars"])
def test_long_and_short_frames_agree(server, convert):
    client, frame = logitd.Client(server.url, model="frames"), convert(FRAME)
    summary = client.train(frame, target="outcome", categorical=["account", "size"], activate=True)
    saved = logitd.load(summary["model"], models=server.models)
    uploaded = server.train(FRAME, target="outcome", categorical="account,size")
    assert list(summary["coefficients"].values()) == pytest.approx(list(uploaded["coefficients"].values()))
    by_rows = saved.predict_proba(frame[:40])
    assert saved.predict_proba(frame)[:40] == client.predict_proba(frame)[:40] == by_rows


@pytest.mark.parametrize("dtype", ["category", "str", "string[pyarrow]", "string[python]"])
def test_each_of_pandas_types_of_text_keeps_levels_and_gaps(server, name, dtype):
    plain = FRAME.astype({"region": object})
    client, frame = logitd.Client(server.url, model=name), plain.astype({"region": dtype})
    frame["region"] = frame.region.mask(plain.region.isna())  # Before pandas 3, "str" spells a gap as nan.
    expected, found = (client.train(rows, target="outcome", activate=True) for rows in (plain, frame))
    assert found["coefficients"] == expected["coefficients"]
    for predictor in (client, logitd.load(name, server.models)):
        assert predictor.predict_proba(frame) == predictor.predict_proba(plain)


def test_narrow_floats_booleans_and_times_mean_the_same_in_every_form(server):
    rng = np.random.default_rng(0)
    typed = pd.DataFrame({
        "dose": rng.choice([0.1, 0.3], 2100),
        "debt": rng.choice([-999.9, 1.5, 2.5, 7], 2100),
        "kids": rng.integers(3, size=2100),
        "wait": rng.integers(90, size=2100) * 1.5,
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(300, size=2100), "D"),
    })  # fmt: skip
    labelled = typed.assign(y=typed.rank(pct=True).sum(axis=1) + rng.logistic(size=2100) > 2.5)
    summary = server.train(labelled, columns='{"dose": "categorical", "day": "date"}')
    client = logitd.Client(server.url, model=summary["model"])
    typed["kids"] %= 2
    expected = client.predict_proba(typed[:40])
    frame = typed.astype({"dose": "float32", "debt": "float32", "kids": bool, "day": "datetime64[ns]"})
    frame["wait"] = pd.to_timedelta(frame.wait, "s").astype("timedelta64[ns]")
    arrays = {name: cells.to_numpy()[:40] for name, cells in frame.items()}
    dicts = [{name: cells[row] for name, cells in arrays.items()} for row in range(40)]
    frames = [frame, frame.astype({"dose": "category", "debt": "Float32"}), pl.from_pandas(frame)]
    for predictor in (client, logitd.load(summary["model"], models=server.models)):
        for rows in (*frames, *(long[:40] for long in frames), arrays, dicts):
            np.testing.assert_allclose(predictor.predict_proba(rows)[:40], expected, atol=1e-12)
        np.testing.assert_allclose(predictor.predict_proba(frame.iloc[0]), expected[:1], atol=1e-12)


@pytest.mark.parametrize("shape", [(2100, 3), (900, 230)], ids=["long", "wide"])
def test_a_large_matrix_is_read_by_position_as_a_small_one_is(server, name, shape):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=shape).round(2)
    matrix[:, 1], y = rng.integers(3, size=len(matrix)), matrix[:, 0] + rng.logistic(size=len(matrix)) > 0
    matrix[::9, 0] = np.nan
    client, table = logitd.Client(server.url, model=name), np.column_stack([matrix, y])
    first, second = (client.train(rows, categorical="x2") for rows in (table, table.tolist()))
    assert (first["coefficients"], first["input"]) == (second["coefficients"], second["input"])
    client.train(pd.DataFrame(table).add_prefix("c"), categorical="c1", activate=True)
    for predictor in (client, logitd.load(name, server.models)):
        found, wanted = predictor.predict_proba(matrix)[:40], predictor.predict_proba(matrix[:40])
        np.testing.assert_allclose(found, wanted, atol=1e-12)
        with pytest.raises(logitd.LogitdError, match=f"has {shape[1] + 1} values"):
            predictor.predict(table)


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize("nanoseconds", [0, 5])
def test_times_are_scored_and_given_back_as_pandas_spells_them(server, name, tmp_path, zone, nanoseconds):
    times = pd.Series(pd.date_range("2024-03-30", periods=len(ROWS), freq="1800500ms", tz=zone, unit="ns"))
    frame = ROWS.assign(at=(times + pd.Timedelta(nanoseconds)).mask(ROWS.index % 7 == 3))
    spelled = frame.assign(at=[None if pd.isna(at) else str(at) for at in frame["at"]])
    logitd.Client(server.url, model=name).train(frame, target="outcome", features=["at", "age"])
    saved = logitd.load(name, server.models)
    assert saved.predict_proba(frame) == saved.predict_proba(spelled)
    saved.score(frame, tmp_path / "scored.csv")
    assert pd.read_csv(tmp_path / "scored.csv")["at"].dropna().tolist() == spelled["at"].dropna().tolist()


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas], ids=["pandas", "polars"])
def test_a_frame_of_many_floats_goes_as_parquet_with_the_same_results(
    server, name, tmp_path, monkeypatch, convert
):
    client, frame, found = logitd.Client(server.url, model=name), convert(FRAME), {}
    for file_format in ("csv", "parquet"):
        summary = client.train(frame, target="outcome", categorical=["account", "size"], activate=True)
        assert summary["input"]["format"] == file_format
        client.score(frame, tmp_path / "scored.csv")
        scored = (tmp_path / "scored.csv").read_text()
        found[file_format] = summary["coefficients"], scored, client.metrics(frame)["auc"]
        monkeypatch.setattr("logitd.python.rows._MANY_FLOATS", len(FRAME))
    assert found["parquet"] == found["csv"]
    assert client.train(frame, target="outcome", encoding="utf-8")["input"]["format"] == "csv"


@pytest.mark.parametrize("dtype", [pl.Datetime("ms"), pl.Datetime("ns", "Asia/Tokyo"), pl.Time], ids=str)
def test_polars_times_are_the_same_levels_in_every_form(server, name, monkeypatch, dtype):
    times = pl.Series(np.resize(np.array(["2024-01-01", "2024-01-02T09:30:00.25"], "M8[us]"), len(ROWS)))
    frame, client = (
        pl.from_pandas(ROWS).with_columns(at=times.cast(dtype)),
        logitd.Client(server.url, model=name),
    )
    summary = client.train(frame, target="outcome", categorical="at")
    assert summary["features"][-1]["levels"] == list(map(str, frame["at"][:2]))
    as_csv = client.predict_proba(frame)
    assert client.predict_proba(frame[:10]) == as_csv[:10]
    monkeypatch.setattr("logitd.python.rows._MANY_FLOATS", 0)
    assert client.predict_proba(frame) == as_csv
