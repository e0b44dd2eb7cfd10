"""The one way from values to a model's inputs, for JSON, tensors, frames and files."""

from collections.abc import Callable, Iterable

import numpy as np

from logitd.common.errors import Notice
from logitd.core.arrays import Floats, Ints
from logitd.features.categorical import CategoricalFeature
from logitd.features.encoding import Encoding
from logitd.features.feature import Cells
from logitd.features.inputs import Inputs

_MOST_EXAMPLES = 8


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


def read_inputs(
    encoding: Encoding,
    cells_of: Callable[[int], Cells],
    n_rows: int,
    unknowns: Unknowns,
    values: Floats | None = None,
    codes: Ints | None = None,
) -> Inputs:
    """Each feature reads its cells, which `cells_of` gives by the feature's index.

    A source that has found all its numbers or all its levels to need no rules gives `values` or `codes`.
    """
    if values is None:
        values = np.empty((n_rows, len(encoding.numeric)), order="F")
        for slot, index in enumerate(encoding.numeric_indexes):
            values[:, slot] = encoding.features[index].read(cells_of(index))
    if codes is None:
        codes = np.empty((len(encoding.categorical), n_rows), np.int32)
        for slot, index in enumerate(encoding.categorical_indexes):
            codes[slot] = encoding.features[index].read(cells_of(index))
    entries = [encoding.features[index].read(cells_of(index)) for index in encoding.sparse_indexes]
    inputs = encoding.with_entries(Inputs(values, codes, []), entries)
    counts = encoding.count_unknown(inputs)
    unknowns.counts += counts
    for index in counts.nonzero()[0].tolist():
        if isinstance(feature := encoding.features[index], CategoricalFeature):
            unknowns.add_examples(
                index, cells_of(index).distinct(codes[encoding.slots[index]] == feature.unseen)
            )
    return inputs
