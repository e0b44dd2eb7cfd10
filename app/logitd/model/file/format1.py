"""Format 1 of `meta`, as release 0.1.0 wrote it: the migration from it, and the way back.

A model that needs nothing new is still written so, since a rolling upgrade has both releases open it. That
release refuses unknown keys and ignores unknown arrays, so what it can do without goes into `supplement`.
It has one notation for all columns, dates and curves as settings of a numeric feature, and no other kinds.
"""

from typing import Any

from pydantic_core import to_json

Json = dict[str, Any]

_SHARED = ("merge_levels", "decimal", "missing")
_OPTIONAL = (
    "unit",
    "percent",
    "is_flag",
)  # of a notation; without them, no value of the training file is misread
# The keys that format 1 knows, for each part of the report that has grown since.
_REPORT_KEYS = {
    "input": {"format", "header", "delimiter", "decimal", "encoding"},
    "statistics": {"inference", "reason", "deviance", "null_deviance", "aic"},
    "profile": {"rows", "numbers", "scores"},
}


def upgraded(meta: Json, supplement: Json | None = None) -> Json:
    """The same model in format 2. Keys that format 1 lacks are passed on, to be refused with the rest."""
    encoding, target, shared = meta["encoding"], meta["target"], meta.pop("spelling")
    features, means = encoding["features"], encoding.pop("means")
    curves, numeric_means = [], iter(means)
    for index, feature in enumerate(features):
        feature["notation"] = shared | (supplement["notations"][index] if supplement else {})
        if feature["kind"] != "numeric":
            continue
        mean, is_date, day_first = next(numeric_means, 0), feature.pop("is_date"), feature.pop("day_first")
        if supplement and "extents" in supplement:
            feature["extent"] = supplement["extents"][index]
        if is_date:
            feature |= {"kind": "date", "day_first": day_first}
        elif not supplement:  # any feature whose mean allows it may be a flag
            feature["notation"]["is_flag"] = 0 < mean < 1
        if knots := feature.pop("knots"):
            curves.append({"kind": "curve", "feature": index, "knots": knots})
    encoding["derived"] = curves + [
        {"kind": "interaction", "factors": pair} for pair in encoding.pop("products")
    ]
    target |= {"notation": shared, "multi_class": "ovr" if target.pop("one_vs_rest") else "multinomial"}
    for name, part in supplement["report"].items() if supplement else ():
        meta["report"][name] |= part
    if supplement and "unused_columns" in supplement:
        meta["report"]["unused_columns"] = supplement["unused_columns"]
    return meta | {"format": 2, "means": means}


def as_json_arrays(meta: Json) -> dict[str, str]:
    """The texts of the arrays `meta` and, in format 1, `supplement`. Takes `meta` apart."""
    if not _fits_format_1(meta):
        return {"meta": to_json(meta, inf_nan_mode="null").decode()}
    encoding, target, report = meta["encoding"], meta["target"], meta["report"]
    del encoding["scorecard"]
    derived, notations = encoding.pop("derived"), []
    knots = {curve["feature"]: curve["knots"] for curve in derived if curve["kind"] == "curve"}
    for index, feature in enumerate(encoding["features"]):
        notation = feature.pop("notation")
        notations.append({key: notation[key] for key in _OPTIONAL if notation[key]})
        if feature["kind"] != "categorical":
            settings = {"is_date": feature["kind"] == "date", "day_first": feature.pop("day_first", None)}
            feature |= {"kind": "numeric", "knots": knots.get(index, [])} | settings
    encoding["products"] = [product["factors"] for product in derived if product["kind"] == "interaction"]
    encoding["means"], target["one_vs_rest"] = meta.pop("means"), target.pop("multi_class") == "ovr"
    notation = target.pop("notation")
    meta |= {"format": 1, "spelling": {key: notation[key] for key in _SHARED}}
    added = {
        name: {key: report[name].pop(key) for key in list(report[name]) if key not in known}
        for name, known in _REPORT_KEYS.items()
        if report[name] is not None
    }
    supplement = {
        "report": added,
        "notations": notations,
        "extents": [feature.pop("extent", None) for feature in encoding["features"]],
        "unused_columns": report.pop("unused_columns"),
    }
    arrays = {"meta": meta, "supplement": supplement}
    return {name: to_json(value, inf_nan_mode="null").decode() for name, value in arrays.items()}


def _fits_format_1(meta: Json) -> bool:
    features, shared = meta["encoding"]["features"], meta["target"]["notation"]
    kinds = {each["kind"] for each in (*features, *meta["encoding"]["derived"])}
    is_new_target = "trials" in meta["target"] or "n_cuts" in meta["encoding"]
    if is_new_target or not kinds <= {"numeric", "date", "categorical", "curve", "interaction"}:
        return False
    for notation in (shared, *(feature["notation"] for feature in features)):
        has_unit = notation["unit"] and (notation["unit"], notation["percent"]) != ("%", "points")
        has_rules = any(value for key, value in notation.items() if key not in (*_SHARED, *_OPTIONAL))
        if has_unit or has_rules or any(notation[key] != shared[key] for key in ("decimal", "missing")):
            return False
    return True
