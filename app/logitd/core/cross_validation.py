"""Cross-validation. Folds are row weights, so no rows are copied."""

from dataclasses import dataclass, replace

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.data.rows import Block, Rows, class_totals
from logitd.core.data.threads import fitting
from logitd.core.failures import FitFailure
from logitd.core.families.family import Family, family_for
from logitd.core.fit import fit
from logitd.core.method import Method
from logitd.core.objective import Objective
from logitd.core.problem import Dataset, free_terms, make_design, make_objectives
from logitd.core.solvers.curvature import MatrixCurvature
from logitd.core.solvers.newton import MOST_FOR_HESSIAN, Start, is_short, newton
from logitd.core.solvers.starts import null_start

C_GRID: list[float] = np.logspace(-4, 4, 20).tolist()
_PATH_TOL = 1e-5  # far below the differences between neighbouring values of C


@dataclass(frozen=True)
class PenaltyPath:
    Cs: list[float]
    fold_losses: Floats  # (values of C, folds): each fold's share of the mean held-out log loss

    @property
    def losses(self) -> Floats:
        return np.asarray(self.fold_losses.sum(axis=1))

    @property
    def best(self) -> int:
        return int(self.losses.argmin())

    @property
    def best_C(self) -> float:
        return self.Cs[self.best]

    def clearly_beats(self, other: "PenaltyPath") -> bool:
        """By more than the standard error of the difference between their folds."""
        gains = other.fold_losses[other.best] - self.fold_losses[self.best]
        return bool(gains.mean() > gains.std(ddof=1) / np.sqrt(len(gains)))


def without_fold(rows: Rows, fold: int) -> Rows:
    return rows.scaled(lambda block: np.asarray(block.fold != fold, np.float64))


def cross_validate(data: Dataset, method: Method, n_folds: int, Cs: list[float] = C_GRID) -> PenaltyPath:
    """Held-out log loss along `Cs`, from the strongest penalty until the loss has clearly turned up."""
    method = replace(method, solver="newton", init="zeros")
    with fitting():
        design, terms = make_design(data, method, data.rows), free_terms(data, method)
        weights = class_totals(data.rows, data.n_classes)[1]
        walks: list[_Walk] = []
        losses: list[Floats] = []
        for C in Cs:
            objectives = make_objectives(data, replace(method, C=C), design, terms)
            walks = walks or [_Walk(null_start(o, weights).x, n_folds, len(objectives)) for o in objectives]
            thetas = np.concatenate(
                [walk.advance(o) for walk, o in zip(walks, objectives, strict=True)], axis=1
            )
            losses.append(
                _held_out_losses(objectives[0], thetas, family_for(data.n_classes, method.multi_class))
                / weights.sum()
            )
            path = PenaltyPath(Cs[: len(losses)], np.array(losses))
            if len(losses) - path.best > 3 and path.losses[-1] > 1.0005 * path.losses.min():
                break
    return path


class _Walk:
    """The fits of all folds along the path. They share one Hessian, and foretell each other's moves."""

    def __init__(self, start: Floats, n_folds: int, n_walks: int) -> None:
        # One-vs-rest has a walk per class, and together they may keep no more than the largest Hessian.
        self._keeps_hessian = n_walks * len(start) ** 2 <= MOST_FOR_HESSIAN**2
        self._points = np.tile(start, (n_folds, 1))
        self._move = np.zeros_like(start)
        self._information: Floats | None = None
        self._l2, self._value = np.zeros_like(start), 0.0  # of the last fits

    def advance(self, whole: Objective) -> Floats:
        """(folds, outputs, terms) at the optimum of `whole` without each fold."""
        if not self._glide(whole):
            self._refit(whole)
        self._l2 = whole.l2
        return np.array([whole.theta(x) for x in self._points])

    def _glide(self, whole: Objective) -> bool:
        """At an optimum the loss's gradient is minus the penalty's, so a short step needs no pass at all."""
        if whole.l1 is not None or self._information is None or not is_short(self._move):
            return False
        curvature, pulls = MatrixCurvature(self._information, whole.l2), (self._l2 - whole.l2) * self._points
        steps = np.array([curvature.solve(pull) for pull in pulls])
        if np.vecdot(steps, pulls).max() > 0.1 * _PATH_TOL * self._value or not all(map(is_short, steps)):
            return False
        self._points += steps
        self._move = steps.mean(axis=0)
        return True

    def _refit(self, whole: Objective) -> None:
        moves = [0.7 * self._move]
        for fold, last in enumerate(self._points):
            guess = last + np.mean(moves[1:] or moves, axis=0)
            if whole.l1 is not None:
                guess[(guess * last <= 0) & (whole.l1 > 0)] = 0.0
            start = Start(guess, self._information, sharers=len(self._points))
            objective = replace(whole, rows=without_fold(whole.rows, fold))
            solution = newton(objective, start, _PATH_TOL, 50, rough=True)
            moves.append(solution.x - last)
            self._points[fold], self._information = solution.x, solution.information
        self._move, self._value = np.mean(moves[1:], axis=0), solution.history[-1].loss
        if not self._keeps_hessian:
            self._information = None


def _held_out_losses(objective: Objective, thetas: Floats, family: Family) -> Floats:
    design, stacked = objective.design, np.concatenate(thetas)

    def work(block: Block) -> tuple[Floats]:
        block, rows = design.prepare(block), np.arange(len(block.y))
        scores = design.forward(block, stacked).reshape(len(thetas), -1, len(rows))[block.fold, :, rows].T
        losses = family.row_losses(scores, block.y)
        return (np.bincount(np.asarray(block.fold), block.weighted(losses), len(thetas)).astype(np.float64),)

    return objective.rows.sum(work, design.min_rows, len(stacked))[0]


def fold_thetas(data: Dataset, method: Method, n_folds: int, start: Floats) -> list[Floats]:
    """Per fold, the coefficients fitted without it, in own units."""
    method = replace(method, solver="newton", init="zeros", tol=1e-8, max_iter=None)
    thetas = []
    for fold in range(n_folds):
        rest = replace(data, rows=without_fold(data.rows, fold))
        try:
            thetas.append(fit(rest, method, start).theta)
        except FitFailure:  # fewer rows can be separable where all of them are not
            thetas.append(fit(rest, replace(method, penalty="l2", C=100.0)).theta)
    return thetas
