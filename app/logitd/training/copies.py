"""Rows that have the same text. They must stay on one side of a split, or the test would reward memorising."""

from collections.abc import Sequence

import numpy as np

from logitd.core.arrays import Floats, Hashes, Ints

_STOCK_SHARE, _STOCK_ROWS = 0.1, 30  # a text on more rows is a stock answer, which new rows will have too
_MOST_LINKS = 20
_ODD = np.uint64(0x9E3779B97F4A7C15)  # a multiplier that mixes the bits of a hash


def copy_groups(columns: Sequence[Hashes]) -> Ints | None:
    """Each row's group, named by its first row, or None if no row has a copy. A key of 0 is that of no text.

    Rows are linked by any of their texts, unless that would chain too many together. Then the most varied one decides.
    """
    by_column, rows = [_first_rows(keys) for keys in columns], np.arange(len(columns[0]))
    groups = by_column[0]
    for _ in range(_MOST_LINKS if len(columns) > 1 else 0):
        before = groups
        for firsts in by_column:
            lowest = groups.copy()
            np.minimum.at(lowest, firsts, groups)
            groups = lowest[firsts]
        if (groups == before).all():
            break
    if len(columns) > 1 and ((groups != before).any() or np.bincount(groups).max() > _most_rows(len(rows))):
        groups = _most_varied(by_column)
    return None if (groups == rows).all() else groups


def copy_draws(columns: Sequence[Hashes], first_row: int, seed: int) -> Floats:
    """For shards, which cannot share groups: a number from 0 to 1 for each row, which its copies also get."""
    keys = max(map(_without_stock, columns), key=lambda keys: len(np.unique(keys)))
    mixed = np.where(keys == 0, np.arange(first_row, first_row + len(keys), dtype=np.uint64), keys)
    for _ in range(2):
        mixed = (mixed ^ (mixed >> 32) ^ np.uint64(seed)) * _ODD
    return np.asarray((mixed >> 11) / 2.0**53)


def _most_varied(by_column: list[Ints]) -> Ints:
    return max(by_column, key=lambda firsts: np.count_nonzero(np.bincount(firsts)))


def _first_rows(keys: Hashes) -> Ints:
    _, firsts, which = np.unique(keys := _without_stock(keys), return_index=True, return_inverse=True)
    return np.where(keys == 0, np.arange(len(keys)), firsts[which])


def _without_stock(keys: Hashes) -> Hashes:
    distinct, counts = np.unique(keys, return_counts=True)
    return np.where(np.isin(keys, distinct[counts > _most_rows(len(keys))]), np.uint64(0), keys)


def _most_rows(n_rows: int) -> float:
    return max(_STOCK_ROWS, _STOCK_SHARE * n_rows)
