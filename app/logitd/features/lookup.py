"""A table of effects: a coefficient for each position of one axis, or for each cell of two.

Curves, effects per value, a date's hours and pairs of features are all lookups. As with a categorical feature's
levels, their terms are never built: the solver works on each row's code.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from logitd.common.stored import are_shares, ensure, rises
from logitd.core.arrays import Ints
from logitd.features.axes import MOST_SHOWN, AnyAxis, Bins
from logitd.features.feature import Derived, Feature, Term


class Lookup(Derived):
    """A row's key is its position, or with two axes `first * stride + second`. Its code is its cell's number."""

    kind: str = "lookup"
    axes: Annotated[list[AnyAxis], Field(min_length=1, max_length=2)]
    keys: list[int] | None = None  # of the cells that have a term, if not all do. The others share the last
    shares: list[float] = []  # noqa: RUF012 (of the training weight, in each cell)

    def model_post_init(self, _: Any) -> None:
        if self.keys is not None:
            are_sound = self.keys and len(self.axes) == 2 and rises([-1, *self.keys, self.n_keys])
            ensure(are_sound, "a lookup's keys do not rise")

    def check(self, features: Sequence[Feature]) -> None:
        ensure(all(axis.suits(features[axis.feature]) for axis in self.axes), "a lookup suits no feature")
        ensure(are_shares(self.shares, self.size), "a lookup's shares do not match its cells")

    @property
    def owners(self) -> tuple[int, ...]:
        return tuple(axis.feature for axis in self.axes)

    @property
    def is_curve(self) -> bool:
        return len(self.axes) == 1 and isinstance(self.axes[0], Bins)

    @property
    def stride(self) -> int:
        return self.axes[-1].size

    @property
    def n_keys(self) -> int:
        return math.prod(axis.size for axis in self.axes)

    @cached_property
    def size(self) -> int:
        """The number of terms. It is also the code of a row with an input that training did not have."""
        return self.n_keys if self.keys is None else len(self.keys) + 1

    def terms(self, features: Sequence[Feature], slots: Sequence[int]) -> list[Term]:
        return []

    def cell_names(self, features: Sequence[Feature]) -> list[str]:
        owners = [(axis, features[axis.feature]) for axis in self.axes]
        names = [axis.term_names(feature) for axis, feature in owners]
        if self.keys is None:
            return list(map(":".join, product(*names)))
        rest = ":".join(axis.name(feature) for axis, feature in owners) + "=(other)"
        return [f"{names[0][key // self.stride]}:{names[1][key % self.stride]}" for key in self.keys] + [rest]

    def codes(self, positions: Sequence[Ints]) -> Ints:
        """From each axis's positions."""
        if len(positions) == 1:
            return positions[0]
        first, second = positions
        codes = first.astype(np.intp) * self.stride + second
        if self.keys is not None:
            places = self._sorted_keys[:-1].searchsorted(codes)
            codes = np.where(self._sorted_keys.take(places) == codes, places, len(self.keys))
        codes[(first == self.axes[0].size) | (second == self.stride)] = self.size
        return codes

    def listed_positions(self) -> tuple[Ints, Ints]:
        """Of two axes, each pair that has a cell or an unknown input. Any other pair is in the last cell."""
        keys = np.arange(self.n_keys) if self.keys is None else self._sorted_keys[:-1]
        first, second = np.divmod(keys, self.stride)
        height, width = self.axes[0].size, self.stride
        return (
            np.concatenate([first, np.arange(height + 1), np.full(width, height)]),
            np.concatenate([second, np.full(height + 1, width), np.arange(width)]),
        )

    def shown_positions(self) -> list[Ints]:
        """For a chart: of each axis, all positions or else the commonest."""
        if self.keys is None:
            return [np.arange(axis.size) for axis in self.axes]
        totals = (
            np.bincount(each, self.shares[:-1]) for each in np.divmod(self._sorted_keys[:-1], self.stride)
        )
        return [np.sort(np.argsort(-total, kind="stable")[: MOST_SHOWN // 2]) for total in totals]

    @cached_property
    def _sorted_keys(self) -> Ints:
        return np.array([*(self.keys or ()), -1], np.intp)

    def describe(self) -> dict[str, Any]:
        return self.axes[0].model_dump(include={"edges"}) if self.is_curve else {}
