"""A file's columns, by name. A fault in a column is raised only when that column is asked for."""

import difflib
import math
import threading
import weakref
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

from logitd.errors import InvalidInput, listed, quoted
from logitd.table.cells import name_key
from logitd.table.column import Column
from logitd.table.date_column import find_dates
from logitd.table.decimal_mark import DecimalMark
from logitd.table.grid import Grid
from logitd.table.kinds import Kind, counts_rows, find_kind
from logitd.table.levels import Levels, find_levels
from logitd.table.options import ReadOptions

_RELEASING = threading.Lock()
_PROBE_ROWS = 128
# Multiples of the golden ratio spread evenly, and fall in step with no pattern in the rows.
_PROBE_SHARES = np.sort(np.arange(_PROBE_ROWS) * (math.sqrt(5) - 1) / 2 % 1)


class Table:
    def __init__(self, grid: Grid, options: ReadOptions) -> None:
        self.names = grid.column_names()
        self.n_rows = grid.frame.height
        self.notices = grid.notices
        self._grid, self._options = grid, options
        # A weak reference, or a cycle would keep the cells in memory until the collector next runs.
        self._decimal = DecimalMark(options, grid.delimiter, partial(Table._find_marks, weakref.proxy(self)))
        self._levels: dict[Column, Levels] = {}
        frame = grid.unwrapped_frame()
        probe = frame[np.unique((_PROBE_SHARES * self.n_rows).astype(np.uint32))]
        self._columns = {
            name_key(name): Column(name, cells, probed, options, self._decimal)
            for name, cells, probed in zip(self.names, frame, probe, strict=True)
        }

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
        return self._column(name).name

    def where(self, row: int) -> str:
        """A row's place in the file, such as "line 17". For messages: it may be slow."""
        return self._grid.where(int(row))

    def kind(self, name: str) -> Kind:
        """Raises for many numbers with a stray word or two."""
        column = self._column(name)
        kind = find_kind(column)
        if kind is Kind.NUMERIC and column.is_text:
            self._check_words(column)
        return kind

    def is_numeric(self, name: str) -> bool:
        """Whether every cell is a number or missing, and the numbers are not codes."""
        return self._column(name).is_numeric

    def numbers(self, name: str) -> NDArray[np.float64]:
        """NaN where missing."""
        column = self._column(name)
        self._check_words(column)
        if (row := column.unsettled_row) is not None:
            raise InvalidInput(
                "ambiguous_number",
                f"{self._cell(column, row)}, which is ambiguous: a thousands separator or a decimal mark? "
                "Set decimal to '.' or ',', whichever marks the decimals.",
            )
        return column.numbers()

    def levels(self, name: str) -> Levels:
        """Kept, since a target's are asked for again and again. The codes must not be written to."""
        if (column := self._column(name)) not in self._levels:
            self._levels[column] = find_levels(column)
        return self._levels[column]

    def distinct(self, name: str, most: int) -> int:
        """Distinct values that are not missing, after merging, or any number above `most`."""
        return self._column(name).distinct(most)

    def few_labels(self, name: str, most: int) -> list[str] | None:
        """The labels of `levels`, unless there are over `most` distinct values."""
        return self.levels(name).labels if self.distinct(name, most) <= most else None

    def counts_rows(self, name: str) -> bool:
        """Whether the column is 0, 1, 2... or 1, 2, 3..."""
        return self.is_numeric(name) and counts_rows(self._column(name))

    def cells(self, name: str) -> pl.Series:
        return self._column(name).cells

    def dates(self, name: str, day_first: bool | None = None) -> tuple[NDArray[np.float64], bool | None]:
        """Days since 1970, NaN where missing, and the order of day and month if it has one.

        An order that the column proves wins over `day_first`.
        """
        column = self._column(name)
        return find_dates(column, day_first, partial(self._cell, column))

    def release(self, name: str) -> None:
        """Free a column that has been copied. It cannot be asked for again, nor the table pickled."""
        with _RELEASING:
            _ = self.settled_decimal  # which needs every column
            column = self._columns.pop(name_key(name))
            self._levels.pop(column, None)
            self._grid.frame.drop_in_place(column.cells.name)

    def _column(self, name: str) -> Column:
        key = name_key(name)
        if key in self._columns:
            return self._columns[key]
        nearest = difflib.get_close_matches(key[:200], self._columns, n=1, cutoff=0.5)
        hint = f" Did you mean {quoted(self._columns[nearest[0]].name)}?" if nearest else ""
        headerless = " It was read as having no header; if it has one, set header=true." * (
            not self._grid.names
        )
        raise InvalidInput(
            "unknown_column",
            f"The file has no column {quoted(name)}.{hint} Its columns are {listed(self.names)}.{headerless}",
        )

    def _find_marks(self) -> set[str]:
        return self._grid.decimal_marks.union(*(column.marks for column in self._columns.values()))

    def _check_words(self, column: Column) -> None:
        rows = column.word_rows
        if rows.is_empty():
            return
        others = f" (the first of {len(rows):,} such cells)" if len(rows) > 1 else ""
        is_infinite = name_key(str(column.cells[rows[0]])).lstrip("+-") in ("inf", "infinity", "∞")
        remedy = "list it in missing if it means no value, or name the column in categorical or exclude"
        if self._options.known_names:  # for an existing model, those fields do not apply
            remedy = "or leave the cell empty if it has no value"
        raise InvalidInput(
            "infinite_value" if is_infinite else "not_a_number",
            f"{self._cell(column, rows[0])}, which is not a {'finite ' * is_infinite}number{others}. "
            f"Correct it, {remedy}.",
        )

    def _cell(self, column: Column, row: int) -> str:
        return f"Column {quoted(column.name)} has {quoted(column.cells[row])} in {self.where(row)}"
