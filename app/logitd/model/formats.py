"""Keeping model files open to the release that introduced format 1, as a rolling upgrade needs.

That release refuses unknown keys in `meta`, and ignores unknown arrays. So what later releases add to the
report goes into an array of its own, `supplement`. A rule that changes predictions cannot be ignored: a
model that has one is format 2, and the rule is written only where it differs from its default.
"""

import json
from typing import Any

from pydantic import BaseModel
from pydantic_core import from_json

# The keys that format 1 knows, for each part of the report that has grown since.
_FORMAT_1_KEYS = {
    "input": {"format", "header", "delimiter", "decimal", "encoding"},
    "statistics": {"inference", "reason", "deviance", "null_deviance", "aic"},
    "profile": {"rows", "numbers", "scores"},
}


def split_meta(meta: BaseModel) -> dict[str, str]:
    """The JSON of the arrays `meta` and `supplement`."""
    parts: dict[str, Any] = meta.model_dump(mode="json", include={"report": set(_FORMAT_1_KEYS)})["report"]
    supplement = {
        name: {key: value for key, value in part.items() if key not in _FORMAT_1_KEYS[name]}
        for name, part in parts.items()
        if part is not None
    }
    known = meta.model_dump_json(exclude={"report": {name: set(part) for name, part in supplement.items()}})
    return {"meta": known, "supplement": json.dumps(supplement)}


def join_meta(meta: str, supplement: str | None) -> Any:
    """The two as one parsed object."""
    whole = from_json(meta)
    for name, part in from_json(supplement or "{}").items():
        whole["report"][name] |= part
    return whole
