"""Whether quotes enclose cells, and how a quote is written inside one.

Quotes are doubled, unless the file cannot be read so: a quote does not end its cell, or a pair of
them takes in lines that are plainly rows. Then a backslash escapes them, or they are only text.
"""

import re
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from logitd.common.errors import InvalidInput, Notice
from logitd.table.formats.delimited.scan import Findings, Scan, escape_pattern
from logitd.table.formats.delimited.splitting import split_line, split_rows, split_with_lines
from logitd.table.layout.sample import RowCells, SampleColumn, is_comment, is_value, usual_width
from logitd.table.values.cells import is_missing_word, name_key

_ENCLOSED = re.compile(r'\s*".*"\s*')
_DOUBLED = re.compile(r'""\w|\w""')
_FEW_LINES = 4  # Up to so many lines of a cell, such as an address, can have a row's commas by chance.
_FEWEST_SAMPLE_ROWS = 8


class RowShape:
    """What the file's rows look like, going by its first lines."""

    def __init__(self, lines: list[str], delimiter: str) -> None:
        self.delimiter = delimiter
        self._lines = [line for line in lines if line.strip() and not is_comment(line)]

    @cached_property
    def width(self) -> int:
        return usual_width(self._rows)

    @cached_property
    def is_always_quoted(self) -> bool:
        """Whether quotes enclose the header's names or most cells of a column, as no typed text would."""
        rows = filter(None, map(self._cells, self._lines))
        enclosed = [[bool(_ENCLOSED.fullmatch(cell)) for cell in row] for row in rows]
        columns = zip(*enclosed, strict=True)
        return any(map(all, enclosed[:1])) or any(2 * sum(column) > len(column) for column in columns)

    def are_rows(self, lines: list[str], previous_row: RowCells) -> bool:
        """Whether these lines, which quotes would join, are each a row."""
        lines = [line for line in lines if line.strip()]
        # A pair of stray quotes starts and ends in a whole row. Doubled quotes were escaped on purpose.
        if not (self._cells(lines[0]) and self._cells(lines[-1])) or any(map(_DOUBLED.search, lines)):
            return False
        rows = list(filter(self.is_row, lines))
        if len(lines) <= _FEW_LINES and self.delimiter != "\t":  # Typed text seldom holds a tab.
            if len(lines) < _FEW_LINES and not any(c.has_values or c.has_levels for c in self._columns):
                return False
            rows = [line for line in rows if not self._has_new_level(line, previous_row)]
        return len(lines) > 1 and 3 * len(rows) > 2 * len(lines)

    def is_row(self, line: str) -> bool:
        if self.width == 1 or not (cells := self._cells(line)):
            return False
        pairs = list(zip(cells, self._columns, strict=True))
        if numbers := [cell for cell, column in pairs if column.has_values]:
            return all(is_value(cell) or is_missing_word(cell) for cell in numbers)
        levels = [name_key(cell) in column.keys for cell, column in pairs if column.has_levels]
        return any(levels) or not levels or self.delimiter == "\t"

    def _has_new_level(self, line: str, previous_row: RowCells) -> bool:
        """Only columns whose levels all recur count. A sorted file may have moved on to the previous row's."""
        return any(
            name_key(cell) not in column.keys and cell not in previous_row and not is_missing_word(cell)
            for cell, column in zip(self._cells(line), self._columns, strict=True)
            # The header's name is the one cell that does not recur.
            if column.has_levels and '"' not in cell and list(column.keys.values()).count(1) <= 1
        )

    def _cells(self, line: str) -> list[str]:
        """The line's cells if quotes are only text, or none if they are not as many as a row's."""
        cells = split_line(line, self.delimiter, "none")
        return cells if len(cells) == self.width else []

    @cached_property
    def _rows(self) -> list[list[str]]:
        """The lines within a quoted cell are no model of a row, unless a stray quote has swallowed most rows."""
        rows = [row.cells for row in split_rows(self._lines, self.delimiter, "double", strict=False)]
        if len(rows) >= _FEWEST_SAMPLE_ROWS:
            return rows
        return [split_line(line, self.delimiter, "double") for line in self._lines]

    @cached_property
    def _columns(self) -> list[SampleColumn]:
        rows = [row for row in self._rows if len(row) == self.width]
        return [SampleColumn.of(rows, position) for position in range(self.width)]


