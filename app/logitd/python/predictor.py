"""The methods that a client and a saved model share."""

import re
import warnings
from abc import ABC, abstractmethod
from collections import defaultdict
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, Any, Literal, overload

import orjson

from logitd.common.errors import InvalidInput
from logitd.common.progress import Progress, no_progress
from logitd.python.atomic import atomic_file
from logitd.python.rows import (
    FilePath,
    NamedMatrix,
    Result,
    RowsLike,
    as_json_rows,
    gc_paused,
    is_frame,
    is_matrix,
    is_path,
)

if TYPE_CHECKING:
    from logitd.model.target import Label

# By route: the list that it answers with and a second one, and the flag that asks for more.
_LISTS = {"predict": ["predictions", "probabilities"], "predict_proba": ["probabilities", "intervals"]}
FLAGS = {"predict": "probabilities", "predict_proba": "interval", "explain": "interval"}
# The list that gathers a key of the lines of /score, where their names differ.
_LIST_OF = {"prediction": "predictions", "interval": "intervals"}
_OF_SOME_ROUTES = ("format", "interval", "probabilities", "reasons")
_FEW_ROWS, _FEW_CELLS = 2000, 200_000  # a larger frame is read by columns
_READ_BYTES = 2**22


class LogitdWarning(UserWarning):
    """A prediction was made, but with a caveat, such as a level that training did not have."""


class Predictor(ABC):
    """`rows` is a path, a pandas or polars frame, an array, or one or more dicts or lists.

    `fields` are those of the routes, such as `model`, `threshold` and `strict`.
    """

    @overload
    def predict(self, rows: RowsLike, *, probabilities: Literal[True], **fields: Any) -> Result: ...
    @overload
    def predict(
        self, rows: RowsLike, *, probabilities: Literal[False] = False, **fields: Any
    ) -> "list[Label]": ...
    def predict(self, rows: RowsLike, *, probabilities: bool = False, **fields: Any) -> Any:
        """Each row's class. With `probabilities`, a dict of the lists `predictions` and `probabilities`."""
        return self._per_row("predict", rows, probabilities, fields)

    @overload
    def predict_proba(self, rows: RowsLike, *, interval: Literal[True], **fields: Any) -> Result: ...
    @overload
    def predict_proba(
        self, rows: RowsLike, *, interval: Literal[False] = False, **fields: Any
    ) -> list[list[float]]: ...
    def predict_proba(self, rows: RowsLike, *, interval: bool = False, **fields: Any) -> Any:
        """Each row's probabilities, in the order of the summary's `classes`.

        With `interval`, a dict of the lists `probabilities` and `intervals`.
        """
        return self._per_row("predict_proba", rows, interval, fields)

    def explain(self, rows: RowsLike, *, interval: bool = False, **fields: Any) -> Result:
        """How far each feature moves each row's log-odds, and the `reasons`. Takes rows in memory, not a path."""
        if interval:
            fields["interval"] = True
        return self._answer("explain", as_json_rows(self._with_names(rows, fields)), fields)

    def score(
        self, rows: RowsLike, output: FilePath, *, progress: Progress = no_progress, **fields: Any
    ) -> Result:
        """Write the rows, with predictions added, as CSV. Returns their count and any warnings."""
        with atomic_file(output) as file:
            return self.score_into(rows, file, progress=progress, **fields)

    def score_as_lists(self, rows: RowsLike, *, progress: Progress = no_progress, **fields: Any) -> Result:
        """`predictions`, `probabilities` and whatever else `score` would add, such as `points`, in one pass."""
        return self._score_to_lists(None, rows, fields | {"progress": progress})

    def export(self, path: FilePath, /, model: str | None = None, **fields: Any) -> None:
        """In the format that the suffix of `path` names: npz, onnx, sql or html."""
        content = self.exported(model, **{"format": Path(path).suffix[1:].lower()} | fields)
        with atomic_file(path) as file:
            file.write(content)

    @abstractmethod
    def exported(self, model: str | None = None, **fields: Any) -> bytes:
        """`export`, in memory. `format` is npz by default."""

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
        return self._answer_file(route, frame, fields)

    def _answer_file(self, route: str, rows: RowsLike, fields: dict[str, Any]) -> Result:
        """Scoring a file takes fields that the route does not, and always gives probabilities."""
        for name in _OF_SOME_ROUTES:
            if name in fields and name != FLAGS[route]:
                raise InvalidInput("unknown_field", f"{route} has no field {name}. See score_as_lists.")
        scoring = {name: value for name, value in fields.items() if name != "probabilities"}
        return self._score_to_lists(wanted_lists(route, fields), rows, scoring)

    def _score_to_lists(self, wanted: list[str] | None, rows: RowsLike, fields: dict[str, Any]) -> Result:
        """Score the rows as a file. Only the `wanted` lists are kept, or else all, since they can be large."""
        lists = defaultdict[str, list[Any]](list)
        with TemporaryFile() as lines:
            answer = self.score_into(rows, lines, format="jsonl", **fields)
            lines.seek(0)
            with gc_paused():
                while text := lines.read(_READ_BYTES) + lines.readline():
                    scored = orjson.loads(b"[%b]" % text.rstrip().replace(b"\n", b","))
                    for key in scored[0]:
                        if (name := _LIST_OF.get(key, key)) in (wanted or [name]):
                            lists[name] += map(itemgetter(key), scored)
        return {**answer, **lists}

    def _with_names(self, rows: RowsLike, fields: dict[str, Any]) -> RowsLike:
        """pandas calls the columns of a headerless file 0, 1..., and a model of that file x1, x2..."""
        labels = list(getattr(rows, "columns", ()))
        if not labels or not all(isinstance(label, int) for label in labels):
            return rows
        if not all(re.fullmatch(r"x\d+", name) for name in self._feature_names(fields)):
            return rows
        return rows.rename(columns=lambda label: f"x{label + 1}")

    def _as_large_frame(self, rows: RowsLike, fields: dict[str, Any]) -> RowsLike:
        """None unless the rows are a large frame, or a large matrix with a column for each feature."""
        if not (is_frame(rows) or is_matrix(rows)):
            return None
        n_rows, width = rows.shape
        if n_rows <= _FEW_ROWS and n_rows * width <= _FEW_CELLS:
            return None
        if is_frame(rows):
            return self._with_names(rows, fields)
        names = self._feature_names(fields)
        return NamedMatrix(rows, names) if len(names) == width else None

    def _per_row(self, route: str, rows: RowsLike, wants_both: bool, fields: dict[str, Any]) -> Any:
        first, second = _LISTS[route]
        if wants_both:
            fields[FLAGS[route]] = True
        if is_path(rows):
            answer = self._answer_file(route, rows, fields)
        elif (frame := self._as_large_frame(rows, fields)) is not None:
            answer = self._answer_frame(route, frame, fields)
        elif json_rows := as_json_rows(self._with_names(rows, fields)):
            answer = self._answer(route, json_rows, fields)
        else:
            answer = {first: [], second: [], "warnings": []}
        for notice in answer["warnings"]:
            # A frame, like a file, is expected to have more columns than the model uses.
            if notice["code"] != "extra_feature" or not is_frame(rows):
                warnings.warn(notice["message"], LogitdWarning, stacklevel=3)
        return {first: answer[first], second: answer[second]} if wants_both else answer[first]


def wanted_lists(route: str, fields: dict[str, Any]) -> list[str]:
    return _LISTS[route][: 2 if fields.get(FLAGS[route]) else 1]
