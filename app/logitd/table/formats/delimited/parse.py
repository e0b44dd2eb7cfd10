"""Delimited text, parsed by polars.

polars is fast, but it refuses some sound files and misreads others without an error. Its result is kept
only once the known misreadings are ruled out. Any other file is rewritten row by row, which either mends
it or names the line at fault.
"""

import csv
import re
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import polars as pl

from logitd.common.errors import InvalidInput, Notice, plural, quoted
from logitd.common.limits import Limits
from logitd.common.pools import ahead
from logitd.table.formats.delimited.dialect import Dialect, Schema, confirm_quoting, find_rows
from logitd.table.formats.delimited.scan import Findings, Run, Scan, leading_zero_pattern
from logitd.table.formats.delimited.splitting import split_rows
from logitd.table.formats.delimited.text import as_utf8
from logitd.table.formats.grid import Grid, with_numbers
from logitd.table.formats.stacking import stacked
from logitd.table.layout.annotations import ROW_COUNT
from logitd.table.layout.sample import SAMPLE_ROWS, FileRow
from logitd.table.options import ReadOptions
from logitd.table.refusals import POLARS_ERRORS, skipped

# polars would hold over 100 MB of the file at a time, so it gets runs of rows. Each costs some time a column.
_RUN_BYTES, _RUN_BYTES_A_COLUMN = 2**22, 2**15
# Longer runs are quicker, and beside a large table their memory hardly counts.
_RUNS_A_LARGE_TABLE, _LONGEST_RUN_BYTES = 48, 2**24
_FEWEST_LONG_RUNS = 6  # in a shard or piece, so that its later runs reuse the memory of the first


class _Parsed(NamedTuple):
    frame: pl.DataFrame
    found: Findings


class _StrayQuotes(Exception):
    """polars drops quotes that are not doubled, keeps those after padding, and closes one left open."""


def read_delimited(path: Path, scratch: Path, options: ReadOptions, limits: Limits) -> Grid:
    text = as_utf8(path, scratch, options.encoding)
    data = find_rows(text, options, limits)
    rows = data.rows.up_to(data.end)
    # The parse also looks for what would cast doubt on the quoting, so most files need no other pass.
    parsed = _read_in_place(rows, data.dialect)
    final = confirm_quoting(data, text, options, limits, parsed.found if parsed else None)
    if final is not data:
        return read_rows(final.rows.up_to(final.end), final.dialect, scratch)
    return _as_grid(parsed, rows, data.dialect, scratch, as_written=False)


def read_rows(rows: Scan, dialect: Dialect, scratch: Path, as_written: bool = False) -> Grid:
    """All or some of a file's rows. `as_written` leaves every cell as text, and takes no blank line for a row."""
    if as_written:
        dialect = replace(dialect, schema=dict.fromkeys(dialect.schema, pl.String))
    return _as_grid(_read_in_place(rows, dialect), rows, dialect, scratch, as_written)


def _as_grid(parsed: _Parsed | None, rows: Scan, dialect: Dialect, scratch: Path, as_written: bool) -> Grid:
    """Rewrites the rows if polars could not read them in place."""
    layout = dialect.layout
    notices = layout.notices if rows.first_line == layout.first_line else []
    where: Callable[[int], str]
    if parsed:
        # `where` is pickled with the table, so it holds on to cells only if some may have line breaks.
        texts = parsed.frame.select(pl.col(pl.String)) if parsed.found.has_quotes else pl.DataFrame()
        where = partial(_line_in_place, texts, rows.first_line)
    else:
        lines, rewrite_notices = _rewrite(rows, scratch / "rewritten", dialect, as_written)
        where, notices = partial(_line_listed, lines), notices + rewrite_notices
        if lines:
            parsed = _parse(Scan.of(scratch / "rewritten"), replace(dialect, delimiter=",", quoting="double"))
    return Grid(
        parsed.frame if parsed else pl.DataFrame(schema=dialect.schema),
        layout.names,
        where,
        "csv",
        dialect.delimiter,
        dialect.encoding,
        dialect.quoting,
        layout.skip_rows,
        list(notices),
        dialect.decimal_marks,
        may_have_wrapped_text=parsed is not None and parsed.found.may_have_wrapped_text,
    )


def _read_in_place(rows: Scan, dialect: Dialect) -> _Parsed | None:
    """None unless polars reads the file as it stands, and no row is short."""
    delimiter = dialect.delimiter
    is_plain = delimiter != " " and delimiter.isascii() and dialect.quoting != "backslash"
    if dialect.layout.width == 1 or dialect.has_cr_ends or not is_plain:
        return None
    try:
        frame, found = _parse(rows, dialect)
    except (_StrayQuotes, *POLARS_ERRORS):
        return None
    if frame.to_series(-1).has_nulls():  # polars pads a short row, and refuses a long one.
        tail = rows.data[max(len(rows.data) - 1024, rows.start) :]
        n_blank_lines = max(tail.count(b"\n", len(tail.rstrip(b"\r\n"))) - 1, 0)
        frame = frame.head(frame.height - n_blank_lines)
        n_quoted = rows.count(delimiter) - frame.height * (frame.width - 1)
        if n_quoted != (_count_in_cells(frame, delimiter) if found.has_quotes else 0):
            return None
    if dialect.is_padded:
        frame = frame.with_columns(pl.col(pl.String).str.strip_chars_start(" "))
    return _Parsed(frame, found)


