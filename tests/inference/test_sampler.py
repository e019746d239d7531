import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from dolfinx_besov.core.driver import Driver
from dolfinx_besov.core.maps import Matrix
from dolfinx_besov.inference.methods.mcmc import Effort, Sampler
from tests.inference.toys import Regression, blurring, correlated, near, on_grid, target_of

MATRIX = np.array([[1.0, 0.8], [0.3, -0.4], [0.5, 0.1]])


def run(target, effort):
    return Driver().run("", Sampler(target, correlated(target), Matrix(np.eye(2)), effort))


@pytest.mark.parametrize("p", [1, 3])
def test_draws_from_a_skewed_posterior_match_quadrature(p):
    target = target_of(Regression(MATRIX, np.array([1.0, 0.5, 1.0]), curved=True), p, 0.6)
    nodes, masses, _ = on_grid(target, reach=12)
    chains = run(target, Effort(effective_draws=2000))
    draws, sd = chains.draws.reshape(-1, 2), np.sqrt(np.diag(np.cov(nodes.T, aweights=masses)))
    assert chains.status.converged
    np.testing.assert_allclose(draws.mean(axis=0) / sd, masses @ nodes / sd, atol=0.08)
    np.testing.assert_allclose(draws.std(axis=0), sd, rtol=0.08)


def test_the_noise_and_the_scale_are_sampled_too():
    beliefs = near(0.3), near(1.0, 1.0)
    target = target_of(Regression(MATRIX, np.array([2.0, 0.1, 0.4])), 2, *beliefs)
    logs = np.stack(np.meshgrid(np.linspace(-7, 3, 60), np.linspace(-5, 4, 60)), -1).reshape(-1, 2)
    masses = []
    for noise, scale in np.exp(logs):
        covariance, data = scale**2 * MATRIX @ MATRIX.T + noise**2 * np.eye(3), target.residual.data
        evidence = (
            -(data @ np.linalg.solve(covariance, data) + np.linalg.slogdet(covariance)[1]) / 2
        )
        masses.append(
            np.exp(evidence - beliefs[0].cost(np.log(noise)) - beliefs[1].cost(np.log(scale)))
        )
    chains = run(target, Effort(effective_draws=400))
    drawn = np.log(chains.trace[..., :2]).reshape(-1, 2)
    np.testing.assert_allclose(drawn.mean(axis=0), np.average(logs, 0, masses), atol=0.15)
    np.testing.assert_allclose(drawn.var(axis=0), np.diag(np.cov(logs.T, aweights=masses)), 0.25)


def test_a_scale_mixes_when_the_data_fix_only_some_coordinates():
    residual, belief = blurring(30, 300, 2, 1e-4, scale=0.3).residual, near(1.0, 1.0)
    target, logs = target_of(residual, 2, 1e-4, belief), np.linspace(-3, 1, 200)
    gram = residual.matrix @ residual.matrix.T
    laws = (stats.multivariate_normal(cov=np.exp(2 * s) * gram + 1e-8 * np.eye(30)) for s in logs)
    masses = softmax(
        [law.logpdf(residual.data) - belief.cost(s) for law, s in zip(laws, logs, strict=True)]
    )
    effort = Effort(chains=2, effective_draws=10**6, warmup=10, most_draws=200)
    chains = Driver().run("", Sampler(target, correlated(target), Matrix(np.eye(1, 300)), effort))
    drawn, sd = chains.trace[..., 2], np.sqrt(np.cov(logs, aweights=masses))
    assert chains.ess > 60
    assert drawn.mean() == pytest.approx(masses @ logs, abs=0.3 * sd)
    assert drawn.std() == pytest.approx(sd, rel=0.2)


def test_a_sampler_that_is_cut_short_says_so():
    target = target_of(Regression(MATRIX, np.zeros(3)), 1, 0.5)
    chains = run(target, Effort(effective_draws=5000, most_draws=20))
    assert chains.status.done
    assert not chains.status.converged
