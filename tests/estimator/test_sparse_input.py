"""SciPy's sparse matrices and arrays give what the same numbers give when dense."""

import tracemalloc

import numpy as np
import pytest
from made_data import correlated
from scipy import sparse

from logitd import LogisticRegression
from logitd.common.errors import InvalidInput

X, y = correlated(200, 6, 3)
X = (4 * X).round() * (X > 0.3)
X[:, 2], X[:, 4] = 0, 7


def assert_as_dense(given, weight=None, **params):
    ours, twin = (LogisticRegression(**params).fit(each, y, weight) for each in (given, X))
    np.testing.assert_allclose(ours.theta_, twin.theta_, atol=2e-5)
    np.testing.assert_allclose(ours.predict_proba(given), ours.predict_proba(X), atol=1e-12)
    assert ours.score(given, y) == twin.score(given, y)


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
@pytest.mark.parametrize("kind", ["matrix", "array"])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
def test_every_format(form, kind):
    assert_as_dense(getattr(sparse, f"{form}_{kind}")(X.astype(np.int8 if kind == "array" else np.float32)))


def test_duplicate_and_unsorted_entries_add_up_and_stay_as_they_were():
    halves = sparse.csr_array(np.hstack([X, X]) / 2)
    given = sparse.csr_array((halves.data, halves.indices % 6, halves.indptr), X.shape)
    assert_as_dense(given)
    np.testing.assert_array_equal(given.indices, halves.indices % 6)


@pytest.mark.parametrize(
    "params", [{}, {"fit_intercept": False}, {"C": "auto"}, {"l1_ratio": 0.5, "class_weight": "balanced"}]
)
def test_standardize_has_the_dense_optimum(params):
    assert_as_dense(sparse.csr_array(X), np.arange(200) % 3, standardize=True, **params)


def test_a_warm_start_is_in_the_columns_own_units():
    model = LogisticRegression(standardize=True, warm_start=True).fit(sparse.csr_array(X), y)
    assert model.fit(sparse.csr_array(X), y).n_iter_ <= 2


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_value_that_is_not_finite_is_located(value, standardize):
    spoiled = X.copy()
    spoiled[17, 0] = value
    model = LogisticRegression(standardize=standardize).fit(X, y)
    for call in (model.predict, lambda given: model.fit(given, y)):
        with pytest.raises(InvalidInput, match=r"X\[17, 0\]"):
            call(sparse.coo_array(spoiled))


def test_a_matrix_with_no_entries():
    model = LogisticRegression().fit(sparse.csr_array((200, 3000)), y)
    assert not model.coef_.any()
    np.testing.assert_allclose(model.predict_proba(sparse.csr_array((1, 3000)))[0], np.bincount(y) / 200)


def test_it_is_never_made_dense():
    wide = sparse.random_array((2000, 20_000), density=5e-4, rng=0)  # 305 MB if it were
    tracemalloc.start()
    LogisticRegression().fit(wide, np.arange(2000) % 2).predict(wide)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * 2**20
