"""Which rows a model is fitted to, and which it is measured on."""

import numpy as np
import pandas as pd
import pytest
from harness import codes
from made_data import customers
from trained import refusal, train

FRAME = customers()


def test_the_split_is_stratified_and_repeatable():
    first, again, other = (train(FRAME, test_size=0.25, seed=seed) for seed in (1, 1, 2))
    assert first["rows"] == {"read": 600, "used": 600, "train": 450, "test": 150}
    assert first["coefficients"] == again["coefficients"] != other["coefficients"]
    tested = np.sum(first.saved.metrics()["confusion"], axis=1)
    assert tested == pytest.approx(FRAME.outcome.value_counts().sort_index() / 4, abs=0.51)


def test_a_test_file_with_other_labels_is_refused():
    problem = refusal(FRAME, FRAME.assign(outcome=FRAME.outcome + "."))
    assert problem["code"] == "unknown_label"
    assert all(word in problem["detail"] for word in ("test_file", "'yes.'", "line 2"))


def test_groups_stay_on_one_side_of_the_split_and_of_each_fold():
    random = np.random.default_rng(0)
    person = np.repeat(np.arange(150), 8)
    frame = pd.DataFrame({"who": [f"p{n}" for n in person], "y": random.integers(0, 2, 150)[person]})
    leaky = train(frame, features="who", C="auto")
    honest = train(frame, features="who", C="auto", group_column="who")
    assert (leaky["metrics"]["auc"], honest["metrics"]["auc"], honest["rows"]["test"]) == (1, 0.5, 240)
    assert (
        min(leaky["cross_validation"]["log_loss"]) < 0.1 < 0.68 < min(honest["cross_validation"]["log_loss"])
    )


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%Y%m%d"])
def test_the_latest_rows_are_the_test(spelling):
    dated = FRAME.assign(day=pd.date_range("2024-01-01", periods=600).strftime(spelling))
    summary = train(dated.sample(frac=1, random_state=0), target="outcome", time_column="day")
    assert summary["metrics"] == pytest.approx(train(FRAME, shuffle=False)["metrics"])


def test_refit_measures_on_the_test_and_fits_on_all():
    summary = train(FRAME, refit=True, threshold="youden")
    measured = train(FRAME, threshold="youden")
    assert (summary["metrics"], summary["threshold"]) == (measured["metrics"], measured["threshold"])
    assert summary["coefficients"] == train(FRAME, test_size=0)["coefficients"]


@pytest.mark.parametrize(("n_yes", "n_no"), [(8, 9), (2, 98), (1, 30)])
def test_small_files_train_with_a_warning(n_yes, n_no):
    summary = train(FRAME[: n_yes + n_no].assign(outcome=["yes"] * n_yes + ["no"] * n_no))
    assert "few_rows" in codes(summary)
    assert (summary["metrics"]["auc"] is None) == (n_yes == 1)


def test_a_sorted_file_without_shuffling_is_refused():
    problem = refusal(FRAME.sort_values("outcome"), shuffle=False, test_size=0.9)
    assert problem["code"] == "class_only_in_test"


def test_a_split_that_cannot_be_as_asked_says_so():
    tied = train(FRAME.assign(day=np.minimum(FRAME.index, 40)), time_column="day")
    assert (tied["rows"]["test"], "test_size_changed" in codes(tied)) == (560, True)
    recurring = FRAME.assign(day=FRAME.index, who=FRAME.index % 30)
    assert "times_overlap" in codes(train(recurring, time_column="day", group_column="who"))
