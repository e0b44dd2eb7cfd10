"""`group_column` and `time_column` split shards as they split one upload."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from harness import codes
from trained import train

from logitd.core.data.parts import MemoryParts
from logitd.datasets.loaders import Shard
from logitd.forms.training import TrainFields
from logitd.training import split, units

from .shard_checks import assert_same, from_source, source_refusal

HOMES = [("in_memory", "days/*"), ("on_disk", "visits.csv"), ("on_dask", "days/*")]


@pytest.fixture(scope="module")
def visits(root):
    """A file a day. Some patients come on one day only, some on many, and some rows have no patient or label."""
    rng, n = np.random.default_rng(5), 4200
    day = np.arange(n) // 600
    patient = np.where(rng.random(n) < 0.5, rng.integers(0, 150, n), 1000 + 30 * day + rng.integers(0, 30, n))
    x, z = rng.normal(size=n), rng.normal(size=2000)[patient]
    rows = pd.DataFrame(
        {
            "patient": pd.Series(patient).map("P{}".format).mask(rng.random(n) < 0.01),
            # Until the 13th, no day's file shows that the day comes first.
            "day": [f"{8 + d:02}/03/2026" for d in day],
            "at": pd.Timestamp("2026-03-08")
            + pd.to_timedelta(day * 86_400 + rng.integers(0, 200_000, n), "s"),
            "x": x.round(4),
            "z": z.round(4),
            "y": pd.Series(
                1 * (x + z + rng.logistic(size=2000)[patient] + rng.logistic(size=n) > 1), dtype="Int64"
            ),
        }
    )
    rows.loc[::97, "y"] = None
    rows.to_csv(root / "visits.csv", index=False)
    (root / "days").mkdir()
    for number, of_day in rows.groupby(day):
        of_day.to_csv(root / f"days/{number}.csv", index=False)
    return rows


@pytest.mark.parametrize(("home", "source"), HOMES)
@pytest.mark.parametrize(
    "fields",
    [
        {"group_column": "patient", "C": "auto", "folds": 3},
        {"group_column": "patient", "shuffle": False},
        {"time_column": "day", "threshold": "f1", "folds": 3},
        {"time_column": "at"},
        {"time_column": "at", "group_column": "patient"},
    ],
    ids=lambda fields: "-".join(fields),
)
def test_the_split_is_that_of_an_upload(request, root, visits, home, source, fields):
    fields = fields | {"features": "x,z"}
    ours, upload = from_source(request.getfixturevalue(home), source, **fields), train(visits, **fields)
    assert home.endswith(ours["fit"]["rows_in"])
    assert ours["fit"]["shards"] > 1
    assert_same(ours, upload)
    assert ours["metrics"] == pytest.approx(upload["metrics"], abs=1e-9)
    if "C" in fields:
        assert ours["cross_validation"]["log_loss"] == pytest.approx(upload["cross_validation"]["log_loss"])


@pytest.mark.parametrize(("home", "source"), HOMES)
def test_clusters_that_span_shards_give_the_errors_of_statsmodels(request, monkeypatch, visits, home, source):
    monkeypatch.setattr("logitd.core.inference.sandwich._SHARED_CELLS", 700)  # for several passes
    fields = {"features": "x,z", "group_column": "patient", "penalty": "none"}
    ours = from_source(request.getfixturevalue(home), source, **fields)
    rows = visits.dropna(subset="y")
    groups, names = pd.factorize(rows.patient.fillna(rows.index.to_series().astype(str)))
    theirs = sm.Logit(rows.y.astype(float), sm.add_constant(rows[["x", "z"]])).fit(
        disp=False, cov_type="cluster", cov_kwds={"groups": groups, "use_correction": False}
    )
    assert "missing_group" in codes(ours)
    np.testing.assert_allclose(
        ours.record.std_errors[0], theirs.bse * np.sqrt(len(names) / (len(names) - 1)), rtol=1e-6
    )


def test_the_spelling_of_a_group_does_not_move_it(root, visits, in_memory):
    """Over all rows p7 is commoner than P7, but P7 leads in the larger shard."""
    rows = visits[:1000].assign(patient=[f"{'P' if i < 400 else 'p'}{i % 50}" for i in range(1000)])
    rows.loc[::2, "patient"] = rows.patient.str.lower()
    (root / "spellings").mkdir()
    for number, part in enumerate([rows[:700], rows[700:]]):
        part.to_csv(root / f"spellings/{number}.csv", index=False)
    fields = {"features": "x,z", "group_column": "patient"}
    assert_same(from_source(in_memory, "spellings", **fields), train(rows, **fields))


@pytest.mark.parametrize(("cell", "code"), [("soon", "not_a_number"), ("inf", "infinite_value")])
@pytest.mark.parametrize("source", ["*.csv", "1.csv"])
def test_a_word_among_times_in_numbers_is_named(root, visits, in_memory, source, cell, code):
    (root / cell).mkdir(exist_ok=True)
    rows = visits[:400].assign(at=[cell if i == 300 else str(i % 90) for i in range(400)])
    for number, part in enumerate([rows[:200], rows[200:]]):
        part.to_csv(root / f"{cell}/{number}.csv", index=False)
    refusal = source_refusal(in_memory, f"{cell}/{source}", features="x,z", time_column="at")
    assert refusal["code"] == code
    assert "line 102" in refusal["detail"]


def test_a_few_dates_with_dashes_are_no_stray_words(visits):
    days = [f"202603{10 + i // 60}" for i in range(995)] + ["2026-03-28"] * 5
    assert train(visits[:1000].assign(day=days), features="x,z", time_column="day")["rows"]["test"]


def test_dates_need_one_order_over_all_shards(root, visits, in_memory):
    fields = {"features": "x,z", "time_column": "day"}
    assert source_refusal(in_memory, "days/[0-3].csv", **fields)["code"] == "ambiguous_date"
    (root / "orders").mkdir()
    for number, day in enumerate(["13/03/2026", "03/14/2026"]):
        visits[:200].assign(day=day).to_csv(root / f"orders/{number}.csv", index=False)
    refusal = source_refusal(in_memory, "orders", **fields)
    assert "orders/1.csv" in refusal["detail"]
    assert "another order" in refusal["detail"]


@pytest.mark.parametrize("seed", range(40))
def test_the_test_is_exact_when_shards_send_only_spans_of_times(monkeypatch, seed):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(units, "MOST_TIMES", 40)
    shards = [
        rng.integers(0, rng.choice([30, 3000]), rng.integers(0, 400)) + 20.0 * rng.integers(0, 50)
        for _ in range(5)
    ]
    times, fields = np.concatenate(shards), TrainFields(time_column="t", test_size=rng.uniform(0.001, 0.9))
    ends = [
        split._split_times(
            MemoryParts([Shard(None, None, keys) for keys in each]), len(times), fields, []
        ).ends
        for each in (shards, [times])
    ]
    assert ends[0] == ends[1]
