import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from made_data import correlated, sklearn_optimum
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

from logitd import LogisticRegression
from logitd.common.errors import InvalidInput
from logitd.core.cross_validation import C_GRID
from logitd.core.data.sampling import stratified_folds

X, y = correlated(400, 6)


@pytest.mark.filterwarnings("ignore:Estimator LogisticRegression does not inherit")
@pytest.mark.filterwarnings("default::sklearn.exceptions.DataConversionWarning")
def test_passes_every_estimator_check():
    checks = list(estimator_checks_generator(LogisticRegression()))
    assert len(checks) > 50
    for estimator, check in checks:
        if "array_api" not in str(check):  # skips itself unless SciPy is in its array API mode
            check(estimator)


def test_grid_search_over_a_pipeline_agrees_with_scikit_learn():
    grid = {"logisticregression__C": [0.001, 0.1, 10]}
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), model), grid, scoring="neg_log_loss").fit(X, y)
        for model in (LogisticRegression(), sklearn_optimum(X, y))
    )
    assert ours.cv_results_["mean_test_score"] == pytest.approx(theirs.cv_results_["mean_test_score"])
    assert pickle.loads(pickle.dumps(ours)).predict(X).tolist() == theirs.predict(X).tolist()


def test_imports_numpy_and_no_other_library():
    code = (
        "import sys, numpy; before = set(sys.modules); from logitd import LogisticRegression\n"
        "LogisticRegression().fit([[0], [1], [2]], [0, 1, 0]).predict([[1]])\n"
        "print(*sorted({m.split('.')[0] for m in set(sys.modules) - before} - sys.stdlib_module_names))"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert set(loaded.split()) - {"numpy"} == {"logitd", "threadpoolctl"}


@pytest.mark.parametrize("class_weight", ["balanced", {"b": 3.0}])
def test_class_weights_are_scikit_learns(class_weight):
    labels, weight = np.array(["a", "b"])[y], np.linspace(0.1, 2, 400)
    ours = LogisticRegression(class_weight=class_weight).fit(X, labels, weight)
    theirs = sklearn_optimum(X, labels, weight, class_weight=class_weight)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-7)


def test_standardize_makes_units_irrelevant():
    units = np.logspace(-5, 5, 6)
    ours = LogisticRegression(C=0.01, standardize=True).fit(X * units + 7 * units, y)
    theirs = sklearn_optimum(StandardScaler().fit_transform(X), y, C=0.01)
    np.testing.assert_allclose(ours.coef_ * units * X.std(axis=0), theirs.coef_, atol=1e-6)


def test_auto_c_minimises_the_held_out_log_loss():
    folds = stratified_folds(y, 5, 0)

    def loss(C):
        held_out = np.zeros(400)
        for fold in range(5):
            model = sklearn_optimum(X[folds != fold], y[folds != fold], C=C)
            held_out[folds == fold] = model.predict_proba(X[folds == fold])[:, 1]
        return log_loss(y, held_out)

    assert min(C_GRID, key=loss) == LogisticRegression(C="auto").fit(X, y).C_


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("penalty", ["l2", "l1"])
@pytest.mark.parametrize(
    ("params", "accuracy"),
    [
        ({"solver": "gd", "learning_rate": 1.0, "tol": 1e-15}, 1e-5),
        ({"solver": "sgd", "learning_rate": 0.05, "tol": 1e-7}, 0.02),
        ({"solver": "sgd", "learning_rate": 0.002, "batch_size": 1, "tol": 1e-5}, 0.05),
    ],
)
def test_textbook_solvers_approach_the_optimum(params, accuracy, penalty, n_classes):
    X, y = correlated(200, 3, n_classes)
    descended, exact = (LogisticRegression(penalty, C=0.1, **p).fit(X, y) for p in (params, {}))
    np.testing.assert_allclose(descended.predict_proba(X), exact.predict_proba(X), atol=accuracy)
    assert (descended.coef_ == 0).any() == (exact.coef_ == 0).any()


def test_gradient_descent_is_the_textbook_update():
    A, theta = np.column_stack([np.ones(400), X]), np.ones(7)
    for _ in range(50):
        theta -= 0.3 * A.T @ (1 / (1 + np.exp(-A @ theta)) - y) / 400
    with pytest.warns(ConvergenceWarning, match="50 iterations"):
        model = LogisticRegression(None, solver="gd", learning_rate=0.3, init="ones", max_iter=50).fit(X, y)
    np.testing.assert_allclose(model.theta_, theta, atol=1e-12)
    assert len(model.loss_curve_) == 51


@pytest.mark.parametrize("solver", ["gd", "sgd"])
@pytest.mark.parametrize("rate", [50, 1e6])
def test_a_rate_that_diverges_is_named(solver, rate):
    with pytest.raises(InvalidInput, match="learning_rate="):
        LogisticRegression(solver=solver, learning_rate=rate, max_iter=100).fit(X, y)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_warm_start_resumes(n_classes):
    X, y = correlated(400, 6, n_classes)
    model = LogisticRegression(warm_start=True).fit(X, y)
    cold = model.theta_
    assert model.fit(X, y).n_iter_[0] <= 2
    np.testing.assert_allclose(model.theta_, cold, atol=1e-6)


def test_bad_input_is_named():
    holed = X.copy()
    holed[17, 2] = np.nan
    with pytest.raises(InvalidInput, match=r"X\[17, 2\]"):
        LogisticRegression().fit(holed, y)
    with pytest.raises(InvalidInput, match="l1_ratio does not apply"):
        LogisticRegression("l2", l1_ratio=0.5).fit(X, y)
    frame = pd.DataFrame(X, columns=list("abcdef"))
    with pytest.raises(InvalidInput, match="in order"):
        LogisticRegression().fit(frame, y).predict(frame[list("bacdef")])


def test_nan_is_noticed_wherever_it_is_in_a_large_array():
    X, y = correlated(100_000, 5)
    X[77_777, 3] = np.inf
    with pytest.raises(InvalidInput, match=r"X\[77777, 3\]"):
        LogisticRegression().fit(X, y)


def test_a_large_fit_needs_under_a_quarter_of_x_more():
    X, y = correlated(250_000, 50)
    tracemalloc.start()
    LogisticRegression().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4
