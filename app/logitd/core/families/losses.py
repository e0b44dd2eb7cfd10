"""Log loss and its derivatives with respect to the scores, which are (outputs, rows)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, combinations
from typing import Protocol

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.data.rows import Block

_EXP_LIMIT = 700.0  # exp overflows just above


def sigmoid(scores: Floats) -> Floats:
    """Accurate in both tails."""
    odds = np.exp(np.minimum(scores, _EXP_LIMIT))
    return odds / (1.0 + odds)


def sigmoid_slope(scores: Floats) -> Floats:
    odds = np.exp(-np.abs(scores))
    return np.asarray(odds / (1.0 + odds) ** 2)


def log_sigmoid(scores: Floats) -> Floats:
    """Several times as quick as NumPy's `logaddexp`."""
    return np.asarray(np.minimum(scores, 0.0) - np.log1p(np.exp(-np.abs(scores))))


def log_softmax(scores: Floats) -> Floats:
    shifted = scores - scores.max(axis=0)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=0)))


class Loss(Protocol):
    """What the solvers need to know about one problem of a family."""

    n_outputs: int
    shift_invariant: bool = False  # whether adding one number to all of a row's scores changes nothing

    def value_and_slope(self, scores: Floats, block: Block) -> tuple[float, Floats]:
        """The weighted loss, and its derivative by each score. Overwrites `scores`."""

    def curvatures(self, scores: Floats) -> Floats:
        """The second derivative by each score."""

    def margins(self, scores: Floats, block: Block) -> Floats:
        """(other classes, rows): how far each row's true class leads each other one."""

    def start(self, totals: Floats) -> Floats:
        """The intercepts that Newton's method starts from, for these total weights of the classes."""

    def start_cuts(self, totals: Floats) -> Floats:
        """Likewise the cuts, if it has any."""
        return np.zeros(0)

    def first_step(self, totals: Floats, step: Floats, decrement: float) -> Floats:
        """Newton's step from there, improved if the loss knows how."""
        return step

    # The rest is for one output. A loss with several overrides it.

    def curvature_times(self, scores: Floats, change: Floats, block: Block) -> Floats:
        return np.asarray(self.curvatures(scores) * change)

    def gram_weights(self, scores: Floats, block: Block) -> Iterator[Floats]:
        """A row of weights per Gram matrix that `assemble` needs, in batches no larger than `scores`."""
        yield self.curvatures(scores)

    def assemble(self, batches: Sequence[Floats]) -> Floats:
        """The Hessian, from the Gram matrices of each batch."""
        return np.asarray(batches[0][0])


@dataclass(frozen=True)
class BinaryLoss(Loss):
    """One class against all others."""

    positive: int = 1
    n_outputs = 1

    def value_and_slope(self, scores: Floats, block: Block) -> tuple[float, Floats]:
        sign = self._signs(block)
        wrong = scores[0]  # log-odds of the class that the row is not
        wrong *= sign
        beyond = 0.0
        if np.maximum.reduce(wrong) > _EXP_LIMIT:
            beyond = block.total(np.maximum(wrong - _EXP_LIMIT, 0.0))
            np.minimum(wrong, _EXP_LIMIT, out=wrong)
        odds = np.exp(wrong, out=wrong)
        value = block.total(np.log1p(odds)) + beyond
        odds /= odds + 1.0
        odds *= sign
        return value, block.weighted(scores)

    def curvatures(self, scores: Floats) -> Floats:
        return sigmoid_slope(scores)

    def margins(self, scores: Floats, block: Block) -> Floats:
        return np.asarray(-self._signs(block) * scores)

    def start(self, totals: Floats) -> Floats:
        share = min(totals[self.positive] / totals.sum(), 1 - 1e-12)
        return np.log([share / (1 - share)])

    def first_step(self, totals: Floats, step: Floats, decrement: float) -> Floats:
        # This step is least squares, with R squared = decrement / total.
        # Stretched, it is Fisher's linear discriminant, which is much closer to the optimum.
        total = float(totals.sum())
        share, explained = min(float(totals[self.positive]) / total, 1 - 1e-12), min(decrement / total, 0.8)
        step = step.copy()
        step[0] -= explained * (1 / share - 1 / (1 - share)) / 2
        return step / (1 - explained)

    def _signs(self, block: Block) -> Floats:
        """-1 for the positive class and 1 for the others."""
        sign: Floats = (block.y != self.positive) * 2.0
        sign -= 1.0
        return sign


@dataclass(frozen=True)
class MultinomialLoss(Loss):
    n_outputs: int
    shift_invariant = True

    def value_and_slope(self, scores: Floats, block: Block) -> tuple[float, Floats]:
        true_cells = block.y.astype(np.intp) * len(block.y) + np.arange(len(block.y))
        scores -= scores.max(axis=0)
        true_scores = scores.take(true_cells)
        np.exp(scores, out=scores)
        # The other classes are summed apart, or a confident row's small loss would be rounded away.
        scores.put(true_cells, 0.0)
        others = scores.sum(axis=0)
        excess = others + np.expm1(true_scores)
        scores.put(true_cells, -others)
        scores *= block.weighted(1.0 / (1.0 + excess))
        return block.total(np.log1p(excess) - true_scores), scores

    def gram_weights(self, scores: Floats, block: Block) -> Iterator[Floats]:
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

    def curvatures(self, scores: Floats) -> Floats:
        shares = np.exp(log_softmax(scores))
        return np.asarray(shares * (1.0 - shares))

    def curvature_times(self, scores: Floats, change: Floats, block: Block) -> Floats:
        shares = np.exp(log_softmax(scores))
        return np.asarray(shares * (change - (shares * change).sum(axis=0)))

    def margins(self, scores: Floats, block: Block) -> Floats:
        others = (block.y + np.arange(1, self.n_outputs)[:, None]) % self.n_outputs
        return np.take_along_axis(scores, block.y[None], 0) - np.take_along_axis(scores, others, 0)

    def start(self, totals: Floats) -> Floats:
        return np.asarray(np.log(totals / totals[0]))
