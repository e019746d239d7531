import numpy as np
import pytest
from scipy import stats

from dolfinx_besov import adjoint_error, taylor_order
from dolfinx_besov.priors import exponential
from dolfinx_besov.priors.besov import Besov
from dolfinx_besov.priors.links import Coefficient, Exp, Logistic, Softplus
from dolfinx_besov.priors.modulation import bumps
from dolfinx_besov.wavelets.basis import Basis
from dolfinx_besov.wavelets.region import Region

SQUARE = Region(np.zeros(2), np.ones(2))


@pytest.mark.parametrize("p", [1, 1.5, 2, 3, 10])
def test_the_law_is_scipys_generalised_normal(p):
    law = stats.gennorm(p, scale=p ** (1 / p))
    assert exponential.absolute_moment(p, 2) == pytest.approx(law.var())
    assert exponential.absolute_moment(p, p) == pytest.approx(1)
    assert exponential.entropy(p) == pytest.approx(law.entropy())
    assert exponential.log_normalizer(p) == pytest.approx(-law.logpdf(0))
    draws = exponential.sample(p, np.random.default_rng(0), 20000)
    assert stats.kstest(draws, law.cdf).pvalue > 0.001


def test_weights_decay_as_the_paper_says():
    basis = Basis("haar", 2, SQUARE)
    law = Besov(basis, p=1, alpha=2.5, scale=0.1).law({})
    by_level = np.array([0.1, 0.1, 0.1 / 2**1.5, 0.1 / 8])
    np.testing.assert_allclose(law.weights, by_level[basis.levels + 1])
    np.testing.assert_allclose(law.variances, 2 * law.weights**2)


@pytest.mark.parametrize("p", [1, 3])
def test_drawn_fields_have_the_stated_variance(p):
    prior, random = Besov(Basis("db3", 3, SQUARE), p, 2.5, sd=0.7), np.random.default_rng(0)
    law, projection = prior.law({}), prior.at(random.random((400, 2)))
    fields = projection.apply(np.array([law.sample(random) for _ in range(4000)]).T)
    variance = projection.variance(law.variances)
    np.testing.assert_allclose(fields.var(axis=1), variance, rtol=0.15)
    assert np.sqrt(variance.mean()) == pytest.approx(0.7, rel=0.03)


def test_the_scale_of_fine_levels_varies_with_the_stated_spread():
    basis = Basis("sym4", 4, SQUARE)
    spreads = np.linalg.norm(bumps(basis, 0.7), axis=1)
    np.testing.assert_allclose(spreads[basis.levels == 4], 0.7)
    assert spreads[basis.levels == 0].max() < 0.05


@pytest.mark.parametrize(
    ("link", "limits"), [(Exp(), None), (Softplus(0.2), (0.2, None)), (Logistic(5), (0, 5))]
)
def test_links_pass_through_one_within_their_bounds(link, limits):
    assert link(np.zeros(1)) == pytest.approx(1)
    for theta, limit in zip((-800.0, 800.0), limits or (), strict=False):
        assert limit is None or link(np.array([theta])) == pytest.approx(limit)
    stage, theta = Coefficient(link, np.linspace(1, 2, 9)), np.linspace(-3, 3, 9)
    assert adjoint_error(stage, theta) < 1e-13
    assert taylor_order(stage, theta) == pytest.approx(2, abs=0.05)
