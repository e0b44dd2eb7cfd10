"""Delimited text, parsed by polars.

polars is fast, but strict in some ways and silent in others. Its result is kept only once its
known silences are ruled out. Any other file is rewritten row by row, which either mends it or
names the line at fault.
"""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path

import polars as pl

from logitd.limits import Limits
from logitd.table.delimiter import choose_delimiter, hinted_delimiter
from logitd.table.grid import Grid, check_width, no_rows, with_numbers
from logitd.table.guess import Guess, guess_types
from logitd.table.layout import SAMPLE_ROWS, Layout, find_layout
from logitd.table.options import ReadOptions
from logitd.table.records import is_comment, read_lines, split_records
from logitd.table.rewrite import rewrite
from logitd.table.scan import count_byte, count_final_line_ends, has_zero_padded_integer
from logitd.table.text import as_utf8, refuse_other_content

_POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)  # a panic is no `Exception`
_SAMPLE_CHARACTERS = 2**18  # long lines make a shorter sample
_FEWEST_SAMPLE_ROWS = 8
_MOST_SAMPLE_LINES = 10_000


def read_delimited(path: Path, scratch: Path, options: ReadOptions, limits: Limits) -> Grid:
    path, encoding, notices = as_utf8(path, scratch, options.encoding)
    lines = _first_lines(path)
    refuse_other_content("".join(lines[:20])[:2000])
    delimiter = choose_delimiter(lines, options)
    n_hints = 1 if hinted_delimiter(lines[0]) else 0
    records = list(split_records(lines[n_hints:], delimiter, 1 + n_hints, strict=False))
    check_width(max((len(record.cells) for record in records), default=0) - 1, limits)  # 1 for a trailing one
    layout = find_layout(records, options)
    notices += layout.notices
    guess = guess_types(layout, delimiter, options)

    frame = _read_in_place(path, lines, delimiter, layout, guess)
    if frame is not None:
        where = partial(_line_in_place, frame, layout.first_line)
    else:
        rewritten = rewrite(path, scratch / "rewritten", delimiter, layout)
        frame = _parse(rewritten.path, ",", 1, guess)
        where = partial(_line_listed, rewritten.lines)
        notices += rewritten.notices
    return Grid(frame, layout.names, where, "csv", delimiter, encoding, guess.marks, notices)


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


def _read_in_place(
    path: Path, lines: list[str], delimiter: str, layout: Layout, guess: Guess
) -> pl.DataFrame | None:
    """None unless polars reads the file as it stands, and no row is short."""
    padded = lines[layout.first_line - 1].count(f"{delimiter} ") >= layout.width - 1
    if layout.width == 1 or _misleads_polars(path, "".join(lines), delimiter, padded):
        return None
    try:
        frame = _parse(path, delimiter, layout.first_line, guess)
    except _POLARS_ERRORS:
        return None
    if frame.to_series(-1).has_nulls():  # polars pads a short row, and refuses a long one
        n_blank_lines = max(count_final_line_ends(path) - 1, 0)
        frame = frame.head(frame.height - n_blank_lines)
        n_above = sum(line.count(delimiter) for line in lines[: layout.first_line - 1])
        n_quoted = count_byte(path, delimiter) - n_above - frame.height * (frame.width - 1)
        if n_quoted != (_count_in_cells(frame, delimiter) if count_byte(path, '"') else 0):
            return None
    return frame.with_columns(pl.col(pl.String).str.strip_chars_start(" ")) if padded else frame


def _misleads_polars(path: Path, sample: str, delimiter: str, padded: bool) -> bool:
    if delimiter == " " or not delimiter.isascii() or sample.count("\r") > sample.count("\r\n"):
        return True
    # It takes a quote after padding for part of the value.
    if ' "' in sample and re.search(f'{re.escape(delimiter)} +"', sample):
        return True
    if padded:
        return count_byte(path, '"') > 0
    # It takes the end of a file that is cut short for a closing quote.
    return not count_final_line_ends(path) and count_byte(path, '"') % 2 == 1


def _parse(path: Path, delimiter: str, first_line: int, guess: Guess) -> pl.DataFrame:
    """Numbers where the whole file bears out the guess, and otherwise text."""
    scan = partial(
        pl.scan_csv, path, has_header=False, separator=delimiter, skip_lines=first_line - 1, glob=False
    )

    def through_text(names: list[str]) -> pl.DataFrame:
        texts = scan(schema=dict.fromkeys(guess.schema, pl.String)).select(names).collect()
        numeric = [name for name in names if guess.schema[name] is not pl.String]
        return with_numbers(texts, numeric) if guess.point_is_decimal else texts

    integers = [name for name, dtype in guess.schema.items() if dtype is pl.Int64]
    with ThreadPoolExecutor(1) as pool:
        # polars reads 007 as 7, and leaves no trace of it.
        has_codes = pool.submit(has_zero_padded_integer, path, delimiter) if integers else None
        try:
            frame = scan(schema=guess.schema).collect()
        except _POLARS_ERRORS:
            return through_text(list(guess.schema))
    return frame.with_columns(through_text(integers)) if has_codes and has_codes.result() else frame


def _count_in_cells(frame: pl.DataFrame, character: str) -> int:
    texts = (cells for cells in frame if cells.dtype == pl.String)
    return sum(int(cells.str.count_matches(character, literal=True).sum()) for cells in texts)


def _line_in_place(frame: pl.DataFrame, first_line: int, row: int) -> str:
    n_quoted_breaks = _count_in_cells(frame.head(row), "\n")
    return f"line {first_line + row + n_quoted_breaks}"


def _line_listed(lines: Sequence[int], row: int) -> str:
    return f"line {lines[row]}"
