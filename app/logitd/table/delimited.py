"""Delimited text, parsed by polars.

polars is fast, but strict in some ways and silent in others. Its result is kept only once its
known silences are ruled out. Any other file is rewritten row by row, which either mends it or
names the line at fault.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, islice
from pathlib import Path

import polars as pl

from logitd.limits import Limits
from logitd.table.delimiter import choose_delimiter, hinted_delimiter
from logitd.table.grid import Grid, check_width, no_rows, with_numbers
from logitd.table.guess import Guess, guess_types
from logitd.table.layout import SAMPLE_ROWS, Layout, find_layout
from logitd.table.options import ReadOptions
from logitd.table.records import is_comment, split_records
from logitd.table.rewrite import rewrite
from logitd.table.scan import Scan, zero_after_edge
from logitd.table.text import as_utf8, refuse_other_content

_POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)  # a panic is no `Exception`
_SAMPLE_CHARACTERS = 2**18  # long lines make a shorter sample
_FEWEST_SAMPLE_ROWS = 8
_MOST_SAMPLE_LINES = 10_000


@dataclass(frozen=True)
class Dialect:
    """What a file's first lines settle for all of its rows."""

    delimiter: str
    encoding: str
    layout: Layout
    guess: Guess
    is_padded: bool  # with a space after each delimiter
    has_cr_ends: bool


def read_delimited(path: Path, scratch: Path, options: ReadOptions, limits: Limits) -> Grid:
    body, dialect = find_dialect(path, scratch, options, limits)
    return read_body(body, dialect.layout.first_line, dialect, scratch)


def find_dialect(path: Path, scratch: Path, options: ReadOptions, limits: Limits) -> tuple[Scan, Dialect]:
    """The rows of data, in UTF-8, and how to read them."""
    file, encoding, notices = as_utf8(path, scratch, options.encoding)
    lines = _first_lines(file)
    refuse_other_content("".join(lines[:20])[:2000])
    delimiter = choose_delimiter(lines, options)
    n_hints = 1 if hinted_delimiter(lines[0]) else 0
    records = list(split_records(lines[n_hints:], delimiter, 1 + n_hints, strict=False))
    check_width(max((len(record.cells) for record in records), default=0) - 1, limits)  # 1 for a trailing one
    layout = find_layout([record.unwrapped() for record in records], options)
    sample = "".join(lines)
    return file.after(lines[: layout.first_line - 1]), Dialect(
        delimiter,
        encoding,
        replace(layout, sample=[], notices=notices + layout.notices),
        guess_types(layout, delimiter, options),
        is_padded=lines[layout.first_line - 1].count(f"{delimiter} ") >= layout.width - 1,
        has_cr_ends=sample.count("\r") > sample.count("\r\n"),
    )


def read_body(body: Scan, first_line: int, dialect: Dialect, scratch: Path, as_written: bool = False) -> Grid:
    """All or some of a file's rows. `as_written` leaves every cell as text, and takes no blank line for a row."""
    layout, guess = dialect.layout, dialect.guess
    notices = list(layout.notices) if first_line == layout.first_line else []
    if as_written:
        guess = replace(guess, schema=dict.fromkeys(guess.schema, pl.String))
    frame = _read_in_place(body, dialect, guess)
    if frame is not None:
        where = _lines_in_place(body, frame, first_line)
    else:
        target = scratch / "rewritten"
        rewritten = rewrite(body.lines(), first_line, target, dialect.delimiter, layout, as_written)
        frame = _parse(Scan.of(target), ",", guess) if rewritten.lines else pl.DataFrame(schema=guess.schema)
        where = partial(_line_listed, rewritten.lines)
        notices += rewritten.notices
    grid = Grid(frame, layout.names, where, "csv", dialect.delimiter, dialect.encoding, guess.marks, notices)
    return replace(grid, may_have_wrapped_text=body.may_have_wrapped_text())


def _first_lines(file: Scan) -> list[str]:
    lines: list[str] = []
    n_rows = n_characters = 0
    for line in islice(file.lines(), _MOST_SAMPLE_LINES):
        lines.append(line)
        n_characters += len(line)
        n_rows += not (is_comment(line) or line.isspace())
        if n_rows > (SAMPLE_ROWS if n_characters < _SAMPLE_CHARACTERS else _FEWEST_SAMPLE_ROWS):
            break
    if not lines:
        raise no_rows()
    return lines


