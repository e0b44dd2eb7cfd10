"""Identifiers stay out when rows were copied, and columns that only look like them stay in."""

import numpy as np
import pandas as pd
import pytest
from trained import train

from logitd.datasets.placement import Resources

from .shard_checks import from_source, from_upload


def customers(n_rows, name="customer_id", spelled="C{}"):
    random = np.random.default_rng(0)
    x, ids = random.normal(size=n_rows).round(4), random.choice(10**7, n_rows, replace=False)
    y = (x + random.logistic(size=n_rows) > 2.6).astype(int)
    calls = pd.array(random.integers(0, 5, n_rows)).astype("Int64")
    calls[3] = None
    return pd.DataFrame({name: map(spelled.format, ids), "x": x, "calls": calls, "y": y})


def everywhere(folder, rows, gaps=("", "NA")):
    """From an upload in memory, from one on disk, and from shards that end within a copy."""
    (folder / "shards").mkdir()
    for number, start in enumerate(range(0, len(rows), size := len(rows) // 3)):
        rows[start : start + size].to_csv(
            folder / f"shards/{number}.csv", index=False, na_rep=gaps[number % 2]
        )
    return (
        train(rows),
        from_upload(Resources(memory_mb=1), folder, rows),
        from_source(Resources(str(folder)), "shards"),
    )


def names(summary):
    return [feature["name"] for feature in summary["features"]]


COPIES = {
    "doubled": lambda rows: pd.concat([rows] * 2),
    "five times": lambda rows: pd.concat([rows] * 5),
    "resampled": lambda rows: rows.sample(frac=2, replace=True, random_state=0),
    "oversampled": lambda rows: pd.concat([rows, *[rows[rows.y == 1]] * 8]),
    "numbered afterwards": lambda rows: pd.concat([rows] * 2, ignore_index=True).reset_index(),
    "numbered before": lambda rows: pd.concat([rows] * 2).reset_index(),
}


@pytest.mark.parametrize("copied", COPIES)
@pytest.mark.parametrize(("n_rows", "spelled"), [(300, "{}"), (4000, "C{}")])
def test_an_identifier_stays_out(tmp_path, copied, spelled, n_rows):
    rows = COPIES[copied](customers(n_rows, spelled=spelled))
    without = train(rows.drop(columns="customer_id"))
    for summary in everywhere(tmp_path, rows):
        assert names(summary) == names(without)
        assert summary["metrics"]["auc"] == pytest.approx(without["metrics"]["auc"])


@pytest.mark.parametrize("copied", ["doubled", "oversampled"])
def test_even_copies_need_no_telling_name_and_may_have_gaps(tmp_path, copied):
    rows = customers(1000, "handle")
    rows.loc[::7, "handle"] = None
    for summary in (train(rows := COPIES[copied](rows)), train(rows.sample(frac=1, random_state=0))):
        assert names(summary) == ["x", "calls"]
    assert "handle" in names(train(rows, columns='{"handle": "categorical"}'))


RANDOM = np.random.default_rng(0)
EVEN, UNEVEN, SKEWED = (
    np.arange(3600) % 600,
    RANDOM.integers(0, 600, 3600),
    np.exp(RANDOM.uniform(0, 9, 3600)),
)
LEVELS = {
    "rare and common titles": (SKEWED.astype(int), {"x": RANDOM.normal(size=3600)}),
    "stores on six days": (EVEN, {"x": RANDOM.normal(size=3600)}),
    "merchants and their countries": (EVEN, {"country": EVEN % 7}),
    "merchants and their numbers": (EVEN, {"merchant_id": EVEN * 7919 % 10_007}),
    "products and their prices": (UNEVEN, {"price": np.sin(UNEVEN).round(5)}),
}


@pytest.mark.parametrize("case", LEVELS)
def test_levels_with_few_rows_each_stay_in(tmp_path, case):
    numbers, others = LEVELS[case]
    rows = pd.DataFrame({"kind": [f"kind_{number}" for number in numbers], **others, "y": numbers % 2})
    for summary in everywhere(tmp_path, rows):
        assert names(summary) == ["kind", *others]
        said = [w["code"] for w in summary["warnings"] if "copies" in w["message"]]
        assert said == (["possible_leak"] if "prices" in case else [])


def test_a_doubled_titanic_has_the_features_of_the_titanic(real_data, tmp_path):
    rows = pd.read_csv(real_data / "titanic.csv").pipe(
        lambda rows: rows[[*rows.columns.drop("Survived"), "Survived"]]
    )
    for summary in everywhere(tmp_path, pd.concat([rows] * 2).drop(columns="PassengerId"), gaps=("", "")):
        assert names(summary) == names(train(rows))
