"""Keeping model files open to the release that introduced format 1, as a rolling upgrade needs.

That release refuses unknown keys in `meta`, and ignores unknown arrays. So what later releases add goes into
an array of its own, `supplement`. A model that would be misread without its supplement says that it is
format 2, which that release refuses.
"""

import json
from typing import Any, Literal

from pydantic import BaseModel
from pydantic_core import from_json

from logitd.model.model import Model
from logitd.table.values.units import PERCENT

# The keys that format 1 knows, for each part of the report that has grown since.
_FORMAT_1_KEYS = {
    "input": {"format", "header", "delimiter", "decimal", "encoding"},
    "statistics": {"inference", "reason", "deviance", "null_deviance", "aic"},
    "profile": {"rows", "numbers", "scores"},
}


def format_of(model: Model) -> Literal[1, 2]:
    """Format 1 has one notation for all columns, in which 20% is 20."""
    shared = model.spelling.notation
    notations = [feature.notation or shared for feature in model.encoding.features]
    for own in (*notations, model.spelling.label_notation):
        is_plain = (own.unit, own.percent) in (("", None), (PERCENT, "points")) and own.keeps is None
        if not is_plain or (own.decimal, own.missing) != (shared.decimal, shared.missing):
            return 2
    return 1


def split_meta(meta: BaseModel) -> dict[str, str]:
    """The JSON of the arrays `meta` and `supplement`."""
    parts: dict[str, Any] = meta.model_dump(mode="json", include={"report": set(_FORMAT_1_KEYS)})["report"]
    supplement = {
        name: {key: value for key, value in part.items() if key not in _FORMAT_1_KEYS[name]}
        for name, part in parts.items()
        if part is not None
    }
    known = meta.model_dump_json(
        exclude={
            "report": {name: set(part) for name, part in supplement.items()},
            "encoding": {"features": {"__all__": {"notation"}}},
            "spelling": {"of_target"},
        }
    )
    notations = meta.model_dump(
        mode="json",
        include={"encoding": {"features": {"__all__": {"notation"}}}, "spelling": {"of_target"}},
        exclude_defaults=True,
    )
    return {"meta": known, "supplement": json.dumps({"report": supplement} | notations)}


def join_meta(meta: str, supplement: str | None) -> Any:
    """The two as one parsed object."""
    return _merged(from_json(meta), from_json(supplement or "{}"))


def _merged(known: Any, added: Any) -> Any:
    if isinstance(known, list):
        return [_merged(*pair) for pair in zip(known, added, strict=True)]
    return known | {key: _merged(known[key], own) if key in known else own for key, own in added.items()}
