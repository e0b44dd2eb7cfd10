"""A column as dates, with one order of day and month throughout."""

import math

import numpy as np
import polars as pl
from numpy.typing import NDArray

from logitd.table.columns.column import Column
from logitd.table.values.conventions import Conventions
from logitd.table.values.dates import SECONDS_A_DAY, read_dates


def find_dates(
    column: Column, day_first: bool | None = None, conventions: Conventions | None = None
) -> tuple[NDArray[np.float64], bool | None]:
    """Days since 1970 and the order used."""
    cells = column.cells.cast(pl.String).fill_null("")
    days = _iso_timestamps(cells)
    rest = cells.filter(np.isnan(days))
    texts = rest.unique(maintain_order=True).to_list()
    values, day_first = read_dates(
        (text for text in texts if not column.is_missing(text)),
        lambda text: column.describe(int((cells == text).arg_true()[0])),
        day_first,
        conventions,
        column.name,
    )
    values = dict.fromkeys(texts, math.nan) | values
    days[np.isnan(days)] = rest.replace_strict(values, return_dtype=pl.Float64).to_numpy()
    return days, day_first


def _iso_timestamps(cells: pl.Series) -> NDArray[np.float64]:
    """NaN for other spellings. Timestamps are mostly distinct, so polars takes the usual kind."""
    usual = cells.str.extract(r"^([0-9]{4}-[0-9-]{5}[T ][0-9:.]+)Z?$").str.replace("T", " ", literal=True)
    moments = usual.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
    microseconds: NDArray[np.float64] = moments.dt.epoch("us").cast(pl.Float64).to_numpy()
    return microseconds / 1e6 / SECONDS_A_DAY
