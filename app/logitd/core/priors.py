"""Gaussian priors on groups of terms, whose variances are learned from the data.

A group's coefficients are `mode @ basis.T`. Each entry of `mode` is a component, and has the variance of the
part that it belongs to. A curve, for example, has a part that is a trend and a part that is a random walk.
Arrays have the outputs on their first axis, and all outputs share the variances.
"""

from abc import ABC, abstractmethod

import numpy as np

from logitd.core.arrays import Floats, Ints

# Each variance is estimated as if its part had this many more degrees of freedom, at an anchor: its first value.
# Without them a variance that is small by chance falls to zero, and never recovers.
_PRIOR_FREEDOM = 0.3
_SLOPE_VARIANCES = 4.0 ** np.arange(-9, 9)  # of the mixture
_VARIANCE_RANGE = 1e-8, 1e6


class Prior(ABC):
    design_effect = 1.0  # how many times noisier these terms are than independent rows would make them

    def __init__(self, terms: Ints | slice, parts: Ints, variances: Floats, n_outputs: int) -> None:
        self.terms, self.parts = terms, parts  # `parts` has the part of each component
        self.variances = self._anchors = variances
        self.mode: Floats = np.zeros((n_outputs, len(parts)))
        self.means = self.mode  # of the components' columns, weighted by the rows' curvature

    @property
    def precisions(self) -> Floats:
        return np.reciprocal(self.variances[self.parts])

    def coefficients(self, components: Floats) -> Floats:
        return components

    def by_component(self, by_term: Floats) -> Floats:
        """The transpose of `coefficients`, as for a gradient."""
        return by_term

    @abstractmethod
    def observe(self, curvature: Floats, totals: Floats) -> None:
        """Take in the loss's curvature in these terms, and in the intercept. Other terms are held still."""

    @abstractmethod
    def solve(self, b: Floats) -> Floats:
        """The posterior covariance of the components, times `b`."""

    @abstractmethod
    def posterior_variances(self) -> Floats:
        """Of the components."""

    def term_variances(self) -> Floats:
        return self.posterior_variances()

    def variances_from_average(self, shares: Floats) -> Floats:
        """The posterior variance of each term less the average of them all."""
        with_average = self.coefficients(self.solve(self.by_component(shares[None])))
        return np.asarray(self.term_variances() - 2 * with_average + (with_average @ shares)[:, None])

    def freedom(self) -> Floats:
        """Per part, how many of its components the data determine."""
        shares = 1 - self.posterior_variances() * self.precisions
        return np.bincount(self.parts, shares.clip(0).sum(axis=0)).astype(np.float64)

    def chi_squared(self) -> float:
        """How far the mode is from zero, if the components are uncorrelated in the posterior."""
        return float(np.sum(self.mode**2 / self.posterior_variances())) / self.design_effect

    def adapt(self, gradient: Floats) -> None:
        """A step toward the variances of the highest marginal likelihood."""
        best = self.mode - self.solve(gradient + self.precisions * self.mode)
        self.variances = np.clip(self._better_variances(best) / self.design_effect, *_VARIANCE_RANGE)

    def _better_variances(self, mode: Floats) -> Floats:
        """MacKay's (1992) update."""
        sizes = np.bincount(self.parts, np.square(mode).sum(axis=0)) + _PRIOR_FREEDOM * self._anchors
        return np.asarray(sizes / (self.freedom() + _PRIOR_FREEDOM))


class _MatrixPrior(Prior):
    def _factorise(self, gram: Floats, sums: Floats, totals: Floats) -> None:
        self.means = sums / totals
        hessian = gram - self.means[:, :, None] * sums[:, None] + np.diag(self.precisions)
        self._covariance: Floats = np.asarray(np.linalg.inv(hessian), np.float64)

    def solve(self, b: Floats) -> Floats:
        return np.asarray(np.matvec(self._covariance, b))

    def posterior_variances(self) -> Floats:
        return self._covariance.diagonal(axis1=1, axis2=2)


