"""Sparse terms give the answers of their dense twins, and of scikit-learn."""

import os
import tracemalloc
from dataclasses import replace
from functools import reduce
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
from awkward_problems import imbalance, make_problem
from made_data import sklearn_optimum
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.datasets import load_svmlight_file
from sklearn.preprocessing import normalize

from logitd.core.cross_validation import cross_validate, fold_thetas, tune_quickly
from logitd.core.data import rows as rows_module
from logitd.core.data.design import Layout, moments
from logitd.core.data.parts import MemoryParts, PartRows
from logitd.core.data.rows import Block, MemoryRows, add_sums
from logitd.core.data.sparse import Sparse
from logitd.core.failures import Collinearity, Separation
from logitd.core.fit import fit
from logitd.core.inference.covariance import uncertainty
from logitd.core.inference.sandwich import Clusters, spread_of_rows
from logitd.core.method import Method
from logitd.core.problem import Dataset, free_terms, make_design, make_objectives
from logitd.core.solvers.steps import ProductCurvature


def compressed(X):
    X = sparse.csr_array(X)
    return Sparse(X.indptr, X.indices, X.data)


def dataset(X, y, dense=None, codes=None, weight=None):
    """With X as its sparse part."""
    dense = np.empty((len(y), 0)) if dense is None else dense
    codes = np.empty((0, len(y)), int) if codes is None else codes
    block = Block(dense, codes, y, weight, np.arange(len(y)) % 5, sparse=compressed(X))
    layout = Layout(dense.shape[1], tuple(int(c.max()) + 1 for c in codes), X.shape[1])
    return Dataset(MemoryRows(block), layout, int(y.max()) + 1)


def twins(n_classes=2, mixed=True, change=lambda X, y: None):
    """The same rows with a sparse part and with none. Some rows are empty, and two columns are unused."""
    random = np.random.default_rng(n_classes)
    X = random.normal(1, 1, (300, 7)) * (random.random((300, 7)) < 0.3)
    X[:, [2, 6]] = X[[0, 7, -1]] = 0
    y = (X @ random.normal(0, 0.4, (7, n_classes)) + random.gumbel(size=(300, n_classes))).argmax(axis=1)
    change(X, y)
    dense, codes = random.normal(3, 2, (300, 2 * mixed)), random.integers(0, 3, (int(mixed), 300))
    data = dataset(X, y, dense, codes, random.uniform(0.5, 2, 300))
    columns = np.hstack([dense, *(np.eye(3)[c] for c in codes), X])
    block = data.rows.block._replace(dense=columns, codes=codes[:0], sparse=None)
    return data, Dataset(MemoryRows(block), Layout(columns.shape[1]), n_classes)


def words(n_rows, n_columns, n_classes=2, signal=8.0, length=12):
    """Like texts: a few terms are common, most are rare, and rows have length 1."""
    random = np.random.default_rng(0)
    places = np.arange(n_rows).repeat(length), (n_columns * random.random(n_rows * length) ** 3).astype(int)
    X = normalize(sparse.csr_array((np.ones(n_rows * length), places), (n_rows, n_columns)))
    scores = X @ random.normal(0, signal, (n_columns, n_classes))
    return X, (scores + random.gumbel(size=scores.shape)).argmax(axis=1)


def objective_of(data, method):
    return make_objectives(data, method, make_design(data, method, data.rows), free_terms(data, method))[0]


@pytest.mark.parametrize(("n_rows", "n_columns"), [(1, 5), (40, 6), (3000, 300)])
@pytest.mark.parametrize("n_outputs", [1, 4, 9])
def test_products(n_rows, n_columns, n_outputs):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, n_columns)) * (random.random((n_rows, n_columns)) < 7 / n_columns)
    X[1::9] = X[:, -1] = 0
    theta, by_row = random.normal(size=(n_outputs, n_columns)), random.random((n_outputs, n_rows))
    for matrix in (X, 0 * X):
        rows = compressed(matrix)
        np.testing.assert_allclose(rows.times(theta), theta @ matrix.T, atol=1e-10)
        np.testing.assert_allclose(rows.summed(by_row, n_columns), by_row @ matrix, atol=1e-10)
        np.testing.assert_allclose(rows.gram(by_row[0], n_columns), matrix.T * by_row[0] @ matrix, atol=1e-10)


