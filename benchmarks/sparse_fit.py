"""`LogisticRegression.fit` on sparse matrices beside scikit-learn's solvers, at equal accuracy.

    python benchmarks/sparse_fit.py [LIBSVM_FILE | ROWSxCOLUMNS[xCLASSES] ...]

Each gets the loosest tolerance that brings it within 1e-8 of the optimal objective. logitd is also timed
with the service's tolerance of 1e-14.
"""

import sys
import tracemalloc
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from fit import fastest_peer, seconds
from scipy import sparse
from scipy.special import log_softmax
from servers import table_head, table_row
from sklearn.datasets import load_svmlight_file
from sklearn.linear_model import LogisticRegression as Sklearn
from sklearn.preprocessing import normalize

from logitd import LogisticRegression

SHAPES = ["200000x100000", "10000x10000x77"]
DRAWS = 54  # of a column, for each row; 45 of them differ


def make_data(rows: int, columns: int, classes: int = 2) -> tuple[Any, Any]:
    """Like texts: columns are used by Zipf's law, values are their IDF, and rows have length 1."""
    random = np.random.default_rng(rows + columns)
    drawn = (columns ** random.random(rows * DRAWS)).astype(np.int32) - 1
    X = sparse.csr_matrix((np.ones(len(drawn)), drawn, DRAWS * np.arange(rows + 1)), (rows, columns))
    X.sum_duplicates()
    X.data = 1 + np.log(rows / np.bincount(X.indices)[X.indices])
    X = normalize(X)
    scores = X @ random.normal(0, 3, (columns, classes))
    return X, (scores + random.gumbel(size=scores.shape)).argmax(axis=1)


def load(name: str) -> tuple[Any, Any]:
    if not Path(name).exists():
        return make_data(*map(int, name.split("x")))
    X, y = load_svmlight_file(name)
    X = sparse.csr_matrix((X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32)), X.shape)
    return X, np.unique(y, return_inverse=True)[1]


def objective(model: Any, X: Any, y: Any) -> float:
    scores = X @ model.coef_.T + model.intercept_
    logs = log_softmax(scores if len(model.coef_) > 1 else np.hstack([0 * scores, scores]), axis=1)
    return float((model.coef_**2).sum() / 2 - logs[np.arange(len(y)), y].sum())


def sklearn(solver: str, tol: float) -> Any:
    # liblinear penalises the intercept, which a large intercept_scaling all but undoes.
    return Sklearn(solver=solver, tol=tol, max_iter=1000, intercept_scaling=100)


def compare(name: str) -> None:
    X, y = load(name)
    solvers = ["newton-cholesky"] * (X.shape[1] < 1000) + ["newton-cg", "lbfgs"]
    solvers += ["liblinear", "sag", "saga"] * int(y.max() == 1)
    optimum = objective(sklearn(solvers[0], 1e-12).fit(X, y), X, y)
    ours = LogisticRegression(tol=1e-14)
    tightest = seconds(ours, X, y, 1.5)
    assert abs(objective(ours, X, y) / optimum - 1) < 1e-10
    alike, _ = fastest_peer({"logitd": lambda tol: LogisticRegression(tol=tol**2)}, X, y, objective, optimum)
    best, fastest = fastest_peer({s: partial(sklearn, s) for s in solvers}, X, y, objective, optimum)

    tracemalloc.start()
    ours.fit(X, y)
    extra = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    table_row(
        Path(name).name,
        f"{X.nnz:,}",
        f"{best * 1e3:,.1f} ({fastest})",
        *(f"{taken * 1e3:,.1f} ({best / taken:.1f}x)" for taken in (alike, tightest)),
        f"{extra / 2**20:,.1f}",
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    table_head(
        "data", "entries", "fastest peer, ms", "logitd alike, ms", "logitd at 1e-14, ms", "extra memory, MB"
    )
    for name in sys.argv[1:] or SHAPES:
        compare(name)
