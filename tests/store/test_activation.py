"""When activate=auto holds a version back, and what is said of it."""

import numpy as np
import pandas as pd
import pytest
from harness import codes
from scipy import stats
from trained import as_first_release, trained

from logitd.core.inference.chi_squared import critical_value
from logitd.model.file import npz
from logitd.model.record import Message
from logitd.model.reports import chance
from logitd.store.store import Store


def rows(n=800, width=5, classes=2, base=0.0, levels=0, weight=0, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(n, width)).round(3)).add_prefix("x")
    scores = np.outer(base + 2 * frame.x0, np.linspace(0, 1, classes)) + random.gumbel(size=(n, classes))
    if levels:
        frame["city"] = [f"c{code}" for code in random.integers(levels, size=n)]
    if weight:
        frame["w"] = weight * np.ceil(10 * random.lognormal(size=n))
    return frame.assign(y=scores.argmax(axis=1))


def shuffled(frame, seed=1):
    return frame.assign(y=np.random.default_rng(seed).permutation(frame.y))


@pytest.fixture
def store(tmp_path):
    return Store(str(tmp_path))


def publish(store, record, activate="auto", name="a"):
    return store.summary(store.publish(name, record, activate))


def held_back(summary):
    return "".join(item["message"] for item in summary["warnings"] if item["code"] == "not_activated")


@pytest.mark.parametrize("test_size", [0.2, 0])
@pytest.mark.parametrize(
    ("shape", "fields"),
    [
        ({"n": 200}, {}),
        ({"classes": 5}, {}),
        ({"n": 400, "width": 60}, {"C": 1000}),
        ({"levels": 200}, {}),
        ({"n": 2000, "base": -5}, {}),
        ({"n": 2000, "base": -5}, {"class_weight": "balanced"}),
        ({"weight": 50}, {"weight_column": "w"}),
        ({"weight": 0.01}, {"weight_column": "w"}),
        ({"width": 20}, {"penalty": "l1"}),
        ({}, {"penalty": "none", "refit": True}),
    ],
    ids=str,
)
def test_a_fit_to_shuffled_labels_does_not_replace_a_good_one(store, shape, fields, test_size):
    frame, fields = rows(**shape), {"test_size": test_size} | fields
    if not test_size:
        fields.pop("refit", None)
    good = trained(frame, **fields)
    assert "no_better_than_chance" not in codes(publish(store, as_first_release(good)))
    for seed in range(3):
        noise = trained(shuffled(frame, seed), **fields)
        for record in (noise, as_first_release(noise)):
            summary = publish(store, record)
            assert not summary["live"]
            assert "no_better_than_chance" in codes(summary)
            assert "chance" in held_back(summary)
    assert publish(store, good)["live"]


def test_a_table_of_counts_is_judged_by_its_counts(store):
    people = rows(5000, 2).clip(-1, 1).astype(int)
    for frame, is_live in ((people, True), (people, True), (shuffled(people), False)):
        table = frame.groupby(["x0", "x1", "y"], as_index=False).size()
        summary = publish(store, trained(table, weight_column="size", test_size=0))
        assert summary["live"] == is_live == ("no_better_than_chance" not in codes(summary))


def test_noise_goes_live_where_nothing_is_lost_or_on_demand(store):
    good, noise = trained(rows()), trained(shuffled(rows()))
    steps = [(noise, "auto"), (noise, "auto"), (good, "auto"), (noise, True)]
    assert all(publish(store, *step)["live"] for step in steps)
    assert all(publish(store, record, name="default")["live"] for record in (good, noise))


def test_an_import_is_judged_too(server, name):
    server.train(rows(), name=name, target="y")
    summary = server.upload("/models", npz.to_bytes(trained(shuffled(rows()))), name=name).json()
    assert not summary["live"]
    assert {"no_better_than_chance", "not_activated"} <= set(codes(summary))


def test_a_good_model_of_a_rare_class_is_not_called_useless(store):
    frame = rows(8000, base=-6).assign(x0=lambda frame: frame.x0.gt(1).astype(int))
    [warning] = publish(store, trained(frame))["warnings"]
    assert warning["code"] == "no_better_than_baseline"
    assert warning["message"].startswith("The model ranks rows better than chance")
    assert codes(publish(store, trained(frame, threshold="prior"))) == []


