"""`gd` and `sgd` converge only near the optimum, and say which way to move the rate when they do not."""

import warnings

import numpy as np
import pytest
from made_data import correlated, sklearn_optimum
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

from logitd import LogisticRegression
from logitd.common.errors import InvalidInput

X, y = correlated(200, 3)


@pytest.mark.parametrize("solver", ["gd", "sgd"])
@pytest.mark.parametrize("penalty", ["l2", "l1", None])
@pytest.mark.parametrize(("rate", "unit"), [(1e-9, 1.0), (0.01, 1e-4)])
def test_a_loss_that_merely_moves_slowly_has_not_converged(rate, unit, penalty, solver):
    model = LogisticRegression(penalty, C=1e9 if penalty else 1, solver=solver, learning_rate=rate)
    with pytest.warns(ConvergenceWarning, match="30 iterations. Raise learning_rate"):
        model.set_params(max_iter=30, fit_intercept=False).fit(X * unit, y)
    assert not model.converged_


@pytest.mark.parametrize(("solver", "rate"), [("gd", 7.5), ("gd", 8.0), ("sgd", 1.0)])
def test_a_rate_that_oscillates_is_told_to_fall(solver, rate):
    strong = (X.sum(axis=1) + np.random.default_rng(0).logistic(size=200) * 2 > 0).astype(int)
    with pytest.warns(ConvergenceWarning, match="lower learning_rate") as caught:
        LogisticRegression(solver=solver, learning_rate=rate, max_iter=200).fit(X, strong)
    assert "max_iter" not in str(caught[0].message)


def test_converged_means_near_the_optimum():
    verdicts = []
    for seed in range(40):
        random = np.random.default_rng(seed)
        X, y = correlated(100, 3, 2 + seed % 2, seed)
        X = X * 10 ** random.uniform(-3 * (seed % 3 == 0), 0, 3)
        solver, tol = ("sgd", 1e-4) if seed % 4 > 1 else ("gd", 1e-6)
        model = LogisticRegression(None, solver=solver, learning_rate=10 ** random.uniform(-3, 0.5), tol=tol)
        with warnings.catch_warnings(action="ignore"):
            try:
                verdicts.append(model.set_params(max_iter=150).fit(X, y).converged_)
            except InvalidInput:  # the rate diverged
                continue
            best = sklearn_optimum(X, y, C=np.inf)
        if model.converged_:
            ours, least = (log_loss(y, fitted.predict_proba(X)) for fitted in (model, best))
            assert ours <= least * (1 + tol**0.5), seed
    assert 3 < sum(verdicts) < 35
