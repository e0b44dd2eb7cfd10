"""The fields of a request to score a file."""

from typing import Literal

from logitd.forms.base import ModelFileFields, field


class ScoreFields(ModelFileFields):
    format: Literal["csv", "jsonl"] = field(
        "csv", "`csv`, or `jsonl` for one line per row with only `prediction` and `probabilities`."
    )
