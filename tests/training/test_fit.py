"""What training fits, against scikit-learn and statsmodels on the equivalent matrices."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from harness import codes
from made_data import customers, one_hot, sklearn_optimum, standardised
from trained import ask, refusal, train

FRAME = customers()
X, Y = FRAME.drop(columns="outcome"), FRAME.outcome == "yes"


def probabilities(summary, frame):
    rows = json.loads(frame.to_json(orient="records"))
    return np.array(ask("/predict_proba", summary, rows)["probabilities"])


def table(summary):
    return summary.saved.coefficients()


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("fields", "params"),
    [
        ({}, {}),
        ({"C": 0.02}, {"C": 0.02}),
        ({"penalty": "l1", "C": 0.1}, {"l1_ratio": 1, "C": 0.1}),
        ({"penalty": "elasticnet", "l1_ratio": 0.5, "C": 0.1}, {"l1_ratio": 0.5, "C": 0.1}),
    ],
)
def test_the_objective_is_on_standardised_numbers_and_every_level(fields, params, n_classes):
    frame = customers(n_classes=n_classes)
    summary, design = train(frame, target="outcome", test_size=0, **fields), standardised(X)
    theirs = sklearn_optimum(design, frame.outcome, **params)
    np.testing.assert_allclose(probabilities(summary, X), theirs.predict_proba(design), atol=1e-6)
    per_deviation = np.ravel(summary["coefficients"]["age"]) * X.age.std(ddof=0)
    np.testing.assert_allclose(per_deviation, theirs.coef_[:, 0], atol=1e-6)


def test_without_standardising_or_an_intercept():
    raw = sklearn_optimum(one_hot(X), Y, C=0.01)
    summary = train(FRAME, test_size=0, standardize=False, C=0.01)
    assert list(summary["coefficients"].values()) == pytest.approx(raw.coef_[0], abs=1e-6)
    scaled = one_hot(X.assign(age=X.age / X.age.std(ddof=0), income=X.income / X.income.std(ddof=0)))
    summary = train(FRAME, test_size=0, fit_intercept=False, C=0.01)
    assert summary["intercept"] == 0
    wanted = sklearn_optimum(scaled, Y, C=0.01, fit_intercept=False).predict_proba(scaled)
    np.testing.assert_allclose(probabilities(summary, X), wanted, atol=1e-6)


def test_with_no_intercept_the_first_text_column_keeps_every_level():
    terms = train(FRAME, penalty="none", fit_intercept=False)["coefficients"]
    assert [term for term in terms if "=" in term] == [
        *(f"region={level}" for level in ("east", "north", "south", "west")),
        "plan=plus",
    ]


def test_gaps_are_filled_with_the_mean_and_flagged():
    holed = X[["age"]].mask(np.arange(600)[:, None] % 7 == 0)
    summary = train(holed.assign(outcome=Y), test_size=0, C=0.05)
    design = np.column_stack(
        [((holed.age - holed.age.mean()) / holed.age.std(ddof=0)).fillna(0), holed.age.isna()]
    )
    wanted = sklearn_optimum(design, Y, C=0.05).predict_proba(design)
    assert list(summary["coefficients"]) == ["age", "age=missing"]
    np.testing.assert_allclose(probabilities(summary, holed), wanted, atol=1e-6)


@pytest.mark.parametrize(
    "fields", [{"C": 0.05}, {"penalty": "none"}, {"clip": 0.05}, {"expand": "splines", "C": 1}]
)
def test_a_weight_of_three_is_the_row_three_times(fields):
    counts = np.arange(600) % 4
    weighted = train(FRAME.assign(n=counts), weight_column="n", test_size=0, **fields)
    repeated = train(FRAME.loc[FRAME.index.repeat(counts)], test_size=0, **fields)
    assert weighted["coefficients"] == pytest.approx(repeated["coefficients"], abs=1e-6)
    assert weighted["metrics"] == pytest.approx(repeated["metrics"], abs=1e-6)
    errors = [[term["std_error"] for term in table(s)["terms"]] for s in (weighted, repeated)]
    assert errors[0] == pytest.approx(errors[1], rel=1e-5)


def test_nothing_is_learned_from_the_test_rows():
    tampered = FRAME.copy()
    tampered.loc[500:, ["age", "income", "region"]] = [1e6, np.nan, "moon"]
    fields = {"shuffle": False, "test_size": 100, "clip": 0.02, "expand": "auto", "threshold": "f1"}
    first, second = train(FRAME, **fields), train(tampered, **fields)
    for key in ("coefficients", "intercept", "features", "threshold", "cross_validation"):
        assert first[key] == second[key]
    assert {"unseen_level", "unexpected_missing"} <= set(codes(second))


def test_clip_applies_in_training_and_prediction():
    low, high = X.age.quantile([0.1, 0.9])
    summary = train(FRAME, features="age", clip=0.1, test_size=0, penalty="none")
    theirs = sm.Logit(Y, sm.add_constant(X.age.clip(low, high))).fit(disp=False)
    assert summary["coefficients"]["age"] == pytest.approx(theirs.params["age"])
    far, edge = probabilities(summary, pd.DataFrame({"age": [1e9, high]}))
    assert far == pytest.approx(edge)


def test_statistics_equal_statsmodels():
    ours = table(train(FRAME, penalty="none", test_size=0, reference='{"Region": "WEST"}'))
    design = sm.add_constant(one_hot(X).drop(columns=["region=west", "plan=basic"]))
    theirs, got = sm.Logit(Y, design).fit(disp=False, tol=1e-12), pd.DataFrame(ours["terms"])
    assert got.term.tolist() == ["(intercept)", *design.columns[1:]]
    wanted = [
        theirs.params,
        np.exp(theirs.params),
        theirs.bse,
        theirs.tvalues,
        theirs.pvalues,
        *theirs.conf_int().T.values,
    ]
    for name, values in zip(
        ["estimate", "odds_ratio", "std_error", "z", "p_value", "ci_low", "ci_high"], wanted, strict=True
    ):
        np.testing.assert_allclose(got[name], values, rtol=1e-4 if name == "p_value" else 1e-5, atol=1e-7)
    assert ours["inference"] == "wald"
    assert [ours["deviance"], ours["null_deviance"], ours["aic"]] == pytest.approx(
        [-2 * theirs.llf, -2 * theirs.llnull, theirs.aic]
    )


def test_multinomial_statistics_are_contrasts_against_the_first_class():
    frame = customers(n_classes=3)
    summary = train(frame, target="outcome", penalty="none", test_size=0)
    got = pd.DataFrame(table(summary)["terms"])
    theirs = sm.MNLogit(frame.outcome, sm.add_constant(one_hot(X, drop_first=True))).fit(
        disp=False, tol=1e-12
    )
    np.testing.assert_allclose(got.estimate, theirs.params.T.values.ravel(), atol=1e-6)
    np.testing.assert_allclose(got.std_error, theirs.bse.T.values.ravel(), rtol=1e-5)
    assert np.abs(np.sum(list(summary["coefficients"].values()), axis=1)).max() < 1e-12


def test_the_default_model_has_laplace_intervals_and_no_p_values():
    summary = train(FRAME, test_size=0)
    ours, design = table(summary), sm.add_constant(one_hot(X)).to_numpy()
    shares = probabilities(summary, X).prod(axis=1)
    ridge = np.diag([0, X.age.var(ddof=0), X.income.var(ddof=0), *np.ones(6)])
    wanted = np.sqrt(np.linalg.inv(design.T * shares @ design + ridge).diagonal())
    assert ours["inference"] == "laplace"
    assert [term["std_error"] for term in ours["terms"]] == pytest.approx(wanted, rel=1e-6)
    assert {term["p_value"] for term in ours["terms"]} == {None}


@pytest.mark.parametrize("fields", [{"penalty": "l1"}, {"class_weight": "balanced"}, {"resample": "under"}])
def test_no_inference_where_it_would_be_wrong(fields):
    ours = table(train(FRAME, **fields))
    assert (ours["inference"], {term["ci_low"] for term in ours["terms"]}) == ("none", {None})
    assert ours["reason"]


def test_separation_and_collinearity_name_their_columns():
    problem = refusal(FRAME.assign(outcome=X.age > 50), penalty="none")
    assert (problem["code"], "'age', so" in problem["detail"]) == ("separation", True)
    rare = FRAME.assign(region=X.region.mask(Y & (X.index < 30), "zoo"))
    assert "'region=zoo'" in refusal(rare, penalty="none")["detail"]
    assert all(term["p_value"] is not None for term in table(train(rare, penalty="firth"))["terms"])
    problem = refusal(FRAME.assign(total=X.age + X.income), target="outcome", penalty="none")
    assert "'age', 'income', 'total' are collinear" in problem["detail"]


def test_a_term_that_repeats_another_is_dropped_with_a_warning():
    twins = FRAME.assign(paid=X.plan.map({"basic": "yes", "plus": "no"}), years=X.age)
    summary = train(twins, target="outcome", penalty="none")
    assert codes(summary).count("term_dropped") == 2
    assert summary["coefficients"] == pytest.approx(train(FRAME, penalty="none")["coefficients"], abs=1e-6)


def test_auto_c_reports_its_path():
    summary = train(FRAME, C="auto", folds=4)
    path = summary["cross_validation"]
    assert summary["params"]["C"] == path["C"][np.argmin(path["log_loss"])]
    fixed = train(FRAME, C=summary["params"]["C"])
    assert summary["coefficients"] == pytest.approx(fixed["coefficients"])


@pytest.mark.parametrize(
    ("shape", "wanted"), [("ring", "splines"), ("cross", "interactions"), ("line", "none")]
)
def test_expansions_find_what_a_line_cannot(shape, wanted):
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, 1500))
    scores = {"ring": 4 * np.cos(2.5 * a), "cross": 4 * a * b, "line": 3 * a}[shape]
    frame = pd.DataFrame({"a": a, "b": b, "y": scores + random.logistic(size=1500) > 0})
    summary = train(frame, expand="auto")
    assert summary["params"]["expand"].startswith(wanted)
    assert summary["metrics"]["auc"] > 0.85
    assert [feature["name"] for feature in summary["features"]] == ["a", "b"]


@pytest.mark.parametrize("expand", ["splines", "interactions"])
def test_expansions_work_without_a_penalty(expand):
    plain, expanded = (table(train(FRAME, penalty="firth", expand=e)) for e in ("none", expand))
    assert len(expanded["terms"]) > len(plain["terms"])
    assert expanded["deviance"] < plain["deviance"]


def test_a_rate_that_diverges_is_refused():
    assert "learning_rate=0.01" in refusal(FRAME, solver="gd", standardize=False)["detail"]


@pytest.mark.parametrize("penalty", ["l2", "none"])
def test_multinomial_statistics_do_not_depend_on_the_solver(penalty):
    frame, fields = customers(n_classes=3), {"target": "outcome", "features": "age", "penalty": penalty}
    fields |= {"test_size": 0}
    descended = table(train(frame, solver="gd", learning_rate=1, tol=1e-15, **fields))
    exact = table(train(frame, **fields))
    assert descended["aic"] == pytest.approx(exact["aic"])
    assert [t["std_error"] for t in descended["terms"]] == pytest.approx(
        [t["std_error"] for t in exact["terms"]]
    )


@pytest.mark.parametrize("C", [1000, 1e9])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_level_against_the_average_has_half_the_error_of_the_plain_contrast(n_classes, C):
    frame, fields = customers(n_classes=n_classes), {"target": "outcome", "features": "age,plan"}
    ridge, plain = (
        table(train(frame, **fields | more))["terms"][-1]
        for more in ({"C": C, "refit": True}, {"penalty": "none"})
    )
    assert ridge["vs_average"]["std_error"] == pytest.approx(plain["std_error"] / 2, rel=1e-3)
    assert ridge["vs_average"]["odds_ratio"] ** 2 == pytest.approx(ridge["odds_ratio"])


def test_what_the_fit_cannot_do_is_a_refusal_however_it_is_asked():
    assert refusal(FRAME.assign(outcome=X.age > 50), penalty="none", max_iter=2)["code"] == "separation"
    swinging = {"solver": "gd", "standardize": False, "init": "ones", "features": "age", "max_iter": 2000}
    assert refusal(FRAME, learning_rate=0.02, **swinging)["code"] == "diverged"
    assert refusal(FRAME.assign(age=X.age * 1e80), expand="interactions")["code"] == "not_finite"
    first_level = FRAME.assign(region=X.region.mask(Y & (X.index < 30), "aaa"))
    assert "'region=aaa'" in refusal(first_level, penalty="none")["detail"]


@pytest.mark.parametrize("expand", ["splines", "interactions"])
def test_a_column_that_varies_by_rounding_is_not_expanded(expand):
    frame = FRAME.assign(k=np.resize([0.3, 0.1 + 0.2, 0.29999999999999993], len(FRAME)))
    summary = train(frame, target="outcome", features="age,k", expand=expand)
    assert [term for term in summary["coefficients"] if "k" in term] == ["k"]
