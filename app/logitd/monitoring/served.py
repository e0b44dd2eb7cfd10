"""Counts of the rows that were predicted, for `/drift` and the counters."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from random import randrange
from typing import NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.model.features import Inputs
from logitd.store.store import Version

T = TypeVar("T")

_BATCH_ROWS = 64  # fewer are never sampled
_EXACT_ROWS = 100_000  # of a version's batches, per process; after that one row in `_STRIDE` stands for them
_STRIDE = 16
_WAITING_CELLS = 4096  # so few wait, and are counted together with others
_BLOCK_CELLS = 2**18
_RANDOM = np.random.default_rng()


class Counted(NamedTuple):
    n_rows: int
    bins: Floats | None  # None for a version that has no profile


class Served:
    def __init__(self) -> None:
        # How many rows were predicted, and all of them or a sample.
        self._waiting: deque[tuple[Version, int, Floats, Ints, Floats]] = deque()
        self.counted: deque[tuple[Version, Counted]] = deque()
        self._batch_rows: WeakKeyDictionary[Version, int] = WeakKeyDictionary()

    def add(self, version: Version, inputs: Inputs, probabilities: Floats) -> None:
        """From any thread."""
        values, codes, _ = inputs
        if (n_rows := len(values)) >= _BATCH_ROWS:
            seen = self._batch_rows[version] = self._batch_rows.get(version, 0) + n_rows
            if seen > _EXACT_ROWS:
                # At random, since every sixteenth row of a file may well have something in common.
                picked = (_RANDOM.random((n_rows + randrange(_STRIDE)) // _STRIDE) * n_rows).astype(np.intp)
                values, codes = values.take(picked, 0), codes.take(picked, 1)
                probabilities = probabilities.take(picked, 1)
            if values.size + codes.size + probabilities.size > _WAITING_CELLS:
                self.counted.append((version, _count(version, n_rows, values, codes, probabilities)))
                return
        self._waiting.append((version, n_rows, values, codes, probabilities))

    @contextmanager
    def all_or_none(self, version: Version) -> Iterator[Callable[[Inputs, Floats], None]]:
        """Gives a function like `add`. Its rows count only if the `with` block ends without an error."""
        apart, n_rows, bins = Served(), 0, None
        apart._batch_rows[version] = self._batch_rows.get(version, 0)

        def add(inputs: Inputs, probabilities: Floats) -> None:
            nonlocal n_rows, bins
            apart.add(version, inputs, probabilities)
            for _, own in apart.take():
                n_rows += own.n_rows
                bins = own.bins if bins is None or own.bins is None else bins + own.bins

        yield add
        if n_rows >= _BATCH_ROWS:
            self._batch_rows[version] = self._batch_rows.get(version, 0) + n_rows
        self.counted.append((version, Counted(n_rows, bins)))

    def take(self) -> Iterator[tuple[Version, Counted]]:
        """All since the last call."""
        groups = defaultdict(list)
        for entry in _drain(self._waiting):
            groups[entry[0], entry[1] > len(entry[2])].append(entry)
        for (version, _), entries in groups.items():
            _, sizes, values, codes, probabilities = zip(*entries, strict=True)
            rows = np.concatenate(values), np.concatenate(codes, 1), np.concatenate(probabilities, 1)
            yield version, _count(version, sum(sizes), *rows)
        yield from _drain(self.counted)


def _count(version: Version, n_rows: int, values: Floats, codes: Ints, probabilities: Floats) -> Counted:
    if (drift := version.record.drift) is None or not n_rows:
        return Counted(n_rows, None)
    step = max(_BATCH_ROWS, _BLOCK_CELLS // (values.shape[1] + len(probabilities)))
    blocks = [slice(start, start + step) for start in range(0, len(values), step)]
    bins = np.sum([drift.count(values[b], codes[:, b], probabilities[:, b]) for b in blocks], axis=0)
    return Counted(n_rows, bins * (n_rows / len(values)))


def _drain(queue: deque[T]) -> Iterator[T]:
    return (queue.popleft() for _ in range(len(queue)))
