"""A set of levels, each with a coefficient. Its terms are never built: the solver works on the codes.

Every kind that holds a code per row extends this one.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from logitd.common.errors import Notice, listed, quoted
from logitd.common.stored import are_shares, ensure
from logitd.core.arrays import Floats, Ints, Mask
from logitd.features.expressions import IsLevel
from logitd.features.feature import Cells, Feature, LearnedFeature, Takes, Term, UsualValues
from logitd.features.vocabulary import Vocabulary, join
from logitd.table.values.cells import is_missing_word, spell_number
from logitd.table.values.notation import Notation, Value

if TYPE_CHECKING:
    from logitd.table.columns.levels import Levels
    from logitd.table.table import Table

_SHOWN_LEVELS = 12
_COMMON_LEVEL = 0.05  # rarer levels come and go from one sample to the next
_MOST_LOST = 0.25  # the share of the rows whose common levels a later version may lack


class CategoricalFeature(Feature):
    takes: ClassVar[Takes] = "levels"

    kind: str = "categorical"
    levels: list[str]  # "" is the level of empty cells
    shares: list[float]  # of the training weight
    spellings: dict[str, list[str]] = {}  # noqa: RUF012 (other ways in which training wrote a level)

    def model_post_init(self, _: Any) -> None:
        ensure(0 < len(self.levels) == len(set(self.levels)), "a feature's levels repeat or are absent")
        ensure(are_shares(self.shares, len(self.levels)), "a feature's shares do not match its levels")

    @classmethod
    def extract(cls, table: "Table", name: str, notation: Notation) -> tuple[Ints, "Levels"]:
        levels = table.levels(name, notation)
        return levels.codes, levels

    @classmethod
    def statistics(cls, column: "Levels", train: Ints, test: Ints, weight: Floats | None) -> Vocabulary:
        return Vocabulary.of(column, np.concatenate([train, test]), train, weight)

    @classmethod
    def learn(cls, name: str, notation: Notation, shards: list[Vocabulary]) -> LearnedFeature:
        whole, recodings = join(shards, notation)
        is_seen = whole.weights > 0
        levels = list(compress(whole.labels, is_seen.tolist()))
        feature = cls(
            name=name,
            notation=notation,
            levels=levels,
            shares=(whole.weights[is_seen] / whole.weights.sum()).tolist(),
            spellings={label: whole.spellings[label] for label in levels if label in whole.spellings},
        )
        codes = np.where(is_seen, np.cumsum(is_seen) - 1, feature.unseen).astype(np.int32)
        unseen = list(compress(whole.labels, (~is_seen & (whole.counts > 0)).tolist()))
        return LearnedFeature(feature, [codes[recoding] for recoding in recodings], unseen, whole.notices)

    @classmethod
    def gaps_in(cls, table: "Table", name: str, notation: Notation) -> Mask:
        """Among words, NA may be North America. Among numbers it is a gap."""
        codes, levels = cls.extract(table, name, notation)
        words = (label for label in levels.labels if not spell_number(label) and not label.isdecimal())
        are_numbers = all(map(is_missing_word, words))
        is_gap = [is_missing_word(label) if are_numbers else not label for label in levels.labels]
        return np.array(is_gap).take(codes)

    @property
    def unseen(self) -> int:
        """The code of any level that training did not have."""
        return len(self.levels)

    @cached_property
    def code_by_label(self) -> dict[str, int]:
        return {label: code for code, label in enumerate(self.levels)}

    @cached_property
    def code_by_key(self) -> dict[str, int]:
        return self.notation.index(self.levels)

    def code(self, value: Value) -> int:
        """Of a value as a user writes it."""
        if isinstance(value, str) and value in self.code_by_label:
            return self.code_by_label[value]
        return self.code_by_key.get(self.notation.key(value), self.unseen)

    def commonest(self, count: int) -> Ints:
        return np.argsort(np.negative(self.shares), kind="stable")[:count]

    def read(self, cells: Cells) -> ArrayLike:
        return cells.codes(self)

    def is_gap(self, column: Ints) -> Mask:
        return np.equal(column, self.code(None))

    def factor(self, slot: int, level: int | None) -> Term:
        if level is None or not 0 <= level < len(self.levels):
            raise ValueError("a product refers to no feature or level")
        return Term(f"{self.name}={self.levels[level]}", IsLevel(slot, level, self.unseen))

    def about_unknown(self, count: int, examples: Sequence[object]) -> Notice:
        message = (
            f"{quoted(self.name)} has levels that training did not have, in {count:,} of the rows: "
            f"{listed(examples)}. They get the column's average effect."
        )
        return {"code": "unseen_level", "message": message}

    def describe(self) -> dict[str, Any]:
        return {"levels": self.levels}

    def usual_values(self, deciles: list[float], corners: set[float], mean: float) -> UsualValues:
        commonest = self.commonest(_SHOWN_LEVELS).tolist()
        codes = sorted(commonest)
        return UsualValues([self.levels[code] for code in codes], codes, self.levels[commonest[0]])

    def change_from(self, earlier: Feature) -> str | None:
        change = super().change_from(earlier)
        if change or not isinstance(earlier, CategoricalFeature):
            return change
        if earlier.notation.merge_levels and not self.notation.merge_levels:
            return "takes a level in another case or padding for unseen"
        lost = {
            level: share
            for level, share in zip(earlier.levels, earlier.shares, strict=True)
            if level and share >= _COMMON_LEVEL and self.notation.label_key(level) not in self.code_by_key
        }
        return (
            f"does not know the common levels {listed(list(lost))}"
            if sum(lost.values()) > _MOST_LOST
            else None
        )
