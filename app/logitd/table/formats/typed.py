"""What the formats with typed cells share: Parquet, xlsx and JSON lines."""

import math
from collections.abc import Callable, Iterable, Iterator

import polars as pl

from logitd.common.errors import Notice, listed
from logitd.common.limits import Limits
from logitd.table.formats.grid import Grid
from logitd.table.refusals import BYTES_A_CELL, check_size, no_rows


def read_whole(read: Callable[[float], Iterator[Grid]]) -> Grid:
    """The one grid of a reader that is given no bound on a piece's bytes."""
    for grid in read(math.inf):
        return grid
    raise no_rows()


def left_out(names: list[str], reason: str) -> list[Notice]:
    message = f"Left out {len(names):,} of the columns, which hold {reason}: {listed(names)}."
    return [Notice(code="column_left_out", message=message)] if names else []


def in_pieces(batches: Iterable[pl.DataFrame], limits: Limits, piece_bytes: float) -> Iterator[pl.DataFrame]:
    """The same rows in frames of about `piece_bytes`. The length of text is known only once it is unpacked."""
    held: list[pl.DataFrame] = []
    n_held_bytes, n_text_bytes = 0.0, 0
    for batch in batches:
        own = sum(int(c.str.len_bytes().cast(pl.Int64).sum()) for c in batch if c.dtype == pl.String)
        check_size(n_text_bytes := n_text_bytes + own, limits)
        row_bytes = batch.width * BYTES_A_CELL + own / max(batch.height, 1)
        for rows in batch.iter_slices(max(int(min(piece_bytes / row_bytes, batch.height)), 1)):
            if held and n_held_bytes + rows.height * row_bytes > piece_bytes:
                yield pl.concat(held, how="vertical_relaxed")
                held, n_held_bytes = [], 0.0
            held.append(rows)
            n_held_bytes += rows.height * row_bytes
    if held:
        yield pl.concat(held, how="vertical_relaxed")
