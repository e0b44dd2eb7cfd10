"""Counts of the rows that were predicted, for `/drift` and the counters."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from random import randrange
from typing import NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.features.inputs import Inputs
from logitd.store.store import Version

T = TypeVar("T")

_BATCH_ROWS = 64  # a request with fewer rows is never sampled
_EXACT_ROWS = 100_000  # of a version's batches, per process; after that, one row in `_STRIDE` is counted
_STRIDE = 16
_PENDING_CELLS = 4096  # a request with no more cells is counted later, together with others
_RANDOM = np.random.default_rng()


class RowCounts(NamedTuple):
    n_rows: int
    bins: Floats | None  # None for a version that has no profile


# How many rows were predicted, and the values, codes and probabilities of all of them or of a sample.
_Pending = tuple[int, Floats, Ints, Floats]


class Served:
    def __init__(self) -> None:
        self._pending: deque[tuple[Version, _Pending]] = deque()
        self.counted: deque[tuple[Version, RowCounts]] = deque()
        self._batch_rows: WeakKeyDictionary[Version, int] = WeakKeyDictionary()

    def add(self, version: Version, inputs: Inputs, probabilities: Floats) -> None:
        """Any thread may call this."""
        values, codes = inputs.values, inputs.codes
        if (n_rows := len(values)) >= _BATCH_ROWS:
            seen = self._batch_rows[version] = self._batch_rows.get(version, 0) + n_rows
            if seen > _EXACT_ROWS:
                # At random, since every sixteenth row of a file may well have something in common.
                picked = (_RANDOM.random((n_rows + randrange(_STRIDE)) // _STRIDE) * n_rows).astype(np.intp)
                values, codes = values.take(picked, 0), codes.take(picked, 1)
                probabilities = probabilities.take(picked, 1)
            if values.size + codes.size + probabilities.size > _PENDING_CELLS:
                self.counted.append((version, _count(version, n_rows, values, codes, probabilities)))
                return
        self._pending.append((version, (n_rows, values, codes, probabilities)))

    @contextmanager
    def all_or_none(self, version: Version) -> Iterator[Callable[[Inputs, Floats], None]]:
        """Gives a function like `add`. Its rows count only if the `with` block ends without an error."""
        held_back, n_rows, bins = Served(), 0, None
        held_back._batch_rows[version] = self._batch_rows.get(version, 0)

        def add(inputs: Inputs, probabilities: Floats) -> None:
            nonlocal n_rows, bins
            held_back.add(version, inputs, probabilities)
            for _, counts in held_back.take():
                n_rows += counts.n_rows
                bins = counts.bins if bins is None or counts.bins is None else bins + counts.bins

        yield add
        if n_rows >= _BATCH_ROWS:
            self._batch_rows[version] = self._batch_rows.get(version, 0) + n_rows
        self.counted.append((version, RowCounts(n_rows, bins)))

    def take(self) -> Iterator[tuple[Version, RowCounts]]:
        """The counts of all rows since the last call."""
        groups = defaultdict(list)
        for version, entry in _drain(self._pending):
            is_sample = entry[0] > len(entry[1])
            groups[version, is_sample].append(entry)
        for (version, _), entries in groups.items():
            n_rows, values, codes, shares = zip(*entries, strict=True)
            joined = np.concatenate(values), np.concatenate(codes, 1), np.concatenate(shares, 1)
            yield version, _count(version, sum(n_rows), *joined)
        yield from _drain(self.counted)


def _count(version: Version, n_rows: int, values: Floats, codes: Ints, probabilities: Floats) -> RowCounts:
    if (drift := version.record.drift) is None or not n_rows:
        return RowCounts(n_rows, None)
    return RowCounts(n_rows, drift.count(values, codes, probabilities) * (n_rows / len(values)))


def _drain(queue: deque[T]) -> Iterator[T]:
    return (queue.popleft() for _ in range(len(queue)))
