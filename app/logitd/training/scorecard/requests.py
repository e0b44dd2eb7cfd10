"""What `columns` asks of each feature, and the pieces that its bins will be made of."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from logitd.common.errors import InvalidInput, listed, quoted
from logitd.core.arrays import Floats
from logitd.features.binning import Intervals, LevelGroups
from logitd.features.categorical import CategoricalFeature
from logitd.features.feature import Feature
from logitd.features.numeric import NumericFeature
from logitd.forms.training import ColumnSettings
from logitd.training.scorecard.bins import Request
from logitd.training.scorecard.edges import candidate_edges


def request_for(
    index: int, feature: Feature, settings: ColumnSettings, sample: NDArray[Any], weight: Floats | None
) -> Request:
    if isinstance(feature, CategoricalFeature):
        return _of_levels(index, feature, settings)
    assert isinstance(feature, NumericFeature)
    special = _numbers(feature, "special", settings.special or ())
    if both := feature.notation.missing_numbers.intersection(special):
        raise _refusal(feature, f"the special value {min(both):g}, which is also missing", "Choose one")
    if settings.cuts is not None:
        edges = _numbers(feature, "cuts", settings.cuts)
    else:
        is_ordinary = ~(np.isnan(sample) | np.isin(sample, special))
        weight = None if weight is None else weight[is_ordinary]
        edges = candidate_edges(sample[is_ordinary], weight, feature.takes == "dates")
    pieces = Intervals(feature=index, has_gaps=feature.has_gaps, edges=edges, special=special)
    alone = list(range(pieces.n_intervals, pieces.size))
    return Request(pieces, alone, settings.trend or "auto", settings.cuts is not None)


def _of_levels(index: int, feature: CategoricalFeature, settings: ColumnSettings) -> Request:
    if settings.needs_numbers:
        remedy = "It holds levels, which are grouped by their rates and take only the trends auto and free"
        raise _refusal(feature, "cuts or a direction", remedy)
    codes = {feature.code(value): value for value in settings.special or ()}
    if feature.unseen in codes:
        remedy = f"Its training rows have {listed(feature.levels)}"
        raise _refusal(feature, f"the special level {quoted(codes[feature.unseen])}", remedy)
    gaps = [feature.code_by_label[""]] if "" in feature.code_by_label else []
    special = sorted(codes.keys() - gaps)
    pieces = LevelGroups(feature=index, groups=list(range(len(feature.levels))), special=special)
    return Request(pieces, special + gaps, settings.trend or "auto")


def _numbers(feature: NumericFeature, setting: str, values: tuple[float | str, ...]) -> list[float]:
    """In rising order. A text is read as a value of the column."""
    numbers = set()
    for value in values:
        if (number := feature.parsed(value)) is None or not math.isfinite(number):
            remedy = "Write dates as 2024-01-31" if feature.takes == "dates" else "Write plain numbers"
            raise _refusal(feature, f"{quoted(value)} in {setting}", remedy)
        numbers.add(number + 0.0)  # which has no negative zero
    return sorted(numbers)


def _refusal(feature: Feature, what: str, remedy: str) -> InvalidInput:
    return InvalidInput("invalid_field", f"columns gives {quoted(feature.name)} {what}. {remedy}.")
