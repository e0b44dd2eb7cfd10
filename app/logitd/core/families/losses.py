"""Log loss and its derivatives with respect to the scores, which are (outputs, rows)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, combinations

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.data.rows import Block

_EXP_LIMIT = 700.0  # exp overflows just above


def sigmoid(scores: Floats) -> Floats:
    """Accurate in both tails."""
    odds = np.exp(np.minimum(scores, _EXP_LIMIT))
    return odds / (1.0 + odds)


def log_softmax(scores: Floats) -> Floats:
    shifted = scores - scores.max(axis=0)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=0)))


@dataclass(frozen=True)
class BinaryLoss:
    """One class against all others."""

    positive: int = 1
    n_outputs = 1

    def value_and_slope(self, scores: Floats, block: Block) -> tuple[float, Floats]:
        """The weighted loss, and its derivative by each score. Overwrites `scores`."""
        sign = self._against(block)
        wrong = scores[0]  # log-odds of the class that the row is not
        wrong *= sign
        beyond = 0.0
        if wrong.max() > _EXP_LIMIT:
            beyond = block.total(np.maximum(wrong - _EXP_LIMIT, 0.0))
            np.minimum(wrong, _EXP_LIMIT, out=wrong)
        odds = np.exp(wrong, out=wrong)
        value = block.total(np.log1p(odds)) + beyond
        odds /= odds + 1.0
        odds *= sign
        return value, block.weighted(scores)

    def curvatures(self, scores: Floats) -> Floats:
        odds = np.exp(-np.abs(scores))
        return np.asarray(odds / (1.0 + odds) ** 2)

    def gram_weights(self, scores: Floats) -> Iterator[Floats]:
        """A row of weights per Gram matrix that `assemble` needs, in batches no larger than `scores`."""
        yield self.curvatures(scores)

    def assemble(self, batches: Sequence[Floats]) -> Floats:
        """The Hessian, from the Gram matrices of each batch."""
        return np.asarray(batches[0][0])

    def own_curvature(self, scores: Floats) -> Floats:
        """The second derivative by each score."""
        return self.curvatures(scores)

    def curvature_times(self, scores: Floats, change: Floats) -> Floats:
        return np.asarray(self.curvatures(scores) * change)

    def margins(self, scores: Floats, block: Block) -> Floats:
        """(rivals, rows): how far each row's own class leads the others."""
        return np.asarray(-self._against(block) * scores)

    def _against(self, block: Block) -> Floats:
        sign: Floats = (block.y != self.positive).astype(np.float64)
        sign *= 2.0
        sign -= 1.0
        return sign


@dataclass(frozen=True)
class MultinomialLoss:
    """One score per class. The methods are those of `BinaryLoss`."""

    n_outputs: int

    def value_and_slope(self, scores: Floats, block: Block) -> tuple[float, Floats]:
        own = block.y.astype(np.intp) * len(block.y) + np.arange(len(block.y))
        scores -= scores.max(axis=0)
        own_scores = scores.take(own)
        np.exp(scores, out=scores)
        # The other classes are summed apart, or a confident row's small loss would be rounded away.
        scores.put(own, 0.0)
        others = scores.sum(axis=0)
        excess = others + np.expm1(own_scores)
        scores.put(own, -others)
        scores *= block.weighted(1.0 / (1.0 + excess))
        return block.total(np.log1p(excess) - own_scores), scores

    def gram_weights(self, scores: Floats) -> Iterator[Floats]:
        shares = np.exp(log_softmax(scores))
        return (shares[first] * shares[first + 1 :] for first in range(self.n_outputs - 1))

    def assemble(self, batches: Sequence[Floats]) -> Floats:
        # Built from pairs of classes, so that a shift common to all has exactly no curvature.
        n_terms, grams = batches[0].shape[1], chain.from_iterable(batches)
        hessian = np.zeros((self.n_outputs, n_terms, self.n_outputs, n_terms))
        for (first, second), gram in zip(combinations(range(self.n_outputs), 2), grams, strict=True):
            hessian[first, :, second] = hessian[second, :, first] = -gram
            hessian[first, :, first] += gram
            hessian[second, :, second] += gram
        return hessian.reshape(self.n_outputs * n_terms, -1)

    def own_curvature(self, scores: Floats) -> Floats:
        shares = np.exp(log_softmax(scores))
        return np.asarray(shares * (1.0 - shares))

    def curvature_times(self, scores: Floats, change: Floats) -> Floats:
        shares = np.exp(log_softmax(scores))
        return np.asarray(shares * (change - (shares * change).sum(axis=0)))

    def margins(self, scores: Floats, block: Block) -> Floats:
        rivals = (block.y + np.arange(1, self.n_outputs)[:, None]) % self.n_outputs
        return np.asarray(
            np.take_along_axis(scores, block.y[None], 0) - np.take_along_axis(scores, rivals, 0)
        )


Loss = BinaryLoss | MultinomialLoss
