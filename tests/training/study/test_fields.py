"""`interactions`, `offset_column`, `trials_column` and `order`: what they go with, and what they refuse."""

import numpy as np
import pandas as pd
import pytest
from harness import codes
from scipy import stats
from sklearn.metrics import cohen_kappa_score, log_loss, roc_auc_score
from studies import GRADES, column, study, table_of
from trained import refusal, train, unpacked

from logitd.common.errors import InvalidInput
from logitd.core.inference.chi_squared import p_value
from logitd.model.reports.coefficients import coefficients
from logitd.model.reports.effects import effects
from logitd.model.reports.intervals import require_intervals
from logitd.training.study import marginal_effects

ROWS = study(0)
PLAIN = {"target": "y", "features": "age,dose,smoke,sex,site"}
TRIALS = PLAIN | {"target": "hits", "trials_column": "n"}
ORDERED = PLAIN | {"target": "grade", "order": GRADES}


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        (PLAIN | {"interactions": "age:weight"}, "names 'weight', but the features are"),
        (PLAIN | {"interactions": "age*sex"}, "Write it as age:sex"),
        (PLAIN | {"interactions": "age:sex:site:dose"}, "two or three features"),
        (PLAIN | {"interactions": "sex:sex"}, "twice"),
        (PLAIN | {"interactions": "age:sex,sex:age"}, "repeats an earlier one"),
        (PLAIN | {"interactions": "age:exposure", "offset_column": "exposure"}, "whose kind is offset"),
        (PLAIN | {"interactions": "age:sex", "expand": "auto"}, "interactions=age:sex cannot apply"),
        (PLAIN | {"offset_column": "site"}, "'site'"),
        (PLAIN | {"offset_column": "y"}, "both the target and the offset_column"),
        (
            PLAIN | {"offset_column": "exposure", "exclude": "exposure"},
            "both the offset_column and in exclude",
        ),
        (
            PLAIN | {"offset_column": "exposure", "target": "kind"},
            "offset_column without order applies to two",
        ),
        (PLAIN | {"offset_column": "exposure", "expand": "bins"}, "offset_column=exposure cannot apply"),
        (TRIALS | {"trials_column": "smoke"}, "no more successes than trials"),
        (TRIALS | {"target": "dose", "features": "age"}, "whole counts"),
        (TRIALS | {"target": None}, "trials_column needs target"),
        (TRIALS | {"positive": "0"}, "positive=0 cannot apply"),
        (TRIALS | {"resample": "under"}, "resample=under cannot apply"),
        (ORDERED | {"order": "none,mild,bad"}, "must name each class"),
        (ORDERED | {"order": "none,mild,bad,worst,mild"}, "must name each class"),
        (ORDERED | {"order": "none,mild,bad,awful"}, "order names 'awful'"),
        (ORDERED | {"penalty": "firth"}, "penalty=firth applies to two classes"),
        (ORDERED | {"class_weight": "balanced"}, "no class_weight"),
        (ORDERED | {"solver": "gd"}, "solver=newton"),
        (ORDERED | {"fit_intercept": False}, "the cuts are its intercepts"),
        (ORDERED | {"multi_class": "ovr"}, "no multi_class"),
    ],
)
def test_what_has_no_meaning_is_refused_by_name(fields, said):
    assert said in refusal(ROWS, **fields)["detail"]


def test_terms_are_named_as_written_and_against_the_chosen_reference():
    rows = ROWS.rename(columns={"dose": "dose: mg"})
    fields = {"features": "age,dose: mg,sex,site", "interactions": "Sex:dose: mg, age : site"}
    table = table_of(rows, target="y", reference={"site": "west"}, **fields)
    assert [term for term in column(table["terms"], "estimate").index if ":" in term] == [
        "dose: mg",
        "sex=male:dose: mg",
        "age:site=east",
        "age:site=north",
    ]


def test_a_gap_in_one_factor_leaves_the_other_its_effect():
    rows = ROWS.assign(age=ROWS.age.mask(ROWS.clinic < 10))
    ours = table_of(rows, interactions="age:smoke", **PLAIN)
    filled = rows.assign(age=rows.age.fillna(rows.age.mean()), gap=1 * rows.age.isna()).eval(
        "both = age * smoke"
    )
    by_hand = table_of(filled, target="y", features=PLAIN["features"] + ",gap,both")
    assert ours["deviance"] == pytest.approx(by_hand["deviance"])


def test_explanations_and_effects_do_not_depend_on_where_a_factor_has_its_zero():
    def shown(shift):
        rows = ROWS.assign(age=ROWS.age + shift)
        summary = train(rows, interactions="age:sex,age:smoke", penalty="none", **PLAIN)
        explained, drawn = (
            summary.saved.explain(rows[PLAIN["features"].split(",")][:50]),
            effects(summary.record),
        )
        curves = [np.ravel(each["effects"]) for each in drawn["features"] + drawn["pairs"]]
        return np.concatenate([pd.DataFrame(explained["contributions"]).to_numpy().ravel(), *curves])

    np.testing.assert_allclose(shown(0), shown(2000), atol=1e-6)


