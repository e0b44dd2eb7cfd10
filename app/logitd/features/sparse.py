"""A column that gives each row a few of very many terms, such as the words of a text.

Every kind whose terms are sparse extends this one. They are neither centred nor scaled, so its effect is
measured from a row that has none of them.
"""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from logitd.core.arrays import Floats, Hashes, Ints, Mask
from logitd.core.data.sparse import Sparse
from logitd.features.feature import Cells, Feature, LearnedFeature, Term, UsualValues
from logitd.table.values.notation import Notation

GAUGES = ("length", "unknown_share")  # what drift follows of each row


class Entries(NamedTuple):
    terms: Sparse
    gauges: (
        Floats  # (rows, 2): how many words or entries each row had, and the share that training did not have
    )

    def take(self, rows: Ints) -> "Entries":
        is_all = len(rows) == len(self.gauges) and (rows == np.arange(len(rows))).all()
        return self if is_all else Entries(self.terms[rows], self.gauges[rows])


def gauges_of(lengths: Ints, n_known: Ints | Floats) -> Floats:
    return np.column_stack([lengths, (lengths - n_known) / np.maximum(lengths, 1)])


class SparseFeature(Feature):
    warns_above: ClassVar[float]  # the unknown share of a row

    # Learning. `extract` gives each row a handle, which the other methods take in place of the row.

    @classmethod
    def copy_keys(cls, handles: Ints, column: Any) -> Hashes | None:
        """A hash for each row, equal for rows that must stay on one side of a split. 0 is for a free row."""
        return None

    @classmethod
    @abstractmethod
    def statistics(cls, column: Any, train: Ints, test: Ints, weight: Floats | None, n_rows: int = 1) -> Any:
        """`n_rows` is that of all shards."""

    @classmethod
    @abstractmethod
    def learn(cls, name: str, notation: Notation, shards: list[Any], most_terms: int = 1) -> LearnedFeature:
        """Its `recodings` may hold the entries of the training rows, if it had to work them out."""

    @abstractmethod
    def entries(self, column: Any, handles: Ints) -> Entries: ...

    # Predicting and reporting.

    @property
    @abstractmethod
    def n_terms(self) -> int: ...

    @abstractmethod
    def labels(self, columns: Sequence[int]) -> list[str]:
        """Of some of its terms."""

    def term_names(self) -> list[str]:
        return list(map(f"{self.name}=".__add__, self.labels(range(self.n_terms))))

    @abstractmethod
    def read(self, cells: Cells) -> Entries: ...

    def as_if_new(self, entries: Entries) -> Floats:
        """The gauges that these training rows would have had if each had been left out."""
        return entries.gauges

    def is_gap(self, column: Floats) -> Mask:
        return np.equal(column, 0)

    def factor(self, slot: int, level: int | None) -> Term:
        raise ValueError("a product refers to no feature or level")

    def usual_values(self, deciles: list[float], corners: set[float], mean: float) -> UsualValues:
        return UsualValues([], [], "")
