"""Delimited text, parsed by polars.

polars is fast, but strict in some ways and silent in others. Its result is kept only once its
known silences are ruled out. Any other file is rewritten row by row, which either mends it or
names the line at fault.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path

import polars as pl

from logitd.limits import Limits
from logitd.table.dialect import Dialect, find_dialect
from logitd.table.grid import Grid, with_numbers
from logitd.table.guess import Guess
from logitd.table.layout import SAMPLE_ROWS
from logitd.table.options import ReadOptions
from logitd.table.rewrite import rewrite
from logitd.table.scan import Findings, Scan, zero_after_edge
from logitd.table.text import as_utf8

_POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)  # a panic is no `Exception`


class _StrayQuotes(Exception):
    """polars drops quotes that are not doubled, keeps those after padding, and closes one left open."""


def read_delimited(path: Path, scratch: Path, options: ReadOptions, limits: Limits) -> Grid:
    def read(on_trust: bool) -> Grid:
        body, dialect = find_dialect(as_utf8(path, scratch, options.encoding, on_trust), options, limits)
        return read_body(body, dialect.layout.first_line, dialect, scratch)

    with suppress(UnicodeDecodeError):  # parsing checks UTF-8 anyway, so most files need no pass for that
        return read(on_trust=True)
    return read(on_trust=False)


def read_body(body: Scan, first_line: int, dialect: Dialect, scratch: Path, as_written: bool = False) -> Grid:
    """All or some of a file's rows. `as_written` leaves every cell as text, and takes no blank line for a row."""
    layout, guess = dialect.layout, dialect.guess
    notices = list(layout.notices) if first_line == layout.first_line else []
    if as_written:
        guess = replace(guess, schema=dict.fromkeys(guess.schema, pl.String))
    where: Callable[[int], str]
    if in_place := _read_in_place(body, dialect, guess):
        frame, found = in_place
        # It holds on to cells only if some may have line breaks, since it is pickled along with the table.
        texts = frame.select(pl.col(pl.String)) if found.has_quotes else pl.DataFrame()
        where, is_wrapped = partial(_line_in_place, texts, first_line), found.may_have_wrapped_text
    else:
        target = scratch / "rewritten"
        rewritten = rewrite(body.lines(), first_line, target, dialect.delimiter, layout, as_written)
        frame, is_wrapped = pl.DataFrame(schema=guess.schema), False
        if rewritten.lines:
            frame, found = _parse(Scan.of(target), ",", guess)
            is_wrapped = found.may_have_wrapped_text
        where = partial(_line_listed, rewritten.lines)
        notices += rewritten.notices
    grid = Grid(frame, layout.names, where, "csv", dialect.delimiter, dialect.encoding, guess.marks, notices)
    return replace(grid, may_have_wrapped_text=is_wrapped)


def _read_in_place(body: Scan, dialect: Dialect, guess: Guess) -> tuple[pl.DataFrame, Findings] | None:
    """None unless polars reads the file as it stands, and no row is short."""
    delimiter = dialect.delimiter
    if dialect.layout.width == 1 or dialect.has_cr_ends or delimiter == " " or not delimiter.isascii():
        return None
    try:
        frame, found = _parse(body, delimiter, guess)
    except (_StrayQuotes, *_POLARS_ERRORS):
        body.require_utf8()  # rewriting would take long to come to it
        return None
    if frame.to_series(-1).has_nulls():  # polars pads a short row, and refuses a long one
        n_blank_lines = max(body.count_final_line_ends() - 1, 0)
        frame = frame.head(frame.height - n_blank_lines)
        n_quoted = body.count(delimiter) - frame.height * (frame.width - 1)
        if n_quoted != (_count_in_cells(frame, delimiter) if found.has_quotes else 0):
            return None
    if dialect.is_padded:
        frame = frame.with_columns(pl.col(pl.String).str.strip_chars_start(" "))
    return frame, found


def _parse(body: Scan, delimiter: str, guess: Guess) -> tuple[pl.DataFrame, Findings]:
    """Numbers where the whole file bears out the guess, and otherwise text."""
    scan = partial(
        pl.scan_csv,
        body.source,
        has_header=False,
        separator=delimiter,
        skip_lines=body.n_lines_above,
        infer_schema=False,
        glob=False,
    )

    def through_text(names: list[str]) -> pl.DataFrame:
        texts = scan(schema=dict.fromkeys(guess.schema, pl.String)).select(names).collect()
        numeric = [name for name in names if guess.schema[name] is not pl.String]
        if not guess.point_is_decimal:
            numeric = [name for name in numeric if not texts[name].str.contains(".", literal=True).any()]
        return with_numbers(texts, numeric)

    integers = [name for name, dtype in guess.schema.items() if dtype is pl.Int64]
    frame = None
    with ThreadPoolExecutor(1) as beside:
        searching = beside.submit(body.findings, delimiter, count_zeros=bool(integers))
        with suppress(*_POLARS_ERRORS):
            frame = scan(schema=guess.schema).collect()
    found = searching.result()
    if found.has_stray_quotes:
        raise _StrayQuotes
    if frame is None:
        frame = through_text(list(guess.schema))
    elif found.n_leading_zeros not in accumulate(_leading_zeros_in_text(frame, delimiter)):
        frame = frame.with_columns(through_text(integers))  # polars reads 007 as 7, and leaves no trace of it
    return frame, found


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


def _line_in_place(frame: pl.DataFrame, first_line: int, row: int) -> str:
    n_quoted_breaks = _count_in_cells(frame.head(row), "\n")
    return f"line {first_line + row + n_quoted_breaks}"


def _line_listed(lines: Sequence[int], row: int) -> str:
    return f"line {lines[row]}"
