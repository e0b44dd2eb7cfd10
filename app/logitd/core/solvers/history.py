"""Loss and coefficients per iteration, thinned as they come so that memory stays bounded."""

from typing import NamedTuple

from logitd.core.arrays import Floats

_MOST_ENTRIES = 1000
_MOST_NUMBERS = 200_000


class Entry(NamedTuple):
    iteration: int
    loss: float
    x: Floats


def _most_entries(n_coefficients: int) -> int:
    return min(_MOST_ENTRIES, max(8, _MOST_NUMBERS // max(n_coefficients, 1)))


class History:
    def __init__(self) -> None:
        self._kept: list[Entry] = []
        self._stride, self._most = 1, 0

    def record(self, iteration: int, loss: float, x: Floats) -> None:
        # The latest entry always stays, until the next one shows that it was off the stride.
        if self._kept and self._kept[-1].iteration % self._stride:
            self._kept.pop()
        self._most = self._most or _most_entries(len(x))
        if len(self._kept) > self._most:
            self._kept = self._kept[::2]
            self._stride *= 2
        self._kept.append(Entry(iteration, loss, x))

    @property
    def entries(self) -> list[Entry]:
        return self._kept


class Solution(NamedTuple):
    x: Floats
    converged: bool
    history: list[Entry]
    information: Floats | None = None  # the last Hessian of the loss; a nearby fit can start from it
    swings: bool = False  # whether descent was still going back and forth when it ended

    def compact(self, n_fits: int) -> "Solution":
        """Small enough to keep for each of `n_fits` classes: no Hessian, and its share of the history."""
        history = self.history
        while len(history) > _most_entries(n_fits * len(self.x)) + 1:
            history = [*history[:-1:2], history[-1]]
        return self._replace(history=history, information=None)
