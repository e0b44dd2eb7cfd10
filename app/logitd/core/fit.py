"""One fit from start to finish: choose coordinates, screen the terms, solve, return to original units."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from logitd.core.arrays import Floats, Ints, Mask
from logitd.core.chains import require_finite_steps
from logitd.core.data.rows import Rows, class_totals
from logitd.core.data.threads import fitting
from logitd.core.existence import find_repeats, newton_unless_separated
from logitd.core.failures import TooWide
from logitd.core.method import Method
from logitd.core.objective import Objective
from logitd.core.penalties import Penalty, penalty_type
from logitd.core.problem import Dataset, free_terms, make_design, make_objectives
from logitd.core.solvers.costs import MOST_FOR_HESSIAN
from logitd.core.solvers.descent import descend
from logitd.core.solvers.evidence import Posterior
from logitd.core.solvers.history import Iterate, Solution
from logitd.core.solvers.newton import Start, newton
from logitd.core.solvers.starts import by_growing_weights, by_orthant_steps, sampled_start, shrinking_samples


class Trace(NamedTuple):
    iterations: Ints
    losses: Floats  # the mean objective
    thetas: Floats  # (iterations, outputs, terms), in original units


@dataclass(frozen=True)
class Fit:
    theta: Floats  # (outputs, terms), in the columns' original units
    terms: Mask  # those that are not held at zero
    repeats: dict[int, int | None]  # terms dropped, and what each repeats
    objectives: list[Objective]
    solutions: list[Solution]
    total_weight: float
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
        if any(solution.oscillates for solution in self.solutions):
            return "The steps swing back and forth: lower learning_rate, or use solver=newton."
        if self.method.solver != "newton":
            return "Raise learning_rate or max_iter, standardize the columns, or use solver=newton."
        if self.iterations < self.method.stopping[1]:
            return "Rounding errors stopped it. Clip extreme values or weights, or use a stronger penalty."
        return "Raise max_iter or tol."

    def losses(self) -> Floats:
        """The mean objective at each recorded iteration."""
        return np.array([sum(at.loss for at in row) / self.total_weight for row in self._iterates()])

    def trace(self) -> Trace:
        rows = self._iterates()
        thetas = np.empty((len(rows), *self.theta.shape))
        for theta, row in zip(thetas, rows, strict=True):
            theta[:] = _original_theta(self.objectives, row)
        iterations = np.array([max(at.iteration for at in row) for row in rows])
        return Trace(iterations, self.losses(), _normalize(thetas, self.objectives[0], self.method))

    def _iterates(self) -> list[list[Iterate]]:
        """Per recorded iteration, where each objective stood. One that has finished stays at its end."""
        histories, key = [solution.history for solution in self.solutions], attrgetter("iteration")
        if len(histories) == 1:
            return [[iterate] for iterate in histories[0]]
        longest = max(histories, key=lambda history: history[-1].iteration)
        return [[h[bisect_right(h, at.iteration, key=key) - 1] for h in histories] for at in longest]


def fit(data: Dataset, method: Method, start: Floats | None = None) -> Fit:
    """`start` is (outputs, terms) in original units. Raises a `FitFailure` where no answer exists."""
    with fitting():
        counts, weights = class_totals(data.rows, data.n_classes)
        samples: list[Rows] = []
        wants_samples = (
            method.solver == "newton" and start is None and data.layout.n_sparse <= MOST_FOR_HESSIAN
        )
        if wants_samples and not penalty_type(method).depends_on_rows:
            samples = shrinking_samples(data.rows, counts, data.layout.n_terms)
        design = make_design(data, method, samples[-1] if samples else data.rows)
        terms, repeats = free_terms(data, method), {}
        if not method.shrinks and not data.chains:
            if terms.sum() * min(data.family(method).n_outputs, data.n_classes - 1) > MOST_FOR_HESSIAN:
                raise TooWide
            repeats = find_repeats(data, design, terms, samples)
            terms[list(repeats)] = False

        objectives = make_objectives(data, method, design, terms)
        thetas = [] if start is None else np.split(design.from_original_units(start), len(objectives))
        newton_solutions: list[Solution] = []

        def minimum(index: int) -> float:
            """Descent can tell neither how far it is from the optimum nor that there is none. Newton can."""
            if not newton_solutions:
                exact = fit(data, replace(method, solver="newton", tol=None, max_iter=None))
                newton_solutions.extend(exact.solutions)
            return newton_solutions[index].history[-1].loss

        if method.solver != "newton" and not objectives[0].penalty.prevents_separation:
            minimum(0)  # This raises if the classes are separated.
        solutions = []
        for index, objective in enumerate(objectives):
            x = objective.free_part(thetas[index]) if thetas else None
            x = None if x is None else objective.penalty.stop_at_kinks(x, x)
            if not objective.n_free:
                x = np.zeros(0)
                solution = Solution(x, True, [Iterate(0, objective.log_loss(x)[0], x)])
            elif method.solver == "newton":
                solution = _solve_by_newton(objective, method, x, samples, weights)
            else:
                solution = descend(objective, method, x, float(weights.sum()), partial(minimum, index))
            solutions.append(solution.compact(len(objectives)))
        theta = _normalize(_original_theta(objectives, solutions), objectives[0], method)
        if data.chains:
            if not method.shrinks:
                require_finite_steps(objectives[0].theta(solutions[0].x)[0])
            terms = np.ones_like(terms)  # A chain's first level has no step, but it has an effect.
        terms[design.cuts] = terms[list(data.offsets)] = True
        return Fit(theta, terms, repeats, objectives, solutions, float(weights.sum()), method)


def fit_posterior(posterior: Posterior, n_rounds: int, method: Method) -> Fit:
    """As `fit`, but under priors whose variances are learned in so many rounds."""
    with fitting():
        whole, design, losses = (
            posterior.fit(n_rounds, *method.stopping),
            posterior.design,
            posterior.family.losses(),
        )
        total_weight = float(class_totals(posterior.rows, posterior.family.n_classes)[1].sum())
    terms, free = np.zeros(design.n_terms, bool), np.ones((losses[0].n_outputs, design.n_terms), bool)
    for group in (0, *(prior.terms for prior in posterior.priors)):
        terms[group] = True
    penalty = Penalty(*np.zeros((2, free.size)))  # The priors have taken its place.
    objectives = [Objective(posterior.rows, design, loss, free, penalty) for loss in losses]
    solutions = [whole.share(index, len(losses)) for index in range(len(losses))]
    theta = _normalize(_original_theta(objectives, solutions), objectives[0], method)
    return Fit(theta, terms, {}, objectives, solutions, total_weight, method)


def _solve_by_newton(
    objective: Objective, method: Method, x: Floats | None, samples: list[Rows], class_weights: Floats
) -> Solution:
    start = sampled_start(objective, samples, class_weights)
    # A warm start can be far worse than none, as when a column has changed its units.
    if x is not None and (there := objective.evaluate(x))[0] <= objective.evaluate(start.x)[0]:
        start = Start(x, evaluated=there)
    start = by_orthant_steps(objective, start, method.stopping[0])
    start = start._replace(restart=partial(by_growing_weights, objective, method.C))
    solver = newton if objective.penalty.prevents_separation else newton_unless_separated
    return solver(objective, start, *method.stopping)


def _original_theta(objectives: list[Objective], points: Sequence[Solution | Iterate]) -> Floats:
    thetas = [objective.point(at.x) for objective, at in zip(objectives, points, strict=True)]
    return objectives[0].design.to_original_units(np.concatenate(thetas))


def _normalize(theta: Floats, objective: Objective, method: Method) -> Floats:
    """Where many coefficients are equally optimal, pick the documented ones. `theta` is (..., outputs, terms)."""
    penalty, intercepts, slopes = objective.penalty, theta[..., :1], theta[..., 1:]
    if objective.loss.shift_invariant:
        slopes -= penalty.best_shift(slopes, -2, np.mean)
    # The intercept absorbs a shift of a column's levels, so the penalty alone places them, and a weak one
    # leaves Newton's method only near that place. Descent under L2 keeps the textbook's coefficients.
    if method.shrinks and method.fit_intercept and (method.solver == "newton" or not penalty.is_smooth):
        for span in objective.design.spans:
            shift = penalty.best_shift(theta[..., span], -1, np.median)
            theta[..., span] -= shift
            objective.design.add_to_intercepts(theta, shift)
    if objective.loss.shift_invariant:
        intercepts -= intercepts.mean(axis=-2, keepdims=True)
    theta += 0.0  # This turns negative zeros into zeros.
    return theta
