"""`LogisticRegression.fit` beside scikit-learn's solvers and glum, at equal accuracy.

    python benchmarks/fit.py [ROWSxCOLUMNS ...]

Each gets the loosest tolerance that brings it within 1e-8 of the optimal objective. logitd is also timed
with its defaults, which go on until the coefficients are within 1e-6.
"""

import sys
import time
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from glum import GeneralizedLinearRegressor
from servers import table_head, table_row
from sklearn.linear_model import LogisticRegression as Sklearn

from logitd import LogisticRegression

SHAPES = ["1000x10", "10000x15", "100000x20", "30000x100", "400000x30", "1000000x50", "200000x200"]
ACCURACY = 1e-8
TOLERANCES = (1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5, 3e-6, 1e-6, 1e-7, 1e-8)


def make_data(rows: int, columns: int) -> tuple[Any, Any]:
    """Neighbouring columns have correlation 0.7."""
    random = np.random.default_rng(rows + columns)
    X = random.standard_normal((columns, rows))
    for j in range(1, columns):
        X[j] = 0.7 * X[j - 1] + np.sqrt(1 - 0.7**2) * X[j]
    X = np.ascontiguousarray(X.T)
    scores = X @ random.normal(0, 1.5 / np.sqrt(columns), columns) - 0.5
    return X, (scores + random.logistic(size=rows) > 0).astype(np.int64)


def objective(model: Any, X: Any, y: Any) -> float:
    coef = np.ravel(model.coef_)
    scores = X @ coef + np.ravel(model.intercept_)
    return float((np.logaddexp(0, scores) - y * scores).sum() + coef @ coef / 2)


def peers(rows: int) -> dict[str, Callable[[float], Any]]:
    def sklearn(solver: str, tol: float) -> Any:
        # liblinear penalises the intercept, which a large intercept_scaling all but undoes.
        return Sklearn(solver=solver, tol=tol, max_iter=1000, intercept_scaling=100)

    def glum(solver: str, tol: float) -> Any:
        return GeneralizedLinearRegressor(
            family="binomial", alpha=1 / rows, l1_ratio=0, solver=solver, gradient_tol=tol
        )

    solvers = ["newton-cholesky", "lbfgs", "newton-cg", "liblinear", "sag", "saga"]
    return {f"glum {name}": partial(glum, name) for name in ("irls-ls", "lbfgs")} | {
        name: partial(sklearn, name) for name in solvers
    }


def seconds(model: Any, X: Any, y: Any, budget: float = 0.0) -> float:
    """The best of three runs or more within `budget`; one run without a budget."""
    times: list[float] = []
    time.sleep(0.2 if budget else 0)  # lets the last library's threads stop spinning
    while not times or (budget and (len(times) < 3 or sum(times) < budget)):
        start = time.perf_counter()
        model.fit(X, y)
        times.append(time.perf_counter() - start)
    return min(times)


def fastest_peer(
    rivals: dict[str, Callable[[float], Any]], X: Any, y: Any, value: Callable[..., float], optimum: float
) -> tuple[float, str]:
    best = np.inf, ""
    for name, build in rivals.items():
        for tol in TOLERANCES:
            model = build(tol)
            if seconds(model, X, y) > 1.5 * best[0] + 0.05:
                break
            gap = value(model, X, y) / optimum - 1
            assert gap > -ACCURACY / 100, "a peer got below the optimum"
            if gap < ACCURACY:
                best = min(best, (seconds(model, X, y, 1.0), name))
                break
    return best


def compare(shape: str) -> None:
    X, y = make_data(*map(int, shape.split("x")))
    optimum = objective(Sklearn(solver="newton-cholesky", tol=1e-12).fit(X, y), X, y)
    ours = LogisticRegression()
    by_default = seconds(ours, X, y, 1.5)
    assert objective(ours, X, y) / optimum - 1 < ACCURACY
    alike, _ = fastest_peer({"logitd": lambda tol: LogisticRegression(tol=tol)}, X, y, objective, optimum)
    best, fastest = fastest_peer(peers(len(y)), X, y, objective, optimum)

    tracemalloc.start()
    ours.fit(X, y)
    extra = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    table_row(
        f"{len(X):,} x {X.shape[1]}",
        f"{best * 1e3:,.2f} ({fastest})",
        *(f"{taken * 1e3:,.2f} ({best / taken:.1f}x)" for taken in (alike, by_default)),
        f"{extra / 2**20:,.1f} ({extra / X.nbytes:.2f} of X)",
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    table_head(
        "rows x columns", "fastest peer, ms", "logitd alike, ms", "logitd by default, ms", "extra memory, MB"
    )
    for shape in sys.argv[1:] or SHAPES:
        compare(shape)
