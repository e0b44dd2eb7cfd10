"""What every kind of feature must do. The toy kind shows that one file is enough for all of it."""

import io
import json
import sqlite3
from contextlib import closing
from functools import partial
from types import SimpleNamespace

import duckdb
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from runtimes import Database, onnxruntime

import logitd
from logitd.common.errors import InvalidInput
from logitd.common.limits import Limits
from logitd.datasets.placement import Resources
from logitd.features.feature import Feature
from logitd.forms.training import TrainFields
from logitd.model.compatibility import breaking_change
from logitd.model.exports.onnx import to_onnx
from logitd.model.exports.sql import to_sql
from logitd.model.file import npz
from logitd.model.reports.effects import effects
from logitd.training.recipe import train

from . import toy_kind

# For each kind: the kind of the column x, and the other fields that bring it into the model.
KINDS = {
    "numeric": ("numeric", {"clip": 0.02}),
    "categorical": ("categorical", {}),
    "date": ("date", {}),
    "curve": ("numeric", {"expand": "splines", "C": 1}),
    "interaction": ("categorical", {"expand": "interactions", "C": 1}),
    "products": ("categorical", {"interactions": "x:z,z:z,z:x:z"}),
    "offset": ("numeric", {"offset_column": "z"}),
    "text": ("text", {"C": 3, "shuffle": False}),
    "lookup": ("numeric", {"expand": "auto"}),
    "binning": (
        "numeric",
        {"expand": "bins", "columns": '{"x": {"trend": "valley"}, "z": {"cuts": [0], "trend": "free"}}'},
    ),
    toy_kind.Hinge.model_fields["kind"].default: ("hinge", {"expand": "splines+interactions", "C": 1}),
}


