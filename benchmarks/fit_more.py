"""Lasso, several classes, wide designs, text columns and `C="auto"`, each beside its peers.

    python benchmarks/fit_more.py [lasso] [classes] [wide] [levels] [auto]

As in fit.py, logitd has its defaults, and each peer the loosest tolerance that gets within 1e-8.
"""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from fit import fastest_peer, make_data, objective, peers, seconds
from glum import GeneralizedLinearRegressor
from scipy.special import log_softmax
from servers import serving, table_head, table_row
from skglm import SparseLogisticRegression
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression as Sklearn
from sklearn.linear_model import LogisticRegressionCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from logitd import Client, LogisticRegression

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


class FromFrame:
    """A training that starts from a frame of its own, whatever it is handed, and gives `theta` when asked."""

    def __init__(self, train: Callable[[], object], theta: Callable[[], Any]) -> None:
        self._train, self.theta = train, theta

    def fit(self, *_: Any) -> None:
        self._train()


def levels() -> None:
    """Each starts from the same pandas frame. logitd takes one only through its client, so its time also holds
    the upload to a running service, the standard errors, the metrics and storing the model."""
    sizes, random = (3, 5, 12, 30, 50, 100, 300, 1000), np.random.default_rng(0)
    frame = pd.DataFrame(make_data(500_000, 10)[0]).add_prefix("n")
    for index, size in enumerate(sizes):
        codes = (size * random.random(len(frame)) ** 2).astype(int)
        frame[f"t{index}"] = pd.Categorical.from_codes(codes, [f"level {code:04}" for code in range(size)])
    encoder = make_column_transformer(
        ("passthrough", list(frame)[:10]), (OneHotEncoder(), list(frame)[10:]), sparse_threshold=1
    )
    X = encoder.fit_transform(frame)
    y = (X @ random.normal(0, 0.3, X.shape[1]) + random.logistic(size=len(frame)) > 0).astype(np.int64)
    names = ["(intercept)", *list(frame)[:10]]
    names += [f"{name}={level}" for name in list(frame)[10:] for level in frame[name].cat.categories]

    def peer(name: str, tol: float) -> FromFrame:
        model = peers(len(y))[name](tol)
        pipeline = make_pipeline(encoder, model) if name in SOLVERS else model
        return FromFrame(lambda: pipeline.fit(frame, y), lambda: np.append(model.intercept_, model.coef_))

    def value(model: FromFrame, X: Any, y: Any) -> float:
        theta = model.theta()
        return objective(SimpleNamespace(intercept_=theta[0], coef_=theta[1:]), X, y)

    def our_theta() -> Any:
        estimates = {line["term"]: line["estimate"] for line in client.coefficients()["terms"]}
        return np.array([estimates[name] for name in names])

    with TemporaryDirectory() as folder, serving(Path(folder)) as server, Client(server.url) as client:
        ours = FromFrame(lambda: client.train(frame.assign(y=y), standardize=False, test_size=0), our_theta)
        rivals = {name: partial(peer, name) for name in ("glum irls-ls", *SOLVERS)}
        race("500,000 rows, 10 numeric and 8 text columns, 1,500 levels", ours, rivals, X, y, value)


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