@pytest.mark.parametrize(("n_classes", "penalty"), [(2, "l2"), (3, "l2"), (2, "firth")])
def test_derivatives_against_finite_differences(n_classes, penalty):
    objective = objective_of(replace(twins(n_classes)[0], references=(3, 8, 12)), Method(penalty))
    x = np.random.default_rng(0).normal(0, 0.3, objective.n_free)
    pairs = [(objective.evaluate(x + step), objective.evaluate(x - step)) for step in 1e-5 * np.eye(len(x))]
    gradient, hessian = (np.array([(up[i] - down[i]) / 2e-5 for up, down in pairs]) for i in (0, 1))
    np.testing.assert_allclose(objective.evaluate(x)[1], gradient, atol=1e-6)
    if penalty == "l2":
        np.testing.assert_allclose(
            objective.information(x) + np.diag(objective.penalty.l2), hessian, atol=1e-6
        )
        np.testing.assert_allclose(
            ProductCurvature(objective, x, 0.1).diagonal(), hessian.diagonal(), atol=1e-6
        )
        np.testing.assert_allclose(objective.hessian_times(x, x), hessian @ x, atol=1e-6)


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize(
    ("n_classes", "method"),
    [
        (2, Method()),
        (3, Method(fit_intercept=False)),
        (3, Method(multi_class="ovr")),
        (2, Method("l1", 0.1)),
        (3, Method("elasticnet", 0.1, 0.5)),
        (2, Method("none")),
        (3, Method("none")),
        (2, Method("firth")),
        (2, Method(solver="gd", max_iter=20)),
        (3, Method("l1", solver="sgd", max_iter=3)),
    ],
)
def test_fits_equal_their_dense_twins(n_classes, method, mixed):
    references = (3,) if mixed and (not method.shrinks or method.l1_share) else ()
    if mixed and method.l1_share == 1:  # where levels are placed is another test's matter
        method = replace(method, penalty="elasticnet", l1_ratio=0.9)
    ours, twin = (fit(replace(data, references=references), method) for data in twins(n_classes, mixed))
    np.testing.assert_allclose(ours.theta, twin.theta, atol=2e-6)
    assert (ours.converged, list(ours.repeats)) == (twin.converged, list(twin.repeats))


@pytest.mark.parametrize(("n_classes", "penalty"), [(2, "none"), (3, "l2")])
def test_errors_and_sandwiches_equal_their_dense_twins(n_classes, penalty):
    def errors(data):
        clustered = Clusters(
            MemoryParts([data.rows.block]), lambda block: (block, np.arange(300) % 40)
        ).spread
        result, baselines = fit(replace(data, references=(3,)), Method(penalty)), np.full(13, -1)
        return [uncertainty(result, baselines, s).std_errors for s in (None, spread_of_rows, clustered)]

    np.testing.assert_allclose(*map(errors, twins(n_classes)), atol=1e-6)


def test_folds_equal_their_dense_twins():
    ours, twin = twins()
    np.testing.assert_allclose(
        *(cross_validate(d, Method(), [0.01, 1]).losses for d in (ours, twin)), rtol=1e-3
    )
    np.testing.assert_allclose(
        *(fold_thetas(d, Method(), np.zeros((1, 13))) for d in (ours, twin)), atol=1e-4
    )


