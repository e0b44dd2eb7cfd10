"""A column as dates. Timestamps are mostly distinct, so they are taken apart into pieces that repeat."""

import math

import numpy as np
import polars as pl
from numpy.typing import NDArray

from logitd.table.columns.column import Column
from logitd.table.values.conventions import Conventions
from logitd.table.values.dates import SECONDS_A_DAY, read_dates, time_of_day

# The usual spellings. Any other cell is read whole.
_TIMESTAMP = (
    r"^(?<date>[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4})(?<clock>[T ][0-9]{1,2}:[0-9]{2})"
    r"(?::(?<seconds>[0-5][0-9](?:\.[0-9]+)?))?(?<zone>[-+ A-Za-z][-+ A-Za-z0-9:]{0,12})?$"
)
_RUN_ROWS = 2**17  # The pieces of a timestamp take several times its memory, so only this many are held.


def find_dates(
    column: Column, day_first: bool | None = None, conventions: Conventions | None = None
) -> tuple[NDArray[np.float64], bool | None]:
    """Days since 1970 and the order used."""
    cells = column.cells.cast(pl.String)
    if column.missing:
        cells = cells.set(column.texts().is_null(), None)
    runs = [
        _without_times(cells[start : start + _RUN_ROWS]) for start in range(0, len(cells) or 1, _RUN_ROWS)
    ]
    dates, seconds = pl.concat(run[0] for run in runs), np.concatenate([run[1] for run in runs])
    gaps = [text for text in cells.filter(dates == cells).unique() if column.is_missing(text)]
    dates = dates.set((dates == cells) & cells.is_in(gaps), None)

    def describe(text: str) -> str:
        return column.describe(int((dates == text).arg_true()[0]))

    texts = dates.drop_nulls().unique(maintain_order=True).to_list()
    values, day_first = read_dates(texts, describe, day_first, conventions, column.name)
    days = _looked_up(dates, values).fill_null(math.nan).to_numpy()
    # This rounds as reading the whole cell does, so a file and JSON give the same number.
    return np.where(seconds == 0, days, (days * SECONDS_A_DAY + seconds) / SECONDS_A_DAY), day_first


def _without_times(cells: pl.Series) -> tuple[pl.Series, NDArray[np.float64]]:
    """Each cell's date and its seconds from that midnight, or else the cell itself and 0."""
    parts = (
        cells.to_frame().lazy().select(pl.first().str.extract_groups(_TIMESTAMP).struct.unnest()).collect()
    )
    clocks = parts["clock"] + parts["zone"].fill_null("")
    seconds = _looked_up(clocks, {clock: time_of_day(clock) for clock in clocks.drop_nulls().unique()})
    seconds += parts["seconds"].cast(pl.Float64).fill_null(0.0)
    return parts["date"].zip_with(seconds.is_not_null(), cells), seconds.fill_null(0.0).to_numpy()


def _looked_up(texts: pl.Series, values: dict[str, float] | dict[str, float | None]) -> pl.Series:
    places = texts.cast(pl.Enum(list(values))).to_physical()
    return pl.Series(list(values.values()), dtype=pl.Float64).gather(places)
