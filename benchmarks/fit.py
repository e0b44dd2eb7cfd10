"""`LogisticRegression.fit` beside scikit-learn's solvers and glum, at equal accuracy.

    python benchmarks/fit.py [ROWSxCOLUMNS ...]

logitd runs with its defaults. Each peer gets the loosest tolerance that brings it within 1e-8 of the
optimal objective.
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
from sklearn.linear_model import LogisticRegression as Sklearn

from logitd import LogisticRegression

SHAPES = ["1000x10", "10000x15", "100000x20", "30000x100", "400000x30", "1000000x50", "200000x200"]
ACCURACY = 1e-8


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

    solvers = ["lbfgs", "newton-cholesky", "newton-cg", "liblinear", "sag", "saga"]
    return {name: partial(sklearn, name) for name in solvers} | {
        f"glum {name}": partial(glum, name) for name in ("irls-ls", "lbfgs")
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


def compare(shape: str) -> str:
    X, y = make_data(*map(int, shape.split("x")))
    optimum = objective(Sklearn(solver="newton-cholesky", tol=1e-12).fit(X, y), X, y)
    ours = LogisticRegression()
    our_time = seconds(ours, X, y, 1.5)
    gap = objective(ours, X, y) / optimum - 1
    assert gap < ACCURACY

    best, fastest = np.inf, ""
    for name, build in peers(len(y)).items():
        for tol in (1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5, 3e-6, 1e-6, 1e-7, 1e-8):
            model = build(tol)
            if seconds(model, X, y) > 2 * best + 0.05:
                break
            if objective(model, X, y) / optimum - 1 < ACCURACY:
                best, fastest = min((best, fastest), (seconds(model, X, y, 1.0), name))
                break

    tracemalloc.start()
    ours.fit(X, y)
    extra = tracemalloc.get_traced_memory()[1] / X.nbytes
    tracemalloc.stop()
    cells = [shape, f"{our_time * 1e3:,.2f}", f"{best * 1e3:,.2f} ({fastest})", f"{best / our_time:.1f}x"]
    return "| " + " | ".join([*cells, f"{abs(gap):.0e}", f"{extra:.2f}"]) + " |"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| rows x columns | logitd, ms | fastest peer, ms | ratio | gap | extra memory / X |")
    print("| --- | --: | --: | --: | --: | --: |")
    for shape in sys.argv[1:] or SHAPES:
        print(compare(shape), flush=True)
