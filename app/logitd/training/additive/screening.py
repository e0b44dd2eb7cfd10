"""What a lookup would add to a model, judged from the model's residuals without a fit."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.priors import LevelPrior, Prior, SmoothPrior, best_gain
from logitd.features.lookup import Lookup
from logitd.training.additive.axes import SampledAxis, curve_basis, pair_basis

_TERMS_PER_GAIN = 1000  # so that a slight gain does not make a model thousands of terms longer


class Proposal(NamedTuple):
    gain: float  # in log marginal likelihood
    axes: tuple[SampledAxis, ...]
    prior: Callable[[slice, int], Prior]  # given its terms and the number of outputs
    keys: Ints | None = None  # as in `Lookup`

    def lookup(self) -> Lookup:
        keys = None if self.keys is None else self.keys.tolist()
        return Lookup(axes=[sampled.axis for sampled in self.axes], keys=keys)


@dataclass(frozen=True)
class Residuals:
    """The loss's first and second derivatives by the scores, (outputs, rows), in units of independent rows."""

    slopes: Floats
    curvatures: Floats

    def curve(self, fine: SampledAxis, coarse: SampledAxis) -> Proposal:
        """A gentle bend shows on the coarse bins, and a sharp one on the fine."""
        slopes, curvatures = self._by_cell(coarse.positions, coarse.axis.size)
        gentle, _ = best_gain((slopes @ coarse.shapes) ** 2, curvatures @ coarse.shapes**2)

        def prior(terms: slice, n_outputs: int) -> Prior:
            return SmoothPrior(*curve_basis(fine), terms, n_outputs)

        return Proposal(max(gentle, self.independent(fine).gain), (fine,), prior)

    def pair(self, first: SampledAxis, second: SampledAxis) -> Proposal:
        shape = len(self.slopes), first.axis.size, second.axis.size
        sums = self._by_cell(first.positions * shape[2] + second.positions, shape[1] * shape[2])
        slopes, curvatures = (each.reshape(shape) for each in sums)
        gain, variance = best_gain(
            (first.shapes.T @ slopes @ second.shapes) ** 2, first.shapes.T**2 @ curvatures @ second.shapes**2
        )

        def prior(terms: slice, n_outputs: int) -> Prior:
            # A cell with no rows adds nothing. Its neighbours could lead it anywhere.
            basis = pair_basis(first, second) * curvatures.any(axis=0).reshape(-1, 1)
            return SmoothPrior(
                basis, np.zeros(basis.shape[1], np.intp), np.array([variance]), terms, n_outputs
            )

        return Proposal(gain, (first, second), prior)

    def independent(self, *axes: SampledAxis) -> Proposal:
        """An effect for each position of one axis, or for each pair of positions that the rows have."""
        keys, cells, size = None, axes[0].positions.astype(np.intp), axes[0].axis.size
        if len(axes) == 2:
            keys, cells = np.unique(cells * axes[1].axis.size + axes[1].positions, return_inverse=True)
            size = len(keys)
        slopes, curvatures = self._by_cell(cells, size)
        # Only rows that agree with each other show an effect, so each row's own square is replaced by its mean.
        squares = slopes**2 - _sums(cells, self.slopes**2, size) + curvatures
        is_shared = np.bincount(cells, minlength=size) > 1
        gain, variance = best_gain(squares[:, is_shared], curvatures[:, is_shared])
        gain -= size / _TERMS_PER_GAIN
        return Proposal(gain, axes, partial(LevelPrior, variance), keys)

    def strongest_products(
        self, axes: list[SampledAxis], count: int
    ) -> list[tuple[SampledAxis, SampledAxis]]:
        """The pairs whose first shapes, multiplied, best match the residuals. Two matrix products try them all."""
        axes = [sampled for sampled in axes if sampled.shapes.size]
        if len(axes) < 2:
            return []
        columns = np.array(
            [sampled.shapes[:, 0].astype(np.float32).take(sampled.positions) for sampled in axes]
        )
        squares, scores = columns**2, np.zeros((len(axes), len(axes)))
        for slopes, curvatures in zip(
            self.slopes.astype(np.float32), self.curvatures.astype(np.float32), strict=True
        ):
            scores += (columns * slopes @ columns.T) ** 2 / (squares * curvatures @ squares.T + 1)
        first, second = np.triu_indices(len(axes), 1)
        return [
            (axes[first[best]], axes[second[best]]) for best in np.argsort(-scores[first, second])[:count]
        ]

    def times(self, weight: float | Mask) -> "Residuals":
        is_same = isinstance(weight, float) and weight == 1
        return self if is_same else Residuals(self.slopes * weight, self.curvatures * weight)

    def _by_cell(self, cells: Ints, size: int) -> tuple[Floats, Floats]:
        cells = cells.astype(np.intp, copy=False)
        return _sums(cells, self.slopes, size), _sums(cells, self.curvatures, size)


def _sums(cells: Ints, values: Floats, size: int) -> Floats:
    return np.array([np.bincount(cells, row, size) for row in values])
