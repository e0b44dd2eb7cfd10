"""Public data sets, with figures from their books."""

import csv

import numpy as np
import pandas as pd
import pytest
from trained import ask, refusal, train


def test_every_file_trains_on_all_its_rows_with_only_its_target_named(real_data):
    with (real_data / "MANIFEST.tsv").open(encoding="utf-8") as manifest:
        entries = [entry for entry in csv.DictReader(manifest, delimiter="\t") if entry["target"]]
    assert len(entries) > 20
    for entry in entries:
        summary = train(real_data / entry["file"], target=entry["target"].replace("last", ""))
        assert summary["rows"]["used"] == int(entry["rows"]), entry["file"]
        row = [(feature.get("levels") or feature.get("range", [1]))[-1] for feature in summary["features"]]
        answer = ask("/predict", summary, row)
        assert (answer["predictions"][0] in summary["classes"], answer["warnings"]) == (True, [])


def test_telco_needs_no_fields(real_data):
    summary = train(real_data / "telco.csv")
    assert summary["metrics"]["auc"] == pytest.approx(0.845, abs=0.015)
    assert "customerID" in summary["warnings"][0]["message"]
    firth = train(real_data / "telco.csv", penalty="firth")
    terms = firth.saved.coefficients()["terms"]
    assert all(None not in term.values() for term in terms[1:])  # the intercept has no vif


@pytest.mark.parametrize(
    ("file", "fields", "estimates", "errors", "deviances"),
    [
        (  # UCLA statistical consulting group
            "admissions.csv",
            {"target": "admit", "categorical": "rank"},
            [-3.989979, 0.002264, 0.804038, -0.675443, -1.340204, -1.551464],
            [1.139951, 0.001094, 0.331819, 0.316490, 0.345306, 0.417832],
            [458.517492, 499.976518, 470.517492],
        ),
        (  # The Elements of Statistical Learning, table 4.2, to the digits of a statsmodels refit
            "saheart.csv",
            {"exclude": "adiposity,typea"},
            [-4.129600, 0.005761, 0.079526, 0.184779, -0.034543, 0.000607, 0.042541, 0.939185],
            [0.964187, 0.005633, 0.026215, 0.057412, 0.029106, 0.004455, 0.010175, 0.224874],
            [483.174032, 596.108420, 499.174032],
        ),
        (  # An Introduction to Statistical Learning, table 4.3, likewise
            "default.csv",
            {"target": "default"},
            [-10.869045, 0.005737, 3.03345e-06, -0.646776],
            [0.492273, 0.000232, 8.20277e-06, 0.236257],
            [1571.544828, 2920.649711, 1579.544828],
        ),
    ],
)
def test_published_tables(real_data, file, fields, estimates, errors, deviances):
    summary = train(real_data / file, penalty="none", test_size=0, **fields)
    table = summary.saved.coefficients()
    assert [term["estimate"] for term in table["terms"]] == pytest.approx(estimates, abs=1e-6)
    assert [term["std_error"] for term in table["terms"]] == pytest.approx(errors, abs=1e-6)
    assert [table["deviance"], table["null_deviance"], table["aic"]] == pytest.approx(deviances, abs=1e-6)


def test_textbook_gradient_descent(real_data):
    textbook = {"solver": "gd", "penalty": "none", "standardize": False}
    summary = train(real_data / "testset.txt", test_size=0, **textbook)
    theta = [summary["intercept"], *summary["coefficients"].values()]
    assert theta == pytest.approx([5.30641776, 0.5758785, -0.76656122], abs=1e-8)
    slow = {"init": "ones", "learning_rate": 6.6e-6, "max_iter": 200_000, "tol": 0}
    summary = train(
        real_data / "testset.txt", fit_intercept=False, shuffle=False, test_size=34, **slow, **textbook
    )
    assert list(summary["coefficients"].values()) == pytest.approx([0.79627761, -0.12865899], abs=1e-8)
    assert summary["metrics"]["accuracy"] == 22 / 34


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"class_weight": "balanced"},
        {"class_weight": """{"'1'": 10}"""},
        {"resample": "under"},
        {"resample": "over"},
        {"threshold": "prior"},
        {"threshold": "f1"},
    ],
)
def test_mammography_stays_calibrated(real_data, fields):
    rows = pd.read_csv(real_data / "mammography.csv", header=None).iloc[:, :-1].to_numpy().tolist()
    summary = train(real_data / "mammography.csv", **fields)
    shares = np.array(ask("/predict_proba", summary, rows)["probabilities"])
    assert shares[:, 1].mean() == pytest.approx(260 / 11183, rel=0.2)


def test_expansion_learns_a_round_boundary(real_data):
    assert train(real_data / "ex2data2.txt", expand="auto")["metrics"]["auc"] > 0.8


@pytest.mark.parametrize(
    ("file", "target"), [("sonar.csv", ""), ("ionosphere.csv", ""), ("wdbc.csv", "diagnosis")]
)
def test_separable_files(real_data, file, target):
    assert refusal(real_data / file, target=target, penalty="none", test_size=0)["code"] == "separation"
    assert train(real_data / file, target=target, penalty="firth")["fit"]["converged"]
