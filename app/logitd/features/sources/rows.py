"""Rows and columns of Python's values, as JSON, tensors and frames bring them, matched to a model's features."""

import struct
from array import array
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from copy import copy
from functools import cached_property, partial
from itertools import chain, cycle, starmap
from operator import getitem, itemgetter
from typing import Any, Self

import numpy as np

from logitd.common.errors import InvalidInput, Notice, listed, quoted
from logitd.core.arrays import Floats, Ints
from logitd.features.categorical import CategoricalFeature
from logitd.features.encoding import Encoding
from logitd.features.inputs import LARGEST_NUMBER, Inputs
from logitd.features.sources.faults import MOST_FAULTS, Faults
from logitd.features.sources.reader import Ranges, Reading
from logitd.features.sources.values import ValueCells, Values, are_plain_numbers
from logitd.table.values.cells import name_key
from logitd.table.values.conventions import Conventions

_FLOAT = np.dtype(np.float64)
_PACKED_ROWS = 2**14  # at once, since each takes 200 bytes on the way, however short it is
_SCALARS = {str, int, bool, type(None)}


class RowReader:
    """Built once per model. Rows are counted from 0 in messages, as `features[0]`."""

    def __init__(self, encoding: Encoding, unused: Collection[str] = ()) -> None:
        """`unused` are the training file's other columns, which a row may have without a warning."""
        self._unused, self._ranges, self._is_strict = (
            frozenset(map(name_key, unused)),
            Ranges(encoding),
            False,
        )
        self._encoding, self.names = encoding, encoding.names
        self.width = len(self.names)  # of a row that is a list
        self._positions = {name_key(name): position for position, name in enumerate(self.names)}
        self._named_cells, self._number_cells = _picker(self.names), _picker(encoding.numeric_indexes)
        self._level_cells = _picker(encoding.categorical_indexes)
        self._code_by_label = [feature.code_by_label for feature in encoding.categorical]
        self._usual_keys = frozenset([*self.names, *unused])
        self._pack_numbers = struct.Struct(f"{len(encoding.numeric)}d").pack
        self._has_others = len(encoding.numeric) < self.width
        self._markers = frozenset[float]().union(*(f.notation.missing_numbers for f in encoding.numeric))
        self._takes_numbers = all(feature.takes == "numbers" for feature in encoding.numeric)
        self._takes_matrix = self._takes_numbers and not (self._has_others or self._markers)

    def with_strict(self, strict: bool) -> Self:
        """A strict reader refuses the values that this one warns about."""
        return self._strict_twin if strict else self

    @cached_property
    def _strict_twin(self) -> Self:
        twin = copy(self)
        twin._is_strict = True
        return twin

    def read(self, features: Any, nan_is_gap: bool = False) -> Inputs:
        """`features` is one row or a list of rows; a row is an object by name or a list in order."""
        if isinstance(features, np.ndarray):
            return self.read_columns(features.T if features.ndim == 2 else features[:, None])
        notices: list[Notice] = []
        given, faults = self._rows(features), None
        rows = self._regular(given) or self._ordered(given, notices, faults := Faults(self.names))
        # Most rows need no rule but for nulls and the spelling of levels. They are read for all features in one
        # call, since a call for each would cost a single row more than the rest of its prediction.
        values, codes = self._numbers_in_range(rows), self._codes_of_labels(rows)
        if values is not None and codes is not None and not (self._encoding.sparse or faults):
            return Inputs(values, codes, notices)
        if values is None and self._takes_numbers:
            numbers = list(chain.from_iterable(map(self._number_cells, rows)))
            if are_plain_numbers([n for n in numbers if n is not None], self._markers):
                values = np.array(numbers, np.float64).reshape(len(rows), -1)
        if (
            codes is None
            and len(rows) == 1
            and set(map(type, levels := self._level_cells(rows[0]))) <= _SCALARS
        ):
            codes = np.array([list(map(CategoricalFeature.code, self._encoding.categorical, levels))]).T
        return self._read(partial(_column, rows), len(rows), nan_is_gap, notices, faults, values, codes)

    def read_frame(self, features: Any) -> Inputs:
        """For rows that come from a data frame, where NaN stands for null."""
        return self.read(features, nan_is_gap=True)

    def read_columns(self, columns: Values, names: Sequence[str] | None = None) -> Inputs:
        """Equally long columns of a data frame or tensor, by name or else in order. NaN stands for null."""
        notices: list[Notice] = []
        values = None
        if (
            self._takes_matrix
            and names is None
            and isinstance(columns, np.ndarray)
            and len(columns) == self.width
        ):
            values = np.asarray(columns.T, np.float64)
            if self._ranges.hold(values):
                return Inputs(values, np.empty((0, len(values)), np.intp), notices)
        # Names and widths follow the rules for a row: here one whose values are the columns' positions.
        row = list(range(len(columns))) if names is None else {name: i for i, name in enumerate(names)}
        if len(row) < len(columns):
            repeated = [name for name, count in Counter(names).items() if count > 1]
            raise InvalidInput(
                "duplicate_feature", f"Several columns are named {listed(repeated)}. Send one."
            )
        [order] = self._ordered([row], notices, faults := Faults(self.names))
        faults.refuse(are_columns=True)
        if not (n_rows := len(columns[0])):
            return self.no_rows()
        if values is not None and (np.abs(values) > LARGEST_NUMBER).any():
            values = None
        return self._read(lambda index: columns[order[index]], n_rows, True, notices, faults, values)

    def no_rows(self) -> Inputs:
        return self._read(lambda _: [], 0, True, [])

    def _read(
        self,
        column: Callable[[int], Any],
        n_rows: int,
        nan_is_gap: bool,
        notices: list[Notice],
        faults: Faults | None = None,
        values: Floats | None = None,
        codes: Ints | None = None,
    ) -> Inputs:
        faults = faults or Faults(self.names)
        conventions, reading = Conventions(), Reading(self._encoding, self._ranges, faults, self._is_strict)

        def cells_of(index: int) -> ValueCells:
            return ValueCells(column(index), self.names[index], nan_is_gap, conventions, faults)

        values, codes, _, sparse = reading.inputs(cells_of, n_rows, values, codes)
        faults.refuse()
        return Inputs(values, codes, notices + reading.notices(), sparse)

    def _numbers_in_range(self, rows: list[Sequence[Any]]) -> Floats | None:
        """None unless every numeric feature's cell is a number that is in range, and marks no gap."""
        if len(rows) > _PACKED_ROWS:
            blocks = []
            for start in range(0, len(rows), _PACKED_ROWS):
                if (block := self._numbers_in_range(rows[start : start + _PACKED_ROWS])) is None:
                    return None
                blocks.append(block)
            return np.concatenate(blocks)
        cells = list(map(self._number_cells, rows)) if self._has_others else rows
        try:
            packed = b"".join(starmap(self._pack_numbers, cells))
        except (struct.error, OverflowError):
            return None
        if not self._takes_numbers or (self._markers and not all(map(self._markers.isdisjoint, cells))):
            return None
        values: Floats = np.ndarray((len(cells), len(cells[0])), _FLOAT, packed)
        return values if self._ranges.hold(values) else None

    def _codes_of_labels(self, rows: list[Sequence[Any]]) -> Ints | None:
        """None unless every level is spelled as in the summary."""
        if not self._code_by_label:
            return np.empty((0, len(rows)), np.intp)
        cells = chain.from_iterable(map(self._level_cells, rows))
        try:
            codes = array("q", map(getitem, cycle(self._code_by_label), cells))
        except (KeyError, TypeError):
            return None
        return np.frombuffer(codes, np.int64).reshape(len(rows), -1).T

    def _rows(self, features: Any) -> list[Any]:
        if isinstance(features, list) and features:
            return features if isinstance(features[0], (list, dict)) else [features]
        if isinstance(features, dict):
            return [features]
        raise InvalidInput(
            "invalid_features",
            f"features must be one row or a list of rows, each an object or a list of: {listed(self.names)}.",
        )

    def _regular(self, rows: list[Any]) -> list[Sequence[Any]] | None:
        """As `_ordered`, if every row is a list of the right length or has keys as training spelled them."""
        ordered: list[Sequence[Any]] = []
        width = self.width
        for row in rows:
            if type(row) is list and len(row) == width:
                ordered.append(row)
            elif type(row) is dict and (len(row) == width or self._usual_keys.issuperset(row)):
                try:
                    ordered.append(self._named_cells(row))
                except KeyError:
                    return None
            else:
                return None
        return ordered

    def _ordered(self, rows: list[Any], notices: list[Notice], faults: Faults) -> list[Sequence[Any]]:
        """Each row's cells in the order of the features, with None for those that a faulty row lacks."""
        width, names = len(self.names), self.names
        ordered: list[Sequence[Any]] = []
        extra: dict[str, None] = {}
        matches: dict[tuple[str, ...], Sequence[str | None]] = {tuple(names): names}
        for index, row in enumerate(rows):
            if isinstance(row, dict):
                if (keys := matches.get(tuple(row))) is None:
                    keys = self._match(row, index, extra, faults)
                    if None not in keys:
                        matches[tuple(row)] = keys
                ordered.append(list(map(row.get, keys)))
            elif isinstance(row, list) and len(row) == width:
                ordered.append(row)
            else:
                found = (
                    f"has {len(row)} values" if isinstance(row, list) else "is neither a list nor an object"
                )
                detail = f"Row {index} of features {found}; the model takes {width}: {listed(names, 30)}."
                faults.add([index], None, InvalidInput("wrong_row_length", detail))
                ordered.append([None] * width)
            if faults.is_full:
                break
        if unknown := [key for key in extra if name_key(key) not in self._unused]:
            message = f"Ignored, as the model does not use them: {listed(unknown)}."
            notices.append({"code": "extra_feature", "message": message})
        return ordered

    def _match(
        self, keys: Iterable[str], index: int, extra: dict[str, None], faults: Faults
    ) -> list[str | None]:
        """The row's own key for each feature, or None if it has none or several."""
        found: dict[int, str | None] = {}
        for key in keys:
            position = self._positions.get(name_key(key))
            if position is None:
                extra[key] = None
            elif (first := found.setdefault(position, key)) != key:
                detail = f"Row {index} of features has both {quoted(first)} and {quoted(key)}. Send one."
                faults.add([index], self.names[position], InvalidInput("duplicate_feature", detail))
                found[position] = None
        if absent := [name for position, name in enumerate(self.names) if position not in found]:
            unknown = f" It has keys that the model does not use: {listed(list(extra))}." if extra else ""
            error = InvalidInput(
                "missing_feature",
                f"Row {index} of features lacks {listed(absent, 30)}. Send every feature, "
                f"with null for a value that is missing.{unknown}",
            )
            for name in absent[:MOST_FAULTS]:
                faults.add([index], name, error)
        return [found.get(position) for position in range(len(self.names))]


def _column(rows: list[Sequence[Any]], index: int) -> list[Any]:
    return [row[index] for row in rows]


def _picker(keys: Sequence[Any]) -> Callable[[Any], Sequence[Any]]:
    """`itemgetter`, which gives a tuple only for two keys or more."""
    return itemgetter(*keys) if len(keys) > 1 else lambda row: [row[key] for key in keys]
