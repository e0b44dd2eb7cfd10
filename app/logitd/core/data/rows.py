"""The interface between the mathematics and wherever the rows live.

A solver never sees a matrix. It sees `Rows`, which can sum a function over blocks.
"""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from operator import add
from typing import Any, NamedTuple, Protocol, TypeVar, cast

import numpy as np

from logitd.common.pools import in_parallel
from logitd.core.arrays import Floats, Ints
from logitd.core.data.sparse import Sparse

Sums = TypeVar("Sums", bound=tuple[Any, ...])

BLOCK_BYTES = 2**22  # stays in cache between the forward and the backward product
_MAX_BLOCK_BYTES = 2**25  # of the arrays that work on a block makes, whatever `min_rows` asks
_WORK_ARRAYS = 4  # about how many arrays the size of its scores such work holds at once
_ENTRY_BYTES = 16  # a sparse entry's column and value
_ENTRIES_PER_COLUMN = 6  # in a block, so that its table of sums costs little beside them
_LANES = 16  # runs of blocks, one a thread; fixed, so that the order of additions does not depend on cores
_ROW_AXIS = {"codes": 1}  # every other array of a block has its rows on axis 0


class Block(NamedTuple):
    dense: Floats  # (rows, dense terms), without the intercept
    codes: Ints  # (level columns, rows)
    y: Ints  # class indexes
    weight: Floats | None = None
    fold: Ints | None = None
    start: int = 0  # position of the first row among all rows
    sparse: Sparse | None = None  # (rows, sparse terms)

    def arrays(self) -> dict[str, Any]:
        """The fields that have an entry per row. `take` and `gather` work on whatever these are."""
        return {k: v for k, v in zip(self._fields, self, strict=True) if v is not None and k != "start"}

    def take(self, index: slice | Ints, start: int = 0) -> "Block":
        taken = {k: v[:, index] if k in _ROW_AXIS else v[index] for k, v in self.arrays().items()}
        return Block(**taken, start=start)

    def row_weights(self) -> Floats:
        return np.ones(len(self.y)) if self.weight is None else self.weight

    def weighted(self, values: Floats) -> Floats:
        """`values`, whose last axis is the rows, times the rows' weights."""
        return values if self.weight is None else values * self.weight

    def total(self, values: Floats) -> float:
        """The weighted sum of one value per row."""
        return float(np.add.reduce(values) if self.weight is None else values.dot(self.weight))


class Rows(Protocol):
    @property
    def n_rows(self) -> int: ...

    def sum(self, work: Callable[[Block], Sums], min_rows: int = 1, width: int | None = None) -> Sums:
        """Add up `work(block)` item by item, in a fixed order. Lists are joined.

        `min_rows` asks for larger blocks, for work with a high cost per block. `width` is how many scores
        the work computes for each row, and makes blocks shorter. It defaults to the classes in the rows.
        """


@dataclass(frozen=True)
class MemoryRows:
    block: Block

    @property
    def n_rows(self) -> int:
        return len(self.block.y)

    def sum(self, work: Callable[[Block], Sums], min_rows: int = 1, width: int | None = None) -> Sums:
        if width is None:
            n_classes = int(self.block.y.max(initial=0)) + 1
            width = n_classes if n_classes > 2 else 1
        work_bytes = 8 * _WORK_ARRAYS * width
        row_bytes = 8 * (self.block.dense.shape[1] + len(self.block.codes)) + work_bytes
        sparse = self.block.sparse
        if sparse is not None and len(sparse.columns):
            length = len(sparse.columns) / self.n_rows
            row_bytes += int(_ENTRY_BYTES * length)
            min_rows = max(min_rows, int(_ENTRIES_PER_COLUMN * sparse.width / length))
        block_rows = max(1, BLOCK_BYTES // row_bytes, min(min_rows, _MAX_BLOCK_BYTES // work_bytes))
        n_blocks = self.n_rows // block_rows
        if n_blocks < 2:
            return work(self.block)
        n_lanes = min(_LANES, n_blocks - n_blocks % 2)
        per_lane = n_blocks // n_lanes
        edges = self._edges(n_lanes * per_lane, row_bytes)

        def run(lane: int) -> Sums:
            spans = pairwise(edges[lane * per_lane : (lane + 1) * per_lane + 1])
            blocks = (self.block.take(slice(a, b), self.block.start + a) for a, b in spans if a < b)
            return reduce(add_sums, map(work, blocks), cast(Sums, ()))

        return reduce(add_sums, in_parallel(run, range(n_lanes)))

    def _edges(self, n_blocks: int, row_bytes: int) -> list[int]:
        """Of blocks with equal bytes, given the mean row's. Very long rows leave some of them empty."""
        n_rows, sparse = self.n_rows, self.block.sparse
        if sparse is None:
            return [n_rows * i // n_blocks for i in range(n_blocks + 1)]
        other_bytes = row_bytes - _ENTRY_BYTES * len(sparse.columns) // n_rows

        def before(row: int) -> int:
            return other_bytes * row + _ENTRY_BYTES * int(sparse.starts[row])

        goals = (before(n_rows) * i // n_blocks for i in range(n_blocks + 1))
        return [bisect_left(range(n_rows), goal, key=before) for goal in goals]


@dataclass(frozen=True)
class ReweightedRows:
    """The same rows, not copied, with their weights multiplied by `factor(block)`."""

    rows: Rows
    factor: Callable[[Block], Floats]

    @property
    def n_rows(self) -> int:
        return self.rows.n_rows

    def sum(self, work: Callable[[Block], Sums], min_rows: int = 1, width: int | None = None) -> Sums:
        factor = self.factor  # The work may be pickled, and the rows cannot be.
        return self.rows.sum(lambda b: work(b._replace(weight=b.weighted(factor(b)))), min_rows, width)


def add_sums(left: Sums, right: Sums) -> Sums:
    """The empty tuple is the sum over no rows."""
    if not (left and right):
        return left or right
    return tuple(map(add, left, right))  # type: ignore[return-value]


def class_totals(rows: Rows, n_classes: int) -> tuple[Floats, Floats]:
    """Per class: how many rows carry weight, and their total weight."""

    def count(block: Block) -> tuple[Any, Any]:
        weights = np.bincount(block.y, block.weight, n_classes)
        if block.weight is None:
            return weights, weights
        return np.bincount(block.y, block.weight > 0, n_classes), weights

    counts, weights = rows.sum(count, min_rows=200_000, width=1)
    return counts.astype(np.float64), weights.astype(np.float64)


def balancing_factors(totals: Floats) -> Floats:
    """Per class, the factor that gives each an equal share of the same total weight."""
    return np.asarray(totals.mean() / np.where(totals > 0, totals, 1.0))


def gather(rows: Rows, choose: Callable[[Block], Ints]) -> Block:
    """The rows that `choose` picks from each block, as one block in memory."""
    (parts,) = rows.sum(lambda block: ([block.take(choose(block)).arrays()],), min_rows=30_000, width=1)
    if len(parts) == 1:
        return Block(**parts[0])
    joined: dict[str, Any] = {
        k: Sparse.joined([p[k] for p in parts])
        if k == "sparse"
        else np.concatenate([p[k] for p in parts], _ROW_AXIS.get(k, 0))
        for k in parts[0]
    }
    return Block(**joined)