@pytest.mark.parametrize("scale", [1e-5, 1, 1e6])
def test_repeats_collinearity_and_separation_are_named(scale):
    def fit_with(column):
        def change(X, y):
            X[:, 6] = column(X, y)
            X *= scale

        return fit(twins(mixed=False, change=change)[0], Method("none"))

    repeated = fit_with(lambda X, y: X[:, 0])
    assert repeated.repeats == {3: None, 7: 1}
    plain = fit(twins(mixed=False)[1], Method("none")).theta
    np.testing.assert_allclose(repeated.theta * np.r_[1, [scale] * 7], plain, atol=1e-5)
    assert fit_with(lambda X, y: 0.3).repeats == {3: None, 7: 0}
    with pytest.raises(Collinearity) as collinear:
        fit_with(lambda X, y: X[:, 0] + X[:, 1])
    with pytest.raises(Separation) as quasi:
        fit_with(lambda X, y: y * (X[:, 0] > 1))
    with pytest.raises(Separation) as complete:
        fit_with(lambda X, y: y)
    assert (collinear.value.terms, quasi.value.terms, complete.value.terms) == ([1, 2, 7], [7], [7])


def assert_optimal(data, X, y, method):
    """The Karush-Kuhn-Tucker conditions, each gradient in units of its column's length."""
    result, block = fit(data, method), data.rows.block
    X = sparse.hstack([np.ones((len(y), 1)), block.dense, *(np.eye(c.max() + 1)[c] for c in block.codes), X])
    theta, scores = result.theta, X @ result.theta.T
    shares = expit(scores) if len(theta) == 1 or method.multi_class == "ovr" else softmax(scores, axis=1)
    residuals = block.weighted((shares - np.eye(data.n_classes)[y][:, -len(theta) :]).T)
    strength = np.r_[0, np.full(X.shape[1] - 1, 1 / method.C)]
    gradient, l1 = residuals @ X + (1 - method.l1_share) * strength * theta, method.l1_share * strength
    unmet = np.where(abs(theta) < 1e-12, np.maximum(abs(gradient) - l1, 0), gradient + l1 * np.sign(theta))
    unmet[:, 0] *= method.fit_intercept
    assert result.converged
    assert np.abs(unmet / np.sqrt(np.ravel(X.power(2).sum(axis=0)) + 1)).max() < 1e-5


@pytest.mark.parametrize("kind", ["alone", "mixed", "unscaled"])
@pytest.mark.parametrize(
    ("n_columns", "n_classes", "method"),
    [
        (3000, 2, Method()),
        (1000, 2, Method(C=1000, fit_intercept=False)),
        (400, 8, Method(C=10)),
        (1000, 3, Method(multi_class="ovr")),
        (3000, 2, Method("l1")),
        (1000, 3, Method("elasticnet", 1, 0.5)),
    ],
)
def test_wide_fits_are_optimal(n_columns, n_classes, method, kind):
    X, y = words(600, n_columns, n_classes)
    random, others = np.random.default_rng(1), ()
    if kind == "mixed":
        others = (
            random.normal(50, 9, (600, 2)),
            random.integers(0, 4, (1, 600)),
            random.integers(0, 3, 600) * 1.0,
        )
    if kind == "unscaled":
        X = X @ sparse.diags_array(np.r_[1e5, 1e3, 1e-4, np.ones(n_columns - 3)])
    assert_optimal(dataset(X, y, *others), X, y, method)


@pytest.mark.parametrize("n_unused", [0, 3000])
@pytest.mark.parametrize("seed", [110, 140, 1460])
def test_far_values_among_sparse_terms(seed, n_unused):
    problem = make_problem(seed, (60, 300))  # L2, three or five classes, and cells of 1e9 or 1e12
    X = sparse.hstack([problem.X[:, 1:], sparse.csr_array((len(problem.y), n_unused))])
    result = fit(dataset(X, problem.y), problem.method)
    assert result.converged
    assert imbalance(problem, result.theta[:, : problem.X.shape[1]]) < 1e-4


def test_a_start_from_samples():
    X, y = words(20_000, 30, signal=1, length=3)
    assert_optimal(dataset(X, y), X, y, Method())


