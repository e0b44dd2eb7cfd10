"""Neighbouring columns of levels, taken together as one column of their combinations.

Looking up or adding up a column costs about the same for two levels as for hundreds. So the rows are gone through
once for a whole group, and each column's share is worked out from the group's small table.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from logitd.core.arrays import Floats, Ints

_MOST_CELLS = 512
_MOST_COLUMNS = 16  # Only columns of a single level reach this, and NumPy's arrays have few dimensions.


class LevelGroup(NamedTuple):
    """A cell is one combination of the columns' levels."""

    first_column: int  # among a block's codes
    sizes: tuple[int, ...]  # each column's number of levels
    terms: slice
    n_cells: int

    def cells(self, codes: Ints) -> Ints:
        """Each row's, from all of a block's codes."""
        cells: Ints = codes[self.first_column]
        for column, size in enumerate(self.sizes[1:], self.first_column + 1):
            cells = cells * size
            cells += codes[column]
        return cells.astype(np.intp, copy=False)

    def effects(self, theta: Floats) -> Floats:
        """(outputs, cells), from all the coefficients."""
        own = theta[:, self.terms]
        return own if len(self.sizes) == 1 else own.dot(_marks(self.sizes).T)

    def by_term(self, by_cell: Floats) -> Floats:
        """Sums for each level, from sums for each cell on the last axis."""
        return by_cell if len(self.sizes) == 1 else by_cell.dot(_marks(self.sizes))

    def summed(self, cells: Ints, values: Floats) -> Floats:
        """Each row of `values`, added up by level."""
        sums = np.empty((len(values), self.n_cells))
        for into, row in zip(sums, values, strict=True):
            into[:] = _by_cell(cells, row, self.n_cells)
        return self.by_term(sums)

    def crossed(self, cells: Ints, other: "LevelGroup", other_cells: Ints, weight: Floats) -> Floats:
        """(terms, the other's terms): the weight of the rows that have both."""
        pairs = cells * other.n_cells
        pairs += other_cells
        table = _by_cell(pairs, weight, self.n_cells * other.n_cells).reshape(self.n_cells, other.n_cells)
        return self.by_term(other.by_term(table).T).T

    def add_own_gram(self, gram: Floats, cells: Ints, weight: Floats) -> None:
        """Fills in the products of its terms with each other, and with the intercept."""
        totals = _by_cell(cells, weight, self.n_cells)
        gram[0, self.terms] = gram[self.terms, 0] = self.by_term(totals)
        if len(self.sizes) == 1:
            np.fill_diagonal(gram[self.terms, self.terms], totals)
        else:
            gram[self.terms, self.terms] = self.by_term(_marks(self.sizes).T * totals)


def level_groups(n_levels: tuple[int, ...], first_term: int, most_cells: float) -> tuple[LevelGroup, ...]:
    """No group has over `most_cells` cells, but for a column that has so many levels by itself."""
    power_of_two = 2 ** int(most_cells).bit_length() // 2  # so that blocks of like length share their groups
    return _groups(n_levels, first_term, min(power_of_two, _MOST_CELLS))


@lru_cache(maxsize=64)
def _groups(n_levels: tuple[int, ...], first_term: int, most_cells: int) -> tuple[LevelGroup, ...]:
    groups, column, term = [], 0, first_term
    for sizes in _runs(n_levels, most_cells):
        groups.append(LevelGroup(column, sizes, slice(term, term + sum(sizes)), math.prod(sizes)))
        column, term = column + len(sizes), term + sum(sizes)
    return tuple(groups)


def _runs(n_levels: tuple[int, ...], most_cells: int) -> Iterator[tuple[int, ...]]:
    run: tuple[int, ...] = ()
    for size in n_levels:
        if run and (math.prod(run) * size > most_cells or len(run) == _MOST_COLUMNS):
            yield run
            run = ()
        run += (size,)
    if run:
        yield run


def _by_cell(cells: Ints, values: Floats, n_cells: int) -> Floats:
    """As `bincount`, which first takes a pass to find the highest cell."""
    sums = np.zeros(n_cells)
    np.add.at(sums, cells, values)
    return sums


@lru_cache(maxsize=256)
def _marks(sizes: tuple[int, ...]) -> Floats:
    """(cells, terms): 1 where a cell has that level. It must not be written to."""
    levels = np.unravel_index(np.arange(math.prod(sizes)), sizes)
    return np.hstack([np.eye(size)[each] for size, each in zip(sizes, levels, strict=True)])
