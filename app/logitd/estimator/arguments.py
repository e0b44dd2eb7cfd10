"""Checks on the estimator's arguments. Some messages keep the phrases that scikit-learn's tools look for."""

import math
import sys
import warnings
from collections.abc import Mapping
from dataclasses import Field
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, get_args, get_origin

import numpy as np
from numpy.typing import ArrayLike, NDArray

from logitd.common.errors import InvalidInput, listed
from logitd.core.arrays import Floats, Ints
from logitd.core.data.rows import balancing_factors
from logitd.core.data.sparse import Sparse
from logitd.core.method import HYPERPARAMETERS, Method

# The values that the estimator takes besides those that `Method` declares.
_EXTRA_VALUES = {"penalty": ("auto", None), "C": ("auto",), "random_state": (None,)}


def method(params: Mapping[str, Any]) -> Method:
    """The estimator's parameters, checked and translated from scikit-learn's spelling."""
    given: dict[str, Any] = {}
    for name, declared in HYPERPARAMETERS.items():
        param = "random_state" if name == "seed" else name
        given[name] = params[param]
        if declared.type is bool:
            given[name] = bool(given[name])
        elif given[name] is not declared.default:
            _check(param, given[name], declared)
    penalty, C = given["penalty"] or "none", given["C"]
    if math.inf == C and penalty != "firth":
        penalty, given["l1_ratio"] = "none", None
    elif penalty == "auto":
        penalty = "elasticnet" if given["l1_ratio"] else "l2"
    given.update(penalty=penalty, C=1.0 if C == "auto" else float(C), seed=given["seed"] or 0)
    result = Method(**given)
    if conflict := result.conflict(tunes_C=C == "auto"):
        raise InvalidInput("invalid_field", conflict)
    return result


def _check(name: str, value: Any, declared: Field[Any]) -> None:
    others: tuple[Any, ...] = _EXTRA_VALUES.get(name, (None,) if declared.default is None else ())
    if isinstance(value, str | None) and value in others:
        return
    if get_origin(declared.type) is Literal:
        choices = get_args(declared.type)
        if value not in choices:
            raise InvalidInput("invalid_field", f"{name}={value!r} is not one of {choices + others}.")
        return
    kind = Integral if declared.type in (int, int | None) else Real
    bounds = declared.metadata
    low = bounds["gt"] + sys.float_info.min if "gt" in bounds else bounds.get("ge", -math.inf)
    high = bounds.get("le", math.inf)
    if not (isinstance(value, kind) and low <= value <= high):
        wanted = " or ".join([f"{kind.__name__.lower()} in [{low:g}, {high:g}]", *map(repr, others)])
        raise InvalidInput("invalid_field", f"{name}={value!r} is not valid: it must be {wanted}.")


def sklearn_class(name: str, otherwise: type[Exception]) -> Any:
    """scikit-learn's exception or warning for a program that has loaded it, and so may catch it."""
    return getattr(sys.modules.get("sklearn.exceptions"), name, otherwise)


def _invalid(detail: str) -> InvalidInput:
    return InvalidInput("invalid_array", detail)


class Matrix(NamedTuple):
    """X as a block holds it: all of its columns are in one part or the other."""

    dense: Floats
    sparse: Sparse | None
    n_features: int


def matrix(X: ArrayLike, n_features: int | None = None) -> Matrix:
    is_sparse = hasattr(X, "tocsr")
    array: Any = X if is_sparse else np.asarray(X)
    if array.dtype.kind == "c":
        raise _invalid("Complex data not supported in X.")
    if array.ndim != 2:
        raise _invalid(f"X must be 2D, not {array.ndim}D. Reshape your data to (rows, features).")
    if 0 in array.shape:
        what = "feature(s)" if array.shape[0] else "sample(s)"
        raise _invalid(f"X has 0 {what} (shape={array.shape}) while a minimum of 1 is required.")
    if n_features not in (None, array.shape[1]):
        raise _invalid(
            f"X has {array.shape[1]} features, but LogisticRegression is expecting {n_features} features as input."
        )
    if is_sparse:
        return Matrix(np.empty((array.shape[0], 0)), _compressed(array), array.shape[1])
    # BLAS needs one axis to be contiguous.
    return Matrix(
        np.asarray(array, np.float64, order="K" if 8 in array.strides else "C"), None, array.shape[1]
    )


