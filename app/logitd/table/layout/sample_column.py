"""What a column's first cells look like, to tell its rows from lines that are no rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from logitd.table.layout.header import is_value
from logitd.table.values.cells import is_missing_word, name_key

_CELLS_JUDGED = 15


@dataclass(frozen=True)
class SampleColumn:
    keys: frozenset[str]  # of the cells that are not missing
    has_gaps: bool
    has_values: bool  # mostly numbers or dates
    has_levels: bool  # text that recurs

    @classmethod
    def of(cls, rows: Sequence[Sequence[str]], position: int, missing: Sequence[str] = ()) -> Self:
        cells = [row[position] for row in rows if position < len(row)]
        filled = [cell for cell in cells if not is_missing_word(cell, missing)]
        keys, first = frozenset(map(name_key, filled)), filled[:_CELLS_JUDGED]
        has_values = 2 * sum(map(is_value, first)) > len(first)
        return cls(
            keys, len(filled) < len(cells), has_values, not has_values and 0 < 2 * len(keys) <= len(filled)
        )
