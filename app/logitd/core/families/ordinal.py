"""The loss of the proportional odds model, whose scores are the log-odds of being above each cut.

A row's class lies between two cuts. With `low` and `high` for their scores, and gap = low - high,
P = sigmoid(low) - sigmoid(high) = sigmoid(low) * sigmoid(-high) * (1 - exp(-gap)).
So the loss is two binary losses and a term of the gap alone, and none of them loses digits in the tails.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.core.data.rows import Block
from logitd.core.families.losses import Loss, log_sigmoid, sigmoid, sigmoid_slope

_NARROWEST, _WIDEST = 1e-100, 700.0  # gaps within these keep every derivative finite


def with_ends(scores: Floats) -> Floats:
    """Every row is above a cut under the first class, and below a cut over the last."""
    end = np.full((1, scores.shape[1]), np.inf)
    return np.concatenate([end, scores, -end])


def log_between(low: Floats, high: Floats) -> Floats:
    """The log of the probability of a class."""
    return np.asarray(np.log(-np.expm1(-_gaps(low, high))) + log_sigmoid(low) + log_sigmoid(-high))


def _gaps(low: Floats, high: Floats) -> Floats:
    return np.clip(low - high, _NARROWEST, _WIDEST)


def _cells(y: Ints) -> tuple[Ints, Ints]:
    """Where each row's low and high scores are in the flattened scores with ends."""
    low = y.astype(np.intp) * len(y) + np.arange(len(y))
    return low, low + len(y)


def _around_class(scores: Floats, y: Ints) -> tuple[Floats, Floats, Floats]:
    """Each row's low and high scores, and how fast its log-probability rises with the gap between them."""
    low, high = map(with_ends(scores).take, _cells(y))
    return low, high, 1 / np.expm1(_gaps(low, high))


@dataclass(frozen=True)
class OrdinalLoss(Loss):
    n_cuts: int
    n_outputs = 1

    def value_and_slope(self, scores: Floats, block: Block) -> tuple[float, Floats]:
        low, high, widening = _around_class(scores, block.y)
        slopes = self._by_cut(block.y, -sigmoid(-low) - widening, sigmoid(high) + widening)
        # A far row's scores may round to one number.
        cuts_rise = (scores[:-1] > scores[1:]).any(axis=1).all()
        return -block.total(log_between(low, high)) if cuts_rise else np.inf, block.weighted(slopes)

    def gram_weights(self, scores: Floats, block: Block) -> Iterator[Floats]:
        """As `CutDesign.gram` takes them."""
        low, high, widening = _around_class(scores, block.y)
        of_gaps = (block.y == np.arange(1, self.n_cuts)[:, None]) * (widening + widening**2)
        yield np.concatenate([self._by_cut(block.y, sigmoid_slope(low), sigmoid_slope(high)), of_gaps])

    def curvature_times(self, scores: Floats, change: Floats, block: Block) -> Floats:
        of_scores, of_gaps = np.split(next(self.gram_weights(scores, block)), [self.n_cuts])
        product, pulls = of_scores * change, of_gaps * np.diff(change, axis=0)
        product[1:] += pulls
        product[:-1] -= pulls
        return product

    def curvatures(self, scores: Floats) -> Floats:
        """As expected over the classes, and without the gaps' part. Only preconditioners use them."""
        above = sigmoid(with_ends(scores))
        return np.asarray((above[:-2] - above[2:]) * sigmoid_slope(scores))

    def margins(self, scores: Floats, block: Block) -> Floats:
        return np.where(block.y > np.arange(self.n_cuts)[:, None], scores, -scores)

    def start(self, totals: Floats) -> Floats:
        return self._log_odds_above(totals)[:1]

    def start_cuts(self, totals: Floats) -> Floats:
        return np.asarray(self.start(totals) - self._log_odds_above(totals))

    def _log_odds_above(self, totals: Floats) -> Floats:
        return np.asarray(np.log(totals[:0:-1].cumsum()[::-1] / totals[:-1].cumsum()))

    def _by_cut(self, y: Ints, at_low: Floats, at_high: Floats) -> Floats:
        """(cuts, rows), with these values at each row's two cuts and zero elsewhere."""
        values = np.zeros((self.n_cuts + 2, len(y)))
        for cells, each in zip(_cells(y), (at_low, at_high), strict=True):
            values.put(cells, each)
        return values[1:-1]
