"""From input columns to the terms that carry coefficients.

Terms are in the solver's order: the intercept; the dense terms (values, gap indicators, ramps,
products); then each categorical feature's levels. A dense term whose input is unknown takes its
training mean, which gives the row that term's average effect.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from logitd.core.arrays import Floats
from logitd.core.data.design import Layout
from logitd.model.features import CategoricalFeature, Feature, Inputs, NumericFeature, Spelling, Stored
from logitd.table.values.notation import Notation

INTERCEPT = "(intercept)"


class Factor(Stored):
    """One side of a product: a numeric feature's value, or a level's 0 or 1, less `center`."""

    feature: int  # index into all features
    level: int | None = None
    center: float


class Term(NamedTuple):
    name: str
    kind: Literal["intercept", "value", "gap", "ramp", "product", "level"]
    features: tuple[int, ...]


class Encoding(Stored):
    features: list[Feature]
    products: list[tuple[Factor, Factor]] = Field(default_factory=list)
    means: list[float] = Field(default_factory=list)  # of the dense terms, where training knew them

    def notations(self, spelling: Spelling) -> list[Notation]:
        """The rules by which each feature's values are read."""
        notations = []
        for feature, slot in zip(self.features, self.slots, strict=True):
            notation = feature.notation or spelling.notation
            if feature.kind == "numeric" and feature.notation is None:  # release 0.1 did not note flags
                notation = replace(notation, is_flag=0 < self.means[slot] < 1)
            elif feature.kind == "numeric" and not notation.unit:
                notation = replace(notation, percent="fraction" if abs(self.means[slot]) <= 2 else "points")
            notations.append(notation)
        return notations

    @cached_property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    @cached_property
    def numeric(self) -> list[NumericFeature]:
        return [feature for feature in self.features if isinstance(feature, NumericFeature)]

    @cached_property
    def categorical(self) -> list[CategoricalFeature]:
        return [feature for feature in self.features if isinstance(feature, CategoricalFeature)]

    @cached_property
    def slots(self) -> list[int]:
        """Each feature's position among those of its kind, so in `Inputs`."""
        counters = {
            "numeric": iter(range(len(self.features))),
            "categorical": iter(range(len(self.features))),
        }
        return [next(counters[feature.kind]) for feature in self.features]

    @cached_property
    def layout(self) -> Layout:
        own = sum(1 + feature.has_gaps + len(feature.knots[1:]) for feature in self.numeric)
        return Layout(own + len(self.products), tuple(len(feature.levels) for feature in self.categorical))

    @cached_property
    def term_names(self) -> list[str]:
        """All distinct. With many levels they take far less memory than `terms`."""
        return _distinct([term.name for term in self._plain_terms()])

    @cached_property
    def terms(self) -> list[Term]:
        pairs = zip(self.term_names, self._plain_terms(), strict=True)
        return [Term(name, term.kind, term.features) for name, term in pairs]

    def _plain_terms(self) -> Iterator[Term]:
        yield from (Term(INTERCEPT, "intercept", ()), *self.dense_terms)
        for i, feature in enumerate(self.features):
            if isinstance(feature, CategoricalFeature):
                yield from (Term(f"{feature.name}={level}", "level", (i,)) for level in feature.levels)

    @cached_property
    def dense_terms(self) -> list[Term]:
        """Only `terms` makes their names distinct."""
        numeric = [(i, f) for i, f in enumerate(self.features) if isinstance(f, NumericFeature)]
        terms = [Term(f.name, "value", (i,)) for i, f in numeric]
        terms += [Term(f"{f.name}=missing", "gap", (i,)) for i, f in numeric if f.has_gaps]
        for i, f in numeric:
            terms += [
                Term(f"{f.name}[{low:.6g}..{high:.6g}]", "ramp", (i,)) for low, high in pairwise(f.knots)
            ]
        for pair in self.products:
            terms.append(Term(":".join(map(self._name, pair)), "product", (pair[0].feature, pair[1].feature)))
        return terms

    def _name(self, factor: Factor) -> str:
        feature = self.features[factor.feature]
        if isinstance(feature, CategoricalFeature) and factor.level is not None:
            return f"{feature.name}={feature.levels[factor.level]}"
        return feature.name

    def dense(self, inputs: Inputs) -> Floats:
        """(rows, dense terms)"""
        dense = self.dense_with_gaps(inputs)
        unknown = np.isnan(dense)
        if not np.count_nonzero(unknown):
            return dense
        if dense is inputs.values:
            return np.where(unknown, self._means, dense)
        np.copyto(dense, self._means, where=unknown)
        return dense

    def dense_with_gaps(self, inputs: Inputs) -> Floats:
        """The same, with NaN where a term's input is unknown. May be `inputs.values` itself."""
        if self._bounds is not None:
            inputs = inputs._replace(values=np.clip(inputs.values, *self._bounds))
        values = inputs.values
        if self.layout.n_dense == len(self.numeric):
            return values
        dense = np.empty_like(values, shape=(len(values), self.layout.n_dense))
        plain, gaps, ramps, products = (dense[:, group] for group in self._groups)
        plain[:] = values
        gaps[:] = np.isnan(values[:, self._gap_slots])
        if ramps.size:
            slots, lows, widths = self._ramps
            np.subtract(values[:, slots], lows, out=ramps)
            ramps /= widths
            np.clip(ramps, 0.0, 1.0, out=ramps)
        if products.size:
            factors, firsts, seconds = self._factors
            columns = np.array([self._factor_values(factor, inputs) for factor in factors])
            np.multiply(columns[firsts].T, columns[seconds].T, out=products)
        return dense

    def _factor_values(self, factor: Factor, inputs: Inputs) -> Floats:
        feature, slot = self.features[factor.feature], self.slots[factor.feature]
        if isinstance(feature, NumericFeature):
            return inputs.values[:, slot] - factor.center
        codes = inputs.codes[slot]
        return np.where(codes == feature.unseen, np.nan, (codes == factor.level) - factor.center)

    @cached_property
    def _means(self) -> Floats:
        return np.array(self.means)

    @cached_property
    def _bounds(self) -> tuple[Floats, Floats] | None:
        if not any(feature.clip for feature in self.numeric):
            return None
        lows, highs = np.array([feature.clip or (-np.inf, np.inf) for feature in self.numeric]).T
        return lows, highs

    @cached_property
    def _gap_slots(self) -> list[int]:
        return [slot for slot, feature in enumerate(self.numeric) if feature.has_gaps]

    @cached_property
    def _groups(self) -> list[slice]:
        n_values, n_dense = len(self.numeric), self.layout.n_dense
        ends = [0, n_values, n_values + len(self._gap_slots), n_dense - len(self.products), n_dense]
        return [slice(start, end) for start, end in pairwise(ends)]

    @cached_property
    def _ramps(self) -> tuple[list[int], Floats, Floats]:
        ramps = [
            (slot, *ends) for slot, feature in enumerate(self.numeric) for ends in pairwise(feature.knots)
        ]
        _, lows, highs = np.array(ramps).T
        return [ramp[0] for ramp in ramps], lows, highs - lows

    @cached_property
    def _factors(self) -> tuple[list[Factor], list[int], list[int]]:
        factors = list(dict.fromkeys(factor for pair in self.products for factor in pair))
        firsts, seconds = ([factors.index(pair[side]) for pair in self.products] for side in (0, 1))
        return factors, firsts, seconds


def _distinct(names: list[str]) -> list[str]:
    """A column called `a=b` must not hide level b of column a."""
    if len(set(names)) == len(names):
        return names
    seen: Counter[str] = Counter()
    for index, name in enumerate(names):
        while seen[names[index]]:
            seen[name] += 1
            names[index] = f"{name}#{seen[name]}"
        seen[names[index]] += 1
    return names
