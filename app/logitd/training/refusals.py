"""A fit's failure, told in terms of the user's columns."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from logitd.common.errors import InvalidInput, listed, quoted
from logitd.core.arrays import Ints
from logitd.core.failures import Collinearity, FitFailure, Separation
from logitd.core.method import Method
from logitd.features.encoding import Encoding
from logitd.features.expressions import IsMissing
from logitd.training.prepared import Part, Prepared

_DROP = "Use incomplete=drop to leave out the rows with gaps"


@contextmanager
def explained(encoding: Encoding, method: Method, data: Prepared) -> Iterator[None]:
    try:
        yield
    except FitFailure as failure:
        detail = failure.describe(encoding.term_names.__getitem__, method.learning_rate)
        if isinstance(failure, Separation) and encoding.binnings:
            detail = detail.replace(" or, with two classes, penalty=firth", "")
        elif isinstance(failure, Separation):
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
            infinite = listed([encoding.term_names[term] for term in terms])
            return (
                f"{cause} Without a penalty, the coefficient of {infinite} would be infinite. "
                f"{_DROP}; or use penalty=l2 or, with two classes, penalty=firth."
            )
        detail += f" {cause} {_DROP}."
    for feature, span in zip(encoding.categorical, encoding.level_spans, strict=True):
        if len(rest := set(range(span.start, span.stop)) - set(terms)) == 1 < len(feature.levels):
            detail += f" The cause may be the reference level, {quoted(encoding.term_names[rest.pop()])}."
    return detail


def _gap_terms(encoding: Encoding) -> dict[int, int]:
    """For each feature that has gaps, its index and that of the term which marks them."""
    terms = {
        owners[0]: position
        for position, (term, owners) in enumerate(encoding.owned_terms, 1)
        if isinstance(term.expression, IsMissing)
    }
    for index, feature, span in zip(
        encoding.categorical_indexes, encoding.categorical, encoding.level_spans, strict=True
    ):
        if "" in feature.levels:
            terms[index] = span.start + feature.levels.index("")
    return terms


def _separating_gaps(encoding: Encoding, data: Prepared) -> dict[int, int]:
    """The features whose rows with a gap lack a class, each with the count of those rows."""
    indexes, n_classes = list(_gap_terms(encoding)), len(data.balance.real)

    def count(part: Part) -> tuple[Ints]:
        columns, y = encoding.columns(part.train.inputs), part.train.y
        gaps = (encoding.features[index].is_gap(columns[index]) for index in indexes)
        return (np.array([np.bincount(y[is_gap], minlength=n_classes) for is_gap in gaps]),)

    (counts,) = data.parts.sum(count)
    return {index: int(row.sum()) for index, row in zip(indexes, counts, strict=True) if not row.all()}
