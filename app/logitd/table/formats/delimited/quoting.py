"""Whether quotes enclose cells, and how a quote is written inside one.

Quotes are doubled, unless the file cannot be read so: a quote does not end its cell, or a pair of
them takes in lines that are plainly rows. Then a backslash escapes them, or they are only text.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from logitd.common.errors import InvalidInput, Notice
from logitd.table.formats.delimited.records import is_comment, split_line, split_records
from logitd.table.formats.delimited.scan import Findings, Scan, escape_pattern
from logitd.table.layout.header import is_value
from logitd.table.layout.sample_column import SampleColumn
from logitd.table.values.cells import is_missing_word, name_key

_ENCLOSED = re.compile(r'\s*".*"\s*')
_DOUBLED = re.compile(r'""\w|\w""')
_FEWEST_LINES_OF_TEXT = 4  # that must have a row's width, where no column has numbers or levels to go by


class RowShape:
    """What the file's rows look like, going by its first lines, each split by itself."""

    def __init__(self, lines: list[str], delimiter: str) -> None:
        self.delimiter = delimiter
        self._lines = [line for line in lines if line.strip() and not is_comment(line)]

    @cached_property
    def width(self) -> int:
        widths = Counter(map(len, self._rows))
        return max(reversed(widths), key=lambda width: (width > 1, widths[width]), default=1)

    @cached_property
    def is_always_quoted(self) -> bool:
        """Whether quotes enclose the header's names or most cells of a column, as no typed text would."""
        rows = [split_line(line, self.delimiter, "none") for line in self._lines]
        enclosed = [
            [bool(_ENCLOSED.fullmatch(cell)) for cell in row] for row in rows if len(row) == self.width
        ]
        columns = zip(*enclosed, strict=True)
        return any(map(all, enclosed[:1])) or any(2 * sum(column) > len(column) for column in columns)

    def are_rows(self, lines: list[str]) -> bool:
        """Whether these lines, which quotes would join, are each a row."""
        lines = [line for line in lines if line.strip()]
        # A pair of stray quotes starts and ends in a whole row. Quotes that are doubled were escaped on purpose.
        if any(len(split_line(line, self.delimiter, "none")) != self.width for line in (lines[0], lines[-1])):
            return False
        if any(map(_DOUBLED.search, lines)):
            return False
        has_evidence = any(column.has_values or column.has_levels for column in self._columns)
        fewest = 2 if has_evidence or self.delimiter == "\t" else _FEWEST_LINES_OF_TEXT
        return len(lines) >= fewest and 3 * sum(map(self.is_row, lines)) > 2 * len(lines)

    def is_row(self, line: str) -> bool:
        cells = split_line(line, self.delimiter, "none")
        if len(cells) != self.width or self.width == 1:
            return False
        pairs = list(zip(cells, self._columns, strict=True))
        if numbers := [cell for cell, column in pairs if column.has_values]:
            return all(is_value(cell) or is_missing_word(cell) for cell in numbers)
        levels = [name_key(cell) in column.keys for cell, column in pairs if column.has_levels]
        return any(levels) or not levels or self.delimiter == "\t"  # which typed text seldom holds

    @cached_property
    def _rows(self) -> list[list[str]]:
        return [split_line(line, self.delimiter, "double") for line in self._lines]

    @cached_property
    def _columns(self) -> list[SampleColumn]:
        rows = [row for row in self._rows if len(row) == self.width]
        return [SampleColumn.of(rows, position) for position in range(self.width)]


class _Trial(NamedTuple):
    """What came of reading the whole file under one quoting."""

    broken_line: int = 0  # where the record starts whose quote does not end its cell
    joined: range = range(0)  # the longest run of rows that quotes made one record
    n_ragged: int = 0

    @property
    def is_sound(self) -> bool:
        return not (self.broken_line or self.joined)


def is_doubled(file: Scan, shape: RowShape, found: Findings | None = None) -> bool:
    """A quick pass that finds no reason for doubt in most files. `found` spares it that pass."""
    if not shape.delimiter.isascii():
        return False
    found = found or file.findings(shape.delimiter)
    if found.has_stray_quotes or found.has_escapes:
        return False
    return not any(all(map(shape.is_row, file.lines_around(start))) for start in found.row_like_lines)


def find_quoting(file: Scan, shape: RowShape) -> tuple[str, list[Notice]]:
    """For a file that leaves doubt. If no quoting reads it, "double", so that reading names the fault."""
    has_escapes = file.holds(escape_pattern(shape.delimiter))
    opening_quote = re.compile(rb'(?:[\r\n]|%b) *"' % re.escape(shape.delimiter.encode()))
    if not has_escapes and not file.holds(opening_quote):
        return "none", []  # which reads the same, and is quicker
    double = _try(file, shape, "double")
    if double.is_sound and not double.n_ragged:
        return "double", []
    if has_escapes:
        backslash = _try(file, shape, "backslash")
        if backslash.is_sound and (not double.is_sound or backslash.n_ragged < double.n_ragged):
            return "backslash", []
    if double.is_sound:
        return "double", []
    if not shape.is_always_quoted and _reads_without_quoting(file, shape, double):
        line = double.joined[0] if double.joined else double.broken_line
        message = (
            f"Read all quotes as text, since the one in line {line} does not enclose a cell. "
            "If quotes do enclose cells in this file, mend that line or set quoting=double."
        )
        return "none", [Notice(code="quotes_as_text", message=message)]
    if len(double.joined) > 2:  # in a file that needs its quotes, two such lines are chance
        raise InvalidInput(
            "ambiguous_quotes",
            f"Quotes make one row of lines {double.joined[0]} to {double.joined[-1]}, which each look like a "
            "row. If they are rows, remove the quote in the first and in the last. If not, set quoting=double.",
        )
    return "double", []


def _try(file: Scan, shape: RowShape, quoting: str) -> _Trial:
    lines: list[str] = []  # of the record at hand

    def kept_lines() -> Iterator[str]:
        for line in file.lines():
            lines.append(line)
            yield line

    joined, n_ragged, next_line = range(0), 0, file.first_line
    try:
        for record in split_records(kept_lines(), shape.delimiter, quoting, file.first_line):
            next_line = record.line + len(lines)
            n_ragged += len(record.cells) != shape.width and not record.is_blank
            if len(lines) > max(len(joined), 1) and shape.are_rows(lines):
                joined = range(record.line, next_line)
            lines.clear()
    except InvalidInput as error:
        if error.code != "broken_quotes":
            raise
        return _Trial(next_line, joined, n_ragged)
    return _Trial(0, joined, n_ragged)


def _reads_without_quoting(file: Scan, shape: RowShape, double: _Trial) -> bool:
    """Whether every line of the table that has a quote, or follows one, is a row if quotes are text."""
    is_in_table = follows_quote = False
    line = 0
    for record in split_records(file.lines(), shape.delimiter, "none", file.first_line):
        line, text = record.line, "".join(record.cells)
        if len(record.cells) == shape.width:
            is_in_table = True
        elif is_in_table and ('"' in text or follows_quote) and text.strip() and not is_comment(text):
            return False
        follows_quote = text.count('"') % 2 == 1
    is_cut_short = double.broken_line == line and follows_quote and file.data[-1] not in b"\r\n"
    return is_in_table and not is_cut_short
