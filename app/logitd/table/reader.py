"""The one way in: a file of any supported format becomes a `Table`, whole or a piece at a time.

For pieces, the dialect and the header are settled once, so every piece has the same columns, and messages
give lines of the whole file. A column's kind is the caller's to settle: a piece knows only its rows.
"""

import math
import pickle
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from logitd.common.limits import Limits
from logitd.table.formats.delimited.dialect import Dialect, confirm_quoting, find_rows
from logitd.table.formats.delimited.parse import read_delimited, read_rows
from logitd.table.formats.delimited.scan import Scan
from logitd.table.formats.delimited.splitting import read_lines, split_with_lines
from logitd.table.formats.delimited.text import as_utf8
from logitd.table.formats.grid import Grid
from logitd.table.formats.identify import READERS, Format, identify
from logitd.table.formats.isolation import read_isolated
from logitd.table.formats.libsvm.parse import mapped, read_libsvm, runs_of_lines
from logitd.table.options import ReadOptions
from logitd.table.refusals import check_width, no_rows
from logitd.table.table import Table

PIECE_BYTES = 16 * 2**20


def read_table(path: Path, options: ReadOptions = ReadOptions(), limits: Limits = Limits()) -> Table:  # noqa: B008
    """Read delimited text, Parquet, xlsx, JSON lines or LIBSVM, as it is, gzipped or zipped.

    The table does not refer to the file afterwards. Raises only `LogitdError`.
    """
    with TemporaryDirectory(prefix="logitd-") as folder:
        scratch = Path(folder)
        path, file_format = identify(path, scratch, options, limits)
        if file_format == "text":
            grid = read_delimited(path, scratch, options, limits)
        elif file_format == "LIBSVM":
            with mapped(path) as text:
                grid = read_libsvm(text)
        else:
            read = partial(_read_whole, path.absolute(), file_format, options, limits)
            grid = read_isolated(read, scratch, file_format)
    grid = grid.tidied(options)
    check_width(grid.frame.width, limits)
    return Table(grid, options)


def _read_whole(path: Path, file_format: Format, options: ReadOptions, limits: Limits) -> Grid:
    if (grid := next(READERS[file_format](path, options, limits, math.inf), None)) is None:
        raise no_rows()
    return grid


class Span(NamedTuple):
    """Whole rows of a UTF-8 file."""

    path: Path
    start: int  # in bytes
    size: int
    first_line: int  # from 1
    dialect: Dialect | None  # None for LIBSVM


@dataclass(frozen=True)
class Piece:
    """Small and picklable. It can be read wherever the file and the plan's scratch folder can."""

    rows: Span | Path  # A path holds a pickled `Grid`.
    options: ReadOptions
    is_first: bool
    is_last: bool
    span: Span | None  # Set if these bytes of the original file are all that reading it needs.


def plan_pieces(
    path: Path, scratch: Path, options: ReadOptions, limits: Limits, piece_bytes: int = PIECE_BYTES
) -> list[Piece]:
    """At least one, in the file's order. What has to be converted goes to `scratch`, a folder for this file."""
    unpacked, file_format = identify(path, scratch, options, limits)
    runs: list[Span] | list[Path]
    if file_format == "text":
        text = as_utf8(unpacked, scratch, options.encoding)
        data = find_rows(text, options, limits)
        found = data.rows.findings(data.dialect.delimiter, data.shape.width) if data.shape else None
        rows, end, dialect, _ = confirm_quoting(data, text, options, limits, found)
        check_width(dialect.layout.width, limits)
        assert isinstance(rows.source, Path)
        all_rows = Span(rows.source, rows.start, end - rows.start, rows.first_line, dialect)
        # A file with no quotes is cut without searching for them again.
        cut_as = (
            replace(dialect, quoting="none")
            if found and not (found.has_quotes or found.has_escapes)
            else dialect
        )
        runs = list(_cut(all_rows, cut_as, piece_bytes))
    elif file_format == "LIBSVM":
        runs = list(_cut_at_lines(unpacked, piece_bytes))
    else:
        save = partial(_save_grids, unpacked.absolute(), file_format, scratch, options, limits, piece_bytes)
        runs = read_isolated(save, scratch, file_format)
    if not runs:
        raise no_rows()
    pieces = []
    for run in runs:
        span = run if isinstance(run, Span) and run.path == path else None
        pieces.append(Piece(run, options, run is runs[0], run is runs[-1], span))
    return pieces


