"""From rows' inputs to their codes in all of a model's lookups."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from logitd.core.arrays import Ints
from logitd.features.axes import HALF_SECOND, Axis
from logitd.features.inputs import Inputs, in_blocks
from logitd.features.lookup import Lookup

if TYPE_CHECKING:
    from logitd.features.encoding import Encoding

_FEW_ROWS, _BLOCK_ROWS = 64, 2**15


class LookupReader:
    """An axis that several lookups share is worked out once."""

    def __init__(self, lookups: Sequence[Lookup]) -> None:
        places: dict[str, tuple[int, Axis]] = {}
        self.lookups = lookups
        self.places = [
            [places.setdefault(axis.model_dump_json(), (len(places), axis))[0] for axis in lookup.axes]
            for lookup in lookups
        ]
        self.axes = [axis for _, axis in places.values()]
        self._at_once: _AllAtOnce | None = None

    def with_codes(self, encoding: "Encoding", inputs: Inputs) -> Ints:
        """`inputs.codes`, followed by a row for each lookup."""
        n_rows, n_given = len(inputs.values), len(inputs.codes)
        if n_rows <= _FEW_ROWS and self.lookups:
            self._at_once = self._at_once or _AllAtOnce(self, encoding.places)
            return self._at_once.with_codes(inputs)
        codes = np.empty((n_given + len(self.lookups), n_rows), np.int32)
        codes[:n_given] = inputs.codes
        for rows, block in in_blocks(inputs, _BLOCK_ROWS):
            columns = encoding.columns(block)
            positions = [axis.positions(columns[axis.feature]) for axis in self.axes]
            for row, lookup, places in zip(codes[n_given:], self.lookups, self.places, strict=True):
                row[rows] = lookup.codes([positions[place] for place in places])
        return codes


class _AllAtOnce:
    """One search for all axes and one for all cells, since calls for each would cost a few rows more than the work.

    Complex numbers sort by their real part first. So with an axis's number as the real part and its edges as the
    imaginary parts, one sorted array holds the steps of all axes.
    """

    def __init__(self, reader: LookupReader, columns: list[int]) -> None:
        """`columns` says where each feature is among a row's numbers and then its codes."""
        axes, lookups = reader.axes, reader.lookups
        self._cyclic = np.flatnonzero([bool(axis.period) for axis in axes])
        self._periods = np.array([axis.period for axis in axes if axis.period])
        self._columns = np.array([columns[axis.feature] for axis in axes])
        self._axis_numbers = np.arange(len(axes), dtype=complex)[None]
        steps = [axis.steps() for axis in axes]
        starts = [complex(k, edge) for k, (edges, _) in enumerate(steps) for edge in (-np.inf, *edges)]
        self._edges = np.array(starts[1:])
        self._positions = np.concatenate([positions for _, positions in steps])

        # A row's key in a lookup is `first * stride + second`, plus an offset that sets the lookups apart.
        keys, codes = zip(*map(_steps_of_keys, lookups), strict=True)
        offsets = np.cumsum([0, *(each[-1] + 1 for each in keys[:-1])])
        self._places = np.array([[places[0], places[-1]] for places in reader.places])
        self._strides = np.array([[each.stride + 1 if len(each.axes) == 2 else 0, 1] for each in lookups])
        self._offsets = offsets[None]
        self._keys = np.concatenate([each + offset for each, offset in zip(keys, offsets, strict=True)])[1:]
        self._codes = np.concatenate(codes)

    def with_codes(self, inputs: Inputs) -> Ints:
        has_codes = len(inputs.codes) > 0
        rows = np.concatenate((inputs.values, inputs.codes.T), 1) if has_codes else inputs.values
        values = rows.take(self._columns, 1)
        if len(self._cyclic):
            values[:, self._cyclic] = (values[:, self._cyclic] + HALF_SECOND) % self._periods
        sought = self._axis_numbers.repeat(len(rows), 0)
        np.fmin(values, np.inf, sought.imag)  # A gap counts as infinite.
        positions = self._positions.take(self._edges.searchsorted(sought, "right"))
        keys = np.vecdot(positions.take(self._places, 1), self._strides) + self._offsets
        codes: Ints = self._codes.take(self._keys.searchsorted(keys, "right")).T
        return np.concatenate((inputs.codes, codes)) if has_codes else codes


def _steps_of_keys(lookup: Lookup) -> tuple[Ints, Ints]:
    """Rising keys, from 0 to the last, and the code from each one on."""
    if len(lookup.axes) == 1:
        return np.arange(lookup.size + 1), np.arange(lookup.size + 1)
    first, second = lookup.listed_positions()
    listed = first * (lookup.stride + 1) + second
    keys = np.unique(np.concatenate([[0], listed, listed + 1]))[:-1]
    return keys, lookup.codes(np.divmod(keys, lookup.stride + 1))
