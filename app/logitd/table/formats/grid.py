"""What the reader of each format hands over, and the tidying that they share."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import polars as pl

from logitd.common.errors import InvalidInput, Notice
from logitd.table.options import ReadOptions
from logitd.table.refusals import no_rows, skipped
from logitd.table.values.cells import PADDING, WRAPPED_TEXT, name_key

_CODE = r"^(?:0[0-9]+|[-+]?[0-9]{16,}(?:\.0*)?)$"  # a leading zero, or more digits than a float has
_TOTALS = frozenset({"total", "totals", "grand total", "sum", "summe", "gesamt", "合计", "总计", "合計"})


@dataclass(frozen=True)
class Grid:
    frame: pl.DataFrame  # Int64, Float64 or String columns, by position
    names: list[str] | None  # as written, one per column; None with no header
    where: Callable[[int], str]  # a row's place in the file
    format: str
    delimiter: str | None = None
    encoding: str | None = None
    quoting: str | None = None
    skip_rows: int = 0  # rows under the header that were not data
    notices: list[Notice] = field(default_factory=list)
    decimal_marks: set[str] = field(default_factory=set)  # seen in the columns that are numbers by now
    may_have_wrapped_text: bool = False
    # These name columns of `frame`.
    percent_columns: frozenset[str] = frozenset()  # A workbook shows their number 0.2 as 20%.
    index_columns: frozenset[str] = frozenset()  # pandas stored its index in them.
    faults: dict[str, InvalidInput] = field(default_factory=dict)  # Each is raised if its column is used.

    def unwrapped_frame(self) -> pl.DataFrame:
        """With 007 for ="007"."""
        if not self.may_have_wrapped_text:
            return self.frame
        return self.frame.with_columns(pl.col(pl.String).str.replace(WRAPPED_TEXT, "$1").replace("", None))

    def tidied(self, options: ReadOptions) -> Self:
        """Without the rows and columns that hold no data, each counted in a notice."""
        grid = self.with_tidy_rows(ends_file=True)
        if grid.frame.is_empty():
            raise no_rows()
        return grid._without_spare_columns(len(options.known_names))

    def with_tidy_rows(self, ends_file: bool) -> Self:
        """The tidying that a piece of a file can do by itself."""
        grid = self._without_empty_rows().without_repeated_headers()
        if not (ends_file and grid.ends_in_totals()):
            return grid
        notice = skipped("totals_row", "row of totals", 1, grid.where(grid.frame.height - 1))
        return replace(grid, frame=grid.frame.head(-1), notices=[*grid.notices, notice])

    def column_names(self) -> list[str]:
        """All distinct: the second column called `Other` is `Other_2`."""
        if self.names is None:
            return [f"x{position}" for position in range(1, self.frame.width + 1)]
        written, taken, names = set(map(name_key, self.names)), set(), []
        n_tried = Counter[str]()
        for position, cell in enumerate(self.names, 1):
            name = stem = cell.strip(PADDING) or f"unnamed_{position}"
            # A name that is made up must not be one that a later column has in the file.
            while (key := name_key(name)) in taken or (key in written and key != name_key(cell)):
                n_tried[name_key(stem)] += 1
                name = f"{stem}_{n_tried[name_key(stem)] + 1}"
            taken.add(key)
            names.append(name)
        return names

    def repeated_names(self) -> frozenset[str]:
        """The name keys, as in `column_names`, of all columns that share their written name with another."""
        written = [name_key(name) for name in self.names or ()]
        counts = Counter(filter(None, written))
        if len(counts) == counts.total():
            return frozenset()
        pairs = zip(written, self.column_names(), strict=True)
        return frozenset(name_key(name) for key, name in pairs if counts[key] > 1)

    def _without_empty_rows(self) -> Self:
        if any(cells.dtype != pl.String and not cells.has_nulls() for cells in self.frame):
            return self
        columns = sorted(self.frame, key=lambda cells: (cells.dtype == pl.String, cells.null_count()))
        empty = is_blank(columns[0]).arg_true()
        for cells in columns[1:]:
            if empty.is_empty():
                break
            empty = empty.filter(is_blank(cells.gather(empty)))
        return self._without_rows(empty, "empty_rows", "empty row")

    def without_repeated_headers(self) -> Self:
        """Files that were joined end to end each bring their own."""
        if self.names is None or any(cells.dtype != pl.String for cells in self.frame):
            return self
        rows, n_as_level = pl.int_range(self.frame.height, dtype=pl.UInt32, eager=True), []
        for cells, name in zip(self.frame, self.names, strict=True):
            is_name = cells.fill_null("").is_in([name, f"\ufeff{name}", f'\ufeff"{name}"'])
            if (rows := rows.filter(is_name.gather(rows))).is_empty():
                return self
            n_as_level.append(int(is_name.sum()))
        # Where every column also has its name as a level, the row may well be data.
        if 2 * len(rows) > self.frame.height or min(n_as_level) > len(rows):
            return self
        return self._without_rows(rows, "repeated_header", "repeated header")

    def _without_rows(self, rows: pl.Series, code: str, noun: str) -> Self:
        if rows.is_empty():
            return self
        kept = pl.repeat(True, self.frame.height, eager=True).scatter(rows, False).arg_true()
        notices = [*self.notices, skipped(code, noun, len(rows), self.where(rows[0]))]
        where = partial(_place_among, self.where, kept)
        return replace(self, frame=self.frame[kept], where=where, notices=notices)

    def ends_in_totals(self) -> bool:
        """A spreadsheet's last row may sum the others. It says so once, in its first filled cell."""
        last = self.frame.height - 1
        if last < 2:
            return False
        labels = next((cells for cells in self.frame if cells[last] not in (None, "")), None)
        if labels is None or not _says_total(labels[last]):
            return False
        return bool((labels == labels[last]).sum() == 1)

    def without_totals_label(self, names: list[str]) -> Self:
        """For a grid that ends in totals: with a gap for that word, if it is in one of these columns."""
        keys, last = set(map(name_key, names)), self.frame.height - 1
        blanked = [
            cells.clone().scatter(last, None)
            for name, cells in zip(self.column_names(), self.frame, strict=True)
            if name_key(name) in keys and _says_total(cells[last])
        ]
        return replace(self, frame=self.frame.with_columns(blanked))

    def _without_spare_columns(self, n_known: int) -> Self:
        """Drop columns with neither name nor value, such as a trailing delimiter makes."""
        column = self.frame.to_series
        if self.names is not None:
            spare = {i for i, name in enumerate(self.names) if not name_key(name) and _is_empty(column(i))}
        else:  # Names go by position, so only the last ones can go.
            width = self.frame.width
            while width > max(n_known, 1) and _is_empty(column(width - 1)):
                width -= 1
            spare = set(range(width, self.frame.width))
        if not spare:
            return self
        names = None if self.names is None else [name for i, name in enumerate(self.names) if i not in spare]
        notice = skipped("empty_columns", "empty unnamed column", len(spare), f"column {min(spare) + 1}")
        frame = self.frame.drop(column(i).name for i in spare)
        return replace(self, frame=frame, names=names, notices=[*self.notices, notice])


def _place_among(where: Callable[[int], str], kept: pl.Series, row: int) -> str:
    return where(kept[row])


def numbered_row(first: int, row: int) -> str:
    return f"row {first + row}"


def is_blank(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String:
        return cells.is_null()
    return (cells.str.strip_chars(PADDING) == "").fill_null(True)


def _says_total(cell: object) -> bool:
    return name_key(str(cell)).rstrip(":") in _TOTALS


def _is_empty(cells: pl.Series) -> bool:
    return is_blank(cells.head(1)).all() and is_blank(cells).all()


def with_numbers(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Those of the named text columns as Float64 that lose nothing by it."""
    cast = frame.select(pl.col(names).cast(pl.Float64, strict=False))
    whole = [cells.name for cells in cast if cells.null_count() == frame[cells.name].null_count()]
    codes = frame.select(pl.col(whole).str.contains(_CODE).any())
    return frame.with_columns(cast[found.name] for found in codes if not found.item())
