"""Delimited text as Python's csv module splits it: slow, but lenient, and it knows the line."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from logitd.common.errors import InvalidInput
from logitd.table.refusals import not_a_table, wrong_encoding
from logitd.table.values.cells import PADDING, WRAPPED_TEXT

_LONGEST_LINE = 2**22
csv.field_size_limit(_LONGEST_LINE)
_QUOTINGS: dict[str, dict[str, Any]] = {
    "double": {},
    "backslash": {"escapechar": "\\"},
    "none": {"quoting": csv.QUOTE_NONE},
}


class Record(NamedTuple):
    line: int  # where it starts, from 1
    cells: list[str]
    text: str = ""  # that line as written, if it is among a text file's first

    @property
    def is_blank(self) -> bool:
        return not any(cell.strip(PADDING) for cell in self.cells)

    @property
    def is_comment(self) -> bool:
        return bool(self.cells) and is_comment(self.cells[0])

    def unwrapped(self) -> "Record":
        """With 007 for ="007"."""
        if "=" not in "".join(self.cells):
            return self
        cells = [re.sub(WRAPPED_TEXT, r"\1", cell) if cell[:1] == "=" else cell for cell in self.cells]
        return self._replace(cells=cells)


def is_comment(text: str) -> bool:
    return text.startswith(("#", "//"))


def read_lines(source: Path | bytes, start: int, first_line: int = 1) -> Iterator[str]:
    """UTF-8 lines from the byte `start`, with their ends, which may be LF, CRLF or CR."""
    stream = source.open("rb") if isinstance(source, Path) else io.BytesIO(source)
    stream.seek(start)
    with io.TextIOWrapper(stream, "utf-8", newline="") as file:
        for number in count(first_line):
            try:
                line = file.readline(_LONGEST_LINE)
            except UnicodeDecodeError as error:  # in a block that starts within this line
                raise wrong_encoding(number + error.object.count(b"\n", 0, error.start), "utf-8") from error
            if not line:
                return
            if len(line) == _LONGEST_LINE:
                raise not_a_table(f"it has a line of over {_LONGEST_LINE:,} characters, or too many columns")
            yield line


def split_records(
    lines: Iterable[str], delimiter: str, quoting: str, first_line: int = 1, strict: bool = True
) -> Iterator[Record]:
    """Without `strict`, a quote left open swallows the lines after it."""
    lines = _unpadded(lines, delimiter, quoting)
    if quoting == "backslash":
        # The csv module drops every backslash, also those of C:\temp and of MySQL's \N.
        escape = re.compile(rf'\\(["\\\r\n{re.escape(delimiter)}])?')
        lines = (escape.sub(lambda found: found[0] if found[1] else r"\\", line) for line in lines)
    reader = csv.reader(
        lines, delimiter=delimiter, skipinitialspace=True, strict=strict, **_QUOTINGS[quoting]
    )
    line = first_line
    try:
        for cells in reader:
            if delimiter == " " and cells[:1] == ["#"]:  # the sign of a comment is no cell of its own
                cells[:2] = [" ".join(cells[:2])]
            yield Record(line, cells)
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InvalidInput(
            "broken_quotes",
            f"A quote that opens in line {line} is not closed at the end of its cell. Close it, and write a "
            'quote inside a quoted cell twice (""). Set quoting=none if quotes are only text in this file.',
        ) from error


def split_line(line: str, delimiter: str, quoting: str) -> list[str]:
    """The cells of a line that is taken by itself."""
    return next(split_records([line], delimiter, quoting, strict=False)).cells


def _unpadded(lines: Iterable[str], delimiter: str, quoting: str) -> Iterable[str]:
    """Without the padding that the csv module takes for a cell, or for a fault."""
    if delimiter == " ":
        return (line.replace("\t", " ").strip() + "\n" for line in lines)
    if quoting == "none":
        return lines
    escape, mark = r"\\" if quoting == "backslash" else '"', re.escape(delimiter)
    after_quote = re.compile(rf'(?:(?<!{escape})|(?<={mark}"))" +(?={mark}|\r?$)')
    return (after_quote.sub('"', line) if '" ' in line else line for line in lines)
