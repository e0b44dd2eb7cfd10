"""Fits coefficients together with the variances of their priors, by marginal likelihood (the evidence).

The steps are those of L-BFGS, preconditioned by each prior's own block of the Hessian. So an iteration is one
sum over blocks however many terms there are, and the same blocks give the priors their degrees of freedom.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from logitd.core.arrays import Floats
from logitd.core.data.design import Design, consecutive_spans
from logitd.core.data.rows import Block, Rows
from logitd.core.failures import NotFinite
from logitd.core.families.family import Family
from logitd.core.inference.contrasts import Contrast
from logitd.core.priors import DensePrior, Prior
from logitd.core.solvers.history import IterateLog, Solution
from logitd.core.solvers.steps import Move, two_loop

_STEPS_PER_ROUND = 2  # between two updates of the variances
_MEMORY = 12  # moves that L-BFGS keeps


class _Point(NamedTuple):
    x: Floats  # (outputs, components): the intercept, then each prior's
    theta: Floats
    loss: float
    gradient: Floats  # of the loss, by component
    curvatures: list[Floats]  # of the intercept and for each prior, if they were asked for


@dataclass
class Posterior:
    """A model with a prior for each group of terms. Terms that are in no group stay at zero."""

    rows: Rows
    design: Design
    family: Family
    dispersion: float  # the weight that is worth one independent row
    intercepts: Floats  # (outputs, 1)
    priors: Sequence[Prior]

    def theta(self) -> Floats:
        """At the mode, in the design's coordinates."""
        return self._theta(self._mode())

    def fit(self, n_rounds: int, tol: float = math.inf, max_iter: int = 100) -> Solution:
        """Moves the mode and, in `n_rounds` rounds, the variances. Then it goes on until the decrement is
        below `tol` times the objective. The solution's `x` is all of theta."""
        at, moves = self._evaluate(self._mode(), True), list[tuple[Floats, Floats]]()
        if not np.isfinite(at.loss):
            raise NotFinite
        precisions, n_adapting = self._renew(at, adapts=False), n_rounds * _STEPS_PER_ROUND
        history = IterateLog(_objective(at, precisions) * self.dispersion, at.theta.ravel())
        for iteration in range(1, max_iter + 2):
            gradient = at.gradient + precisions * at.x
            # The priors change as the fit goes on, so the moves keep only what they showed of the loss.
            changes = [(move, change + precisions * move) for move, change in moves[-_MEMORY:]]
            bends = [(move.ravel(), change.ravel(), float(np.vdot(move, change))) for move, change in changes]
            step = -self._solve(bends, gradient.ravel()).reshape(at.x.shape)
            decrement = -float(np.vdot(gradient, step))
            converged = iteration > max(n_adapting, 1) and decrement <= tol * _objective(at, precisions)
            if converged or iteration > max_iter:
                break
            ends_round = iteration % _STEPS_PER_ROUND == 0 and iteration <= n_adapting
            last, at = at, self._line_search(at, step, decrement, precisions, ends_round)
            if np.vdot(at.x - last.x, at.gradient - last.gradient) > 0:
                moves.append((at.x - last.x, at.gradient - last.gradient))
            self._move_to(at.x)
            if ends_round:
                precisions = self._renew(at, adapts=True)
            history.record(iteration, _objective(at, precisions) * self.dispersion, at.theta.ravel())
        return Solution(at.theta.ravel(), converged, history.iterates)

    def freedom(self) -> float:
        """The effective number of coefficients."""
        return len(self.intercepts) + float(sum(prior.freedom().sum() for prior in self.priors))

    def variances(self, contrast: Contrast) -> Floats:
        """(outputs, points). Each prior's terms are taken as independent of the others'."""
        variances = np.zeros((len(self.intercepts), len(contrast.weights)))
        levels = {each.span.start: each for each in contrast.levels}
        for prior in self.priors:
            if isinstance(prior.terms, slice):
                if each := levels.get(prior.terms.start):
                    variances += prior.variances_from_average(each.shares)[:, each.codes]
            elif (is_shared := contrast.terms[:, None] == prior.terms).any():
                weights = ((contrast.weights / self.design.scale[contrast.terms - 1]) @ is_shared)[:, None]
                variances += np.vecdot(weights, prior.solve(weights)).T
        return variances

    def _line_search(
        self, start: _Point, step: Floats, decrement: float, precisions: Floats, with_curvatures: bool
    ) -> _Point:
        value = _objective(start, precisions)
        # A rare class's curvature is small at first, and would ask for a step far beyond the optimum.
        by_level = self._theta(step)[:, self.design.dense.stop :]
        length = 2.0 / float(np.abs(by_level).max(initial=2.0))
        for _ in range(30):
            trial = self._evaluate(start.x + length * step, with_curvatures)
            rise = _objective(trial, precisions) - value
            if rise <= 1e-13 * value - 1e-4 * length * decrement:
                break
            share = length * decrement / (2 * (rise + length * decrement))  # the lowest point of a parabola
            length *= share if share > 0.1 else 0.1
        return trial

    def _renew(self, at: _Point, adapts: bool) -> Floats:
        """Gives the priors the curvature at this point. Returns each component's prior precision."""
        totals, *curvatures = at.curvatures
        self._totals = totals + 1e-12
        for prior, span, curvature in zip(self.priors, self._spans, curvatures, strict=True):
            if adapts:
                prior.adapt(at.gradient[:, span] - prior.means * at.gradient[:, :1])
            prior.observe(curvature, self._totals)
        self._means = np.hstack([0 * totals, *(prior.means for prior in self.priors)])
        return np.concatenate([[0.0], *(prior.precisions for prior in self.priors)])

    def _solve(self, moves: list[Move], b: Floats) -> Floats:
        """Correlated features each take the whole step, so it is shortened by as much as the last move showed."""
        scale = moves[-1][2] / (moves[-1][1] @ self._precondition(moves[-1][1])) if moves else 1.0
        return two_loop(moves, b, lambda rest: min(1.0, scale) * self._precondition(rest))

    def _precondition(self, b: Floats) -> Floats:
        """Each prior solves for its own components as if its columns were centred, apart from the intercept."""
        b = b.reshape(self._means.shape)
        centred = b - self._means * b[:, :1]
        parts = (prior.solve(centred[:, span]) for prior, span in zip(self.priors, self._spans, strict=True))
        x = np.hstack([b[:, :1] / self._totals, *parts])
        x[:, 0] -= np.vecdot(self._means, x)
        return x.ravel()

    def _evaluate(self, x: Floats, with_curvatures: bool) -> _Point:
        design, family, theta = self.design, self.family, self._theta(x)
        dense_groups = [prior.terms for prior in self.priors if isinstance(prior, DensePrior)]

        def work(block: Block) -> tuple[Any, ...]:
            block = design.prepare(block._replace(codes=block.codes.astype(np.intp, copy=False)))
            scores = design.forward(block, theta)
            sums = []
            if with_curvatures:
                weights = block.weighted(family.curvatures(scores))
                sums = [design.backward(block, weights)]
                sums += [design.dense_gram(block, weights, terms) for terms in dense_groups]
            loss, slopes = family.value_and_slope(scores, block)
            return loss, design.backward(block, slopes), *sums

        sums = self.rows.sum(work, design.pass_rows(len(theta)), len(theta))
        loss, by_term, *curvatures = (each / self.dispersion for each in sums)
        gradients = (prior.by_component(by_term[:, prior.terms]) for prior in self.priors)
        gradient = np.hstack([by_term[:, :1], *gradients])
        if with_curvatures:
            by_term, grams = curvatures[0], iter(curvatures[1:])
            curvatures = [by_term[:, :1]]
            curvatures += [
                next(grams) if isinstance(p, DensePrior) else by_term[:, p.terms] for p in self.priors
            ]
        return _Point(x, theta, float(loss), gradient, curvatures)

    @property
    def _spans(self) -> list[slice]:
        return consecutive_spans([len(prior.parts) for prior in self.priors], 1)

    def _mode(self) -> Floats:
        return np.hstack([self.intercepts, *(prior.mode for prior in self.priors)])

    def _move_to(self, x: Floats) -> None:
        self.intercepts = x[:, :1]
        for prior, span in zip(self.priors, self._spans, strict=True):
            prior.mode = x[:, span]

    def _theta(self, x: Floats) -> Floats:
        theta = np.zeros((len(x), self.design.n_terms))
        theta[:, 0] = x[:, 0]
        for prior, span in zip(self.priors, self._spans, strict=True):
            theta[:, prior.terms] = prior.coefficients(x[:, span])
        return theta


def _objective(at: _Point, precisions: Floats) -> float:
    return at.loss + float(np.vdot(at.x, precisions * at.x)) / 2
