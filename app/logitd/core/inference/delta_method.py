"""The variance of a function of the coefficients, from its gradient and their covariance."""

from typing import NamedTuple

import numpy as np

from logitd.core.arrays import Floats, Mask


class Covariance(NamedTuple):
    """Of coefficients, flattened.

    Beside a column that is far from zero, such as a Unix time, the matrix's entries cancel in a score's variance and
    leave only rounding. So there it comes with a root, whose sums lose half as many digits.
    """

    matrix: Floats
    root: Floats | None = None  # The matrix is root @ root.T.

    def among(self, is_kept: Mask) -> "Covariance":
        if is_kept.all():
            return self
        root = None if self.root is None else self.root[is_kept]
        return Covariance(self.matrix[np.ix_(is_kept, is_kept)], root)

    def variances(self, gradients: Floats) -> Floats:
        """Of the functions that have these gradients, on the last axis."""
        if self.root is None:
            return np.asarray(np.vecdot(gradients @ self.matrix, gradients))
        return np.asarray(np.square(gradients @ self.root).sum(axis=-1))