def rows(kind, n_rows, seed):
    """x has gaps, and as levels some that another seed lacks."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, n_rows)).round(3)
    y = np.abs(x) + x * z + rng.logistic(size=n_rows) > 1
    cells = {
        "numbers": pd.Series(x),
        "dates": pd.Series(pd.Timestamp("2024-06-01") + pd.to_timedelta((60 * x).round(), "D")),
        "levels": pd.Series(np.where(x > 2, f"rare {seed}", np.char.add("level ", x.round().astype(str)))),
        "text": pd.Series([f"about {value:.0f} or {value:.1f}".replace("-", "minus") for value in x]),
    }[Feature.kinds[kind].takes]
    return pd.DataFrame({"x": cells.mask(rng.random(n_rows) < 0.1), "z": z, "y": y.astype(int)})


@pytest.fixture(scope="module", params=KINDS)
def case(request, tmp_path_factory):
    kind, more = KINDS[request.param]
    folder, frame = (
        tmp_path_factory.mktemp("contract"),
        rows(kind, 5100 if request.param == "lookup" else 900, 0),
    )
    fields = {"columns": json.dumps({"x": kind})} | more
    frame.to_csv(folder / "train.csv", index=False)
    record = train(folder / "train.csv", TrainFields.parse(fields), Limits())
    assert request.param in {
        each.kind for each in record.model.encoding.features + record.model.encoding.derived
    }

    new = rows(kind, 200, 1).drop(columns="y")
    as_json = json.loads(new.to_json(orient="records", date_format="iso"))
    model = logitd.SavedModel("model", record)
    explained = model.explain(as_json)
    expected = np.array(explained["probabilities"])[:, 1]
    return SimpleNamespace(
        name=request.param,
        kind=kind,
        folder=folder,
        frame=frame,
        fields=fields,
        record=record,
        model=model,
        new=new,
        as_json=as_json,
        explained=explained,
        expected=expected,
    )


def test_every_kind_is_under_contract():
    """A LIBSVM file has no other columns, so its kind has the same tests in training/test_libsvm_models.py."""
    assert set(Feature.kinds) == {*KINDS, "sparse"}


def test_contributions_add_up(case):
    sums = [sum(parts.values()) for parts in case.explained["contributions"]]
    assert_allclose(case.explained["baseline"] + np.array(sums), case.explained["log_odds"], atol=1e-10)
    assert np.ptp([parts["x"] for parts in case.explained["contributions"]]) > 0.1


def test_a_file_gives_what_json_does(case):
    case.new.to_csv(case.folder / "new.csv", index=False)
    answer = case.model.score_as_lists(case.folder / "new.csv")
    assert_allclose(np.array(answer["probabilities"])[:, 1], case.expected, atol=1e-12)
    assert answer["warnings"] == case.explained["warnings"]


def test_the_saved_model_is_the_same(case):
    (case.folder / "model.npz").write_bytes(data := npz.to_bytes(case.record))
    saved = logitd.load(case.folder / "model.npz")
    assert saved.explain(case.as_json) | {"model": "model"} == case.explained
    assert saved.summary()["features"] == case.model.summary()["features"]
    assert json.loads(np.load(io.BytesIO(data))["meta"].item())["format"] == (
        1 if case.name in ("numeric", "categorical", "date", "curve", "interaction") else 2
    )


def is_refused(case, export):
    """An export must refuse by name what it cannot hold."""
    if case.kind == "text":
        with pytest.raises(InvalidInput, match="text feature 'x'"):
            export(case.record.model)
    return case.kind == "text"


def test_onnx_agrees(case):
    if is_refused(case, partial(to_onnx, name="model")):
        return
    x = case.new.x
    if x.dtype.kind == "M":
        x = (x - pd.Timestamp(0)) / pd.Timedelta(days=1)
    elif x.dtype.kind != "f":
        x = x.astype(object).fillna("")
    session = onnxruntime.InferenceSession(to_onnx(case.record.model, "model"))
    [answer] = session.run(["probabilities"], {"x": x.to_numpy()[:, None], "z": case.new[["z"]].to_numpy()})
    assert_allclose(answer[:, 1], case.expected, atol=1e-10)


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
def test_sql_agrees(case, dialect):
    if is_refused(case, to_sql):
        return
    with closing(sqlite3.connect(":memory:") if dialect == "sqlite" else duckdb.connect()) as connection:
        database = Database(dialect, connection)
        database.load(case.new)
        answer = database.select(to_sql(case.record.model, dialect=dialect))
    assert_allclose(np.ravel(answer), case.expected, atol=1e-9)


@pytest.mark.parametrize("memory_mb", [None, 0.1], ids=["in memory", "on disk"])
def test_shards_give_the_same_model(case, tmp_path, memory_mb):
    for start, end in ((0, 10), (10, 500), (500, None)):
        case.frame[start:end].to_csv(tmp_path / f"part-{start}.csv", index=False)
    fields = TrainFields.parse(case.fields | {"source": "part-*.csv"})
    sharded = train(None, fields, Limits(), resources=Resources(str(tmp_path), memory_mb=memory_mb))
    assert sharded.report.fit["rows_in"] == ("disk" if memory_mb else "memory")
    assert sharded.term_names == case.record.term_names
    assert_allclose(sharded.model.theta, case.record.model.theta, atol=1e-7)
    assert breaking_change(case.record.model, sharded.model) is None


def test_effects_and_drift_describe_it(case):
    effect = effects(case.record)["features"][0]
    assert (effect["kind"], len(effect["values"])) == (case.kind, len(effect["effects"]))
    model, inputs = case.record.model, case.record.reader.read(case.as_json)
    counts = case.record.drift.count(inputs.values, inputs.codes, model.probabilities(model.scores(inputs)))
    drift = case.record.drift.report(counts)["features"][0]
    assert (drift["kind"], drift["status"]) == (case.kind, "stable")
    gaps = (
        next(filter(None, drift["gauges"]["length"]["served"]))
        if case.kind == "text"
        else drift["missing_rate"]
    )
    assert gaps == pytest.approx(case.new.x.isna().mean())
