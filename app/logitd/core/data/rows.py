"""The seam between the mathematics and wherever the rows live.

A solver never sees a matrix. It sees `Rows`, which can sum a function over blocks.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.core.data.threads import in_parallel

Sums = TypeVar("Sums", bound=tuple[Any, ...])

BLOCK_BYTES = 2**22  # stays in cache between the forward and the backward product
_MOST_BLOCK_BYTES = 2**25  # of the arrays that work on a block makes, whatever `min_rows` asks
_WORK_ARRAYS = 4  # about how many arrays the size of its scores such work holds at once
LANES = 16  # runs of blocks; fixed, so that the order of additions does not depend on the cores


class Block(NamedTuple):
    dense: Floats  # (rows, dense terms)
    codes: Ints  # (level columns, rows)
    y: Ints  # class indexes
    weight: Floats | None = None
    fold: Ints | None = None
    start: int = 0  # position of the first row among all rows

    def take(self, index: slice | Ints, start: int = 0) -> "Block":
        return Block(
            self.dense[index],
            self.codes[:, index],
            self.y[index],
            None if self.weight is None else self.weight[index],
            None if self.fold is None else self.fold[index],
            start,
        )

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

    def scaled(self, factor: Callable[[Block], Floats]) -> "Rows":
        """The same rows, not copied, with their weights multiplied by `factor(block)`."""


@dataclass(frozen=True)
class MemoryRows:
    block: Block
    factors: tuple[Callable[[Block], Floats], ...] = ()

    @property
    def n_rows(self) -> int:
        return len(self.block.y)

    def sum(self, work: Callable[[Block], Sums], min_rows: int = 1, width: int | None = None) -> Sums:
        if width is None:
            n_classes = int(self.block.y.max(initial=0)) + 1
            width = n_classes if n_classes > 2 else 1
        work_bytes = 8 * _WORK_ARRAYS * width
        row_bytes = 8 * (self.block.dense.shape[1] + len(self.block.codes)) + work_bytes
        n_blocks = self.n_rows // max(
            1, BLOCK_BYTES // row_bytes, min(min_rows, _MOST_BLOCK_BYTES // work_bytes)
        )
        if n_blocks < 2:
            return work(self._weigh(self.block))
        n_lanes = min(LANES, n_blocks - n_blocks % 2)
        per_lane = n_blocks // n_lanes
        edges = [self.n_rows * i // (n_lanes * per_lane) for i in range(n_lanes * per_lane + 1)]

        def run(lane: int) -> Sums:
            numbers = range(lane * per_lane, (lane + 1) * per_lane)
            blocks = (
                self.block.take(slice(edges[i], edges[i + 1]), self.block.start + edges[i]) for i in numbers
            )
            return reduce(add_sums, (work(self._weigh(block)) for block in blocks))

        return reduce(add_sums, in_parallel(run, range(n_lanes)))

    def scaled(self, factor: Callable[[Block], Floats]) -> "MemoryRows":
        return replace(self, factors=(*self.factors, factor))

    def _weigh(self, block: Block) -> Block:
        for factor in self.factors:
            block = block._replace(weight=block.weighted(factor(block)))
        return block


def add_sums(left: Sums, right: Sums) -> Sums:
    """The empty tuple is the sum over no rows."""
    return tuple(map(add, left, right)) if left and right else left or right  # type: ignore[return-value]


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
    (parts,) = rows.sum(lambda block: ([block.take(choose(block))],), min_rows=30_000, width=1)
    if len(parts) == 1:
        return parts[0]
    return Block(
        np.concatenate([part.dense for part in parts]),
        np.concatenate([part.codes for part in parts], axis=1),
        np.concatenate([part.y for part in parts]),
        None if parts[0].weight is None else np.concatenate([part.weight for part in parts]),
    )
