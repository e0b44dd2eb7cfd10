"""A linear score in SQL, laid out like a scorecard: one CASE per feature, then the products."""

from collections import defaultdict

import numpy as np

from logitd.core.arrays import Floats
from logitd.model.encoding import Encoding, Factor
from logitd.model.exports import sql_text as sql
from logitd.model.exports.sql_columns import Dialect, LevelColumn, NumericColumn
from logitd.model.features import CategoricalFeature, Inputs
from logitd.model.model import Model


class Scores:
    """Writes any linear combination of a model's outputs, such as the difference of two."""

    def __init__(self, model: Model, dialect: Dialect) -> None:
        encoding = self._encoding = model.encoding
        self._model = model
        columns = list(zip(encoding.features, encoding.notations(model.spelling), strict=True))
        self._numeric = [
            NumericColumn(f, notation, dialect) for f, notation in columns if f.kind == "numeric"
        ]
        self._levelled = [
            LevelColumn(f, notation, dialect) for f, notation in columns if f.kind == "categorical"
        ]
        self._corners, self._dense_at_corners = _corners(encoding)
        self._own_terms: dict[int, list[int]] = defaultdict(list)  # by feature, among the dense terms
        for position, term in enumerate(encoding.terms[1:]):
            if term.kind in ("value", "gap", "ramp"):
                self._own_terms[term.features[0]].append(position)
        self._factors = {factor: self._factor(factor) for factor in set(sum(encoding.products, ()))}

    def combined(self, weights: Floats) -> str:
        encoding, theta = self._encoding, weights @ self._model.theta
        slopes = theta[1 : 1 + encoding.layout.n_dense]
        terms = [sql.number(theta[0])]
        for index, (feature, slot) in enumerate(zip(encoding.features, encoding.slots, strict=True)):
            if isinstance(feature, CategoricalFeature):
                *effects, average = map(sql.number, weights @ self._model.level_effects[slot])
                terms.append(self._levelled[slot].case(effects, average))
            else:
                terms.append(self._curve(slot, self._own_terms[index], slopes))
        first = encoding.layout.n_dense - len(encoding.products)
        for pair, slope, mean in zip(encoding.products, slopes[first:], encoding.means[first:], strict=True):
            if slope:
                product = " * ".join(self._factors[factor] for factor in pair)
                terms.append(f"{sql.number(slope)} * COALESCE({product}, {sql.number(mean)})")
        return sql.total(terms)

    def _curve(self, slot: int, own: list[int], slopes: Floats) -> str:
        """A feature's value, gap and ramps, clipped or not, add up to straight lines between its corners."""
        column, corners = self._numeric[slot], self._corners[slot]
        effects = self._dense_at_corners[:, own] @ slopes[own]
        heights, if_missing = effects[: len(corners)], effects[-1]
        outer = 0.0 if self._encoding.numeric[slot].clip else slopes[slot]
        inner = np.diff(heights) / np.diff(corners)
        lines = list(map(column.line, corners, heights, [*inner, outer]))
        below = column.line(corners[0], heights[0], outer)
        pieces = list(zip(corners, [below, *lines[:-1]], strict=True)) if len(corners) > 1 else []
        return column.case(sql.number(if_missing), pieces, lines[-1])

    def _factor(self, factor: Factor) -> str:
        """NULL where it is unknown."""
        feature, slot = self._encoding.features[factor.feature], self._encoding.slots[factor.feature]
        if isinstance(feature, CategoricalFeature):
            sides = [sql.number((code == factor.level) - factor.center) for code in range(feature.unseen)]
            return self._levelled[slot].case(sides, "NULL")
        column = self._numeric[slot]
        centred = f"{column.value} - {sql.number(factor.center)}"
        if feature.clip is None:
            return column.case("NULL", [], centred)
        low, high = feature.clip
        pieces = [(low, sql.number(low - factor.center)), (high, centred)]
        return column.case("NULL", pieces, sql.number(high - factor.center))


def _corners(encoding: Encoding) -> tuple[list[list[float]], Floats]:
    """Where each numeric feature's effect bends, and the dense terms there, with a last row for gaps."""
    corners = [
        sorted({*feature.knots, *(feature.clip or ())}) or [mean]
        for feature, mean in zip(encoding.numeric, encoding.means, strict=False)
    ]
    values = np.full((max(map(len, corners), default=0) + 1, len(corners)), np.nan)
    for column, own in zip(values.T, corners, strict=True):
        column[: len(own)] = own
    codes = np.zeros((len(encoding.categorical), len(values)), np.intp)
    return corners, encoding.dense(Inputs(values, codes, []))
