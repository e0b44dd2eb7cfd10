"""The Hessian as Newton's method uses it: held as a matrix, or known only by its products."""

from collections.abc import Callable

import numpy as np

from logitd.core.arrays import Floats, Mask
from logitd.core.failures import NotFinite
from logitd.core.objective import Objective

_PANEL = 96
_FACE_DAMPING = 1e-13  # under L1 alone, levels that add up to the intercept make a face singular


def cholesky_solver(matrix: Floats, damping: float = 0.0) -> Callable[[Floats], Floats]:
    """Solves matrix @ x = b. Where rounding has made the matrix indefinite, it is damped."""
    size = len(matrix)
    while True:
        try:
            factor = np.linalg.cholesky(
                matrix + np.diag(damping * _floored(matrix.diagonal())) if damping else matrix
            )
            break
        except np.linalg.LinAlgError:
            if damping > 1e12:
                raise NotFinite from None
            damping = max(100 * damping, 1e-13)
    if size <= _PANEL:
        inverse = np.linalg.inv(factor)
        return lambda b: inverse.dot(b).dot(inverse)

    # NumPy has no triangular solve, so substitute panel by panel.
    panels = [slice(start, start + _PANEL) for start in range(0, size, _PANEL)]
    inverses = [np.linalg.inv(factor[panel, panel]) for panel in panels]

    def solve(b: Floats) -> Floats:
        x = b.copy()
        for panel, inverse in zip(panels, inverses, strict=True):
            x[panel] = inverse @ (x[panel] - factor[panel, : panel.start] @ x[: panel.start])
        for panel, inverse in zip(panels[::-1], inverses[::-1], strict=True):
            x[panel] = x[panel] @ inverse
            x[: panel.start] -= x[panel] @ factor[panel, : panel.start]
        return x

    return solve


def _floored(diagonal: Floats) -> Floats:
    return np.where(diagonal > 0, diagonal, np.abs(diagonal).max() or 1.0)


class MatrixCurvature:
    """A Hessian from some point or some sample, corrected by BFGS updates as the solver moves on."""

    def __init__(self, information: Floats, l2: Floats) -> None:
        self._matrix = information.copy()
        self._matrix.flat[:: len(l2) + 1] += l2
        self.scale = 1.0  # of that Hessian now, against when it was taken
        self._solver: Callable[[Floats], Floats] | None = None
        self._moves: list[tuple[Floats, Floats, float]] = []

    def inherit(self, older: "MatrixCurvature") -> None:
        self._moves = older._moves[-100:]

    def update(self, move: Floats, gradient_change: Floats) -> None:
        bend = move.dot(gradient_change)
        if bend > 0:
            self._moves.append((move, gradient_change, bend))

    def solve(self, b: Floats) -> Floats:
        """The two-loop recursion, which spares a new factorisation after each update."""
        self._solver = self._solver or cholesky_solver(self._matrix)
        shares = []
        for move, change, bend in reversed(self._moves):
            shares.append(move.dot(b) / bend)
            b = b - shares[-1] * change
        x = self._solver(b) / self.scale
        for (move, change, bend), share in zip(self._moves, reversed(shares), strict=True):
            x += (share - change.dot(x) / bend) * move
        return x

    def times(self, vector: Floats) -> Floats:
        return self._updated() @ vector

    def diagonal(self) -> Floats:
        return _floored(self._updated().diagonal())

    def solve_on(self, face: Mask, b: Floats) -> Floats:
        """Solves for the coefficients in `face`, holding the others still."""
        x = np.zeros_like(b)
        x[face] = cholesky_solver(self._updated()[np.ix_(face, face)], _FACE_DAMPING)(b[face])
        return x

    def _updated(self) -> Floats:
        while self._moves:
            move, change, bend = self._moves.pop(0)
            expected = self._matrix @ move
            if (expected_bend := float(move @ expected)) > 0:
                pair = np.stack([change, expected])
                self._matrix += (pair.T / [bend, -expected_bend]) @ pair
                self._solver = None
        return self._matrix


class ProductCurvature:
    """For designs too wide for a matrix: conjugate gradients, preconditioned by the diagonal."""

    def __init__(self, objective: Objective, x: Floats, accuracy: float) -> None:
        self._objective, self._x, self._accuracy = objective, x, accuracy
        self._diagonal = _floored(objective.hessian_diagonal(x))

    def diagonal(self) -> Floats:
        return self._diagonal

    def times(self, vector: Floats) -> Floats:
        return self._objective.hessian_times(self._x, vector)

    def solve(self, b: Floats) -> Floats:
        return self.solve_on(np.ones(len(b), bool), b)

    def solve_on(self, face: Mask, b: Floats) -> Floats:
        inverse = face / self._diagonal
        x, residual, direction = np.zeros_like(b), b, inverse * b
        size = first_size = float(residual @ direction)
        for _ in range(500):
            if size <= self._accuracy**2 * first_size:
                break
            product = self.times(direction) + 1e-9 * self._diagonal * direction
            length = size / float(direction @ product)
            x, residual = x + length * direction, residual - length * product
            last_size, size = size, float(residual @ (inverse * residual))
            direction = inverse * residual + size / last_size * direction
        return x


Curvature = MatrixCurvature | ProductCurvature
