"""The one way from values to a model's inputs, for JSON, tensors, frames and files."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol

import numpy as np

from logitd.common.errors import BadCell, InvalidInput, Notice, quoted
from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.data.sparse import Sparse
from logitd.features.binning import Intervals
from logitd.features.categorical import CategoricalFeature
from logitd.features.encoding import Encoding
from logitd.features.extent import Extent
from logitd.features.feature import Cells
from logitd.features.inputs import LARGEST_NUMBER, Inputs
from logitd.features.numeric import NumericFeature
from logitd.features.sources.faults import MOST_FAULTS, Faults
from logitd.features.sparse import GAUGES, SparseFeature
from logitd.features.vector import VectorFeature

_MOST_EXAMPLES = 8


class SourceCells(Cells, Protocol):
    """A cell that cannot be read goes into the source's `Faults`, and is given as a gap."""

    def describe(self, row: int) -> str:
        """Where a cell is and what it holds, as the start of a sentence."""


class Unknowns:
    """The gaps and unseen levels of a request, of all the pieces of a file, or of a training's test rows."""

    def __init__(self, encoding: Encoding) -> None:
        self._features = encoding.features
        self.counts = np.zeros(len(encoding.features), np.int64)
        self._examples: dict[int, list[object]] = {}

    def add_examples(self, index: int, values: Iterable[object]) -> None:
        self._examples[index] = list(dict.fromkeys([*self._examples.get(index, ()), *values]))[
            :_MOST_EXAMPLES
        ]

    def notices(self) -> list[Notice]:
        notices = (
            self._features[index].about_unknown(int(self.counts[index]), self._examples.get(index, ()))
            for index in self.counts.nonzero()[0].tolist()
        )
        return [notice for notice in notices if notice]


class Ranges:
    """For each numeric feature, the numbers between which none is out of range."""

    def __init__(self, encoding: Encoding) -> None:
        limits = [_limits(feature) for feature in encoding.numeric]
        # Each has the shape of one row, which spares a single row the time of broadcasting.
        self._lows, self._highs = (
            np.reshape(limits, (1, -1, 2)).clip(-LARGEST_NUMBER, LARGEST_NUMBER).transpose(2, 0, 1).copy()
        )
        axes = (binning.axes[0] for binning in encoding.binnings)
        self._special = {
            encoding.slots[a.feature]: a.special for a in axes if isinstance(a, Intervals) and a.special
        }

    def hold(self, values: Floats) -> bool:
        """Whether all are in range, and so none is NaN or too large."""
        # To look for a False among the bytes takes a tenth of the time of `all`.
        return 0 not in (values >= self._lows).tobytes("A") and 0 not in (values <= self._highs).tobytes("A")

    def is_outside(self, values: Floats) -> Mask:
        """A scorecard's special values never are, even if training had none of them."""
        is_outside: Mask = (values < self._lows) | (values > self._highs)
        for slot, special in self._special.items():
            is_outside[:, slot] &= ~np.isin(values[:, slot], special)
        return is_outside


def _limits(feature: NumericFeature | VectorFeature) -> tuple[float, float]:
    """A date has no extent, since new rows are expected to be later than all of training's."""
    return feature.extent.limits if feature.extent else (-np.inf, np.inf)


class _Far(NamedTuple):
    """A number that is out of range, in words."""

    subject: str
    value: str
    where: str


def _far_outside(extent: Extent | None, written: Callable[[float], str]) -> str:
    assert extent
    return f"far outside the training range of {written(extent.low)} to {written(extent.high)}"


