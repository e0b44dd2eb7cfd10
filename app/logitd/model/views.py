"""What users are shown of a stored model, as JSON-ready values."""

import math
from typing import Any

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.metrics import EXACT_SCORES, Evaluation
from logitd.core.ranking import Z_95
from logitd.errors import Notice, listed
from logitd.model.features import Feature, Inputs
from logitd.model.model import Model
from logitd.model.record import Record

View = dict[str, Any]

_NO_POSITIVES, _NO_NEGATIVES = "no row is of the positive class", "no row is of the negative class"
_UNDEFINED_WHEN = {
    "auc": "the rows are all of one class (so also gini, ks and roc)",
    "auc_ci": "a class has only one row or none, counting each row by its weight",
    "tpr": _NO_POSITIVES,
    "average_precision": _NO_POSITIVES,
    "fpr": _NO_NEGATIVES,
    "precision": "no row is predicted positive; try a lower threshold",
    "f1": "no row is positive or predicted positive",
}


def summary(record: Record) -> View:
    model, report, target = record.model, record.report, record.model.target
    intercept, *coefficients = per_term(model.theta[:, record.fitted])
    figures = record.evaluation.at(target.threshold)
    return {
        "created": report.created,
        "target": target.name,
        "classes": target.classes,
        "positive": target.classes[1] if len(target.classes) == 2 else None,
        "threshold": target.threshold,
        "features": [_feature(feature) for feature in model.encoding.features],
        "rows": report.rows,
        "intercept": intercept,
        "coefficients": dict(zip(record.term_names[1:], coefficients, strict=True)),
        "metrics": {name: v for name, v in figures.items() if not isinstance(v, list) and name != "auc_ci"},
        "evaluated_on": report.evaluated_on,
    } | report.model_dump(
        include={"fit", "params", "cross_validation", "input", "warnings", "file", "software"}
    )


def _feature(feature: Feature) -> View:
    view: View = {"name": feature.name, "kind": feature.kind}
    if feature.kind == "categorical":
        return view | {"levels": feature.levels}
    return view | feature.model_dump(include={"clip", "knots", "is_date"}, exclude_defaults=True)


def per_term(values: Floats) -> list[Any]:
    """From (outputs, n): n numbers for two classes, or else n lists in the order of the classes."""
    return (values[0] if len(values) == 1 else values.T).tolist()  # type: ignore[no-any-return]


def metrics(model: Model, evaluation: Evaluation, threshold: float | None, notices: list[Notice]) -> View:
    view: View = {"threshold": threshold, "classes": model.target.classes, **evaluation.at(threshold)}
    if threshold is None:
        classes = [{"class": c} | own for c, own in zip(model.target.classes, view["per_class"], strict=True)]
        view["per_class"] = classes
        undefined = {
            name: f"for {listed(lacking)}, as no row has or is given that class; the mean leaves them out"
            for name in _UNDEFINED_WHEN
            if (lacking := [own["class"] for own in classes if own.get(name, 0) is None])
        }
    else:
        undefined = {name: f"because {why}" for name, why in _UNDEFINED_WHEN.items() if view[name] is None}
    warnings = notices + [
        {"code": "undefined_metric", "message": f"{name} is undefined {why}."}
        for name, why in undefined.items()
    ]
    if evaluation.thinned:
        message = (
            f"There are over {EXACT_SCORES:,} distinct scores, so the curves are thinned, and so are the "
            "counts at thresholds other than the one that was evaluated. AUC is exact, or on shards within 1e-5."
        )
        warnings.append({"code": "thinned_curve", "message": message})
    return view | evaluation.curves() | {"exact": not evaluation.thinned, "warnings": warnings}


def stored_metrics(record: Record, threshold: float | None) -> View:
    head = {"evaluated_on": record.report.evaluated_on, "rows": record.report.evaluated_rows}
    caveats: list[Notice] = [
        {"code": warning.code, "message": warning.message}
        for warning in record.report.warnings
        if warning.code == "few_rows"
    ]
    return head | metrics(record.model, record.evaluation, record.model.threshold(threshold), caveats)


