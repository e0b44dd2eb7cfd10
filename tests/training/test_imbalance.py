"""Class weights, resampling and thresholds, for a rare class."""

import numpy as np
import pandas as pd
import pytest
from made_data import correlated, customers, sklearn_optimum, standardised
from trained import ask, train

X, Y = correlated(6000, 4, offset=-3.5)
FRAME = pd.DataFrame(X, columns=list("abcd")).assign(y=Y)


@pytest.mark.parametrize(
    "fields",
    [
        {"class_weight": "balanced"},
        {"class_weight": '{"1": 10}'},
        {"resample": "under"},
        {"resample": "over"},
        {"threshold": "prior"},
        {"threshold": "cost", "cost_fn": 20},
        {"threshold": "f1"},
        {"threshold": "youden", "resample": "under", "C": "auto"},
    ],
)
def test_decisions_move_and_probabilities_stay_calibrated(fields):
    plain, summary = train(FRAME), train(FRAME, **fields)
    shares = np.array(ask("/predict_proba", summary, X.tolist())["probabilities"])
    assert shares[:, 1].mean() == pytest.approx(Y.mean(), rel=0.1)
    assert summary["metrics"]["tpr"] > plain["metrics"]["tpr"] + 0.1
    assert (summary["rows"], summary["metrics"]["baseline_accuracy"]) == (
        plain["rows"],
        plain["metrics"]["baseline_accuracy"],
    )


def test_thresholds():
    def threshold(**fields):
        return train(FRAME, test_size=0, **fields)["threshold"]

    assert threshold(threshold="prior") == pytest.approx(Y.mean())
    assert threshold(class_weight="balanced") == pytest.approx(Y.mean())
    assert threshold(class_weight="balanced", threshold=0.5) == 0.5
    assert threshold(threshold="cost", cost_fp=2, cost_fn=6) == 0.25


@pytest.mark.parametrize("n_classes", [2, 3])
def test_decisions_are_those_of_the_weighted_fit(n_classes):
    frame = customers(n_classes=n_classes)
    features = frame.drop(columns="outcome")
    summary = train(frame, target="outcome", class_weight="balanced", test_size=0)
    theirs = sklearn_optimum(standardised(features), frame.outcome, class_weight="balanced")
    ours = ask("/predict", summary, features.to_numpy().tolist())["predictions"]
    assert ours == theirs.predict(standardised(features)).tolist()


def test_weighted_rates_are_corrected_exactly_in_a_saturated_model():
    rows = "channel,y\n" + "web,1\n" * 15 + "web,0\n" * 85 + "shop,1\n" * 4 + "shop,0\n" * 196
    summary = train(rows, penalty="none", class_weight="balanced", test_size=0)
    shares = ask("/predict_proba", summary, [["web"], ["shop"]])["probabilities"]
    assert [share[1] for share in shares] == pytest.approx([0.15, 0.02])
