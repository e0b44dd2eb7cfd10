"""The fields of a request to predict, or to score a file."""

from typing import Literal

from logitd.forms.base import FileFields, ModelFields, field


class PredictionFields(ModelFields):
    strict: bool = field(
        False,
        "Refuse what would get a warning: an unseen level, an unexpected gap, a number far out of range.",
    )


class ScoreFields(FileFields, PredictionFields):
    format: Literal["csv", "jsonl"] = field(
        "csv", "`csv`, or `jsonl` for one line per row with only what is added, such as `prediction`."
    )
    interval: bool = field(
        False, "Adds `probability_low` and `probability_high`, the 95% interval of the probability."
    )
    reasons: int = field(
        0,
        "Adds `reason_1` and on: so many features that push each row most toward the positive class, or with "
        "more classes toward the predicted one.",
        ge=0,
        le=20,
    )