def read_piece(piece: Piece, data: bytes | None = None) -> Table | None:
    """None if it has no rows of data. `data` is the bytes of its `span`, if the file is not at hand.

    An only piece is just what `read_table` gives. Any other keeps its empty unnamed columns.
    """
    grid = _load(piece, data, as_written=False)
    is_only = piece.is_first and piece.is_last
    grid = grid.tidied(piece.options) if is_only else grid.with_tidy_rows(piece.is_last)
    return Table(grid, piece.options) if grid.frame.height else None


def read_as_written(piece: Piece) -> Grid:
    """For giving rows back: empty ones keep their place, and delimited cells stay text. There may be none."""
    grid = _load(piece, None, as_written=True).without_repeated_headers()
    if not (piece.is_last and grid.ends_in_totals()):
        return grid
    place = grid.where(grid.frame.height - 1)
    message = f"The last row, at {place}, looks like totals. If it is, disregard its prediction."
    return replace(grid, notices=[*grid.notices, {"code": "totals_row", "message": message}])


def _load(piece: Piece, data: bytes | None, as_written: bool) -> Grid:
    rows = piece.rows
    if isinstance(rows, Path):
        grid: Grid = pickle.loads(rows.read_bytes())
        return grid
    scan = Scan.of_range(*rows[:4]) if data is None else Scan.of_lines(data, rows.first_line)
    if rows.dialect is None:
        return read_libsvm(scan.text(), rows.first_line)
    if as_written and piece.is_last and rows.dialect.layout.width == 1:
        # In a single column, any other blank line is an empty cell.
        scan = Scan.of_lines(scan.text().rstrip(b"\r\n"), rows.first_line)
    with TemporaryDirectory(prefix="logitd-") as scratch:
        return read_rows(scan, rows.dialect, Path(scratch), as_written)


def _save_grids(
    path: Path, file_format: Format, scratch: Path, options: ReadOptions, limits: Limits, piece_bytes: int
) -> list[Path]:
    paths: list[Path] = []
    for grid in READERS[file_format](path, options, limits, piece_bytes):
        paths.append(scratch / f"piece-{len(paths)}")
        paths[-1].write_bytes(pickle.dumps(grid, protocol=5))
    return paths


def _cut_at_lines(path: Path, piece_bytes: int) -> Iterator[Span]:
    line = 1
    with mapped(path) as text:
        for run in runs_of_lines(text, piece_bytes):
            yield Span(path, run.start, size := run.stop - run.start, line, None)
            line += _count(text[run], size, "\n")


def _cut(rest: Span, dialect: Dialect, piece_bytes: int) -> Iterator[Span]:
    while rest.size > piece_bytes:
        cut = _cut_by_counting_quotes(rest, dialect, piece_bytes)
        size, n_lines = cut or _cut_by_splitting(rest, dialect, piece_bytes)
        yield rest._replace(size=size)
        rest = Span(rest.path, rest.start + size, rest.size - size, rest.first_line + n_lines, rest.dialect)
    if rest.size > 0:
        yield rest


def _cut_by_counting_quotes(span: Span, dialect: Dialect, most_bytes: int) -> tuple[int, int] | None:
    """The bytes and lines up to the last line end outside quotes. None if a quote may be an inch mark."""
    delimiter, quoting = dialect.delimiter, dialect.quoting
    if quoting == "backslash":
        return None
    start, rows = span.start, Scan.of_range(span.path, span.start, most_bytes)
    data = rows.data
    end = data.rfind(b"\n", start) + 1
    if end and quoting == "double" and data.find(b'"', start, end) >= 0:
        n_quotes = rows.up_to(end).count('"')
        while n_quotes % 2 and end:
            shorter = data.rfind(b"\n", start, data.rfind(b'"', start, end)) + 1
            n_quotes, end = n_quotes - data[max(shorter, start) : end].count(b'"'), shorter
        if not (end and delimiter.isascii()) or rows.up_to(end).findings(delimiter).has_stray_quotes:
            return None
    return (end - start, rows.up_to(end).count_lines()) if end else None


def _cut_by_splitting(span: Span, dialect: Dialect, least_bytes: int) -> tuple[int, int]:
    size = n_lines = 0
    all_lines = read_lines(span.path, span.start, span.first_line)
    rows = split_with_lines(all_lines, dialect.delimiter, dialect.quoting, span.first_line)
    for _, lines in rows:
        size, n_lines = size + len("".join(lines).encode()), n_lines + len(lines)
        if size >= least_bytes:
            break
    return size, n_lines


def _count(data: bytes, size: int, character: str) -> int:
    """NumPy is several times as quick as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8, size) == ord(character)))
