"""The table that an analyst quotes: its odds ratios, its standard errors and the rows that it rests on."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import trained
from harness import codes
from made_data import customers, one_hot, sklearn_optimum, standardised
from scipy.special import expit, softmax

from logitd.core.inference import sandwich

FRAME = customers()
X, Y = FRAME.drop(columns="outcome"), FRAME.outcome == "yes"
PLAIN = sm.add_constant(one_hot(X, drop_first=True))
SHOPS = np.random.default_rng(1).integers(0, 45, 600)
SURVEY = np.random.default_rng(2).uniform(50, 900, 600).round(2)
Z_95 = 1.959963984540054

train = partial(trained.train, target="outcome")
refusal = partial(trained.refusal, target="outcome")


def coefficients(summary):
    return summary.saved.coefficients()


def lines(summary):
    return pd.DataFrame(coefficients(summary)["terms"]).set_index("term")


def log_odds_change(summary, first, second):
    """The first row's log-odds less the second's, per class or for the positive one."""
    log_odds = summary.saved.explain([first, second])["log_odds"]
    return np.atleast_1d(np.subtract(*log_odds))


def ratio_errors(table):
    return np.log(table.odds_ratio_high.astype(float) / table.odds_ratio) / Z_95


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("penalty", ["l2", "l1", "none", "firth"])
@pytest.mark.parametrize("kind", ["binary", "multinomial", "ovr"])
def test_an_odds_ratio_is_what_the_level_does_to_the_predicted_odds(kind, penalty, fit_intercept):
    if penalty == "firth" and kind != "binary":
        penalty, more = "elasticnet", {"l1_ratio": 0.5}
    else:
        more = {}
    more |= {"multi_class": "ovr"} if kind == "ovr" else {}
    frame = customers(n_classes=2 if kind == "binary" else 3)
    summary = train(
        frame, penalty=penalty, fit_intercept=fit_intercept, reference={"region": "south"}, **more
    )
    change = log_odds_change(summary, [30, 5e4, "west", "plus"], [30, 5e4, "south", "plus"])
    table = lines(summary)
    west = table.loc[["region=west"]]
    wanted = change[1:] - change[0] if kind == "multinomial" else change
    assert west.odds_ratio.tolist() == pytest.approx(np.exp(wanted))
    assert set(west.reference) == {"south"}
    assert set(table.loc[["plan=plus"]].reference) == {"basic"}
    assert table.loc[["age"]].reference.isna().all()
    assert west.odds_ratio_low.isna().all() == (penalty in ("l1", "elasticnet"))


def test_with_products_an_odds_ratio_holds_at_the_other_features_means():
    summary = train(FRAME, features="age,income,plan", expand="interactions", C=1, test_size=0)
    means = [X.age.mean(), X.income.mean()]
    [change] = log_odds_change(summary, [*means, "plus"], [*means, "basic"])
    assert lines(summary).odds_ratio["plan=plus"] == pytest.approx(np.exp(change))


def test_under_l2_a_levels_interval_is_that_of_its_difference_from_the_reference():
    table, design = lines(train(FRAME, test_size=0, C=0.1)), standardised(X)
    theirs = sklearn_optimum(design, Y, C=0.1)
    full, shares = sm.add_constant(design).to_numpy(), theirs.predict_proba(design).prod(axis=1)
    covariance = np.linalg.inv(full.T * shares @ full + np.diag([0, *[10] * 8]))
    contrast = np.array([0, 0, 0, -1, 0, 0, 1, 0, 0])
    assert table.odds_ratio["region=west"] == pytest.approx(np.exp(theirs.coef_[0] @ contrast[1:]))
    assert table.estimate["region=west"] == pytest.approx(theirs.coef_[0, 5])
    assert ratio_errors(table)["region=west"] == pytest.approx(np.sqrt(contrast @ covariance @ contrast))
    assert table.odds_ratio["region=east"] == 1
    assert np.isnan(table.odds_ratio_low["region=east"])


@pytest.mark.parametrize("fields", [{}, {"multi_class": "ovr"}, {"group_column": "shop"}])
@pytest.mark.parametrize("C", [1e5, 1e9])
def test_a_weak_penalty_gives_the_table_of_no_penalty(C, fields):
    frame = customers(n_classes=3).assign(shop=SHOPS)
    fields = fields | {"test_size": 0, "features": "age,region,plan"}
    ridge, plain = lines(train(frame, C=C, **fields)), lines(train(frame, penalty="none", **fields))
    ridge, plain = (table.loc[["age", "region=west", "plan=plus"]] for table in (ridge, plain))
    wanted = ratio_errors(plain)
    if "group_column" in fields:  # with a penalty, a sandwich only ever widens
        independent = lines(train(frame, penalty="none", errors="model", **fields))
        wanted = np.maximum(wanted, ratio_errors(independent.loc[["age", "region=west", "plan=plus"]]))
    np.testing.assert_allclose(ridge.odds_ratio, plain.odds_ratio, rtol=1e-4)
    np.testing.assert_allclose(ratio_errors(ridge), wanted, rtol=1e-3)


@pytest.mark.parametrize("C", [1e11, 1e13, 1e15, 1e20])
def test_an_interval_that_rounding_would_spoil_is_not_given(C):
    error = ratio_errors(lines(train(FRAME, C=C, test_size=0)))["region=west"]
    assert np.isnan(error) or error == pytest.approx(sm.Logit(Y, PLAIN).fit(disp=0).bse["region=west"], 1e-2)


@pytest.mark.parametrize("C", [1e6, 1e9, 1e11, 1e13, 1e15, 1e20])
def test_an_error_against_the_average_is_right_or_not_given(C):
    tables = (lines(train(FRAME, C=each, test_size=0)) for each in (1e3, C))
    usual, weak = (table.loc["region=west"].get("vs_average", {}).get("std_error") for table in tables)
    assert (weak is None and C > 1e9) or weak == pytest.approx(usual, 1e-2)


def test_with_no_intercept_the_first_columns_tests_are_against_its_reference():
    table, theirs = lines(train(FRAME, penalty="none", fit_intercept=False)), sm.Logit(Y, PLAIN).fit(disp=0)
    assert table.p_value["region=west"] == pytest.approx(theirs.pvalues["region=west"], rel=1e-5)


def test_the_first_releases_files_give_odds_ratios_and_only_the_intervals_that_they_hold():
    folder = Path(__file__).parent / "format1"
    ridge, plain = (
        trained.Summary((folder / f"{name}.npz").read_bytes()) for name in ("binary", "multiclass")
    )
    table, head = lines(ridge), coefficients(ridge)
    monthly = table.loc["plan=monthly"]
    assert monthly.odds_ratio == pytest.approx(np.exp(monthly.estimate - table.estimate["plan=annual"]))
    assert np.isnan(monthly.odds_ratio_low)
    assert table.odds_ratio_low["months"] > 0
    assert (head["errors"], head["rows"], "Train it again" in head["reason"]) == ("model", 240, True)
    table = lines(plain)
    np.testing.assert_allclose(ratio_errors(table), table.std_error)
    assert set(table.reference["plan=monthly"]) == {"annual"}


def test_clustered_errors_are_statsmodels():
    summary = train(FRAME.assign(shop=SHOPS), penalty="none", group_column="shop")
    theirs = sm.Logit(Y, PLAIN).fit(
        disp=0, cov_type="cluster", cov_kwds={"groups": SHOPS, "use_correction": False}
    )
    np.testing.assert_allclose(lines(summary).std_error, theirs.bse * np.sqrt(45 / 44), rtol=1e-6)
    head = coefficients(summary)
    assert (head["errors"], head["clusters"], head["rows"]) == ("clustered", 45, 600)
    assert "few_clusters" not in codes(summary)


def test_robust_errors_are_statsmodels():
    theirs = sm.Logit(Y, PLAIN).fit(disp=0, cov_type="HC0")
    table = lines(train(FRAME, penalty="none", errors="robust"))
    np.testing.assert_allclose(table.std_error, theirs.bse * np.sqrt(600 / 599), rtol=1e-6)


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("multi_class", ["multinomial", "ovr"])
def test_the_sandwich_with_weights_and_several_classes(monkeypatch, multi_class, grouped):
    monkeypatch.setattr(sandwich, "_CELLS", 60)  # so that clusters straddle the runs of rows
    frame = customers(n_classes=3).assign(w=SURVEY, shop=SHOPS)
    frame["age"] += 1e6  # far from zero, so that blocks are standardised as they are read
    role = {"group_column": "shop"} if grouped else {"exclude": "shop"}
    table = lines(train(frame, penalty="none", weight_column="w", multi_class=multi_class, **role))
    design, truth = PLAIN.to_numpy(), pd.get_dummies(frame.outcome).to_numpy(float)
    theta = table.estimate.to_numpy().reshape(-1, 7).copy()
    theta[:, 0] += 1e6 * theta[:, 1]
    if multi_class == "ovr":
        shares = expit(design @ theta.T)
        curvature = (shares * (1 - shares))[:, :, None] * np.eye(3)
    else:
        shares, truth = softmax(design @ np.vstack([np.zeros(7), theta]).T, axis=1)[:, 1:], truth[:, 1:]
        curvature = shares[:, :, None] * (np.eye(2) - shares[:, None])
    hessian = np.einsum("n,nkl,ni,nj->kilj", SURVEY, curvature, design, design).reshape(theta.size, -1)
    gradients = np.einsum("n,nk,ni->nki", SURVEY, shares - truth, design).reshape(600, -1)
    sums = pd.DataFrame(gradients).groupby(SHOPS if grouped else np.arange(600)).sum().to_numpy()
    wanted = np.sqrt((np.linalg.solve(hessian, sums.T) ** 2).sum(axis=1) * len(sums) / (len(sums) - 1))
    slopes = table.index != "(intercept)"
    np.testing.assert_allclose(table.std_error[slopes], wanted[slopes], rtol=1e-6)


@pytest.mark.parametrize("penalty", ["l2", "firth"])
def test_with_a_penalty_copies_and_survey_weights_do_not_narrow_the_intervals(penalty):
    def error(frame, **fields):
        summary = train(frame, test_size=0, **fields)
        return coefficients(summary)["errors"], ratio_errors(lines(summary))["region=west"]

    copied, surveyed = FRAME.assign(who=FRAME.index).loc[FRAME.index.repeat(9)], FRAME.assign(w=SURVEY)
    for frame, fields in ((copied, {"group_column": "who"}), (surveyed, {"weight_column": "w"})):
        kind, wanted = error(frame, penalty="none", **fields)
        assert error(frame, penalty=penalty, **fields) == (kind, pytest.approx(wanted, rel=0.01))
        assert error(frame, penalty=penalty, errors="model", **fields)[1] < wanted / 2


def test_a_sandwich_does_not_make_a_separated_level_look_certain():
    rare = FRAME.assign(region=X.region.mask(Y & (X.index < 30), "zoo"), shop=SHOPS)
    clustered, independent = (
        lines(train(rare, penalty="firth", group_column="shop", errors=errors))
        for errors in ("auto", "model")
    )
    assert clustered.std_error["region=zoo"] == pytest.approx(independent.std_error["region=zoo"])


def test_whole_weights_are_counts_unless_robust_errors_are_asked_for():
    frame = FRAME.assign(w=SURVEY.round())
    kinds = [train(frame, penalty="none", weight_column="w", errors=e) for e in ("auto", "robust")]
    assert [coefficients(summary)["errors"] for summary in kinds] == ["model", "robust"]


def test_few_clusters_get_a_warning_and_one_gets_no_errors():
    assert "few_clusters" in codes(train(FRAME.assign(shop=SHOPS % 6), penalty="none", group_column="shop"))
    head = coefficients(train(FRAME.assign(shop="only"), penalty="none", group_column="shop"))
    assert (head["inference"], head["errors"], "one group" in head["reason"]) == ("none", None, True)
    arms = train(FRAME.assign(shop=X.plan), features="plan", penalty="none", group_column="shop")
    assert lines(arms).p_value.isna().all()  # each arm is one cluster, so there is no spread to measure


def test_petersens_clustered_errors_are_statas(real_data):
    fields = {"target": "positive", "features": "x", "penalty": "none", "group_column": "firm"}
    table = lines(train(real_data / "inference" / "petersen.csv", **fields))
    assert (table.std_error**2).tolist() == pytest.approx([0.00358954, 0.00275766], abs=1e-8)


@pytest.mark.parametrize(
    ("fields", "rows"),
    [
        ({"penalty": "none"}, 600),
        ({"penalty": "firth", "seed": 3}, 600),
        ({"refit": "true"}, 600),
        ({"penalty": "none", "test_size": 0.2, "refit": "true"}, 600),
        ({}, 480),
        ({"penalty": "none", "refit": "false"}, 480),
        ({"penalty": "none", "test_size": 0.2}, 480),
        ({"penalty": "none", "shuffle": "true"}, 480),
        ({"penalty": "none", "solver": "gd", "max_iter": 5}, 480),
    ],
)
def test_when_the_table_rests_on_all_rows(fields, rows):
    summary = train(FRAME, **fields)
    assert (coefficients(summary)["rows"], summary["params"]["refit"]) == (rows, rows == 600)
    assert (summary["evaluated_on"], summary.saved.metrics()["rows"]) == ("test", 120)


def test_a_test_file_is_never_fitted():
    test_file = FRAME[500:]
    for refit in ("auto", "false"):
        summary = train(FRAME[:500], test_file, penalty="none", refit=refit)
        assert (coefficients(summary)["rows"], summary["params"]["refit"]) == (500, False)
    assert "refit cannot apply" in refusal(FRAME[:500], test_file, penalty="none", refit="true")["detail"]


def test_the_table_is_the_same_whether_or_not_the_measuring_fit_is_separated():
    frame = pd.DataFrame({"dose": np.arange(30) / 2 % 7.3, "outcome": 0}).sort_values("dose")
    frame["outcome"] = [0] * 14 + [1, 0] + [1] * 14
    theirs = sm.Logit(frame.outcome, sm.add_constant(frame.dose)).fit(disp=0, tol=1e-12, maxiter=100)
    seen = set()
    for seed in range(12):
        summary = train(frame, penalty="none", seed=seed)
        np.testing.assert_allclose(lines(summary).std_error, theirs.bse, rtol=1e-5)
        seen.add((summary["evaluated_on"], summary["rows"]["test"], "not_held_out" in codes(summary)))
    assert seen == {("test", 6, False), ("train", 0, True)}


@pytest.mark.parametrize(
    ("frame", "fields"),
    [
        (FRAME.assign(total=X.age + X.income + np.where(X.index >= 590, 500, 0)), {}),
        (FRAME.assign(region=X.region.mask(X.index >= 590, "moon")), {"reference": {"region": "moon"}}),
        (FRAME.assign(outcome=Y & (X.index >= 500)), {}),
        (FRAME.assign(day=1), {}),
    ],
    ids=["collinear", "reference", "class", "no split"],
)
def test_other_failures_of_the_measuring_fit_leave_the_table(frame, fields):
    summary = train(pd.DataFrame({"day": X.index, **frame}), penalty="none", time_column="day", **fields)
    assert (coefficients(summary)["rows"], summary["evaluated_on"]) == (600, "train")
    assert codes(summary).count("not_held_out") == 1


def test_a_split_that_was_asked_for_and_cannot_be_made_is_refused():
    assert "leaves none" in refusal(FRAME, penalty="none", refit="true", test_size=600)["detail"]


def test_a_refits_warnings_are_of_the_stored_model_and_come_once():
    frame = FRAME.assign(
        day=np.where(X.index < 590, 1, 2),
        region=X.region.mask(X.index >= 590, "moon"),
        plan=X.plan.mask(X.index % 9 == 0, X.plan.str.upper()),
        late=np.where(X.index >= 590, X.index % 3, 0),
    )
    warned = codes(train(frame, penalty="firth", time_column="day"))
    assert (warned.count("levels_merged"), warned.count("test_size_changed")) == (1, 1)
    assert not {"unseen_level", "term_dropped"} & set(warned)


@pytest.mark.parametrize("column", ["age", "region"])
def test_gaps_that_separate_are_named_as_the_cause(column):
    frame = FRAME.copy()
    frame.loc[Y[Y].index[:3], column] = None
    problem = refusal(frame, penalty="none")
    assert re.search(rf"^The gaps in '{column}'.*gap: 3\).*incomplete=drop", problem["detail"])
    assert problem["code"] == "separation"


def test_gaps_are_not_blamed_for_another_separation():
    frame = FRAME.assign(outcome=X.age > 50, income=X.income.mask(X.index % 7 == 0))
    detail = refusal(frame, penalty="none")["detail"]
    assert "separated" in detail
    assert "gap" not in detail


def test_titanic(real_data):
    fields = {"target": "Survived", "features": "Pclass,Sex,Age,SibSp,Parch,Fare,Embarked"}
    table = lines(train(real_data / "titanic.csv", reference={"Sex": "male"}, test_size=0, **fields))
    assert table.odds_ratio["Sex=female"] == pytest.approx(14.5, abs=1)
    problem = refusal(real_data / "titanic.csv", penalty="none", **fields)
    assert re.search(r"^The gaps in 'Embarked'.*gap: 2\)", problem["detail"])
