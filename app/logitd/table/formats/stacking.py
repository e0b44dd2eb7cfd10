"""Runs of rows joined into one frame, whose numbers give their memory back as soon as a column is dropped.

polars keeps freed memory for about a second, which is as long as a table takes to become a design, so both would
be held at once. Here each column of numbers gets a memory map of its own, and polars only reuses a run's memory.
"""

import mmap
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

_HEADROOM = 1.25  # Room that is never written takes no memory.
_HUGE_PAGE_BYTES = 2**21
_FEW_ROWS = 2048  # A map for each of such short columns would cost more than it saves.


def stacked(runs: Iterable[tuple[pl.DataFrame, float]]) -> pl.DataFrame:
    """Each run comes with its rough share of all rows, which is 1 only if it has them all.

    A column whose type differs between runs is left out.
    """
    columns: dict[str, _Numbers | _Texts] = {}
    n_rows, done = 0, 0.0
    for frame, share in runs:
        if not n_rows:
            if share == 1 and frame.height < _FEW_ROWS:
                return frame
            columns = {c.name: (_Texts if c.dtype == pl.String else _Numbers)(c) for c in frame}
        n_rows, done = n_rows + frame.height, done + share
        expected_rows = max(int(n_rows / done), n_rows) if done else n_rows
        for cells in frame:
            if (column := columns.get(cells.name)) and column.dtype == cells.dtype:
                column.add(cells, expected_rows)
            else:
                columns.pop(cells.name, None)
    return pl.DataFrame([column.whole(name) for name, column in columns.items()])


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


class _Texts:
    def __init__(self, first: pl.Series) -> None:
        self.dtype, self._runs = first.dtype, list[pl.Series]()

    def add(self, cells: pl.Series, expected_rows: int) -> None:
        self._runs.append(cells)

    def whole(self, name: str) -> pl.Series:
        return pl.concat(self._runs, rechunk=False)


class _Numbers:
    def __init__(self, first: pl.Series) -> None:
        self.dtype, self._values, self._n_rows = first.dtype, first.clear().to_numpy(), 0
        self._gaps: list[tuple[slice, NDArray[np.bool_]]] = []

    def add(self, cells: pl.Series, expected_rows: int) -> None:
        rows = slice(self._n_rows, self._n_rows + len(cells))
        if rows.stop > len(self._values):
            filled, self._values = self._values[: rows.start], _mapped(expected_rows, self._values.dtype)
            self._values[: rows.start] = filled
        _, self._values[rows], is_gap = PlainNumbers.of(cells)
        if is_gap is not None:
            self._gaps.append((rows, is_gap))
        self._n_rows = rows.stop

    def whole(self, name: str) -> pl.Series:
        is_gap = np.zeros(self._n_rows, bool)
        for rows, gaps in self._gaps:
            is_gap[rows] = gaps
        return PlainNumbers(name, self._values[: self._n_rows], is_gap if self._gaps else None).series()


def _mapped(expected_rows: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    memory = mmap.mmap(-1, dtype.itemsize * int(expected_rows * _HEADROOM + 1), flags=mmap.MAP_PRIVATE)
    # Huge pages are quicker to get, but only those that will be filled pay. Asking for them also keeps the
    # kernel from merging this map with its neighbours, and it allows a process only so many.
    if sys.platform == "linux" and (n_bytes := dtype.itemsize * expected_rows) >= _HUGE_PAGE_BYTES:
        with suppress(OSError):
            memory.madvise(mmap.MADV_HUGEPAGE, 0, n_bytes)
    return np.frombuffer(memory, dtype)
