import numpy as np
import pytest
from scipy import optimize, stats

from dolfinx_besov.core.driver import Driver
from dolfinx_besov.inference.families.fixed_shape import Exponential
from dolfinx_besov.inference.families.free import Free
from dolfinx_besov.inference.methods.correlated import log_evidence
from dolfinx_besov.inference.methods.elbo import Elbo
from dolfinx_besov.inference.methods.mean_field import SampledMeanField
from dolfinx_besov.inference.methods.mode import Mode
from tests.inference.toys import (
    Regression,
    blurring,
    correlated,
    mean_field,
    near,
    on_grid,
    target_of,
)


def gaussian_answer(target, noise, scale=1.0):
    matrix, data = target.residual.matrix, target.residual.data
    weights = target.likelihood.precisions(noise)
    precision = matrix.T * weights @ matrix + np.eye(matrix.shape[1]) / scale**2
    marginal = stats.multivariate_normal(cov=scale**2 * matrix @ matrix.T + np.diag(1 / weights))
    return np.linalg.solve(precision, matrix.T @ (weights * data)), precision, marginal.logpdf(data)


def elbo(target, family, fit):
    return Driver().run("", Elbo(target, family, fit, 0.01, 4096))


@pytest.mark.parametrize(("rows", "size"), [(30, 60), (400, 20)])
def test_mean_field_of_a_linear_gaussian_problem_is_exact(rows, size):
    target, family = blurring(rows, size, 2, 0.01), Exponential(2)
    mean, precision, evidence = gaussian_answer(target, 0.01)
    fit = mean_field(target, family)
    fit = Driver().run("", SampledMeanField(target, family, fit)).fit
    variance = family.factors(target.law(fit.hyper), fit.mean, fit.curvature).variance
    gap = (np.log(np.diag(precision)).sum() - np.linalg.slogdet(precision)[1]) / 2
    np.testing.assert_allclose(fit.mean, mean, atol=1e-5)
    np.testing.assert_allclose(variance, 1 / np.diag(precision), rtol=1e-5)
    assert elbo(target, family, fit).value == pytest.approx(evidence - gap, abs=1e-3)


@pytest.mark.parametrize(("rows", "size", "fixed"), [(30, 60, 0), (400, 20, 5), (700, 500, 5)])
def test_the_correlated_fit_of_a_linear_gaussian_problem_is_the_posterior(rows, size, fixed):
    target = target_of(blurring(rows, size, 2, 0.01).residual, 2, 0.01, fixed=fixed)
    mean, precision, evidence = gaussian_answer(target, 0.01)
    fit = correlated(target)
    found, sd = fit.precision(target), np.sqrt(np.diag(np.linalg.inv(precision)))
    assert fit.status.converged
    assert fit.sketch.rank < 300
    np.testing.assert_allclose(fit.mean / sd, mean / sd, atol=0.01)
    np.testing.assert_allclose(np.sqrt(found.variances), sd, rtol=0.02)
    np.testing.assert_allclose(found.sample(np.random.default_rng(0), 4000).std(axis=0), sd, 0.07)
    expected = evidence + fixed * np.log(2 * np.pi) / 2
    assert log_evidence(target, fit, found) == pytest.approx(expected, abs=2)


def test_a_sketch_that_cannot_grow_still_leads_to_the_posterior_mean(monkeypatch):
    monkeypatch.setattr("dolfinx_besov.inference.target.max_rank", lambda *_: 64)
    target = blurring(700, 500, 2, 0.001)
    mean, precision, _ = gaussian_answer(target, 0.001)
    fit, sd = correlated(target), np.sqrt(np.diag(np.linalg.inv(precision)))
    assert fit.sketch.rank == 64
    assert fit.status.converged
    assert fit.status.step < 15
    np.testing.assert_allclose(fit.mean / sd, mean / sd, atol=0.01)


@pytest.mark.parametrize("p", [1, 1.5, 3])
def test_the_correlated_fit_matches_quadrature_for_any_p(p):
    target = target_of(
        Regression(np.array([[1.0, 0.8], [0.1, -0.2]]), np.array([1.5, 0.1])), p, 0.3
    )
    nodes, masses, evidence = on_grid(target, reach=14)
    fit = correlated(target)
    precision, sd = fit.precision(target), np.sqrt(np.diag(np.cov(nodes.T, aweights=masses)))
    np.testing.assert_allclose(fit.mean, masses @ nodes, atol=0.02)
    np.testing.assert_allclose(np.sqrt(precision.variances), sd, rtol=0.05)
    assert log_evidence(target, fit, precision) == pytest.approx(evidence, abs=0.05)


