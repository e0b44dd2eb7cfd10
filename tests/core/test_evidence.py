"""The fit under learned priors, against scikit-learn, dense algebra and the exact marginal likelihood."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from sklearn.linear_model import LogisticRegression

from logitd.core.data.design import Design, Layout, Scaling
from logitd.core.data.rows import Block, MemoryRows
from logitd.core.families.family import family_for
from logitd.core.priors import DensePrior, LevelPrior, SmoothPrior, best_gain
from logitd.core.solvers.evidence import Posterior


def posterior(block, n_levels, family, priors, dispersion=1.0):
    n_dense = block.dense.shape[1]
    design = Design(Layout(n_dense, n_levels), Scaling(np.zeros(n_dense), np.ones(n_dense)))
    return Posterior(MemoryRows(block), design, family, dispersion, np.zeros((family.n_outputs, 1)), priors)


@pytest.mark.parametrize(("n_classes", "kind"), [(2, "multinomial"), (3, "multinomial"), (3, "ovr")])
def test_with_fixed_variances_it_is_a_ridge_on_the_components(n_classes, kind):
    rng, family = np.random.default_rng(0), family_for(n_classes, kind)
    dense, codes = rng.normal(size=(800, 2)), np.array([rng.integers(5, size=800), rng.integers(8, size=800)])
    y = np.digitize(dense[:, 0] + codes.sum(axis=0) / 3 + rng.logistic(size=800), [2, 3][: n_classes - 1])
    weight, basis, k = rng.uniform(1, 5, 800), rng.normal(size=(8, 3)), family.n_outputs
    priors = [
        DensePrior(0.5, np.array([1, 2]), k),
        LevelPrior(0.3, slice(3, 8), k),
        SmoothPrior(basis, np.array([0, 1, 1]), np.array([1.5, 0.1]), slice(8, 16), k),
    ]
    fitted = posterior(Block(dense, codes, y, weight), (5, 8), family, priors, dispersion=3.0)
    assert fitted.fit(0, tol=1e-15, max_iter=300).converged

    columns = np.hstack([dense, np.eye(5)[codes[0]], basis[codes[1]]])
    sds = np.sqrt(np.concatenate([1 / prior.precisions for prior in priors]))
    ridges = [
        LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(columns * sds, target, weight / 3)
        for target in ([y == label for label in range(3)] if kind == "ovr" else [y])
    ]
    wanted = np.vstack([ridge.coef_ for ridge in ridges]) * sds
    assert_allclose(np.hstack([prior.mode for prior in priors]), wanted, atol=1e-5)


@pytest.mark.parametrize("sd", [0.3, 1.0])
def test_a_variance_is_near_that_of_the_exact_marginal_likelihood(sd):
    rng = np.random.default_rng(1)
    codes = rng.integers(150, size=9000)
    y = (rng.normal(0, sd, 150)[codes] + rng.logistic(size=9000) > 0).astype(int)
    prior = LevelPrior(0.1, slice(1, 151), 1)
    posterior(Block(np.empty((9000, 0)), codes[None], y), (150,), family_for(2, ""), [prior]).fit(12)

    events, rows, z = np.bincount(codes, y)[:, None], np.bincount(codes)[:, None], np.linspace(-6, 6, 601)

    def minus_log_likelihood(point):
        shares = special.expit(point[0] + point[1] * z)
        return -np.log(stats.binom.pmf(events, rows, shares) @ stats.norm.pdf(z)).sum()

    exact = optimize.minimize(minus_log_likelihood, [0.0, 0.5]).x[1] ** 2
    assert prior.variances[0] == pytest.approx(exact, rel=0.06)


@pytest.mark.parametrize("is_smooth", [False, True])
def test_a_priors_covariance_is_that_of_its_block_beside_the_intercept(is_smooth):
    rng = np.random.default_rng(2)
    curvature, shares = rng.uniform(0, 9, (1, 6)), rng.dirichlet(np.ones(6))
    basis = rng.normal(size=(6, 4)) if is_smooth else np.eye(6)
    prior = LevelPrior(0.7, slice(1, 7), 1)
    if is_smooth:
        prior = SmoothPrior(basis, np.zeros(4, int), np.array([0.7]), slice(1, 7), 1)
    prior.observe(curvature, curvature.sum(keepdims=True))

    columns = np.column_stack([np.ones(6), basis])
    covariance = np.linalg.inv(columns.T * curvature @ columns + np.diag([0, *prior.precisions]))[1:, 1:]
    contrasts = (np.eye(6) - shares) @ basis
    assert_allclose(prior.variances_from_average(shares)[0], np.diag(contrasts @ covariance @ contrasts.T))
    assert prior.freedom()[0] == pytest.approx(len(covariance) - covariance.trace() / 0.7)


def test_a_gain_is_a_ratio_of_marginal_likelihoods():
    rng = np.random.default_rng(3)
    curvatures = rng.uniform(1, 50, 40)
    estimates = rng.normal(0, np.sqrt(0.25 + 1 / curvatures))
    gain, variance = best_gain((estimates * curvatures) ** 2, curvatures)
    with_effects, without = (stats.norm.logpdf(estimates, 0, np.sqrt(v + 1 / curvatures)) for v in (0.25, 0))
    assert (gain, variance) == pytest.approx(((with_effects - without).sum(), 0.25))
