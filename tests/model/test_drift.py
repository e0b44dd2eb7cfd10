"""Seeded simulations: rows like the training rows are stable, and shifted ones are found."""

import asyncio

import numpy as np
import pandas as pd
import pytest
from trained import as_first_release, trained

from logitd.common.settings import Settings
from logitd.model.reports.effects import effects
from logitd.monitoring import monitor
from logitd.monitoring.served import Served
from logitd.monitoring.tallies import Tallies
from logitd.python.rows import as_columns
from logitd.store.store import Version


def rows(n, seed, levels=5, tail=1.0, slope=1.0, base=0.0, gains=0.08):
    random, shares = np.random.default_rng(seed), np.arange(1, levels + 1) ** -tail
    city, x = random.choice(levels, n, p=shares / shares.sum()), random.normal(size=n).round(4)
    gain = np.where(random.random(n) < gains, random.lognormal(8, 1, n).round(), 0)
    score = base + slope * x + np.random.default_rng(0).normal(size=levels)[city]
    y = (score + random.logistic(size=n) > 0).astype(int)
    return pd.DataFrame({"x": x, "gain": gain, "city": [f"c{code}" for code in city], "y": y})


def train(frame, **fields):
    return trained(frame, **{"features": "x,gain,city", "categorical": "city"} | fields)


def report(record, frame):
    """What /drift says once these rows are served, with each feature's part also under its name."""
    model, drift = record.model, record.drift
    inputs = record.reader.read_columns(list(as_columns(frame).values()), list(frame))
    counts = drift.count(inputs.values, inputs.codes, model.probabilities(model.scores(inputs)))
    answer = drift.report(counts)
    return answer | {feature["name"]: feature for feature in answer["features"]}


def moved(record, frame):
    return [feature["name"] for feature in report(record, frame)["features"] if feature["status"] != "stable"]


@pytest.mark.parametrize("test_size", [0, 0.2])
@pytest.mark.parametrize(
    ("n", "shape"),
    [
        (500, {"levels": 2000}),
        (500, {"levels": 400, "tail": 0}),
        (3000, {"levels": 5000, "slope": 0}),
        (3000, {"levels": 3000, "tail": 0, "slope": 0}),
        (9000, {"levels": 20_000, "tail": 0.8}),
    ],
    ids=str,
)
def test_a_long_tail_is_no_drift(n, shape, test_size):
    training = rows(n, 1, **shape)
    record, new = train(training, test_size=test_size), rows(3000, 2, **shape)
    assert report(record, new)["city"]["unseen_rate"] > 0.1
    for served in (new, training, pd.concat([training, new])):
        assert report(record, served)["status"] == "stable"
    assert moved(as_first_release(record), new) == []
    assert moved(record, new.assign(city="new " + new.city)) == ["city"]


def test_the_commonest_of_many_levels_have_bins_of_their_own():
    frame = rows(1500, 1, levels=30, tail=0.3)
    assert len(report(train(frame), frame)["city"]["bins"]) == 20 + len(["(other)", "(unseen)"])


def test_test_rows_show_how_an_overfitted_model_scores_new_rows():
    shape = {"levels": 3000, "tail": 0, "slope": 0}
    record, new = as_first_release(train(rows(3000, 1, **shape))), rows(3000, 2, **shape)
    without_test_rows = record.reporting(evaluated_on="train")
    assert report(without_test_rows, new)["score"]["status"] == "major"
    assert report(record, new)["status"] == "stable"
    assert report(record, new.assign(x=new.x + 30))["score"]["status"] == "major"


@pytest.mark.parametrize("levels", [5, 3000])
@pytest.mark.parametrize("unit", [1, 0.0137, 250.5])
def test_after_weights_both_the_sample_and_the_population_are_stable(unit, levels):
    def weighted(frame):
        return frame.assign(w=unit * np.where(frame.x > 0.5, 8, 1) * np.where(frame.city == "c1", 6, 1))

    record, sample = (
        train(weighted(rows(6000, 1, levels)), weight_column="w"),
        weighted(rows(9000, 2, levels)),
    )
    population = sample.sample(4000, weights="w", replace=True, random_state=0)
    for served in (sample, population):
        assert report(record, served)["status"] == "stable"
        assert moved(record, served.assign(x=served.x * 0.3)) == ["x"]


def test_a_small_table_of_counts_is_as_precise_as_its_counts():
    people = rows(5000, 1).assign(x=lambda frame: frame.x.gt(0).astype(int))
    table = people.groupby(["x", "city", "y"], as_index=False).size()
    record = train(table, features="x,city", weight_column="size", test_size=0)
    assert report(record, people)["status"] == "stable"
    assert moved(record, people.assign(city=people.city.replace({"c0": "c4", "c4": "c0"}))) == ["city"]


@pytest.mark.parametrize(
    "fields", [{"class_weight": "balanced"}, {"resample": "under"}, {"resample": "over"}]
)
def test_rebalancing_is_no_drift(fields):
    record, new = train(rows(9000, 1, base=-4.5), **fields), rows(3000, 2, base=-4.5)
    assert report(record, new)["status"] == "stable"
    assert moved(record, new.assign(x=new.x + 0.6)) == ["x"]


@pytest.mark.parametrize("usual", [0, 1e9, np.nan])
@pytest.mark.parametrize("gains", [0.02, 0.08, 0.3])
def test_a_shift_among_the_few_other_values_is_found(gains, usual):
    def made(n, seed, factor=1):
        frame = rows(n, seed, gains=gains)
        return frame.assign(gain=(frame.gain * factor).where(frame.gain > 0, usual))

    record = train(made(5000, 1))
    assert [moved(record, made(n, n)) for n in (50, 300, 3000)] == [[]] * 3
    for factor in (100, 0.01):
        assert report(record, made(3000, 2, factor))["gain"]["status"] == "major"


def test_the_typical_value_of_a_mostly_zero_column_is_zero():
    assert effects(train(rows(2000, 1)))["features"][1]["typical"] == 0


def test_many_columns_and_few_rows_seldom_raise_an_alarm():
    def sparse(n, random):
        values = random.exponential(size=(n, 60)) * (random.random((n, 60)) < np.geomspace(0.01, 1, 60))
        return pd.DataFrame(values.round(3)).add_prefix("x").assign(y=random.integers(2, size=n))

    random = np.random.default_rng(0)
    records = [trained(sparse(n, random)) for n in (500, 3000)]
    statuses = [report(record, sparse(n, random))["status"] for record in records for n in (30, 100, 500) * 8]
    assert statuses.count("stable") >= len(statuses) - 1


def test_workers_share_a_start_and_the_window_bounds_it(tmp_path):
    first, later = Tallies(tmp_path), Tallies(tmp_path)
    assert first.started == later.started
    first.close()
    later.close()

    watcher = monitor.Monitor(Settings(), Served())
    watcher.tallies.started -= 10 * 3600
    _, since = asyncio.run(watcher.drift_counts(Version("a", 1, None), 2))
    watcher.tallies.close()
    assert (since.minute, since.second) == (0, 0)
    assert 2 <= (pd.Timestamp.now("UTC") - since).total_seconds() / 3600 < 3.1