def _parse(rows: Scan, dialect: Dialect) -> _Parsed:
    """Gives numbers where the whole file bears out the dialect's schema, and otherwise text."""
    schema, is_quoted = dialect.schema, dialect.quoting == "double"
    texts: Schema = dict.fromkeys(schema, pl.String)
    integers = [name for name, dtype in schema.items() if dtype is pl.Int64]
    by_size = min(
        dialect.all_bytes // _RUNS_A_LARGE_TABLE,
        (len(rows.data) - rows.start) // _FEWEST_LONG_RUNS,
        _LONGEST_RUN_BYTES,
    )
    run_bytes = max(_RUN_BYTES, _RUN_BYTES_A_COLUMN * len(schema), by_size)
    findings: dict[int, Findings] = {}  # by each run's offset

    def parse(types: Schema, names: list[str], run: Run) -> tuple[pl.DataFrame, float]:
        if run.offset not in findings:
            found = run.scan.findings(dialect.delimiter, len(schema), bool(integers), is_quoted)
            if found.has_stray_quotes:
                raise _StrayQuotes
            findings[run.offset] = found._replace(
                row_like_lines=[run.offset + at for at in found.row_like_lines]
            )
        cells = pl.scan_csv(
            run.text,
            has_header=False,
            separator=dialect.delimiter,
            quote_char='"' if is_quoted else None,
            skip_lines=1,
            schema=types,
            infer_schema=False,
        )
        return (cells if len(names) == len(types) else cells.select(names)).collect(), run.share

    def parse_and_cast(names: list[str], run: Run) -> tuple[pl.DataFrame, float]:
        frame, share = parse(texts, names, run)
        numeric = [name for name in names if schema[name] is not pl.String]
        if not dialect.point_is_decimal:
            numeric = [name for name in numeric if not frame[name].str.contains(".", literal=True).any()]
        return with_numbers(frame, numeric), share

    def of_all_runs(work: Callable[[Run], tuple[pl.DataFrame, float]]) -> pl.DataFrame:
        with closing(ahead(work, rows.runs(run_bytes, is_quoted), "blocks")) as runs:
            return stacked(runs)

    def through_text(names: list[str]) -> pl.DataFrame:
        frame = of_all_runs(partial(parse_and_cast, names))
        if mixed := [name for name in names if name not in frame]:  # Only some runs hold numbers alone.
            frame = pl.DataFrame([*frame, *of_all_runs(partial(parse, texts, mixed))]).select(names)
        return frame

    frame = None
    with suppress(*POLARS_ERRORS):
        frame = of_all_runs(partial(parse, schema, list(schema)))
    is_typed, frame = frame is not None, through_text(list(schema)) if frame is None else frame
    found = Findings.joined([findings[offset] for offset in sorted(findings)])
    zeros_in_text = accumulate(_leading_zeros_in_text(frame, dialect.delimiter), initial=0)
    if is_typed and found.n_leading_zeros not in zeros_in_text:
        frame = frame.with_columns(through_text(integers))  # polars reads 007 as 7, and leaves no trace.
    return _Parsed(frame, found)


def _leading_zeros_in_text(frame: pl.DataFrame, delimiter: str) -> Iterator[int]:
    """Counts that add up to the file's if no number lost a zero. The cheap and likely ones come first."""
    texts = [cells for cells in frame if cells.dtype == pl.String]
    pattern = leading_zero_pattern(delimiter)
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


def _rewrite(
    rows: Scan, target: Path, dialect: Dialect, skip_blank_lines: bool
) -> tuple[Sequence[int], list[Notice]]:
    """Writes plain CSV, and gives each row's line. A blank line that is not skipped becomes a row of gaps."""
    delimiter, width, names = dialect.delimiter, dialect.layout.width, dialect.layout.names
    has_trailing_delimiter = names is not None and not names[-1]
    lines, comments = array("I"), array("I")
    with target.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        for row in split_rows(rows.lines(), delimiter, dialect.quoting, rows.first_line):
            cells = row.cells
            if skip_blank_lines and len(cells) <= 1 < width and row.is_blank:
                continue
            if _is_remark(row, delimiter, width):
                comments.append(row.line)
                continue
            if len(cells) != width:
                # With its last cell empty, it could as well be a short row that has the trailing delimiter.
                if not (row.is_blank or (has_trailing_delimiter and len(cells) == width - 1 and cells[-1])):
                    raise _ragged(row, delimiter, width)
                cells = (cells + [""] * width)[:width]
            writer.writerow(cells)
            lines.append(row.line)
    if not comments:
        return lines, []
    return lines, [skipped("lines_skipped", "comment line", len(comments), f"line {comments[0]}")]


def _is_remark(row: FileRow, delimiter: str, width: int) -> bool:
    """Any other line that starts with # may be a row, such as `#ff0000,1`."""
    if delimiter == " " and row.is_comment and row.cells[0].startswith("# "):
        return True
    return len(row.cells) == 1 < width and (row.is_comment or ROW_COUNT.fullmatch(row.cells[0]) is not None)


def _ragged(row: FileRow, delimiter: str, width: int) -> InvalidInput:
    n_cells, text = len(row.cells), delimiter.join(row.cells)
    remedy = "Quote any value that holds the delimiter" if n_cells > width else "Complete or remove it"
    if n_cells < width == text.count(delimiter) + 1:
        remedy += ", set quoting=none if its quotes are only text"
    return InvalidInput(
        "ragged_row",
        f"Line {row.line} has {plural(n_cells, 'cell')} where {width:,} {'is' if width == 1 else 'are'} "
        f"expected: {quoted(text)}. {remedy}, or set delimiter if it is not {quoted(delimiter)}.",
    )
