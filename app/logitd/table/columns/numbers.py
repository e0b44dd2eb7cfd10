"""Text cells as numbers: their unit, their decimal mark and their values. Work is done when first asked for."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from logitd.common.caching import cached_property
from logitd.table.options import ReadOptions
from logitd.table.values.cells import (
    AMBIGUOUS_NUMBER,
    OTHER_MARK,
    PADDING,
    Mark,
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

_CELLS_FOR_MARKS = 50
_CODE = rf"^[{PADDING}]*[0０]\d+[{PADDING}]*$"
# By decimal mark, amounts that polars can cast once their currency and their marks of thousands are taken off.
_USUAL_AMOUNT = {
    ".": r"^-?[$£€]?(?:[0-9]+|[1-9][0-9]{0,2}(?:,[0-9]{3})+)(?:\.[0-9]+)?$",
    ",": r"^-?€?(?:[0-9]+|[1-9][0-9]{0,2}(?:\.[0-9]{3})+)(?:,[0-9]+)?(?: ?€)?$",
}


@dataclass
class DecimalMark:
    """Whether 1,234 and 1.234 are about one or a thousand, in a given file."""

    options: ReadOptions
    delimiter: str | None
    find_marks: Callable[[], set[str]]  # those that the file's numbers prove

    @cached_property
    def of_file(self) -> Mark | None:
        mark = self.options.decimal or _sole(self.find_marks()) or self.options.known_decimal
        return cast(Mark | None, mark)

    @property
    def used(self) -> Mark:
        return self.of_file or "."

    def of_column(self, proven: set[str]) -> Mark | None:
        """The mark that the user set, or else the one that the column proves, or else the file's."""
        return _sole(proven) if proven and not self.options.decimal else self.of_file


def _sole(marks: set[str]) -> Mark | None:
    return cast(Mark, next(iter(marks))) if len(marks) == 1 else None


class _Cast(NamedTuple):
    numbers: pl.Series  # of the cells that polars can cast
    failed_rows: pl.Series
    failed_texts: pl.Series  # the distinct cells of those rows


