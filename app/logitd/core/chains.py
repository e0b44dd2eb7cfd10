"""Level columns whose effects must rise in a given order.

The solver works on the step from each level to the next, so that the order is a bound of zero on every step.
A step has the place of the level that it leads to. The first level's place holds a shift of them all, which
is left to the intercept.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.data.design import Design
from logitd.core.data.rows import Block
from logitd.core.failures import Separation

_ENDLESS = 15.0  # log-odds; only a step that would grow for ever gets this far


class Chain(NamedTuple):
    order: Ints  # all of a column's levels, from the lowest effect to the highest
    shares: Floats  # by level. Effects average zero under them
    spreads: Floats  # by level: the unit in which the penalty measures the step that leads to it
    centres: Floats | float = 0.0  # by level: the size toward which the L2 penalty draws that step
    is_bounded: bool = True  # if not, the order only says which levels the penalty ties together


class ChainedDesign(Design):
    """A design with a chain for each level column. Original units are the levels' own effects."""

    def __init__(self, design: Design, chains: Sequence[Chain]) -> None:
        vars(self).update(vars(design))
        self._basis, self._inverse = np.eye(self.n_terms), np.eye(self.n_terms)  # effects = steps @ basis
        self.is_bounded: Mask = np.zeros(self.n_terms, bool)
        self.centres = np.zeros(self.n_terms)
        for span, (order, shares, _, centres, is_bounded) in zip(self.spans, chains, strict=True):
            ranks = np.argsort(order)
            steps = 1.0 * (ranks >= ranks[:, None])
            steps[order[1:]] -= (steps[order[1:]] @ shares)[:, None]
            self._basis[span, span], self._inverse[span, span] = steps, np.linalg.inv(steps)
            self.is_bounded[span], self.centres[span] = is_bounded, centres

    def to_original_units(self, theta: Floats) -> Floats:
        return super().to_original_units(theta @ self._basis)

    def from_original_units(self, theta: Floats) -> Floats:
        return super().from_original_units(theta) @ self._inverse

    def forward(self, block: Block, theta: Floats) -> Floats:
        return super().forward(block, theta @ self._basis)

    def backward(self, block: Block, values: Floats) -> Floats:
        return super().backward(block, values) @ self._basis.T

    def gram(self, block: Block, weights: Floats, dtype: type = np.float64) -> Floats:
        return self._basis @ super().gram(block, weights, dtype) @ self._basis.T

    def gram_diagonal(self, block: Block, weights: Floats) -> Floats:
        return self.gram(block, weights).diagonal(axis1=1, axis2=2)


def require_finite_steps(steps: Floats) -> None:
    """For a fit without a penalty. `steps` are by term."""
    if len(endless := 1 + np.flatnonzero(np.abs(steps[1:]) > _ENDLESS)):
        raise Separation(endless.tolist())
