"""A file of any size, read a piece at a time.

The dialect and the header are settled once, so every piece has the same columns, and messages
give lines of the whole file. A column's kind is the caller's to settle: a piece knows only its rows.
"""

import pickle
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from logitd.common.limits import Limits
from logitd.table.formats.delimited.cuts import Span, cut, read_range
from logitd.table.formats.delimited.dialect import Dialect, confirmed, find_body
from logitd.table.formats.delimited.parse import read_body
from logitd.table.formats.delimited.scan import Scan
from logitd.table.formats.delimited.text import as_utf8
from logitd.table.formats.grid import Grid
from logitd.table.formats.identify import READERS, Format, identify
from logitd.table.formats.isolation import read_isolated
from logitd.table.options import ReadOptions
from logitd.table.refusals import check_width, no_rows
from logitd.table.table import Table

PIECE_BYTES = 16 * 2**20


@dataclass(frozen=True)
class Lines:
    """Whole records of a UTF-8 file."""

    path: Path
    span: Span
    dialect: Dialect
    is_original: bool  # or else the file is a conversion, in the plan's scratch folder


@dataclass(frozen=True)
class Piece:
    """Small and picklable. It can be read wherever the file and the plan's scratch folder can."""

    rows: Lines | Path  # a path holds a pickled `Grid`
    options: ReadOptions
    is_first: bool
    is_last: bool

    @property
    def span(self) -> Span | None:
        """Set if these bytes of the original file are all that reading it needs."""
        return self.rows.span if isinstance(self.rows, Lines) and self.rows.is_original else None


def plan_pieces(
    path: Path, scratch: Path, options: ReadOptions, limits: Limits, piece_bytes: int = PIECE_BYTES
) -> list[Piece]:
    """At least one, in the file's order. What has to be converted goes to `scratch`, a folder for this file."""
    unpacked, file_format = identify(path, scratch, options, limits)
    parts: list[Lines] | list[Path]
    if file_format == "text":
        text = as_utf8(unpacked, scratch, options.encoding)
        rows, end, dialect, _ = confirmed(find_body(text, options, limits), text, options, limits)
        check_width(dialect.layout.width, limits)
        assert isinstance(rows.source, Path)
        whole = Span(rows.start, end - rows.start, rows.first_line)
        spans = cut(rows.source, whole, dialect.delimiter, dialect.quoting, piece_bytes)
        parts = [Lines(rows.source, span, dialect, rows.source == path) for span in spans]
    else:
        save = partial(_save_grids, unpacked, file_format, scratch, options, limits, piece_bytes)
        parts = read_isolated(save, scratch, file_format)
    if not parts:
        raise no_rows()
    return [Piece(parts[index], options, index == 0, index == len(parts) - 1) for index in range(len(parts))]


def read_piece(piece: Piece, data: bytes | None = None) -> Table | None:
    """None if it has no rows of data. `data` is the bytes of its `span`, if the file is not at hand.

    An only piece is just what `read_table` gives. Any other keeps its empty unnamed columns.
    """
    grid = _load(piece, data, as_written=False)
    grid = (
        grid.tidied(piece.options) if piece.is_first and piece.is_last else grid.with_tidy_rows(piece.is_last)
    )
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
    data = read_range(rows.path, rows.span.start, rows.span.size) if data is None else data
    if as_written and piece.is_last and rows.dialect.layout.width == 1:
        data = data.rstrip(b"\r\n")  # in a single column, any other blank line is an empty cell
    with TemporaryDirectory(prefix="logitd-") as scratch:
        return read_body(Scan.of_lines(data, rows.span.first_line), rows.dialect, Path(scratch), as_written)


def _save_grids(
    path: Path, file_format: Format, scratch: Path, options: ReadOptions, limits: Limits, piece_bytes: int
) -> list[Path]:
    """One child process unpacks all the pieces, as starting one takes longer than reading a piece."""
    paths: list[Path] = []
    for grid in READERS[file_format](path, options, limits, piece_bytes):
        paths.append(scratch / f"piece-{len(paths)}")
        paths[-1].write_bytes(pickle.dumps(grid))
    return paths
