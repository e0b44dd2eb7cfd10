"""What users are shown of a stored model, as JSON-ready values."""

from collections.abc import Iterable
from itertools import accumulate, takewhile, zip_longest
from typing import Any

import orjson

from logitd.common.errors import Notice, listed
from logitd.core.arrays import Floats
from logitd.core.metrics.evaluation import EXACT_SCORES, Evaluation
from logitd.features.encoding import Encoding
from logitd.features.inputs import Inputs
from logitd.model.model import Model
from logitd.model.record import Record
from logitd.model.reports.reasons import EXPLAINED_REASONS, Reasons
from logitd.model.reports.words import explained_entries

View = dict[str, Any]

NUMBER_BYTES = 22  # about what a float takes in JSON, with its comma
_WHOLE_BYTES = 3 * 2**20  # the most that a summary's terms and levels take before they are cut
_CUT_BYTES = 2**18  # for the terms of a larger model, and as much again for its levels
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
    """A very large model's levels and coefficients are cut short, with a warning."""
    model, report, target = record.model, record.report, record.model.target
    theta, names = model.theta[:, record.fitted], record.term_names[1:]
    features = _features(model.encoding)
    n_terms, notices = _cut_to_size(names, len(theta), features)
    intercept, *coefficients = per_term(theta[:, : 1 + n_terms])
    figures = record.evaluation.at(target.threshold)
    view = {
        "created": report.created,
        "target": target.name,
        "classes": target.classes,
        "positive": target.classes[1] if len(target.classes) == 2 else None,
        "threshold": target.threshold,
        "features": features,
        "n_features": sum(feature.n_views for feature in model.encoding.features),
        "rows": report.rows,
        "intercept": intercept,
        "coefficients": dict(zip(names[:n_terms], coefficients, strict=True)),
        "metrics": {name: v for name, v in figures.items() if not isinstance(v, list) and name != "auc_ci"},
        "evaluated_on": report.evaluated_on,
    } | report.model_dump(
        include={"fit", "params", "cross_validation", "input", "warnings", "file", "software"}
    )
    view["warnings"] += notices
    return view


def _features(encoding: Encoding) -> list[View]:
    views = [view for feature in encoding.features for view in feature.views()]
    for derived in encoding.derived:
        views[derived.owners[0]] |= derived.describe()
    return views


def _cut_to_size(terms: list[str], n_outputs: int, features: list[View]) -> tuple[int, list[Notice]]:
    """How many terms to list. Shortens the features' levels in place, the longest lists first."""
    levels, term_bytes = [view.get("levels", []) for view in features], n_outputs * NUMBER_BYTES
    if len(orjson.dumps([terms, levels])) + len(terms) * term_bytes <= _WHOLE_BYTES:
        return len(terms), []
    n_terms = _n_fitting(len(orjson.dumps(term)) + term_bytes for term in terms)
    n_levels = _n_fitting(
        len(orjson.dumps([level for level in rank if level is not None])) for rank in zip_longest(*levels)
    )
    shown = f"the first {n_terms:,} of its {len(terms):,} terms"
    if shortened := [view for view in features if len(view.get("levels", [])) > n_levels]:
        shown += f", and the first {n_levels:,} levels of {listed([view['name'] for view in shortened])}"
    for view in shortened:
        view |= {"levels": view["levels"][:n_levels], "n_levels": len(view["levels"])}
    message = (
        f"The model is large, so this summary lists only {shown}. "
        "The rest are in its coefficients: GET /models/{ref}/coefficients."
    )
    return n_terms, [{"code": "summary_cut", "message": message}]


def _n_fitting(sizes: Iterable[int]) -> int:
    return sum(1 for _ in takewhile(lambda total: total <= _CUT_BYTES, accumulate(sizes)))


def per_term(values: Floats) -> list[Any]:
    """From (outputs, n): n numbers for two classes, or else n lists in the order of the classes."""
    return (values[0] if len(values) == 1 else values.T).tolist()  # type: ignore[no-any-return]


def metrics(model: Model, evaluation: Evaluation, threshold: float | None, notices: list[Notice]) -> View:
    view: View = {"threshold": threshold, "classes": model.target.classes, **evaluation.at(threshold)}
    if threshold is None:
        classes = [
            {"class": label} | figures
            for label, figures in zip(model.target.classes, view["per_class"], strict=True)
        ]
        view["per_class"] = classes
        undefined = {
            name: f"for {listed(lacking)}, as no row has or is given that class; the mean leaves them out"
            for name in _UNDEFINED_WHEN
            if (lacking := [figures["class"] for figures in classes if figures.get(name, 0) is None])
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
    return explanation_head(model, threshold) | explained_rows(model, inputs, threshold)


def explanation_head(model: Model, threshold: float | None) -> View:
    baseline = per_term(model.baseline[:, None])[0]
    return {"classes": model.target.classes, "threshold": threshold, "baseline": baseline}


def explained_rows(model: Model, inputs: Inputs, threshold: float | None) -> View:
    """Each value is a list with an entry per row."""
    parts, scores = model.contributions(inputs), model.scores(inputs)
    shares, names = model.probabilities(scores), model.encoding.names
    by_row = (parts[..., 0] if len(scores) == 1 else parts).tolist()
    decisions = model.decide(shares, threshold)
    contributions = [dict(zip(names, row, strict=True)) for row in by_row]
    view = explained_entries(model, inputs, decisions, contributions) | {
        "contributions": contributions,
        "log_odds": per_term(scores),
        "probabilities": shares.T.tolist(),
        "predictions": model.labels(decisions),
        "reasons": Reasons(model, inputs, parts, decisions, EXPLAINED_REASONS).as_json(),
    }
    return view | {"points": model.encoding.points(inputs).tolist()} if model.encoding.scorecard else view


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
