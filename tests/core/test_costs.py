"""The solver takes the Hessian as a matrix only where that is cheaper, and reaches the same optimum either way."""

import numpy as np
import pandas as pd
import pytest
from made_data import correlated, sklearn_optimum
from scipy import sparse
from scipy.special import expit
from trained import train

from logitd.core.data.design import Layout
from logitd.core.data.rows import Block, MemoryRows
from logitd.core.elimination import is_diagonal_at
from logitd.core.fit import fit
from logitd.core.method import Method
from logitd.core.problem import Dataset
from logitd.core.solvers import newton
from logitd.core.solvers.steps import cholesky_solver


def with_levels(n_levels, n_rows=4000):
    """The rows as the solver takes them, and as a sparse matrix with its classes."""
    (dense, y), random = correlated(n_rows, 3), np.random.default_rng(0)
    codes = random.permutation(n_rows).astype(np.int32) % n_levels
    data = Dataset(MemoryRows(Block(dense, codes[None], y)), Layout(3, (n_levels,)), 2)
    return data, sparse.hstack([dense, sparse.eye(n_levels, format="csr")[codes]], "csr"), y


@pytest.fixture
def hessians(monkeypatch):
    """Grows by one for each matrix that the solver factorises."""
    made, build = [], newton.MatrixCurvature.__init__
    monkeypatch.setattr(newton.MatrixCurvature, "__init__", lambda *args: made.append(build(*args)))
    return made


@pytest.mark.parametrize(("n_levels", "takes_matrix"), [(20, True), (900, False)])
def test_many_levels_need_no_matrix(hessians, n_levels, takes_matrix):
    data, X, y = with_levels(n_levels)
    theta = fit(data, Method()).theta[0]
    assert bool(hessians) == takes_matrix
    np.testing.assert_allclose(theta[1:], sklearn_optimum(X, y).coef_[0], atol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("penalty", ["l2", "none"])
def test_eliminating_the_widest_levels_leaves_the_step_unchanged(n_classes, penalty):
    data, random = with_levels(120, 12_000)[0], np.random.default_rng(1)
    block = data.rows.block
    codes = np.vstack([random.integers(0, 5, 12_000), block.codes]).astype(np.int32)
    rows = MemoryRows(Block(block.dense, codes, random.integers(0, n_classes, 12_000)))
    result = fit(
        Dataset(rows, Layout(3, (5, 120)), n_classes, references=(4, 20) if penalty == "none" else ()),
        Method(penalty=penalty),
    )
    objective, x = result.objectives[0], result.solutions[0].x
    information, b = objective.information(x), random.normal(size=len(x))
    assert is_diagonal_at(information, objective.widest_levels())
    step = newton.MatrixCurvature(objective, information).solve(b)
    np.testing.assert_allclose(information @ step + objective.penalty.l2 * step, b, atol=1e-8)


def test_levels_that_are_tied_together_are_not_eliminated():
    root = np.random.default_rng(0).normal(size=(300, 120))
    matrix, b = root.T @ root, root[0]
    np.testing.assert_allclose(
        cholesky_solver(matrix, levels=np.arange(10, 120))(b), np.linalg.solve(matrix, b)
    )


def test_the_lasso_of_many_levels_is_optimal_without_a_matrix(hessians):
    data, X, y = with_levels(900)
    theta = fit(data, Method(penalty="l1")).theta[0]
    slopes, is_active = X.T @ (y - expit(theta[0] + X @ theta[1:])), theta[1:] != 0
    assert not hessians
    assert np.abs(slopes).max() < 1 + 1e-5
    np.testing.assert_allclose(slopes[is_active], np.sign(theta[1:][is_active]), atol=1e-5)


def test_the_matrix_takes_over_once_products_have_cost_as_much(hessians, monkeypatch):
    data = with_levels(900)[0]
    expected = fit(data, Method()).theta
    monkeypatch.setattr(newton, "product_budget", lambda *_: 5.0)
    np.testing.assert_allclose(fit(data, Method()).theta, expected, atol=1e-6)
    assert hessians


def test_a_table_has_its_errors_though_the_fit_had_no_matrix(hessians):
    data, X, y = with_levels(900)
    block = data.rows.block
    frame = pd.DataFrame(block.dense).add_prefix("x").assign(shop=block.codes[0], y=y)
    summary = train(frame, categorical="shop", standardize=False, test_size=0)
    assert not hessians
    X, shares = (
        sparse.hstack([np.ones((len(y), 1)), X]).toarray(),
        summary.saved.predict_proba(frame.drop(columns="y")),
    )
    hessian = (X.T * np.prod(shares, axis=1)) @ X + np.diag(np.arange(X.shape[1]) > 0)
    errors = [term["std_error"] for term in summary.saved.coefficients()["terms"]]
    np.testing.assert_allclose(errors[:4], np.sqrt(np.linalg.inv(hessian).diagonal()[:4]), rtol=1e-6)
