"""One column's cells, and what they amount to as numbers. Work is done when first asked for."""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from logitd.table.cells import (
    AMBIGUOUS_NUMBER,
    PADDING,
    decimal_marks,
    is_code,
    is_missing_word,
    marked_level_key,
    missing_numbers,
    parse_number,
)
from logitd.table.decimal_mark import DecimalMark
from logitd.table.options import ReadOptions

Cell = str | int | float | None

_CELLS_FOR_MARKS = 50
_CODE = rf"^[{PADDING}]*[0０]\d+[{PADDING}]*$"
_NO_ROWS = pl.Series(dtype=pl.UInt32)


class Column:
    """Int64 or Float64 cells were parsed by the reader; String cells are as written.

    `probe` is a few cells from all over the column. It answers the easy questions, so that a
    clean column needs no pass of its own.
    """

    def __init__(
        self, name: str, cells: pl.Series, probe: pl.Series, options: ReadOptions, decimal: DecimalMark
    ) -> None:
        self.name = name
        self.cells = cells
        self._probe = probe
        self.options = options
        self.decimal = decimal
        self.is_text = cells.dtype == pl.String

    @cached_property
    def probe(self) -> list[Cell]:
        return self._probe.to_list()

    def key(self, cell: Cell) -> str:
        """The level that a cell belongs to."""
        # Finding the file's mark looks at every column, so only a cell that may need it asks.
        decimal = self.decimal.used if isinstance(cell, str) and ("." in cell or "," in cell) else "."
        return marked_level_key(cell, self.options.merge_levels, decimal, self.options.missing)

    def is_missing(self, text: str) -> bool:
        return is_missing_word(text, self.options.missing)

    def is_word(self, text: str) -> bool:
        return parse_number(text, missing=self.options.missing) is None

    @cached_property
    def probed_texts(self) -> set[str]:
        """The distinct cells of the probe that are text and not missing."""
        if not self.is_text:
            return set()
        return {cell for cell in set(self.probe) if isinstance(cell, str) and not self.is_missing(cell)}

    @cached_property
    def probed_words(self) -> set[str]:
        """Those of `probed_texts` that are not numbers."""
        return set(filter(self.is_word, self.probed_texts))

    @cached_property
    def is_numeric(self) -> bool:
        if self.probed_words:
            return False
        return not self.has_codes and self.word_rows.is_empty()

    @cached_property
    def has_codes(self) -> bool:
        """Whether the numbers are all whole, and some have a leading zero."""
        if not self.is_text or self._probed_marks:
            return False
        if not any(map(is_code, self.probed_texts)) and not self.cells.str.contains(_CODE).any():
            return False
        others = self.cells.filter(self.cells.cast(pl.Int64, strict=False).is_null()).drop_nulls().unique()
        others = others.filter(~others.str.strip_chars(PADDING).str.contains(r"^-?\d+$"))
        return all(self.is_word(text) or self.is_missing(text) for text in others)

    @cached_property
    def marks(self) -> set[str]:
        """The decimal marks that the column's numbers prove, if it is mostly numbers."""
        if not self.is_text or 2 * len(self.probed_words) > len(self.probed_texts):
            return set()
        if self._probed_marks:
            return self._probed_marks
        telling = self._with_marks.filter(~self._with_marks.str.contains(AMBIGUOUS_NUMBER))
        return decimal_marks([*telling.head(_CELLS_FOR_MARKS), *self._with_marks.head(_CELLS_FOR_MARKS)])

    @cached_property
    def unsettled_row(self) -> int | None:
        """The first row with a number like 1,234 that nothing settles."""
        return None if self._mark else int((self.cells == self._ambiguous[0]).arg_true()[0])

    @cached_property
    def word_rows(self) -> pl.Series:
        """The rows that hold neither a finite number nor a missing word."""
        if not self._parsed.dtype.is_float():
            return _NO_ROWS
        rows = self._parsed.is_infinite().arg_true()
        if self.is_text or rows.is_empty():
            return rows
        return rows.filter([bool(self.key(cell)) for cell in self.cells.gather(rows)])  # unless missing

    def numbers(self) -> NDArray[np.float64]:
        """NaN where missing, and infinite in `word_rows`."""
        # NumPy joins the chunks, since it reuses its memory and polars would take new pages for each column.
        chunks = [chunk.to_numpy() for chunk in self._parsed.get_chunks()]
        numbers = np.concatenate(chunks, dtype=np.float64)
        if not self.options.missing:
            return numbers
        markers = list(missing_numbers(self.options.missing, self.decimal.used))
        if not self.is_text:  # polars reads "inf" as a number, even if the user calls it missing
            markers += [value for value in (math.inf, -math.inf) if not self.key(value)]
        return np.where(np.isin(numbers, markers), np.nan, numbers)

    def distinct(self, most: int) -> int:
        """Distinct values that are not missing, or any number above `most`."""
        if (count := self._count(self.probe, most)) > most:
            return count
        return self._count(self.cells.unique(), most)

    def _count(self, cells: Iterable[Cell], most: int) -> int:
        keys: set[str] = set()
        seen: set[Cell] = set()
        for cell in cells:
            if cell in seen:
                continue
            seen.add(cell)
            key = self.key(cell)
            if key and not (self.is_text and is_missing_word(key) and self.is_numeric):
                keys.add(key)
                if len(keys) > most:
                    break
        return len(keys)

    @cached_property
    def _probed_marks(self) -> set[str]:
        return decimal_marks(self.probed_texts)

    @cached_property
    def _with_marks(self) -> pl.Series:
        return self.cells.filter(self.cells.str.contains("[.,]"))

    @cached_property
    def _ambiguous(self) -> pl.Series:
        suspects = self._with_marks.filter(self._with_marks.str.contains(AMBIGUOUS_NUMBER))
        words = [text for text in suspects.unique() if self.is_word(text) or self.is_missing(text)]
        return suspects.filter(~suspects.is_in(words))

    @cached_property
    def _mark(self) -> str | None:
        if not self.is_text:
            return "."
        if mark := self.decimal.of_column(self.marks):
            return mark
        if self._ambiguous.is_empty():
            return "."  # either would do
        return None if self._ambiguous.str.contains("[,€]").any() else self.decimal.usual

    @cached_property
    def _parsed(self) -> pl.Series:
        """polars casts the plain spellings, and `parse_number` gets each distinct one of the rest."""
        if not self.is_text:
            return self.cells
        mark = self._mark or "."
        is_padded = any(text != text.strip() for text in self.probed_texts)
        plain = self.cells.str.strip_chars(PADDING) if is_padded else self.cells
        if mark == ",":
            plain = plain.str.replace(".", "x", literal=True).str.replace(",", ".", literal=True)
        numbers = plain.cast(pl.Float64, strict=False)
        rows = (~numbers.is_finite().fill_null(False) & self.cells.is_not_null()).arg_true()
        if rows.is_empty():
            return numbers
        rest = self.cells.gather(rows)
        texts = rest.unique()
        parsed = (parse_number(text, mark, self.options.missing) for text in texts)
        values = pl.Series([math.inf if number is None else number for number in parsed], dtype=pl.Float64)
        return numbers.scatter(rows, rest.replace_strict(texts, values))
