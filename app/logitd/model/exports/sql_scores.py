"""A linear score in SQL, laid out like a scorecard: one CASE per feature, then the products."""

from collections import defaultdict
from typing import Literal

import numpy as np

from logitd.core.arrays import Floats
from logitd.model.encoding import Encoding, Factor
from logitd.model.exports import sql_text as sql
from logitd.model.exports.spellings import level_codes
from logitd.model.features import CategoricalFeature, Inputs, NumericFeature
from logitd.model.model import Model
from logitd.table.cells import MISSING_WORDS, missing_numbers

Dialect = Literal["postgresql", "duckdb", "sqlite"]


def _is_no_number(text: str) -> str:
    """SQLite casts whatever number a text starts with: 10-20 to 10, and - to 0. It has no regular expressions."""
    digits = "'0123456789'"
    unsigned = f"SUBSTR(REPLACE(REPLACE('|' || {text}, '|+', '|-'), '|-', '|'), 2)"
    after_whole = f"LTRIM({unsigned}, {digits})"
    exponent = f"LTRIM(SUBSTR(REPLACE('|' || {after_whole}, '|.', '|'), 2), {digits})"
    return (
        f"(RTRIM({exponent}, {digits}) NOT IN ('', 'e', 'e-', 'e+') OR RTRIM({text}, 'e+-') <> {text}"
        f" OR LTRIM({text}, '+-.') = LTRIM({text}, '+-.0123456789'))"
    )


class _NumericColumn:
    def __init__(self, feature: NumericFeature, model: Model, dialect: Dialect) -> None:
        column, spelling = sql.name(feature.name), model.spelling
        # Read as text first: that finds NaN, and the blanks that SQLite would cast to zero.
        written = f"LOWER(TRIM(COALESCE(CAST({column} AS TEXT), '')))"
        words = sorted(MISSING_WORDS | {marker.lower() for marker in spelling.missing})
        self.is_missing = sql.is_among(written, words)
        if feature.is_date:
            self.value = (
                f"(JULIANDAY({column}) - 2440587.5)"
                if dialect == "sqlite"
                else f"(CAST(EXTRACT(EPOCH FROM {column}) AS DOUBLE PRECISION) / 86400)"
            )
            self.is_unreadable = f"{self.value} IS NULL"
        else:
            self.value = f"CAST({column} AS DOUBLE PRECISION)"
            self.is_unreadable = _is_no_number(written)
        self._markers = () if feature.is_date else sorted(missing_numbers(spelling.missing, spelling.decimal))

    def case(self, if_missing: str, pieces: list[tuple[float, str]], beyond: str) -> str:
        """`pieces` are rising bounds, each with the result below it. What is no number gives NULL."""
        branches = [(self.is_missing, if_missing), (self.is_unreadable, "NULL")]
        branches += [(f"{self.value} = {sql.number(marker)}", if_missing) for marker in self._markers]
        branches += [(f"{self.value} < {sql.number(bound)}", result) for bound, result in pieces]
        return f"CASE {' '.join(f'WHEN {test} THEN {result}' for test, result in branches)} ELSE {beyond} END"

    def line(self, start: float, height: float, slope: float) -> str:
        """Measured from `start`, which keeps the digits of a column like a Unix time."""
        if not slope:
            return sql.number(height)
        return f"{sql.number(height)} + {sql.number(slope)} * ({self.value} - {sql.number(start)})"


class Scores:
    """Writes any linear combination of a model's outputs, such as the difference of two."""

    def __init__(self, model: Model, dialect: Dialect) -> None:
        encoding = self._encoding = model.encoding
        self._model = model
        self._numeric = [_NumericColumn(feature, model, dialect) for feature in encoding.numeric]
        self._codes = [level_codes(feature, model.spelling) for feature in encoding.categorical]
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
                terms.append(self._by_level(slot, effects, average))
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

    def _by_level(self, slot: int, results: list[str], if_unseen: str) -> str:
        written = f"COALESCE(CAST({sql.name(self._encoding.categorical[slot].name)} AS TEXT), '')"
        codes = self._codes[slot]
        if self._model.spelling.merge_levels:
            written, codes = f"TRIM({written})", {text.strip(" "): code for text, code in codes.items()}
        branches = " ".join(f"WHEN {sql.text(text)} THEN {results[code]}" for text, code in codes.items())
        return f"CASE {written} {branches} ELSE {if_unseen} END"

    def _factor(self, factor: Factor) -> str:
        """NULL where it is unknown."""
        feature, slot = self._encoding.features[factor.feature], self._encoding.slots[factor.feature]
        if isinstance(feature, CategoricalFeature):
            sides = [sql.number((code == factor.level) - factor.center) for code in range(feature.unseen)]
            return self._by_level(slot, sides, "NULL")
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
