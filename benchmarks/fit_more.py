"""Lasso, several classes, wide designs, text columns and `C="auto"`, each beside its peers.

    python benchmarks/fit_more.py [lasso] [classes] [wide] [levels] [auto]

As in fit.py, logitd has its defaults, and each peer the loosest tolerance that gets within 1e-8.
"""

import sys
import warnings
from typing import Any

import numpy as np
import pandas as pd
from fit import fastest_peer, make_data, objective, peers, seconds
from glum import GeneralizedLinearRegressor
from scipy import sparse
from scipy.special import log_softmax
from servers import table_head, table_row
from skglm import SparseLogisticRegression
from sklearn.linear_model import LogisticRegression as Sklearn
from sklearn.linear_model import LogisticRegressionCV

from logitd import LogisticRegression
from logitd.core.data.design import Layout
from logitd.core.data.rows import Block, MemoryRows
from logitd.core.fit import fit
from logitd.core.method import Method
from logitd.core.problem import Dataset

SOLVERS = ("lbfgs", "newton-cg", "newton-cholesky")


def race(name: str, ours: Any, rivals: dict[str, Any], X: Any, y: Any, value: Any) -> None:
    our_time = seconds(ours, X, y, 1.5)
    best, fastest = fastest_peer(rivals, X, y, value, value(ours, X, y))
    table_row(name, f"{our_time * 1e3:,.0f}", f"{best * 1e3:,.0f} ({fastest})", f"{best / our_time:.1f}x")


def lasso() -> None:
    (X, y), C = make_data(100_000, 200), 0.003
    alpha = 1 / C / len(y)
    rivals = {
        "glum": lambda tol: GeneralizedLinearRegressor(
            family="binomial", alpha=alpha, l1_ratio=1, gradient_tol=tol
        ),
        "skglm": lambda tol: SparseLogisticRegression(alpha, tol=tol),
        "liblinear": lambda tol: Sklearn(C=C, l1_ratio=1, solver="liblinear", tol=tol, intercept_scaling=1e3),
    }
    rivals["skglm"](1e-2).fit(X[:500], y[:500])  # compiles it

    def value(model: Any, X: Any, y: Any) -> float:
        coef = np.ravel(model.coef_)
        return float(objective(model, X, y) - coef @ coef / 2 + np.abs(coef).sum() / C)

    race("lasso, 100,000 x 200", LogisticRegression("l1", C=C), rivals, X, y, value)


def classes() -> None:
    X, random = make_data(200_000, 40)[0], np.random.default_rng(0)
    y = (X @ random.normal(0, 0.2, (40, 7)) + random.gumbel(size=(len(X), 7))).argmax(axis=1)

    def value(model: Any, X: Any, y: Any) -> float:
        logs = log_softmax(X @ model.coef_.T + model.intercept_, axis=1)
        return float((model.coef_**2).sum() / 2 - logs[np.arange(len(y)), y].sum())

    rivals = {name: peers(len(y))[name] for name in SOLVERS}
    race("200,000 x 40 in 7 classes", LogisticRegression(), rivals, X, y, value)


def wide() -> None:
    X, y = make_data(20_000, 1000)
    race("20,000 x 1,000", LogisticRegression(), peers(len(y)), X, y, objective)


class Given:
    """A model that is fitted on its own form of the data, whatever it is handed."""

    def __init__(self, fit: Any) -> None:
        self._fit = fit

    def fit(self, *_: Any) -> None:
        self.intercept_, self.coef_ = self._fit()


def levels() -> None:
    sizes, random = (3, 5, 12, 30, 50, 100, 300, 1000), np.random.default_rng(0)
    dense = make_data(500_000, 10)[0]
    codes = np.array([(size * random.random(len(dense)) ** 2).astype(np.int32) for size in sizes])
    X = sparse.hstack(
        [dense, *(sparse.eye(n, format="csr")[c] for n, c in zip(sizes, codes, strict=True))], "csr"
    )
    y = (X @ random.normal(0, 0.3, X.shape[1]) + random.logistic(size=len(dense)) > 0).astype(np.int64)
    frame = (
        pd.DataFrame(dense)
        .add_prefix("n")
        .assign(**{f"t{i}": pd.Categorical(c) for i, c in enumerate(codes)})
    )

    def ours() -> tuple[Any, Any]:
        theta = fit(Dataset(MemoryRows(Block(dense, codes, y)), Layout(10, sizes), 2), Method()).theta[0]
        return theta[0], theta[1:]

    def glum(tol: float) -> Given:
        model = peers(len(y))["glum irls-ls"](tol)
        return Given(lambda: (model.fit(frame, y).intercept_, model.coef_))

    rivals = {"glum": glum} | {name: peers(len(y))[name] for name in SOLVERS}
    race("500,000 rows, 10 numeric and 8 text columns, 1,500 levels", Given(ours), rivals, X, y, objective)


def auto() -> None:
    """The peer keeps its default tolerance, and so is the less accurate."""
    X, y = make_data(100_000, 50)
    our_time = seconds(LogisticRegression(C="auto"), X, y, 1.5)
    best, fastest = min(
        (
            seconds(
                LogisticRegressionCV(Cs=20, cv=5, scoring="neg_log_loss", solver=name, n_jobs=jobs), X, y, 1
            ),
            name,
        )
        for name in SOLVERS
        for jobs in (1, 2)
    )
    table_row(
        "`C=auto`, 100,000 x 50",
        f"{our_time * 1e3:,.0f}",
        f"{best * 1e3:,.0f} ({fastest})",
        f"{best / our_time:.1f}x",
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    table_head("fit", "logitd, ms", "fastest peer, ms", "ratio")
    for work in (lasso, classes, wide, levels, auto):
        if work.__name__ in (sys.argv[1:] or [work.__name__]):
            work()
