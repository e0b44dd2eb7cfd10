"""How certain the coefficients are: their covariance at the optimum, and standard errors from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from logitd.core.arrays import Floats, Ints
from logitd.core.data.design import consecutive_spans
from logitd.core.data.threads import fitting
from logitd.core.elimination import Elimination
from logitd.core.fit import Fit
from logitd.core.inference.contrasts import Contrast
from logitd.core.inference.delta_method import Covariance
from logitd.core.objective import Objective

Spread = Callable[[Objective, Floats], Floats]  # gives the middle of a sandwich; see `sandwich.py`

_ROUNDING = 1e-12  # a variance this small beside those that it is computed from is only rounding


@dataclass(frozen=True)
class Uncertainty:
    """Errors are shaped like theta, and 0 where there is none. If multinomial, of each class less the first."""

    std_errors: Floats
    contrast_errors: Floats  # of each term less its baseline
    degrees_of_freedom: float  # under L2, the effective number
    contrast_variances: list[Floats]  # (outputs, points), for each contrast that was asked for
    # Of theta. Where there are two, each variance is the larger of theirs. There is none for losses
    # that are fitted apart, or for a sandwich that could not measure some term.
    covariances: list[Covariance]


def uncertainty(
    fit: Fit,
    baselines: Ints,
    spread: Spread | None = None,
    contrasts: Sequence[Contrast] = (),
    wants_covariance: bool = False,
) -> Uncertainty | None:
    """None if the Hessian is singular to working precision.

    `baselines` has, per term, the term that it is contrasted with, or -1. With `spread`, errors are a sandwich's.
    """
    variances, degrees, of_contrasts, covariances = [], 0.0, [], []
    with fitting():
        for objective, solution in zip(fit.objectives, fit.solutions, strict=True):
            try:
                inverse = _inverse_hessian(objective, solution.x)
            except np.linalg.LinAlgError:
                return None
            l2 = objective.penalty.l2
            degrees += np.count_nonzero(inverse.diagonal()) - float(inverse.diagonal() @ l2)
            variance = _variances(objective, inverse, baselines)
            if not (np.isfinite(variance).all() and variance.min() >= 0):
                return None
            matrices = [inverse]
            if spread:
                # An L2 penalty is a prior, whose spread belongs in the middle as it does in the Hessian.
                middle = spread(objective, solution.x) + np.diag(l2)
                matrices.append(inverse @ middle @ inverse)
                robust = _variances(objective, matrices[-1], baselines)
                if l2.any() or objective.penalty.depends_on_rows:
                    # A penalty lets separated terms through. Their residuals are near zero, and so is a sandwich.
                    variance = np.fmax(variance, robust)
                else:  # A term that the clusters fit exactly has no spread to measure.
                    is_measured = robust > _ROUNDING * variance
                    wants_covariance &= bool(is_measured[variance > 0].all())
                    variance = np.where(is_measured, robust, 0.0)
                    del matrices[0]
            variances.append(variance)
            if wants_covariance and len(fit.objectives) == 1:
                covariances = [_whole_covariance(objective, matrix) for matrix in reversed(matrices)]
            of_contrasts.append(_contrast_variances(contrasts, objective, matrices) if contrasts else [])
    std_errors, contrast_errors = np.sqrt(np.concatenate(variances, axis=1))
    contrast_variances = list(map(np.concatenate, zip(*of_contrasts, strict=True)))
    return Uncertainty(std_errors, contrast_errors, degrees, contrast_variances, covariances)


def _inverse_hessian(objective: Objective, x: Floats) -> Floats:
    is_held, l2 = np.zeros_like(objective.free), objective.penalty.l2
    if objective.loss.shift_invariant:  # A shift common to all outputs has no curvature but the penalty's.
        is_held[0] = objective.theta(l2)[0] == 0
    hessian = objective.information(x)
    hessian.flat[:: len(x) + 1] += l2
    held = np.flatnonzero(is_held[objective.free])
    levels, rest, diagonal, shares, schur = Elimination.of(hessian, objective.widest_levels(), held)
    norms = np.sqrt(hessian.diagonal()[rest])
    of_rest = np.zeros((len(rest), len(x)))  # their rows of the inverse, from which the levels' rows follow
    of_rest[:, rest] = np.linalg.inv(schur / norms / norms[:, None]) / norms / norms[:, None]
    of_rest[:, levels] = -of_rest[:, rest] @ shares
    inverse = np.zeros((len(x), len(x)))
    inverse[rest], inverse[levels] = of_rest, -shares.T @ of_rest
    inverse[levels, levels] += 1 / diagonal
    return inverse


def _covariance(objective: Objective, matrix: Floats, output: int) -> Floats:
    """One output's part of a covariance `matrix` of the free coefficients: (terms, terms), in original units."""
    free, to_original_units = objective.free, objective.design.to_original_units
    spans = consecutive_spans(free.sum(axis=1).tolist(), 0)

    def between(first: int, second: int) -> Floats:
        part = np.zeros((free.shape[1], free.shape[1]))
        part[np.ix_(free[first], free[second])] = matrix[spans[first], spans[second]]
        return part

    part = between(output, output)
    if objective.loss.shift_invariant:  # Only the difference from the first output has a meaning.
        part += between(0, 0) - between(output, 0) - between(0, output)
    return to_original_units(to_original_units(part).T).T