class DensePrior(_MatrixPrior):
    """Dense terms, each with a variance of its own. Its curvature is a Gram matrix with the intercept first."""

    terms: Ints

    def __init__(self, variance: float, terms: Ints, n_outputs: int) -> None:
        super().__init__(terms, np.arange(len(terms)), np.full(len(terms), variance), n_outputs)

    def observe(self, curvature: Floats, totals: Floats) -> None:
        self._factorise(curvature[:, 1:, 1:], curvature[:, 0, 1:], totals)

    def _better_variances(self, mode: Floats) -> Floats:
        """One slope says little about its variance, so the terms learn together how common large and small slopes
        are, as a mixture of Gaussians (Stephens, 2017). Each is then shrunk as that mixture would shrink it."""
        variances = self.posterior_variances()
        noise = 1 / np.maximum(1 / variances - self.precisions, 1e-9)  # of each term's estimate with no prior
        totals = _SLOPE_VARIANCES[:, None, None] + noise
        logs = -np.sum(np.log(totals) + (mode / variances * noise) ** 2 / totals, axis=1) / 2
        likelihoods, mixture = np.exp(logs - logs.max(axis=0)), np.ones((len(logs), 1))
        for _ in range(20):
            shares = mixture * likelihoods / (mixture.T @ likelihoods)
            mixture = shares.sum(axis=1, keepdims=True) + 1 / len(logs)
        kept, lost = (
            np.sum(shares[:, None] * each / totals, axis=(0, 1)) for each in (totals - noise, noise)
        )
        # Only half of the way, or two correlated terms would each leave their work to the other.
        return np.asarray(np.sqrt(noise.mean(axis=0) * kept / lost * self.variances))


class SmoothPrior(_MatrixPrior):
    """The levels of one column, whose effects are tied together by `basis`, (levels, components)."""

    def __init__(self, basis: Floats, parts: Ints, variances: Floats, terms: slice, n_outputs: int) -> None:
        super().__init__(terms, parts, variances, n_outputs)
        self._basis = basis

    def coefficients(self, components: Floats) -> Floats:
        return components @ self._basis.T

    def by_component(self, by_term: Floats) -> Floats:
        return by_term @ self._basis

    def term_variances(self) -> Floats:
        return np.asarray(np.vecdot(self._basis @ self._covariance, self._basis))

    def observe(self, curvature: Floats, totals: Floats) -> None:
        gram = (self._basis.T * curvature[:, None]) @ self._basis
        self._factorise(gram, self.by_component(curvature), totals)


class LevelPrior(Prior):
    """The levels of one column, independent and with one variance. There can be very many."""

    def __init__(self, variance: float, terms: slice, n_outputs: int) -> None:
        super().__init__(terms, np.zeros(terms.stop - terms.start, np.intp), np.array([variance]), n_outputs)
        self._anchors = self.variances / 30  # low, so that a useless column of a few levels can fade

    def observe(self, curvature: Floats, totals: Floats) -> None:
        # The Hessian is a diagonal less one outer product, so Sherman and Morrison's formula inverts it.
        self.means = curvature / totals
        self._diagonal: Floats = np.reciprocal(curvature + 1 / self.variances)
        kept = curvature * self._diagonal
        self._outer = kept / np.sqrt(kept.sum(axis=1, keepdims=True) / self.variances + 1e-300)

    def solve(self, b: Floats) -> Floats:
        return np.asarray(self._diagonal * b + self._outer * np.vecdot(self._outer, b)[:, None])

    def posterior_variances(self) -> Floats:
        return np.asarray(self._diagonal + self._outer**2)


_TRIED_VARIANCES = 4.0 ** np.arange(-5, 2)


def best_gain(squared_gradients: Floats, curvatures: Floats) -> tuple[float, float]:
    """By how much independent components with one variance would raise the log marginal likelihood, and
    the variance that does so."""
    scaled = np.outer(_TRIED_VARIANCES, curvatures)
    fits = 1 / (1 + scaled) @ squared_gradients.ravel() * _TRIED_VARIANCES
    gains = (fits - np.log1p(scaled).sum(axis=1)) / 2
    return float(gains.max()), float(_TRIED_VARIANCES[gains.argmax()])