class _Reading(NamedTuple):
    """What came of reading the whole file under one quoting."""

    broken_line: int | None  # where the row starts whose quote does not end its cell
    joined: range  # the longest run of lines that look like rows, and that quotes made one row
    n_ragged: int

    @property
    def is_sound(self) -> bool:
        return not (self.broken_line or self.joined)


def is_doubled(file: Scan, shape: RowShape, found: Findings | None = None) -> bool:
    """A quick pass that finds no reason for doubt in most files. `found` spares it that pass."""
    if not shape.delimiter.isascii():
        return False
    found = found or file.findings(shape.delimiter, shape.width)
    if found.has_stray_quotes or found.has_escapes:
        return False
    return not any(all(map(shape.is_row, file.lines_around(start))) for start in found.row_like_lines)


def starts_doubled(lines: list[str], shape: RowShape) -> bool:
    """The same for a file's first lines, of which the last few may end within a cell."""
    n_quotes = list(accumulate(line.count('"') for line in lines))
    late = range(len(lines), len(lines) * 3 // 4, -1)
    text = "".join(lines[: next((n for n in late if n_quotes[n - 1] % 2 == 0), None)])
    return ('"' not in text and "\\" not in text) or is_doubled(Scan.of_lines(text.encode()), shape)


def find_quoting(file: Scan, shape: RowShape) -> tuple[str, list[Notice]]:
    """For a file that leaves doubt. If no quoting reads it, "double", so that reading names the fault."""
    has_escapes = file.matches(escape_pattern(shape.delimiter))
    opening_quote = re.compile(rb'(?:[\r\n]|%b) *"' % re.escape(shape.delimiter.encode()))
    if not has_escapes and not file.matches(opening_quote):
        return "none", []  # It reads the same, and is quicker.
    double = _try(file, shape, "double")
    if has_escapes and (double.n_ragged or not double.is_sound):
        backslash = _try(file, shape, "backslash")
        if backslash.is_sound and (not double.is_sound or backslash.n_ragged < double.n_ragged):
            return "backslash", []
    if not double.is_sound and not shape.is_always_quoted and _reads_without_quoting(file, shape, double):
        line = double.joined[0] if double.joined else double.broken_line
        message = (
            f"Read all quotes as text, since the one in line {line} does not enclose a cell. "
            "If quotes do enclose cells in this file, mend that line or set quoting=double."
        )
        return "none", [Notice(code="quotes_as_text", message=message)]
    if len(double.joined) > 2:  # In a file that needs its quotes, two such lines are chance.
        raise InvalidInput(
            "ambiguous_quotes",
            f"Quotes make one row of lines {double.joined[0]} to {double.joined[-1]}, which each look like a "
            "row. If they are rows, remove the quote in the first and in the last. If not, set quoting=double.",
        )
    return "double", []


def _try(file: Scan, shape: RowShape, quoting: str) -> _Reading:
    joined, n_ragged, next_line, previous_row = range(0), 0, file.first_line, list[str]()
    try:
        for row, lines in split_with_lines(file.lines(), shape.delimiter, quoting, file.first_line):
            next_line = row.line + len(lines)
            n_ragged += len(row.cells) != shape.width and not row.is_blank
            if len(lines) > max(len(joined), 1) and shape.are_rows(lines, previous_row):
                joined = range(row.line, next_line)
            previous_row = row.cells
    except InvalidInput as error:
        if error.code != "broken_quotes":
            raise
        return _Reading(next_line, joined, n_ragged)
    return _Reading(None, joined, n_ragged)


def _reads_without_quoting(file: Scan, shape: RowShape, double: _Reading) -> bool:
    """Whether every line of the table that has a quote, or follows one, is a row if quotes are text."""
    is_in_table = follows_quote = False
    line = 0
    for row in split_rows(file.lines(), shape.delimiter, "none", file.first_line):
        line, text = row.line, "".join(row.cells)
        if len(row.cells) == shape.width:
            is_in_table = True
        elif is_in_table and ('"' in text or follows_quote) and text.strip() and not is_comment(text):
            return False
        follows_quote = text.count('"') % 2 == 1
    is_cut_short = double.broken_line == line and follows_quote and file.data[-1] not in b"\r\n"
    return is_in_table and not is_cut_short
