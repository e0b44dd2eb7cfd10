"""The objective against a one-hot matrix, and its derivatives against finite differences."""

import numpy as np
import pytest
from scipy.special import expit, log_softmax

from logitd.core.data.design import Layout
from logitd.core.data.rows import Block, MemoryRows
from logitd.core.families.family import family_for
from logitd.core.families.losses import sigmoid
from logitd.core.method import Method
from logitd.core.problem import Dataset, free_terms, make_design, make_objectives
from logitd.core.solvers.steps import ProductCurvature


def make(n_classes, center=3.0, **method):
    random = np.random.default_rng(n_classes)
    codes = np.array([random.integers(0, size, 300) for size in (3, 20)])
    dense = random.normal(center, 2, (300, 4))
    block = Block(dense, codes, random.integers(0, n_classes, 300), random.uniform(0, 2, 300))
    data, method = Dataset(MemoryRows(block), Layout(4, (3, 20)), n_classes, None, (5, 8)), Method(**method)
    design = make_design(data, method, data.rows)
    objective = make_objectives(data, method, design, free_terms(data, method))[0]
    return objective, block, random.normal(0, 0.3, objective.n_free)


def differences(function, x):
    return np.array([(function(x + step) - function(x - step)) / 2e-5 for step in 1e-5 * np.eye(len(x))])


@pytest.mark.parametrize("n_classes", [2, 4])
def test_value_is_that_of_the_one_hot_matrix(n_classes):
    objective, block, x = make(n_classes, penalty="elasticnet", l1_ratio=0.3, C=0.5)
    theta = objective.design.to_original_units(objective.theta(x))
    X = np.column_stack([np.ones(300), block.dense, np.eye(3)[block.codes[0]], np.eye(20)[block.codes[1]]])
    scores = X @ (theta if n_classes > 2 else np.vstack([0 * theta, theta])).T
    loss = -block.weight @ log_softmax(scores, axis=1)[np.arange(300), block.y]
    penalty = 0.3 * np.abs(theta[:, 1:]).sum() + 0.7 * (theta[:, 1:] ** 2).sum() / 2
    assert objective.evaluate(x)[0] == pytest.approx(loss + penalty / 0.5, rel=1e-12)


@pytest.mark.parametrize("center", [3.0, 1.7e9])
@pytest.mark.parametrize(("n_classes", "penalty"), [(2, "l2"), (4, "l2"), (4, "none"), (2, "firth")])
def test_gradient(n_classes, penalty, center):
    objective, _, x = make(n_classes, center, penalty=penalty)
    numeric = differences(lambda x: objective.evaluate(x)[0], x)
    np.testing.assert_allclose(objective.evaluate(x)[1], numeric, atol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 4, 8])
def test_hessian_in_all_its_forms(n_classes):
    objective, _, x = make(n_classes)
    numeric = differences(lambda x: objective.evaluate(x)[1], x)
    np.testing.assert_allclose(objective.information(x) + np.diag(objective.penalty.l2), numeric, atol=1e-6)
    np.testing.assert_allclose(
        objective.information(x, np.float32) + np.diag(objective.penalty.l2), numeric, atol=1e-3
    )
    np.testing.assert_allclose(ProductCurvature(objective, x, 0.1).diagonal(), numeric.diagonal(), atol=1e-6)
    np.testing.assert_allclose(objective.hessian_times(x, x), numeric @ x, atol=1e-6)


@pytest.mark.parametrize("center", [3.0, 1.7e9])
@pytest.mark.parametrize("n_classes", [3, 6])
def test_the_ordinal_family_with_an_offset(n_classes, center):
    _, block, _ = make(n_classes, center)
    layout = Layout(4, (3, 20), n_cuts=n_classes - 1)
    data = Dataset(MemoryRows(block), layout, n_classes, None, (5, 8), offsets=(2,))
    design = make_design(data, Method(), data.rows)
    (objective,) = make_objectives(data, Method(), design, free_terms(data, Method()))
    x = np.random.default_rng(0).normal(0, 0.2, objective.n_free)

    (theta,) = design.to_original_units(objective.point(x))
    assert theta[[0, 2]].tolist() == [0, 1]
    X = np.column_stack([np.ones(300), block.dense, np.eye(3)[block.codes[0]], np.eye(20)[block.codes[1]]])
    at_most = expit(theta[layout.cut_span] - (X @ theta[: X.shape[1]])[:, None])
    shares = np.diff(at_most, prepend=0, append=1)[np.arange(300), block.y]
    assert objective.log_loss(x)[0] == pytest.approx(-block.weight @ np.log(shares), rel=1e-6)

    gradient, hessian = (differences(lambda x, i=i: objective.evaluate(x)[i], x) for i in (0, 1))
    np.testing.assert_allclose(objective.evaluate(x)[1], gradient, atol=1e-6)
    np.testing.assert_allclose(objective.information(x) + np.diag(objective.penalty.l2), hessian, atol=1e-6)
    np.testing.assert_allclose(objective.hessian_times(x, x), hessian @ x, atol=1e-6)


@pytest.mark.parametrize(("n_classes", "name"), [(2, "multinomial"), (4, "multinomial"), (4, "ordinal")])
def test_the_slopes_of_probabilities(n_classes, name):
    family = family_for(n_classes, name)
    scores = -np.sort(np.random.default_rng(0).normal(size=family.n_cuts or family.n_outputs))
    numeric = differences(lambda at: family.probabilities(at[:, None])[family.reported_classes, 0], scores)
    np.testing.assert_allclose(family.probability_slopes(scores[:, None])[..., 0], numeric.T, atol=1e-9)


def test_extreme_scores_neither_overflow_nor_lose_the_tail():
    np.testing.assert_allclose(sigmoid(np.array([-1e4, -50, 0, 1e4])), [0, np.exp(-50), 0.5, 1], rtol=1e-12)
    np.testing.assert_allclose(
        family_for(3, "multinomial").probabilities(np.array([[1e4], [-1e4], [1e4]]))[:, 0],
        [0.5, 0, 0.5],
    )
    objective, block, _ = make(2)
    value, _ = objective.loss.value_and_slope(np.full((1, 300), 1e4), block)
    assert value == pytest.approx(1e4 * block.weight[block.y == 0].sum())
