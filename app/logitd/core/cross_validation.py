"""Cross-validation. Folds are row weights, so no rows are copied."""

import math
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.data.design import Design
from logitd.core.data.rows import Block, ReweightedRows, Rows, class_totals
from logitd.core.data.threads import fitting
from logitd.core.failures import FitFailure
from logitd.core.families.family import Family
from logitd.core.fit import fit, fit_posterior
from logitd.core.method import Method
from logitd.core.objective import Objective
from logitd.core.problem import Dataset, free_terms, make_design, make_objectives
from logitd.core.solvers.costs import MOST_FOR_HESSIAN
from logitd.core.solvers.evidence import Posterior
from logitd.core.solvers.newton import Start, is_short, newton
from logitd.core.solvers.starts import null_start
from logitd.core.solvers.steps import MatrixCurvature

C_GRID: list[float] = np.logspace(-4, 4, 20).tolist()
_PATH_TOL = 1e-5  # far below the differences between neighbouring values of C
_QUICK_TOL = 4e-3  # likewise, where they are a factor of ten apart
_ENOUGH_ROWS, _ENOUGH_EVENTS = (
    800,
    100,
)  # held out, to tell such values apart; events are outside the largest class
_CAUTION = 0.15  # in powers of ten; this costs log loss almost nothing, and ranking prefers a smaller C
_SLIGHT = 0.002  # a share of the held-out loss that is not worth another factor of ten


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
        design, weights = make_design(data, method, data.rows), class_totals(data.rows, data.n_classes)[1]
        losses: list[Floats] = []
        for _, fold_losses in _walk(data, method, design, weights, Cs, method.folds, _PATH_TOL):
            losses.append(fold_losses / weights.sum())
            path = PenaltyPath(Cs[: len(losses)], np.array(losses))
            if len(losses) - path.best > 3 and path.losses[-1] > 1.0005 * path.losses.min():
                break
    return path


class Tuned(NamedTuple):
    C: float
    start: Floats  # for `fit` on all the rows
    path: PenaltyPath  # the values that were tried, in rising order, on the folds that were used


def tune_quickly(data: Dataset, method: Method) -> Tuned:
    """A good C for the price of two or three fits, where `cross_validate` would be too dear.

    It walks from 1 by factors of ten, up or else down, on only as many folds as hold enough rows. C is just
    below the lowest point of a parabola through the best three.
    """
    method = replace(method, solver="newton")
    with fitting():
        design = make_design(data, method, data.rows)
        counts, weights = class_totals(data.rows, data.n_classes)
        n_folds, held_out = _enough_folds(data, method.folds, int(counts.argmax()))
        thetas: dict[int, Floats] = {}  # by the power of ten
        losses: dict[int, Floats] = {}
        for powers in (range(5), range(-1, -5, -1)):
            walk = _walk(data, method, design, weights, [10.0**p for p in powers], n_folds, _QUICK_TOL)
            for power, (by_fold, fold_losses) in zip(powers, walk, strict=True):
                thetas[power], losses[power] = by_fold.mean(axis=0), fold_losses / held_out
                totals = [float(losses[p].sum()) for p in sorted(losses)]
                # Strong penalties are cheap to fit, so on the way down nothing is left to a forecast.
                if _has_levelled(totals[-3:] if power >= 0 else totals[1::-1]):
                    break
            if losses[0].sum() > min(map(np.sum, losses.values())):
                break
    tried = sorted(losses)
    path = PenaltyPath([10.0**power for power in tried], np.array([losses[power] for power in tried]))
    best = tried[0] + max(0.0, _lowest_point(path.losses) - _CAUTION)
    start = sum(thetas[power] * (1 - abs(power - best)) for power in {math.floor(best), math.ceil(best)})
    return Tuned(float(f"{10**best:.2g}"), design.to_original_units(np.asarray(start)), path)


