"""One column of a table: its cells, and their values as numbers. Work is done when first asked for."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from logitd.common.caching import cached_property
from logitd.common.errors import InvalidInput, quoted
from logitd.table.columns.numbers import DecimalMark, TextNumbers
from logitd.table.columns.sentences import holds_sentences
from logitd.table.formats.grid import WrittenEntries
from logitd.table.options import ReadOptions
from logitd.table.values.cells import PADDING, Mark, is_missing_word, name_key
from logitd.table.values.notation import Notation
from logitd.table.values.units import PERCENT

Cell = str | int | float | None

_NO_ROWS = pl.Series(dtype=pl.UInt32)
_PROBE_ROWS = 128
# Multiples of the golden ratio spread evenly, and fall in step with no pattern in the rows.
_PROBE_SHARES = np.sort(np.arange(_PROBE_ROWS) * (math.sqrt(5) - 1) / 2 % 1)


@lru_cache(maxsize=16)
def _probed_rows(n_rows: int) -> pl.Series:
    return pl.Series(np.unique((_PROBE_SHARES * n_rows).astype(np.uint32))[:n_rows])


@dataclass(eq=False)
class Column:
    name: str
    cells: pl.Series  # Int64 or Float64 if the reader has parsed them, and otherwise String, as written.
    options: ReadOptions
    decimal: DecimalMark
    where: Callable[[int], str] = str  # a row's place in the file
    shown_unit: str = ""  # by a workbook's format, which may show 0.2 as 20%, or 0:12:30 as 12:30
    fault: InvalidInput | None = None  # The reader found it, and it is raised if the column is used.
    entries: WrittenEntries | None = None  # of a sparse column, whose cells only count them
    fixed: Notation | None = None  # A model's, or that of all shards. Without it, the cells show theirs.

    def __post_init__(self) -> None:
        self.is_text, self.shows_percent = self.cells.dtype == pl.String, self.shown_unit == PERCENT
        markers = self.options.missing + self.options.own_missing.get(name_key(self.name), ())
        self.missing = self.fixed.missing if self.fixed else markers

    def read_by(self, notation: Notation | None) -> Self:
        self.require_no_fault()
        return replace(self, fixed=notation) if notation else self

    def as_numbers(self, notation: Notation | None) -> Self:
        """As `read_by`, but cells that training has parsed in the same way are not parsed again."""
        if notation and not self.options.is_for_model:
            shown = self.number_notation
            if notation == shown or replace(notation, decimal=shown.decimal) == shown:
                notation = None
        return self.read_by(notation)

    def describe(self, row: int) -> str:
        return f"Column {quoted(self.name)} has {quoted(self.cells[row])} in {self.where(int(row))}"

    def is_missing(self, text: str) -> bool:
        return is_missing_word(text, self.missing)

    @cached_property
    def probe(self) -> list[Cell]:
        """A few cells from all over the column. They answer the easy questions, so a clean column needs no pass."""
        return self.cells[_probed_rows(len(self.cells))].to_list()

    @cached_property
    def text(self) -> TextNumbers:
        """Only for a column that `is_text`."""
        probed = {cell for cell in set(self.probe) if isinstance(cell, str) and not self.is_missing(cell)}
        return TextNumbers(self.cells, probed, self.missing, self.fixed, self.decimal, self.shown_unit)

    @cached_property
    def level_notation(self) -> Notation:
        """How the cells fall into levels."""
        if self.fixed and self.options.is_for_model:
            return replace(self.fixed, decimal=cast(Mark, self.options.decimal or self.fixed.decimal))
        notation = self.fixed or Notation(missing=self.missing, merge_levels=self.options.merge_levels)
        # Finding the file's mark looks at every column, so only a column that may need it asks.
        return replace(notation, decimal=self.decimal.used) if self.is_text or self.missing else notation

    @cached_property
    def number_notation(self) -> Notation:
        """How the cells read as numbers."""
        if self.is_text:
            notation = self.text.notation
        else:
            notation = replace(self.fixed, decimal=".") if self.fixed else Notation(missing=self.missing)
        if self.shows_percent and not self.fixed:
            return replace(notation, unit=PERCENT, percent="fraction")
        return notation

    @cached_property
    def is_numeric(self) -> bool:
        """Whether every cell is a number or missing, and the numbers are not codes such as 007."""
        if self.entries or (self.is_text and (self.text.probed_words or self.text.has_codes)):
            return False
        if self.is_text and not self.text.probed and self.holds_sentences:  # The probe met only gaps.
            return False
        return self.word_rows.is_empty()

    @cached_property
    def holds_sentences(self) -> bool:
        return self.is_text and holds_sentences(self.name, self.cells, self.is_missing)

    def texts(self) -> pl.Series:
        """Null for a cell that is empty, or one of the user's markers of gaps."""
        self.require_no_fault()
        texts = self.cells.cast(pl.String)
        if not self.is_text:
            texts = texts.str.strip_suffix(".0")
        bare = texts.str.strip_chars(PADDING)
        is_gap = bare == ""
        if self.missing:
            is_gap |= bare.str.to_lowercase().is_in(
                [marker.strip(PADDING).lower() for marker in self.missing]
            )
        return texts.set(is_gap.fill_null(False), None) if is_gap.any() else texts

    def row_with_mark(self, mark: str) -> int | None:
        """A row whose number can be read with this decimal mark only."""
        return self.text.row_with_mark(mark) if self.is_text else None

    @property
    def ambiguous_row(self) -> int | None:
        """The first row with a number like 1,234."""
        return self.text.ambiguous_row if self.is_text else None

    @cached_property
    def word_rows(self) -> pl.Series:
        """The rows that hold neither a finite number nor a missing word."""
        if self.is_text:
            return self.text.values.is_infinite().arg_true()
        if not (self.cells.dtype.is_float() and self.largest_size == math.inf):
            return _NO_ROWS
        rows = self.cells.is_infinite().arg_true()
        return rows.filter([bool(self.level_notation.key(cell)) for cell in self.cells.gather(rows)])

    @cached_property
    def extremes(self) -> tuple[float, float]:
        """The lowest and the highest of `numbers`, or NaN if all are missing."""
        is_as_parsed = not (self.is_text or self.missing or self.shows_percent)
        numbers = self.cells if is_as_parsed else pl.Series(self.numbers())
        low, high = (math.nan if end is None else cast(float, end) for end in (numbers.min(), numbers.max()))
        return float(low), float(high)

    @property
    def largest_size(self) -> float:
        return max(map(abs, self.extremes))

    @cached_property
    def distinct_cells(self) -> pl.Series:
        """In no order."""
        return self.cells.unique()

    def require_no_fault(self) -> None:
        if self.fault:
            raise self.fault

    def require_no_words(self) -> None:
        if (rows := self.word_rows).is_empty():
            return
        cell = str(self.cells[rows[0]])
        is_infinite = name_key(cell).lstrip("+-") in ("inf", "infinity", "∞")
        code, noun = ("infinite_value", "finite number") if is_infinite else ("not_a_number", "number")
        others = f" (the first of {len(rows):,} such cells)" if len(rows) > 1 else ""
        remedy = "list it in missing if it means no value, or name the column in categorical or exclude"
        if self.options.is_for_model:  # Those fields are for training.
            remedy = "or leave the cell empty if it has no value"
        advice = self.number_notation.advice(cell)
        raise InvalidInput(
            code, f"{self.describe(rows[0])}, which is not a {noun}{others}. {advice}Correct it, {remedy}."
        )

    def checked_numbers(self) -> NDArray[np.float64]:
        """NaN where missing. Refuses any cell that is no number, or could be two."""
        self.require_no_fault()
        if self.largest_size == math.inf:
            self.require_no_words()
        if self.is_text and not self.text.mark and self.ambiguous_row is not None:
            raise InvalidInput(
                "ambiguous_number",
                f"{self.describe(self.ambiguous_row)}, which is ambiguous: a thousands separator or a decimal "
                "mark? Set decimal to '.' or ',', whichever marks the decimals.",
            )
        if self.shows_percent and self.fixed and self.fixed.percent == "points" and not self.fixed.unit:
            raise InvalidInput(
                "ambiguous_number",
                f"Column {quoted(self.name)} shows percentages, but its training values had no percent sign, "
                "so 20% could be 20 or 0.2. Format the cells as plain numbers, on the scale of training.",
            )
        return self.numbers()

    def numbers(self) -> NDArray[np.float64]:
        """NaN where missing, and infinite in `word_rows`. They must not be written to."""
        values = self.text.values if self.is_text else self.cells
        numbers = values.to_numpy().astype(np.float64, copy=False)
        if self.shows_percent and self.number_notation.percent == "points":
            # Only what is stored as a number is a fraction. Rounding keeps 0.07 from becoming 7.000000000000001.
            is_stored = self.cells.cast(pl.Float64, strict=False).is_not_null().to_numpy()
            numbers = np.where(is_stored, np.round(numbers * 100, 12), numbers)
        if not self.missing:
            return numbers
        markers = list(self.level_notation.missing_numbers)
        if not self.is_text:  # polars reads "inf" as a number, even if the user calls it missing.
            markers += [value for value in (math.inf, -math.inf) if not self.level_notation.key(value)]
        return np.where(np.isin(numbers, markers), np.nan, numbers)
