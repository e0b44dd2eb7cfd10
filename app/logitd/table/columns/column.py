"""One column's cells, and what they amount to as numbers. Work is done when first asked for."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Literal, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from logitd.common.errors import InvalidInput, quoted
from logitd.table.columns.decimal_mark import DecimalMark
from logitd.table.options import ReadOptions
from logitd.table.values.cells import (
    AMBIGUOUS_NUMBER,
    PADDING,
    decimal_marks,
    is_ambiguous_number,
    is_code,
    is_missing_word,
    look_like_lists,
    name_key,
    parse_number,
)
from logitd.table.values.notation import Notation
from logitd.table.values.units import CLOCKS, HOURS_FIRST, MINUTES_FIRST, PERCENT, find_unit, without_unit

Cell = str | int | float | None

_CELLS_FOR_MARKS = 50
_CODE = rf"^[{PADDING}]*[0０]\d+[{PADDING}]*$"
_NO_ROWS = pl.Series(dtype=pl.UInt32)


class Column:
    """Int64 or Float64 cells were parsed by the reader; String cells are as written.

    `probe` is a few cells from all over the column. It answers the easy questions, so that a
    clean column needs no pass of its own. The cells are read by the notation that is `given`,
    or else by the one that they show.
    """

    def __init__(
        self,
        name: str,
        cells: pl.Series,
        probe: pl.Series,
        options: ReadOptions,
        decimal: DecimalMark,
        where: Callable[[int], str],
        shows_percent: bool,
        given: Notation | None = None,
    ) -> None:
        self.name = name
        self.cells = cells
        self._probe = probe
        self.options = options
        self.decimal = decimal
        self._where = where
        self.shows_percent = shows_percent  # a workbook shows its number 0.2 as 20%
        self.given = given
        self.is_text = cells.dtype == pl.String
        self.missing = (
            given.missing if given else options.missing + options.own_missing.get(name_key(name), ())
        )

    def read_by(self, notation: Notation | None) -> "Column":
        if notation is None:
            return self
        shared = (
            self.name,
            self.cells,
            self._probe,
            self.options,
            self.decimal,
            self._where,
            self.shows_percent,
        )
        return Column(*shared, notation)

    def as_numbers(self, notation: Notation) -> "Column":
        """As `read_by`, but cells that training has parsed in the same way are not parsed again."""
        if self.options.known_names:
            return self.read_by(notation)
        own = self.number_notation
        is_same = notation == own or replace(notation, decimal=own.decimal) == own
        return self if is_same else self.read_by(notation)

    def describe(self, row: int) -> str:
        return f"Column {quoted(self.name)} has {quoted(self.cells[row])} in {self._where(int(row))}"

    @cached_property
    def probe(self) -> list[Cell]:
        return self._probe.to_list()

    @cached_property
    def level_notation(self) -> Notation:
        """How the cells fall into levels."""
        if self.given and self.options.known_names:
            return replace(self.given, decimal=_as_mark(self.options.decimal or self.given.decimal))
        own = self.given or Notation(missing=self.missing, merge_levels=self.options.merge_levels)
        # Finding the file's mark looks at every column, so only a column that may need it asks.
        return replace(own, decimal=_as_mark(self.decimal.used)) if self.is_text or self.missing else own

    @cached_property
    def number_notation(self) -> Notation:
        """How the cells read as numbers."""
        mark = _as_mark(self._mark or ".")
        if self.given:
            return replace(self.given, decimal=mark)
        if self.shows_percent:
            return Notation(mark, self.missing, PERCENT, "fraction")
        if any(PERCENT in text for text in self.probed_texts):
            return Notation(mark, self.missing, PERCENT, "points")
        return Notation(mark, self.missing, self._clock() if self._unit in CLOCKS else self._unit)

    def key(self, cell: Cell) -> str:
        """The level that a cell belongs to."""
        return self.level_notation.key(cell)

    def is_missing(self, text: str) -> bool:
        return is_missing_word(text, self.missing)

    def is_word(self, text: str) -> bool:
        return self._any_mark.number(text) is None

    @cached_property
    def probed_texts(self) -> set[str]:
        """The distinct cells of the probe that are text and not missing."""
        if not self.is_text:
            return set()
        return {cell for cell in set(self.probe) if isinstance(cell, str) and not self.is_missing(cell)}

    @cached_property
    def probed_words(self) -> set[str]:
        """Those of `probed_texts` that are not numbers."""
        return (
            set(filter(self.is_word, self._beyond_plain)) if self._unit or self.given else self._beyond_plain
        )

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
        return self._marks_of([*telling.head(_CELLS_FOR_MARKS), *self._with_marks.head(_CELLS_FOR_MARKS)])

    @cached_property
    def may_be_lists(self) -> bool:
        """Whether 1,2 could as well be two ticked boxes as a number."""
        if not self.is_text or not look_like_lists(self.probed_texts):
            return False
        return look_like_lists(self.cells.drop_nulls().unique())

    def row_with_mark(self, mark: str) -> int | None:
        """A row whose number can be read with this decimal mark only."""
        if not self.is_text:
            return None
        # Whatever goes against the mark that the column was parsed with is among the odd cells.
        texts = (
            self._bare.filter(self._bare.str.contains(mark, literal=True))
            if self._mark == mark
            else self._odd[1]
        )
        return self._row_of(next((text for text in texts if mark in self._marks_of([text])), None))

    @cached_property
    def ambiguous_row(self) -> int | None:
        """The first row with a number like 1,234."""
        return self._row_of(self._ambiguous[0]) if self.is_text and len(self._ambiguous) else None

    @cached_property
    def word_rows(self) -> pl.Series:
        """The rows that hold neither a finite number nor a missing word."""
        if not self._parsed.dtype.is_float():
            return _NO_ROWS
        rows = self._parsed.is_infinite().arg_true()
        if self.is_text or rows.is_empty():
            return rows
        return rows.filter([bool(self.key(cell)) for cell in self.cells.gather(rows)])  # unless missing

    def require_no_words(self) -> None:
        rows = self.word_rows
        if rows.is_empty():
            return
        cell, notation = str(self.cells[rows[0]]), self.number_notation
        others = f" (the first of {len(rows):,} such cells)" if len(rows) > 1 else ""
        is_infinite = name_key(cell).lstrip("+-") in ("inf", "infinity", "∞")
        remedy = "list it in missing if it means no value, or name the column in categorical or exclude"
        if self.options.known_names:  # for an existing model, those fields do not apply
            remedy = "or leave the cell empty if it has no value"
        raise InvalidInput(
            "infinite_value" if is_infinite else "not_a_number",
            f"{self.describe(rows[0])}, which is not a {'finite ' * is_infinite}number{others}. "
            f"{notation.advice(cell)}Correct it, {remedy}.",
        )

    def checked_numbers(self) -> NDArray[np.float64]:
        """NaN where missing. Refuses any cell that is no number, or could be two."""
        numbers = self.numbers()
        if np.isinf(numbers).any():
            self.require_no_words()
        if not self._mark and self.ambiguous_row is not None:
            raise InvalidInput(
                "ambiguous_number",
                f"{self.describe(self.ambiguous_row)}, which is ambiguous: a thousands separator or a decimal "
                "mark? Set decimal to '.' or ',', whichever marks the decimals.",
            )
        if self.shows_percent and self.given and self.given.percent == "points" and not self.given.unit:
            raise InvalidInput(
                "ambiguous_number",
                f"Column {quoted(self.name)} shows percentages, but its training values had no percent sign, "
                "so 20% could be 20 or 0.2. Format the cells as plain numbers, on the scale of training.",
            )
        return numbers

    def numbers(self) -> NDArray[np.float64]:
        """NaN where missing, and infinite in `word_rows`."""
        # NumPy joins the chunks, since it reuses its memory and polars would take new pages for each column.
        chunks = [chunk.to_numpy() for chunk in self._parsed.get_chunks()]
        numbers = np.concatenate(chunks, dtype=np.float64)
        if self.shows_percent and self.number_notation.percent == "points":
            # Only what is stored as a number is a fraction. Rounding keeps 0.07 from becoming 7.000000000000001.
            is_stored = self.cells.cast(pl.Float64, strict=False).is_not_null().to_numpy()
            numbers = np.where(is_stored, np.round(numbers * 100, 12), numbers)
        if not self.missing:
            return numbers
        markers = list(self.level_notation.missing_numbers)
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
    def _beyond_plain(self) -> set[str]:
        return {text for text in self.probed_texts if parse_number(text, missing=self.missing) is None}

    @cached_property
    def _unit(self) -> str:
        if self.given:
            return self.given.unit
        return find_unit(self._beyond_plain, len(self.probed_texts) - len(self._beyond_plain))

    @cached_property
    def _any_mark(self) -> Notation:
        """For telling numbers from words, which the decimal mark has no part in."""
        return self.given or Notation(missing=self.missing, unit=self._unit)

    def _clock(self) -> str:
        """Beside 1:02:10, the time 59:30 is minutes and seconds, since it is past all of the column's hours."""
        pattern = r"^\s*(?<first>\d{1,6}):\d\d(?<third>:)?"
        parts = self.cells.str.extract_groups(pattern).struct.unnest()
        firsts, has_third = parts["first"].cast(pl.Int64, strict=False), parts["third"].is_not_null()
        hours, others = (cast(int | None, firsts.filter(rows).max()) for rows in (has_third, ~has_third))
        is_race = hours is not None and others is not None and others > hours and (others > 23 or hours < 6)
        return MINUTES_FIRST if is_race else HOURS_FIRST

    @cached_property
    def _bare(self) -> pl.Series:
        """The cells without the usual spellings of their unit, so that polars can cast most of them."""
        if self._unit in ("", PERCENT, *CLOCKS):
            return self.cells
        texts = (text.strip(PADDING) for text in self.probed_texts)
        endings = {text.removeprefix(without_unit(text, self._unit)) for text in texts} - {""}
        pattern = "|".join(map(pl.escape_regex, endings))
        return self.cells.str.replace(rf"([0-9])(?:{pattern})\s*$", "$1") if endings else self.cells

    def _row_of(self, bare: str | None) -> int | None:
        return None if bare is None else int((self._bare == bare).arg_true()[0])

    def _marks_of(self, texts: Iterable[str]) -> set[str]:
        return decimal_marks(without_unit(text, self._unit) for text in texts)

    @cached_property
    def _probed_marks(self) -> set[str]:
        return self._marks_of(self.probed_texts)

    @cached_property
    def _with_marks(self) -> pl.Series:
        return self._bare.filter(self._bare.str.contains("[.,]"))

    @cached_property
    def _ambiguous(self) -> pl.Series:
        suspects = self._with_marks.filter(self._with_marks.str.contains(AMBIGUOUS_NUMBER))
        others = [
            text
            for text in suspects.filter(suspects.str.contains("[^0-9.,]") | bool(self.missing)).unique()
            if self.is_missing(text) or not is_ambiguous_number(without_unit(text, self._unit))
        ]
        return suspects.filter(~suspects.is_in(others))

    @cached_property
    def _mark(self) -> str | None:
        if not self.is_text:
            return "."
        if self.given and self.options.known_names:
            # The column's own mark only makes parsing quick: `Conventions` refuses any value that it would change.
            return self.options.decimal or (
                next(iter(self.marks)) if len(self.marks) == 1 else self.given.decimal
            )
        if mark := self.decimal.of_column(self.marks):
            return mark
        if self._ambiguous.is_empty():
            return "."  # either would do
        return None if self._ambiguous.str.contains("[,€]").any() else self.decimal.usual

    @cached_property
    def _odd(self) -> tuple[pl.Series, pl.Series, pl.Series]:
        """The rows that polars cannot cast, their distinct texts, and the numbers of all the other rows."""
        is_padded = any(text != text.strip() for text in self.probed_texts)
        plain = self._bare.str.strip_chars(PADDING) if is_padded else self._bare
        if self._mark == ",":
            plain = plain.str.replace(".", "x", literal=True).str.replace(",", ".", literal=True)
        numbers = plain.cast(pl.Float64, strict=False)
        rows = (~numbers.is_finite().fill_null(False) & self.cells.is_not_null()).arg_true()
        return rows, self._bare.gather(rows).unique(maintain_order=True), numbers

    @cached_property
    def _parsed(self) -> pl.Series:
        """polars casts the plain spellings, and the notation reads each distinct one of the rest."""
        if not self.is_text:
            return self.cells
        rows, texts, numbers = self._odd
        if rows.is_empty():
            return numbers
        parsed = map(self.number_notation.number, texts)
        values = pl.Series([math.inf if number is None else number for number in parsed], dtype=pl.Float64)
        return numbers.scatter(rows, self._bare.gather(rows).replace_strict(texts, values))


def _as_mark(mark: str) -> Literal[".", ","]:
    return "," if mark == "," else "."
