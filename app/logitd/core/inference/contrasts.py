"""Linear combinations of the coefficients, such as a feature's effect at some of its values."""

from typing import NamedTuple

import numpy as np

from logitd.core.arrays import Floats, Ints


class LevelContrast(NamedTuple):
    """For each point, one of a column's levels less the average of them all."""

    span: slice
    codes: Ints
    shares: Floats


class Contrast(NamedTuple):
    terms: Ints  # dense ones
    weights: Floats  # (points, terms), in the columns' original units
    levels: list[LevelContrast]

    def of(self, theta: Floats) -> Floats:
        """(outputs, points)"""
        values = theta[:, self.terms] @ self.weights.T
        for span, codes, shares in self.levels:
            values += theta[:, span][:, codes] - (theta[:, span] @ shares)[:, None]
        return values

    def matrix(self, n_terms: int) -> Floats:
        """(points, all terms)"""
        matrix = np.zeros((len(self.weights), n_terms))
        matrix[:, self.terms] = self.weights
        for span, codes, shares in self.levels:
            matrix[:, span] = (codes[:, None] == np.arange(len(shares))) - shares
        return matrix
