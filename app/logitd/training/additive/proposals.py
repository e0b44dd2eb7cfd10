"""Which lookups to try, given a model's residuals: first those of one feature, and then pairs."""

import math
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np

from logitd.common.pools import in_parallel
from logitd.core.arrays import Floats
from logitd.features.encoding import Encoding
from logitd.features.inputs import Inputs
from logitd.training.additive.axes import NumberColumn, SampledAxis, commonest_levels
from logitd.training.additive.screening import Proposal, Residuals

_MOST_BINS, _MOST_GRID = 128, 20  # positions of a curve, and of each axis of a pair
_MOST_PAIRS = 30
_PAIRED_AXES, _CROSSED_AXES = 16, 10  # all pairs of so many of the strongest axes are tried
_PAIR_GAIN = 2.5  # the least, in log marginal likelihood. Among many pairs, some gain less by chance


class _Found(NamedTuple):
    """What one feature offers."""

    proposals: list[Proposal]
    paired: list[SampledAxis]  # axes with few positions
    crossed: list[SampledAxis]  # axes with many positions, which act as codes
    whole_numbers: list[SampledAxis]  # to try again once the curves are fitted


class Proposer:
    def __init__(self, plain: Encoding, inputs: Inputs, n_outputs: int, design_effects: Floats) -> None:
        self._design_effects = design_effects
        self._plain, self._inputs, n_rows = plain, inputs, len(inputs.values) / n_outputs
        self._n_bins = int(np.clip(0.7 * n_rows**0.5, 4, _MOST_BINS))
        self._n_grid = int(np.clip(1.3 * n_rows**0.25, 4, _MOST_GRID))

    def singles(self, residuals: Residuals) -> list[Proposal]:
        """Curves, effects per value, and dates' cycles."""
        n_numeric = len(self._plain.numeric)
        found = [
            *in_parallel(lambda slot: self._of_numbers(slot, residuals), range(n_numeric)),
            *map(self._of_levels, range(len(self._plain.categorical))),
        ]
        proposals, self._paired, self._crossed, self._whole_numbers = (
            list(chain(*lists)) for lists in zip(*found, strict=True)
        )
        least = math.log(max(n_numeric, 22) / 8)  # 1, or more where there are many columns to gain by chance
        return [proposal for proposal in proposals if proposal.gain > least]

    def pairs(self, residuals: Residuals, strengths: Floats) -> list[Proposal]:
        """After `singles`. `strengths` are by feature."""

        def strongest(axes: list[SampledAxis], most: int) -> list[SampledAxis]:
            chosen = set(sorted(axes, key=lambda sampled: -strengths[sampled.axis.feature])[:most])
            return [sampled for sampled in axes if sampled in chosen]

        def seen_by(*axes: SampledAxis) -> Residuals:
            """A pair varies within groups if either of its features does."""
            return residuals.times(1 / min(self._design_effects[each.axis.feature] for each in axes))

        paired = list(combinations(strongest(self._paired, _PAIRED_AXES), 2))
        crossed = list(combinations(strongest(self._crossed, _CROSSED_AXES), 2))
        pairs = [
            *in_parallel(lambda pair: seen_by(*pair).pair(*pair), paired),
            *in_parallel(lambda pair: seen_by(*pair).independent(*pair), crossed),
        ]
        if len(self._paired) > _PAIRED_AXES:  # Two features may matter only together.
            axes = strongest(self._paired, _PAIRED_AXES**2)
            others = (
                seen_by(*pair).pair(*pair)
                for pair in residuals.strongest_products(axes, 8)
                if pair not in paired
            )
            pairs += [proposal for proposal in others if proposal.gain > math.log(len(axes) ** 2 / 8)]
        best = sorted(pairs, key=lambda proposal: -proposal.gain)[:_MOST_PAIRS]
        proposals = (*(seen_by(each).independent(each) for each in self._whole_numbers), *best)
        return [proposal for proposal in proposals if proposal.gain > _PAIR_GAIN]

    def _of_numbers(self, slot: int, residuals: Residuals) -> _Found:
        index, feature = self._plain.numeric_indexes[slot], self._plain.numeric[slot]
        values, found = self._inputs.values[:, slot], _Found([], [], [], [])
        column = NumberColumn(index, values.clip(*feature.clip) if feature.clip else values, feature.has_gaps)
        if not column.varies:
            return found
        residuals = residuals.times(1 / self._design_effects[index])
        coarse, cycles = column.bins(self._n_grid), column.cycles() if feature.takes == "dates" else []
        found.paired.extend([coarse, *cycles])
        if len(column.distinct) > 2:
            found.proposals.append(residuals.curve(column.bins(self._n_bins), coarse))
        found.proposals.extend(map(residuals.independent, cycles))
        if feature.takes == "numbers" and not feature.clip and (whole := column.whole_numbers()):
            # A common value has a bin to itself, so only the others show whether their order matters.
            rest = residuals.times(whole.shares.take(whole.positions) < 1 / self._n_bins)
            is_code = rest.independent(whole).gain > max(_PAIR_GAIN, rest.independent(coarse).gain)
            if is_code:
                found.proposals.append(residuals.independent(whole))
            else:
                found.whole_numbers.append(whole)
            if whole.axis.size > self._n_grid and (is_code or whole.axis.size < len(values) / 20):
                found.crossed.append(whole)
        return found

    def _of_levels(self, slot: int) -> _Found:
        index, n_levels = self._plain.categorical_indexes[slot], len(self._plain.categorical[slot].levels)
        codes, found = self._inputs.codes[slot], _Found([], [], [], [])
        if n_levels > 1:
            found.paired.append(commonest_levels(index, codes, n_levels, self._n_grid))
        if n_levels > self._n_grid:
            found.crossed.append(commonest_levels(index, codes, n_levels, n_levels))
        return found
