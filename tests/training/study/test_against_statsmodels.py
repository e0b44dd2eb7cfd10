"""Seeded random studies give the table that statsmodels gives."""

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.stats.outliers_influence import variance_inflation_factor
from statsmodels.tools.numdiff import approx_fprime
from studies import GRADES, assert_same, column, our_names, study, table_of
from trained import train

from logitd.model.reports.coefficients import coefficients
from logitd.model.reports.intervals import probability_intervals

FEATURES, MAIN = "age,dose,smoke,sex,site", "age + dose + smoke + sex + site"
INTERACTIONS = "age:smoke,age:dose,sex:site,site:dose,sex:age:smoke"
FORMULA = f"{MAIN} + age:smoke + age:dose + sex:site + site:dose + sex:age:smoke"


def glm(formula, rows, errors="model", **options):
    """With the factor G / (G - 1) alone in a sandwich."""
    model = smf.glm(formula, rows, family=sm.families.Binomial(), **options)
    result = model.fit(tol=1e-13)
    covariance = result.cov_params().to_numpy()
    if errors != "model":
        units = rows.clinic.to_numpy() if errors == "clustered" else np.arange(len(rows))
        sums = pd.DataFrame(model.score_obs(result.params)).groupby(units).sum().to_numpy()
        covariance = covariance @ sums.T @ sums @ covariance * len(sums) / (len(sums) - 1)
    return result, covariance


def in_order(series):
    """patsy writes the factors of a product in an order of its own."""
    return series.rename(lambda name: ":".join(sorted(name.split(":"))))


def assert_same_table(table, result, covariance):
    errors = pd.Series(np.sqrt(covariance.diagonal()), result.params.index)
    assert_same(in_order(column(table["terms"], "estimate")), in_order(our_names(result.params)))
    assert_same(in_order(column(table["terms"], "std_error")), in_order(our_names(errors)))


ERRORS = {"model": {}, "robust": {"errors": "robust"}, "clustered": {"group_column": "clinic"}}


@pytest.mark.parametrize(("seed", "errors"), list(enumerate(ERRORS)))
def test_interactions_with_an_offset(seed, errors):
    rows = study(seed)
    fields = {"features": FEATURES, "interactions": INTERACTIONS, "offset_column": "exposure"} | ERRORS[
        errors
    ]
    record = train(rows, target="y", penalty="none", **fields).record
    table, (result, covariance) = (
        coefficients(record),
        glm(f"y ~ {FORMULA}", rows, errors, offset=rows.exposure),
    )
    assert_same_table(table, result, covariance)
    assert [table["deviance"], table["null_deviance"], table["aic"]] == pytest.approx(
        [result.deviance, result.null_deviance, result.aic]
    )

    design, exog = patsy.dmatrix(FORMULA, rows).design_info, result.model.exog
    tests = {frozenset(test["feature"].split(":")): test for test in table["tests"]}
    assert len(tests) == len(design.term_names) - 1
    for name, span in list(design.term_name_slices.items())[1:]:
        wald = result.wald_test(np.eye(len(covariance))[span], cov_p=covariance, scalar=True)
        test = tests[frozenset(name.split(":"))]
        assert [test["chi2"], test["df"], test["p_value"]] == pytest.approx(
            [wald.statistic, wald.df_denom, wald.pvalue], 1e-6
        )

    vif = pd.Series(
        [variance_inflation_factor(exog, i) for i in range(1, exog.shape[1])], result.params.index[1:]
    )
    assert_same(in_order(column(table["terms"][1:], "vif")), in_order(our_names(vif)))

    def probabilities(theta, changed):
        return 1 / (1 + np.exp(-(patsy.dmatrix(design, changed) @ theta + rows.exposure.to_numpy()[:, None])))

    assert_effects(
        table, rows, lambda theta, changed: probabilities(theta, changed)[None], result.params, covariance
    )

    inputs = record.reader.read(rows[record.model.encoding.names].to_dict("records"))
    scores, margins = (
        exog @ result.params + rows.exposure,
        1.959964 * np.sqrt(np.vecdot(exog @ covariance, exog)),
    )
    expected = 1 / (1 + np.exp(-np.column_stack([scores - margins, scores + margins])))
    np.testing.assert_allclose(probability_intervals(record, inputs), expected, rtol=1e-6)


