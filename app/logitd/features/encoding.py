"""All of a model's features, and the terms that they make together.

Terms are in the solver's order: the intercept; the dense terms, of which the first are the numeric features'
values; then each categorical feature's levels; then each lookup's cells; then the sparse features' terms; then
the cuts of an ordinal model.
In a scorecard the features have no terms of their own, so there are only the intercept and the bins.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from logitd.common.stored import Stored, ensure
from logitd.core.arrays import Floats, Ints
from logitd.core.data.design import Layout, consecutive_spans
from logitd.core.data.sparse import Sparse
from logitd.features.binning import Binning, Scorecard
from logitd.features.categorical import CategoricalFeature
from logitd.features.expressions import Number, Plan
from logitd.features.feature import AnyDerived, AnyFeature, Derived, Term
from logitd.features.inputs import Inputs, in_blocks
from logitd.features.lookup import Lookup
from logitd.features.lookup_reader import LookupReader
from logitd.features.numeric import NumericFeature
from logitd.features.sparse import GAUGES, Entries, SparseFeature
from logitd.table.values.cells import name_key

T = TypeVar("T")

_CACHED_CELLS = 2**16  # so many numbers stay in the processor's cache through the steps of a plan


class Encoding(Stored):
    features: list[AnyFeature]
    derived: list[AnyDerived] = []  # noqa: RUF012 (pydantic copies it)
    scorecard: Scorecard | None = None  # the points of the bins, once they are fitted
    n_cuts: int = Field(0, ge=0, le=10**6, exclude_if=lambda count: not count)

    def model_post_init(self, _: Any) -> None:
        ensure(
            0 < len(self.names) == len(set(map(name_key, self.names))), "its features repeat or are absent"
        )
        owners = {index for derived in self.derived for index in derived.owners}
        ensure(owners <= set(range(len(self.features))), "a product refers to no feature or level")
        for derived in self.derived:
            derived.check(self.features)
        is_alone = len(self.features) == 1 or all(feature.takes != "entries" for feature in self.sparse)
        ensure(
            is_alone and not (self.sparse and self.lookups), "its sparse features do not go with the others"
        )
        ensure(self.layout.n_terms > 1, "it has no terms")
        if self.binnings or self.scorecard:
            owned = [derived.owners if isinstance(derived, Binning) else () for derived in self.derived]
            ensure(owned == [(index,) for index in range(len(self.features))], "a feature has no bins")
        if self.scorecard:
            sizes = tuple(map(len, self.scorecard.points))
            ensure(sizes == self.layout.n_levels, "its points do not match its bins")

    def with_derived(self, more: Sequence[Derived]) -> "Encoding":
        return (
            Encoding(features=self.features, derived=[*self.derived, *more], n_cuts=self.n_cuts)
            if more
            else self
        )

    @cached_property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    # The features by what `Inputs` holds for them, in the order of their slots.

    @cached_property
    def numeric(self) -> list[NumericFeature]:
        return [feature for feature in self.features if isinstance(feature, NumericFeature)]

    @cached_property
    def categorical(self) -> list[CategoricalFeature]:
        return [feature for feature in self.features if isinstance(feature, CategoricalFeature)]

    @cached_property
    def sparse(self) -> list[SparseFeature]:
        return [feature for feature in self.features if isinstance(feature, SparseFeature)]

    @cached_property
    def sparse_indexes(self) -> list[int]:
        return [index for index, feature in enumerate(self.features) if isinstance(feature, SparseFeature)]

    @cached_property
    def numeric_indexes(self) -> list[int]:
        return [index for index, feature in enumerate(self.features) if isinstance(feature, NumericFeature)]

    @cached_property
    def categorical_indexes(self) -> list[int]:
        return [
            index for index, feature in enumerate(self.features) if isinstance(feature, CategoricalFeature)
        ]

    @cached_property
    def slots(self) -> list[int]:
        return self.by_feature(*(range(len(each)) for each in (self.numeric, self.categorical, self.sparse)))

    @cached_property
    def places(self) -> list[int]:
        """Where each feature is among the numeric, then the categorical, then the sparse ones."""
        indexes = self.numeric_indexes + self.categorical_indexes + self.sparse_indexes
        return sorted(range(len(indexes)), key=indexes.__getitem__)

    def by_feature(self, numeric: Sequence[T], categorical: Sequence[T], sparse: Sequence[T] = ()) -> list[T]:
        """Sequences by slot, as one in the order of the features."""
        items = [*numeric, *categorical, *sparse]
        return [items[place] for place in self.places]

    def columns(self, inputs: Inputs) -> list[NDArray[Any]]:
        """Each feature's numbers, codes or lengths, as views."""
        numbers, n_numeric = list[NDArray[Any]](inputs.values.T), len(self.numeric)
        return self.by_feature(numbers[:n_numeric], list(inputs.codes), numbers[n_numeric :: len(GAUGES)])

    @cached_property
    def sparse_spans(self) -> list[slice]:
        """Of each sparse feature, among the columns of `Inputs.sparse`."""
        return consecutive_spans([feature.n_terms for feature in self.sparse], 0)

    def with_entries(self, inputs: Inputs, entries: Sequence[Entries]) -> Inputs:
        """These numbers and codes, with the entries of each sparse feature."""
        if not entries:
            return inputs
        values = np.concatenate([inputs.values, *(each.gauges for each in entries)], axis=1)
        if len(entries) == 1:
            return Inputs(values, inputs.codes, inputs.notices, entries[0].terms)
        runs = [each.terms for each in entries]
        order = np.argsort(
            np.concatenate([np.arange(len(run)).repeat(run.lengths) for run in runs]), kind="stable"
        )
        columns = np.concatenate(
            [run.columns + span.start for run, span in zip(runs, self.sparse_spans, strict=True)]
        )
        numbers = np.concatenate([run.values for run in runs])
        sparse = Sparse(np.sum([run.starts for run in runs], axis=0), columns[order], numbers[order])
        return Inputs(values, inputs.codes, inputs.notices, sparse)

    def entries(self, inputs: Inputs) -> list[Entries]:
        """The reverse of `with_entries`."""
        entries, first, sparse = [], len(self.numeric), inputs.sparse
        for span in self.sparse_spans:
            assert sparse is not None
            own = np.flatnonzero((sparse.columns >= span.start) & (sparse.columns < span.stop))
            terms = Sparse(
                own.searchsorted(sparse.starts), sparse.columns[own] - span.start, sparse.values[own]
            )
            entries.append(Entries(terms, inputs.values[:, first : (first := first + len(GAUGES))]))
        return entries

    @cached_property
    def owned_terms(self) -> list[tuple[Term, tuple[int, ...]]]:
        """Each dense term, with the indexes of the features that its effect is put down to."""
        terms: list[tuple[Term, tuple[int, ...]]] = [
            (term, (index,))
            for index, feature in enumerate(self.features)
            for term in feature.terms(self.slots[index])
            if not self.binnings
        ]
        for derived in self.derived:
            terms += [(term, derived.owners) for term in derived.terms(self.features, self.slots)]
        return sorted(terms, key=lambda pair: pair[0].group)

    @cached_property
    def dense_terms(self) -> list[Term]:
        return [term for term, _ in self.owned_terms]

    @cached_property
    def layout(self) -> Layout:
        n_levels = tuple(len(shares) for shares, _ in self.coded)
        n_sparse = sum(feature.n_terms for feature in self.sparse)
        return Layout(len(self.dense_terms), n_levels, n_sparse, self.n_cuts)

    @cached_property
    def offsets(self) -> tuple[int, ...]:
        """The terms whose coefficients are 1."""
        return tuple(1 + slot for slot, feature in enumerate(self.numeric) if not feature.is_fitted)

    @cached_property
    def lookups(self) -> list[Lookup]:
        return [derived for derived in self.derived if isinstance(derived, Lookup)]

    @cached_property
    def binnings(self) -> list[Binning]:
        """One for each feature of a scorecard, and otherwise none."""
        return [derived for derived in self.derived if isinstance(derived, Binning)]

    @cached_property
    def levelled(self) -> list[CategoricalFeature]:
        """The categorical features whose levels are terms."""
        return [] if self.binnings else self.categorical

    @cached_property
    def lookup_reader(self) -> LookupReader:
        return LookupReader(self.lookups)

    @cached_property
    def coded(self) -> list[tuple[list[float], tuple[int, ...]]]:
        """For each row of `codes`: its terms' shares of the training weight, and the features that it is of."""
        levels = zip(self.levelled, self.categorical_indexes, strict=False)
        return [(f.shares, (index,)) for f, index in levels] + [
            (each.shares, each.owners) for each in self.lookups
        ]

    def codes(self, inputs: Inputs) -> Ints:
        """(levelled features and lookups, rows)"""
        if not self.lookups:
            return inputs.codes
        return self.lookup_reader.with_codes(self, inputs)[-len(self.coded) :]

    def points(self, inputs: Inputs) -> Ints:
        """Of a scorecard: each row's whole points."""
        base, points, starts = self._points
        return np.asarray(base + np.add.reduce(points.take(self.codes(inputs) + starts)))

    @cached_property
    def _points(self) -> tuple[int, Ints, Ints]:
        """The base; all bins' points, with a 0 after each feature's for values in no bin; and where each starts."""
        assert self.scorecard
        points = [[*of_bins, 0] for of_bins in self.scorecard.points]
        starts = np.cumsum([0, *map(len, points[:-1])])[:, None]
        return self.scorecard.base_points, np.concatenate(points, dtype=np.int64), starts

    @cached_property
    def level_spans(self) -> list[slice]:
        """Of the categorical features' terms, which are empty in a scorecard."""
        if self.binnings:
            return [slice(0, 0)] * len(self.categorical)
        return self.layout.level_spans[: len(self.categorical)]

    @cached_property
    def term_names(self) -> list[str]:
        """Of all terms, and all distinct."""
        levels = (f"{feature.name}={level}" for feature in self.levelled for level in feature.levels)
        cells = (name for lookup in self.lookups for name in lookup.cell_names(self.features))
        sparse = chain.from_iterable(feature.term_names() for feature in self.sparse)
        dense, cuts = (term.name for term in self.dense_terms), (f"(cut {k + 1})" for k in range(self.n_cuts))
        return _distinct(["(intercept)", *dense, *levels, *cells, *sparse, *cuts])

    @cached_property
    def plan(self) -> Plan | None:
        """None if the dense terms are just the numeric features' values, or there are none."""
        expressions = [term.expression for term in self.dense_terms]
        is_plain = len(expressions) == len(self.numeric) and all(isinstance(e, Number) for e in expressions)
        return None if is_plain or not expressions else Plan.of(expressions)

    def dense(self, inputs: Inputs, means: Floats | None = None) -> Floats:
        """(rows, dense terms), which may be `inputs.values` itself.

        A term whose input is unknown is NaN, or takes its mean, which gives the row the term's average effect.
        """
        if self.plan and len(inputs.values) > (n_rows := _CACHED_CELLS // self.layout.n_dense + 64):
            dense = np.empty_like(inputs.values, shape=(len(inputs.values), self.layout.n_dense))
            for rows, block in in_blocks(inputs, n_rows):
                dense[rows] = self.dense(block, means)
            return dense
        dense = self.plan(inputs) if self.plan else inputs.values
        if dense.shape[1] > self.layout.n_dense:
            dense = dense[:, : self.layout.n_dense]
        if means is None or not np.count_nonzero(is_unknown := np.isnan(dense)):
            return dense
        return np.where(is_unknown, means, dense)

    def count_unknown(self, inputs: Inputs) -> Ints:
        """Per feature, the rows with a gap among its numbers, an unseen level, or too much that is unknown."""
        (unseen, limits, order), values = self._for_counting, inputs.values
        counts = [
            np.add.reduce(np.isnan(values), 0)[: len(self.numeric)],
            np.add.reduce(inputs.codes == unseen, 1),
        ]
        if self.sparse:
            counts.append(np.add.reduce(values[:, len(self.numeric) + 1 :: len(GAUGES)] > limits, 0))
        return np.concatenate(counts).take(order)

    @cached_property
    def _for_counting(self) -> tuple[Ints, Floats, Ints]:
        unseen = np.array([feature.unseen for feature in self.categorical], np.int32)[:, None]
        return unseen, np.array([feature.warns_above for feature in self.sparse]), np.array(self.places)


def _distinct(names: list[str]) -> list[str]:
    """A column called `a=b` must not hide level b of column a."""
    if len(set(names)) == len(names):
        return names
    seen: Counter[str] = Counter()
    for index, name in enumerate(names):
        while seen[names[index]]:
            seen[name] += 1
            names[index] = f"{name}#{seen[name]}"
        seen[names[index]] += 1
    return names