def explanations(model: Model, inputs: Inputs, threshold: float | None) -> View:
    parts, scores = model.contributions(inputs), model.scores(inputs)
    shares, names = model.probabilities(scores), model.encoding.names
    return {
        "classes": model.target.classes,
        "threshold": threshold,
        "baseline": per_term(model.baseline[:, None])[0],
        "contributions": [dict(zip(names, per_term(row.T), strict=True)) for row in parts],
        "log_odds": per_term(scores),
        "probabilities": shares.T.tolist(),
        "predictions": model.labels(model.decide(shares, threshold)),
    }


def history(record: Record) -> View:
    trace = record.trace
    thetas = trace.thetas[..., record.fitted]
    return {
        "solver": record.report.fit["solver"],
        "converged": record.report.fit["converged"],
        "thinned": len(trace.iterations) <= trace.iterations[-1],
        "terms": record.term_names,
        "iterations": trace.iterations.tolist(),
        "loss": trace.losses.tolist(),
        "theta": (thetas[:, 0] if thetas.shape[1] == 1 else thetas).tolist(),
    }


def coefficients(record: Record) -> View:
    target, statistics = record.model.target, record.report.statistics
    theta = record.model.theta[:, record.fitted]
    errors = np.zeros_like(theta) if record.std_errors is None else record.std_errors[:, record.fitted]
    classes, against = target.classes[1:], target.classes[0]
    if target.one_vs_rest:
        classes, against = target.classes, "(rest)"
    elif len(theta) > 1:
        theta, errors = theta[1:] - theta[0], errors[1:]
    terms = [
        {"term": name, "class": label}
        | _table_row(estimate, error, statistics.inference == "wald")
        | ({"vs_average": _interval(estimate, math.sqrt(max(error**2 - common, 0.0)))} if common else {})
        for label, estimates, own_errors in zip(classes, theta.tolist(), errors.tolist(), strict=True)
        for name, estimate, error, common in zip(
            record.term_names, estimates, own_errors, _common_variances(record), strict=True
        )
    ]
    if not record.report.params["fit_intercept"]:
        terms = [term for term in terms if term["term"] != record.term_names[0]]
    return {"against": against, "terms": terms} | statistics.model_dump()


def _common_variances(record: Record) -> list[float]:
    """Per term, the variance of a shift common to its column's levels, under L2.

    The intercept absorbs such a shift, so only the penalty bounds it: its variance is C / levels.
    """
    model, params = record.model, record.report.params
    variances = np.zeros(model.theta.shape[1])
    if record.report.statistics.inference == "laplace" and params["fit_intercept"]:
        n_outputs = 2 if len(model.theta) > 1 and not model.target.one_vs_rest else 1  # in a contrast
        for span in model.encoding.layout.level_spans:
            variances[span] = n_outputs * params["C"] / (span.stop - span.start)
    return variances[record.fitted].tolist()  # type: ignore[no-any-return]


def _table_row(estimate: float, error: float, has_test: bool) -> View:
    z = estimate / error if error and has_test else None
    p_value = None if z is None else math.erfc(abs(z) / math.sqrt(2))
    return {"estimate": estimate, "odds_ratio": _odds(estimate), "z": z, "p_value": p_value} | _interval(
        estimate, error
    )


def _interval(estimate: float, error: float) -> View:
    low, high = estimate - Z_95 * error, estimate + Z_95 * error
    view = {
        "std_error": error,
        "ci_low": low,
        "ci_high": high,
        "odds_ratio_low": _odds(low),
        "odds_ratio_high": _odds(high),
    }
    return view if error else dict.fromkeys(view)


def _odds(log_odds: float) -> float | None:
    return math.exp(log_odds) if log_odds < 709 else None