def assert_effects(table, rows, probabilities, theta, covariance):
    """By changing the rows themselves. `probabilities` gives (classes, rows, columns of theta)."""
    changes = {name: ({name: rows[name] - 1e-4}, {name: rows[name] + 1e-4}, 2e-4) for name in ("age", "dose")}
    changes |= {"smoke": ({"smoke": 0}, {"smoke": 1}, 1), "sex=male": ({"sex": "female"}, {"sex": "male"}, 1)}
    changes |= {f"site={site}": ({"site": "east"}, {"site": site}, 1) for site in ("north", "west")}
    steps = 1e-3 * np.sqrt(covariance.diagonal()) / 30
    thetas = np.asarray(theta)[:, None] + np.hstack(
        [np.zeros((len(steps), 1)), np.diag(steps), -np.diag(steps)]
    )
    assert {line["term"] for line in table["marginal_effects"]} == set(changes)
    for term, (before, after, size) in changes.items():
        moved = (
            probabilities(thetas, rows.assign(**after)) - probabilities(thetas, rows.assign(**before))
        ).mean(1) / size
        gradients = (moved[:, 1 : 1 + len(steps)] - moved[:, 1 + len(steps) :]) / (2 * steps)
        lines = [line for line in table["marginal_effects"] if line["term"] == term]
        assert [line["effect"] for line in lines] == pytest.approx(moved[:, 0], 1e-4, 1e-7)
        errors = np.sqrt(np.vecdot(gradients @ covariance, gradients))
        assert [line["std_error"] for line in lines] == pytest.approx(errors, 1e-3)


def test_marginal_effects_as_get_margeff():
    rows = study(3)
    theirs = (
        smf.logit("y ~ age + dose + smoke + sex", rows)
        .fit(disp=0, tol=1e-12)
        .get_margeff(dummy=True)
        .summary_frame()
    )
    ours = table_of(rows, target="y", features="age,dose,smoke,sex")["marginal_effects"]
    for key, name in (("effect", "dy/dx"), ("std_error", "Std. Err."), ("ci_low", "Conf. Int. Low")):
        assert_same(column(ours, key), our_names(theirs[name]))


@pytest.mark.parametrize(("seed", "errors"), list(enumerate(ERRORS)))
def test_trials(seed, errors):
    rows = study(seed, 200).eval("misses = n - hits")
    fields = {"features": FEATURES, "trials_column": "n", "offset_column": "exposure"} | ERRORS[errors]
    table = table_of(rows, target="hits", **fields)
    result, covariance = glm(f"hits + misses ~ {MAIN}", rows, errors, offset=rows.exposure)
    assert_same_table(table, result, covariance)
    assert [table["deviance"], table["aic"], table["rows"]] == pytest.approx(
        [result.deviance, result.aic, 200]
    )
    alone, _ = glm("hits + misses ~ 1", rows, offset=rows.exposure)
    assert table["null_deviance"] == pytest.approx(alone.deviance)


@pytest.mark.parametrize(("seed", "errors"), list(enumerate(ERRORS)))
def test_ordinal(seed, errors):
    rows, formula = study(seed), f"{MAIN} + age:smoke"
    fields = {"features": FEATURES, "interactions": "age:smoke", "offset_column": "exposure"} | ERRORS[errors]
    record = train(rows, target="grade", order=GRADES, penalty="none", **fields).record
    table, exog = coefficients(record), patsy.dmatrix(formula, rows, return_type="dataframe")
    grades = rows.grade.map(GRADES.split(",").index)
    model = OrderedModel(grades, exog.iloc[:, 1:], offset=rows.exposure.to_numpy(), distr="logit")
    names = [*our_names(exog.iloc[0, 1:]).index, "(cut 1)", "(cut 2)", "(cut 3)"]

    def theirs(theta):
        """statsmodels has the first cut and then the logs of the gaps."""
        return np.r_[theta[:-2], np.log(np.diff(theta[-3:]))]

    def gradients(theta):
        return approx_fprime(theta, lambda t: model.loglikeobs(theirs(t)), 1e-6, centered=True)

    estimates = column(table["terms"], "estimate")[names].to_numpy()
    result = model.fit(theirs(estimates) * 0.9, method="newton", disp=0, tol=1e-7)
    np.testing.assert_allclose(theirs(estimates), result.params, rtol=1e-5, atol=1e-6)
    assert [table["deviance"], table["aic"]] == pytest.approx([-2 * result.llf, result.aic])

    to_ours = np.linalg.inv(approx_fprime(estimates, theirs, 1e-6, centered=True))
    covariance = to_ours @ result.cov_params().to_numpy() @ to_ours.T
    if errors != "model":
        sums = (
            pd.DataFrame(gradients(estimates))
            .groupby(rows.clinic if errors == "clustered" else rows.index)
            .sum()
        )
        covariance = covariance @ (sums.T @ sums).to_numpy() @ covariance * len(sums) / (len(sums) - 1)
    assert_same(column(table["terms"], "std_error"), pd.Series(np.sqrt(covariance.diagonal()), names), 1e-3)

    def probabilities(thetas, changed):
        scores = (
            patsy.dmatrix(exog.design_info, changed)[:, 1:] @ thetas[:-3] + rows.exposure.to_numpy()[:, None]
        )
        return np.diff(1 / (1 + np.exp(scores - thetas[-3:, None])), axis=0, prepend=0, append=1)

    assert_effects(table, rows, probabilities, estimates, covariance)
    assert_intervals(record, rows, probabilities, estimates, covariance)


