"""JSON rows, frames and tensors for a model of a LIBSVM file. Each row as a whole is its one feature's value."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from logitd.common.errors import InvalidInput, Notice, listed, quoted
from logitd.core.data.sparse import Sparse
from logitd.features.encoding import Encoding
from logitd.features.inputs import Inputs
from logitd.features.sources.faults import Faults
from logitd.features.sources.rows import RowReader
from logitd.features.sources.values import ValueCells, Values, are_plain_numbers
from logitd.features.vector import ENTRY_NAME, VectorFeature
from logitd.table.values.cells import name_key
from logitd.table.values.conventions import Conventions

_LABEL = "y"  # the name of a LIBSVM file's target


class VectorReader(RowReader):
    """An object leaves out what is 0. A list has a value for every index from 1, or from 0 if training had that."""

    def __init__(self, encoding: Encoding, feature: VectorFeature) -> None:
        super().__init__(encoding)
        self._feature, self._first = feature, min(feature.indexes[0], 1)
        self.width = feature.indexes[-1] + 1 - self._first

    def read(self, features: Any, nan_is_gap: bool = False) -> Inputs:
        if isinstance(features, np.ndarray):
            return self.read_columns(np.atleast_2d(features).T)
        starts, indexes, cells, extra = [0], list[int](), list[Any](), dict[str, None]()
        faults = Faults(self.names)
        for place, row in enumerate(self._rows(features)):
            if faults.is_full:
                break
            named = self._by_index(row, place, extra, faults)
            indexes += named
            cells += self._numbers(named, place, nan_is_gap, faults)
            starts.append(len(indexes))
        extra.pop(_LABEL, None)
        message = f"Ignored, as the model's features are x1, x2 and so on: {listed(list(extra))}."
        notices: list[Notice] = [{"code": "extra_feature", "message": message}] if extra else []
        written = Sparse(np.array(starts), np.array(indexes, np.int32), np.array(cells, np.float64))
        return self._read(lambda _: written, len(written), nan_is_gap, notices, faults)

    def read_columns(self, columns: Values, names: Sequence[str] | None = None) -> Inputs:
        lists = (column.tolist() if isinstance(column, np.ndarray) else column for column in columns)
        rows = [
            dict(zip(names, row, strict=True)) if names else list(row) for row in zip(*lists, strict=True)
        ]
        return self.read(rows, nan_is_gap=True) if rows else self.no_rows()

    def _by_index(self, row: Any, place: int, extra: dict[str, None], faults: Faults) -> dict[int, Any]:
        if isinstance(row, list) and len(row) == self.width:
            return {
                index: cell
                for index, cell in enumerate(row, self._first)
                if type(cell) not in (int, float) or cell
            }
        if not isinstance(row, dict):
            detail = (
                f'Row {place} of features must be an object such as {{"x{self._feature.indexes[0]}": 0.5}}, in which '
                f"absent features are 0, or a list of {self.width:,} numbers."
            )
            faults.add([place], None, InvalidInput("wrong_row_length", detail))
            return {}
        named = {}
        for key, cell in row.items():
            if not (match := ENTRY_NAME.fullmatch(key) or ENTRY_NAME.fullmatch(name_key(key))):
                extra[key] = None
            elif (index := int(match[1])) in named:
                detail = f"Row {place} of features has {quoted(match[0])} twice. Send one."
                faults.add([place], match[0], InvalidInput("duplicate_feature", detail))
            else:
                named[index] = cell
        if row and not named and row.keys() - {_LABEL}:  # Scoring it as all zeros would hide a mistake.
            detail = f"Row {place} of features has none of the model's features, which are x1, x2 and so on."
            faults.add(
                [place], None, InvalidInput("missing_feature", f"{detail} It has {listed(list(row))}.")
            )
        return named

    def _numbers(self, named: dict[int, Any], place: int, nan_is_gap: bool, faults: Faults) -> list[Any]:
        """A gap is absent, and so 0."""
        if are_plain_numbers(cells := list(named.values()), frozenset()):
            return cells
        columns = (
            ValueCells([cell], f"x{index}", nan_is_gap, Conventions(), faults, place)
            for index, cell in named.items()
        )
        return (
            np.nan_to_num(np.array([each.numbers(self._feature.notation) for each in columns], np.float64))
            .ravel()
            .tolist()
        )


def reader_for(encoding: Encoding, unused: Iterable[str] = ()) -> RowReader:
    first, left_out = encoding.features[0], encoding.scorecard.left_out if encoding.scorecard else ()
    unused = [*unused, *(each.name for each in left_out)]
    return VectorReader(encoding, first) if isinstance(first, VectorFeature) else RowReader(encoding, unused)