@pytest.mark.parametrize("name", ["a9a", "heart_scale"])
def test_scikit_learns_optimum_on_libsvm_data(name):
    path = Path(os.environ.get("LOGITD_TEST_DATA", "absent"), "sparse", name)
    if not path.exists():
        pytest.skip("needs LOGITD_TEST_DATA")
    X, y = load_svmlight_file(path)
    theirs, ours = sklearn_optimum(X, y), fit(dataset(X, (y > 0) * 1), Method()).theta[0]
    np.testing.assert_allclose(ours, np.r_[theirs.intercept_, theirs.coef_[0]], atol=1e-5)


class PickledParts(MemoryParts):
    """As on Dask, nothing that a pass leaves in its work or its rows lasts to the next."""

    def sum(self, work):
        copies = (cloudpickle.loads(cloudpickle.dumps((work, part))) for part in self.values)
        return reduce(add_sums, (work(part) for work, part in copies))


def test_parts_and_small_blocks_change_nothing(monkeypatch):
    data = dataset(*words(900, 3000))
    expected, block = fit(data, Method()).theta, data.rows.block
    monkeypatch.setattr(rows_module, "BLOCK_BYTES", 2**15)
    monkeypatch.setattr(rows_module, "_ENTRIES_PER_COLUMN", 0)
    parts = PickledParts([block.take(slice(a, b), a) for a, b in [(0, 700), (700, 700), (700, 900)]])
    in_parts = replace(data, rows=PartRows(parts, lambda part: part, 900))
    np.testing.assert_allclose(fit(in_parts, Method()).theta, expected, atol=1e-8)
    assert tune_quickly(in_parts, Method()).C == tune_quickly(data, Method()).C


def test_blocks_are_cut_by_entries():
    lengths = np.r_[np.full(2000, 500), np.zeros(20_000, int)]
    rows = Sparse(np.r_[0, lengths.cumsum()], np.tile(np.arange(500), 2000), np.ones(10**6))
    block = Block(np.empty((22_000, 0)), np.empty((0, 22_000), int), np.zeros(22_000, int), sparse=rows)
    entries, n_rows = MemoryRows(block).sum(lambda b: ([len(b.sparse.columns)], len(b.y)))
    assert (sum(entries), n_rows) == (10**6, 22_000)
    assert max(entries) < 600_000


def test_memory_is_never_entries_times_classes():
    X, y = words(1500, 400, 77, length=150)  # that would take 90 MB
    objective = objective_of(dataset(X, y), Method())
    tracemalloc.start()
    objective.hessian_times(*np.zeros((2, objective.n_free)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 25 * 2**20


def test_a_very_wide_fit_records_only_its_ends():
    result = fit(dataset(*words(200, 210_000)), Method(tol=1e-6))
    assert result.trace().iterations.tolist() == [0, result.iterations]


@pytest.mark.parametrize(("n_rows", "n_classes", "n_folds"), [(5000, 2, 1), (1000, 4, 4), (300, 2, 5)])
def test_quick_tuning_is_near_the_best_of_a_fine_grid(n_rows, n_classes, n_folds):
    data = dataset(*words(n_rows, 3000, n_classes))
    C, start, path = tune_quickly(data, Method())
    assert path.fold_losses.shape[1] == n_folds
    losses = cross_validate(data, Method(), [C / 3, C, C * 3]).losses
    assert losses[1] < 1.02 * losses.min()
    assert fit(data, Method(C=C), start).losses()[0] < 0.9 * fit(data, Method(C=C, max_iter=1)).losses()[0]


@pytest.mark.parametrize("n_dense", [0, 40])
def test_quick_tuning_shrinks_noise(n_dense):
    X, y = words(1500, 3000, signal=0)
    data = dataset(X, y, np.random.default_rng(1).normal(size=(1500, n_dense)))
    assert (0.02 if n_dense else 0.2) > tune_quickly(replace(data, scaling=moments(data.rows)), Method()).C
