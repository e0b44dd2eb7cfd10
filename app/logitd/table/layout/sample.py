"""A file's first rows, and what their columns look like. The rules for layout judge other rows against them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from logitd.table.values.cells import PADDING, is_code, is_missing_word, name_key, spell_number
from logitd.table.values.dates import date_readings

SAMPLE_ROWS = 100
_CELLS_JUDGED = 15

RowCells = Sequence[str]


class FileRow(NamedTuple):
    line: int  # where it starts, from 1
    cells: list[str]
    text: str = ""  # that line as written, if it is among a text file's first

    @property
    def is_blank(self) -> bool:
        return are_blank(self.cells)

    @property
    def is_comment(self) -> bool:
        return bool(self.cells) and is_comment(self.cells[0])

    @property
    def n_filled(self) -> int:
        return sum(1 for cell in self.cells if cell.strip(PADDING))


@dataclass(frozen=True)
class SampleColumn:
    keys: Counter[str]  # the name keys of the cells that are not missing
    has_gaps: bool
    has_values: bool  # mostly numbers or dates
    has_levels: bool  # text that recurs

    @classmethod
    def of(cls, rows: Sequence[RowCells], position: int, missing: Sequence[str] = ()) -> Self:
        cells = [row[position] for row in rows if position < len(row)]
        filled = [cell for cell in cells if not is_missing_word(cell, missing)]
        keys, has_values = Counter(map(name_key, filled)), are_mostly_values(filled[:_CELLS_JUDGED])
        has_levels = not has_values and 0 < 2 * len(keys) <= len(filled)
        return cls(keys, len(filled) < len(cells), has_values, has_levels)


def is_value(cell: str) -> bool:
    """Whether this is a number or a date, as a column's name rarely is."""
    return bool(spell_number(cell) or is_code(cell) or date_readings(cell))


def are_mostly_values(cells: RowCells) -> bool:
    return 2 * sum(map(is_value, cells)) > len(cells)


def are_blank(cells: RowCells) -> bool:
    return not any(cell.strip(PADDING) for cell in cells)


def is_comment(text: str) -> bool:
    return text.startswith(("#", "//"))


def usual_width(rows: Sequence[RowCells]) -> int:
    """Titles may outnumber the rows of a tiny table. In a tie, the first row may be the odd one out."""
    widths = Counter(map(len, rows))
    return max(reversed(widths), key=lambda width: (width > 1, widths[width]), default=1)
