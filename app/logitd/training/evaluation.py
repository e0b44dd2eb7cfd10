"""Measuring an existing model on a labelled file."""

from pathlib import Path

from logitd.core.metrics import Evaluation, evaluate
from logitd.errors import Notice, quoted
from logitd.limits import Limits
from logitd.model import views
from logitd.model.features import Spelling
from logitd.model.fields import FileFields, ModelFileFields
from logitd.model.model import Model, Target
from logitd.model.record import Record
from logitd.model.table_rows import read_inputs
from logitd.table.cells import name_key
from logitd.table.options import ReadOptions
from logitd.table.reader import read_table
from logitd.table.table import Table
from logitd.training.labels import Labelled, match_labels


def options_for_model(names: list[str], spelling: Spelling, fields: FileFields) -> ReadOptions:
    """`names` are the columns that the model knows, which tell a header from a row."""
    return ReadOptions(
        **fields.model_dump(include=set(FileFields.model_fields)),
        missing=spelling.missing,
        merge_levels=spelling.merge_levels,
        known_names=tuple(names),
        known_decimal=spelling.decimal,
    )


def read_for_model(
    path: Path, names: list[str], spelling: Spelling, fields: FileFields, limits: Limits
) -> Table:
    return read_table(path, options_for_model(names, spelling, fields), limits)


def measure(
    model: Model, table: Table, rows: Labelled, threshold: float | None, notices: list[Notice]
) -> Evaluation:
    inputs = read_inputs(table, rows.rows, model.encoding, model.spelling)
    notices += inputs.notices
    return evaluate(model.tally(inputs, rows.y, rows.weight, threshold), threshold)


def labelled_rows(
    table: Table, model_target: Target, spelling: Spelling, weight_column: str | None, notices: list[Notice]
) -> Labelled:
    """Weighted as in training if the file has the weight column."""
    notices += table.notices
    if weight_column and name_key(weight_column) not in map(name_key, table.names):
        message = f"The file has no weight column {quoted(weight_column)}, so each row counts once."
        notices.append({"code": "no_weights", "message": message})
        weight_column = None
    return match_labels(table, model_target, spelling, weight_column, notices)


def evaluate_file(record: Record, path: Path, fields: ModelFileFields, limits: Limits) -> views.View:
    model, notices = record.model, list[Notice]()
    threshold = model.threshold(fields.threshold)
    table = read_for_model(path, model.column_names, model.spelling, fields, limits)
    rows = labelled_rows(table, model.target, model.spelling, record.report.params["weight_column"], notices)
    evaluation = measure(model, table, rows, threshold, notices)
    return {"evaluated_on": "upload", "rows": len(rows.y)} | views.metrics(
        model, evaluation, threshold, notices
    )
