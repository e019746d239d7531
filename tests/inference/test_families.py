import numpy as np
import pytest
from scipy import integrate, optimize, stats

from dolfinx_besov.inference.families.fixed_shape import Exponential
from dolfinx_besov.inference.families.free import Free

MEANS, CURVATURES = (
    grid.ravel() for grid in np.meshgrid([0, -0.03, 0.7, -4, 30], [0, 0.01, 1, 300, 1e7])
)
FAMILIES = [Free(), Exponential(1), Exponential(1.5), Exponential(2), Exponential(4)]


def law(p, mean=0.0, scale=1.0):
    return stats.gennorm(p, mean, scale * p ** (1 / p))


@pytest.mark.parametrize(("p", "q"), [(1, 1), (1, 2), (1.5, 3), (3, 3), (3, 1)])
@pytest.mark.parametrize(("mean", "curvature"), [(0.4, 2.0), (-3.0, 0.1)])
def test_exponential_factors_match_a_direct_minimisation(p, q, mean, curvature):
    x = np.linspace(-60, 60, 120001)

    def cost(scale):
        factor = law(q, mean, scale)
        cross = integrate.trapezoid(-factor.pdf(x) * law(p).logpdf(x), x)
        return cross - factor.entropy() + curvature * factor.var() / 2

    best = optimize.minimize_scalar(cost, bounds=(0.05, 4), method="bounded")
    factors = Exponential(q).standard_factors(p, np.array([mean]), np.array([curvature]))
    assert factors.cost[0] == pytest.approx(best.fun, abs=1e-4)
    assert factors.variance[0] == pytest.approx(law(q, 0, best.x).var(), rel=1e-3)


@pytest.mark.parametrize("p", [1, 1.2, 2, 3, 8])
@pytest.mark.parametrize(("tilt", "curvature"), [(0.3, 0.0), (0.9, 0.01), (-40, 20), (5, 1e4)])
def test_free_factors_match_quadrature(p, tilt, curvature):
    x = np.linspace(-200, 200, 800001)
    exponent = tilt * x - curvature * x**2 / 2
    density = np.exp(exponent + law(p).logpdf(x))
    mass = integrate.trapezoid(density, x)
    mean, variance = np.average(x, weights=density), np.cov(x, aweights=density, ddof=0)
    divergence = np.average(exponent, weights=density) - np.log(mass)
    factors = Free().standard_factors(p, np.array([mean]), np.array([curvature], dtype=float))
    assert factors.cost[0] == pytest.approx(divergence + curvature * variance / 2, abs=1e-4)
    assert factors.variance[0] == pytest.approx(variance, rel=2e-3)
    assert factors.slope[0] == pytest.approx(tilt - curvature * mean, rel=2e-3, abs=1e-3)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("p", [1, 1.5, 3])
def test_slope_and_stiffness_are_the_costs_derivatives(family, p):
    here = family.standard_factors(p, MEANS, CURVATURES)
    step = 0.02 * np.sqrt(here.variance)
    above, below = (family.standard_factors(p, MEANS + s, CURVATURES) for s in (step, -step))
    slope, stiffness = (
        (above.cost - below.cost) / (2 * step),
        (above.slope - below.slope) / (2 * step),
    )
    np.testing.assert_allclose(here.slope, slope, rtol=2e-3, atol=5e-3)
    np.testing.assert_allclose(here.stiffness, stiffness, rtol=0.02, atol=0.02)


@pytest.mark.parametrize("p", [1, 1.5, 2, 3])
def test_no_exponential_factor_beats_the_free_one(p):
    free, *others = (family.standard_factors(p, MEANS, CURVATURES).cost for family in FAMILIES)
    assert np.all(free <= np.min(others, axis=0) + 1e-4)


@pytest.mark.parametrize("family", [Free(), Exponential(1), Exponential(3)])
def test_draws_have_the_factors_moments(family):
    sampler, random = family.standard_sampler(1, MEANS, CURVATURES), np.random.default_rng(0)
    sd = np.sqrt(family.standard_factors(1, MEANS, CURVATURES).variance)
    draws = np.vstack([sampler(random) for _ in range(10000)]) / sd
    np.testing.assert_allclose(draws.mean(axis=0), 0, atol=0.03)
    np.testing.assert_allclose(draws.std(axis=0), 1, atol=0.04)