@dataclass
class TextNumbers:
    """`probed` are a few distinct cells that are not missing. With no `fixed` notation, the cells show theirs."""

    cells: pl.Series
    probed: set[str]
    missing: tuple[str, ...]
    fixed: Notation | None
    decimal: DecimalMark
    shown_unit: str

    @cached_property
    def notation(self) -> Notation:
        mark = self.mark or "."
        if self.fixed:
            return replace(self.fixed, decimal=mark)
        if any(PERCENT in text for text in self.probed):
            return Notation(mark, self.missing, PERCENT, "points")
        return Notation(mark, self.missing, self._clock() if self._unit in CLOCKS else self._unit)

    @cached_property
    def values(self) -> pl.Series:
        """Infinite for a word. polars casts the plain spellings, and the notation reads each distinct other one."""
        numbers, rows, texts = self._cast
        if rows.is_empty():
            return numbers
        # A model takes a file's booleans for numbers, as it does JSON's.
        words = {"true": 1.0, "false": 0.0} if self.decimal.options.is_for_model else {}
        parsed = zip(texts, map(self.notation.number, texts), strict=True)
        values = pl.Series([words.get(name_key(text), math.inf) if n is None else n for text, n in parsed])
        return numbers.scatter(rows, self._without_unit.gather(rows).replace_strict(texts, values))

    @cached_property
    def probed_words(self) -> set[str]:
        """Those of `probed` that are not numbers."""
        return set(filter(self._is_word, self._not_plain)) if self._unit or self.fixed else self._not_plain

    @cached_property
    def has_codes(self) -> bool:
        """Whether the numbers are all whole, and some have a leading zero."""
        if self._probed_marks or not (any(map(is_code, self.probed)) or self.cells.str.contains(_CODE).any()):
            return False
        others = self.cells.filter(self.cells.cast(pl.Int64, strict=False).is_null()).drop_nulls().unique()
        others = others.filter(~others.str.strip_chars(PADDING).str.contains(r"^-?\d+$"))
        return all(self._is_word(text) or is_missing_word(text, self.missing) for text in others)

    @cached_property
    def may_be_lists(self) -> bool:
        """Whether 1,2 could as well be two ticked boxes as a number."""
        return look_like_lists(self.probed) and look_like_lists(self.cells.drop_nulls().unique())

    @cached_property
    def marks(self) -> set[str]:
        """The decimal marks that the column's numbers prove, if it is mostly numbers."""
        if 2 * len(self.probed_words) > len(self.probed):
            return set()
        if self._probed_marks:
            return self._probed_marks
        telling = self._with_marks.filter(~self._with_marks.str.contains(AMBIGUOUS_NUMBER))
        return self._marks_of([*telling.head(_CELLS_FOR_MARKS), *self._with_marks.head(_CELLS_FOR_MARKS)])

    @cached_property
    def mark(self) -> Mark | None:
        """The decimal mark to read with. None if some number needs one, and nothing settles it."""
        options = self.decimal.options
        if self.fixed and options.is_for_model:
            # The mark that the cells show only makes parsing quick: `Conventions` refuses values that it would change.
            may_differ = not options.decimal and OTHER_MARK[self.fixed.decimal] in "".join(self.probed)
            return cast(Mark, options.decimal or (may_differ and _sole(self.marks)) or self.fixed.decimal)
        if mark := self.decimal.of_column(self.marks):
            return mark
        if self._ambiguous.is_empty():
            return "."  # Either would do.
        # Files have semicolons mostly because the comma is taken, so there nothing can be assumed.
        return None if self._ambiguous.str.contains("[,€]").any() or self.decimal.delimiter == ";" else "."

    def row_with_mark(self, mark: str) -> int | None:
        if self.mark == mark:
            texts = self._without_unit.filter(self._without_unit.str.contains(mark, literal=True))
        else:  # A cell that goes against the column's mark is among those that polars cannot cast.
            texts = self._cast.failed_texts
        return self._first_row_of(text for text in texts if mark in self._marks_of([text]))

    @cached_property
    def ambiguous_row(self) -> int | None:
        return self._first_row_of(self._ambiguous.head(1))

    def _first_row_of(self, texts: Iterable[str]) -> int | None:
        return next((int((self._without_unit == text).arg_true()[0]) for text in texts), None)

    def _is_word(self, text: str) -> bool:
        # The decimal mark has no bearing on this, and finding it would need the answer.
        return (self.fixed or Notation(missing=self.missing, unit=self._unit)).number(text) is None

    @cached_property
    def _not_plain(self) -> set[str]:
        """Those of `probed` that are words, or numbers with a unit."""
        return {text for text in self.probed if parse_number(text) is None}

    @cached_property
    def _unit(self) -> str:
        if self.fixed:
            return self.fixed.unit
        return find_unit(self._not_plain, len(self.probed) - len(self._not_plain))

    def _clock(self) -> str:
        """Beside 1:02:10, the time 59:30 is minutes and seconds, since it is past all of the column's hours."""
        times = self.cells.str.extract_groups(r"^\s*(?<first>\d{1,6}):\d\d(?<third>:)?").struct.unnest()
        firsts, has_third = times["first"].cast(pl.Int64, strict=False), times["third"].is_not_null()
        hours, others = (cast(int | None, firsts.filter(rows).max()) for rows in (has_third, ~has_third))
        is_race = hours is not None and others is not None and others > hours and (others > 23 or hours < 6)
        return MINUTES_FIRST if is_race or self.shown_unit == MINUTES_FIRST else HOURS_FIRST

    @cached_property
    def _without_unit(self) -> pl.Series:
        """The cells without the usual spellings of their unit, so that polars can cast most of them."""
        if self._unit in ("", PERCENT, *CLOCKS):
            return self.cells
        texts = (text.strip(PADDING) for text in self.probed)
        endings = {text.removeprefix(without_unit(text, self._unit)) for text in texts} - {""}
        pattern = "|".join(map(pl.escape_regex, endings))
        return self.cells.str.replace(rf"([0-9])(?:{pattern})\s*$", "$1") if endings else self.cells

    def _marks_of(self, texts: Iterable[str]) -> set[str]:
        return decimal_marks((without_unit(text, self._unit) for text in texts) if self._unit else texts)

    @cached_property
    def _probed_marks(self) -> set[str]:
        return self._marks_of(self.probed)

    @cached_property
    def _with_marks(self) -> pl.Series:
        return self._without_unit.filter(self._without_unit.str.contains("[.,]"))

    @cached_property
    def _ambiguous(self) -> pl.Series:
        suspects = self._with_marks.filter(self._with_marks.str.contains(AMBIGUOUS_NUMBER))
        # The pattern settles cells of nothing but digits, unless one of them may be a marker of gaps.
        unsure = suspects if self.missing else suspects.filter(suspects.str.contains("[^0-9.,]"))
        cleared = [
            text
            for text in unsure.unique()
            if is_missing_word(text, self.missing) or not is_ambiguous_number(without_unit(text, self._unit))
        ]
        return suspects.filter(~suspects.is_in(cleared))

    @cached_property
    def _cast(self) -> _Cast:
        plain = self._without_unit
        if any(text != text.strip() for text in self.probed):
            plain = plain.str.strip_chars(PADDING)
        mark = self.mark or "."
        ornaments = "$£€" + OTHER_MARK[mark]
        if not set("".join(self.probed)).isdisjoint(ornaments):
            bare = plain.str.replace_all(f"[ {ornaments}]", "")
            plain = bare.zip_with(plain.str.contains(_USUAL_AMOUNT[mark]).fill_null(False), plain)
        if mark == ",":  # The x makes a cell with a point fail, so that the notation reads it.
            plain = plain.str.replace(".", "x", literal=True).str.replace(",", ".", literal=True)
        numbers = plain.cast(pl.Float64, strict=False)
        # In NumPy, since each of polars' operators has a fixed cost, which a wide file pays for every column.
        has_failed = ~np.isfinite(numbers.to_numpy())
        if self.cells.has_nulls():
            has_failed &= self.cells.is_not_null().to_numpy()
        rows = pl.Series(np.flatnonzero(has_failed))
        texts = self._without_unit.gather(rows).unique(maintain_order=True) if len(rows) else plain.clear()
        return _Cast(numbers, rows, texts)
