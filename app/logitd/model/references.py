"""The level of each categorical feature that its odds ratios are against.

Training and the table of coefficients both ask here, with the stored field `reference`. A change to the
default would therefore change the meaning of stored models' standard errors.
"""

from collections.abc import Mapping

import numpy as np

from logitd.common.errors import InvalidInput, listed, quoted
from logitd.core.arrays import Ints
from logitd.features.encoding import Encoding
from logitd.table.values.cells import name_key


def reference_levels(encoding: Encoding, wanted: Mapping[str, str | float | bool] | None) -> dict[str, int]:
    """Each categorical feature's name, and the code of its reference: the first level that is not empty."""
    features = encoding.categorical
    chosen = {feature.name: int(feature.levels[0] == "" and len(feature.levels) > 1) for feature in features}
    by_name = {name_key(feature.name): feature for feature in features}
    for name, level in (wanted or {}).items():
        if (feature := by_name.get(name_key(name))) is None:
            raise InvalidInput(
                "invalid_field",
                f"reference names {quoted(name)}, but the columns that take a reference level are: "
                f"{listed(list(chosen)) or 'none'}. A column of numbers must also be named in categorical.",
            )
        if (code := feature.code(level)) == feature.unseen:
            raise InvalidInput(
                "invalid_field",
                f"reference names {quoted(level)}, but the training rows of {quoted(name)} have "
                f"{listed(feature.levels)}.",
            )
        chosen[feature.name] = code
    return chosen


def baseline_terms(encoding: Encoding, levels: dict[str, int]) -> Ints:
    """Per term, the index of its reference level's term, or -1 if it is not a level."""
    baselines = np.full(encoding.layout.n_terms, -1)
    for feature, span in zip(encoding.categorical, encoding.level_spans, strict=True):
        baselines[span] = span.start + levels[feature.name]
    return baselines
