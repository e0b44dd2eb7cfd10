"""A column as dates, with one order of day and month throughout."""

import math
from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from logitd.errors import InvalidInput
from logitd.table.column import Column
from logitd.table.dates import SECONDS_A_DAY, date_readings


def find_dates(
    column: Column, day_first: bool | None, describe: Callable[[int], str]
) -> tuple[NDArray[np.float64], bool | None]:
    """Days since 1970 and the order used. `describe` puts a row's cell into words."""
    cells = column.cells.cast(pl.String).fill_null("")
    days = _iso_timestamps(cells)
    rest = cells.filter(np.isnan(days))
    texts = rest.unique(maintain_order=True)
    readings = {text: date_readings(text) for text in texts if not column.is_missing(text)}

    def fault(code: str, text: str, problem: str) -> InvalidInput:
        row = int((cells == text).arg_true()[0])
        return InvalidInput(code, f"{describe(row)}, {problem}. Write dates as 2024-01-31.")

    orders = {True, False}
    for text, by_order in readings.items():
        if not by_order:
            raise fault("not_a_date", text, "which is not a date")
        if None not in by_order and not (orders := {order for order in orders if order in by_order}):
            raise fault("ambiguous_date", text, "with day and month in another order than before")
    if len(orders) == 1:
        day_first = orders.pop()

    values = dict.fromkeys(texts, math.nan)
    for text, by_order in readings.items():
        if day_first is None and len(set(by_order.values())) > 1:
            raise fault("ambiguous_date", text, "and no date in it shows whether the day comes first")
        values[text] = by_order.get(day_first, next(iter(by_order.values())))
    days[np.isnan(days)] = rest.replace_strict(values, return_dtype=pl.Float64).to_numpy()
    return days, day_first


def _iso_timestamps(cells: pl.Series) -> NDArray[np.float64]:
    """NaN for other spellings. Timestamps are mostly distinct, so polars takes the usual kind."""
    usual = cells.str.extract(r"^([0-9]{4}-[0-9-]{5}[T ][0-9:.]+)Z?$").str.replace("T", " ", literal=True)
    moments = usual.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
    microseconds: NDArray[np.float64] = moments.dt.epoch("us").cast(pl.Float64).to_numpy()
    return microseconds / 1e6 / SECONDS_A_DAY
