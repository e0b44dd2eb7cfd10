"""Rows of JSON values, as a model's inputs. A value means what it would have meant in the CSV."""

import math
from array import array
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain, cycle
from operator import getitem, itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from logitd.common.errors import InvalidInput, Notice, listed, quoted
from logitd.core.arrays import Floats, Ints
from logitd.model.features import (
    LARGEST_NUMBER,
    CategoricalFeature,
    Inputs,
    NumericFeature,
    gap_notice,
    unseen_notice,
)
from logitd.model.model import Model
from logitd.table.values.cells import OTHER_MARK, decimal_marks, is_ambiguous_number, name_key
from logitd.table.values.conventions import Conventions
from logitd.table.values.dates import date_readings, read_dates
from logitd.table.values.units import without_unit

Column = NDArray[Any] | Sequence[Any]  # an array of numbers, or JSON values

_NESTED = (list, dict, np.ndarray)  # a long list of numbers may have been parsed into an array
_NUMBER_TYPES = {float, int, bool, type(None)}


class JsonRows:
    """Built once per model. Rows are counted from 0 in messages, as `features[0]`."""

    def __init__(self, model: Model) -> None:
        encoding = self._encoding = model.encoding
        self._names = encoding.names
        self._positions = {name_key(name): position for position, name in enumerate(self._names)}
        self._numeric = [i for i, feature in enumerate(encoding.features) if feature.kind == "numeric"]
        self._categorical = [i for i, feature in enumerate(encoding.features) if feature.kind != "numeric"]
        self._named_cells, self._number_cells = _picker(self._names), _picker(self._numeric)
        self._level_cells = _picker(self._categorical)
        self._by_label = [{label: code for code, label in enumerate(f.levels)} for f in encoding.categorical]
        notations = encoding.notations(model.spelling)
        self._number_notations = [notations[position] for position in self._numeric]
        self._level_notations = [notations[position] for position in self._categorical]
        levelled = zip(self._level_notations, encoding.categorical, strict=True)
        self._by_key = [notation.index(feature.levels) for notation, feature in levelled]
        self._markers = [own.missing_numbers for own in self._number_notations]
        self._takes_numbers_as_given = not any(self._markers) and not any(f.is_date for f in encoding.numeric)

    def read(self, features: Any) -> Inputs:
        """`features` is one row or a list of rows; a row is an object by name or a list in order."""
        if isinstance(features, np.ndarray):
            return self.read_columns(np.atleast_2d(features).T)
        notices: list[Notice] = []
        rows = self._ordered(self._rows(features), notices)
        return Inputs(self._values(rows, notices), self._all_codes(rows, notices), notices)

    def _all_codes(self, rows: list[Sequence[Any]], notices: list[Notice]) -> Ints:
        if not self._categorical:
            return np.empty((0, len(rows)), np.intp)
        with suppress(KeyError, TypeError):  # levels that are spelled as in the summary
            cells = chain.from_iterable(map(self._level_cells, rows))
            codes = array("q", map(getitem, cycle(self._by_label), cells))
            return np.frombuffer(codes, np.int64).reshape(len(rows), -1).T
        columns = zip(*map(self._level_cells, rows), strict=True)
        return np.array([self._codes(slot, column, notices) for slot, column in enumerate(columns)], np.intp)

    def no_rows(self) -> Inputs:
        return Inputs(np.empty((0, len(self._numeric))), np.empty((len(self._categorical), 0), np.intp), [])

    def read_frame(self, features: Any) -> Inputs:
        """As `read`, for rows that come from a data frame, where NaN stands for null."""
        notices: list[Notice] = []
        rows = self._ordered(self._rows(features), notices)
        return self._read_columns(list(zip(*rows, strict=True)), notices)

    def read_columns(self, columns: Column, names: Sequence[str] | None = None) -> Inputs:
        """Equally long columns of a data frame or tensor, by name or else in order. NaN stands for null."""
        notices: list[Notice] = []
        # Names and widths follow the rules for a row: here one whose values are the columns' positions.
        row = list(range(len(columns))) if names is None else {name: i for i, name in enumerate(names)}
        if len(row) < len(columns):
            repeated = [name for name, count in Counter(names).items() if count > 1]
            raise InvalidInput(
                "duplicate_feature", f"Several columns are named {listed(repeated)}. Send one."
            )
        [order] = self._ordered([row], notices)
        return self._read_columns(columns if names is None else [columns[i] for i in order], notices)

    def _read_columns(self, columns: Column, notices: list[Notice]) -> Inputs:
        if not (n_rows := len(columns[0])):
            return self.no_rows()
        if isinstance(columns, np.ndarray) and not self._categorical:
            values = columns.T
            if self._takes_numbers_as_given and values.dtype == np.float64 and _are_plain(values):
                return Inputs(values, np.empty((0, n_rows), np.intp), notices)
            values = np.empty(values.shape)
            self._copy_numbers(columns.T, values, 0)
        else:
            values = np.empty((n_rows, len(self._numeric)), order="F")
            conventions = Conventions()
            for slot, position in enumerate(self._numeric):
                self._copy_column(columns[position], values[:, slot : slot + 1], slot, conventions)
        self._note_gaps(values, notices)
        codes = np.empty((len(self._categorical), n_rows), np.intp)
        for slot, position in enumerate(self._categorical):
            codes[slot] = self._codes(slot, _level_cells(columns[position]), notices)
        return Inputs(values, codes, notices)

    def _copy_column(self, cells: Column, out: Floats, slot: int, conventions: Conventions) -> None:
        if not isinstance(cells, np.ndarray) and set(map(type, cells)) <= _NUMBER_TYPES:
            with suppress(OverflowError):
                cells = np.array(cells, np.float64)
        if isinstance(cells, np.ndarray):
            self._copy_numbers(cells[:, None], out, slot)
        else:
            out[:, 0] = self._numbers(list(map(_nan_as_null, cells)), slot, conventions)

    def _copy_numbers(self, numbers: NDArray[Any], out: Floats, first_slot: int) -> None:
        """`_numbers`, for an array of (rows, neighbouring features)."""
        slots = slice(first_slot, first_slot + out.shape[1])
        features = self._encoding.numeric[slots]
        with np.errstate(all="ignore"):  # a signalling NaN, or a marker beyond the array's type
            out[:] = numbers
            for given, own, markers in zip(numbers.T, out.T, self._markers[slots], strict=True):
                for marker in markers:  # compared in the array's precision, as the sender rounded it
                    own[(given == marker) & np.isfinite(own)] = np.nan
        refused = np.abs(out) > LARGEST_NUMBER
        if not self._takes_numbers_as_given:
            refused |= ~np.isnan(out) & [feature.is_date for feature in features]
        if refused.any():
            row, slot = divmod(int(refused.argmax()), len(features))
            raise _bad_number(row, features[slot], numbers[row, slot])

    def _rows(self, features: Any) -> list[Any]:
        if isinstance(features, list) and features:
            return features if isinstance(features[0], list | dict) else [features]
        if isinstance(features, dict):
            return [features]
        raise InvalidInput(
            "invalid_features",
            f"features must be one row or a list of rows, each an object or a list of: {listed(self._names)}.",
        )

    def _ordered(self, rows: list[Any], notices: list[Notice]) -> list[Sequence[Any]]:
        width, names = len(self._names), self._names
        if (kinds := set(map(type, rows))) in ({list}, {dict}) and set(map(len, rows)) == {width}:
            with suppress(KeyError):
                return rows if list in kinds else list(map(self._named_cells, rows))
        ordered: list[Sequence[Any]] = []
        extra: dict[str, None] = {}
        matches: dict[tuple[str, ...], list[str]] = {tuple(names): names}
        for index, row in enumerate(rows):
            if isinstance(row, dict):
                if (keys := tuple(row)) not in matches:
                    matches[keys] = self._match(keys, index, extra)
                ordered.append([row[key] for key in matches[keys]])
            elif isinstance(row, list) and len(row) == width:
                ordered.append(row)
            else:
                found = (
                    f"has {len(row)} values" if isinstance(row, list) else "is neither a list nor an object"
                )
                raise InvalidInput(
                    "wrong_row_length",
                    f"Row {index} of features {found}; the model takes {width}: {listed(names, 30)}.",
                )
        if extra:
            message = f"Ignored, as the model does not use them: {listed(list(extra))}."
            notices.append({"code": "extra_feature", "message": message})
        return ordered

    def _match(self, keys: tuple[str, ...], index: int, extra: dict[str, None]) -> list[str]:
        """The row's own key for each feature."""
        found: dict[int, str] = {}
        for key in keys:
            position = self._positions.get(name_key(key))
            if position is None:
                extra[key] = None
            elif found.setdefault(position, key) != key:
                raise InvalidInput(
                    "duplicate_feature",
                    f"Row {index} of features has both {quoted(found[position])} and {quoted(key)}. Send one.",
                )
        if absent := [name for position, name in enumerate(self._names) if position not in found]:
            unknown = f" It has keys that the model does not use: {listed(list(extra))}." if extra else ""
            raise InvalidInput(
                "missing_feature",
                f"Row {index} of features lacks {listed(absent, 30)}. Send every feature, "
                f"with null for a value that is missing.{unknown}",
            )
        return [found[position] for position in range(len(found))]

    def _values(self, rows: list[Sequence[Any]], notices: list[Notice]) -> Floats:
        shape = len(rows), len(self._numeric)
        cells = list(chain.from_iterable(map(self._number_cells, rows) if self._categorical else rows))
        if self._takes_numbers_as_given:
            with suppress(TypeError, OverflowError):  # anything but numbers takes the slower way
                if math.hypot(*cells) <= LARGEST_NUMBER:
                    return np.ndarray(shape, np.float64, array("d", cells))
        conventions, width = Conventions(), shape[1]
        columns = [self._numbers(cells[slot::width], slot, conventions) for slot in range(width)]
        values = np.array(columns, np.float64).reshape(width, len(rows)).T
        self._note_gaps(values, notices)
        return values

    def _note_gaps(self, values: Floats, notices: list[Notice]) -> None:
        if not np.count_nonzero(unknown := np.isnan(values)):
            return
        for feature, gaps in zip(self._encoding.numeric, unknown.sum(axis=0).tolist(), strict=True):
            if gaps and not feature.has_gaps:
                notices.append(gap_notice(feature, gaps))

    def _numbers(self, cells: Sequence[Any], slot: int, conventions: Conventions) -> list[float]:
        feature, markers = self._encoding.numeric[slot], self._markers[slot]
        texts = self._read_texts(cells, slot, conventions) if str in map(type, cells) else {}
        numbers = []
        for row, cell in enumerate(cells):
            if isinstance(cell, str):
                number = texts[cell]
            elif cell is None or (isinstance(cell, int | float) and cell in markers):
                number = math.nan
            else:
                number = (
                    cell if isinstance(cell, int | float) and cell == cell and not feature.is_date else None
                )
            if number is None or abs(number) > LARGEST_NUMBER:
                advice = self._number_notations[slot].advice(cell) if isinstance(cell, str) else ""
                raise _bad_number(row, feature, cell, advice)
            numbers.append(number)
        return numbers

    def _read_texts(
        self, cells: Sequence[Any], slot: int, conventions: Conventions
    ) -> dict[str, float | None]:
        """Each distinct text's number: NaN for a gap, and None for what the feature cannot hold."""
        feature, notation = self._encoding.numeric[slot], self._number_notations[slot]
        texts = dict.fromkeys(cell for cell in cells if isinstance(cell, str))

        def describe(text: str) -> str:
            row = next(row for row, cell in enumerate(cells) if isinstance(cell, str) and cell == text)
            return f"Row {row} of features has {quoted(text)} for {quoted(feature.name)}"

        if feature.is_date:
            gaps = {text: math.nan for text in texts if notation.is_missing(text)}
            dates = (text for text in texts if text not in gaps and date_readings(text))
            return texts | gaps | read_dates(dates, describe, feature.day_first, conventions, feature.name)[0]
        mark = notation.decimal
        bare = {without_unit(text, notation.unit): text for text in texts if "," in text or "." in text}
        contrary = next(
            (text for own, text in bare.items() if OTHER_MARK[mark] in decimal_marks([own])), None
        )
        ambiguous = next((text for own, text in bare.items() if is_ambiguous_number(own)), None)
        conventions.note_numbers(mark, contrary and describe(contrary), ambiguous and describe(ambiguous))
        return {text: notation.number(text) for text in texts}

    def _codes(self, slot: int, cells: Sequence[Any], notices: list[Notice]) -> list[int]:
        by_label = self._by_label[slot]
        with suppress(KeyError, TypeError):
            return [by_label[cell] for cell in cells]
        feature = self._encoding.categorical[slot]
        codes = [self._code(cell, feature, slot, row) for row, cell in enumerate(cells)]
        unseen = [cell for cell, code in zip(cells, codes, strict=True) if code == feature.unseen]
        if unseen:
            values: list[object] = ["null" if value is None else value for value in dict.fromkeys(unseen)]
            notices.append(unseen_notice(feature, values, len(unseen)))
        return codes

    def _code(self, cell: Any, feature: CategoricalFeature, slot: int, row: int) -> int:
        if isinstance(cell, _NESTED) or (isinstance(cell, float) and not math.isfinite(cell)):
            raise _bad_value(row, feature.name, cell, "text, a finite number, true or false")
        if (code := self._by_label[slot].get(cell)) is not None:
            return code
        return self._by_key[slot].get(self._level_notations[slot].key(cell), feature.unseen)


