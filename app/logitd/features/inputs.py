"""Rows as a model takes them, wherever they came from."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from logitd.common.errors import Notice
from logitd.core.arrays import Floats, Ints
from logitd.core.data.sparse import Sparse

LARGEST_NUMBER = 1e100  # products and sums of squares of such numbers still fit a float64


class Inputs(NamedTuple):
    """Each feature has a slot: a column of `values` if it holds numbers, a row of `codes`, or columns of `sparse`."""

    values: Floats  # (rows, numeric features and then the sparse features' gauges), NaN where missing
    codes: Ints  # (categorical features, rows)
    notices: list[Notice]
    sparse: Sparse | None = None

    def take(self, rows: slice | Ints) -> "Inputs":
        return Inputs(
            self.values[rows], self.codes[:, rows], [], None if self.sparse is None else self.sparse[rows]
        )


def in_blocks(inputs: Inputs, n_rows: int) -> Iterator[tuple[slice, Inputs]]:
    """Runs of up to `n_rows` rows, each with its place in `inputs`."""
    for start in range(0, len(inputs.values), n_rows):
        rows = slice(start, start + n_rows)
        yield rows, inputs.take(rows)


class Examples(NamedTuple):
    """Inputs with their classes and weights."""

    inputs: Inputs
    y: Ints
    weight: Floats | None

    def take(self, rows: slice | Ints) -> "Examples":
        return Examples(
            self.inputs.take(rows), self.y[rows], None if self.weight is None else self.weight[rows]
        )

    def blocks(self, n_rows: int) -> Iterator["Examples"]:
        return (self.take(slice(start, start + n_rows)) for start in range(0, len(self.y), n_rows))

    @classmethod
    def joined(cls, runs: Sequence["Examples"]) -> "Examples":
        inputs, ys, weights = zip(*runs, strict=True)
        values, codes, _, sparse = zip(*inputs, strict=True)
        entries = None if sparse[0] is None else Sparse.joined(sparse)
        whole = Inputs(np.concatenate(values), np.concatenate(codes, axis=1), [], entries)
        return cls(whole, np.concatenate(ys), None if weights[0] is None else np.concatenate(weights))