def _read_in_place(body: Scan, dialect: Dialect, guess: Guess) -> pl.DataFrame | None:
    """None unless polars reads the file as it stands, and no row is short."""
    delimiter = dialect.delimiter
    if dialect.layout.width == 1 or dialect.has_cr_ends or _misleads_polars(body, delimiter):
        return None
    try:
        frame = _parse(body, delimiter, guess)
    except _POLARS_ERRORS:
        return None
    if frame.to_series(-1).has_nulls():  # polars pads a short row, and refuses a long one
        n_blank_lines = max(body.count_final_line_ends() - 1, 0)
        frame = frame.head(frame.height - n_blank_lines)
        n_quoted = body.count(delimiter) - frame.height * (frame.width - 1)
        if n_quoted != (_count_in_cells(frame, delimiter) if body.has_quotes() else 0):
            return None
    return frame.with_columns(pl.col(pl.String).str.strip_chars_start(" ")) if dialect.is_padded else frame


def _misleads_polars(body: Scan, delimiter: str) -> bool:
    if delimiter == " " or not delimiter.isascii():
        return True
    # It drops quotes that are not doubled, keeps those after padding, and closes one left open.
    return body.has_stray_quotes(delimiter)


def _parse(body: Scan, delimiter: str, guess: Guess) -> pl.DataFrame:
    """Numbers where the whole file bears out the guess, and otherwise text."""
    scan = partial(
        pl.scan_csv,
        body.source,
        has_header=False,
        separator=delimiter,
        skip_lines=body.n_lines_above,
        glob=False,
    )

    def through_text(names: list[str]) -> pl.DataFrame:
        texts = scan(schema=dict.fromkeys(guess.schema, pl.String)).select(names).collect()
        numeric = [name for name in names if guess.schema[name] is not pl.String]
        if not guess.point_is_decimal:
            numeric = [name for name in numeric if not texts[name].str.contains(".", literal=True).any()]
        return with_numbers(texts, numeric)

    integers = [name for name, dtype in guess.schema.items() if dtype is pl.Int64]
    with ThreadPoolExecutor(1) as pool:
        # polars reads 007 as 7, and leaves no trace of it.
        n_zeros = pool.submit(body.count_leading_zeros, delimiter) if integers else None
        try:
            frame = scan(schema=guess.schema).collect()
        except _POLARS_ERRORS:
            return through_text(list(guess.schema))
    if n_zeros is None or n_zeros.result() in accumulate(_leading_zeros_in_text(frame, delimiter)):
        return frame
    return frame.with_columns(through_text(integers))


def _leading_zeros_in_text(frame: pl.DataFrame, delimiter: str) -> Iterator[int]:
    """Counts that add up to the file's if no number lost one. The cheap and likely ones come first."""
    yield 0
    texts = [cells for cells in frame if cells.dtype == pl.String]
    pattern = zero_after_edge(delimiter)
    samples = {cells.name: "\n".join(["", *filter(None, cells.head(SAMPLE_ROWS))]) for cells in texts}
    for cells in sorted(texts, key=lambda cells: not re.search(pattern, samples[cells.name])):
        yield int(((cells >= "00") & (cells < "0:")).sum())  # those that start with 00 to 09
        yield int(cells.str.count_matches(pattern).sum())


def _count_in_cells(frame: pl.DataFrame, character: str) -> int:
    texts = (cells for cells in frame if cells.dtype == pl.String)
    return sum(int(cells.str.count_matches(character, literal=True).sum()) for cells in texts)


def _lines_in_place(body: Scan, frame: pl.DataFrame, first_line: int) -> Callable[[int], str]:
    """It holds on to cells only if some may have line breaks, since it is pickled along with the table."""
    return partial(
        _line_in_place, frame.select(pl.col(pl.String)) if body.has_quotes() else pl.DataFrame(), first_line
    )


def _line_in_place(frame: pl.DataFrame, first_line: int, row: int) -> str:
    n_quoted_breaks = _count_in_cells(frame.head(row), "\n")
    return f"line {first_line + row + n_quoted_breaks}"


def _line_listed(lines: Sequence[int], row: int) -> str:
    return f"line {lines[row]}"
