"""A fitted model. Every protocol's predictions end here."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import orjson

from logitd.common.errors import InvalidInput, quoted
from logitd.core.arrays import Floats, Ints
from logitd.core.metrics.evaluation import Tally, tally
from logitd.core.metrics.ranking import Rounding
from logitd.features.encoding import Encoding
from logitd.features.inputs import Examples, Inputs, in_blocks
from logitd.model.target import Label, Target

BLOCK_CELLS = 2**19  # the most numbers in an array that is made for many rows at once
_CACHED_ROWS = 4096  # so many rows are scored while they are in the processor's cache


@dataclass(frozen=True)
class Model:
    encoding: Encoding
    target: Target
    theta: Floats  # (outputs, all terms of the encoding), in the columns' own units
    means: Floats  # of the dense terms, over the training rows in which they were known

    @cached_property
    def block_rows(self) -> int:
        """How many rows to predict at once. Each takes a number per class, however short it was as text."""
        return max(BLOCK_CELLS // len(self.target.classes), 1)

    @cached_property
    def row_effort(self) -> int:
        """The work of predicting a row, in probabilities. One costs as much as about 32 terms of a score."""
        n_terms = (
            self.encoding.layout.n_dense
            + len(self.encoding.coded)
            + 16 * len(self.encoding.lookups)
            + 32 * len(self.encoding.sparse)
        )
        return len(self.target.classes) + len(self.theta) * n_terms // 32

    @cached_property
    def label_bytes(self) -> int:
        """The most that a predicted label takes in a JSON list."""
        return 1 + max(len(orjson.dumps(label)) for label in self.target.classes)

    @cached_property
    def _scored_rows(self) -> int:
        """How many rows to score at once. Each takes its dense terms, and its levels' effects per output."""
        cells = self.encoding.layout.n_dense + len(self.theta) * len(self.encoding.coded)
        return min(max(BLOCK_CELLS // max(cells, 1), 1), _CACHED_ROWS)

    @cached_property
    def explained_rows(self) -> int:
        """How many rows to take the `contributions` of at once."""
        cells = self.encoding.layout.n_dense + len(self.theta) * len(self.encoding.features)
        return min(max(BLOCK_CELLS // cells, 1), 4 * _CACHED_ROWS)

    def scores(self, inputs: Inputs) -> Floats:
        """(outputs, rows)."""
        if len(inputs.values) > self._scored_rows:
            return np.hstack([self.scores(block) for _, block in in_blocks(inputs, self._scored_rows)])
        # Each row is summed on its own. A matrix product rounds by position, which would give equal
        # rows unequal scores, and so break ties.
        intercepts, slopes, effects, starts, ones = self._parts
        scores: Floats = (
            np.vecdot(np.ascontiguousarray(self.encoding.dense(inputs, self.means)), slopes) + intercepts
        )
        if starts.size:
            scores = scores + np.vecdot(effects.take(self.encoding.codes(inputs).T + starts, 1), ones)
        if inputs.sparse is not None:
            scores += inputs.sparse.times(self.sparse_theta)
        return scores

    def probabilities(self, scores: Floats) -> Floats:
        """(classes, rows)"""
        return self.target.family.probabilities(self.family_scores(scores))

    def family_scores(self, scores: Floats) -> Floats:
        """What the family takes. An ordinal model's one score becomes one for each cut."""
        return scores - np.array(self.cuts)[:, None] if self.cuts else scores

    @cached_property
    def cuts(self) -> list[float]:
        return self.theta[0, self.encoding.layout.cut_span].tolist()  # type: ignore[no-any-return]

    def threshold(self, wanted: float | None) -> float | None:
        """The threshold in force when a request asks for `wanted`."""
        if self.target.threshold is None and wanted not in (None, 0.5):
            raise InvalidInput(
                "invalid_field",
                f"threshold applies to two classes, and this model has {len(self.target.classes)}. Leave it out.",
            )
        return self.target.threshold if wanted is None or self.target.threshold is None else wanted

    def require_dense(self, export: str) -> None:
        for feature in self.encoding.sparse:
            what = (
                f"the text feature {quoted(feature.name)}"
                if feature.takes == "text"
                else "a LIBSVM file's sparse features"
            )
            raise InvalidInput(
                "not_exportable",
                f"{export} cannot hold {what}. Export format=npz, which logitd.load opens in Python.",
            )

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
        examples: Examples,
        threshold: float | None,
        roundings: Sequence[Rounding] = (),
        members_only: bool = False,
    ) -> Tally:
        inputs, y, weight = examples
        shares, losses = self.target.family.probabilities_and_losses(
            self.family_scores(self.scores(inputs)), y
        )
        return tally(shares, losses, y, weight, self.decide(shares, threshold), roundings, members_only)

    @cached_property
    def baseline(self) -> Floats:
        """The mean score of the training rows without their sparse terms, per output."""
        levels = sum(effects[:, -1] for effects in self.level_effects)
        return np.asarray(self.theta[:, 0] + self._slopes @ self.means + levels)

    def contributions(self, inputs: Inputs) -> Floats:
        """(rows, features, outputs): how far each feature moves the score from `baseline`."""
        encoding = self.encoding
        deviations = encoding.dense(inputs, self.means) - self.means
        parts = np.zeros((len(deviations), len(encoding.features), len(self.theta)))
        for (term, owners), deviation, slopes in zip(
            encoding.owned_terms, deviations.T, self._slopes.T, strict=True
        ):
            own = term.split(inputs) if term.split else np.zeros((len(owners), 1))
            for owner, share in zip(owners, own + (deviation - own.sum(axis=0)) / len(owners), strict=True):
                parts[:, owner] += np.outer(share, slopes)
        for (_, owners), effects, codes in zip(
            encoding.coded, self.level_effects, encoding.codes(inputs), strict=True
        ):
            for owner in owners:
                parts[:, owner] += (effects.T[codes] - effects[:, -1]) / len(owners)
        for index, span, entries in zip(
            encoding.sparse_indexes, encoding.sparse_spans, encoding.entries(inputs), strict=True
        ):
            parts[:, index] = entries.terms.times(self.sparse_theta[:, span]).T
        return parts

    @cached_property
    def sparse_theta(self) -> Floats:
        return np.ascontiguousarray(self.theta[:, self.encoding.layout.sparse_span])

    @cached_property
    def _parts(self) -> tuple[Floats, Floats, Floats, Ints, Floats]:
        """Intercepts, slopes, all level effects side by side, where each feature's start, and ones to sum them by."""
        sizes = np.array([effects.shape[1] for effects in self.level_effects], np.intp)
        effects = np.hstack([self.theta[:, :0], *self.level_effects])
        starts = (np.cumsum(sizes) - sizes)[None]
        return self.theta[:, :1], self._slopes[:, None], effects, starts, np.ones(len(sizes))

    @cached_property
    def _slopes(self) -> Floats:
        return np.ascontiguousarray(self.theta[:, 1 : 1 + self.encoding.layout.n_dense])

    @cached_property
    def level_effects(self) -> list[Floats]:
        """Per categorical feature and lookup, (outputs, levels + 1). The last, for unseen levels, is the average."""
        return [
            np.column_stack([self.theta[:, span], self.theta[:, span] @ shares])
            for (shares, _), span in zip(self.encoding.coded, self.encoding.layout.level_spans, strict=True)
        ]
