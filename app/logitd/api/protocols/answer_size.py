"""What a row adds to an answer, in bytes. A request's own size says little about that."""

import orjson

from logitd.common.errors import TooLarge
from logitd.common.settings import MB, Settings
from logitd.model.model import Model
from logitd.model.reports.summary_size import NUMBER_BYTES


def probability_bytes(model: Model, number_bytes: int = NUMBER_BYTES) -> int:
    return len(model.target.classes) * number_bytes


def explanation_bytes(model: Model) -> int:
    """A name and contributions for each feature, then the log-odds, the probabilities and the label."""
    names = model.encoding.names
    numbers = (len(names) + 1) * len(model.theta)
    return len(orjson.dumps(names)) + numbers * NUMBER_BYTES + probability_bytes(model) + model.label_bytes


def require_room(n_rows: int, row_bytes: int, settings: Settings) -> None:
    if n_rows * row_bytes > (room := settings.max_answer_mb * MB):
        raise TooLarge(
            "answer_too_large",
            f"The answer for {n_rows:,} rows would take about {n_rows * row_bytes / MB:,.1f} MB; the limit is "
            f"{settings.max_answer_mb:g} MB. Send at most {int(room // row_bytes):,} rows at a time, send a "
            "file to /score, or raise LOGITD_MAX_ANSWER_MB.",
        )
