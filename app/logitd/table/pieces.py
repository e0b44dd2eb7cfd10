"""A file of any size, read a piece at a time.

The dialect and the header are settled once, so every piece has the same columns, and messages
give lines of the whole file. A column's kind is the caller's to settle: a piece knows only its rows.
"""

import pickle
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from logitd.limits import Limits
from logitd.table import delimited as d
from logitd.table import reader
from logitd.table.cuts import Span, cut
from logitd.table.grid import Grid, check_size, check_width, no_rows
from logitd.table.options import ReadOptions
from logitd.table.scan import Scan
from logitd.table.table import Table

PIECE_BYTES = 16 * 2**20


@dataclass(frozen=True)
class Piece:
    """Small and picklable. It can be read wherever the file and the plan's scratch folder can."""

    load: Callable[[Path, bool], Grid]
    options: ReadOptions
    is_last: bool


def plan_pieces(
    path: Path, scratch: Path, options: ReadOptions, limits: Limits, piece_bytes: int = PIECE_BYTES
) -> list[Piece]:
    """In the file's order. What has to be converted goes to `scratch`, an empty folder for this file."""
    check_size(path.stat().st_size, limits)
    if reader._signature(path).startswith(reader._GZIP):
        path = reader._gunzip(path, scratch / "unzipped", limits)
    if reader._signature(path).startswith((reader._ZIP, reader._PARQUET)):
        (scratch / "grid").write_bytes(pickle.dumps(reader._read_grid(path, scratch, options, limits)))
        return [Piece(partial(_load_saved, scratch / "grid"), options, True)]
    file, encoding, notices = d.as_utf8(path, scratch, options.encoding)
    lines = d._first_lines(file.path)
    d.refuse_other_content("".join(lines[:20])[:2000])
    delimiter = d.choose_delimiter(lines, options)
    n_hints = 1 if d.hinted_delimiter(lines[0]) else 0
    records = list(d.split_records(lines[n_hints:], delimiter, 1 + n_hints, strict=False))
    layout = d.find_layout(records, options)
    check_width(layout.width, limits)
    guess = d.guess_types(layout, delimiter, options)
    layout = replace(layout, sample=[], notices=notices + layout.notices)
    start = file.after(lines[: layout.first_line - 1]).start
    body = Span(start, len(file.data) - start, layout.first_line)
    spans = list(cut(file.path, body, delimiter, piece_bytes))
    if not spans:
        raise no_rows()
    return [
        Piece(
            partial(_load_text, file.path, span, delimiter, encoding, layout, guess),
            options,
            span is spans[-1],
        )
        for span in spans
    ]


def read_piece(piece: Piece) -> Table | None:
    """None if it has no rows of data. Unlike `read_table`, this keeps empty unnamed columns."""
    with TemporaryDirectory(prefix="logitd-") as folder:
        grid = piece.load(Path(folder), False)._without_empty_rows()._without_repeated_headers()
    grid = grid._without_totals() if piece.is_last else grid
    return Table(grid, piece.options) if grid.frame.height else None


def read_as_written(piece: Piece) -> Grid:
    with TemporaryDirectory(prefix="logitd-") as folder:
        return piece.load(Path(folder), True)


def _load_saved(path: Path, scratch: Path, as_text: bool) -> Grid:
    return pickle.loads(path.read_bytes())


def _load_text(path, span, delimiter, encoding, layout, guess, scratch, as_text) -> Grid:
    copy, data = scratch / "piece", span.read(path)
    copy.write_bytes(data)
    notices = layout.notices if span.first_line == layout.first_line else []
    if as_text:
        guess = replace(guess, schema=dict.fromkeys(guess.schema, pl.String))
    frame = d._read_in_place(
        Scan.of(copy), d._first_lines(copy), delimiter, replace(layout, first_line=1), guess
    )
    if frame is not None:
        where = partial(d._line_in_place, frame, span.first_line)
    else:
        copy.write_bytes(b"\n" * (span.first_line - 1) + data)
        rewritten = d.rewrite(
            copy, scratch / "rewritten", delimiter, replace(layout, first_line=span.first_line)
        )
        frame = d._parse(Scan.of(rewritten.path), ",", 1, guess)
        where = partial(d._line_listed, rewritten.lines)
        notices = notices + rewritten.notices
    return Grid(frame, layout.names, where, "csv", delimiter, encoding, guess.marks, notices)
