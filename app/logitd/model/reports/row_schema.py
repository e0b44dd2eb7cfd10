"""The JSON Schema of one row.

It describes the plain spelling of the rows that get no warning about a value. The service takes more: other
spellings, and unless a request is strict, any level, gap or number.
"""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import orjson

from logitd.features.categorical import CategoricalFeature
from logitd.features.extent import Extent
from logitd.features.inputs import LARGEST_NUMBER
from logitd.features.numeric import NumericFeature
from logitd.features.sparse import SparseFeature
from logitd.features.vector import ENTRY_NAME, VectorFeature
from logitd.model.record import Record

Schema = dict[str, Any]

_DIALECT = "https://json-schema.org/draft/2020-12/schema"
_ANY_NUMBER = {"type": "number", "minimum": -LARGEST_NUMBER, "maximum": LARGEST_NUMBER}
# Validators need not check a format, so the pattern says most of it again.
_DATE = (
    r"^[1-9]\d{3}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
    r"(T([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?(Z|[-+]\d\d:\d\d))?$"
)
_EXAMPLE_TERMS = 3


def row_schema(record: Record, reference: str) -> Schema:
    encoding, profile = record.model.encoding, record.report.profile
    head = {
        "$schema": _DIALECT,
        "title": reference,
        "description": f"One row, from which {reference} predicts {record.model.target.name}.",
        "type": "object",
    }
    if isinstance(vector := encoding.features[0], VectorFeature):
        return head | _entries(vector)
    deciles = [histogram.edges for histogram in profile.numbers] if profile else [[]] * len(encoding.numeric)
    numbers = [
        (_date if feature.takes == "dates" else _number)(feature, _typical(feature, edges))
        for feature, edges in zip(encoding.numeric, deciles, strict=False)
    ]
    schemas = encoding.by_feature(
        numbers, list(map(_level, encoding.categorical)), list(map(_text, encoding.sparse))
    )
    properties = dict(zip(encoding.names, schemas, strict=True))
    ignored = [record.model.target.name, *record.report.unused_columns]  # which a row may carry along
    return head | {
        "properties": properties,
        "required": encoding.names,
        "propertyNames": {"enum": list(dict.fromkeys([*encoding.names, *ignored]))},
        "examples": [{name: schema["examples"][0] for name, schema in properties.items()}],
    }


def _typical(feature: NumericFeature, deciles: list[float]) -> float:
    return float(feature.usual_values(deciles, set(), feature.extent.mean if feature.extent else 0.0).typical)


def _number(feature: NumericFeature, typical: float) -> Schema:
    schema: Schema = _ANY_NUMBER | {
        "type": _types(feature, "number", *["boolean"] * feature.notation.is_flag)
    }
    remarks = [f"In {feature.notation.unit}."] if feature.notation.unit else []
    if extent := feature.extent:
        schema |= _range(extent)
        remarks.append(f"Training had {extent.low:.6g} to {extent.high:.6g}.")
    if (markers := feature.notation.missing_numbers) and not feature.has_gaps:
        schema["not"] = {"enum": sorted(markers)}
    return schema | {"description": " ".join(remarks) or "A number.", "examples": [feature.shown(typical)]}


def _range(extent: Extent) -> Schema:
    low, high = extent.limits
    limits = {"minimum": max(low, -LARGEST_NUMBER), "maximum": min(high, LARGEST_NUMBER)}
    return limits | {"x-training-range": [extent.low, extent.high]}


def _date(feature: NumericFeature, typical: float) -> Schema:
    moment = datetime.fromtimestamp(0, UTC) + timedelta(seconds=round(typical * 86_400))
    return {
        "type": _types(feature, "string"),
        "anyOf": [{"format": "date"}, {"format": "date-time"}],
        "pattern": _DATE,
        "description": "A date, or a date with a time and its zone.",
        "examples": [moment.isoformat().removesuffix("T00:00:00+00:00")],
    }


def _types(feature: NumericFeature, *types: str) -> str | list[str]:
    allowed = [*types, "null"] if feature.has_gaps else list(types)
    return allowed if len(allowed) > 1 else allowed[0]


def _level(feature: CategoricalFeature) -> Schema:
    """A level such as 3 or true may come as text or as JSON's own value. The empty one may come as null."""
    values: list[Any] = list(feature.levels)
    for code, level in enumerate(feature.levels):
        with suppress(orjson.JSONDecodeError):
            value = orjson.loads(level.lower() or "null")
            if not isinstance(value, str | list | dict) and feature.code(value) == code:
                values.append(value)
    return {"enum": values, "examples": [feature.levels[feature.commonest(1)[0]]]}


def _text(feature: SparseFeature) -> Schema:
    return {"type": "string", "description": "Any text.", "examples": [" ".join(_first_terms(feature))]}


def _entries(feature: VectorFeature) -> Schema:
    number: Schema = _ANY_NUMBER | (_range(feature.extent) if feature.extent else {})
    return {
        "patternProperties": {f"^{ENTRY_NAME.pattern}$": number | {"description": "It is 0 if absent."}},
        "additionalProperties": False,
        "examples": [dict.fromkeys(_first_terms(feature), min(1, number["maximum"]))],
    }


def _first_terms(feature: SparseFeature) -> list[str]:
    return feature.labels(range(min(feature.n_terms, _EXAMPLE_TERMS)))
