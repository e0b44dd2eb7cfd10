"""`LogisticRegression`: the training module on arrays, following scikit-learn without needing it."""

import inspect
import math
import sys
import warnings
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from logitd.common.errors import InvalidInput
from logitd.core.arrays import Floats, Ints
from logitd.core.cross_validation import cross_validate
from logitd.core.data.design import Layout, moments
from logitd.core.data.rows import Block, MemoryRows
from logitd.core.data.sampling import stratified_folds
from logitd.core.data.threads import fitting
from logitd.core.failures import FitFailure, NotFinite
from logitd.core.families.family import family_for
from logitd.core.fit import Fit, fit
from logitd.core.method import Init, Method, MultiClass, Penalty, Solver
from logitd.core.problem import Dataset
from logitd.estimator import arguments as array_input

_CHOICES = {
    "penalty": ("auto", *get_args(Penalty), None),
    "solver": get_args(Solver),
    "multi_class": get_args(MultiClass),
    "init": get_args(Init),
}
# Per parameter: its type, lowest and highest value, and the other values that it may take.
_RANGES: dict[str, tuple[type, float, float, tuple[object, ...]]] = {
    "C": (Real, sys.float_info.min, math.inf, ("auto",)),
    "l1_ratio": (Real, 0, 1, (None,)),
    "tol": (Real, 0, math.inf, (None,)),
    "learning_rate": (Real, sys.float_info.min, math.inf, ()),
    "max_iter": (Integral, 1, math.inf, (None,)),
    "batch_size": (Integral, 1, math.inf, ()),
    "folds": (Integral, 2, math.inf, ()),
    "random_state": (Integral, 0, math.inf, (None,)),
}


