"""Delimited text, parsed by polars.

polars is fast, but strict in some ways and silent in others. Its result is kept only when it is
provably the file's content. Any other file is rewritten row by row, which either mends it or
names the line at fault.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import polars as pl

from logitd.limits import Limits
from logitd.table.cells import decimal_marks
from logitd.table.decimal_mark import sole, usual_mark
from logitd.table.delimiter import choose_delimiter, hinted_delimiter
from logitd.table.grid import POLARS_ERRORS, Grid, check_width, no_rows
from logitd.table.layout import SAMPLE_ROWS, Layout, find_layout
from logitd.table.options import ReadOptions
from logitd.table.records import is_comment, read_lines, split_records
from logitd.table.rewrite import rewrite
from logitd.table.scan import count_byte, count_final_blank_lines, has_zero_padded_integer
from logitd.table.text import as_utf8, refuse_other_content

_SAMPLE_CHARACTERS = 2**18
_FEWEST_SAMPLE_ROWS = 12
_MOST_SAMPLE_LINES = 10_000
_LONE_CR = re.compile(r"\r(?!\n)")
# Each matches a whole sample column, one cell to a line.
_INTEGERS = re.compile(r"(?: *(?:-?(?:0|[1-9][0-9]{0,17}))?\n)*+")
_FLOATS = re.compile(r"(?: *(?:-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)?\n)*+")

Types = list[type[pl.DataType]]


def read_delimited(path: Path, scratch: Path, options: ReadOptions, limits: Limits) -> Grid:
    path, encoding = as_utf8(path, scratch, options.encoding)
    lines = _first_lines(path)
    refuse_other_content("".join(lines[:20])[:2000])
    delimiter = choose_delimiter(lines, options)
    n_hints = 1 if hinted_delimiter(lines[0]) else 0
    records = list(split_records(lines[n_hints:], delimiter, 1 + n_hints, strict=False))
    check_width(max((len(record.cells) for record in records), default=0) - 1, limits)  # 1 for a trailing one
    layout = find_layout(records, options)

    types, marks = _guess_types(layout, delimiter, options)

    frame = _read_in_place(path, lines, delimiter, layout, types)
    if frame is not None:
        where, notices = partial(_line_in_place, frame, layout.first_line), []
    else:
        rewritten = rewrite(path, scratch / "rewritten", delimiter, layout)
        frame = _parse(rewritten.path, ",", 1, types)
        where, notices = partial(_line_listed, rewritten.lines), rewritten.notices
    return Grid(frame, layout.names, where, "csv", delimiter, encoding, marks, layout.notices + notices)


def _first_lines(path: Path) -> list[str]:
    lines: list[str] = []
    n_rows = n_characters = 0
    for line in islice(read_lines(path), _MOST_SAMPLE_LINES):
        lines.append(line)
        n_characters += len(line)
        n_rows += not (is_comment(line) or line.isspace())
        if n_rows > (SAMPLE_ROWS if n_characters < _SAMPLE_CHARACTERS else _FEWEST_SAMPLE_ROWS):
            break
    if not lines:
        raise no_rows()
    return lines


def _guess_types(layout: Layout, delimiter: str, options: ReadOptions) -> tuple[Types, set[str]]:
    """The columns that polars may parse as numbers, and the decimal marks that the sample proves."""
    columns = list(zip(*(row for row in layout.sample if len(row) == layout.width), strict=True))
    types: Types = [pl.String] * layout.width
    marks: set[str] = set()
    for position, cells in enumerate(columns):
        text = "\n".join(cells) + "\n"
        if _INTEGERS.fullmatch(text):
            types[position] = pl.String if text.isspace() else pl.Int64
        elif _FLOATS.fullmatch(text):
            types[position] = pl.Float64
            if "." not in marks:
                marks |= decimal_marks(cells)
        elif "," in text:
            marks |= decimal_marks(cells[:20])
    if (
        options.decimal or sole(marks) or options.known_decimal or usual_mark(delimiter)
    ) != "." or "," in marks:
        types = [pl.String if dtype is pl.Float64 else dtype for dtype in types]  # 1.234 may be a thousand
    return types, marks


def _read_in_place(
    path: Path, lines: list[str], delimiter: str, layout: Layout, types: Types
) -> pl.DataFrame | None:
    """None unless polars reads the file as it stands, and no row is short."""
    sample = "".join(lines)
    if delimiter == " " or not delimiter.isascii() or layout.width == 1 or _LONE_CR.search(sample):
        return None
    padded = lines[layout.first_line - 1].count(f"{delimiter} ") >= layout.width - 1
    if re.search(f'{re.escape(delimiter)} +"', sample) or (padded and count_byte(path, '"')):
        return None  # polars takes a quote after padding for part of the value
    try:
        frame = _parse(path, delimiter, layout.first_line, types)
    except POLARS_ERRORS:
        return None
    frame = frame.head(max(frame.height - count_final_blank_lines(path), 0))
    if frame.to_series(-1).has_nulls():  # polars pads a short row, and refuses a long one
        n_above = sum(line.count(delimiter) for line in lines[: layout.first_line - 1])
        n_between = count_byte(path, delimiter) - n_above - frame.height * (frame.width - 1)
        if n_between and n_between != _count_in_cells(frame, delimiter):
            return None
    return frame.with_columns(pl.col(pl.String).str.strip_chars_start(" ")) if padded else frame


def _parse(path: Path, delimiter: str, first_line: int, types: Types) -> pl.DataFrame:
    """Numbers where the whole file bears out the guess, and otherwise text."""

    def parse_as(types: Types) -> pl.DataFrame:
        return pl.read_csv(
            path,
            has_header=False,
            separator=delimiter,
            skip_lines=first_line - 1,
            schema={str(position): dtype for position, dtype in enumerate(types)},
            glob=False,
        )

    if pl.Int64 in types and has_zero_padded_integer(path, delimiter):  # polars would read 007 as 7
        types = [pl.String if dtype is pl.Int64 else dtype for dtype in types]
    with suppress(*POLARS_ERRORS):
        return parse_as(types)
    return parse_as([pl.String] * len(types))


def _count_in_cells(frame: pl.DataFrame, character: str) -> int:
    texts = (cells for cells in frame if cells.dtype == pl.String)
    return sum(int(cells.str.count_matches(character, literal=True).sum()) for cells in texts)


def _line_in_place(frame: pl.DataFrame, first_line: int, row: int) -> str:
    n_quoted_breaks = _count_in_cells(frame.head(row), "\n")
    return f"line {first_line + row + n_quoted_breaks}"


def _line_listed(lines: Sequence[int], row: int) -> str:
    return f"line {lines[row]}"
