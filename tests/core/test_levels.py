"""Columns of levels are worked on in groups, whose size depends on the rows. The one-hot matrix is the judge."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from logitd.core.data.design import Design, Layout, Scaling
from logitd.core.data.levels import level_groups
from logitd.core.data.rows import Block, MemoryRows
from logitd.core.fit import fit
from logitd.core.method import Method
from logitd.core.objective import Objective
from logitd.core.problem import Dataset


def make(random, n_rows, n_dense, sizes, n_classes=2):
    """A block, and its one-hot matrix without the intercept."""
    dense = random.normal(size=(n_rows, n_dense))
    codes = np.array([size * random.random(n_rows) ** 2 for size in sizes], np.int32)
    marks = [sparse.eye(size, format="csr")[each] for size, each in zip(sizes, codes, strict=True)]
    X = sparse.hstack([sparse.csr_matrix(dense), *marks], "csr")
    scores = X @ random.normal(0, 0.3, (X.shape[1], n_classes))
    return Block(dense, codes, (scores + random.gumbel(size=scores.shape)).argmax(axis=1)), X


@pytest.mark.parametrize("n_rows", [1, 40, 700, 20_000])
@pytest.mark.parametrize("seed", range(6))
def test_products_are_those_of_the_one_hot_matrix(seed, n_rows):
    random = np.random.default_rng(seed)
    sizes, n_dense = tuple(random.choice([1, 2, 2, 3, 4, 5, 9, 30, 200], 9).tolist()), [0, 3, 40][seed % 3]
    block, X = make(random, n_rows, n_dense, sizes)
    X = sparse.hstack([np.ones((n_rows, 1)), X], "csr")
    design = Design(Layout(n_dense, sizes), Scaling(np.zeros(n_dense), np.ones(n_dense)))
    theta, weights = random.normal(size=(2, X.shape[1])), random.random((2, n_rows))
    codes = block.codes.copy()
    np.testing.assert_allclose(design.forward(block, theta), theta @ X.T, atol=1e-10)
    np.testing.assert_allclose(design.backward(block, weights), weights @ X, atol=1e-9)
    for gram, weight in zip(design.gram(block, weights), weights, strict=True):
        expected = (X.T @ sparse.diags(weight) @ X).toarray()
        np.testing.assert_allclose(gram, expected, atol=1e-9)
        assert not gram[expected == 0].any()
    np.testing.assert_array_equal(block.codes, codes)


def test_columns_of_one_level_make_no_endless_group():
    block, X = make(np.random.default_rng(0), 500, 1, (1,) * 100)
    design = Design(Layout(1, (1,) * 100), Scaling(np.zeros(1), np.ones(1)))
    np.testing.assert_allclose(design.backward(block, np.ones((1, 500)))[0, 1:], np.ones(500) @ X)


def test_neighbours_are_grouped_while_their_table_stays_small():
    groups = level_groups((2, 3, 4, 1000, 5, 20, 7), 1, 128)
    assert [group.sizes for group in groups] == [(2, 3, 4), (1000,), (5, 20), (7,)]


@pytest.mark.parametrize("n_classes", [2, 3])
def test_more_columns_of_levels_take_no_more_products(monkeypatch, n_classes):
    """Each column's levels add up to the intercept, which alone would cost about ten products more."""
    sizes, products, times = (3000, 3, 4, 5, 12, 2), [], Objective.hessian_times
    block, X = make(np.random.default_rng(0), 20_000, 3, sizes, n_classes)
    monkeypatch.setattr(Objective, "hessian_times", lambda *args: products.append(1) or times(*args))
    theta = fit(Dataset(MemoryRows(block), Layout(3, sizes), n_classes), Method()).theta
    assert 0 < len(products) < 40
    expected = LogisticRegression(solver="newton-cg", tol=1e-12).fit(X, block.y).coef_
    np.testing.assert_allclose(theta[:, 1:], expected, atol=1e-6)