class LogisticRegression:
    """Minimises the weighted log loss plus penalty / C; equal arguments give scikit-learn's optimum.

    The parameters mean what the fields of `/train` mean. As in scikit-learn, `standardize` is off and
    `class_weight` only weights the rows, with no correction of the intercept. With `penalty="auto"`,
    `l1_ratio` chooses the penalty: 0 or None is L2, 1 is the lasso. `C=inf` is no penalty.

    After `fit`: `coef_`, `intercept_`, `theta_` (both, intercept first), `classes_`, `n_iter_`, `C_`,
    `converged_` and `loss_curve_`.
    """

    def __init__(
        self,
        penalty: Penalty | Literal["auto"] | None = "auto",
        *,
        C: float | Literal["auto"] = 1.0,
        l1_ratio: float | None = None,
        fit_intercept: bool = True,
        standardize: bool = False,
        class_weight: Mapping[Any, float] | Literal["balanced"] | None = None,
        multi_class: MultiClass = "multinomial",
        solver: Solver = "newton",
        max_iter: int | None = None,
        tol: float | None = None,
        learning_rate: float = 0.01,
        init: Init = "zeros",
        batch_size: int = 32,
        folds: int = 5,
        random_state: int | None = None,
        warm_start: bool = False,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.class_weight = class_weight
        self.multi_class = multi_class
        self.solver = solver
        self.max_iter = max_iter
        self.tol = tol
        self.learning_rate = learning_rate
        self.init = init
        self.batch_size = batch_size
        self.folds = folds
        self.random_state = random_state
        self.warm_start = warm_start

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        method = self._method()
        names, matrix = array_input.column_names(X), array_input.matrix(X)
        classes, codes = array_input.labels(y, len(matrix))
        weight = array_input.weights(sample_weight, len(matrix))
        if len(classes) < 2 or (weight is not None and np.ptp(codes[weight > 0]) == 0):
            raise InvalidInput("one_class", "y holds only one class with any weight; a fit needs two.")
        if method.penalty == "firth" and len(classes) > 2:
            raise InvalidInput("invalid_field", "penalty='firth' needs two classes. Use penalty='l2'.")

        def name_of(term: int) -> str:
            return f"X[:, {term - 1}]" if names is None else str(names[term - 1])

        try:
            method, result = self._fit(method, matrix, classes, codes, weight)
        except FitFailure as failure:
            # The fit notices NaN by itself, which spares clean data a pass.
            if isinstance(failure, NotFinite):
                array_input.require_finite(matrix)
            raise InvalidInput(failure.code, failure.describe(name_of, method.learning_rate)) from None
        if result.repeats:
            dropped = ", ".join(map(name_of, result.repeats))
            warnings.warn(
                f"Held at zero, as constants or repeats of earlier columns: {dropped}.", stacklevel=2
            )
        if not result.converged:
            message = f"No convergence after {result.iterations} iterations. {result.remedy}"
            warnings.warn(message, array_input.sklearn_class("ConvergenceWarning", UserWarning), stacklevel=2)

        self.classes_, self.n_features_in_ = classes, matrix.shape[1]
        self.intercept_, self.coef_ = result.theta[:, 0].copy(), result.theta[:, 1:].copy()
        self.n_iter_, self.converged_ = np.array([result.iterations]), result.converged
        self.C_, self.loss_curve_ = method.C, result.losses()
        vars(self).pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = names
        return self

    def _fit(
        self, method: Method, matrix: Floats, classes: NDArray[Any], y: Ints, weight: Floats | None
    ) -> tuple[Method, Fit]:
        block = Block(matrix, np.empty((0, len(y)), np.int32), y, weight)
        scaling = None
        if self.standardize:
            with fitting():
                scaling = moments(MemoryRows(block))
        if self.class_weight is not None:
            factors = array_input.class_weights(self.class_weight, classes, np.bincount(y, weight))
            block = block._replace(weight=block.weighted(factors[y]))
        if self.C == "auto":
            block = block._replace(fold=stratified_folds(y, self.folds, method.seed))
        data = Dataset(MemoryRows(block), Layout(matrix.shape[1]), len(classes), scaling)
        if self.C == "auto":
            method = replace(method, C=cross_validate(data, method, self.folds).best_C)
        resumes = self.warm_start and np.array_equal(getattr(self, "classes_", ()), classes)
        start = np.atleast_2d(self.theta_) if resumes and self.n_features_in_ == matrix.shape[1] else None
        return method, fit(data, method, start)

    def _method(self) -> Method:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise InvalidInput(
                    "invalid_field", f"{name}={getattr(self, name)!r} is not one of {choices}."
                )
        for name, (kind, low, high, others) in _RANGES.items():
            value = getattr(self, name)
            is_number = isinstance(value, kind)
            if not (low <= value <= high if is_number else value in others):
                wanted = " or ".join([f"{kind.__name__.lower()} in [{low:g}, {high:g}]", *map(repr, others)])
                raise InvalidInput("invalid_field", f"{name}={value!r} is not valid: it must be {wanted}.")
        penalty, l1_ratio = self._penalty()
        method = Method(
            penalty,
            1.0 if self.C == "auto" else float(self.C),
            l1_ratio,
            bool(self.fit_intercept),
            self.multi_class,
            self.solver,
            self.max_iter,
            self.tol,
            self.learning_rate,
            self.init,
            self.batch_size,
            self.random_state or 0,
        )
        if conflict := method.conflict(tunes_C=self.C == "auto"):
            raise InvalidInput("invalid_field", conflict)
        return method

    def _penalty(self) -> tuple[Penalty, float | None]:
        """The penalty, and the `l1_ratio` that applies to it."""
        if math.inf == self.C and self.penalty != "firth":
            return "none", None
        if self.penalty == "auto":
            return "elasticnet" if self.l1_ratio else "l2", self.l1_ratio
        return self.penalty or "none", self.l1_ratio

    @property
    def theta_(self) -> Floats:
        """Intercept, then coefficients; one row per class with more than two."""
        theta = np.column_stack([self.intercept_, self.coef_])
        return theta[0] if len(theta) == 1 else theta

    def decision_function(self, X: ArrayLike) -> Floats:
        scores = self._scores(X)
        return scores[0] if len(scores) == 1 else scores.T

    def predict_proba(self, X: ArrayLike) -> Floats:
        scores = self._scores(X)
        return family_for(len(self.classes_), self.multi_class).probabilities(scores).T

    def predict_log_proba(self, X: ArrayLike) -> Floats:
        scores = self._scores(X)
        return family_for(len(self.classes_), self.multi_class).log_probabilities(scores).T

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        scores = self._scores(X)
        return np.asarray(self.classes_.take(scores[0] > 0 if len(scores) == 1 else scores.argmax(axis=0)))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Accuracy."""
        right = self.predict(X) == np.ravel(y)
        return float(np.average(right, weights=array_input.weights(sample_weight, len(right))))

    def _scores(self, X: ArrayLike) -> Floats:
        if not hasattr(self, "coef_"):
            not_fitted = array_input.sklearn_class("NotFittedError", ValueError)
            raise not_fitted("This LogisticRegression is not fitted yet. Call fit first.")
        array_input.require_same_names(getattr(self, "feature_names_in_", None), X)
        matrix = array_input.matrix(X, self.n_features_in_)
        with np.errstate(invalid="ignore"):
            scores: Floats = self.coef_ @ matrix.T + self.intercept_[:, None]
        if not (np.isfinite(scores).all() and self.coef_.any(axis=0).all()):
            array_input.require_finite(matrix)
        return scores

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _DEFAULTS}

    def set_params(self, **params: Any) -> Self:
        if unknown := sorted(params.keys() - _DEFAULTS.keys()):
            raise InvalidInput(
                "unknown_field", f"Invalid parameters {unknown}. Valid ones: {list(_DEFAULTS)}."
            )
        vars(self).update(params)
        return self

    def set_fit_request(self, *, sample_weight: bool | str | None) -> Self:
        """Under scikit-learn's metadata routing: whether `fit` gets the weights, or under which name."""
        return self._request_weights("fit", sample_weight)

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Likewise for `score`."""
        return self._request_weights("score", sample_weight)

    def _request_weights(self, method: str, alias: bool | str | None) -> Self:
        request = self.get_metadata_routing()
        getattr(request, method).add_request(param="sample_weight", alias=alias)
        self._metadata_request = request  # scikit-learn's `clone` copies the attribute of this name
        return self

    def get_metadata_routing(self) -> Any:
        # Only programs that use scikit-learn call this.
        from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

        if hasattr(self, "_metadata_request"):
            return get_routing_for_object(self._metadata_request)
        request = MetadataRequest(owner=type(self).__name__)
        for method in (request.fit, request.score):
            method.add_request(param="sample_weight", alias=None)
        return request

    def __repr__(self) -> str:
        changed = (f"{k}={v!r}" for k, v in self.get_params().items() if repr(v) != repr(_DEFAULTS[k]))
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags  # only scikit-learn calls this

        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())


_DEFAULTS = {name: p.default for name, p in inspect.signature(LogisticRegression).parameters.items()}
