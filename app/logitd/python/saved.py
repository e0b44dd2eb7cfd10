"""A saved model, used in this process with no server."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from logitd.common.errors import InvalidInput, quoted
from logitd.common.progress import Progress, no_progress
from logitd.common.settings import Settings
from logitd.features.inputs import Inputs, in_blocks
from logitd.forms.base import ModelFields, ModelFileFields
from logitd.forms.scoring import PredictionFields, ScoreFields
from logitd.model.file import npz
from logitd.model.names import DEFAULT
from logitd.model.record import Record
from logitd.model.reports import views
from logitd.model.reports.coefficients import coefficients
from logitd.model.target import Label
from logitd.python.predictor import ANSWER_KEYS, Predictor
from logitd.python.rows import FilePath, Result, RowsLike, as_columns, as_file, as_form, gc_paused
from logitd.store.store import Store

_scratch = partial(TemporaryDirectory, prefix="logitd-")
_DEFAULTS = PredictionFields.parse({})


def load(model: FilePath = DEFAULT, models: FilePath | None = None) -> "SavedModel":
    """`model` is an .npz file, or `name` or `name@3` in the store `models` (LOGITD_MODELS, or ./models)."""
    if str(model).endswith(".npz"):
        return SavedModel(str(model), npz.load(Path(model)))
    version = Store(str(models or Settings().models)).get(str(model))
    return SavedModel(version.reference, version.record)


class SavedModel(Predictor):
    """Answers as the service would. polars is imported only if a file has to be read."""

    def __init__(self, reference: str, record: Record) -> None:
        self.reference, self._record = reference, record
        self.classes: list[Label] = list(record.model.target.classes)
        self.features = list(record.model.encoding.names)

    def __repr__(self) -> str:
        return f"<SavedModel {self.reference}>"

    def summary(self) -> Result:
        return {"model": self.reference} | views.summary(self._record)

    def coefficients(self) -> Result:
        return {"model": self.reference} | coefficients(self._record)

    def metrics(self, rows: RowsLike = None, **fields: Any) -> Result:
        """Quality on the model's test rows, or on the labelled rows given."""
        if rows is None:
            threshold = ModelFields.parse(_form(fields)).threshold
            return {"model": self.reference} | views.stored_metrics(self._record, threshold)
        from logitd.scoring.measuring import evaluate_file

        with as_file(self._with_names(rows, fields)) as (path, dialect), _scratch() as scratch:
            parsed = ModelFileFields.parse(_form(dialect | fields))
            view = evaluate_file(self._record, path, Path(scratch), parsed, Settings().limits)
        return {"model": self.reference} | view

    def score_into(
        self, rows: RowsLike, file: IO[bytes], *, progress: Progress = no_progress, **fields: Any
    ) -> Result:
        from logitd.scoring.file import score_file

        with as_file(self._with_names(rows, fields)) as (path, dialect), _scratch() as scratch:
            parsed = ScoreFields.parse(_form(dialect | fields))
            model, limits = self._record.model, Settings().limits
            scored = score_file(model, path, file, Path(scratch), parsed, limits, progress)
        return {"model": self.reference} | vars(scored)

    def _feature_names(self, fields: dict[str, Any]) -> list[str]:
        return self.features

    def _answer(self, route: str, rows: list[Any], fields: dict[str, Any]) -> Result:
        parsed = _prediction_fields(fields)
        return self._view(route, self._record.reader.with_strict(parsed.strict).read(rows), parsed)

    @gc_paused()
    def _answer_frame(self, route: str, frame: RowsLike, fields: dict[str, Any]) -> Result:
        columns, parsed = as_columns(frame), _prediction_fields(fields)
        reader = self._record.reader.with_strict(parsed.strict)
        return self._view(route, reader.read_columns(list(columns.values()), list(columns)), parsed)

    def _view(self, route: str, inputs: Inputs, fields: PredictionFields) -> Result:
        model = self._record.model
        threshold = model.threshold(fields.threshold)
        if route == "explain":
            view = views.explanations(model, inputs, threshold)
        else:
            entries: list[Any] = []
            for _, block in in_blocks(inputs, model.block_rows):
                probabilities = model.probabilities(model.scores(block))
                if route == "predict":
                    entries += model.labels(model.decide(probabilities, threshold))
                else:
                    entries += probabilities.T.tolist()
            view = {ANSWER_KEYS[route]: entries}
        return {"model": self.reference, **view, "warnings": inputs.notices}


def _prediction_fields(fields: dict[str, Any]) -> PredictionFields:
    return PredictionFields.parse(_form(fields)) if fields else _DEFAULTS


def _form(fields: dict[str, Any]) -> dict[str, str]:
    if "model" in fields:
        other = quoted(fields["model"])
        raise InvalidInput("invalid_field", f"This is one model. For {other}, call load again.")
    return as_form(fields)
