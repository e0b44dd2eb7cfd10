"""What a report shows of a model: the API's views of it, cut to a size that can be read and printed."""

from dataclasses import replace
from typing import Any

import numpy as np

from logitd.model.record import Record
from logitd.model.reports import views
from logitd.model.reports.coefficients import coefficients
from logitd.model.reports.effects import effects
from logitd.model.reports.scorecard import scorecard
from logitd.model.reports.views import View

_MOST_LINES = 500  # of a table or a list
_MOST_CHARTS, _MOST_PAIRS, _MOST_BINNED = 24, 6, 100
_MOST_CLASSES = 12  # in a chart, where each has a colour of its own
_MOST_POINTS = 800  # of a curve
_LONGEST_TEXT = 1000


def digest(record: Record, reference: str) -> View:
    """`shortened` says what was cut. A view's lists may be the model's own, so none is cut in place."""
    shortened: list[str] = []
    history = views.history(record)
    del history["terms"], history["theta"]
    view = {
        "summary": {"model": reference} | _summary(record, shortened),
        "metrics": _metrics(record),
        "history": history,
        "effects": _effects(record, shortened),
        "unused": _first(
            record.report.unused_columns, _MOST_LINES, "columns that are no features", shortened
        ),
    }
    if record.model.encoding.scorecard:
        view["scorecard"] = _scorecard(record, shortened)
    else:
        view["coefficients"] = _coefficients(record, shortened)
    return {name: _with_short_texts(part) for name, part in view.items()} | {"shortened": shortened}


def _first(items: list[Any], most: int, what: str, shortened: list[str]) -> list[Any]:
    if len(items) > most:
        shortened.append(f"It has {most:,} of the {len(items):,} {what}.")
    return items[:most]


def _summary(record: Record, shortened: list[str]) -> View:
    """Levels are only counted, since the effects name the commonest."""
    summary = views.summary(record)
    del summary["coefficients"]
    summary["features"] = summary["features"][:_MOST_LINES]
    for feature in summary["features"]:
        if "levels" in feature:
            feature.setdefault("n_levels", len(feature.pop("levels")))
    warnings = [warning for warning in summary["warnings"] if warning["code"] != "summary_cut"]
    return summary | {"warnings": _first(warnings, _MOST_LINES, "warnings", shortened)}


def _metrics(record: Record) -> View:
    metrics, threshold = views.stored_metrics(record, None), record.model.target.threshold
    if counts := record.evaluation.counts:
        if threshold is not None and len(counts.scores) > _MOST_POINTS:
            curves = replace(record.evaluation, counts=counts.thinned(_MOST_POINTS, threshold)).curves()
            metrics |= {name: curves[name] for name in ("roc", "precision_recall")}
    else:
        for figures in metrics["per_class"][_MOST_CLASSES:]:
            figures["roc"] = None
    return metrics


def _effects(record: Record, shortened: list[str]) -> View:
    """A feature that gets no chart keeps its usual values, for the tables."""
    view, n_outputs = effects(record), len(record.model.theta)
    features = view["features"]
    strongest = sorted(range(len(features)), key=lambda index: -features[index]["span"])
    if record.model.encoding.scorecard:  # whose bins are charted instead
        strongest.clear()
    charted = set(_first(strongest, _MOST_CHARTS, "features' charts, the strongest", shortened))
    listed = charted.union(_first(list(range(len(features))), _MOST_LINES, "features in its list", shortened))
    view["features"] = [
        features[index]
        if index in charted
        else {key: features[index][key] for key in ("name", "kind", "takes", "values")}
        for index in sorted(listed)
    ]
    view["pairs"] = _first(view["pairs"], _MOST_PAIRS, "strongest pairs", shortened)
    if n_outputs > _MOST_CLASSES:
        shortened.append(f"Its charts have the first {_MOST_CLASSES} of the {n_outputs} classes.")
        _keep_first_classes(view)
    return view


def _keep_first_classes(view: View) -> None:
    def cut(points: list[list[float]] | None) -> list[list[float]] | None:
        return points and [point[:_MOST_CLASSES] for point in points]

    for feature in filter(lambda feature: "effects" in feature, view["features"]):
        for panel in (feature, *feature["cycles"]):
            panel |= {"effects": cut(panel["effects"]), "errors": cut(panel["errors"])}
        if "strongest" in feature:
            feature["strongest"] = feature["strongest"][:_MOST_CLASSES]
    for pair in view["pairs"]:
        pair["effects"] = [cut(row) for row in pair["effects"]]
    view["classes"] = view["classes"][:_MOST_CLASSES]


def _coefficients(record: Record, shortened: list[str]) -> View:
    """A long table loses its words and cells first, which the charts show better, and then its end."""
    encoding, shown = record.model.encoding, record.fitted.copy()
    terms, most = np.flatnonzero(shown), _MOST_LINES // len(record.model.theta)
    if len(terms) > most:
        n_plain = 1 + encoding.layout.n_dense + sum(len(feature.levels) for feature in encoding.categorical)
        shown[min(n_plain, terms[most]) : encoding.layout.cut_span.start] = False
        shortened.append(f"Its table has {shown.sum():,} of the {len(terms):,} terms.")
    table = coefficients(replace(record, fitted=shown))
    for key, what in (("tests", "joint tests"), ("marginal_effects", "marginal effects")):
        table[key] = _first(table.get(key) or [], _MOST_LINES, what, shortened)
    return table


def _scorecard(record: Record, shortened: list[str]) -> View:
    """A group's label names its levels well enough."""
    view = scorecard(record.model)
    features = sorted(view["features"], key=lambda feature: -feature["iv"])
    view["features"] = _first(features, _MOST_BINNED, "features of the scorecard", shortened)
    view["left_out"] = _first(
        view["left_out"], _MOST_LINES, "features that the scorecard left out", shortened
    )
    for feature in view["features"]:
        for each in feature["bins"]:
            if "values" in each:
                each["values"] = []
    return view | {"is_whole": len(features) <= _MOST_BINNED}


def _with_short_texts(value: Any) -> Any:
    match value:
        case str() if len(value) > _LONGEST_TEXT:
            return value[:_LONGEST_TEXT] + "…"
        case list() | tuple():
            return [_with_short_texts(item) for item in value]
        case dict():
            return {key: _with_short_texts(item) for key, item in value.items()}
    return value
