"""One column of Python's values or of a tensor. A value means what it would have meant in the training file."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress, filterfalse
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from logitd.common.errors import InvalidInput, quoted
from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.data.sparse import Sparse
from logitd.features.categorical import CategoricalFeature
from logitd.features.inputs import LARGEST_NUMBER
from logitd.features.sources.faults import Faults
from logitd.table.values.cells import OTHER_MARK, decimal_marks, is_ambiguous_number
from logitd.table.values.conventions import Conventions
from logitd.table.values.dates import date_readings, read_dates
from logitd.table.values.notation import Notation
from logitd.table.values.units import without_unit

Values = NDArray[Any] | Sequence[Any]  # an array of numbers, or JSON values

_NESTED = (list, dict, np.ndarray)  # a long list of numbers may have been parsed into an array
_A_NUMBER, _A_DATE = f"a finite number within {LARGEST_NUMBER:g}", "a date such as 2024-01-31"
_A_LEVEL = "text, a finite number, true or false"
# Digits after the mark that cannot be a group of thousands. Such a number neither contradicts the mark nor needs it.
_ENDS_IN_FRACTION = {mark: re.compile(rf"[{mark}](?:\d\d?|\d{{4,}})$") for mark in ".,"}


def are_plain_numbers(cells: Sequence[Any], markers: frozenset[float]) -> bool:
    """Whether all are numbers, and none is NaN, too large, or a marker of a gap."""
    try:
        return math.hypot(*cells) <= LARGEST_NUMBER and (not markers or markers.isdisjoint(cells))
    except (TypeError, OverflowError):
        return False


@dataclass(slots=True)
class ValueCells:
    cells: Values
    name: str
    nan_is_gap: bool  # in JSON rows it is refused
    conventions: Conventions
    faults: Faults
    first_row: int = 0  # the place of the first cell among the request's rows

    def numbers(self, notation: Notation) -> ArrayLike:
        if isinstance(self.cells, np.ndarray):
            return self._from_array(self.cells, notation)
        if are_plain_numbers([cell for cell in self.cells if cell is not None], notation.missing_numbers):
            return self.cells
        texts, mark = self._texts(), notation.decimal
        doubtful = filterfalse(_ENDS_IN_FRACTION[mark].search, texts)
        marked = {without_unit(text, notation.unit): text for text in doubtful if "," in text or "." in text}
        contrary = next((marked[bare] for bare in marked if OTHER_MARK[mark] in decimal_marks([bare])), None)
        ambiguous = next((marked[bare] for bare in marked if is_ambiguous_number(bare)), None)
        self.conventions.note_numbers(mark, self._place(contrary), self._place(ambiguous))
        return self._one_by_one({text: notation.number(text) for text in texts}, notation, _A_NUMBER)

    def dates(self, notation: Notation, day_first: bool | None) -> ArrayLike:
        texts = self._texts()
        gaps = {text: math.nan for text in texts if notation.is_missing(text)}
        readings = {text: date_readings(text) for text in texts if text not in gaps}
        self.conventions.date_readings.update(readings)
        days, _ = read_dates(
            filter(readings.get, readings), self._place, day_first, self.conventions, self.name
        )
        return self._one_by_one(gaps | days, notation, _A_DATE)

    def codes(self, feature: CategoricalFeature) -> ArrayLike:
        if isinstance(self.cells, np.ndarray):
            self._refuse(np.flatnonzero(np.isinf(self.cells)), _A_LEVEL)
            distinct, places = np.unique(self.cells, return_inverse=True)
            codes = [feature.unseen if math.isinf(n) else feature.code(n) for n in _as_levels(distinct)]
            return np.take(codes, places)
        with suppress(KeyError, TypeError):
            return list(map(feature.code_by_label.__getitem__, self.cells))
        return self._codes(feature)

    def texts(self) -> list[str]:
        cells = _as_levels(self.cells) if isinstance(self.cells, np.ndarray) else self.cells
        self._refuse([row for row, cell in enumerate(cells) if isinstance(cell, _NESTED)], "text")
        return [cell if isinstance(cell, str) else _as_text(cell) for cell in cells]

    def entries(self) -> Sparse:
        """`VectorReader` has made them."""
        return (
            self.cells
            if isinstance(self.cells, Sparse)
            else Sparse(np.zeros(1, int), np.empty(0, int), np.empty(0))
        )

    def distinct(self, rows: Mask) -> list[object]:
        if isinstance(self.cells, np.ndarray):
            cells = _as_levels(np.unique(self.cells[rows]))
        else:
            cells = list(compress(self.cells, rows.tolist()))
        return ["null" if cell is None or cell != cell else cell for cell in dict.fromkeys(cells)]

    def describe(self, row: int) -> str:
        start = f"Row {self.first_row + row} of features has"
        if isinstance(self.cells, Sparse):
            return f"{start} an index"
        if isinstance(cell := self.cells[row], _NESTED):
            shown = f"a nested {'dict' if isinstance(cell, dict) else 'list'}"
        else:
            shown = "null" if cell is None else quoted(cell)
        return f"{start} {shown} for {quoted(self.name)}"

    def _codes(self, feature: CategoricalFeature) -> list[int]:
        known: dict[tuple[type, Any], int] = {}  # by type too, since True equals 1
        codes, bad = [], []
        for row, cell in enumerate(self.cells):
            is_nan = isinstance(cell, float) and math.isnan(cell)
            if isinstance(cell, _NESTED) or cell in (math.inf, -math.inf) or (is_nan and not self.nan_is_gap):
                bad.append(row)
                cell = None
            if (key := (type(cell), cell)) not in known:
                known[key] = feature.code(cell)
            codes.append(known[key])
        self._refuse(bad, _A_LEVEL)
        return codes

    def _from_array(self, cells: NDArray[Any], notation: Notation) -> Floats:
        with np.errstate(all="ignore"):  # a signalling NaN, or a marker beyond the array's type
            numbers = cells.astype(np.float64)
            for (
                marker
            ) in notation.missing_numbers:  # compared in the array's precision, as the sender rounded it
                numbers[(cells == marker) & np.isfinite(numbers)] = np.nan
        self._refuse(bad := np.flatnonzero(np.abs(numbers) > LARGEST_NUMBER), _A_NUMBER)
        numbers[bad] = np.nan
        return numbers

    def _one_by_one(self, texts: Mapping[str, float | None], notation: Notation, wanted: str) -> list[float]:
        """`texts` has the number for each text that the feature can hold."""
        numbers, bad, markers = [], [], notation.missing_numbers
        for row, cell in enumerate(self.cells.tolist() if isinstance(self.cells, np.ndarray) else self.cells):
            number = None
            if isinstance(cell, str):
                number = texts.get(cell)
            elif cell is None or (isinstance(cell, float) and math.isnan(cell)):
                number = math.nan if cell is None or self.nan_is_gap else None
            elif isinstance(cell, int | float):
                number = math.nan if cell in markers else cell if wanted == _A_NUMBER else None
            if number is None or abs(number) > LARGEST_NUMBER:
                bad.append(row)
                number = math.nan
            numbers.append(number)
        self._refuse(
            bad, wanted, notation.advice(text) if bad and isinstance(text := self.cells[bad[0]], str) else ""
        )
        return numbers

    def _texts(self) -> Collection[str]:
        return dict.fromkeys(cell for cell in self.cells if isinstance(cell, str))

    def _place(self, text: str | None) -> str:
        """Where this text first stands, or nothing for None."""
        rows = (row for row, cell in enumerate(self.cells) if isinstance(cell, str) and cell == text)
        return "" if text is None else self.describe(next(rows))

    def _refuse(self, rows: list[int] | Ints, wanted: str, advice: str = "") -> None:
        if len(rows):
            detail = f"{self.describe(rows[0])}. {advice}Send {wanted}, or null if it is missing."
            places = (self.first_row + int(row) for row in rows)
            self.faults.add(places, self.name, InvalidInput("invalid_value", detail))


def _as_text(cell: Any) -> str:
    return "" if cell is None or isinstance(cell, _NESTED) or cell != cell else str(cell).removesuffix(".0")


def _as_levels(numbers: NDArray[Any]) -> list[Any]:
    """By way of its shortest spelling, a float32's 0.1 is the level 0.1."""
    if numbers.dtype.kind != "f":
        return list(numbers.tolist())
    return [float(number) if number.is_integer() else float(str(number)) for number in numbers]