def _enough_folds(data: Dataset, n_folds: int, largest_class: int) -> tuple[int, float]:
    """How many of the first folds to hold out in turn, and their weight."""

    def count(block: Block) -> tuple[Floats]:
        weight = block.row_weights()
        each = (weight > 0, (weight > 0) & (block.y != largest_class), weight)
        return (np.array([np.bincount(np.asarray(block.fold), values, n_folds) for values in each], float),)

    rows, events, weights = data.rows.sum(count, min_rows=200_000, width=1)[0].cumsum(axis=1)
    needed = min(n_folds, 1 + int(((rows < _ENOUGH_ROWS) | (events < _ENOUGH_EVENTS)).sum()))
    return needed, float(weights[needed - 1])


def _has_levelled(losses: list[float]) -> bool:
    """Whether the next step would gain little, if gains go on shrinking as they have."""
    gains = -np.diff(losses)
    return len(gains) > 0 and min(gains[-1], 2 * gains[-1] - gains[0]) < _SLIGHT * losses[-1]


def _lowest_point(losses: Floats) -> float:
    """As a position among them, which need not be whole."""
    best = int(losses.argmin())
    if len(losses) < 3:
        return best
    middle = min(max(best, 1), len(losses) - 2)
    before, at, after = losses[middle - 1 : middle + 2]
    if (bend := before - 2 * at + after) <= 0:
        return best
    return float(np.clip(middle + (before - after) / (2 * bend), 0, len(losses) - 1))


def _walk(
    data: Dataset, method: Method, design: Design, weights: Floats, Cs: list[float], n_folds: int, tol: float
) -> Iterator[tuple[Floats, Floats]]:
    """For each C, and each of the first folds: the coefficients fitted without it, and their loss on it."""
    terms, family = free_terms(data, method), data.family(method)
    fits: list[_FoldFits] = []
    for C in Cs:
        objectives = make_objectives(data, replace(method, C=C), design, terms)
        fits = fits or [
            _FoldFits(null_start(o, weights).x, n_folds, len(objectives), tol) for o in objectives
        ]
        thetas = np.concatenate([f.advance(o) for f, o in zip(fits, objectives, strict=True)], axis=1)
        yield thetas, _held_out_losses(objectives[0], thetas, family)


class _FoldFits:
    """The fits of one objective without each fold, along the path. All folds reuse one Hessian."""

    def __init__(self, start: Floats, n_folds: int, n_objectives: int, tol: float) -> None:
        self._tol = tol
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
        return np.array([objective.point(x) for x in self._points])

    def _extrapolate(self, objective: Objective) -> bool:
        """At an optimum the loss's gradient is minus the penalty's, so a short step needs no pass at all."""
        if not objective.penalty.is_smooth or self._information is None or not is_short(self._move):
            return False
        curvature = MatrixCurvature(objective, self._information)
        changes = (self._l2 - objective.penalty.l2) * self._points
        steps = np.array([curvature.solve(change) for change in changes])
        if np.vecdot(steps, changes).max() > 0.1 * self._tol * self._value or not all(map(is_short, steps)):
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
            solution = newton(rest, start, self._tol, 50, rough=True)
            moves.append(solution.x - last)
            self._points[fold], self._information = solution.x, solution.information
        self._move, self._value = np.mean(moves[1:], axis=0), solution.history[-1].loss
        if not self._keeps_hessian:
            self._information = None


def _held_out_losses(objective: Objective, thetas: Floats, family: Family) -> Floats:
    def work(block: Block, all_scores: Floats) -> tuple[Floats]:
        folds = np.asarray(block.fold)
        own = np.minimum(folds, len(thetas) - 1)  # Later folds have no fit, and are left out below.
        scores = all_scores.reshape(len(thetas), -1, len(block.y))[own, :, np.arange(len(block.y))].T
        losses = block.weighted(family.row_losses(scores, block.y))
        return (np.bincount(folds, losses, len(thetas))[: len(thetas)].astype(np.float64),)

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
