"""A frame in a form that is quick to pickle, for its way to another process or to disk."""

from io import BytesIO
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray


class PlainNumbers(NamedTuple):
    """A column as NumPy's arrays, which are pickled without being copied."""

    name: str
    values: NDArray[Any]
    is_gap: NDArray[np.bool_] | None

    @classmethod
    def of(cls, cells: pl.Series) -> Self:
        if not cells.has_nulls():
            return cls(cells.name, cells.to_numpy(), None)
        filled = cells if cells.dtype == pl.Float64 else cells.fill_null(0)  # or NumPy would get floats
        return cls(cells.name, filled.to_numpy(), cells.is_null().to_numpy())

    def series(self) -> pl.Series:
        """It shares the memory of `values`."""
        series = pl.Series(self.name, self.values)
        return series if self.is_gap is None else series.set(pl.Series(self.is_gap), None)


class PackedFrame(NamedTuple):
    names: list[str]
    numbers: list[PlainNumbers]
    texts: bytes | None  # as Parquet, which holds a repeated value once and is written on every core

    @classmethod
    def of(cls, frame: pl.DataFrame) -> Self:
        numbers = [PlainNumbers.of(cells) for cells in frame if cells.dtype != pl.String]
        if len(numbers) == frame.width:
            return cls(frame.columns, numbers, None)
        file = BytesIO()
        frame.select(pl.col(pl.String)).write_parquet(file, compression="uncompressed", statistics=False)
        return cls(frame.columns, numbers, file.getvalue())

    def frame(self) -> pl.DataFrame:
        columns = {each.name: each.series() for each in self.numbers}
        if self.texts:
            columns |= pl.read_parquet(self.texts).to_dict()
        return pl.DataFrame([columns[name] for name in self.names])
