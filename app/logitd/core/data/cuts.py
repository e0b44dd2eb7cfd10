"""The design of an ordinal model. One row of coefficients gives a score for each cut: x'theta less that cut.

The cuts and the intercept can stand in for each other. A solver fits the intercept, as for any other model, and
holds the first cut at zero. In original units the cuts have taken the intercept's place.
"""

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.data.centring import Centring
from logitd.core.data.design import Design, Layout, Scaling
from logitd.core.data.rows import Block


class CutDesign(Design):
    def __init__(
        self, layout: Layout, scaling: Scaling, sparse_length: float, centring: Centring | None
    ) -> None:
        super().__init__(layout, scaling, sparse_length, centring)
        self._plain = Design(layout, scaling, sparse_length, centring)

    def without_cuts(self) -> Design:
        return self._plain

    def to_original_units(self, theta: Floats) -> Floats:
        theta = super().to_original_units(theta)
        self.add_to_intercepts(theta, theta[..., :1])
        theta[..., 0] = 0.0
        return theta

    def from_original_units(self, theta: Floats) -> Floats:
        theta, first_cut = super().from_original_units(theta), theta[..., self.cuts][..., :1]
        theta[..., :1] -= first_cut
        theta[..., self.cuts] -= first_cut
        return theta

    def add_to_intercepts(self, theta: Floats, shifts: Floats | float) -> None:
        theta[..., self.cuts] -= shifts

    def forward(self, block: Block, theta: Floats) -> Floats:
        scores = self._plain.forward(block, theta)[:, None] - theta[:, self.cuts, None]
        return scores.reshape(len(theta) * self.n_cuts, -1)

    def backward(self, block: Block, values: Floats) -> Floats:
        by_cut = values.reshape(len(values) // self.n_cuts, self.n_cuts, -1)
        sums = self._plain.backward(block, by_cut.sum(axis=1))
        sums[:, self.cuts] = -by_cut.sum(axis=2)
        return sums

    def gram_diagonal(self, block: Block, weights: Floats) -> Floats:
        sums = self._plain.gram_diagonal(block, weights.sum(axis=0, keepdims=True))
        sums[:, self.cuts] = weights.sum(axis=1)
        return sums

    def gram(self, block: Block, weights: Floats, dtype: type = np.float64) -> Floats:
        """One matrix. `weights` has a row for each score, and then for each difference of neighbouring scores."""
        of_scores, of_gaps = np.split(weights, [self.n_cuts])
        grams = self._plain.gram(block, np.maximum(of_scores.sum(axis=0, keepdims=True), 0.0), dtype)
        others, differences = slice(0, self.cuts.start), np.diff(np.eye(self.n_cuts), axis=0)
        grams[0, self.cuts, others] = -self._plain.backward(block, of_scores)[:, others]
        grams[0, others, self.cuts] = grams[0, self.cuts, others].T
        coupling = (differences.T * of_gaps.sum(axis=1)) @ differences
        grams[0, self.cuts, self.cuts] = np.diag(of_scores.sum(axis=1)) + coupling
        return grams


def design_for(
    layout: Layout, scaling: Scaling, sparse_length: float = 0.0, centring: Centring | None = None
) -> Design:
    return (CutDesign if layout.n_cuts else Design)(layout, scaling, sparse_length, centring)
