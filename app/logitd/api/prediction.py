"""The one path of a prediction. The native routes, V2 and MLflow only translate to it and from it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from fastapi import Response

from logitd.api.http.body import require_shallow
from logitd.common.errors import TooLarge
from logitd.common.settings import MB, Settings
from logitd.core.arrays import Floats, Ints
from logitd.features.inputs import Inputs, in_blocks
from logitd.model.model import Model
from logitd.model.record import Record
from logitd.model.reports.intervals import interval_effort, require_intervals
from logitd.model.reports.views import NUMBER_BYTES
from logitd.monitoring.served import Served
from logitd.store.store import Version

_EMPTY: Any = np.empty(0)


@dataclass(slots=True)
class Prediction:
    """The arrays are counted for drift a moment later, so they must not be written to."""

    version: Version
    inputs: Inputs
    threshold: float | None
    decisions: Ints  # class indexes; empty unless the request wants labels
    probabilities: Floats  # (rows, classes); empty unless the request wants them


class PredictionRequest(ABC):
    """What a protocol implements. Its constructor parses the body."""

    reference: str
    threshold: float | None
    content: Any  # the JSON that holds the rows
    wants_labels = False
    wants_probabilities = False
    wants_intervals = False

    @abstractmethod
    def read_rows(self, record: Record) -> Inputs: ...

    @abstractmethod
    def respond(self, prediction: Prediction) -> Response: ...

    def row_bytes(self, model: Model) -> int:
        return row_bytes(model, self.wants_probabilities)


RequestParser = Callable[[bytes], PredictionRequest]  # must pickle, since a helper process may call it


def predict(
    request: PredictionRequest,
    version: Version,
    served: Served,
    settings: Settings,
    max_work: float = math.inf,
) -> Response | None:
    """The response, or None if over `max_work` numbers would have to be computed or written for it."""
    model, inputs = version.record.model, request.read_rows(version.record)
    if inputs.notices:  # only a value that was ignored can be nested; any other has been refused
        require_shallow(request.content, settings.max_json_depth)
    threshold = model.threshold(request.threshold)

    n_rows, size, effort = len(inputs.values), request.row_bytes(model), model.row_effort
    if request.wants_intervals:
        require_intervals(version.record)
        size += 2 * len(model.target.family.reported_classes) * NUMBER_BYTES
        effort += interval_effort(version.record)
    require_room(n_rows, size, settings)
    if n_rows * (effort + size // NUMBER_BYTES) > max_work:
        return None

    decisions, probabilities = _score(request, version, inputs, threshold, served)
    return request.respond(Prediction(version, inputs, threshold, decisions, probabilities))


def _score(
    request: PredictionRequest, version: Version, inputs: Inputs, threshold: float | None, served: Served
) -> tuple[Ints, Floats]:
    """Decisions and probabilities, as in `Prediction`. The rows count as served, unless neither is wanted."""
    model = version.record.model
    if not (request.wants_labels or request.wants_probabilities):
        return _EMPTY, _EMPTY
    if len(inputs.values) > model.block_rows:  # so that only what is wanted is held for all rows
        blocks = in_blocks(inputs, model.block_rows)
        results = [_score(request, version, block, threshold, served) for _, block in blocks]
        decisions, probabilities = zip(*results, strict=True)
        return np.concatenate(decisions), np.concatenate(probabilities)
    by_class = model.probabilities(model.scores(inputs))
    served.add(version, inputs, by_class)
    return (
        model.decide(by_class, threshold) if request.wants_labels else _EMPTY,
        np.ascontiguousarray(by_class.T) if request.wants_probabilities else _EMPTY,
    )


def row_bytes(model: Model, as_probabilities: bool) -> int:
    """What a row adds to a JSON response. The size of the request says little about that."""
    return len(model.target.classes) * NUMBER_BYTES if as_probabilities else model.label_bytes


def require_room(n_rows: int, row_bytes: int, settings: Settings) -> None:
    if n_rows * row_bytes > (room := settings.max_answer_mb * MB):
        raise TooLarge(
            "answer_too_large",
            f"The answer for {n_rows:,} rows would take about {n_rows * row_bytes / MB:,.1f} MB; the limit is "
            f"{settings.max_answer_mb:g} MB. Send at most {int(room // row_bytes):,} rows at a time, send a "
            "file to /score, or raise LOGITD_MAX_ANSWER_MB.",
        )