def _picker(keys: Sequence[Any]) -> Callable[[Any], Sequence[Any]]:
    """`itemgetter`, which gives a tuple only for two keys or more."""
    return itemgetter(*keys) if len(keys) > 1 else lambda row: [row[key] for key in keys]


def _are_plain(numbers: Floats) -> bool:
    """None is missing or too large."""
    return bool(numbers.min() >= -LARGEST_NUMBER and numbers.max() <= LARGEST_NUMBER)


def _nan_as_null(cell: Any) -> Any:
    return None if isinstance(cell, float) and cell != cell else cell


def _level_cells(column: Column) -> list[Any]:
    if not isinstance(column, np.ndarray):
        return list(column if float not in set(map(type, column)) else map(_nan_as_null, column))
    distinct, places = np.unique(column, return_inverse=True)
    cells = distinct.tolist()
    if column.dtype.kind == "f":  # by way of its shortest spelling, a float32's 0.1 is the level 0.1
        cells = [
            cell if cell.is_integer() else _nan_as_null(float(str(narrow)))
            for cell, narrow in zip(cells, distinct, strict=True)
        ]
    return list(np.array(cells, object)[places])


def _bad_number(row: int, feature: NumericFeature, cell: Any, advice: str = "") -> InvalidInput:
    wanted = "a date such as 2024-01-31" if feature.is_date else f"a finite number within {LARGEST_NUMBER:g}"
    return _bad_value(row, feature.name, cell, wanted, advice)


def _bad_value(row: int, name: str, cell: Any, wanted: str, advice: str = "") -> InvalidInput:
    shown = (
        f"a nested {'dict' if isinstance(cell, dict) else 'list'}"
        if isinstance(cell, _NESTED)
        else quoted(cell)
    )
    return InvalidInput(
        "invalid_value",
        f"Row {row} of features has {shown} for {quoted(name)}. {advice}Send {wanted}, or null if it is missing.",
    )
