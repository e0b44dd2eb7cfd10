"""A family turns scores, which are (outputs, rows), into the probabilities of the classes, (classes, rows)."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.core.data.rows import Block
from logitd.core.families.losses import (
    BinaryLoss,
    Loss,
    MultinomialLoss,
    log_sigmoid,
    log_softmax,
    sigmoid,
    sigmoid_slope,
)
from logitd.core.families.ordinal import OrdinalLoss, log_between, with_ends

_BOTH_SIGNS = np.array([[-1.0], [1.0]])


@dataclass(frozen=True)
class Family(ABC):
    name: ClassVar[str]
    n_classes: int
    allows_firth = False

    @property
    def scored_classes(self) -> range:
        """The class that each output is the score of."""
        return range(self.n_classes)

    @property
    def n_outputs(self) -> int:
        return len(self.scored_classes)

    @property
    def reported_classes(self) -> range:
        """Those whose probabilities are worth telling. Of two, that is the positive one."""
        return range(1, 2) if self.n_classes == 2 else range(self.n_classes)

    @property
    def n_cuts(self) -> int:
        return 0

    @abstractmethod
    def losses(self) -> list[Loss]:
        """One for each problem that is fitted apart. Their outputs, in order, are the family's."""

    @abstractmethod
    def log_probabilities(self, scores: Floats) -> Floats: ...

    def probabilities(self, scores: Floats) -> Floats:
        return np.exp(self.log_probabilities(scores))

    def probabilities_and_losses(self, scores: Floats, y: Ints) -> tuple[Floats, Floats]:
        logs = self.log_probabilities(scores)
        return np.exp(logs), -logs[y, np.arange(len(y))]

    def probability_slopes(self, scores: Floats) -> Floats:
        """(reported classes, scores, rows): the derivative of each probability by each score."""
        raise NotImplementedError  # for a family whose losses are fitted apart, and so have no joint covariance

    def row_losses(self, scores: Floats, y: Ints) -> Floats:
        return -self.log_probabilities(scores)[y, np.arange(len(y))]

    def value_and_slope(self, scores: Floats, block: Block) -> tuple[float, Floats]:
        """Of all its losses together. Overwrites `scores`."""
        values, slopes = zip(
            *(loss.value_and_slope(part, block) for loss, part in self._split(scores)), strict=True
        )
        return sum(values), np.concatenate(slopes)

    def curvatures(self, scores: Floats) -> Floats:
        return np.concatenate([loss.curvatures(part) for loss, part in self._split(scores)])

    def _split(self, scores: Floats) -> Iterator[tuple[Loss, Floats]]:
        losses = self.losses()
        return zip(losses, scores.reshape(len(losses), -1, scores.shape[1]), strict=True)

    def intercepts(self, totals: Floats) -> Floats:
        """Those of the model with no features, for these total weights of the classes."""
        return np.log([totals[k] / np.delete(totals, k).sum() for k in self.scored_classes])

    def most_likely(self, scores: Floats) -> Ints:
        return np.asarray(scores.argmax(axis=0))

    def squeezed(self, per_output: Floats) -> Floats:
        """As scikit-learn gives it: without the first axis, if the family has one output only."""
        return per_output[0] if self.n_outputs == 1 else per_output


class Binary(Family):
    """One score: the log-odds of the second class."""

    name = "binary"
    allows_firth = True

    @property
    def scored_classes(self) -> range:
        return range(1, 2)

    def losses(self) -> list[Loss]:
        return [BinaryLoss()]

    def log_probabilities(self, scores: Floats) -> Floats:
        return log_sigmoid(scores * _BOTH_SIGNS)

    def probabilities(self, scores: Floats) -> Floats:
        return sigmoid(scores * _BOTH_SIGNS)

    def probabilities_and_losses(self, scores: Floats, y: Ints) -> tuple[Floats, Floats]:
        return self.probabilities(scores), self.row_losses(scores, y)

    def row_losses(self, scores: Floats, y: Ints) -> Floats:
        return -log_sigmoid(scores[0] * (2.0 * y - 1.0))

    def probability_slopes(self, scores: Floats) -> Floats:
        return sigmoid_slope(scores)[None]

    def most_likely(self, scores: Floats) -> Ints:
        return np.asarray(scores[0] > 0, np.int8)


class Multinomial(Family):
    """A score per class, through the softmax. Only their differences count."""

    name = "multinomial"

    def losses(self) -> list[Loss]:
        return [MultinomialLoss(self.n_classes)]

    def log_probabilities(self, scores: Floats) -> Floats:
        return log_softmax(scores)

    def probability_slopes(self, scores: Floats) -> Floats:
        shares, classes = self.probabilities(scores), np.arange(self.n_classes)
        slopes = -shares[:, None] * shares
        slopes[classes, classes] = 0.0
        slopes[classes, classes] = -slopes.sum(axis=1)  # which keeps the digits that 1 - p would lose
        return slopes

    def intercepts(self, totals: Floats) -> Floats:
        return np.asarray(np.log(totals) - np.log(totals).mean())


class OneVsRest(Family):
    """Each class's log-odds against all the others. The probabilities are scaled to add up to 1."""

    name = "ovr"

    def losses(self) -> list[Loss]:
        return [BinaryLoss(positive) for positive in range(self.n_classes)]

    def log_probabilities(self, scores: Floats) -> Floats:
        return log_softmax(log_sigmoid(scores))


class Ordinal(Family):
    """Proportional odds: one output, which gives a score for each cut between neighbouring classes."""

    name = "ordinal"

    @property
    def scored_classes(self) -> range:
        return range(self.n_classes - 1, self.n_classes)

    @property
    def n_cuts(self) -> int:
        return self.n_classes - 1

    def losses(self) -> list[Loss]:
        return [OrdinalLoss(self.n_cuts)]

    def log_probabilities(self, scores: Floats) -> Floats:
        ended = with_ends(scores)
        return log_between(ended[:-1], ended[1:])

    def probability_slopes(self, scores: Floats) -> Floats:
        signs = np.eye(self.n_classes, self.n_cuts, -1) - np.eye(self.n_classes, self.n_cuts)
        return np.asarray(signs[..., None] * sigmoid_slope(scores))


def family_for(n_classes: int, multi_class: str) -> Family:
    if n_classes == 2:
        return Binary(n_classes)
    return {OneVsRest.name: OneVsRest, Ordinal.name: Ordinal}.get(multi_class, Multinomial)(n_classes)