@pytest.mark.parametrize(
    "fields",
    [
        {"penalty": "firth"},
        {"penalty": "l1", "C": 0.1},
        {"C": "auto", "threshold": "f1"},
        {"expand": "auto", "clip": 0.1},
        {"solver": "gd", "learning_rate": 1, "tol": 1e-14},
        {"fit_intercept": False},
    ],
    ids=lambda fields: "-".join(map(str, fields.values())),
)
def test_an_offset_keeps_its_coefficient_of_one(fields):
    summary = train(ROWS, offset_column="exposure", **PLAIN | fields)
    assert summary["features"][-1].items() >= {"name": "exposure", "kind": "offset"}.items()
    assert {term: value for term, value in summary["coefficients"].items() if "exposure" in term} == {
        "exposure": 1
    }
    assert summary["fit"]["converged"]


@pytest.mark.parametrize("outcome", [PLAIN, ORDERED], ids=["binary", "ordinal"])
def test_an_offset_made_of_a_feature_only_moves_that_coefficient(outcome):
    plain = column(table_of(ROWS, **outcome)["terms"], "estimate")
    moved = column(
        table_of(ROWS.eval("known = 0.5 * age"), offset_column="known", **outcome)["terms"], "estimate"
    )
    plain["age"] -= 0.5
    pd.testing.assert_series_equal(moved, plain, atol=1e-7)


def test_an_offset_has_no_gaps():
    rows = ROWS.assign(exposure=ROWS.exposure.mask(ROWS.clinic < 5))
    assert "incomplete=drop" in refusal(rows, offset_column="exposure", **PLAIN)["detail"]
    summary = train(rows, offset_column="exposure", incomplete="drop", **PLAIN)
    assert summary["rows"]["used"] == rows.exposure.count()


def test_metrics_count_the_trials(tmp_path):
    summary = train(ROWS, shuffle=False, **TRIALS)
    test = ROWS[480:]
    assert (summary["classes"], summary["rows"]) == (
        [0, 1],
        {"read": 600, "used": 600, "train": 480, "test": 120},
    )
    people = test.loc[test.index.repeat(test.n)]
    y = people.groupby(level=0).cumcount() < people.hits
    shares = np.array(summary.saved.predict_proba(people[TRIALS["features"].split(",")]))[:, 1]
    with_file = train(ROWS[:480], test, **TRIALS)
    assert with_file["rows"]["test"] == 120
    for metrics in (summary["metrics"], with_file["metrics"]):
        assert [metrics["auc"], metrics["log_loss"]] == pytest.approx(
            [roc_auc_score(y, shares), log_loss(y, shares)]
        )


@pytest.mark.parametrize(
    "fields", [{}, {"C": "auto"}, {"expand": "bins"}, {"group_column": "clinic"}], ids=str
)
def test_a_rows_successes_and_failures_stay_together(fields):
    summary = train(ROWS.assign(n=10, hits=ROWS.hits.clip(1, 9)), **TRIALS | fields)
    assert np.sum(summary.record.evaluation.at(0.5)["confusion"]) == 10 * summary["rows"]["test"]


def test_rows_with_no_trials_or_no_count_are_left_out():
    rows = ROWS.assign(
        n=ROWS.n.mask(ROWS.index < 3, 0), hits=ROWS.hits.mask(ROWS.index < 3, 0).mask(ROWS.index == 9)
    )
    summary = train(rows, **TRIALS)
    assert (summary["rows"]["used"], codes(summary).count("rows_left_out")) == (596, 2)


def test_an_ordinal_models_metrics_respect_the_order():
    summary, test = train(ROWS, shuffle=False, **ORDERED), ROWS[480:]
    assert summary["classes"] == GRADES.split(",")
    explained = summary.saved.explain(test[ORDERED["features"].split(",")])
    y, predicted = (
        np.array(list(map(summary["classes"].index, each))) for each in (test.grade, explained["predictions"])
    )
    assert [
        summary["metrics"][name] for name in ("concordance", "mean_absolute_error", "quadratic_kappa")
    ] == pytest.approx(
        [
            (1 + stats.somersd(y, explained["log_odds"]).statistic) / 2,
            np.abs(y - predicted).mean(),
            cohen_kappa_score(y, predicted, weights="quadratic"),
        ]
    )
    cuts = np.array([summary["coefficients"][f"(cut {k})"] for k in (1, 2, 3)])
    sums = explained["baseline"] + pd.DataFrame(explained["contributions"]).sum(axis=1).to_numpy()
    at_most = np.cumsum(explained["probabilities"], axis=1)[:, :-1]
    np.testing.assert_allclose(np.log(at_most / (1 - at_most)), cuts - sums[:, None], atol=1e-9)


def test_the_order_of_two_classes_names_the_positive_one():
    assert train(ROWS, order="1,0", **PLAIN)["positive"] == 0