def _whole_covariance(objective: Objective, matrix: Floats) -> Covariance:
    """Of all outputs and terms, in original units. If multinomial, of each output less the mean of them all."""
    free, design = objective.free, objective.design

    def as_theta(rows: Floats) -> Floats:
        """Each row, of free coefficients, becomes a column of all coefficients."""
        whole = np.zeros((len(rows), free.size))
        whole[:, free.ravel()] = rows
        by_output = design.to_original_units(whole.reshape(-1, *free.shape))
        if objective.loss.shift_invariant:
            by_output -= by_output.mean(axis=1, keepdims=True)
        return by_output.reshape(whole.shape).T

    whole = as_theta(as_theta(matrix))
    if not (design.is_far_from_zero and np.isfinite(whole).all()):
        return Covariance((whole + whole.T) / 2)
    # Cholesky's factor will not do, since a sandwich may be singular.
    norms = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1.0))
    values, vectors = np.linalg.eigh((matrix + matrix.T) / (2 * norms * norms[:, None]))
    return Covariance((whole + whole.T) / 2, as_theta((vectors * np.sqrt(values.clip(0))).T * norms))


def _variances(objective: Objective, matrix: Floats, baselines: Ints) -> Floats:
    """(2, outputs, terms): of the coefficients, and of each less its baseline."""
    terms = np.flatnonzero(baselines >= 0)
    others = baselines[terms]
    variances, l2 = np.empty((2, *objective.free.shape)), objective.theta(objective.penalty.l2)
    for output in range(variances.shape[1]):
        cov = _covariance(objective, matrix, output)
        variances[:, output] = cov.diagonal()
        for span in objective.design.spans if objective.free[output, 0] else ():
            if l2[output, span].all() and (cov.diagonal()[span] > 0).all():
                variances[0, output, span] = _level_variances(cov[span, span], l2[output, span], objective)
        contrasts = (cov[terms, terms] - cov[terms, others]) + (cov[others, others] - cov[others, terms])
        variances[1, output, terms] = np.where(contrasts > _ROUNDING * cov[terms, terms], contrasts, 0.0)
    return variances


def _level_variances(cov: Floats, l2: Floats, objective: Objective) -> Floats:
    """Of one column's levels under L2. Only the penalty bounds their mean, so its variance is known exactly.

    Under a weak penalty, the inverse's rounding error in that mean is larger than all the rest of a variance.
    """
    of_mean = (2 if objective.loss.shift_invariant else 1) / l2.sum()
    return np.asarray(cov.diagonal() - 2 * cov.mean(axis=0) + cov.mean() + of_mean)


def _contrast_variances(
    contrasts: Sequence[Contrast], objective: Objective, matrices: list[Floats]
) -> list[Floats]:
    """Each is (outputs, points), the largest of any matrix. If multinomial, of each output less their mean."""
    n_outputs, n_terms = objective.free.shape
    units = objective.design.to_original_units(np.eye(n_terms)).T
    outputs = np.eye(n_outputs) - (1 / n_outputs if objective.loss.shift_invariant else 0.0)
    variances = []
    for contrast in contrasts:
        weights = contrast.matrix(n_terms) @ units
        vectors = (outputs[:, None, :, None] * weights[:, None])[..., objective.free]
        variances.append(np.max([np.vecdot(vectors @ matrix, vectors) for matrix in matrices], 0))
    return variances
