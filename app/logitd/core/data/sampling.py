"""Samples, splits and folds, derived from a seed and each row's position.

Nothing is shuffled globally, so a block can decide about its own rows alone.
"""

import hashlib
from typing import NamedTuple

import numpy as np

from logitd.common.pools import in_parallel
from logitd.core.arrays import Floats, Ints
from logitd.core.data.rows import Block, MemoryRows, Rows, gather

_PLACED_ROWS = 2**16  # of a class at once, which then stay in cache


def _keys(key: str) -> list[int]:
    digest = hashlib.blake2b(key.encode(), digest_size=32).digest()
    return np.frombuffer(digest, "<u4").tolist()  # type: ignore[no-any-return]


def _scramble(values: Ints, bits: int, keys: list[int]) -> Ints:
    """A keyed bijection of the numbers below 2**bits."""
    values = values.astype(np.uint32)
    for multiplier, offset in zip(keys[::2], keys[1::2], strict=True):
        values *= multiplier | 1
        values += offset
        values &= 2**bits - 1
        values ^= values >> (bits + 1) // 2
    return values


def permute(ranks: Ints, size: int, key: str) -> Ints:
    """Where each of `ranks` lands in the keyed permutation of range(size)."""
    bits, keys = max(6, (size - 1).bit_length()), _keys(key)
    places = _scramble(ranks, bits, keys)
    # Cycle walking: what lands outside the range goes round again.
    outside = np.flatnonzero(places >= size)
    while outside.size:
        places[outside] = _scramble(places[outside], bits, keys)
        outside = outside[places[outside] >= size]
    return places.astype(np.int64)


class ShardPosition(NamedTuple):
    """Per class: how many of its rows come before a shard, and how many there are in all shards."""

    before: Ints
    totals: Ints

    @classmethod
    def of_each(cls, counts: Ints) -> list["ShardPosition"]:
        """From the counts of (shards, classes)."""
        return [cls(before, counts.sum(axis=0)) for before in counts.cumsum(axis=0) - counts]


def places_in_class(y: Ints, key: str, position: ShardPosition | None = None) -> Ints:
    """Each row's place in a keyed random order of its own class."""
    n_classes, places = int(y.max(initial=0)) + 1, np.empty(len(y), np.int64)
    size = _PLACED_ROWS * n_classes
    blocks = [slice(start, start + size) for start in range(0, max(len(y), 1), size)]
    counts = np.array([np.bincount(y[block], minlength=n_classes) for block in blocks])
    earlier, totals = position or (np.zeros(n_classes, np.int64), counts.sum(axis=0))
    before = earlier[:n_classes] + counts.cumsum(axis=0) - counts

    def place(index: int) -> None:
        for label in np.flatnonzero(counts[index]):
            members = np.flatnonzero(y[blocks[index]] == label)
            ranks = before[index, label] + np.arange(len(members))
            places[blocks[index]][members] = permute(ranks, int(totals[label]), key)

    list(in_parallel(place, range(len(blocks))))
    return places


def stratified_folds(y: Ints, n_folds: int, seed: int, position: ShardPosition | None = None) -> Ints:
    totals = position.totals if position else np.bincount(y)
    # Each class starts at the fold where the last one stopped, which evens out the folds.
    return (places_in_class(y, f"fold/{seed}", position) + (np.cumsum(totals) - totals)[y]) % n_folds


class Sampler:
    """Chooses about `size` rows by their positions alone. Rare classes get more than their share."""

    def __init__(self, n_rows: int, counts: Floats, size: int) -> None:
        quota = np.maximum(size * counts / counts.sum(), size / (4 * len(counts)))
        rates = np.minimum(1.0, quota / np.maximum(counts, 1))
        self._counts, self._cutoffs = counts, (rates * (2**32 - 1)).astype(np.uint32)
        self._keys = _keys(f"sample/{n_rows}")[:4]

    def choose(self, y: Ints, weight: Floats | None, start: int) -> Ints:
        """Among consecutive rows, of which the first is at the position `start`."""
        draws = _scramble(np.arange(start, start + len(y), dtype=np.uint32), 32, self._keys)
        chosen = draws <= self._cutoffs.take(y)
        return np.flatnonzero(chosen if weight is None else chosen & (weight > 0))

    def weights(self, y: Ints, weight: Floats | None) -> Floats:
        """For all the chosen rows. Matching each class's count removes the noise of how many were drawn."""
        factors: Floats = (self._counts / np.maximum(np.bincount(y, minlength=len(self._counts)), 1))[y]
        return factors if weight is None else factors * weight


def draw_sample(rows: Rows, counts: Floats, size: int) -> MemoryRows:
    """About `size` rows, weighted to stand for all."""
    sampler = Sampler(rows.n_rows, counts, size)
    sample = gather(rows, lambda block: sampler.choose(block.y, block.weight, block.start))
    return MemoryRows(sample._replace(weight=sampler.weights(sample.y, sample.weight)))


def evenly_spaced(rows: Rows, size: int) -> MemoryRows:
    """About `size` rows. This is quick, but it is not a fair sample."""
    step = max(1, rows.n_rows // size)
    if step == 1 and isinstance(rows, MemoryRows) and rows.block.weight is None:
        return rows

    def choose(block: Block) -> Ints:
        if block.weight is None:
            return np.arange(0, len(block.y), step)
        return np.flatnonzero(block.weight)[::step]

    return MemoryRows(gather(rows, choose))
