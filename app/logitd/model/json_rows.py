"""Rows of JSON values, as a model's inputs. A value means what it would have meant in the CSV."""

import math
from array import array
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from logitd.core.arrays import Floats
from logitd.errors import InvalidInput, Notice, listed, quoted
from logitd.model.features import (
    LARGEST_NUMBER,
    CategoricalFeature,
    Inputs,
    NumericFeature,
    gap_notice,
    unseen_notice,
)
from logitd.model.model import Model
from logitd.table.cells import is_missing_word, missing_numbers, name_key, parse_number
from logitd.table.dates import parse_date


class JsonRows:
    """Built once per model. Rows are counted from 0 in messages, as `features[0]`."""

    def __init__(self, model: Model) -> None:
        encoding = self._encoding = model.encoding
        self._spelling = model.spelling
        self._names = [feature.name for feature in encoding.features]
        self._positions = {name_key(name): position for position, name in enumerate(self._names)}
        self._numeric = [i for i, feature in enumerate(encoding.features) if feature.kind == "numeric"]
        self._categorical = [i for i, feature in enumerate(encoding.features) if feature.kind != "numeric"]
        self._by_label = [{label: code for code, label in enumerate(f.levels)} for f in encoding.categorical]
        self._by_key = [model.spelling.index(feature.levels) for feature in encoding.categorical]
        self._markers = missing_numbers(model.spelling.missing, model.spelling.decimal)
        self._takes_numbers_as_given = not self._markers and not any(f.is_date for f in encoding.numeric)

    def read(self, features: Any) -> Inputs:
        """`features` is one row or a list of rows; a row is an object by name or a list in order."""
        notices: list[Notice] = []
        rows = self._ordered(self._rows(features), notices)
        values = self._values(rows, notices)
        codes = [self._codes(slot, rows, notices) for slot in range(len(self._categorical))]
        return Inputs(values, np.array(codes, np.intp).reshape(len(codes), len(rows)), notices)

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
        if all(type(row) is list and len(row) == width for row in rows):
            return rows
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
        shape, features = (len(rows), len(self._numeric)), self._encoding.numeric
        cells = (
            [row[position] for row in rows for position in self._numeric]
            if self._categorical
            else list(chain.from_iterable(rows))
        )
        if self._takes_numbers_as_given:
            with suppress(TypeError, OverflowError):  # anything but numbers takes the slower way
                values = np.frombuffer(array("d", cells))
                if np.abs(values).max(initial=0.0) <= LARGEST_NUMBER:
                    return values.reshape(shape)
        numbers = [self._number(cell, features[i % shape[1]], i // shape[1]) for i, cell in enumerate(cells)]
        values = np.array(numbers, np.float64).reshape(shape)
        for feature, gaps in zip(features, np.isnan(values).sum(axis=0).tolist(), strict=True):
            if gaps and not feature.has_gaps:
                notices.append(gap_notice(feature, gaps))
        return values

    def _number(self, cell: Any, feature: NumericFeature, row: int) -> float:
        spelling = self._spelling
        if cell is None or (isinstance(cell, str) and is_missing_word(cell, spelling.missing)):
            return math.nan
        number = None
        if isinstance(cell, str):
            if feature.is_date:
                number = parse_date(cell, feature.day_first)
            elif (number := parse_number(cell, spelling.decimal, spelling.missing)) != number:
                return math.nan
        elif isinstance(cell, int | float):
            if cell in self._markers:
                return math.nan
            number = None if feature.is_date else cell
        if number is not None and abs(number) <= LARGEST_NUMBER:
            return number
        wanted = (
            "a date such as 2024-01-31" if feature.is_date else f"a finite number within {LARGEST_NUMBER:g}"
        )
        raise _bad_value(row, feature.name, cell, wanted)

    def _codes(self, slot: int, rows: list[Sequence[Any]], notices: list[Notice]) -> list[int]:
        position, by_label = self._categorical[slot], self._by_label[slot]
        with suppress(KeyError, TypeError):
            return [by_label[row[position]] for row in rows]
        feature = self._encoding.categorical[slot]
        codes = [self._code(row[position], feature, slot, index) for index, row in enumerate(rows)]
        unseen = [row[position] for row, code in zip(rows, codes, strict=True) if code == feature.unseen]
        if unseen:
            values: list[object] = ["null" if value is None else value for value in dict.fromkeys(unseen)]
            notices.append(unseen_notice(feature, values, len(unseen)))
        return codes

    def _code(self, cell: Any, feature: CategoricalFeature, slot: int, row: int) -> int:
        if isinstance(cell, list | dict) or (isinstance(cell, float) and not math.isfinite(cell)):
            raise _bad_value(row, feature.name, cell, "text, a finite number, true or false")
        if (code := self._by_label[slot].get(cell)) is not None:
            return code
        return self._by_key[slot].get(self._spelling.key(cell), feature.unseen)


def _bad_value(row: int, name: str, cell: Any, wanted: str) -> InvalidInput:
    shown = f"a nested {type(cell).__name__}" if isinstance(cell, list | dict) else quoted(cell)
    return InvalidInput(
        "invalid_value",
        f"Row {row} of features has {shown} for {quoted(name)}. Send {wanted}, or null if it is missing.",
    )
