"""A file's columns, by name. A fault in a column is raised only when that column is asked for."""

import difflib
import threading
import weakref
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property, partial
from typing import cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from logitd.common.errors import InvalidInput, listed, quoted
from logitd.table.columns import notations
from logitd.table.columns.column import Column
from logitd.table.columns.dates import find_dates
from logitd.table.columns.kinds import Kind, Run, counts_rows, find_kind
from logitd.table.columns.levels import Levels, count_distinct, find_levels
from logitd.table.columns.numbers import DecimalMark
from logitd.table.formats.grid import Grid, WrittenEntries
from logitd.table.options import ReadOptions
from logitd.table.values.cells import name_key
from logitd.table.values.notation import Notation

_RELEASING = threading.Lock()


class Table:
    def __init__(self, grid: Grid, options: ReadOptions) -> None:
        self.names = grid.column_names()
        self.n_rows = grid.frame.height
        self.notices = grid.notices
        self.repeated_names = grid.repeated_names()
        stored = zip(self.names, grid.frame.columns, strict=True)
        self.index_names = [name for name, label in stored if label in grid.index_columns]
        self._grid, self._options = grid, options
        # A weak reference, or a cycle would keep the cells in memory until the collector next runs.
        self._decimal = DecimalMark(options, grid.delimiter, partial(Table.marks_proven, weakref.proxy(self)))
        self._levels: dict[str, dict[Notation, Levels]] = {}
        frame = grid.unwrapped_frame()
        self._columns: dict[str, Column] = {}
        for name, label, cells in zip(self.names, frame.columns, frame, strict=True):
            shown_unit, fault = grid.shown_units.get(label, ""), grid.faults.get(label)
            entries = grid.entries.get(label)
            column = Column(name, cells, options, self._decimal, grid.where, shown_unit, fault, entries)
            self._columns[name_key(name)] = column

    def __reduce__(self) -> tuple[type["Table"], tuple[Grid, ReadOptions]]:
        """Pickles the cells once, and nothing that was worked out from them."""
        return Table, (self._grid, self._options)

    @cached_property
    def dialect(self) -> dict[str, str | bool | int | None]:
        """How the file was read."""
        return {
            "format": self._grid.format,
            "header": self._grid.names is not None,
            "delimiter": self._grid.delimiter,
            "decimal": self._decimal.used,
            "encoding": self._grid.encoding,
            "quoting": self._grid.quoting,
            "skip_rows": self._grid.skip_rows,
        }

    @property
    def settled_decimal(self) -> str | None:
        """The decimal mark that was stated, or that the numbers prove."""
        return self._decimal.of_file

    def assuming(self, decimal: str | None) -> "Table":
        """The same cells, read with this decimal mark where they do not prove one."""
        return Table(self._grid, replace(self._options, known_decimal=decimal))

    def find(self, name: str) -> str:
        """The table's own spelling of a name."""
        return self.column(name).name

    def where(self, row: int) -> str:
        """A row's place in the file, such as "line 17". For messages: it may be slow."""
        return self._grid.where(int(row))

    def kind(self, name: str) -> Kind:
        """Raises for many numbers with a stray word or two."""
        column = self.column(name)
        if not column.entries:
            column.require_no_fault()
        kind = find_kind(column)
        if kind is Kind.NUMERIC and column.is_text:
            column.require_no_words()
            if column.text.may_be_lists and self.settled_decimal != ",":
                raise InvalidInput(
                    "ambiguous_number",
                    f"{column.describe(column.row_with_mark(',') or 0)}, which could be a number with a "
                    "decimal comma or a list of choices. Set decimal to ',', or name the column in categorical.",
                )
        return kind

    def notation(self, name: str, kind: Kind) -> Notation:
        """How the column writes values of this kind."""
        column = self.column(name)
        if kind is Kind.CATEGORICAL:
            return notations.of_levels(column)
        return notations.of_numbers(column) if kind is Kind.NUMERIC else column.level_notation

    def sentinels(self, name: str) -> tuple[str, ...]:
        """Numbers such as -999 in a column that is otherwise never negative."""
        return notations.choose_sentinels([notations.count_sentinels(self.column(name))])

    def is_numeric(self, name: str) -> bool:
        """Whether every cell is a number or missing, and the numbers are not codes."""
        return self.column(name).is_numeric

    def numbers(self, name: str) -> NDArray[np.float64]:
        """NaN where missing."""
        return self.column(name).checked_numbers()

    def texts(self, name: str) -> pl.Series:
        """Any column as strings, null where a cell is empty. A number that was parsed has its shortest spelling."""
        return self.column(name).texts()

    def entries(self, name: str) -> WrittenEntries:
        """A sparse column's rows. The arrays must not be written to."""
        column = self._columns.get(name_key(name))
        if column is None or column.entries is None:
            raise InvalidInput(
                "needs_libsvm",
                f"The model was trained on a LIBSVM file and needs one, but {quoted(name)} is no column of entries "
                f"in this {self._grid.format} file. Send lines such as '1 3:0.5 7:1', with or without the label.",
            )
        return column.entries

    def levels(self, name: str, notation: Notation | None = None) -> Levels:
        """They are kept, since a target's are asked for again and again. The codes must not be written to."""
        return self._kept_levels(self.column(name).read_by(notation))

    def _kept_levels(self, column: Column) -> Levels:
        kept = self._levels.setdefault(column.name, {})
        if column.level_notation not in kept:
            kept[column.level_notation] = find_levels(column)
        return kept[column.level_notation]

    def dates(self, name: str, notation: Notation | None = None) -> tuple[NDArray[np.float64], bool | None]:
        """Days since 1970, NaN where missing, and whether the day comes first, if the dates show that."""
        return find_dates(self.column(name).read_by(notation))

    def distinct(self, name: str, most: int) -> int:
        """Distinct values that are not missing, after merging, or any number above `most`."""
        return count_distinct(self.column(name), most)

    def distinct_and_filled_shares(self, name: str) -> tuple[float, float]:
        """Roughly, of all rows. The first is 0 if a few cells show that the values are common."""
        column = self.column(name)
        if 10 * len(set(probed := list(filter(None, column.probe)))) < len(probed):
            return 0.0, 1.0
        return cast(int, column.cells.approx_n_unique()) / self.n_rows, len(probed) / len(column.probe)

    def few_labels(self, name: str, most: int) -> list[str] | None:
        """The labels of `levels`, unless there are over `most` distinct values."""
        return self._kept_levels(self.column(name)).labels if self.distinct(name, most) <= most else None

    def counts_rows(self, name: str) -> bool:
        """Whether the column goes 1, 2, 3, from any start."""
        return self.is_numeric(name) and counts_rows(name, [Run.of(self.column(name))])

    def cells(self, name: str) -> pl.Series:
        return self.column(name).cells

    def marks_proven(self, but: Collection[str] = ()) -> set[str]:
        """The decimal marks that the file's numbers prove. Columns whose name keys are in `but` are passed over."""
        texts = (column.text for key, column in self._columns.items() if column.is_text and key not in but)
        # Only beside semicolons is 1,2 likelier a number than a list of choices.
        telling = (
            text for text in texts if text.marks and (self._grid.delimiter == ";" or not text.may_be_lists)
        )
        return self._grid.decimal_marks.union(*(text.marks for text in telling))

    def release(self, name: str) -> None:
        """Free a column that has been copied. It cannot be asked for again, nor the table pickled."""
        with _RELEASING:
            _ = self.settled_decimal  # It needs every column, so it is settled first.
            column = self._columns.pop(name_key(name))
            self._levels.pop(column.name, None)
            self._grid.entries.pop(column.cells.name, None)
            self._grid.frame.drop_in_place(column.cells.name)

    def release_all(self) -> None:
        """As `release`, for every column that is left, in one go."""
        _ = self.settled_decimal
        self._columns, self._levels = {}, {}
        self._grid = replace(self._grid, frame=pl.DataFrame(), entries={}, where=str)

    def column(self, name: str) -> Column:
        key = name_key(name)
        if key in self._columns:
            return self._columns[key]
        nearest = difflib.get_close_matches(key[:200], self._columns, n=1, cutoff=0.5)
        hint = f" Did you mean {quoted(self._columns[nearest[0]].name)}?" if nearest else ""
        detail = f"The file has no column {quoted(name)}.{hint} Its columns are {listed(self.names)}."
        if self._grid.format == "libsvm":
            detail += " It is a LIBSVM file, whose features cannot be named one by one."
        elif not self._grid.names:
            detail += " It was read as having no header; if it has one, set header=true."
        raise InvalidInput("unknown_column", detail)


def require_own_name(name: str, repeated_names: Collection[str]) -> None:
    """For a column that is to be used. Those that are not may share a name."""
    if name_key(name) in repeated_names:
        raise InvalidInput(
            "duplicate_columns",
            f"The header repeats the name of the column {quoted(name)}. Give each its own, leave them out with "
            "exclude or features, or set header=false if the first row is data.",
        )
