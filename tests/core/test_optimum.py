"""With default settings, fits reach the optimum that scikit-learn and statsmodels reach."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import statsmodels.api as sm
from made_data import correlated, sklearn_optimum
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.multiclass import OneVsRestClassifier

from logitd import LogisticRegression
from logitd.common import pools
from logitd.core.data.design import Layout
from logitd.core.data.rows import Block, MemoryRows
from logitd.core.fit import fit
from logitd.core.method import Method
from logitd.core.problem import Dataset


def awkward(kind, n_rows):
    X, y = correlated(n_rows, 8, offset=-6.0 if kind == "rare class" and n_rows > 5000 else 0.0)
    random = np.random.default_rng(1)
    if kind == "unscaled":
        X = X * np.logspace(-2, 4, 8) + np.logspace(-2, 4, 8)
    elif kind == "sorted":
        order = np.lexsort([X[:, 0], y])
        X, y = X[order], y[order]
    elif kind == "rare class" and n_rows <= 5000:
        y = y * (random.random(n_rows) < 0.05)
    elif kind == "rare flags":
        X[:, :4] = random.random((n_rows, 4)) < 25 / n_rows
    elif kind == "heavy tails":
        X = X * random.lognormal(0, 1.5, X.shape)
    elif kind == "column-major":
        X = np.asfortranarray(X)
    return X, y


KINDS = ["plain", "unscaled", "sorted", "rare class", "rare flags", "heavy tails", "column-major"]


@pytest.mark.parametrize("n_rows", [500, 120_000])
@pytest.mark.parametrize("kind", KINDS)
def test_l2_matches_scikit_learn(kind, n_rows):
    X, y = awkward(kind, n_rows)
    ours, theirs = LogisticRegression().fit(X, y), sklearn_optimum(X, y)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, rtol=0, atol=1e-6)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, rtol=0, atol=1e-6)


@pytest.mark.parametrize("n_rows", [2000, 60_000])
@pytest.mark.parametrize("kind", KINDS)
def test_no_penalty_matches_statsmodels(kind, n_rows):
    X, y = awkward(kind, n_rows)
    if kind == "rare class" and n_rows == 2000:
        assert y.mean() < 0.04
    theirs = sm.Logit(y, sm.add_constant(X)).fit(disp=False, tol=1e-12, maxiter=200)
    np.testing.assert_allclose(LogisticRegression(None).fit(X, y).theta_, theirs.params, rtol=1e-7, atol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3, 4])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("l1_ratio", [0.0, 0.4, 1.0])
def test_each_penalty_and_class_mode(l1_ratio, fit_intercept, n_classes):
    X, y = correlated(300, 8, n_classes)
    weight = np.random.default_rng(0).uniform(0.5, 2, 300)
    params = {"C": 0.05, "l1_ratio": l1_ratio, "fit_intercept": fit_intercept}
    ours = LogisticRegression("elasticnet", **params).fit(X, y, weight)
    theirs = sklearn_optimum(X, y, weight, **params)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)
    if l1_ratio == 1 and n_classes == 4:  # the optimum is not unique, but its penalty is
        assert np.abs(ours.coef_).sum() == pytest.approx(np.abs(theirs.coef_).sum(), abs=1e-5)
    else:
        np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
        np.testing.assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)


def test_one_vs_rest():
    X, y = correlated(400, 5, 4)
    theirs = OneVsRestClassifier(sklearn_optimum(X, y)).fit(X, y)
    ours = LogisticRegression(multi_class="ovr").fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)


def test_unix_time_loses_no_digits():
    X, y = correlated(3000, 3)
    X[:, 0] = np.round(X[:, 0] * 1000)
    shifted = X + np.array([1.76e12, 0, 0])
    np.testing.assert_allclose(
        LogisticRegression().fit(shifted, y).coef_, sklearn_optimum(X, y).coef_, rtol=1e-6
    )


def with_levels(n_rows, sizes, n_classes, seed):
    """Skewed level columns, as codes and as the sparse one-hot matrix."""
    random = np.random.default_rng(seed)
    dense = random.standard_normal((n_rows, 3)) * random.lognormal(0, 2, 3)
    codes = np.array([(size * random.random(n_rows) ** 2).astype(np.int32) for size in sizes])
    parts = [sparse.eye(size, format="csr")[column] for size, column in zip(sizes, codes, strict=True)]
    X = sparse.hstack([np.ones((n_rows, 1)), dense, *parts], format="csr")
    truth = random.normal(0, 0.5, (X.shape[1], n_classes))
    truth[1:4] /= dense.std(axis=0)[:, None]
    y = (X @ truth + random.gumbel(size=(n_rows, n_classes))).argmax(axis=1)
    return Dataset(MemoryRows(Block(dense, codes, y)), Layout(3, tuple(sizes)), n_classes), X, y


def assert_optimal(data, X, y, method):
    """The Karush-Kuhn-Tucker conditions, each gradient in units of its own standard deviation."""
    result = fit(data, method)
    theta, scores = result.theta, X @ result.theta.T
    shares = expit(scores) if len(theta) == 1 else softmax(scores, axis=1)
    residuals = shares - np.eye(data.n_classes)[y][:, -len(theta) :]
    strength = np.r_[0, np.full(X.shape[1] - 1, 1 / method.C)]
    gradient = (X.T @ residuals).T + (1 - method.l1_share) * strength * theta
    l1 = method.l1_share * strength
    unmet = np.where(
        np.abs(theta) < 1e-12, np.maximum(np.abs(gradient) - l1, 0), gradient + l1 * np.sign(theta)
    )
    spread = np.sqrt(np.asarray(X.power(2).sum(axis=0)).ravel() + 1)
    assert result.converged
    assert np.abs(unmet / spread).max() < 1e-5
    return theta


@pytest.mark.parametrize("seed", range(40))
def test_random_problems_with_levels_are_solved(seed):
    random = np.random.default_rng(seed)
    sizes = random.integers(2, 30, random.integers(1, 5)).tolist()
    data, X, y = with_levels(int(random.choice([150, 2000])), sizes, int(random.choice([2, 2, 3, 4])), seed)
    penalty = ["l2", "l1", "elasticnet"][seed % 3]
    method = Method(penalty, 10 ** random.uniform(-2, 2), 0.5 if penalty == "elasticnet" else None)
    theta = assert_optimal(data, X, y, method)
    if penalty == "l1":
        assert all(np.abs(np.median(theta[:, s], axis=1)).max() < 1e-9 for s in data.layout.level_spans)


def test_weak_penalty_on_many_rows_with_rare_levels():
    assert_optimal(*with_levels(300_000, [3, 40, 400], 2, 0), Method(C=100))


@pytest.mark.parametrize(("penalty", "n_classes"), [("l2", 2), ("l1", 2), ("elasticnet", 2), ("l2", 3)])
def test_designs_too_wide_for_a_hessian(penalty, n_classes):
    method = Method(penalty, l1_ratio=0.5 if penalty == "elasticnet" else None)
    assert_optimal(*with_levels(15_000, [5, 3000], n_classes, 0), method)


def test_result_does_not_depend_on_the_threads(monkeypatch):
    X, y = correlated(150_000, 12)
    threaded = LogisticRegression().fit(X, y).theta_
    with ThreadPoolExecutor(1) as alone:
        monkeypatch.setattr(pools, "pool", lambda _: alone)
        np.testing.assert_array_equal(LogisticRegression().fit(X, y).theta_, threaded)


def test_l1_on_columns_far_from_zero_with_no_intercept():
    X, y = correlated(2000, 5)
    lasso, ridge = (
        LogisticRegression(penalty, fit_intercept=False).fit(X + 1e5, y) for penalty in ("l1", "l2")
    )
    assert lasso.loss_curve_[-1] == pytest.approx(ridge.loss_curve_[-1], rel=2e-3)


@pytest.mark.parametrize("seed", range(10))
def test_l1_finds_the_signal_between_nearly_equal_columns(seed):
    X, y = correlated(2000, 6, seed=seed)
    nearly_equal = X[:, :1] + 1e-4 * X
    lasso = LogisticRegression("l1", C=1e5).fit(nearly_equal, y)
    assert lasso.loss_curve_[-1] == pytest.approx(
        LogisticRegression(None).fit(X, y).loss_curve_[-1], rel=2e-3
    )
