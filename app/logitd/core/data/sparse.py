"""Rows that are mostly zeros, in compressed sparse row form."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from logitd.core.arrays import Floats, Ints

_CELLS = 2**16  # of an array that stays in the nearest large cache
_PAIR_COST = 200  # of adding up a pair of entries, in multiplications by BLAS


@dataclass(frozen=True, eq=False)
class Sparse:
    """Row i has the entries from `starts[i]` to `starts[i + 1]`, in any order, and no column twice."""

    starts: Ints  # (rows + 1), from 0
    columns: Ints
    values: Floats

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, rows: slice | Ints) -> "Sparse":
        """Consecutive rows are not copied."""
        if isinstance(rows, slice):
            start, stop, step = rows.indices(len(self))
            if step == 1:
                starts = self.starts[start : max(start, stop) + 1]
                entries = slice(starts[0], starts[-1])
                return Sparse(starts - starts[0], self.columns[entries], self.values[entries])
            rows = np.arange(start, stop, step)
        lengths = self.lengths[rows]
        starts = np.append(0, np.cumsum(lengths))
        chosen = np.repeat(self.starts[rows] - starts[:-1], lengths) + np.arange(starts[-1])
        return Sparse(starts, self.columns.take(chosen), self.values.take(chosen))

    @property
    def lengths(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    @cached_property
    def width(self) -> int:
        """The columns up to the last that is used."""
        return int(self.columns.max(initial=-1)) + 1

    @classmethod
    def joined(cls, runs: Sequence["Sparse"]) -> "Sparse":
        """One under the other."""
        starts = np.append(0, np.cumsum(np.concatenate([run.lengths for run in runs])))
        return cls(
            starts,
            np.concatenate([run.columns for run in runs]),
            np.concatenate([run.values for run in runs]),
        )

    def squared(self) -> "Sparse":
        return Sparse(self.starts, self.columns, self.values**2)

    def row_sums(self, by_entry: Floats) -> Floats:
        """Along the last axis. Each row is summed on its own, so equal rows get equal results."""
        lengths = self.lengths
        if lengths.all():
            return np.add.reduceat(by_entry, self.starts[:-1], axis=-1)
        sums, filled = np.zeros((*by_entry.shape[:-1], len(self))), np.flatnonzero(lengths)
        sums[..., filled] = np.add.reduceat(by_entry, self.starts[filled], axis=-1)
        return sums

    def times(self, theta: Floats) -> Floats:
        """theta @ X.T"""
        if self._goes_by_entry(*theta.shape):
            return self._times_by_entry(theta)
        if len(theta) > 1 and len(theta) * len(self.columns) > _CELLS:
            return np.concatenate([self.times(row[None]) for row in theta])
        products = theta.take(self.columns, axis=1)
        products *= self.values
        return self.row_sums(products)

    def summed(self, by_row: Floats, n_columns: int) -> Floats:
        """by_row @ X"""
        if self._goes_by_entry(len(by_row), n_columns):
            return self._transposed(n_columns)._times_by_entry(by_row)
        sums, lengths = np.empty((len(by_row), n_columns)), self.lengths
        for total, row in zip(sums, by_row, strict=True):
            products = row.repeat(lengths)
            products *= self.values
            total[:] = np.bincount(self.columns, products, n_columns)  # `add.at` would hold the GIL
        return sums

    def grouped(self, by_row: Floats, groups: Ints, n_groups: int, n_columns: int) -> Floats:
        """by_row @ X over the rows of each group: (groups, columns)."""
        cells = groups.astype(np.intp).repeat(self.lengths) * n_columns + self.columns
        sums = np.bincount(cells, by_row.repeat(self.lengths) * self.values, n_groups * n_columns)
        return np.asarray(sums, np.float64).reshape(n_groups, n_columns)

    def gram(self, weight: Floats, n_columns: int) -> Floats:
        """X.T @ diag(weight) @ X"""
        gram = np.zeros((n_columns, n_columns))
        if _PAIR_COST * np.square(self.lengths, dtype=float).sum() > len(self) * gram.size:
            for rows, run in self.dense_runs(n_columns):
                run *= np.sqrt(weight[rows, None])
                gram += run.T.dot(run)
            return gram
        for chosen, columns, values in self._by_length(lambda length: length**2):
            values *= np.sqrt(weight[chosen, None])
            cells = columns[:, :, None].astype(np.intp) * n_columns + columns[:, None]
            np.add.at(gram.reshape(-1), cells.ravel(), (values[:, :, None] * values[:, None]).ravel())
        return gram

    def dense_runs(self, n_columns: int) -> Iterator[tuple[slice, Floats]]:
        """A few rows at a time, with their zeros."""
        length = max(n_columns // 2, _CELLS // n_columns)
        for start in range(0, len(self), length):
            rows = slice(start, start + length)
            some = self[rows]
            run = np.zeros((len(some), n_columns))
            run[np.arange(len(some)).repeat(some.lengths), some.columns] = some.values
            yield rows, run

    def _goes_by_entry(self, n_outputs: int, n_columns: int) -> bool:
        """Whether to take all of an entry's outputs at once, which costs a transposition."""
        return n_outputs > 5 and len(self.columns) > max(n_columns, _CELLS // n_outputs)

    def _times_by_entry(self, theta: Floats) -> Floats:
        by_column, scores = np.ascontiguousarray(theta.T), np.zeros((len(self), len(theta)))
        for rows, columns, values in self._by_length(lambda length: length * len(theta)):
            scores[rows] = (values[:, None] @ by_column.take(columns, axis=0))[:, 0]
        return scores.T

    def _by_length(self, cells: Callable[[int], int]) -> Iterator[tuple[Ints, Ints, Floats]]:
        """Rows of one length, with their columns and values as matrices. Work on each row takes so many `cells`."""
        lengths = self.lengths
        order = lengths.argsort()
        ordered = self[order]
        for first, last in pairwise(
            [*np.flatnonzero(np.diff(lengths[order], prepend=0)).tolist(), len(self)]
        ):
            length = int(lengths[order[first]])
            count = max(1, _CELLS // cells(length))
            for start in range(first, last, count):
                stop = min(last, start + count)
                entries = slice(ordered.starts[start], ordered.starts[stop])
                columns, values = ordered.columns[entries], ordered.values[entries]
                yield order[start:stop], columns.reshape(-1, length), values.reshape(-1, length)

    def _transposed(self, n_columns: int) -> "Sparse":
        keys = self.columns.astype(np.int64) << 32 | np.arange(len(self.columns))
        keys.sort()  # several times as fast as a stable argsort
        keys &= 2**32 - 1
        starts = np.append(0, np.bincount(self.columns, minlength=n_columns).cumsum())
        return Sparse(starts, np.arange(len(self)).repeat(self.lengths).take(keys), self.values.take(keys))
