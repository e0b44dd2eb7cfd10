"""Cross-validation. Folds are row weights, so no rows are copied."""

from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.data.rows import Block, ReweightedRows, Rows, class_totals
from logitd.core.data.threads import fitting
from logitd.core.failures import FitFailure
from logitd.core.families.family import Family, family_for
from logitd.core.fit import fit, fit_posterior
from logitd.core.method import Method
from logitd.core.objective import Objective
from logitd.core.problem import Dataset, free_terms, make_design, make_objectives
from logitd.core.solvers.evidence import Posterior
from logitd.core.solvers.newton import MOST_FOR_HESSIAN, Start, is_short, newton
from logitd.core.solvers.starts import null_start
from logitd.core.solvers.steps import MatrixCurvature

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

    def clearly_beats(self, other: "PenaltyPath", errors: float = 1.0) -> bool:
        """By more than so many standard errors of the difference between their folds."""
        gains = other.fold_losses[other.best] - self.fold_losses[self.best]
        return bool(gains.mean() > errors * gains.std(ddof=1) / np.sqrt(len(gains)))


def _without_fold(rows: Rows, fold: int) -> Rows:
    return ReweightedRows(rows, lambda block: np.asarray(block.fold != fold, np.float64))


def cross_validate(data: Dataset, method: Method, Cs: list[float] = C_GRID) -> PenaltyPath:
    """Held-out log loss along `Cs`, from the strongest penalty until the loss has clearly turned up."""
    method = replace(method, solver="newton")
    with fitting():
        design, terms = make_design(data, method, data.rows), free_terms(data, method)
        weights = class_totals(data.rows, data.n_classes)[1]
        family = family_for(data.n_classes, method.multi_class)
        fits: list[_FoldFits] = []
        losses: list[Floats] = []
        for C in Cs:
            objectives = make_objectives(data, replace(method, C=C), design, terms)
            fits = fits or [
                _FoldFits(null_start(o, weights).x, method.folds, len(objectives)) for o in objectives
            ]
            thetas = np.concatenate([f.advance(o) for f, o in zip(fits, objectives, strict=True)], axis=1)
            losses.append(_held_out_losses(objectives[0], thetas, family) / weights.sum())
            path = PenaltyPath(Cs[: len(losses)], np.array(losses))
            if len(losses) - path.best > 3 and path.losses[-1] > 1.0005 * path.losses.min():
                break
    return path


class _FoldFits:
    """The fits of one objective without each fold, along the path. All folds reuse one Hessian."""

    def __init__(self, start: Floats, n_folds: int, n_objectives: int) -> None:
        # The Hessians of all objectives together may be no larger than the largest that one fit may have.
        self._keeps_hessian = n_objectives * len(start) ** 2 <= MOST_FOR_HESSIAN**2
        self._points = np.tile(start, (n_folds, 1))
        self._move = np.zeros_like(start)
        self._information: Floats | None = None
        self._l2, self._value = np.zeros_like(start), 0.0  # of the last fits

    def advance(self, objective: Objective) -> Floats:
        """(folds, outputs, terms) at the optimum of `objective` without each fold."""
        if not self._extrapolate(objective):
            self._refit(objective)
        self._l2 = objective.penalty.l2
        return np.array([objective.theta(x) for x in self._points])

    def _extrapolate(self, objective: Objective) -> bool:
        """At an optimum the loss's gradient is minus the penalty's, so a short step needs no pass at all."""
        if not objective.penalty.is_smooth or self._information is None or not is_short(self._move):
            return False
        curvature = MatrixCurvature(self._information, objective.penalty.l2)
        changes = (self._l2 - objective.penalty.l2) * self._points
        steps = np.array([curvature.solve(change) for change in changes])
        if np.vecdot(steps, changes).max() > 0.1 * _PATH_TOL * self._value or not all(map(is_short, steps)):
            return False
        self._points += steps
        self._move = steps.mean(axis=0)
        return True

    def _refit(self, objective: Objective) -> None:
        moves = [0.7 * self._move]
        for fold, last in enumerate(self._points):
            # Each fold starts where the earlier folds' mean step would take it.
            guess = objective.penalty.stop_at_kinks(last, last + np.mean(moves[1:] or moves, axis=0))
            rest = replace(objective, rows=_without_fold(objective.rows, fold))
            start = Start(guess, self._information, n_fits=len(self._points))
            solution = newton(rest, start, _PATH_TOL, 50, rough=True)
            moves.append(solution.x - last)
            self._points[fold], self._information = solution.x, solution.information
        self._move, self._value = np.mean(moves[1:], axis=0), solution.history[-1].loss
        if not self._keeps_hessian:
            self._information = None


def _held_out_losses(objective: Objective, thetas: Floats, family: Family) -> Floats:
    def work(block: Block, all_scores: Floats) -> tuple[Floats]:
        scores = all_scores.reshape(len(thetas), -1, len(block.y))[block.fold, :, np.arange(len(block.y))].T
        losses = block.weighted(family.row_losses(scores, block.y))
        return (np.bincount(np.asarray(block.fold), losses, len(thetas)).astype(np.float64),)

    return objective.sum(work, np.concatenate(thetas))[0]


def fold_thetas(data: Dataset, method: Method, start: Floats) -> list[Floats]:
    """Per fold, the coefficients fitted without it, in original units."""
    method = replace(method, solver="newton", tol=1e-8, max_iter=None)
    thetas = []
    for fold in range(method.folds):
        rest = replace(data, rows=_without_fold(data.rows, fold))
        try:
            thetas.append(fit(rest, method, start).theta)
        except FitFailure:  # fewer rows can be separable where all of them are not
            thetas.append(fit(rest, replace(method, penalty="l2", C=100.0)).theta)
    return thetas


def posterior_fold_thetas(posterior: Posterior, method: Method) -> list[Floats]:
    """As `fold_thetas`, with the priors' variances as they are."""
    rests = (
        replace(posterior, rows=_without_fold(posterior.rows, fold), priors=list(map(copy, posterior.priors)))
        for fold in range(method.folds)
    )
    return [fit_posterior(rest, 0, method).theta for rest in rests]
