"""From the field `interactions` to the products of the features that it names."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations

import numpy as np

from logitd.common.errors import InvalidInput, listed, quoted
from logitd.core.arrays import Floats
from logitd.core.data.centring import Centring
from logitd.features.categorical import CategoricalFeature
from logitd.features.encoding import Encoding
from logitd.features.numeric import NumericFeature
from logitd.features.product import MOST_FACTORS, MOST_TERMS, Factor, Factors, Products
from logitd.table.values.cells import name_key

_MOST_COLONS = 12  # each is tried both as a separator and as part of a name


def chosen_interactions(
    asked: Sequence[str], plain: Encoding, means: Floats, references: dict[str, int]
) -> list[Products]:
    """`means` are of the dense terms of `plain`."""
    chosen: dict[tuple[int, ...], Products] = {}
    for text in asked:
        indexes = _features_in(text, plain)
        factors = [_factors(index, text, plain, means, references) for index in indexes]
        if any(indexes.count(index) > 1 for index in plain.categorical_indexes):
            raise _refusal(text, "names a column of levels twice. Only a number has a square.")
        if (n_terms := math.prod(len(each.levels) for each in factors)) > MOST_TERMS:
            raise _refusal(
                text, f"would have {n_terms:,} terms; the limit is {MOST_TERMS:,}. Group rare levels first."
            )
        if chosen.setdefault(tuple(sorted(indexes)), products := Products(factors=factors)) is not products:
            raise _refusal(text, "repeats an earlier one. Leave it out.")
        if text in plain.names:
            raise _refusal(text, "is also the name of a column. Rename or exclude that one.")
    return list(chosen.values())


def centring_of(encoding: Encoding, means: Floats) -> Centring | None:
    """Only lower terms that the model has are taken from a product, so that it stays the same model."""
    if not (chosen := [derived for derived in encoding.derived if isinstance(derived, Products)]):
        return None
    places = {term.expression: place for place, term in enumerate(encoding.dense_terms, 1)}
    products = {
        tuple(sorted(factors)): places[term.expression]
        for derived in chosen
        for factors, term in zip(
            derived.combinations(), derived.terms(encoding.features, encoding.slots), strict=True
        )
    }

    @cache
    def centred(factors: tuple[Factor, ...]) -> dict[int, float]:
        """The product of these, each less its mean, as a sum of terms. A constant is left open."""
        if len(factors) == 1:
            return _as_terms(factors[0], encoding)
        sums = defaultdict(float, {products[factors]: 1.0})
        for size in range(1, len(factors)):
            for kept in combinations(range(len(factors)), size):
                lower = tuple(factors[index] for index in kept)
                if size == 1 or lower in products:
                    rest = math.prod(each.mean for index, each in enumerate(factors) if index not in kept)
                    for term, share in centred(lower).items():
                        sums[term] -= rest * share
        return sums

    sources = np.array(sorted({0}.union(*map(centred, products))))
    shares = (sources[:, None] == list(products.values())).astype(np.float64)
    for column, factors in zip(shares.T, products, strict=True):
        column[sources.searchsorted(list(centred(factors)))] -= list(centred(factors).values())
    # What is taken has a mean of 0, so that each product keeps its own.
    shares[0] = -np.concatenate([[0.0], means, *(each for each, _ in encoding.coded)])[sources] @ shares
    is_used = shares.any(axis=1) | ~np.isin(sources, list(products.values()))
    return Centring(np.array(list(products.values())), sources[is_used], shares[is_used])


def _as_terms(factor: Factor, encoding: Encoding) -> dict[int, float]:
    """A level is taken less the average of its column's levels, whose coefficients then still add up to 0."""
    slot = encoding.slots[factor.feature]
    if factor.level is None:
        return {1 + slot: 1.0}
    terms = range(encoding.layout.n_terms)[encoding.level_spans[slot]]
    return {term: (level == factor.level) - 1 / len(terms) for level, term in enumerate(terms)}


def _features_in(text: str, plain: Encoding) -> list[int]:
    """A column's own name may hold a colon."""
    known, parts = {name_key(name): index for index, name in enumerate(plain.names)}, text.split(":")

    def readings(start: int) -> Iterator[list[int]]:
        if start == len(parts):
            yield []
        for stop in range(start + 1, len(parts) + 1):
            if (index := known.get(name_key(":".join(parts[start:stop])))) is not None:
                yield from ([index, *rest] for rest in readings(stop))

    found = (
        [each for each in readings(0) if 2 <= len(each) <= MOST_FACTORS] if len(parts) <= _MOST_COLONS else []
    )
    if len(found) > 1:
        raise _refusal(text, "can be read in two ways, as columns have colons in their names. Rename one.")
    if found:
        return found[0]
    if len(parts) > 1 and (unknown := [part.strip() for part in parts if name_key(part) not in known]):
        raise _refusal(
            text,
            f"names {listed(unknown)}, but the features are {listed(plain.names, 30)}. "
            "To use a column that was left out, give it a kind in columns.",
        )
    raise _refusal(text, "is not two or three features joined by colons. Write it as age:sex.")


def _factors(index: int, text: str, plain: Encoding, means: Floats, references: dict[str, int]) -> Factors:
    feature = plain.features[index]
    if isinstance(feature, NumericFeature) and feature.is_fitted:
        return Factors(feature=index, levels=[None], means=[means[plain.slots[index]]])
    if not isinstance(feature, CategoricalFeature):
        raise _refusal(
            text, f"names {quoted(feature.name)}, whose kind is {feature.kind}. Use numbers and levels."
        )
    if not (levels := [code for code in range(len(feature.levels)) if code != references[feature.name]]):
        raise _refusal(
            text, f"names {quoted(feature.name)}, which has one level in the training rows. Leave it out."
        )
    return Factors(feature=index, levels=list(levels), means=[feature.shares[code] for code in levels])


def _refusal(text: str, fault: str) -> InvalidInput:
    return InvalidInput("invalid_field", f"In interactions, {quoted(text)} {fault}")
