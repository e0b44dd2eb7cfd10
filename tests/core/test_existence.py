"""Without a penalty: separation, collinearity, and Firth's remedy."""

import numpy as np
import pytest
import statsmodels.api as sm
from awkward_problems import separating_gain
from firthmodels import FirthLogisticRegression
from made_data import correlated

from logitd import LogisticRegression
from logitd.common.errors import InvalidInput


def is_separable(X, y):
    return separating_gain(np.column_stack([np.ones(len(y)), X]), y) > 1e-6


@pytest.mark.filterwarnings("ignore:Held at zero")
@pytest.mark.parametrize("n_classes", [2, 3])
def test_separation_is_found_exactly_when_linear_programming_finds_it(n_classes):
    verdicts = []
    for seed in range(150):
        random = np.random.default_rng(seed)
        X = random.standard_normal((int(random.integers(15, 60)), 3))
        X = [X, X.round(), np.column_stack([X[:, 0] > 1, X[:, 1:]])][seed % 3]  # ties make it quasi-complete
        y = (X @ random.normal(0, 2, (3, n_classes)) + random.gumbel(size=(len(X), n_classes))).argmax(axis=1)
        y[:n_classes] = range(n_classes) if len(set(y)) < n_classes else y[:n_classes]
        try:
            converged = LogisticRegression(None, tol=1e-14).fit(X, y).converged_
        except InvalidInput as error:
            converged = error.code != "separation"
        assert converged != is_separable(X, y), seed
        verdicts.append(converged)
    assert 30 < sum(verdicts) < 120


@pytest.mark.parametrize("seed", [3352, 3497, 7833])
def test_separation_is_found_among_other_directions_without_curvature(seed):
    random = np.random.default_rng(seed)
    n_rows, n_columns = random.choice([12, 30, 100, 500]), random.choice([1, 2, 5, 8])
    random.choice(3)
    X = random.normal(size=(n_rows, n_columns))
    random.choice(4)
    X[:, ::2] = X[:, ::2] > 1.2
    scores = X @ random.normal(size=(n_columns, 3)) * random.choice([0.5, 2, 10])
    y = (scores + random.gumbel(size=(n_rows, 3))).argmax(axis=1)
    assert is_separable(X, y)
    with pytest.raises(InvalidInput, match="separated"):
        LogisticRegression(None, tol=1e-14).fit(X, y)


@pytest.mark.parametrize("solver", ["newton", "gd"])
def test_only_the_separating_column_is_named(solver):
    X, _ = correlated(200, 5)
    with pytest.raises(InvalidInput, match=r"by 'X\[:, 3\]', so"):
        LogisticRegression(None, solver=solver).fit(X, X[:, 3] > 0.2)


@pytest.mark.parametrize(("usual", "rare"), [(1, 0), (0, 1), (5e4, 5e4 + 1)])
@pytest.mark.parametrize(("n_classes", "offset"), [(2, 0), (2, -8), (3, -6)])
def test_a_few_separated_rows_among_many_are_found(n_classes, offset, usual, rare):
    X, y = correlated(50_000, 5, n_classes, offset=offset)  # enough to start from a sample
    X[:, 2] = usual
    X[np.flatnonzero(y == 1)[:3], 2] = rare
    with pytest.raises(InvalidInput, match=r"by 'X\[:, 2\]', so"):
        LogisticRegression(None).fit(X, y)


@pytest.mark.parametrize("overlap", [1e-1, 1e-3, 1e-5])
def test_data_that_merely_come_close_get_their_fit(overlap):
    x = np.r_[np.linspace(-5, -0.5, 50), overlap, np.linspace(0.5, 5, 50), -overlap][:, None]
    y = np.repeat([0, 1], 51)
    theirs = sm.Logit(y, sm.add_constant(x)).fit(disp=False, maxiter=200, tol=1e-12)
    np.testing.assert_allclose(LogisticRegression(None).fit(x, y).theta_, theirs.params, rtol=1e-5, atol=1e-6)


def test_collinear_columns_are_named_and_repeats_dropped():
    X, y = correlated(300, 4)
    with pytest.raises(InvalidInput, match=r"^'X\[:, 0\]', 'X\[:, 2\]', 'X\[:, 4\]' are collinear"):
        LogisticRegression(None).fit(np.column_stack([X, X[:, 0] - 3 * X[:, 2]]), y)
    with pytest.raises(InvalidInput, match="collinear"):
        LogisticRegression(None).fit(np.column_stack([X, 1.8 * X[:, 1] + 32]), y)
    with pytest.warns(UserWarning, match=r"X\[:, 4\], X\[:, 5\]"):
        model = LogisticRegression(None).fit(np.column_stack([X, X[:, 1], np.full(300, 0.1)]), y)
    np.testing.assert_allclose(model.theta_, [*LogisticRegression(None).fit(X, y).theta_, 0, 0], atol=1e-7)


def test_firth_adds_a_half_to_each_cell_of_a_two_by_two_table():
    model = LogisticRegression("firth").fit([[0], [0], [1], [1]], [0, 1, 0, 1], [7, 3, 0, 5])
    np.testing.assert_allclose(model.theta_, [np.log(3.5 / 7.5), np.log(5.5 / 0.5 * 7.5 / 3.5)], atol=1e-6)


@pytest.mark.parametrize("separated", [False, True])
def test_firth_matches_firthmodels(separated):
    X, y = correlated(80, 3)
    y = (X[:, 0] > 0).astype(int) if separated else y
    theirs = FirthLogisticRegression(max_iter=2000, gtol=1e-7, xtol=1e-6).fit(X, y)
    ours = LogisticRegression("firth").fit(X, y)
    np.testing.assert_allclose(ours.theta_, np.r_[theirs.intercept_, theirs.coef_], atol=1e-5)