def _compressed(X: Any) -> Sparse:
    """One of SciPy's matrices or arrays, by its own methods. The caller's is left as it was."""
    rows = X.tocsr()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    # NumPy would widen narrower indexes in every pass.
    starts, columns = (np.asarray(indexes, np.intp) for indexes in (rows.indptr, rows.indices[: rows.nnz]))
    return Sparse(starts, columns, np.asarray(rows.data[: rows.nnz], np.float64))


def require_finite(X: Matrix) -> None:
    if not (finite := np.isfinite(X.dense if X.sparse is None else X.sparse.values)).all():
        first = int(finite.argmin())
        if X.sparse is None:
            row, column = divmod(first, X.n_features)
        else:
            row, column = int(X.sparse.starts.searchsorted(first, "right")) - 1, X.sparse.columns[first]
        raise _invalid(f"X contains NaN or infinity, first at X[{row}, {column}]. Fill or drop such values.")


def column_names(X: ArrayLike) -> NDArray[np.object_] | None:
    names = list(getattr(X, "columns", ()))
    return np.array(names, object) if names and all(isinstance(name, str) for name in names) else None


def require_same_names(fitted: NDArray[np.object_] | None, X: ArrayLike) -> None:
    names = column_names(X)
    if fitted is not None and names is not None and not np.array_equal(fitted, names):
        raise _invalid(
            f"The feature names should match those that were passed during fit, in order: {listed(list(fitted))}."
        )


def labels(y: ArrayLike | None, n_rows: int) -> tuple[NDArray[Any], Ints]:
    """The sorted classes, and each row's index into them."""
    if y is None:
        raise _invalid("fit requires y to be passed, but the target y is None.")
    array = np.asarray(y)
    if array.shape == (n_rows, 1):
        message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
        warnings.warn(message, sklearn_class("DataConversionWarning", UserWarning), stacklevel=3)
        array = array.ravel()
    if array.shape != (n_rows,):
        raise _invalid(f"y should be a 1d array with one label for each of {n_rows} rows, not {array.shape}.")
    if array.dtype.kind in "biuf":
        # Most targets have two values, which need no sort.
        low, high = array.min(), array.max()
        is_high = array == high
        if low != high and np.count_nonzero(is_high) + np.count_nonzero(array == low) == n_rows:
            classes, codes = np.array([low, high]), is_high.view(np.int8)
        else:
            classes = np.unique(array)
            codes = np.searchsorted(classes, array)
    else:
        try:
            classes, codes = np.unique(array, return_inverse=True)
        except TypeError:
            raise _invalid("Unknown label type: y mixes types or has missing labels. Use one type.") from None
    for label in classes.tolist():
        if isinstance(label, float | complex) and not (isinstance(label, float) and label.is_integer()):
            raise _invalid(f"Unknown label type: y holds {label}, so it is continuous, NaN or infinite.")
    return classes, codes


def weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    weight = np.asarray(sample_weight, np.float64)
    if weight.ndim == 0:
        weight = np.full(n_rows, weight)
    if weight.shape != (n_rows,):
        raise _invalid(f"sample_weight must have the shape ({n_rows},), not {weight.shape}.")
    if not (np.isfinite(weight).all() and weight.min() >= 0 and weight.any()):
        raise _invalid("sample_weight must be finite and not negative, and the weights not all zero.")
    return weight


def class_weights(wanted: Mapping[Any, float] | str, classes: NDArray[Any], totals: NDArray[Any]) -> Floats:
    if wanted == "balanced":
        return balancing_factors(totals)
    if not isinstance(wanted, Mapping):
        raise _invalid(f"class_weight must be 'balanced', a dict or None, not {wanted!r}.")
    known = classes.tolist()
    if (unknown := [label for label in wanted if label not in known]) and not set(known) <= wanted.keys():
        raise _invalid(f"class_weight names {listed(unknown)}, but the classes are {listed(known)}.")
    factors = np.array([wanted.get(label, 1.0) for label in known], np.float64)
    if not (np.isfinite(factors).all() and factors.min() >= 0 and np.count_nonzero(factors) > 1):
        raise _invalid("class_weight must be finite and not negative, and above zero for two classes.")
    return factors
