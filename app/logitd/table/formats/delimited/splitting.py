"""Delimited text as Python's csv module splits it: slow, but lenient, and it knows the line."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

from logitd.common.errors import InvalidInput
from logitd.table.layout.sample import FileRow
from logitd.table.refusals import not_a_table, wrong_encoding

_LONGEST_LINE = 2**22
csv.field_size_limit(_LONGEST_LINE)
_STYLES: dict[str, dict[str, Any]] = {
    "double": {},
    "backslash": {"escapechar": "\\"},
    "none": {"quoting": csv.QUOTE_NONE},
}


def read_range(path: Path, start: int, size: int) -> bytes:
    with path.open("rb") as file:
        file.seek(start)
        return file.read(size)


def read_lines(source: Path | bytes, start: int, first_line: int = 1) -> Iterator[str]:
    """UTF-8 lines from the byte `start`, with their ends, which may be LF, CRLF or CR."""
    stream = source.open("rb") if isinstance(source, Path) else io.BytesIO(source)
    stream.seek(start)
    with io.TextIOWrapper(stream, "utf-8", newline="") as file:
        for number in count(first_line):
            try:
                line = file.readline(_LONGEST_LINE)
            except UnicodeDecodeError as error:
                raise wrong_encoding(number, error, "utf-8") from error
            if not line:
                return
            if len(line) == _LONGEST_LINE:
                raise not_a_table(f"it has a line of over {_LONGEST_LINE:,} characters, or too many columns")
            yield line


def split_rows(
    lines: Iterable[str], delimiter: str, quoting: str, first_line: int = 1, strict: bool = True
) -> Iterator[FileRow]:
    """Without `strict`, a quote left open swallows the lines after it."""
    lines = _unpadded(lines, delimiter, quoting)
    if quoting == "backslash":
        # The csv module drops every backslash, also those of C:\temp and of MySQL's \N.
        escape = re.compile(rf'\\(["\\\r\n{re.escape(delimiter)}])?')
        lines = (escape.sub(lambda found: found[0] if found[1] else r"\\", line) for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict, **_STYLES[quoting])
    line = first_line
    try:
        for cells in reader:
            if delimiter == " " and cells[:1] == ["#"]:  # The sign of a comment is no cell by itself.
                cells[:2] = [" ".join(cells[:2])]
            yield FileRow(line, cells)
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InvalidInput(
            "broken_quotes",
            f"A quote that opens in line {line} is not closed at the end of its cell. Close it, and write a "
            'quote inside a quoted cell twice (""). Set quoting=none if quotes are only text in this file.',
        ) from error


def split_with_lines(
    lines: Iterable[str], delimiter: str, quoting: str, first_line: int
) -> Iterator[tuple[FileRow, list[str]]]:
    """Each row, with the lines that it takes."""
    taken: list[str] = []

    def taking() -> Iterator[str]:
        for line in lines:
            taken.append(line)
            yield line

    for row in split_rows(taking(), delimiter, quoting, first_line):
        yield row, taken
        taken = []


def split_line(line: str, delimiter: str, quoting: str) -> list[str]:
    """The cells of a line that is taken by itself."""
    return next(split_rows([line], delimiter, quoting, strict=False)).cells


def _unpadded(lines: Iterable[str], delimiter: str, quoting: str) -> Iterable[str]:
    """Removes the padding that the csv module takes for a cell, or for a fault."""
    if delimiter == " ":
        return (line.replace("\t", " ").strip() + "\n" for line in lines)
    if quoting == "none":
        return lines
    escape, mark = r"\\" if quoting == "backslash" else '"', re.escape(delimiter)
    after_quote = re.compile(rf'(?:(?<!{escape})|(?<={mark}"))" +(?={mark}|\r?$)')
    return (after_quote.sub('"', line) if '" ' in line else line for line in lines)
