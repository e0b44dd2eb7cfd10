"""Why a row scores as it does: the features that push it most toward the positive class, or the predicted one."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from logitd.core.arrays import Floats, Ints
from logitd.features.categorical import CategoricalFeature
from logitd.features.feature import Feature
from logitd.features.inputs import Inputs
from logitd.features.numeric import NumericFeature
from logitd.features.sparse import SparseFeature
from logitd.model.model import Model

EXPLAINED_REASONS = 4
_NAMED_WORDS = 3
_LEAST_PUSH = 1e-9  # in log-odds; a smaller one is the rounding of a value that is just average


class Reasons:
    """Up to `count` for each row, the strongest first. A row has fewer if fewer of its features push."""

    def __init__(
        self, model: Model, inputs: Inputs, contributions: Floats, decisions: Ints, count: int
    ) -> None:
        """`contributions` are what the model gives for these inputs."""
        self._model, self._inputs, self._count, encoding = model, inputs, count, model.encoding
        self._outputs, self._signs = _directions(model, contributions, decisions)
        # The arrays below are (rows, reasons). `_entries` are a LIBSVM row's, each of which is a feature to users.
        self._entries: Floats | None = None
        if encoding.features[0].takes == "entries":
            self._chosen, self._pushes, self._entries = self._strongest_entries(0, count)
            self._names = _labels(encoding.sparse[0], self._chosen)
        else:
            pushes = contributions[np.arange(len(decisions)), :, self._outputs]
            order = np.argsort(pushes * -self._signs[:, None], axis=1, kind="stable")[:, :count]
            self._pushes = np.take_along_axis(pushes, order, axis=1)
            self._chosen = np.where(self._pushes * self._signs[:, None] > _LEAST_PUSH, order, -1)
            self._names = np.array([*encoding.names, None], object)[self._chosen]

    def as_json(self) -> list[list[dict[str, Any]]]:
        is_given = self._chosen >= 0
        columns = (each[is_given].tolist() for each in (self._names, self._values(), self._pushes))
        reasons = [
            {"feature": name, "value": value, "contribution": push}
            for name, value, push in zip(*columns, strict=True)
        ]
        return [reasons[start:end] for start, end in pairwise([0, *is_given.sum(axis=1).cumsum().tolist()])]

    def as_texts(self) -> list[list[str | None]]:
        """For each of the `count` ranks and each row, a feature's name, which for a text its words follow."""
        texts, encoding = self._names.copy(), self._model.encoding
        for slot, index in enumerate(encoding.sparse_indexes if self._entries is None else ()):
            rows, ranks = np.nonzero(self._chosen == index)
            texts[rows, ranks] += ": " + self._words(slot)[rows]
        blank: list[str | None] = [None] * len(texts)
        return [*texts.T.tolist(), *[blank] * (self._count - texts.shape[1])]

    def _values(self) -> NDArray[Any]:
        if self._entries is not None:
            return self._entries
        encoding, values = self._model.encoding, np.full(self._chosen.shape, None, object)
        columns = encoding.columns(self._inputs)
        for index in set(self._chosen.ravel().tolist()) - {-1}:
            feature, (rows, ranks) = encoding.features[index], np.nonzero(self._chosen == index)
            if feature.takes == "text":
                values[rows, ranks] = self._words(encoding.slots[index])[rows]
            else:
                values[rows, ranks] = _as_read(feature, columns[index][rows].tolist())
        return values

    def _words(self, slot: int) -> NDArray[np.object_]:
        """Per row, those of a text that push most."""
        columns, _, _ = self._strongest_entries(slot, _NAMED_WORDS)
        words = _labels(self._model.encoding.sparse[slot], columns).tolist()
        return np.array([", ".join(filter(None, row)) for row in words], object)

    def _strongest_entries(self, slot: int, count: int) -> tuple[Ints, Floats, Floats]:
        """Of a sparse feature's entries that push most: their columns, or -1; their pushes; and their values."""
        encoding = self._model.encoding
        terms = encoding.entries(self._inputs)[slot].terms
        rows, theta = np.arange(len(terms)).repeat(terms.lengths), self._model.sparse_theta
        pushes = theta[:, encoding.sparse_spans[slot]][self._outputs[rows], terms.columns] * terms.values
        strengths, places = pushes * self._signs[rows], np.full((len(terms), count), -1)
        # Taking each row's strongest, again and again, is much quicker than sorting all entries.
        left = np.flatnonzero(strengths > _LEAST_PUSH)
        for rank in range(count):
            best = _highest_by_row(strengths, rows, left)
            best = _highest_by_row(-terms.columns, rows, best)
            places[rows[best], rank], strengths[best] = best, 0.0
            left = left[strengths[left] > 0]
        columns, pushes, values = (
            np.append(each, -1)[places] for each in (terms.columns, pushes, terms.values)
        )
        return columns, pushes, values


def _highest_by_row(values: NDArray[Any], rows: Ints, entries: Ints) -> Ints:
    """Of these entries, those that no other of their row exceeds."""
    values, starts = values[entries], np.flatnonzero(np.diff(rows[entries], prepend=-1))
    highest = np.maximum.reduceat(values, starts)
    return np.asarray(entries[values == highest.repeat(np.diff(starts, append=len(entries)))])


def _directions(model: Model, contributions: Floats, decisions: Ints) -> tuple[Ints, Ints]:
    """Per row, the output whose score the reasons are about, and whether they raise it (1) or lower it (-1).

    Ordered classes have one score. Raising it always favours the highest class, and lowering it the lowest. A
    class between is reached from that of the average row, or is that class, and then the row's own side counts.
    """
    outputs, signs = decisions.astype(np.intp) * (len(model.theta) > 1), np.ones(len(decisions), np.intp)
    if len(model.cuts) > 1:
        [usual] = model.decide(model.probabilities(model.baseline[:, None]), None)
        is_lower = np.where(decisions == usual, contributions.sum(axis=(1, 2)) < 0, decisions < usual)
        signs[(is_lower | (decisions == 0)) & (decisions < len(model.cuts))] = -1
    return outputs, signs


def _labels(feature: SparseFeature, columns: Ints) -> NDArray[np.object_]:
    """None for the column -1."""
    labels = np.full(columns.shape, None, object)
    distinct, places = np.unique(columns[columns >= 0], return_inverse=True)
    labels[columns >= 0] = np.array(feature.labels(distinct.tolist()), object)[places]
    return labels


def _as_read(feature: Feature, cells: list[Any]) -> list[Any]:
    """Numbers or codes as a request would write them, with None for a gap."""
    if isinstance(feature, CategoricalFeature):
        levels, unseen = feature.levels, feature.unseen
        return [levels[code] or None if code != unseen else None for code in cells]
    if isinstance(feature, NumericFeature) and feature.takes == "dates":
        return [feature.written(day) if day == day else None for day in cells]
    return [number if number == number else None for number in cells]
