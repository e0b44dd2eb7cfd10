"""How each feature moves the log-odds across its usual values, with the others at their average."""

import math
from dataclasses import replace

import numpy as np

from logitd.core.arrays import Floats
from logitd.model.features import CategoricalFeature, Inputs, NumericFeature
from logitd.model.model import Model
from logitd.model.record import Record
from logitd.model.reports.views import View, per_term

_MOST_LEVELS = 12


def effects(record: Record) -> View:
    model, profile = record.model, record.report.profile
    encoding = model.encoding
    deciles = [own.edges for own in profile.numbers] if profile else [[] for _ in encoding.numeric]
    numbers = [_points(*own) for own in zip(encoding.numeric, deciles, encoding.means, strict=False)]
    levels = [_commonest(feature) for feature in encoding.categorical]
    parts = _own_contributions(model, numbers, levels)

    views = []
    for index, (feature, slot) in enumerate(zip(encoding.features, encoding.slots, strict=True)):
        view: View = {"name": feature.name, "kind": feature.kind}
        if isinstance(feature, NumericFeature):
            view["values"] = numbers[slot]
            view["typical"] = _middle(deciles[slot]) if deciles[slot] else encoding.means[slot]
        else:
            view["values"] = [feature.levels[code] for code in levels[slot]]
            view["typical"] = feature.levels[int(np.argmax(feature.shares))]
        own = parts[: len(view["values"]), index]
        views.append(view | {"effects": per_term(own.T), "span": float(np.ptp(own, axis=0).max())})
    return {"classes": model.target.classes, "features": views}


def _points(feature: NumericFeature, deciles: list[float], mean: float) -> list[float]:
    """Enough values to draw the curve exactly, as it is straight between knots."""
    deciles = _met_in_training(deciles) or [mean]
    points = sorted({*deciles, *feature.knots})
    if len(points) == 1:  # nine rows in ten have one value, so the mean shows where the rest lie
        offset = 10 * (mean - points[0])
        points = sorted([*points, points[0] + math.copysign(max(abs(offset), 1.0), offset)])
    return sorted({*points, *(bound for bound in feature.clip or () if points[0] < bound < points[-1])})


def _met_in_training(edges: list[float]) -> list[float]:
    """Without the edges that lie just under a common value, to give that a bin of its own."""
    return [edge for edge in edges if math.nextafter(edge, math.inf) not in edges]


def _middle(edges: list[float]) -> float:
    values = _met_in_training(edges)
    return values[(len(values) - 1) // 2]


def _commonest(feature: CategoricalFeature) -> list[int]:
    return sorted(np.argsort(np.negative(feature.shares), kind="stable")[:_MOST_LEVELS].tolist())


def _own_contributions(model: Model, numbers: list[list[float]], levels: list[list[int]]) -> Floats:
    """(points, features, outputs). Without products the features are independent, so they share rows."""
    is_product = np.array([term.kind == "product" for term in model.encoding.terms])
    n_points = max([*map(len, numbers), *map(len, levels)])
    values = np.array([np.resize(own, n_points) for own in numbers]).reshape(-1, n_points).T
    codes = np.array([np.resize(own, n_points) for own in levels], np.intp).reshape(-1, n_points)
    return replace(model, theta=np.where(is_product, 0.0, model.theta)).contributions(
        Inputs(values, codes, [])
    )