def assert_intervals(record, rows, probabilities, theta, covariance):
    def log_odds(point):
        shares = probabilities(point[:, None], rows)[:, :20, 0].T.ravel()
        return np.log(shares / (1 - shares))

    slopes = approx_fprime(theta, log_odds, 1e-6, centered=True)
    margins = 1.959964 * np.sqrt(np.vecdot(slopes @ covariance, slopes))
    expected = 1 / (1 + np.exp(-log_odds(theta)[:, None] - np.outer(margins, [-1, 1])))
    inputs = record.reader.read(rows[record.model.encoding.names][:20].to_dict("records"))
    np.testing.assert_allclose(probability_intervals(record, inputs).reshape(-1, 2), expected, rtol=1e-3)


def test_several_classes():
    rows, formula = study(4), f"{MAIN} + age:smoke"
    record = train(rows, target="kind", features=FEATURES, interactions="age:smoke", penalty="none").record
    exog = patsy.dmatrix(formula, rows, return_type="dataframe")
    result = sm.MNLogit(rows.kind, exog).fit(disp=0, tol=1e-12)
    table, theta, covariance = (
        coefficients(record),
        result.params.to_numpy().T.ravel(),
        result.cov_params().to_numpy(),
    )
    site = np.flatnonzero(np.tile(exog.columns.str.startswith("site"), 2))
    (test,) = (test for test in table["tests"] if test["feature"] == "site")
    assert test["df"] == 4
    assert test["chi2"] == pytest.approx(
        theta[site] @ np.linalg.solve(covariance[np.ix_(site, site)], theta[site])
    )

    def probabilities(thetas, changed):
        odds = np.exp(
            np.asarray(patsy.dmatrix(exog.design_info, changed)) @ thetas.reshape(2, exog.shape[1], -1)
        )
        return np.concatenate([np.ones_like(odds[:1]), odds]) / (1 + odds.sum(axis=0))

    assert_effects(table, rows, probabilities, theta, covariance)
    assert_intervals(record, rows, probabilities, theta, covariance)


@pytest.mark.parametrize(
    "fields",
    [
        {"target": "y", "offset_column": "exposure", "interactions": "age:sex"},
        {"target": "hits", "trials_column": "n"},
        {"target": "grade", "order": GRADES, "interactions": "smoke:site"},
    ],
    ids=["offset", "trials", "order"],
)
def test_a_weight_is_the_row_written_so_many_times(fields):
    rows = study(5, 300)
    weighted = table_of(rows, features=FEATURES, weight_column="copies", **fields)
    repeated = table_of(rows.loc[rows.index.repeat(rows.copies)], features=FEATURES, **fields)
    for part in ("terms", "tests", "marginal_effects"):
        pd.testing.assert_frame_equal(pd.DataFrame(weighted[part]), pd.DataFrame(repeated[part]), rtol=1e-6)
    assert [weighted[key] for key in ("deviance", "null_deviance", "aic")] == pytest.approx(
        [repeated[key] for key in ("deviance", "null_deviance", "aic")]
    )