@pytest.mark.parametrize(
    "fields",
    [{"C": 1e8}, {"C": "auto"}, {"penalty": "l1", "C": 1e6}, {"expand": "auto"}, {"standardize": False}],
    ids=str,
)
def test_an_ordinal_model_under_a_penalty(fields):
    summary, exact = train(ROWS, test_size=0, **ORDERED | fields), table_of(ROWS, **ORDERED)
    assert summary["fit"]["converged"]
    assert summary["intercept"] == 0
    slack = 1e-8 if fields.get("C") in (1e6, 1e8) else 0.01
    assert summary.record.report.statistics.deviance == pytest.approx(exact["deviance"], rel=slack)


def test_a_middle_class_of_one_row_survives_the_fold_that_lacks_it():
    rows = ROWS[(ROWS.grade != "mild") | ~ROWS.grade.duplicated()]
    summary = train(rows, C="auto", test_size=0, **ORDERED)
    assert summary["fit"]["converged"]
    assert np.isfinite(summary["cross_validation"]["log_loss"]).all()


def test_ordered_classes_that_are_separated_are_refused_by_the_term():
    rows = ROWS.assign(site=ROWS.site.mask((ROWS.grade == "worst") & (ROWS.clinic < 10), "zone"))
    problem = refusal(rows, penalty="none", **ORDERED)
    assert (problem["code"], "by 'site=zone', so" in problem["detail"]) == ("separation", True)
    rows = ROWS.assign(dose=ROWS.grade.map(GRADES.split(",").index) + ROWS.copies / 10)
    assert "by 'dose', so" in refusal(rows, penalty="none", **ORDERED)["detail"]


@pytest.mark.parametrize("weights", [{}, {"weight_column": "heavy"}], ids=["unweighted", "survey"])
@pytest.mark.parametrize("seed", range(3))
def test_a_warning_only_where_the_odds_are_plainly_not_proportional(seed, weights):
    rows = study(seed, 3000).eval("heavy = 700.5 * copies")
    assert "odds_not_proportional" not in codes(train(rows, offset_column="exposure", **ORDERED | weights))
    # Smokers go to both extremes.
    rows["grade"] = rows.grade.mask(
        (rows.smoke == 1) & (rows.clinic < 40), rows.grade.replace({"mild": "none", "bad": "worst"})
    )
    (warning,) = (each for each in train(rows, **ORDERED | weights)["warnings"] if "odds" in each["code"])
    assert "for 'smoke':" in warning["message"]


def test_marginal_effects_of_very_many_rows_and_levels_come_from_a_sample(monkeypatch):
    rows = study(0, 5000)
    exact = table_of(rows, **PLAIN)
    monkeypatch.setattr(marginal_effects, "_MOST_WORK", 16_000)
    sampled = table_of(rows, **PLAIN)
    assert (exact["averaged_rows"], sampled["averaged_rows"]) == (5000, pytest.approx(2000, rel=0.1))
    pd.testing.assert_frame_equal(
        *(pd.DataFrame(table["marginal_effects"]) for table in (exact, sampled)), rtol=0.03
    )


def test_marginal_effects_of_a_wide_model_are_sampled_sooner(monkeypatch):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.choice(["a", "b"], (6000, 32))).add_prefix("c")
    rows["y"] = (rows.c0 == "b") + rng.logistic(size=6000) > 0.5
    exact = table_of(rows, target="y")
    monkeypatch.setattr(marginal_effects, "_MOST_WORK", 6000 * 32 * 2)  # every row at every level
    sampled = table_of(rows, target="y")
    assert (exact["averaged_rows"], sampled["averaged_rows"]) == (6000, pytest.approx(3000, rel=0.1))
    pd.testing.assert_frame_equal(
        *(pd.DataFrame(table["marginal_effects"]) for table in (exact, sampled)), rtol=0.01
    )


def test_a_joint_test_needs_more_clusters_than_terms():
    table = table_of(ROWS, group_column="smoke", target="y", features="age,site")
    assert [(test["df"], test["chi2"] is None) for test in table["tests"]] == [(1, False), (2, True)]


@pytest.mark.parametrize("fields", [PLAIN, ORDERED | {"penalty": "none"}], ids=["default", "ordinal"])
def test_the_file_holds_the_covariance_of_theta(fields):
    summary = train(ROWS, **fields)
    arrays, errors = unpacked(summary.file), column(coefficients(summary.record)["terms"], "std_error")
    stored = pd.Series(np.sqrt(arrays["covariance"].diagonal()), arrays["terms"])
    np.testing.assert_allclose(stored[errors.index], errors)


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        (PLAIN | {"penalty": "l1"}, "L1 penalty"),
        (PLAIN | {"target": "kind", "multi_class": "ovr"}, "fitted apart"),
        ({"target": "kind", "features": "age,dose", "categorical": "age,dose"}, "kept for up to 1,000"),
    ],
)
def test_a_model_without_intervals_says_why(fields, said):
    with pytest.raises(InvalidInput, match=said):
        require_intervals(train(ROWS, test_size=0, **fields).record)


@pytest.mark.parametrize("freedom", [1, 2, 3, 10, 101, 2400])
def test_the_chi_squared_tail(freedom):
    for statistic in stats.chi2.isf([1 - 1e-9, 0.5, 0.05, 1e-200], freedom):
        assert p_value(statistic, freedom) == pytest.approx(stats.chi2.sf(statistic, freedom), rel=1e-9)
