"""Far values, heavy tails, huge weights and columns that are constant but for rounding."""

import pickle
from dataclasses import replace
from functools import cache

import cloudpickle
import numpy as np
import pytest
import statsmodels.api as sm
from awkward_problems import imbalance, is_separable, make_problem
from made_data import correlated, sklearn_optimum
from sklearn.preprocessing import StandardScaler

from logitd import LogisticRegression
from logitd.common.errors import InvalidInput
from logitd.core.data.parts import MemoryParts, PartRows
from logitd.core.failures import Separation
from logitd.core.fit import fit

# The later seeds have Firth fits with rows of high leverage, and a few rows that far outweigh the others.
SEEDS = [*range(50), 79, 101, 118, 149, 259, 288, 359, 410, 458, 572]


@pytest.mark.parametrize("seed", SEEDS)
def test_awkward_problems_are_solved_or_truly_separated(seed):
    problem = make_problem(seed)
    method = replace(problem.method, tol=1e-14 if seed % 2 else None)
    if method.penalty == "none" and is_separable(problem):
        with pytest.raises(Separation):
            fit(problem.data, method)
        return
    result = fit(problem.data, method)
    assert result.converged, problem.about
    assert imbalance(problem, result.theta) < 1e-4, problem.about


class RemoteParts(MemoryParts):
    """As on a cluster: work is pickled on its way to the parts, which cannot be."""

    def sum(self, work):
        return super().sum(pickle.loads(cloudpickle.dumps(work)))

    def __reduce__(self):
        raise TypeError("The parts stay where they are.")


@pytest.mark.parametrize("seed", [49, 88, 193, 458])
def test_the_work_on_far_and_heavy_rows_can_travel(seed):
    problem = make_problem(seed)
    rows = PartRows(RemoteParts([problem.data.rows.block]), lambda block: block, len(problem.y))
    remote = fit(replace(problem.data, rows=rows), problem.method)
    np.testing.assert_array_equal(remote.theta, fit(problem.data, problem.method).theta)


@pytest.mark.parametrize("seed", [0, 1, 4])
def test_the_check_refuses_a_point_beside_the_optimum(seed):
    problem = make_problem(seed)
    assert imbalance(problem, 0.9 * fit(problem.data, problem.method).theta) > 1e-3


@cache
def optima_without_the_first_row(n_rows):
    """With no penalty, with no penalty and no first column, and with L2."""
    X, y = (values[1:] for values in correlated(n_rows, 3))
    plain = (sm.Logit(y, sm.add_constant(A)).fit(disp=False, tol=1e-12).params for A in (X, X[:, 1:]))
    return *plain, sklearn_optimum(X, y).coef_


@pytest.mark.parametrize("n_rows", [300, 60_000])
@pytest.mark.parametrize("columns", [[0], [0, 1, 2]])
@pytest.mark.parametrize("far", [1e6, 999_999_999, 1e15, 9.97e36])
def test_a_far_row_that_the_others_predict_changes_nothing(far, columns, n_rows):
    X, y = correlated(n_rows, 3)
    rest, _, penalised = optima_without_the_first_row(n_rows)
    X[0, columns] = far
    y[0] = X[0] @ rest[1:] > 0
    np.testing.assert_allclose(LogisticRegression(None).fit(X, y).theta_, rest, atol=1e-6)
    np.testing.assert_allclose(LogisticRegression().fit(X, y).coef_, penalised, atol=1e-6)


@pytest.mark.parametrize("n_rows", [300, 60_000])
@pytest.mark.parametrize("far", [999_999_999, 1e15, 9.97e36])
def test_a_far_value_against_the_others_cancels_its_column(far, n_rows):
    X, y = correlated(n_rows, 3)
    rest, without, _ = optima_without_the_first_row(n_rows)
    X[0, 0], y[0] = far, rest[1] < 0
    np.testing.assert_allclose(LogisticRegression(None).fit(X, y).theta_, np.insert(without, 1, 0), atol=1e-5)


@pytest.mark.parametrize("weight", [1, 1e9])
@pytest.mark.parametrize("far_column", [0, 3])
@pytest.mark.parametrize("ties", [False, True])
def test_true_separation_is_found_beside_a_far_value(ties, far_column, weight):
    X, y = correlated(400, 4)
    X[:, 3] = y * (np.arange(400) % 20 == 0) if ties else np.abs(X[:, 3]) * (2 * y - 1)
    X[y.argmax(), far_column] = 999_999_999
    with pytest.raises(InvalidInput, match=r"separated.* by 'X\[:, 3\]', so"):
        LogisticRegression(None).fit(X, y, np.where(np.arange(400) % 50 == 7, weight, 1))


@pytest.mark.filterwarnings("ignore:Held at zero")
@pytest.mark.parametrize("value", [0.3, -1234567.89, 3e20])
@pytest.mark.parametrize(
    "params",
    [
        {"standardize": True},
        {"standardize": True, "penalty": "l1"},
        {"standardize": True, "solver": "gd", "learning_rate": 1.0},
        {"standardize": True, "penalty": None},
        {"penalty": None},
        {"penalty": "firth"},
    ],
)
def test_a_column_that_is_constant_but_for_rounding_is_a_constant(params, value):
    X, y = correlated(300, 2)
    column = np.where(y, value, np.nextafter(value, np.inf))  # its rounding even gives the target away
    ours = LogisticRegression(**params).fit(np.column_stack([X, column]), y)
    np.testing.assert_allclose(ours.theta_[:3], LogisticRegression(**params).fit(X, y).theta_, atol=1e-6)
    assert abs(ours.theta_[3] * value) < 1e-9


@pytest.mark.parametrize("penalty", ["l2", None])
@pytest.mark.parametrize(("origin", "unit"), [(1.76e9, 1), (1.76e12, 1), (1, 2.0**-36), (0, 1e-30)])
def test_a_small_real_spread_still_counts(origin, unit, penalty):
    X, y = correlated(300, 2)
    X = X.round()
    theirs = sklearn_optimum(StandardScaler().fit_transform(X), y, C=1 if penalty else 1e15)
    ours = LogisticRegression(penalty, standardize=True).fit(origin + unit * X, y)
    np.testing.assert_allclose(ours.coef_ * unit * X.std(axis=0), theirs.coef_, rtol=1e-5)
