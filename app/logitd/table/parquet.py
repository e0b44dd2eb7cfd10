"""Parquet, with its many types brought down to those that a CSV of the same data gives."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import polars as pl

from logitd.errors import InvalidInput, Notice, listed
from logitd.limits import Limits
from logitd.table.grid import Grid, numbered_row
from logitd.table.options import ReadOptions
from logitd.table.refusals import BYTES_A_CELL, check_size, check_width, not_a_table


def read_parquet(path: Path, options: ReadOptions, limits: Limits) -> Grid:
    (grid,) = read_row_ranges(path, options, limits, math.inf)
    return grid


def read_row_ranges(path: Path, options: ReadOptions, limits: Limits, piece_bytes: float) -> Iterator[Grid]:
    """At least one, each of about `piece_bytes` once unpacked."""
    if options.header is False and not options.known_names:
        raise InvalidInput(
            "field_not_applicable", "A Parquet file always names its columns. Leave header out."
        )
    source = pl.scan_parquet(path, glob=False, hive_partitioning=False)
    schema = source.collect_schema()
    check_width(len(schema), limits)
    check_size(source.select(pl.len()).collect().item() * len(schema) * BYTES_A_CELL, limits)
    kept = {i: name for i, (name, dtype) in enumerate(schema.items()) if _holds_cells(dtype)}
    if not kept:
        raise not_a_table("none of its columns holds plain values")
    columns = [_simplified(pl.nth(i), schema[name]).alias(str(i)) for i, name in kept.items()]
    notices = []
    if others := [name for i, name in enumerate(schema) if i not in kept]:
        message = (
            f"Left out {len(others):,} of the columns, which hold lists, records or bytes: {listed(others)}."
        )
        notices.append(Notice(code="column_left_out", message=message))
    first = 1
    for frame in _collect(source.select(columns), limits, piece_bytes):
        yield Grid(frame, list(kept.values()), partial(numbered_row, first), "parquet", notices=notices)
        first, notices = first + frame.height, []


def _holds_cells(dtype: pl.DataType) -> bool:
    return not dtype.is_nested() and dtype not in (pl.Binary, pl.Object)


def _simplified(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if dtype == pl.Float64:
        return column
    if dtype.is_float():  # through text, so that a 32-bit 0.1 stays 0.1
        return column.cast(pl.String).cast(pl.Float64)
    if dtype.is_integer() and dtype not in (pl.UInt64, pl.Int128, pl.UInt128):
        return column.cast(pl.Int64)
    if dtype == pl.Duration:
        return column.dt.total_seconds(fractional=True)
    if dtype.is_decimal():  # a last zero shows that the point in 1.234 is the decimal mark
        return column.cast(pl.String).str.replace(r"\.\d{3}$", "${0}0")
    return column.cast(pl.String)


def _collect(source: pl.LazyFrame, limits: Limits, piece_bytes: float) -> Iterator[pl.DataFrame]:
    """In batches, as the length of the text is known only once it is unpacked."""
    empty = source.clear().collect()
    held, n_held_bytes, n_text_bytes = [empty], 0.0, 0
    for batch in source.collect_batches():
        own = sum(int(c.str.len_bytes().cast(pl.Int64).sum()) for c in batch if c.dtype == pl.String)
        check_size(n_text_bytes := n_text_bytes + own, limits)
        row_bytes = batch.width * BYTES_A_CELL + own / max(batch.height, 1)
        for rows in batch.iter_slices(max(int(min(piece_bytes / row_bytes, batch.height)), 1)):
            if n_held_bytes and n_held_bytes + rows.height * row_bytes > piece_bytes:
                yield pl.concat(held)
                held, n_held_bytes = [empty], 0.0
            held.append(rows)
            n_held_bytes += rows.height * row_bytes
    yield pl.concat(held)
