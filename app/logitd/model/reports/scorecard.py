"""A scorecard's table, as JSON-ready values and as CSV."""

import csv
import io
from itertools import pairwise
from typing import Any

import orjson

from logitd.common.errors import InvalidInput
from logitd.common.spreadsheet import as_text
from logitd.features.binning import Binning, Intervals, Scorecard
from logitd.features.categorical import CategoricalFeature
from logitd.features.feature import Feature
from logitd.features.numeric import NumericFeature
from logitd.model.model import Model

View = dict[str, Any]

_COLUMNS = ("feature", "label", "low", "high", "values", "missing", "rows", "events", "woe", "iv", "points")


def require_scorecard(model: Model) -> Scorecard:
    if model.encoding.scorecard is None:
        raise InvalidInput(
            "not_a_scorecard", "This model is no scorecard, so it has no points. Train one with expand=bins."
        )
    return model.encoding.scorecard


def scorecard(model: Model) -> View:
    card, encoding = require_scorecard(model), model.encoding
    return {
        "positive": model.target.classes[1],
        "scale": card.scale.model_dump(),
        "base_points": card.base_points,
        "features": list(map(_feature, encoding.features, encoding.binnings, card.points)),
        "left_out": [feature.model_dump() for feature in card.left_out],
    }


def as_csv(model: Model) -> str:
    """A line for the base, and then for each feature its bins and what any other value gets."""
    table, text = scorecard(model), io.StringIO()
    lines = [{"feature": "(base)", "points": table["base_points"]}]
    for feature in table["features"]:
        # A number's intervals hold every value, so only a gap can be without a bin.
        is_whole = feature["cuts"] is not None and feature["bins"][-1]["missing"]
        other = {"label": "(other)", "rows": 0, "events": 0, "points": feature["other_points"]}
        bins = feature["bins"] + [other] * (not is_whole)
        lines += [{"feature": feature["name"], "iv": feature["iv"]} | line for line in bins]
    csv.writer(text).writerows([_COLUMNS, *([_cell(line.get(key)) for key in _COLUMNS] for line in lines)])
    return text.getvalue()


def _cell(value: object) -> str:
    if isinstance(value, str):
        return as_text(value)
    return "" if value is None or value == [] else orjson.dumps(value).decode()


def _feature(feature: Feature, binning: Binning, points: list[int]) -> View:
    axis, contents = binning.axis, list[View]()
    if isinstance(axis, Intervals):
        assert isinstance(feature, NumericFeature)
        cuts, special = (list(map(feature.shown, each)) for each in (axis.edges, axis.special))
        contents += [{"low": low, "high": high} for low, high in pairwise([None, *cuts, None])]
        contents += [{"values": [value]} for value in special] + [{"values": []}] * axis.has_gaps
    else:
        assert isinstance(feature, CategoricalFeature)
        cuts, special = None, [feature.levels[code] for code in axis.special]
        contents += [{"values": list(filter(None, levels))} for levels in axis.members(feature)]
    figures = zip(binning.rows, binning.events, binning.woe.tolist(), points, strict=True)
    bins = [
        {"label": label, **content, "missing": content.get("values") == []}
        | {"rows": _count(rows), "events": _count(events), "woe": woe, "points": own}
        for label, content, (rows, events, woe, own) in zip(
            axis.labels(feature), contents, figures, strict=True
        )
    ]
    settings = {"trend": binning.trend, "cuts": cuts, "special": special}
    return {
        "name": feature.name,
        "kind": feature.kind,
        "iv": binning.iv,
        **settings,
        "bins": bins,
        "other_points": 0,
    }


def _count(weight: float) -> float:
    return int(weight) if weight.is_integer() and weight < 2**53 else weight
