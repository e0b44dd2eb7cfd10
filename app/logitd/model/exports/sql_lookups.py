"""A lookup in SQL: each axis gives a whole number, and those pick the cell's effect out of one long text.

A CASE with a branch for each cell would be tried branch by branch, and DuckDB would copy its subject into each.
"""

from collections.abc import Sequence

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.features.axes import HALF_SECOND, LARGEST_CODE, Axis, WholeNumbers
from logitd.features.binning import Intervals
from logitd.features.lookup import Lookup
from logitd.model.exports import sql_text as sql
from logitd.model.exports.sql_columns import LevelColumn, NumericColumn, SqlDialect


def by_position(axis: Axis, column: NumericColumn | LevelColumn, results: Sequence[str]) -> str:
    """A CASE that gives one of `results` for each position, and the last for an input that training did not have."""
    edges, positions = axis.steps()
    *known, unknown = (results[position] for position in positions)
    if isinstance(column, LevelColumn):
        return column.case(known, unknown)
    if isinstance(axis, Intervals):  # A special value is tested for, as engines may misread the next float.
        special = list(zip(axis.special, results[axis.n_intervals :], strict=False))
        pieces = list(zip(axis.edges, results, strict=False))
        return column.case(unknown, pieces, results[len(pieces)], special=special)
    value = column.value
    if axis.period:
        nudged = f"({value} + {sql.number(HALF_SECOND)})"
        value = f"{nudged} - {axis.period} * FLOOR({nudged} / {axis.period})"
    return column.case(unknown, list(zip(edges[:-1], known, strict=False)), known[-1], value)


class SqlLookup:
    def __init__(
        self, lookup: Lookup, columns: Sequence[NumericColumn | LevelColumn], dialect: SqlDialect
    ) -> None:
        """`columns` are by feature."""
        self._dialect = dialect
        axes = [self._position(axis, columns[axis.feature]) for axis in lookup.axes]
        self._index, self._codes = axes[0]  # an expression, and the lookup's code for each of its values
        if len(axes) == 1:
            return
        (first, rows), (second, others) = axes
        self._index = f"CAST({first} AS BIGINT) * {len(others)} + {second}"
        if lookup.keys is None:
            self._codes = lookup.codes([rows.repeat(len(others)), np.tile(others, len(rows))])
        else:
            down, across = lookup.listed_positions()
            keys = np.argsort(rows)[down] * len(others) + np.argsort(others)[across]
            self._index = self._place(self._index, keys.tolist())
            self._codes = np.append(lookup.size - 1, lookup.codes([down, across]))

    def effect(self, by_code: Floats) -> str:
        """NULL if a value is unreadable."""
        numbers = list(map(sql.number, by_code[self._codes]))
        width = max(map(len, numbers))
        table = "".join(number.ljust(width) for number in numbers)
        return f"CAST(SUBSTR('{table}', 1 + {width} * CAST({self._index} AS INTEGER), {width}) AS DOUBLE PRECISION)"

    def _position(self, axis: Axis, column: NumericColumn | LevelColumn) -> tuple[str, Ints]:
        """An expression, and the position for each of its values from 0. Each position has one."""
        numbering = np.arange(axis.size + 1)
        if isinstance(axis, WholeNumbers):  # These can be thousands. 0 stands for one that is not listed.
            assert isinstance(column, NumericColumn)
            value, unknown = column.value, str(axis.size - axis.has_gaps)
            numbering[: len(axis.values) + 1] = np.roll(numbering[: len(axis.values) + 1], 1)
            place = self._place(f"CAST({value} AS BIGINT)", axis.values)
            is_whole = f"{value} = FLOOR({value}) AND ABS({value}) < {LARGEST_CODE}"
            return column.case(unknown, [], f"CASE WHEN {is_whole} THEN {place} ELSE 0 END"), numbering
        return by_position(axis, column, list(map(str, numbering))), numbering

    def _place(self, expression: str, keys: list[int]) -> str:
        """Where a whole number is among `keys`, from 1, or 0."""
        width = max(len(str(key)) for key in keys) + 2
        table = " " * (width - 1) + "".join(f"|{key}|".ljust(width) for key in keys)
        find = "INSTR" if self._dialect == "sqlite" else "STRPOS"
        return f"CAST({find}('{table}', '|' || CAST({expression} AS TEXT) || '|') / {width} AS INTEGER)"
