"""Loss and coefficients per iteration, thinned as they come so that memory stays bounded."""

from typing import NamedTuple

from logitd.core.arrays import Floats


class Iterate(NamedTuple):
    iteration: int
    loss: float
    x: Floats


def _max_iterates(n_coefficients: int) -> int:
    """Besides the latest. The history goes into the model file, so a very wide fit keeps only its ends."""
    size = max(n_coefficients, 1)
    return min(1000, max(200_000 // size, min(8, 400_000 // size), 1))


class IterateLog:
    def __init__(self, loss: float, x: Floats) -> None:
        self.iterates = [Iterate(0, loss, x)]
        self._stride, self._max_iterates = 1, _max_iterates(len(x))

    def record(self, iteration: int, loss: float, x: Floats) -> None:
        # The latest iterate always stays, until the next one shows that it was off the stride.
        if self.iterates[-1].iteration % self._stride:
            self.iterates.pop()
        if len(self.iterates) > self._max_iterates:
            self.iterates = self.iterates[::2]
            self._stride *= 2
        self.iterates.append(Iterate(iteration, loss, x))


class Solution(NamedTuple):
    x: Floats
    converged: bool
    history: list[Iterate]
    information: Floats | None = None  # the last Hessian of the loss; a nearby fit can start from it
    oscillates: bool = False  # whether descent was still going back and forth when it ended

    def share(self, index: int, n_fits: int) -> "Solution":
        """One of `n_fits` problems of equal size that were solved as one."""
        part = slice(index * len(self.x) // n_fits, (index + 1) * len(self.x) // n_fits)
        history = [Iterate(at.iteration, at.loss / n_fits, at.x[part]) for at in self.history]
        return self._replace(x=self.x[part], history=history)

    def compact(self, n_fits: int) -> "Solution":
        """Small enough to keep for each of `n_fits` classes: no Hessian, and its share of the history."""
        history = self.history
        while len(history) > _max_iterates(n_fits * len(self.x)) + 1:
            history = [*history[:-1:2], history[-1]]
        return self._replace(history=history, information=None)
