"""Cross-validation. Folds are row weights, so no rows are copied."""

from dataclasses import dataclass, replace

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.failures import FitFailure
from logitd.core.fit import fit
from logitd.core.loss import log_probabilities
from logitd.core.method import Method
from logitd.core.newton import Start, newton
from logitd.core.objective import Objective
from logitd.core.problem import Dataset, free_terms, make_design, make_objectives
from logitd.core.rows import Block, Rows, class_totals
from logitd.core.starts import null_start
from logitd.core.threads import fitting

C_GRID: list[float] = np.logspace(-4, 4, 20).tolist()
_PATH_TOL = 1e-6  # far below the differences between neighbouring values of C


@dataclass(frozen=True)
class Path:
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

    def clearly_beats(self, other: "Path") -> bool:
        """By more than the standard error of the difference between their folds."""
        gains = other.fold_losses[other.best] - self.fold_losses[self.best]
        return bool(gains.mean() > gains.std(ddof=1) / np.sqrt(len(gains)))


def without_fold(rows: Rows, fold: int) -> Rows:
    return rows.scaled(lambda block: np.asarray(block.fold != fold, np.float64))


def cross_validate(data: Dataset, method: Method, n_folds: int, Cs: list[float] = C_GRID) -> Path:
    """Held-out log loss along `Cs`, from the strongest penalty until the loss has clearly turned up.

    Each fit starts from the one before, and borrows its Hessian.
    """
    method = replace(method, solver="newton", init="zeros")
    with fitting():
        design, terms = make_design(data, method, data.rows), free_terms(data, method)
        weights = class_totals(data.rows, data.n_classes)[1]
        points: dict[tuple[int, int], Floats] = {}
        hessians: dict[int, Floats | None] = {}
        losses: list[Floats] = []
        for C in Cs:
            objectives = make_objectives(data, replace(method, C=C), design, terms)
            thetas = []
            for fold in range(n_folds):
                for index, whole in enumerate(objectives):
                    objective = replace(whole, rows=without_fold(data.rows, fold))
                    x = points[fold, index] if losses else null_start(objective, weights).x
                    solution = newton(objective, Start(x, hessians.get(index)), _PATH_TOL, 50, rough=True)
                    points[fold, index], hessians[index] = solution.x, solution.information
                thetas.append(np.concatenate([o.theta(points[fold, i]) for i, o in enumerate(objectives)]))
            losses.append(_held_out_losses(objectives[0], thetas, len(objectives) > 1) / weights.sum())
            path = Path(Cs[: len(losses)], np.array(losses))
            if len(losses) - path.best > 2 and path.losses[-1] > 1.01 * path.losses.min():
                break
    return path


def _held_out_losses(objective: Objective, thetas: list[Floats], one_vs_rest: bool) -> Floats:
    design, stacked = objective.design, np.concatenate(thetas)

    def work(block: Block) -> tuple[Floats]:
        block, rows = design.prepare(block), np.arange(len(block.y))
        scores = design.forward(block, stacked).reshape(len(thetas), -1, len(rows))[block.fold, :, rows].T
        losses = -log_probabilities(scores, one_vs_rest)[block.y, rows]
        return (np.bincount(np.asarray(block.fold), block.weighted(losses), len(thetas)).astype(np.float64),)

    return objective.rows.sum(work, design.min_rows)[0]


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