def test_the_sampled_phase_finds_the_optimum_of_the_true_bound():
    random = np.random.default_rng(3)
    matrix, noise = random.normal(0, 0.6, (6, 12)), 1.0
    data = np.exp(matrix @ random.normal(0, 0.1, 12)) / 4
    target, family = target_of(Regression(matrix, data, curved=True), 2, noise), Exponential(2)

    def true_bound(parameters):
        mean, variance = parameters[:12], np.exp(parameters[12:])
        centre, spread = matrix @ mean, matrix**2 @ variance
        squares = np.exp(2 * centre + 2 * spread) - 2 * data * np.exp(centre + spread / 2) + data**2
        divergence = np.sum(mean**2 + variance - np.log(variance) - 1) / 2
        return -squares.sum() / (2 * noise**2) - 3 * np.log(2 * np.pi * noise**2) - divergence

    def bound_of(fit):
        return true_bound(np.append(fit.mean, -np.log1p(fit.curvature)))

    best = -optimize.minimize(lambda x: -true_bound(x), np.repeat([0.0, -2], 12)).fun
    linearized = mean_field(target, family)
    sampled = Driver().run("", SampledMeanField(target, family, linearized))
    estimate = elbo(target, family, sampled.fit)
    assert sampled.status.converged
    assert bound_of(linearized) < best - 1
    assert bound_of(sampled.fit) > best - 0.3
    assert estimate.value == pytest.approx(bound_of(sampled.fit), abs=4 * estimate.standard_error)


@pytest.mark.parametrize("p", [1, 1.5, 3])
def test_the_free_family_has_the_highest_bound(p):
    target = blurring(40, 60, p, 0.05)
    families = [Free(), *(Exponential(q) for q in (1, p, 2, 4))]
    fits = [mean_field(target, family) for family in families]
    free, *others = (elbo(target, *pair).value for pair in zip(families, fits, strict=True))
    assert all(fit.status.converged for fit in fits)
    assert free >= max(others)


def test_a_step_that_overflows_is_shortened():
    residual = Regression(np.eye(2), np.array([50.0, 2.0]), curved=True, limit=5)
    fit = correlated(target_of(residual, 2, 0.01, 30))
    assert residual.failures > 0
    assert fit.status.converged
    np.testing.assert_allclose(fit.mean, np.log([50, 2]), atol=1e-3)


def test_a_fit_that_cannot_reach_its_optimum_says_so():
    residual = Regression(np.eye(2), np.array([50.0, 2.0]), curved=True, limit=1)
    assert not correlated(target_of(residual, 2, 0.01, 30)).status.converged


@pytest.mark.parametrize("p", [1, 1.5, 3])
def test_the_mode_meets_the_optimality_conditions(p):
    target = blurring(50, 120, p, 0.02)
    method = Mode(target, mean_field(target, Free()))
    fit = Driver().run("", method)
    x, point = method.coefficients(fit), target.linearize(method.coefficients(fit))
    force = -target.gradient(point, point.value, 0.02)
    active = x != 0
    assert fit.status.converged
    np.testing.assert_allclose(
        force[active], (np.sign(x) * np.abs(x) ** (p - 1))[active], atol=0.01
    )
    assert np.all(np.abs(force[~active]) <= 1 + 1e-3)
    assert active.sum() <= 50 if p == 1 else active.all()


def learned(target, noise, scale, tolerance=1e-5):
    """The noise and the scale, from beliefs about them."""
    target = target_of(target.residual, target.prior.p, noise, scale)
    fit = correlated(target, tolerance)
    assert fit.status.converged
    return fit.level, np.exp(fit.hyper["log scale"])


def test_learning_finds_the_maximum_of_the_exact_evidence():
    target, noise, scale = blurring(200, 100, 2, 0.01, scale=0.3), near(0.1), near(1.0, 1.0)

    def cost(logs):
        beliefs = noise.cost(logs[0]) + scale.cost(logs[1])
        return beliefs - gaussian_answer(target, *np.exp(logs))[2]

    best = np.exp(optimize.minimize(cost, [-4, 0], method="Nelder-Mead").x)
    np.testing.assert_allclose(learned(target, noise, scale), best, rtol=0.01)


@pytest.mark.parametrize("p", [1, 1.5])
def test_learning_recovers_the_noise_and_scale_behind_the_data(p):
    noise, scale = learned(blurring(600, 150, p, 0.001, 0.2), near(0.01), near(1.0, 1.0), 0.01)
    assert noise == pytest.approx(0.001, rel=0.1)
    assert scale == pytest.approx(0.2, rel=0.25)


def test_learning_from_three_readings_does_not_collapse():
    noise, scale = learned(blurring(3, 40, 1, 0.02), near(0.02), near(1.0, 1.0))
    assert 0.002 < noise < 0.2
    assert 0.1 < scale < 5
