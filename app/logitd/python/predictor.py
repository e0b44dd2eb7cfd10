"""Predictions, asked for in the same way of a service and of a saved model."""

import re
from abc import ABC, abstractmethod
from io import BytesIO
from tempfile import TemporaryFile
from typing import IO, Any

from logitd.common.progress import Progress, no_progress
from logitd.python.rows import (
    Answer,
    FilePath,
    Label,
    Rows,
    as_json_rows,
    collector_paused,
    is_frame,
    is_path,
    read_json_lines,
    warn,
)
from logitd.python.whole_files import replacing

KEYS = {"predict": "predictions", "predict_proba": "probabilities"}  # what each route answers with
_FEW_ROWS = 2000
_READ_BYTES = 2**22


class Predictor(ABC):
    """`rows` is a path, a pandas or polars frame, an array, or one or more dicts or lists.

    `fields` are those of the routes, such as `model` and `threshold`.
    """

    def predict(self, rows: Rows, **fields: Any) -> list[Label]:
        """Each row's class."""
        return self._column("predict", rows, fields)

    def predict_proba(self, rows: Rows, **fields: Any) -> list[list[float]]:
        """Each row's probabilities, in the order of the summary's `classes`."""
        return self._column("predict_proba", rows, fields)

    def explain(self, rows: Rows, **fields: Any) -> Answer:
        """How far each feature moves each row's log-odds. Takes rows in memory, not a path."""
        return self._answer("explain", as_json_rows(self._named(rows, fields)), fields)

    def score(
        self, rows: Rows, output: FilePath, *, progress: Progress = no_progress, **fields: Any
    ) -> Answer:
        """Write the rows, with predictions added, as CSV. Returns their count and any warnings."""
        with replacing(output) as file:
            return self.score_into(rows, file, progress=progress, **fields)

    def score_as_lists(self, rows: Rows, *, progress: Progress = no_progress, **fields: Any) -> Answer:
        """`predictions` and `probabilities` of a file's rows, in one pass."""
        return self._scored(list(KEYS.values()), rows, fields | {"progress": progress})

    @abstractmethod
    def score_into(
        self, rows: Rows, file: IO[bytes], *, progress: Progress = no_progress, **fields: Any
    ) -> Answer:
        """`score`, into an open file, which after an error may hold only some rows."""

    @abstractmethod
    def _answer(self, route: str, rows: list[Any], fields: dict[str, Any]) -> Answer: ...

    @abstractmethod
    def _feature_names(self, fields: dict[str, Any]) -> list[str]: ...

    def _answer_frame(self, route: str, frame: Rows, fields: dict[str, Any]) -> Answer:
        """By columns, since making a dict of each row would cost more than all the rest."""
        return self._scored([KEYS[route]], frame, fields)

    def _scored(self, keys: list[str], rows: Rows, fields: dict[str, Any]) -> Answer:
        """Only these lists are kept, since many classes' probabilities take far more room than the labels."""
        lists: dict[str, list[Any]] = {key: [] for key in keys}
        with TemporaryFile() as lines:
            answer = self.score_into(rows, lines, format="jsonl", **fields)
            lines.seek(0)
            with collector_paused():
                while text := lines.read(_READ_BYTES) + lines.readline():
                    some = read_json_lines(BytesIO(text))
                    for key in keys:
                        lists[key] += some[key]
        return answer | lists

    def _named(self, rows: Rows, fields: dict[str, Any]) -> Rows:
        """pandas calls the columns of a headerless file 0, 1..., and a model of that file x1, x2..."""
        labels = list(getattr(rows, "columns", ()))
        if not labels or not all(isinstance(label, int) for label in labels):
            return rows
        if not all(re.fullmatch(r"x\d+", name) for name in self._feature_names(fields)):
            return rows
        return rows.rename(columns=lambda label: f"x{label + 1}")

    def _column(self, route: str, rows: Rows, fields: dict[str, Any]) -> list[Any]:
        if is_path(rows):
            answer = self._scored([KEYS[route]], rows, fields)
        elif is_frame(rows) and len(rows) > _FEW_ROWS:
            answer = self._answer_frame(route, self._named(rows, fields), fields)
        elif json_rows := as_json_rows(self._named(rows, fields)):
            answer = self._answer(route, json_rows, fields)
        else:
            return []
        warn(answer["warnings"], rows)
        return list(answer[KEYS[route]])
