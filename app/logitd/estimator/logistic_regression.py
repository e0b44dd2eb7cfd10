"""`LogisticRegression`: the training module on arrays, following scikit-learn without needing it."""

import warnings
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from logitd.common.errors import InvalidInput
from logitd.core.arrays import Floats, Ints
from logitd.core.cross_validation import cross_validate
from logitd.core.data.design import Layout, moments, sparse_scales
from logitd.core.data.rows import Block, MemoryRows
from logitd.core.data.sampling import stratified_folds
from logitd.core.data.threads import fitting
from logitd.core.failures import FitFailure, NotFinite
from logitd.core.families.family import Family, family_for
from logitd.core.fit import Fit, fit
from logitd.core.method import Init, Method, MultiClass, PenaltyName, Solver
from logitd.core.problem import Dataset
from logitd.estimator import arguments


@dataclass(eq=False, repr=False)
class LogisticRegression:
    """Minimises the weighted log loss plus penalty / C; equal arguments give scikit-learn's optimum.

    The parameters mean what the fields of `/train` mean. As in scikit-learn, `standardize` is off and
    `class_weight` only weights the rows, with no correction of the intercept. With `penalty="auto"`,
    `l1_ratio` chooses the penalty: 0 or None is L2, 1 is the lasso. `C=inf` is no penalty.

    X may be one of SciPy's sparse matrices or arrays, and stays sparse. `standardize` then divides its
    columns by their SDs without centring them, which has the same optimum.

    After `fit`: `coef_`, `intercept_`, `theta_` (both, intercept first), `classes_`, `n_iter_`, `C_`,
    `converged_` and `loss_curve_`.
    """

    penalty: PenaltyName | Literal["auto"] | None = "auto"
    _: KW_ONLY
    C: float | Literal["auto"] = Method.C
    l1_ratio: float | None = Method.l1_ratio
    fit_intercept: bool = Method.fit_intercept
    standardize: bool = False
    class_weight: Mapping[Any, float] | Literal["balanced"] | None = None
    multi_class: MultiClass = Method.multi_class
    solver: Solver = Method.solver
    max_iter: int | None = Method.max_iter
    tol: float | None = Method.tol
    learning_rate: float = Method.learning_rate
    init: Init = Method.init
    batch_size: int = Method.batch_size
    folds: int = Method.folds
    random_state: int | None = None
    warm_start: bool = False

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        method = arguments.method(vars(self))
        names, matrix = arguments.column_names(X), arguments.matrix(X)
        classes, codes = arguments.labels(y, len(matrix.dense))
        weight = arguments.weights(sample_weight, len(codes))
        if len(classes) < 2 or (weight is not None and np.ptp(codes[weight > 0]) == 0):
            raise InvalidInput("one_class", "y holds only one class with any weight; a fit needs two.")
        if method.penalty == "firth" and not family_for(len(classes), method.multi_class).allows_firth:
            raise InvalidInput("invalid_field", "penalty='firth' needs two classes. Use penalty='l2'.")

        def name_of(term: int) -> str:
            return f"X[:, {term - 1}]" if names is None else str(names[term - 1])

        try:
            result = self._fit(method, matrix, classes, codes, weight)
        except FitFailure as failure:
            # The fit notices NaN by itself, which spares clean data a pass.
            if isinstance(failure, NotFinite):
                arguments.require_finite(matrix)
            raise InvalidInput(failure.code, failure.describe(name_of, method.learning_rate)) from None
        if result.repeats:
            held = ", ".join(map(name_of, result.repeats))
            warnings.warn(f"Held at zero, as constants or repeats of earlier columns: {held}.", stacklevel=2)
        if not result.converged:
            message = f"No convergence after {result.iterations} iterations. {result.remedy}"
            warnings.warn(message, arguments.sklearn_class("ConvergenceWarning", UserWarning), stacklevel=2)

        self.classes_, self.n_features_in_ = classes, matrix.n_features
        self.intercept_, self.coef_ = result.theta[:, 0].copy(), result.theta[:, 1:].copy()
        self.n_iter_, self.converged_ = np.array([result.iterations]), result.converged
        self.C_, self.loss_curve_ = result.method.C, result.losses()
        vars(self).pop("feature_names_in_", None)
        if names is not None:
            self.feature_names_in_ = names
        return self

    def _fit(
        self, method: Method, X: arguments.Matrix, classes: NDArray[Any], y: Ints, weight: Floats | None
    ) -> Fit:
        block = Block(X.dense, np.empty((0, len(y)), np.int32), y, weight, sparse=X.sparse)
        layout = Layout(X.dense.shape[1], (), X.n_features - X.dense.shape[1])
        scaling, units = None, np.ones(layout.n_terms)
        if self.standardize:
            with fitting():
                if X.sparse is None:
                    scaling = moments(MemoryRows(block))
                else:
                    units[1:] = sparse_scales(X.sparse, block.row_weights(), X.n_features)
                    values = X.sparse.values / units[1:].take(X.sparse.columns)
                    block = block._replace(sparse=replace(X.sparse, values=values))
        if self.class_weight is not None:
            factors = arguments.class_weights(self.class_weight, classes, np.bincount(y, weight))
            block = block._replace(weight=block.weighted(factors[y]))
        if self.C == "auto":
            block = block._replace(fold=stratified_folds(y, method.folds, method.seed))
        data = Dataset(MemoryRows(block), layout, len(classes), scaling)
        if self.C == "auto":
            method = replace(method, C=cross_validate(data, method).best_C)
        resumes = self.warm_start and np.array_equal(getattr(self, "classes_", ()), classes)
        start = (
            np.atleast_2d(self.theta_) * units if resumes and self.n_features_in_ == X.n_features else None
        )
        result = fit(data, method, start)
        result.theta[:] /= units
        return result

    @property
    def _family(self) -> Family:
        return family_for(len(self.classes_), self.multi_class)

    @property
    def theta_(self) -> Floats:
        """Intercept, then coefficients; one row per class with more than two."""
        return self._family.squeezed(np.column_stack([self.intercept_, self.coef_]))

    def decision_function(self, X: ArrayLike) -> Floats:
        scores = self._scores(X)
        return self._family.squeezed(scores).T

    def predict_proba(self, X: ArrayLike) -> Floats:
        scores = self._scores(X)
        return self._family.probabilities(scores).T

    def predict_log_proba(self, X: ArrayLike) -> Floats:
        scores = self._scores(X)
        return self._family.log_probabilities(scores).T

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        scores = self._scores(X)
        return np.asarray(self.classes_.take(self._family.most_likely(scores)))

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Accuracy."""
        right = self.predict(X) == np.ravel(y)
        return float(np.average(right, weights=arguments.weights(sample_weight, len(right))))

    def _scores(self, X: ArrayLike) -> Floats:
        if not hasattr(self, "coef_"):
            not_fitted = arguments.sklearn_class("NotFittedError", ValueError)
            raise not_fitted("This LogisticRegression is not fitted yet. Call fit first.")
        arguments.require_same_names(getattr(self, "feature_names_in_", None), X)
        matrix = arguments.matrix(X, self.n_features_in_)
        with np.errstate(invalid="ignore"):
            products = (
                self.coef_ @ matrix.dense.T if matrix.sparse is None else matrix.sparse.times(self.coef_)
            )
            scores: Floats = products + self.intercept_[:, None]
        if not (np.isfinite(scores).all() and matrix.sparse is None and self.coef_.any(axis=0).all()):
            arguments.require_finite(matrix)
        return scores

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _DEFAULTS}

    def set_params(self, **params: Any) -> Self:
        if unknown := sorted(params.keys() - _DEFAULTS.keys()):
            detail = f"Invalid parameters {unknown}. Valid ones: {list(_DEFAULTS)}."
            raise InvalidInput("unknown_field", detail)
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
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags  # only scikit-learn calls this

        target, inputs = TargetTags(required=True), InputTags(sparse=True)
        return Tags("classifier", target, classifier_tags=ClassifierTags(), input_tags=inputs)


_DEFAULTS = {parameter.name: parameter.default for parameter in fields(LogisticRegression)}
