"""A fitted model. Every protocol's predictions end here."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.core.loss import probabilities, row_losses
from logitd.core.metrics import Tally, tally
from logitd.core.ranking import Rounding
from logitd.errors import InvalidInput
from logitd.model.encoding import Encoding
from logitd.model.features import Inputs, Spelling, Stored

Label = str | int | float

_CHUNK_ROWS = 4096


class Target(Stored):
    name: str
    classes: list[Label]  # negative, then positive, if there are two
    one_vs_rest: bool = False
    threshold: float | None = 0.5  # None with more than two classes
    class_weights: list[float] | None = None  # with more, the largest of weight times probability wins

    @property
    def labels(self) -> list[str]:
        """The classes as text."""
        return [str(label) for label in self.classes]


@dataclass(frozen=True)
class Model:
    encoding: Encoding
    spelling: Spelling
    target: Target
    theta: Floats  # (outputs, all terms of the encoding), in the columns' own units

    @property
    def column_names(self) -> list[str]:
        return [self.target.name, *self.encoding.names]

    def scores(self, inputs: Inputs) -> Floats:
        """(outputs, rows)."""
        if len(inputs.values) > _CHUNK_ROWS:
            chunks = (
                slice(start, start + _CHUNK_ROWS) for start in range(0, len(inputs.values), _CHUNK_ROWS)
            )
            return np.hstack(
                [self.scores(Inputs(inputs.values[rows], inputs.codes[:, rows], [])) for rows in chunks]
            )
        # Each row is summed on its own. A matrix product rounds by position, which would give equal
        # rows unequal scores, and so break ties.
        intercepts, slopes, effects, starts = self._parts
        scores: Floats = np.vecdot(np.ascontiguousarray(self.encoding.dense(inputs)), slopes) + intercepts
        if len(starts):
            scores += np.add.reduce(effects.take(inputs.codes.T + starts, axis=1), axis=2)
        return scores

    def probabilities(self, scores: Floats) -> Floats:
        """(classes, rows)"""
        return probabilities(scores, self.target.one_vs_rest)

    def threshold(self, wanted: float | None) -> float | None:
        """The threshold in force when a request asks for `wanted`."""
        if self.target.threshold is None and wanted not in (None, 0.5):
            raise InvalidInput(
                "invalid_field",
                f"threshold applies to two classes, and this model has {len(self.target.classes)}. Leave it out.",
            )
        return self.target.threshold if wanted is None or self.target.threshold is None else wanted

    def decide(self, probabilities: Floats, threshold: float | None) -> Ints:
        """Class indexes. `threshold` is what `self.threshold` returned."""
        if threshold is not None:
            return np.asarray(probabilities[1] > threshold, np.int8)
        if self.target.class_weights:
            probabilities = probabilities * np.array(self.target.class_weights)[:, None]
        return probabilities.argmax(axis=0)  # type: ignore[no-any-return]

    def labels(self, decisions: Ints) -> list[Label]:
        return [self.target.classes[index] for index in decisions.tolist()]

    def tally(
        self,
        inputs: Inputs,
        y: Ints,
        weight: Floats | None,
        threshold: float | None,
        roundings: Sequence[Rounding] = (),
    ) -> Tally:
        scores = self.scores(inputs)
        shares = self.probabilities(scores)
        losses = row_losses(scores, y, self.target.one_vs_rest)
        return tally(shares, losses, y, weight, self.decide(shares, threshold), roundings)

    @cached_property
    def baseline(self) -> Floats:
        """The mean score of the training rows, per output."""
        levels = sum(effects[:, -1] for effects in self.level_effects)
        return np.asarray(self.theta[:, 0] + self._slopes @ self.encoding.means + levels)

    def contributions(self, inputs: Inputs) -> Floats:
        """(rows, features, outputs): how far each feature moves the score from `baseline`.

        The two features of a product share its effect equally.
        """
        encoding = self.encoding
        deviations = encoding.dense(inputs) - encoding.means
        parts = np.zeros((len(deviations), len(encoding.features), len(self.theta)))
        for term, deviation, slopes in zip(encoding.dense_terms, deviations.T, self._slopes.T, strict=True):
            for owner in term.features:
                parts[:, owner] += np.outer(deviation, slopes) / len(term.features)
        for index, (feature, slot) in enumerate(zip(encoding.features, encoding.slots, strict=True)):
            if feature.kind == "categorical":
                effects = self.level_effects[slot]
                parts[:, index] += effects.T[inputs.codes[slot]] - effects[:, -1]
        return parts

    @cached_property
    def _parts(self) -> tuple[Floats, Floats, Floats, Ints]:
        """Intercepts, slopes, all level effects side by side, and where each feature's start."""
        sizes = np.array([effects.shape[1] for effects in self.level_effects], np.intp)
        effects = np.hstack([self.theta[:, :0], *self.level_effects])
        return self.theta[:, :1], self._slopes[:, None], effects, np.cumsum(sizes) - sizes

    @cached_property
    def _slopes(self) -> Floats:
        return np.ascontiguousarray(self.theta[:, 1 : 1 + self.encoding.layout.n_dense])

    @cached_property
    def level_effects(self) -> list[Floats]:
        """Per categorical feature, (outputs, levels + 1). The last, for unseen levels, is the average."""
        return [
            np.column_stack([self.theta[:, span], self.theta[:, span] @ feature.shares])
            for feature, span in zip(self.encoding.categorical, self.encoding.layout.level_spans, strict=True)
        ]
