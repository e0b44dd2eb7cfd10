"""From the field `interactions` to the features that it names."""

import math
from collections.abc import Iterator, Sequence

from logitd.common.errors import InvalidInput, listed, quoted
from logitd.core.arrays import Floats
from logitd.features.categorical import CategoricalFeature
from logitd.features.encoding import Encoding
from logitd.features.numeric import NumericFeature
from logitd.features.product import MOST_FACTORS, MOST_TERMS, Factors, Products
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
        if any(indexes.count(each.feature) > 1 and each.levels != [None] for each in factors):
            raise _refusal(text, "names a column of levels twice. Only a number has a square.")
        if (n_terms := math.prod(len(each.levels) for each in factors)) > MOST_TERMS:
            raise _refusal(
                text, f"would have {n_terms:,} terms; the limit is {MOST_TERMS:,}. Group rare levels first."
            )
        if chosen.setdefault(tuple(sorted(indexes)), products := Products(factors=factors)) is not products:
            raise _refusal(text, "repeats an earlier one. Leave it out.")
    return list(chosen.values())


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
