"""Delimited text, parsed by polars.

polars is fast, but strict in some ways and silent in others. Its result is kept only once its
known silences are ruled out. Any other file is rewritten row by row, which either mends it or
names the line at fault.
"""

import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path

import polars as pl

from logitd.common.limits import Limits
from logitd.table.formats.delimited.dialect import Body, Dialect, confirmed, find_body
from logitd.table.formats.delimited.guess import Guess
from logitd.table.formats.delimited.rewrite import rewrite
from logitd.table.formats.delimited.scan import Findings, Scan, zero_after_edge
from logitd.table.formats.delimited.text import as_utf8
from logitd.table.formats.grid import Grid, with_numbers
from logitd.table.layout.layout import SAMPLE_ROWS
from logitd.table.options import ReadOptions
from logitd.table.refusals import POLARS_ERRORS

_Parsed = tuple[pl.DataFrame, Findings]


class _StrayQuotes(Exception):
    """polars drops quotes that are not doubled, keeps those after padding, and closes one left open."""


def read_delimited(path: Path, scratch: Path, options: ReadOptions, limits: Limits) -> Grid:
    text = as_utf8(path, scratch, options.encoding)
    body = find_body(text, options, limits)
    rows, dialect = _rows_alone(body, scratch), body.dialect
    # The pass that confirms the quoting runs beside the parse, so that most files never wait for it.
    parsed = _read_in_place(rows, dialect)
    final = confirmed(body, text, options, limits, parsed[1] if parsed else None)
    if final is not body:
        return read_body(_rows_alone(final, scratch), final.dialect, scratch)
    return _as_grid(parsed, rows, dialect, scratch, as_written=False)


def read_body(rows: Scan, dialect: Dialect, scratch: Path, as_written: bool = False) -> Grid:
    """All or some of a file's rows. `as_written` leaves every cell as text, and takes no blank line for a row."""
    if as_written:
        guess = replace(dialect.guess, schema=dict.fromkeys(dialect.guess.schema, pl.String))
        dialect = replace(dialect, guess=guess)
    return _as_grid(_read_in_place(rows, dialect), rows, dialect, scratch, as_written)


def _rows_alone(body: Body, scratch: Path) -> Scan:
    """polars reads a file to its end, so it gets a copy without the notes there."""
    if body.end == len(body.rows.data):
        return body.rows
    assert isinstance(body.rows.source, Path)
    target = scratch / f"without-notes-{body.dialect.quoting}"
    os.truncate(shutil.copyfile(body.rows.source, target), body.end)
    return replace(body.rows, source=target, data=Scan.of(target).data)


def _as_grid(parsed: _Parsed | None, rows: Scan, dialect: Dialect, scratch: Path, as_written: bool) -> Grid:
    """Of what polars read in place, or else of the rows rewritten."""
    layout, guess = dialect.layout, dialect.guess
    notices = list(layout.notices) if rows.first_line == layout.first_line else []
    where: Callable[[int], str]
    if parsed:
        frame, found = parsed
        # It holds on to cells only if some may have line breaks, since it is pickled along with the table.
        texts = frame.select(pl.col(pl.String)) if found.has_quotes else pl.DataFrame()
        where, is_wrapped = partial(_line_in_place, texts, rows.first_line), found.may_have_wrapped_text
    else:
        target = scratch / "rewritten"
        rewritten = rewrite(rows, target, dialect, as_written)
        frame, is_wrapped = pl.DataFrame(schema=guess.schema), False
        if rewritten.lines:
            frame, found = _parse(Scan.of(target), ",", guess, is_quoted=True)
            is_wrapped = found.may_have_wrapped_text
        where = partial(_line_listed, rewritten.lines)
        notices += rewritten.notices
    grid = Grid(frame, layout.names, where, "csv", dialect.delimiter, dialect.encoding, guess.marks, notices)
    return replace(
        grid, may_have_wrapped_text=is_wrapped, quoting=dialect.quoting, skip_rows=layout.skip_rows
    )


def _read_in_place(body: Scan, dialect: Dialect) -> _Parsed | None:
    """None unless polars reads the file as it stands, and no row is short."""
    delimiter = dialect.delimiter
    is_plain = delimiter != " " and delimiter.isascii() and dialect.quoting != "backslash"
    if dialect.layout.width == 1 or dialect.has_cr_ends or not is_plain:
        return None
    try:
        frame, found = _parse(body, delimiter, dialect.guess, is_quoted=dialect.quoting == "double")
    except (_StrayQuotes, *POLARS_ERRORS):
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


def _parse(body: Scan, delimiter: str, guess: Guess, is_quoted: bool) -> _Parsed:
    """Numbers where the whole file bears out the guess, and otherwise text."""
    scan = partial(
        pl.scan_csv,
        body.source,
        has_header=False,
        separator=delimiter,
        quote_char='"' if is_quoted else None,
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
        searching = beside.submit(body.findings, delimiter, bool(integers), is_quoted)
        with suppress(*POLARS_ERRORS):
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
