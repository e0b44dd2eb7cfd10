"""What the formats with typed cells share: Parquet, xlsx and JSON lines."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import polars as pl

from logitd.common.errors import Notice, listed
from logitd.common.limits import Limits
from logitd.table.formats.grid import Grid, numbered_row
from logitd.table.refusals import BYTES_A_CELL, check_size

# As text, the number 1.234 could be a thousand. It is given a last zero, which leaves it one reading.
AMBIGUOUS_FLOAT = r"^-?\d{1,3}\.\d{3}$"


def left_out(names: list[str], reason: str) -> list[Notice]:
    message = f"Left out {len(names):,} of the columns, which hold {reason}: {listed(names)}."
    return [Notice(code="column_left_out", message=message)] if names else []


def in_pieces(
    empty: Grid, batches: Iterable[pl.DataFrame], limits: Limits, piece_bytes: float
) -> Iterator[Grid]:
    """Copies of `empty`, each with about `piece_bytes` of the rows. Only the first keeps the notices."""
    first_row = 1
    for frames in _grouped(batches, limits, piece_bytes):
        frame = pl.concat(_with_same_text_columns(frames), how="vertical_relaxed")
        yield replace(empty, frame=frame, where=partial(numbered_row, first_row))
        empty, first_row = replace(empty, notices=[]), first_row + frame.height


def _grouped(
    batches: Iterable[pl.DataFrame], limits: Limits, piece_bytes: float
) -> Iterator[list[pl.DataFrame]]:
    held: list[pl.DataFrame] = []
    n_held_bytes, n_text_bytes = 0.0, 0
    for batch in batches:
        # The length of text is known only once it is unpacked.
        n_bytes = sum(int(c.str.len_bytes().cast(pl.Int64).sum()) for c in batch if c.dtype == pl.String)
        check_size(n_text_bytes := n_text_bytes + n_bytes, limits)
        row_bytes = batch.width * BYTES_A_CELL + n_bytes / max(batch.height, 1)
        for rows in batch.iter_slices(max(int(min(piece_bytes / row_bytes, batch.height)), 1)):
            if held and n_held_bytes + rows.height * row_bytes > piece_bytes:
                yield held
                held, n_held_bytes = [], 0.0
            held.append(rows)
            n_held_bytes += rows.height * row_bytes
    if held:
        yield held


def _with_same_text_columns(frames: list[pl.DataFrame]) -> list[pl.DataFrame]:
    """A column may be floats in one frame and text in another. polars' own cast would leave 1.234 ambiguous."""
    floats = [{name for name, dtype in frame.schema.items() if dtype == pl.Float64} for frame in frames]
    texts = {name for frame in frames for name, dtype in frame.schema.items() if dtype == pl.String}
    return [
        frame.with_columns(pl.col(mixed).cast(pl.String).str.replace(AMBIGUOUS_FLOAT, "${0}0"))
        if (mixed := list(names & texts))
        else frame
        for frame, names in zip(frames, floats, strict=True)
    ]
