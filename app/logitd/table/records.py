"""Delimited text as Python's csv module splits it: slow, but lenient, and it knows the line."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from logitd.errors import InvalidInput
from logitd.table.cells import PADDING, WRAPPED_TEXT
from logitd.table.refusals import not_a_table

_LONGEST_LINE = 2**22
csv.field_size_limit(_LONGEST_LINE)


class Record(NamedTuple):
    line: int  # where it starts, from 1
    cells: list[str]

    @property
    def is_blank(self) -> bool:
        return not "".join(self.cells).strip(PADDING)

    @property
    def is_comment(self) -> bool:
        return bool(self.cells) and is_comment(self.cells[0])

    def unwrapped(self) -> "Record":
        """With 007 for ="007"."""
        if "=" not in "".join(self.cells):
            return self
        cells = [re.sub(WRAPPED_TEXT, r"\1", cell) if cell[:1] == "=" else cell for cell in self.cells]
        return Record(self.line, cells)


def is_comment(text: str) -> bool:
    return text.startswith(("#", "//"))


def open_text(source: Path | bytes, start: int) -> io.TextIOWrapper:
    """UTF-8, from the byte `start`."""
    stream = source.open("rb") if isinstance(source, Path) else io.BytesIO(source)
    stream.seek(start)
    return io.TextIOWrapper(stream, "utf-8", newline="")


def read_lines(source: Path | bytes, start: int) -> Iterator[str]:
    """Lines with their ends, which may be LF, CRLF or CR."""
    with open_text(source, start) as file:
        while line := file.readline(_LONGEST_LINE):
            if len(line) == _LONGEST_LINE:
                raise not_a_table(f"it has a line of over {_LONGEST_LINE:,} characters, or too many columns")
            yield line


def split_records(
    lines: Iterable[str], delimiter: str, first_line: int = 1, strict: bool = True
) -> Iterator[Record]:
    """Without `strict`, a quote left open swallows the lines after it."""
    reader = csv.reader(
        _unpadded(lines, delimiter), delimiter=delimiter, skipinitialspace=True, strict=strict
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
            f"A quote that opens in line {line} is not closed at the end of its cell. "
            'Close it, and write a quote inside a quoted cell twice ("").',
        ) from error


def _unpadded(lines: Iterable[str], delimiter: str) -> Iterator[str]:
    """Without the padding that the csv module takes for a cell, or for a fault."""
    if delimiter == " ":
        return (line.replace("\t", " ").strip() + "\n" for line in lines)
    after_quote = re.compile(rf'(?:(?<!")|(?<={re.escape(delimiter)}"))" +(?={re.escape(delimiter)}|\r?$)')
    return (after_quote.sub('"', line) if '" ' in line else line for line in lines)
