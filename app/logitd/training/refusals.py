"""A fit's failure, told in terms of the user's columns."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from logitd.common.errors import InvalidInput, listed, quoted
from logitd.core.arrays import Ints
from logitd.core.data.rows import Block
from logitd.core.failures import Collinearity, FitFailure, Separation
from logitd.core.method import Method
from logitd.model.encoding import Encoding
from logitd.model.features import CategoricalFeature
from logitd.training.prepared import Prepared

_DROP = "Use incomplete=drop to leave out the rows with gaps"


@contextmanager
def explained(encoding: Encoding, method: Method, data: Prepared) -> Iterator[None]:
    try:
        yield
    except FitFailure as failure:
        detail = failure.describe(lambda term: encoding.terms[term].name, method.learning_rate)
        if isinstance(failure, Separation):
            detail = _about_separation(detail, failure.terms, encoding, data)
        elif isinstance(failure, Collinearity) and set(failure.terms) & set(_gap_terms(encoding).values()):
            detail += f" Gaps have terms of their own, and these are among them. {_DROP}."
        raise InvalidInput(failure.code, detail) from None


def _about_separation(detail: str, terms: list[int], encoding: Encoding, data: Prepared) -> str:
    if gaps := _separating_gaps(encoding, data):
        names = listed([encoding.names[index] for index in gaps])
        cause = (
            f"The gaps in {names} separate the classes: a column's gaps get a term of their own, and a class "
            f"has no row among them (rows with a gap: {', '.join(f'{n:,}' for n in list(gaps.values())[:8])})."
        )
        if set(terms) <= {_gap_terms(encoding)[index] for index in gaps}:
            return (
                f"{cause} Without a penalty, the coefficient of {listed([encoding.terms[t].name for t in terms])} "
                f"would be infinite. {_DROP}; or use penalty=l2 or, with two classes, penalty=firth."
            )
        detail += f" {cause} {_DROP}."
    for feature, span in zip(encoding.categorical, encoding.layout.level_spans, strict=True):
        if len(rest := set(range(span.start, span.stop)) - set(terms)) == 1 < len(feature.levels):
            detail += f" The cause may be the reference level, {quoted(encoding.terms[rest.pop()].name)}."
    return detail


def _gap_terms(encoding: Encoding) -> dict[int, int]:
    """For each feature that has gaps, its index and that of the term which marks them."""
    terms = {own.features[0]: term for term, own in enumerate(encoding.dense_terms, 1) if own.kind == "gap"}
    for index, (feature, slot) in enumerate(zip(encoding.features, encoding.slots, strict=True)):
        if isinstance(feature, CategoricalFeature) and "" in feature.levels:
            terms[index] = encoding.layout.level_spans[slot].start + feature.levels.index("")
    return terms


def _separating_gaps(encoding: Encoding, data: Prepared) -> dict[int, int]:
    """The features whose rows with a gap lack a class, each with the count of those rows."""
    indexes, n_classes = list(_gap_terms(encoding)), len(data.balance.real)

    def count(block: Block) -> tuple[Ints]:
        counts = np.zeros((len(indexes), n_classes), np.int64)
        for row, index in zip(counts, indexes, strict=True):
            feature, slot = encoding.features[index], encoding.slots[index]
            if isinstance(feature, CategoricalFeature):
                is_gap = block.codes[slot] == feature.levels.index("")
            else:
                is_gap = np.isnan(block.dense[:, slot])
            row += np.bincount(block.y[is_gap], minlength=n_classes)
        return (counts,)

    (counts,) = data.rows.sum(count)
    return {index: int(own.sum()) for index, own in zip(indexes, counts, strict=True) if not own.all()}
