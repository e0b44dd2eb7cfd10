"""What the reader of each format hands over, and what the readers share: tidying it, and cutting it into pieces."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from logitd.common.errors import InvalidInput, Notice, listed
from logitd.common.limits import Limits
from logitd.table.formats.packing import PackedFrame
from logitd.table.formats.stacking import stacked
from logitd.table.options import ReadOptions
from logitd.table.refusals import BYTES_A_CELL, check_size, no_rows, skipped
from logitd.table.values.cells import PADDING, WRAPPED_TEXT, name_key

_CODE = r"^(?:0[0-9]+|[-+]?[0-9]{16,}(?:\.0*)?)$"  # a leading zero, or more digits than a float has
_TOTALS = frozenset({"total", "totals", "grand total", "sum", "summe", "gesamt", "合计", "总计", "合計"})
# As text, the number 1.234 could be a thousand. It is given a last zero, which leaves it one reading.
AMBIGUOUS_FLOAT = r"^-?\d{1,3}\.\d{3}$"


class WrittenEntries(NamedTuple):
    """Compressed rows: row i has the entries from starts[i] up to starts[i + 1], in the file's order."""

    starts: NDArray[np.int64]
    indexes: NDArray[np.int32]
    values: NDArray[np.float64]

    def written(self, row: int, most: int) -> str:
        """A row's first entries, for showing."""
        start, end = self.starts[row : row + 2]
        pairs = zip(self.indexes[start:end][:most], self.values[start:end][:most], strict=True)
        return " ".join(f"{index}:{value:g}" for index, value in pairs) + (" …" if end - start > most else "")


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
    shown_units: dict[str, str] = field(default_factory=dict)  # by a workbook's formats: % or m:ss
    index_columns: frozenset[str] = frozenset()  # pandas stored its index in them.
    faults: dict[str, InvalidInput] = field(default_factory=dict)  # Each is raised if its column is used.
    entries: dict[str, WrittenEntries] = field(default_factory=dict)  # The column's cells only count them.

    def __getstate__(self) -> dict[str, Any]:
        """polars would copy all cells twice over to pickle them."""
        return vars(self) | {"frame": PackedFrame.of(self.frame)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, frame=state["frame"].frame())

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


def left_out(names: list[str], reason: str) -> list[Notice]:
    message = f"Left out {len(names):,} of the columns, which hold {reason}: {listed(names)}."
    return [Notice(code="column_left_out", message=message)] if names else []


def in_pieces(
    empty: Grid, batches: Iterable[pl.DataFrame], limits: Limits, piece_bytes: float, n_rows: int = 0
) -> Iterator[Grid]:
    """Copies of `empty`, each with about `piece_bytes` of the rows. Only the first keeps the notices.

    All batches have the same types. If `n_rows` is known, one piece of them all takes half the memory.
    """
    first_row, measured = 1, _with_text_bytes(batches, limits)
    groups: Iterable[list[pl.DataFrame]] = _grouped(measured, piece_bytes)
    if n_rows and piece_bytes == math.inf:
        groups = [[stacked((batch, batch.height / n_rows) for batch, _ in measured)]]
    for frames in groups:
        frame = pl.concat(frames)
        yield replace(empty, frame=frame, where=partial(numbered_row, first_row))
        empty, first_row = replace(empty, notices=[]), first_row + frame.height


def _with_text_bytes(batches: Iterable[pl.DataFrame], limits: Limits) -> Iterator[tuple[pl.DataFrame, int]]:
    """The length of text is known only once it is unpacked."""
    n_text_bytes = 0
    for batch in batches:
        n_bytes = sum(int(c.str.len_bytes().cast(pl.Int64).sum()) for c in batch if c.dtype == pl.String)
        check_size(n_text_bytes := n_text_bytes + n_bytes, limits)
        yield batch, n_bytes


def _grouped(batches: Iterable[tuple[pl.DataFrame, int]], piece_bytes: float) -> Iterator[list[pl.DataFrame]]:
    held: list[pl.DataFrame] = []
    n_held_bytes = 0.0
    for batch, n_bytes in batches:
        row_bytes = batch.width * BYTES_A_CELL + n_bytes / max(batch.height, 1)
        for rows in batch.iter_slices(max(int(min(piece_bytes / row_bytes, batch.height)), 1)):
            if held and n_held_bytes + rows.height * row_bytes > piece_bytes:
                yield held
                held, n_held_bytes = [], 0.0
            held.append(rows)
            n_held_bytes += rows.height * row_bytes
    if held:
        yield held
