"""Runs of rows joined into one frame, whose numbers give their memory back as soon as a column is dropped.

polars keeps freed memory for about a second, which is as long as a table takes to become a design, so both would
be held at once. Here the numbers are copied into a memory map, and polars only reuses a run's memory.
"""

import mmap
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from weakref import finalize

import numpy as np
import polars as pl
from numpy.typing import NDArray

from logitd.table.formats.packing import PlainNumbers

# Room for more rows than are expected: little at first, since it shares huge pages with the rows, then plenty.
_HEADROOM, _LATER_HEADROOM = 1.03, 1.25
_NUMBER_BYTES = 8
_FEW_ROWS = 1024  # Copying such short columns would cost more than it saves.


def stacked(runs: Iterable[tuple[pl.DataFrame, float]]) -> pl.DataFrame:
    """Each run comes with its rough share of all rows, which is 1 only if it has them all.

    A column whose type differs between runs is left out.
    """
    columns: dict[str, _Numbers | _Texts] = {}
    n_rows, room, done = 0, 0, 0.0
    for frame, share in runs:
        if not n_rows:
            if share == 1 and frame.height < _FEW_ROWS:
                return frame
            columns = {c.name: (_Texts if c.dtype == pl.String else _Numbers)(c) for c in frame}
        n_rows, done = n_rows + frame.height, done + share
        if (expected_rows := max(int(n_rows / done), n_rows) if done else n_rows) > room:
            room = int(expected_rows * (_LATER_HEADROOM if room else _HEADROOM))
            numbers = [column for column in columns.values() if isinstance(column, _Numbers)]
            for each, memory in zip(numbers, _mapped(len(numbers), room * _NUMBER_BYTES), strict=True):
                each.move_to(memory)
        for cells in frame:
            if (column := columns.get(cells.name)) and column.dtype == cells.dtype:
                column.add(cells)
            else:
                columns.pop(cells.name, None)
    return pl.DataFrame([column.whole(name) for name, column in columns.items()])


class _Texts:
    def __init__(self, first: pl.Series) -> None:
        self.dtype, self._runs = first.dtype, list[pl.Series]()

    def add(self, cells: pl.Series) -> None:
        self._runs.append(cells)

    def whole(self, name: str) -> pl.Series:
        return pl.concat(self._runs, rechunk=False)


class _Numbers:
    def __init__(self, first: pl.Series) -> None:
        self.dtype, self._values, self._n_rows = first.dtype, first.clear().to_numpy(), 0
        self._gaps: list[tuple[slice, NDArray[np.bool_]]] = []

    def move_to(self, memory: NDArray[np.uint8]) -> None:
        filled, self._values = self._values[: self._n_rows], memory.view(self._values.dtype)
        self._values[: self._n_rows] = filled

    def add(self, cells: pl.Series) -> None:
        rows = slice(self._n_rows, self._n_rows + len(cells))
        _, self._values[rows], is_gap = PlainNumbers.of(cells)
        if is_gap is not None:
            self._gaps.append((rows, is_gap))
        self._n_rows = rows.stop

    def whole(self, name: str) -> pl.Series:
        is_gap = np.zeros(self._n_rows, bool)
        for rows, gaps in self._gaps:
            is_gap[rows] = gaps
        return PlainNumbers(name, self._values[: self._n_rows], is_gap if self._gaps else None).series()


def _mapped(n_columns: int, n_bytes: int) -> Iterator[NDArray[np.uint8]]:
    """Memory for each column, which is given back once no array refers to it.

    The columns share one map, so that short ones also get huge pages, which are ten times as quick to get.
    """
    n_bytes += -n_bytes % mmap.PAGESIZE
    memory = mmap.mmap(-1, max(n_columns * n_bytes, 1), flags=mmap.MAP_PRIVATE)
    if sys.platform == "linux":
        with suppress(OSError):  # A kernel may be built without them.
            memory.madvise(mmap.MADV_HUGEPAGE)
    for start in range(0, n_columns * n_bytes, n_bytes):
        column = np.frombuffer(memory, np.uint8, n_bytes, start)
        finalize(column, memory.madvise, mmap.MADV_DONTNEED, start, n_bytes).atexit = False
        yield column
