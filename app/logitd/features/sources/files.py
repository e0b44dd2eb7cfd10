"""Rows of a file, as an existing model's inputs. Column kinds come from the model, not from the file."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from logitd.common.errors import InvalidInput
from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.data.sparse import Sparse
from logitd.features.categorical import CategoricalFeature
from logitd.features.inputs import LARGEST_NUMBER, Inputs
from logitd.features.sources.faults import Faults
from logitd.features.sources.reader import Reading
from logitd.features.vector import ENTRY_NAME
from logitd.table.columns.column import Column
from logitd.table.columns.dates import find_dates
from logitd.table.columns.levels import factorized, find_levels
from logitd.table.table import Table, require_own_name
from logitd.table.values.cells import OTHER_MARK, name_key
from logitd.table.values.conventions import Conventions
from logitd.table.values.dates import date_readings
from logitd.table.values.notation import Notation

_ABOUT_ONE_NUMBER = ("not_a_number", "infinite_value", "number_too_large")


def read_numbers(column: Column) -> Floats:
    values = column.checked_numbers()
    if column.largest_size > LARGEST_NUMBER:
        raise InvalidInput(
            "number_too_large",
            f"{column.describe(int(np.nanargmax(np.abs(values))))}; the limit is {LARGEST_NUMBER:g}. "
            "Rescale the column, or list the number in missing if it marks a gap.",
        )
    return values


def read_table_rows(table: Table, rows: Ints, reading: Reading, conventions: Conventions) -> Inputs:
    """The pieces of one file share `reading` and `conventions`. Check `reading.faults` afterwards."""
    marks: dict[Column, str] = {}

    def cells_of(index: int) -> _FileCells:
        feature = reading.encoding.features[index]
        require_own_name(feature.name, table.repeated_names)
        return _FileCells(table, feature.name, feature.notation, rows, conventions, marks, reading.faults)

    inputs = reading.inputs(cells_of, len(rows))
    _check_decimal_marks(table, marks, conventions)
    return inputs


@dataclass(frozen=True)
class _FileCells:
    table: Table
    name: str
    notation: Notation
    rows: Ints
    conventions: Conventions
    marks: dict[Column, str]  # the columns that were read by the model's decimal mark, and that mark
    faults: Faults

    def numbers(self, notation: Notation) -> Floats:
        column = self.table.column(self.name).read_by(notation)
        if column.is_text and not column.options.decimal:  # a mark that the user states overrules the model's
            self.marks[column] = notation.decimal
        try:
            return read_numbers(column).take(self.rows)
        except InvalidInput as error:
            if error.code not in _ABOUT_ONE_NUMBER:
                raise
            is_bad = np.abs(numbers := column.numbers()) > LARGEST_NUMBER  # as words are, being infinite
            self._refuse(is_bad, error)
            return np.where(is_bad, np.nan, numbers).take(self.rows)

    def dates(self, notation: Notation, day_first: bool | None) -> Floats:
        column = self.table.column(self.name).read_by(notation)
        try:
            return find_dates(column, day_first, self.conventions)[0].take(self.rows)
        except InvalidInput as error:
            if error.code != "not_a_date":
                raise
            cells = column.cells.cast(pl.String).fill_null("")
            bad = [text for text in cells.unique() if not (column.is_missing(text) or date_readings(text))]
            self._refuse(cells.is_in(bad).to_numpy(), error)
            return np.zeros(len(self.rows))

    def _refuse(self, is_bad: Mask, error: InvalidInput) -> None:
        self.faults.add(map(int, np.flatnonzero(is_bad)), self.name, error, "invalid_value")

    def codes(self, feature: CategoricalFeature) -> Ints:
        column = self.table.column(self.name).read_by(self.notation)
        (cells, places), notation = factorized(column), column.level_notation
        # Working out keys is slow, and a level's own name needs none, unless the user states another decimal mark.
        labels: dict[Any, int] = feature.code_by_label if notation == feature.notation else {}
        by_key, unseen = feature.code_by_key, feature.unseen
        codes = [labels[cell] if cell in labels else by_key.get(notation.key(cell), unseen) for cell in cells]
        return np.array(codes, np.int32)[places[self.rows]]

    def texts(self) -> pl.Series:
        return self.table.texts(self.name).gather(self.rows)

    def entries(self) -> Sparse:
        entries = self._numbered_columns() or Sparse(*self.table.entries(self.name))
        return entries if len(self.rows) == len(entries) else entries[self.rows]

    def _numbered_columns(self) -> Sparse | None:
        """A table may have a LIBSVM file's features as columns x1, x2..., in which a gap is 0."""
        names = {
            int(match[1]): name
            for name in self.table.names
            if (match := ENTRY_NAME.fullmatch(name_key(name)))
        }
        if not names or not self.table.dialect["header"]:
            return None
        columns = [np.nan_to_num(read_numbers(self.table.column(name))) for name in names.values()]
        rows, places = np.nonzero(values := np.column_stack(columns))
        return Sparse(
            rows.searchsorted(np.arange(len(values) + 1)), np.array(list(names))[places], values[rows, places]
        )

    def distinct(self, rows: Mask) -> list[object]:
        column = self.table.column(self.name).read_by(self.notation)
        return [*find_levels(replace(column, cells=column.cells.gather(self.rows[rows]))).labels]

    def describe(self, row: int) -> str:
        row = int(self.rows[row])
        if self.table.dialect["format"] == "libsvm" or self._numbered_columns():
            return f"There is an index in {self.table.where(row)}"
        return self.table.column(self.name).describe(row)


def _check_decimal_marks(table: Table, marks: dict[Column, str], conventions: Conventions) -> None:
    for column, mark in marks.items():
        if (row := column.row_with_mark(OTHER_MARK[mark])) is not None:
            conventions.note_numbers(mark, contrary=column.describe(row))
    if len(distinct := set(marks.values())) == 1:
        [mark] = distinct
        if table.marks_proven(but={name_key(column.name) for column in marks}) == {OTHER_MARK[mark]}:
            conventions.note_numbers(mark, contrary="the file writes other numbers")
    for column, mark in marks.items():
        if conventions.is_contradicted(mark) and (row := column.ambiguous_row) is not None:
            conventions.note_numbers(mark, ambiguous=column.describe(row))
