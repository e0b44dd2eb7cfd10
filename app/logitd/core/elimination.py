"""Taking the widest column of levels out of a Hessian, so that a smaller matrix is left to factorise or invert.

No row has two levels of one column, so their part of the Hessian is diagonal.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from logitd.core.arrays import Floats, Ints


def is_diagonal_at(matrix: Floats, levels: Ints) -> bool:
    """`levels` are consecutive. A scorecard's steps and Firth's penalty tie a column's levels together."""
    span = slice(levels[0], levels[-1] + 1)
    return bool(np.count_nonzero(matrix[span, span]) == np.count_nonzero(matrix.diagonal()[span]))


class Elimination(NamedTuple):
    levels: Ints
    rest: Ints
    diagonal: Floats  # of the levels
    shares: Floats  # (rest, levels)
    schur: Floats  # the Schur complement, which is what remains of the rest's own part

    @classmethod
    def of(cls, matrix: Floats, levels: Ints, held: Ints | None = None) -> Self:
        """The coefficients at `held` take no part, and come out as zeros."""
        is_rest = np.ones(len(matrix), bool)
        is_rest[levels] = False
        if held is not None:
            is_rest[held] = False
        rest, diagonal = np.flatnonzero(is_rest), matrix.diagonal()[levels]
        if not (diagonal > 0).all():
            raise np.linalg.LinAlgError
        rows = matrix[rest]
        mixed = rows.take(levels, axis=1)
        shares = mixed / diagonal
        return cls(levels, rest, diagonal, shares, rows.take(rest, axis=1) - shares @ mixed.T)

    def solve(self, solve_schur: Callable[[Floats], Floats], b: Floats) -> Floats:
        x = np.zeros_like(b)
        x[self.rest] = solve_schur(b[self.rest] - self.shares @ b[self.levels])
        x[self.levels] = b[self.levels] / self.diagonal - x[self.rest] @ self.shares
        return x
