"""The numbers of a LIBSVM file. Users see a feature for each index, `x1`, `x2`..., which is 0 where it is absent."""

import re
from collections.abc import Sequence
from functools import cached_property, reduce
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from logitd.common.errors import InvalidInput, Notice
from logitd.common.pools import in_parallel
from logitd.common.stored import ensure
from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.data.sparse import Sparse
from logitd.features.extent import Extent, ShardExtent
from logitd.features.feature import Cells, LearnedFeature, Takes
from logitd.features.sparse import Entries, SparseFeature, gauges_of
from logitd.table.values.notation import Notation

if TYPE_CHECKING:
    from logitd.table.table import Table

ENTRY_NAME = re.compile(r"x(0|[1-9][0-9]{0,8})")

_RUN = 2**16  # entries that are looked up at once
_MOST_LISTED = 5000


class VectorFeature(SparseFeature):
    takes: ClassVar[Takes] = "entries"
    warns_above: ClassVar[float] = 0.0

    kind: str = "sparse"
    indexes: list[
        Annotated[int, Field(ge=0, lt=2**31)]
    ]  # those that the training rows have, as the file wrote them
    # Of all entries together, and 0. A rare index has too few values for a range of its own.
    extent: Extent | None = None

    def model_post_init(self, _: Any) -> None:
        ensure(self.indexes and (np.diff(self.indexes) > 0).all(), "a feature's indexes do not rise")

    @classmethod
    def extract(cls, table: "Table", name: str, notation: Notation) -> tuple[Ints, Sparse]:
        return np.arange(table.n_rows), Sparse(*table.entries(name))

    @classmethod
    def statistics(
        cls, column: Sparse, train: Ints, test: Ints, weight: Floats | None, n_rows: int = 1
    ) -> tuple[Ints, ShardExtent]:
        is_training = np.bincount(train, minlength=len(column)).astype(bool)
        chosen = slice(None) if is_training.all() else is_training.repeat(column.lengths)
        extent, indexes = ShardExtent.of(column.values[chosen]), column.columns[chosen]
        is_seen = np.zeros(
            indexes.max(initial=0) + 1, bool
        )  # whose pages are touched only where there are indexes
        is_seen[indexes] = True
        return np.flatnonzero(is_seen), extent

    @classmethod
    def learn(
        cls, name: str, notation: Notation, shards: list[tuple[Ints, ShardExtent]], most_terms: int = 1
    ) -> LearnedFeature:
        seen, extents = zip(*shards, strict=True)
        if not len(indexes := reduce(np.union1d, seen)):
            raise InvalidInput("no_features", "No training row has an entry such as 3:0.5. Check the file.")
        extent = Extent.joined([*extents, ShardExtent.of(np.zeros(1))])
        return LearnedFeature(cls(name=name, notation=notation, indexes=indexes.tolist(), extent=extent))

    @classmethod
    def gaps_in(cls, table: "Table", name: str, notation: Notation) -> Mask:
        return np.zeros(table.n_rows, bool)

    def entries(self, column: Sparse, handles: Ints) -> Entries:
        return self._of(column if len(handles) == len(column) else column[handles])

    def read(self, cells: Cells) -> Entries:
        return self._of(cells.entries())

    def _of(self, written: Sparse) -> Entries:
        known = self._indexes
        if known[-1] < 4 * len(written.columns):  # A table of all indexes is then quicker than a search.
            table = np.full(known[-1] + 2, -1)
            table[known] = np.arange(len(known))
            columns = np.empty(len(written.columns), np.intp)
            runs = [slice(start, start + _RUN) for start in range(0, len(columns), _RUN)]
            list(
                in_parallel(lambda run: table.take(written.columns[run], out=columns[run], mode="clip"), runs)
            )
        else:
            places = known[:-1].searchsorted(written.columns)
            columns = np.where(known.take(places) == written.columns, places, -1)
        terms = Sparse(written.starts, columns, written.values)
        if len(unknown := np.flatnonzero(columns < 0)):
            starts = written.starts - unknown.searchsorted(written.starts)
            terms = Sparse(starts, np.delete(columns, unknown), np.delete(written.values, unknown))
            # A zero says nothing, whether it is written or not.
            unknown = unknown[written.values[unknown] != 0]
        lengths = written.lengths - np.diff(np.flatnonzero(written.values == 0).searchsorted(written.starts))
        return Entries(terms, gauges_of(lengths, lengths - np.diff(unknown.searchsorted(written.starts))))

    @cached_property
    def _indexes(self) -> Ints:
        return np.array(self.indexes, np.int32)

    @property
    def n_terms(self) -> int:
        return len(self.indexes)

    def labels(self, columns: Sequence[int]) -> list[str]:
        indexes = self.indexes
        return [f"x{indexes[column]}" for column in columns]

    def term_names(self) -> list[str]:
        return self.labels(range(self.n_terms))

    def about_unknown(self, count: int, examples: Sequence[object]) -> Notice:
        message = (
            f"There are indexes that training did not have, in {count:,} of the rows. They have no effect."
        )
        return {"code": "unseen_index", "message": message}

    @property
    def n_views(self) -> int:
        return self.n_terms

    def views(self) -> list[dict[str, Any]]:
        return [
            {"name": name, "kind": "numeric", "is_sparse": True}
            for name in self.labels(range(self.n_terms)[:_MOST_LISTED])
        ]
