"""A saved model, used in this process with no server."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

from logitd.common.errors import InvalidInput, quoted
from logitd.common.progress import Progress, no_progress
from logitd.common.settings import Settings
from logitd.features.inputs import Inputs, in_blocks
from logitd.features.sources.rows import RowReader
from logitd.forms.base import MetricsFields, MetricsFileFields
from logitd.forms.scoring import PredictionFields, ScoreFields
from logitd.model.file import npz
from logitd.model.names import DEFAULT
from logitd.model.record import Record
from logitd.model.reports import views
from logitd.model.reports.coefficients import coefficients
from logitd.model.reports.effects import effects
from logitd.model.reports.intervals import probability_intervals
from logitd.model.reports.row_schema import row_schema
from logitd.model.reports.scorecard import as_csv, scorecard
from logitd.model.target import Label
from logitd.python.predictor import FLAGS, Predictor, wanted_lists
from logitd.python.rows import FilePath, Result, RowsLike, as_columns, as_file, as_form, gc_paused
from logitd.store.store import Store

_scratch = partial(TemporaryDirectory, prefix="logitd-")
_DEFAULTS = PredictionFields.parse({})


def load(model: FilePath = DEFAULT, models: FilePath | None = None) -> "SavedModel":
    """`model` is an .npz file, or `name` or `name@3` in the store `models` (LOGITD_MODELS, or ./models)."""
    if str(model).endswith(".npz"):
        return SavedModel(str(model), npz.load(Path(model)), models)
    version = Store(str(models or Settings().models)).get(str(model))
    return SavedModel(version.reference, version.record, models)


class SavedModel(Predictor):
    """Answers as the service would. polars is imported only if a file has to be read."""

    def __init__(self, reference: str, record: Record, models: FilePath | None = None) -> None:
        """`models` is the store in which to look for other models."""
        self.reference, self._record, self._models = reference, record, models
        self.classes: list[Label] = list(record.model.target.classes)
        self.features = list(record.model.encoding.names)

    def __repr__(self) -> str:
        return f"<SavedModel {self.reference}>"

    def summary(self) -> Result:
        return {"model": self.reference} | views.summary(self._record)

    def coefficients(self) -> Result:
        return {"model": self.reference} | coefficients(self._record)

    def history(self) -> Result:
        return {"model": self.reference} | views.history(self._record)

    def effects(self) -> Result:
        return {"model": self.reference} | effects(self._record)

    def scorecard(self) -> Result:
        """The bins and points of a model that was trained with `expand="bins"`."""
        return {"model": self.reference} | scorecard(self._record.model)

    def scorecard_csv(self) -> str:
        return as_csv(self._record.model)

    def schema(self) -> Result:
        """The JSON Schema of one row."""
        return row_schema(self._record, self.reference)

    def exported(self, model: str | None = None, **fields: Any) -> bytes:
        from logitd.forms.exporting import ExportFields, exported

        return exported(self._record, self.reference, ExportFields.parse(_form({"model": model} | fields)))

    def metrics(
        self, rows: RowsLike = None, *, against: "SavedModel | FilePath | None" = None, **fields: Any
    ) -> Result:
        """Quality on the model's test rows; or on the labelled rows given, with their drift.

        `against` is a model to compare with: a loaded one, or what `load` takes.
        """
        if rows is None:
            threshold = MetricsFields.parse(_form(fields | {"against": against})).threshold
            return {"model": self.reference} | views.stored_metrics(self._record, threshold)
        from logitd.scoring.comparison import Rival
        from logitd.scoring.measuring import evaluate_file

        other = against if against is None or isinstance(against, SavedModel) else load(against, self._models)
        rival = Rival(other.reference, other._record.model) if other else None
        with as_file(self._with_names(rows, fields), fields) as (path, dialect), _scratch() as scratch:
            parsed = MetricsFileFields.parse(_form(dialect | fields))
            view = evaluate_file(self._record, path, Path(scratch), parsed, Settings().limits, rival)
        return {"model": self.reference} | view

    def score_into(
        self, rows: RowsLike, file: IO[bytes], *, progress: Progress = no_progress, **fields: Any
    ) -> Result:
        from logitd.scoring.file import score_file

        with as_file(self._with_names(rows, fields), fields) as (path, dialect), _scratch() as scratch:
            parsed = ScoreFields.parse(_form(dialect | fields))
            scored = score_file(self._record, path, file, Path(scratch), parsed, Settings().limits, progress)
        return {"model": self.reference} | vars(scored)

    def _feature_names(self, fields: dict[str, Any]) -> list[str]:
        return self.features

    def _answer(self, route: str, rows: list[Any], fields: dict[str, Any]) -> Result:
        return self._view(route, lambda reader: reader.read(rows), fields)

    @gc_paused()
    def _answer_frame(self, route: str, frame: RowsLike, fields: dict[str, Any]) -> Result:
        columns = as_columns(frame)
        return self._view(
            route, lambda reader: reader.read_columns(list(columns.values()), list(columns)), fields
        )

    def _view(self, route: str, read: Callable[[RowReader], Inputs], fields: dict[str, Any]) -> Result:
        model, parsed = self._record.model, _prediction_fields(route, fields)
        threshold = model.threshold(parsed.threshold)
        inputs = read(self._record.reader.with_strict(parsed.strict))
        if route == "explain":
            view = views.explanations(model, inputs, threshold)
        else:
            view = {name: [] for name in wanted_lists(route, fields)}
            for _, block in in_blocks(inputs, model.block_rows):
                probabilities = model.probabilities(model.scores(block))
                if "predictions" in view:
                    view["predictions"] += model.labels(model.decide(probabilities, threshold))
                if "probabilities" in view:
                    view["probabilities"] += probabilities.T.tolist()
        if fields.get("interval"):
            view["intervals"] = probability_intervals(self._record, inputs).tolist()
        return {"model": self.reference, **view, "warnings": inputs.notices}


def _prediction_fields(route: str, fields: dict[str, Any]) -> PredictionFields:
    """The route's own flag has been read already."""
    others = {name: value for name, value in fields.items() if name != FLAGS[route]} if fields else None
    return PredictionFields.parse(_form(others)) if others else _DEFAULTS


def _form(fields: dict[str, Any]) -> dict[str, str]:
    if fields.get("model"):
        other = quoted(fields["model"])
        raise InvalidInput("invalid_field", f"This is one model. For {other}, call load again.")
    return as_form(fields)
