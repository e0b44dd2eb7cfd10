"""Rows of a file, as an existing model's inputs. Column kinds come from the model, not from the file."""

import numpy as np

from logitd.common.errors import InvalidInput, Notice
from logitd.core.arrays import Floats, Ints
from logitd.model.encoding import Encoding
from logitd.model.features import LARGEST_NUMBER, Inputs, Spelling, gap_notice, unseen_notice
from logitd.table.columns.column import Column
from logitd.table.columns.date_column import find_dates
from logitd.table.table import Table, require_own_name
from logitd.table.values.cells import OTHER_MARK, name_key
from logitd.table.values.conventions import Conventions
from logitd.table.values.notation import Notation


def read_numbers(column: Column) -> Floats:
    values = column.checked_numbers()
    if max(-np.fmin.reduce(values), np.fmax.reduce(values)) > LARGEST_NUMBER:
        raise InvalidInput(
            "number_too_large",
            f"{column.describe(int(np.nanargmax(np.abs(values))))}; the limit is {LARGEST_NUMBER:g}. "
            "Rescale the column, or list the number in missing if it marks a gap.",
        )
    return values


def recode(labels: list[str], known: list[str], notation: Notation) -> Ints:
    """Each label's index among `known`, or `len(known)` if it is not there."""
    index = notation.index(known)
    return np.array([index.get(notation.label_key(label), len(known)) for label in labels], np.int32)


def read_inputs(
    table: Table, rows: Ints, encoding: Encoding, spelling: Spelling, conventions: Conventions | None = None
) -> Inputs:
    """The pieces of one file share their `conventions`."""
    conventions, notices, numeric_columns = conventions or Conventions(), list[Notice](), list[Column]()
    values = np.empty((len(rows), len(encoding.numeric)), order="F")
    codes = np.empty((len(encoding.categorical), len(rows)), np.int32)
    for feature, slot, notation in zip(
        encoding.features, encoding.slots, encoding.notations(spelling), strict=True
    ):
        require_own_name(feature.name, table.repeated_names)
        if feature.kind == "categorical":
            levels = table.levels(feature.name, notation)
            in_file = levels.codes[rows]
            codes[slot] = recode(levels.labels, feature.levels, notation)[in_file]
            if (unseen := in_file[codes[slot] == feature.unseen]).size:
                notices.append(
                    unseen_notice(feature, [levels.labels[c] for c in np.unique(unseen)], len(unseen))
                )
            continue
        column = table.column(feature.name).read_by(notation)
        if feature.is_date:
            numbers = find_dates(column, feature.day_first, conventions)[0]
        else:
            numbers = read_numbers(column)
            numeric_columns.append(column)
        numbers.take(rows, out=values[:, slot], mode="clip")
        if not feature.has_gaps and (gaps := int(np.isnan(values[:, slot]).sum())):
            notices.append(gap_notice(feature, gaps))
    _check_decimal_marks(table, numeric_columns, conventions)
    return Inputs(values, codes, notices)


def _check_decimal_marks(table: Table, columns: list[Column], conventions: Conventions) -> None:
    """A mark that the user states for the file overrules the model's."""
    stored = {
        own: own.given.decimal for own in columns if own.given and own.is_text and not own.options.decimal
    }
    for column, mark in stored.items():
        if (row := column.row_with_mark(OTHER_MARK[mark])) is not None:
            conventions.note_numbers(mark, contrary=column.describe(row))
    if len(marks := set(stored.values())) == 1:
        [mark] = marks
        if table.marks_proven(but={name_key(column.name) for column in columns}) == {OTHER_MARK[mark]}:
            conventions.note_numbers(mark, contrary="the file writes other numbers")
    for column, mark in stored.items():
        if conventions.is_contradicted(mark) and (row := column.ambiguous_row) is not None:
            conventions.note_numbers(mark, ambiguous=column.describe(row))