class Reading:
    """Of the rows of one request, or of all the pieces of one file.

    A value that the model can only guess about gets a warning, or with `strict` is a fault.
    """

    def __init__(self, encoding: Encoding, ranges: Ranges, faults: Faults, strict: bool) -> None:
        self.encoding, self.faults = encoding, faults
        self._ranges, self._strict, self._unknowns = ranges, strict, Unknowns(encoding)
        self._far: dict[int, tuple[int, _Far]] = {}  # by feature, the count of such rows and the first

    def inputs(
        self,
        cells_of: Callable[[int], SourceCells],
        n_rows: int,
        values: Floats | None = None,
        codes: Ints | None = None,
    ) -> Inputs:
        """Each feature reads its cells, which `cells_of` gives by the feature's index. Check `faults` afterwards.

        A source that has found all its numbers or all its levels to need no rules gives `values` or `codes`.
        """
        encoding = self.encoding
        if values is None:
            values = np.empty((n_rows, len(encoding.numeric)), order="F")
            for slot, index in enumerate(encoding.numeric_indexes):
                values[:, slot] = self._column(index, cells_of)
        if codes is None:
            codes = np.empty((len(encoding.categorical), n_rows), np.int32)
            for slot, index in enumerate(encoding.categorical_indexes):
                codes[slot] = self._column(index, cells_of)
        entries = [self._column(index, cells_of) for index in encoding.sparse_indexes]
        inputs = encoding.with_entries(Inputs(values, codes, []), entries)
        self._note_unknown(inputs, cells_of)
        self._note_far_numbers(values, cells_of)
        if isinstance(vector := encoding.features[0], VectorFeature):
            self._note_far_entries(vector, entries[0].terms, cells_of)
        return inputs

    def notices(self) -> list[Notice]:
        far = (_about_far(*found) for _, found in sorted(self._far.items()))
        return [*self._unknowns.notices(), *far]

    def _column(self, index: int, cells_of: Callable[[int], SourceCells]) -> Any:
        try:
            return self.encoding.features[index].read(cells_of(index))
        except InvalidInput as error:  # such as an absent column, or dates in two orders
            whole = BadCell(row=None, feature=self.encoding.names[index], code=error.code)
            raise InvalidInput(error.code, error.detail, [whole]) from None

    def _note_unknown(self, inputs: Inputs, cells_of: Callable[[int], SourceCells]) -> None:
        counts = self.encoding.count_unknown(inputs)
        self._unknowns.counts += counts
        for index in counts.nonzero()[0].tolist():
            feature = self.encoding.features[index]
            if self._strict and (notice := feature.about_unknown(1, ())):
                is_unknown, finding = _find_unknown(self.encoding, index, inputs)
                self._refuse(is_unknown, index, cells_of, notice["code"], finding)
            elif isinstance(feature, CategoricalFeature) and not self.faults:
                is_unknown, _ = _find_unknown(self.encoding, index, inputs)
                self._unknowns.add_examples(index, cells_of(index).distinct(is_unknown))

    def _note_far_numbers(self, values: Floats, cells_of: Callable[[int], SourceCells]) -> None:
        if not np.count_nonzero(is_outside := self._ranges.is_outside(values)):
            return
        for slot in np.flatnonzero(is_outside.any(axis=0)).tolist():
            is_far, feature = is_outside[:, slot], self.encoding.numeric[slot]
            value = feature.written(values[is_far.argmax(), slot])
            first = _Far(quoted(feature.name), value, _far_outside(feature.extent, feature.written))
            self._note_far(is_far, self.encoding.numeric_indexes[slot], cells_of, first, "is")

    def _note_far_entries(
        self, feature: VectorFeature, terms: Sparse, cells_of: Callable[[int], SourceCells]
    ) -> None:
        low, high = _limits(feature)
        if len(places := np.flatnonzero((terms.values < low) | (terms.values > high))):
            is_far = np.zeros(len(terms), bool)
            is_far[terms.starts.searchsorted(places, "right") - 1] = True
            [name] = feature.labels([terms.columns[places[0]]])
            value = f"{name} = {terms.values[places[0]]:.15g}"
            first = _Far("An entry", value, _far_outside(feature.extent, "{:.15g}".format))
            self._note_far(is_far, 0, cells_of, first, f"has a value ({value})")

    def _note_far(
        self, is_far: Mask, index: int, cells_of: Callable[[int], SourceCells], first: _Far, verb: str
    ) -> None:
        if self._strict:
            self._refuse(is_far, index, cells_of, "out_of_range", f"{verb} {first.where}")
        else:
            count, first = self._far.get(index, (0, first))
            self._far[index] = count + int(np.count_nonzero(is_far)), first

    def _refuse(
        self, is_bad: Mask, index: int, cells_of: Callable[[int], SourceCells], code: str, finding: str
    ) -> None:
        name = self.encoding.names[index]
        # A cell that could not be read looks like a gap, but has its fault already.
        rows = [
            row for row in np.flatnonzero(is_bad)[:MOST_FAULTS].tolist() if not self.faults.has(row, name)
        ]
        if rows:
            remedy = "Correct it, or leave out strict to get a prediction with a warning."
            detail = f"{cells_of(index).describe(rows[0])}, which {finding}. {remedy}"
            self.faults.add(rows, name, InvalidInput(code, detail))


def _find_unknown(encoding: Encoding, index: int, inputs: Inputs) -> tuple[Mask, str]:
    """The rows that `Encoding.count_unknown` counts for a feature, and what is wrong with their cells."""
    feature, slot = encoding.features[index], encoding.slots[index]
    if isinstance(feature, CategoricalFeature):
        return inputs.codes[slot] == feature.unseen, "is not a level that training had"
    if isinstance(feature, SparseFeature):
        shares = inputs.values[:, len(encoding.numeric) + len(GAUGES) * slot + GAUGES.index("unknown_share")]
        finding = "has no word that training had" if feature.takes == "text" else "training did not have"
        return shares > feature.warns_above, finding
    return np.isnan(inputs.values[:, slot]), "is a gap in a column that had none in training"


def _about_far(count: int, first: _Far) -> Notice:
    message = (
        f"{first.subject} is {first.where} in {count:,} of the rows, as with {first.value}. "
        "The model has seen nothing like them. Check the values and their unit."
    )
    return {"code": "out_of_range", "message": message}
