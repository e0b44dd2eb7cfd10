"""An interaction that the user chose, as a statistician writes it: plain products, of levels but the reference.

A factor that is unknown takes its mean, so that the other factors keep their effect on that row.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from logitd.common.stored import Stored, ensure
from logitd.core.arrays import Floats
from logitd.features.expressions import Expression, Filled, Plan, Product
from logitd.features.feature import Derived, Feature, Term
from logitd.features.inputs import Inputs

MOST_FACTORS, MOST_TERMS = 3, 1000  # of one interaction
_GAUSS_POINTS = (0.5 - 12**-0.5, 0.5 + 12**-0.5)  # their mean integrates a cubic from 0 to 1 exactly


class Factor(NamedTuple):
    feature: int
    level: int | None  # None for a number
    mean: float


class Factors(Stored):
    """What one feature brings to the products: its value, or the 0 or 1 of each of these levels."""

    feature: int
    levels: list[int | None]
    means: list[float]


class Products(Derived):
    kind: str = "products"
    factors: list[Factors]

    @property
    def owners(self) -> tuple[int, ...]:
        return tuple(each.feature for each in self.factors)

    def check(self, features: Sequence[Feature]) -> None:
        n_terms = math.prod(len(each.levels) for each in self.factors)
        ensure(
            2 <= len(self.factors) <= MOST_FACTORS and n_terms <= MOST_TERMS, "an interaction is too large"
        )

    def combinations(self) -> Iterator[tuple[Factor, ...]]:
        """The factors of each term."""

        def choices(each: Factors) -> list[Factor]:
            return [Factor(each.feature, *pair) for pair in zip(each.levels, each.means, strict=True)]

        return product(*map(choices, self.factors))

    def terms(self, features: Sequence[Feature], slots: Sequence[int]) -> list[Term]:
        return [
            _term([(features[index].factor(slots[index], level), mean) for index, level, mean in factors])
            for factors in self.combinations()
        ]


def _term(factors: Sequence[tuple[Term, float]]) -> Term:
    filled = [Filled(term.expression, mean) for term, mean in factors]
    return Term(
        ":".join(term.name for term, _ in factors),
        reduce(Product, list[Expression](filled)),
        scaled_by=tuple(scale for term, _ in factors for scale in term.scaled_by),
        split=partial(_shapley_values, filled),
    )


def _shapley_values(factors: list[Filled], inputs: Inputs) -> Floats:
    """(factors, rows): each one's part in moving the product from that of their means.

    Equal parts would mislead: with age far from 0, `age:smoker` moves mostly because of `smoker`.
    """
    means = np.array([[factor.value] for factor in factors])
    deviations = Plan.of(factors)(inputs).T - means
    on_the_way = np.array([means + point * deviations for point in _GAUSS_POINTS])
    others = [np.delete(on_the_way, own, axis=1).prod(axis=1).mean(axis=0) for own in range(len(factors))]
    return np.asarray(deviations * others)
