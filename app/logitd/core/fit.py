"""One fit from start to finish: choose coordinates, screen the terms, solve, return to own units."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.data.rows import Rows, class_totals
from logitd.core.data.threads import fitting
from logitd.core.existence.collinearity import find_repeats
from logitd.core.existence.separation import newton_unless_separated
from logitd.core.failures import TooWide
from logitd.core.method import Method
from logitd.core.objective import Objective
from logitd.core.problem import Dataset, free_terms, make_design, make_objectives
from logitd.core.solvers.descent import descend
from logitd.core.solvers.history import Entry, Solution
from logitd.core.solvers.newton import MOST_FOR_HESSIAN, Start, newton
from logitd.core.solvers.starts import by_growing_weights, sampled_start, shrinking_samples


class Trace(NamedTuple):
    iterations: Ints
    losses: Floats  # the mean objective
    thetas: Floats  # (entries, outputs, terms), in own units


@dataclass(frozen=True)
class Fit:
    theta: Floats  # (outputs, terms), in the columns' own units
    terms: Mask  # those that were fitted
    repeats: dict[int, int | None]  # terms dropped, and what each repeats
    objectives: list[Objective]
    solutions: list[Solution]
    total_weight: float
    settle: Callable[[Floats], Floats]
    method: Method

    @property
    def converged(self) -> bool:
        return all(solution.converged for solution in self.solutions)

    @property
    def iterations(self) -> int:
        return max(solution.history[-1].iteration for solution in self.solutions)

    @property
    def remedy(self) -> str:
        """What to change if the fit did not converge."""
        if any(solution.swings for solution in self.solutions):
            return "The steps swing back and forth: lower learning_rate, or use solver=newton."
        if self.method.solver != "newton":
            return "Raise learning_rate or max_iter, standardize the columns, or use solver=newton."
        if self.iterations < self.method.stopping[1]:
            return "Rounding errors stopped it. Clip extreme values or weights, or use a stronger penalty."
        return "Raise max_iter or tol."

    def losses(self) -> Floats:
        """The mean objective at each recorded iteration."""
        losses = [[entry.loss for entry in own] for own in self._entries()]
        return np.asarray(np.sum(losses, axis=0) / self.total_weight)

    def trace(self) -> Trace:
        entries = self._entries()
        thetas = np.empty((len(entries[0]), *self.theta.shape))
        for step, together in enumerate(zip(*entries, strict=True)):
            thetas[step] = _own_theta(self.objectives, [entry.x for entry in together])
        iterations = np.array([[entry.iteration for entry in own] for own in entries]).max(axis=0)
        return Trace(iterations, self.losses(), self.settle(thetas))

    def _entries(self) -> list[list[Entry]]:
        """One-vs-rest fits are shown side by side, each resting once it has finished."""
        histories = [solution.history for solution in self.solutions]
        longest = max(histories, key=lambda history: history[-1].iteration)
        return [
            [own[bisect_right(own, entry.iteration, key=attrgetter("iteration")) - 1] for entry in longest]
            for own in histories
        ]


def fit(data: Dataset, method: Method, start: Floats | None = None) -> Fit:
    """`start` is (outputs, terms) in own units. Raises a `FitFailure` where no answer exists."""
    with fitting():
        sampled = method.solver == "newton" and method.penalty != "firth" and start is None
        counts, weights = class_totals(data.rows, data.n_classes)
        samples = shrinking_samples(data.rows, counts, data.layout.n_terms) if sampled else []
        design = make_design(data, method, samples[-1] if samples else data.rows)
        terms, repeats = free_terms(data, method), {}
        if not method.shrinks:
            if terms.sum() * (data.n_classes - 1) > MOST_FOR_HESSIAN:
                raise TooWide
            repeats = find_repeats(data.rows, design, terms)
            terms[list(repeats)] = False

        objectives = make_objectives(data, method, design, terms)
        # Descent can tell neither how far it is from the optimum nor that there is none. Newton's method can.
        minima: list[float] = []

        def minimum(index: int) -> float:
            if not minima:
                exact = fit(data, replace(method, solver="newton", tol=None, max_iter=None))
                minima.extend(solution.history[-1].loss for solution in exact.solutions)
            return minima[index]

        if method.penalty == "none" and method.solver != "newton":
            minimum(0)

        solutions = []
        for index, objective in enumerate(objectives):
            x = (
                None
                if start is None
                else _to_free(objective, start[index : index + objective.loss.n_outputs])
            )
            solution = _solve(objective, method, x, samples, weights, partial(minimum, index))
            solutions.append(solution.compact(len(objectives)))
        settle = partial(_settle, data=data, method=method)
        theta = settle(_own_theta(objectives, [solution.x for solution in solutions]))
        return Fit(theta, terms, repeats, objectives, solutions, float(weights.sum()), settle, method)


def _own_theta(objectives: list[Objective], xs: list[Floats]) -> Floats:
    working = np.concatenate([objective.theta(x) for objective, x in zip(objectives, xs, strict=True)])
    return objectives[0].design.to_own_units(working)


def _to_free(objective: Objective, own: Floats) -> Floats:
    theta = objective.design.from_own_units(own)
    if len(theta) > 1:
        theta -= theta[0] * ~objective.free[0]
    return theta[objective.free]


def _solve(
    objective: Objective,
    method: Method,
    x: Floats | None,
    samples: list[Rows],
    class_weights: Floats,
    minimum: Callable[[], float],
) -> Solution:
    tol, max_iter = method.stopping
    if not len(objective.l2):  # nothing is free
        return Solution(objective.l2, True, [Entry(0, objective.log_loss(objective.l2)[0], objective.l2)])
    if method.solver == "newton":
        start = sampled_start(objective, samples, class_weights)
        # A warm start can be far worse than none, as when a column has changed its units.
        if x is not None and objective.evaluate(x)[0] <= objective.evaluate(start.x)[0]:
            start = Start(x)
        start = start._replace(detour=partial(by_growing_weights, objective, method.C))
        solver = newton_unless_separated if method.penalty == "none" else newton
        return solver(objective, start, tol, max_iter)
    if x is None:
        x = np.full(len(objective.l2), float(method.init == "ones"))
    return descend(objective, x, float(class_weights.sum()), method, minimum)


def _settle(theta: Floats, data: Dataset, method: Method) -> Floats:
    """Where many coefficients are equally optimal, pick the documented ones. `theta` is (..., outputs, terms)."""
    pure_l1, n_outputs = method.l1_share == 1, theta.shape[-2]
    is_multinomial = n_outputs > 1 and method.multi_class == "multinomial"
    if is_multinomial:
        shift = theta.mean(axis=-2)
        if method.l1_share:
            # Only a shift between the two middle classes leaves an L1 penalty unchanged.
            ordered = np.sort(theta[..., 1:], axis=-2)
            middle = ordered[..., (n_outputs - 1) // 2, :], ordered[..., n_outputs // 2, :]
            shift[..., 1:] = np.clip(shift[..., 1:], *middle) if pure_l1 else 0.0
        theta -= shift[..., None, :]
    # The intercept absorbs a shift of a column's levels, so the penalty alone places them. Under L2
    # that is at a mean of zero, which a weak penalty leaves Newton's method only near.
    pure_l2 = method.shrinks and not method.l1_share and method.solver == "newton"
    if (pure_l1 or pure_l2) and method.fit_intercept and data.layout.n_levels:
        for span in data.layout.level_spans:
            common = (np.median if pure_l1 else np.mean)(theta[..., span], axis=-1)
            theta[..., span] -= common[..., None]
            theta[..., 0] += common
        if is_multinomial:
            theta[..., 0] -= theta[..., 0].mean(axis=-1, keepdims=True)
    theta += 0.0  # no negative zeros
    return theta