def test_the_test_of_auc_is_mann_whitneys():
    record = trained(shuffled(rows(3000, 1)).round())
    counts = record.evaluation.counts
    samples = (np.repeat(counts.scores, item.astype(int)) for item in (counts.positives, counts.negatives))
    expected = stats.mannwhitneyu(*samples, alternative="greater", use_continuity=False).pvalue
    assert chance._auc_p_value(record) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("level", [1e-3, 1e-5])
@pytest.mark.parametrize("freedom", [1, 2.5, 9, 300])
def test_critical_values_are_close_and_never_low(freedom, level):
    assert 1 <= critical_value(freedom, level) / stats.chi2.isf(level, freedom) < 1.15


def dates(frame, spelling):
    return (pd.Timestamp("2024-01-01") + pd.to_timedelta((frame.x1 * 50).round(), "D")).dt.strftime(spelling)


COLUMNS = {
    "numbers": lambda frame: frame.x1,
    "iso": lambda frame: dates(frame, "%Y-%m-%d"),
    "day first": lambda frame: dates(frame, "%d/%m/%Y"),
    "month first": lambda frame: dates(frame, "%m/%d/%Y"),
    "times": lambda frame: pd.to_datetime(frame.x1 + 12, unit="h").dt.strftime("%H:%M:%S"),
    "words": lambda frame: np.where(frame.x1 > 0, "male", "female"),
    "capitals": lambda frame: np.where(frame.x1 > 0, "Male", "Female"),
    "letters": lambda frame: np.where(frame.x1 > 0, "m", "f"),
    "rare word": lambda frame: np.where(frame.x1 > 0, "male", np.where(frame.x1 > -1.5, "female", "other")),
}


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        ("numbers", "iso", "takes dates, not numbers"),
        ("numbers", "times", "read as seconds"),
        ("iso", "numbers", "takes numbers, not dates"),
        ("numbers", "words", "takes levels, not numbers"),
        ("words", "numbers", "takes numbers, not levels"),
        ("iso", "words", "takes levels, not dates"),
        ("day first", "month first", "day first"),
        ("month first", "iso", "month first"),
        ("words", "letters", "does not know the common levels 'female', 'male'"),
        ("iso", "day first", None),
        ("words", "capitals", None),
        ("rare word", "words", None),
    ],
)
def test_a_change_of_a_features_input(store, before, after, reason):
    for column in (before, after):
        summary = publish(store, trained(rows().assign(x1=COLUMNS[column]), features="x0,x1"))
    assert summary["live"] == (reason is None)
    assert (reason or "") in held_back(summary)


@pytest.mark.parametrize(
    ("before", "after", "is_live"),
    [
        ({"missing": "-1,none"}, {"missing": "none"}, False),
        ({"missing": "-1"}, {"missing": "-1,none"}, True),
        ({}, {"merge_levels": False}, False),
        ({"merge_levels": False}, {}, True),
    ],
)
def test_a_change_of_how_values_are_read(store, before, after, is_live):
    publish(store, trained(rows(levels=3), **before))
    assert publish(store, trained(rows(levels=3), **after))["live"] == is_live


def test_a_summary_is_true_whatever_is_live(store):
    narrow, wide = trained(rows(width=2)), trained(rows())
    publish(store, narrow)
    said = held_back(publish(store, wide))
    assert "did not replace a@1" in said
    assert not held_back(store.summary(store.promote("a", 2)))
    publish(store, wide)
    assert held_back(store.summary(store.get("a@2"))) == said


def test_what_the_first_release_stored_is_put_in_the_past(store):
    message = "This version was stored, but a@1 stays live, since it needs new features: 'x'."
    record = trained(rows()).reporting(warnings=[Message(code="not_activated", message=message)])
    for number in (2, 3):
        store.files.create(f"a/{number}.npz", npz.to_bytes(record))
    assert "a@1 stayed live at the time" in held_back(store.summary(store.get("a@2")))
    assert not held_back(store.summary(store.get("a@3")))
