"""The methods for predicting that a client and a saved model share."""

import re
import warnings
from abc import ABC, abstractmethod
from operator import itemgetter
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, Any

import orjson

from logitd.common.progress import Progress, no_progress
from logitd.python.atomic import atomic_file
from logitd.python.rows import FilePath, Result, RowsLike, as_json_rows, gc_paused, is_frame, is_path

if TYPE_CHECKING:
    from logitd.model.target import Label

ANSWER_KEYS = {"predict": "predictions", "predict_proba": "probabilities"}  # by route
_LINE_KEYS = {"predictions": "prediction", "probabilities": "probabilities"}  # the same, in a line of JSON
_FEW_ROWS = 2000  # a longer frame is read by columns
_READ_BYTES = 2**22


class LogitdWarning(UserWarning):
    """A prediction was made, but with a caveat, such as a level that training did not have."""


class Predictor(ABC):
    """`rows` is a path, a pandas or polars frame, an array, or one or more dicts or lists.

    `fields` are those of the routes, such as `model` and `threshold`.
    """

    def predict(self, rows: RowsLike, **fields: Any) -> "list[Label]":
        """Each row's class."""
        return self._per_row("predict", rows, fields)

    def predict_proba(self, rows: RowsLike, **fields: Any) -> list[list[float]]:
        """Each row's probabilities, in the order of the summary's `classes`."""
        return self._per_row("predict_proba", rows, fields)

    def explain(self, rows: RowsLike, **fields: Any) -> Result:
        """How far each feature moves each row's log-odds. Takes rows in memory, not a path."""
        return self._answer("explain", as_json_rows(self._with_names(rows, fields)), fields)

    def score(
        self, rows: RowsLike, output: FilePath, *, progress: Progress = no_progress, **fields: Any
    ) -> Result:
        """Write the rows, with predictions added, as CSV. Returns their count and any warnings."""
        with atomic_file(output) as file:
            return self.score_into(rows, file, progress=progress, **fields)

    def score_as_lists(self, rows: RowsLike, *, progress: Progress = no_progress, **fields: Any) -> Result:
        """`predictions` and `probabilities` of a file's rows, in one pass."""
        return self._score_to_lists(list(ANSWER_KEYS.values()), rows, fields | {"progress": progress})

    @abstractmethod
    def score_into(
        self, rows: RowsLike, file: IO[bytes], *, progress: Progress = no_progress, **fields: Any
    ) -> Result:
        """`score`, into an open file, which after an error may hold only some rows."""

    @abstractmethod
    def _answer(self, route: str, rows: list[Any], fields: dict[str, Any]) -> Result: ...

    @abstractmethod
    def _feature_names(self, fields: dict[str, Any]) -> list[str]: ...

    def _answer_frame(self, route: str, frame: RowsLike, fields: dict[str, Any]) -> Result:
        """A long frame is read by columns, since making a dict of each row would be most of the work."""
        return self._score_to_lists([ANSWER_KEYS[route]], frame, fields)

    def _score_to_lists(self, keys: list[str], rows: RowsLike, fields: dict[str, Any]) -> Result:
        """Score the rows as a file. Only the lists in `keys` are kept, since probabilities can be large."""
        lists: dict[str, list[Any]] = {key: [] for key in keys}
        with TemporaryFile() as lines:
            answer = self.score_into(rows, lines, format="jsonl", **fields)
            lines.seek(0)
            with gc_paused():
                while text := lines.read(_READ_BYTES) + lines.readline():
                    scored = orjson.loads(b"[%b]" % text.rstrip().replace(b"\n", b","))
                    for key in keys:
                        lists[key] += map(itemgetter(_LINE_KEYS[key]), scored)
        return answer | lists

    def _with_names(self, rows: RowsLike, fields: dict[str, Any]) -> RowsLike:
        """pandas calls the columns of a headerless file 0, 1..., and a model of that file x1, x2..."""
        labels = list(getattr(rows, "columns", ()))
        if not labels or not all(isinstance(label, int) for label in labels):
            return rows
        if not all(re.fullmatch(r"x\d+", name) for name in self._feature_names(fields)):
            return rows
        return rows.rename(columns=lambda label: f"x{label + 1}")

    def _per_row(self, route: str, rows: RowsLike, fields: dict[str, Any]) -> list[Any]:
        if is_path(rows):
            answer = self._score_to_lists([ANSWER_KEYS[route]], rows, fields)
        elif is_frame(rows) and len(rows) > _FEW_ROWS:
            answer = self._answer_frame(route, self._with_names(rows, fields), fields)
        elif json_rows := as_json_rows(self._with_names(rows, fields)):
            answer = self._answer(route, json_rows, fields)
        else:
            return []
        for notice in answer["warnings"]:
            # A frame, like a file, is expected to have more columns than the model uses.
            if notice["code"] != "extra_feature" or not is_frame(rows):
                warnings.warn(notice["message"], LogitdWarning, stacklevel=3)
        return list(answer[ANSWER_KEYS[route]])
