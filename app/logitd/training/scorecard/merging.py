"""The best way to merge neighbouring pieces into bins whose event rates follow a trend, by dynamic programming."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.core.method import Trend

# A trend is one run of bins, or two. Each run has a direction, and the run that may come before it.
_RUNS: dict[Trend, tuple[int, Trend | None]] = {
    "up": (1, None),
    "down": (-1, None),
    "peak": (-1, "up"),
    "valley": (1, "down"),
    "free": (0, None),
}


class Demands(NamedTuple):
    """What each bin must have."""

    gain: float = 0.0  # in log-likelihood
    rows: float = 0.0
    of_each_class: float = 0.0


class Merged(NamedTuple):
    trend: Trend
    bins: Ints  # of each piece
    gain: float  # in log-likelihood over one bin, less what the further bins had to gain


def log_likelihood(rows: Floats, events: Floats) -> Floats:
    """Of bins that each have their own rate."""

    def x_log_x(x: Floats) -> Floats:
        return np.asarray(x * np.log(np.maximum(x, 1e-300)))

    return x_log_x(events) + x_log_x(rows - events) - x_log_x(rows)


def merge(rows: Floats, events: Floats, trend: Trend, demands: Demands) -> Merged:
    """`auto` is the better of `up` and `down`. If nothing meets the demands, all pieces are one bin."""
    trends: Sequence[Trend] = ("up", "down") if trend == "auto" else (trend,)
    runs = [*filter(None, [_RUNS[trends[0]][1]]), *trends]
    directions = np.array([_RUNS[run][0] for run in runs])[:, None, None]
    n_pieces, has_turn = len(rows), len(runs) > len(trends)

    # At [start, stop], these describe the bin of the pieces from `start` to before `stop`.
    sizes, hits = (np.append(0, np.cumsum(each)) for each in (rows, events))
    sizes, hits = sizes - sizes[:, None], hits - hits[:, None]
    is_allowed = (sizes > 0) & (sizes >= demands.rows)
    is_allowed &= np.minimum(hits, sizes - hits) >= demands.of_each_class - 1e-9 * sizes
    is_allowed[0, -1] = True
    scores = np.where(is_allowed, log_likelihood(sizes, hits) - demands.gain, -np.inf)
    rates = directions * (hits / np.where(sizes > 0, sizes, 1.0)).round(12)

    # The best score of the pieces before `stop`, if the last bin starts at `start` and is in this run.
    best = np.full((len(runs), n_pieces + 1, n_pieces + 1), -np.inf)
    best[:, 0] = scores[0]

    def earlier(start: int, stops: slice) -> Floats:
        """(runs, starts of the bin before, stops): the scores that a bin could be added to."""
        before = best[:, :start, start, None]
        if has_turn:
            before = np.maximum.accumulate(before)
        follows = rates[:, :start, start, None] < rates[:, None, start, stops] + (directions == 0)
        return np.where(follows, before, -np.inf)

    for start in np.flatnonzero(is_allowed[0, :-1] & is_allowed[:-1, -1]).tolist():
        stops = slice(start + 1, None)
        best[:, start, stops] = earlier(start, stops).max(axis=1) + scores[start, stops]

    run, start = divmod(int(best[:, :, -1].argmax()), n_pieces + 1)
    merged = Merged(
        runs[-1 if has_turn else run], np.zeros(n_pieces, int), best[run, start, -1] - scores[0, -1]
    )
    stop = n_pieces
    while start:
        merged.bins[start:] += 1
        start, stop = int(earlier(start, slice(stop, stop + 1))[run].argmax()), start
        if has_turn:
            run = int(best[: run + 1, start, stop].argmax())
    return merged
