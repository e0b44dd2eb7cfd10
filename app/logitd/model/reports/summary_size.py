"""How many of a model's terms and levels its summary lists. All of them, unless they take megabytes."""

from collections.abc import Iterable
from itertools import accumulate, takewhile, zip_longest
from typing import NamedTuple

import orjson

from logitd.common.errors import Notice, listed
from logitd.model.features import CategoricalFeature

NUMBER_BYTES = 22  # about what a float takes in JSON, with its comma
_WHOLE_BYTES = 3 * 2**20
_CUT_BYTES = 2**18  # for the terms of a larger model, and as much again for its levels


class Listed(NamedTuple):
    n_terms: int
    n_levels: int | None  # of any one feature; None for all
    notices: list[Notice]


def to_list(terms: list[str], n_outputs: int, features: list[CategoricalFeature]) -> Listed:
    """The first terms, and each feature's first levels. Short lists of levels are the last to be cut."""
    levels, term_bytes = [feature.levels for feature in features], n_outputs * NUMBER_BYTES
    if len(orjson.dumps([terms, levels])) + len(terms) * term_bytes <= _WHOLE_BYTES:
        return Listed(len(terms), None, [])
    n_terms = _fitting(len(orjson.dumps(term)) + term_bytes for term in terms)
    n_levels = _fitting(
        len(orjson.dumps([level for level in rank if level is not None])) for rank in zip_longest(*levels)
    )
    shown = f"the first {n_terms:,} of its {len(terms):,} terms"
    if shortened := [feature.name for feature in features if len(feature.levels) > n_levels]:
        shown += f", and the first {n_levels:,} levels of {listed(shortened)}"
    message = (
        f"The model is large, so this summary lists only {shown}. "
        "The rest are in its coefficients: GET /models/{ref}/coefficients."
    )
    return Listed(n_terms, n_levels, [{"code": "summary_cut", "message": message}])


def _fitting(sizes: Iterable[int]) -> int:
    return sum(1 for _ in takewhile(lambda total: total <= _CUT_BYTES, accumulate(sizes)))
