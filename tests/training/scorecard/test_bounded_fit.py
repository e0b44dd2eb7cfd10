"""The two optimisations behind a scorecard, against SciPy and against trying every answer."""

from itertools import product

import numpy as np
import pytest
from loans import COLUMNS, bin_numbers, loans
from scipy.optimize import minimize
from scipy.special import expit, xlogy
from trained import train

from logitd.core.chains import Chain
from logitd.core.data.design import Layout
from logitd.core.data.rows import Block, MemoryRows
from logitd.core.fit import fit
from logitd.core.method import Method
from logitd.core.problem import Dataset
from logitd.training.scorecard.merging import Demands, merge


def scipy_optimum(codes, chains, y, weight, l2, l1):
    """The steps at the optimum under bounds of zero, and the rows' log-odds there."""
    steps = [
        np.argsort(c.order)[own, None] >= np.arange(1, len(c.order))
        for own, c in zip(codes, chains, strict=True)
    ]
    X = np.column_stack([np.ones(len(y)), *steps])
    units = np.concatenate([[0], *(1 / chain.spreads[chain.order[1:]] for chain in chains)])
    centres = np.concatenate([[0], *(chain.centres[chain.order[1:]] for chain in chains)])

    def objective(x):
        scores, away = X @ x, units * (x - centres)
        value = weight @ (np.logaddexp(0, scores) - y * scores) + l2 * away @ away / 2 + l1 * units @ x
        return value, (weight * (expit(scores) - y)) @ X + l2 * units * away + l1 * units

    bounds, options = [(None, None)] + [(0, None)] * (len(units) - 1), {"ftol": 0, "gtol": 1e-9}
    x = minimize(objective, 0 * units, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    return x[1:], X @ x


@pytest.mark.parametrize(
    ("method", "l2", "l1"),
    [
        (Method(), 1, 0),
        (Method(penalty="none"), 0, 0),
        (Method(penalty="l1", C=0.5), 0, 2),
        (Method(penalty="elasticnet", l1_ratio=0.25), 0.75, 0.25),
    ],
)
@pytest.mark.parametrize(("seed", "n_rows"), [(0, 500), (1, 2000), (2, 20_000)])
def test_the_bounded_fit_reaches_scipys_optimum(method, l2, l1, seed, n_rows):
    random, sizes = np.random.default_rng(seed), (3, 5, 8)
    shared, weight = random.random(n_rows), random.uniform(0.5, 2, n_rows)
    codes = np.array([size * ((shared + random.random(n_rows) / 2) % 1) for size in sizes], np.int32)
    scores = sum(random.normal(0, 0.7, size)[own] for size, own in zip(sizes, codes, strict=True))
    y = (scores + random.logistic(size=n_rows) > 0).astype(int)
    chains = tuple(
        Chain(random.permutation(n), np.full(n, 1 / n), *random.uniform([[0.2], [0]], [[1], [0.3]], (2, n)))
        for n in sizes
    )
    layout, rows = Layout(0, sizes), MemoryRows(Block(np.empty((n_rows, 0)), codes, y, weight))

    theta = fit(Dataset(rows, layout, 2, chains=chains), method).theta[0]
    steps, expected = scipy_optimum(codes, chains, y, weight, l2, l1)
    assert 0 < np.count_nonzero(steps) < len(steps), "some bounds must hold, and some not"
    ours = theta[0] + sum(theta[span][own] for span, own in zip(layout.level_spans, codes, strict=True))
    np.testing.assert_allclose(ours, expected, atol=1e-5)


def test_a_trained_scorecard_is_at_that_optimum():
    frame = loans()
    columns = COLUMNS | {"income": {"cuts": list(range(10_000, 90_000, 4000))}}
    summary = train(frame, target="y", expand="bins", columns=columns, test_size=0)
    codes = [
        bin_numbers(feature, frame[feature["name"]]) for feature in summary.saved.scorecard()["features"]
    ]
    chains = [binning.chain for binning in summary.record.model.encoding.binnings]
    steps, expected = scipy_optimum(codes, chains, frame.y.to_numpy(), np.ones(len(frame)), 1, 0)
    assert not steps.all()
    shares = np.array(summary.saved.predict_proba(frame.drop(columns="y")))[:, 1]
    np.testing.assert_allclose(shares, expit(expected), atol=1e-6)


SHAPES = {
    "up": ["+"],
    "down": ["-"],
    "auto": ["+", "-"],
    "peak": ["+", "-", "+-"],
    "valley": ["+", "-", "-+"],
}


@pytest.mark.parametrize("trend", [*SHAPES, "free"])
def test_merging_finds_the_best_of_all_ways(trend):
    random, demands = np.random.default_rng(0), Demands(gain=0.3, rows=25, of_each_class=2)

    def score(bins):
        sizes, hits = np.bincount(bins, rows), np.bincount(bins, events)
        signs = np.sign(np.diff(hits / sizes))
        shape = "".join("=+-"[int(sign)] for i, sign in enumerate(signs) if not i or sign != signs[i - 1])
        is_full = sizes.min() >= demands.rows and min(*hits, *(sizes - hits)) >= demands.of_each_class
        if shape and not (is_full and shape in SHAPES.get(trend, [shape])):
            return -np.inf
        return (xlogy(hits, hits / sizes) + xlogy(sizes - hits, 1 - hits / sizes) - demands.gain).sum()

    for _ in range(15):
        rows = random.integers(5, 60, 7)
        events = random.binomial(rows, random.uniform(0.05, 0.6, 7))
        best = max(score(np.cumsum([0, *cuts])) for cuts in product((0, 1), repeat=6))
        assert score(merge(1.0 * rows, 1.0 * events, trend, demands).bins) == pytest.approx(best)
