"""Extra unknowns, and a coefficient that is not a field, under every method."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri
from usage_helpers import COARSE

import dolfinx_besov as besov

pytestmark = pytest.mark.usefixtures("brief_sampling")
METHODS = ["correlated", "meanfield", "map", "mcmc"]
X = np.linspace(0, 1, 17)
ROD = besov.Mesh(
    X[:, None],
    np.column_stack([np.arange(16), np.arange(1, 17)]),
    "interval",
    cell_groups={"west": np.arange(8), "east": np.arange(8, 16)},
)
AT = pd.DataFrame({"x": [0.22, 0.78]})
NOISE = 0.002
# It fixes the coefficient's level, which a source of unknown size would leave open.
CORE = pd.DataFrame({"x": [0.22], "value": 1.0, "quantity": "coefficient", "sigma": 0.01})


def fitted(method, theta=0, source=10, cores=(), **tables):
    truth = besov.Problem(mesh=ROD, pde={"kind": "darcy", "source": source})
    table = truth.simulate(theta, pd.DataFrame({"x": X[1:-1]}), noise=NOISE)
    result = besov.Problem(
        mesh=ROD,
        pde={"kind": "darcy", "source": "rain" if "unknowns" in tables else source},
        data={"file": pd.concat([table, *cores]), "noise": NOISE},
        inference={"method": method, "effective_draws": 30, "chains": 2},
        **tables,
    ).run(progress=False)
    assert result.summary["converged"]
    return result


def assert_estimates(figures, truth, method, accuracy):
    assert figures["median"] == pytest.approx(truth, rel=accuracy)
    if method == "map":
        assert figures["sd"] is None
    else:
        assert figures["q05"] < figures["median"] < figures["q95"]
        assert figures["q95"] - figures["q05"] == pytest.approx(3.29 * figures["sd"], rel=0.3)
        assert figures["sd"] < accuracy * truth


@pytest.mark.parametrize("method", METHODS)
def test_a_uniform_coefficient_has_the_exact_posterior(method):
    result = fitted(method, np.log(2), field={"varies": False})
    figures = result.summary["unknowns"]["coefficient"]
    assert_estimates(figures, 2, method, 0.005)
    # The state is 5 x (1 − x) / f, so the readings give log f with this sd.
    sd = NOISE / np.linalg.norm(2.5 * X * (1 - X))
    if method != "map":
        np.testing.assert_allclose(result.predict(AT)["theta_sd"], sd, rtol=0.25)
        assert figures["q95"] / figures["median"] - 1 == pytest.approx(ndtri(0.95) * sd, rel=0.35)


@pytest.mark.parametrize("method", METHODS)
def test_a_coefficient_in_zones(method):
    result = fitted(method, "log(3) * (x > 0.5)", field={"varies": "zones"})
    whole = result.summary["unknowns"]["coefficient"]
    assert_estimates(whole, np.sqrt(3), method, 0.01)
    for zone, truth in {"west": 1, "east": 3}.items():
        assert_estimates(whole["zones"][zone], truth, method, 0.01)
    np.testing.assert_allclose(result.predict(AT)["coefficient_median"], [1, 3], rtol=0.01)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("rain", "source", "truths", "accuracy"),
    [
        (besov.Unknown(5), 10, [10, 10], 0.03),
        (besov.Unknown(5, "identity", 10, "zones"), "where(x < 0.5, 12, 6)", [12, 6], 0.04),
        (besov.Unknown(5, varies=True), "10 * exp(x - 0.5)", [7.55, 13.25], 0.1),
    ],
    ids=["number", "zones", "field"],
)
def test_a_source_is_estimated(rain, source, truths, accuracy, method):
    tables = {"field": {"varies": False}, "unknowns": {"rain": rain}}
    result = fitted(method, 0, source, [CORE], **tables)
    table, figures = result.predict(AT), result.summary["unknowns"]["rain"]
    mean = np.mean(truths) if "link" in rain else np.sqrt(np.prod(truths))
    assert_estimates(figures, mean, method, accuracy)
    assert ("zones" in figures) == (rain.get("varies") == "zones")
    assert list(table.filter(like="rain")) == ["rain_mean", "rain_median", "rain_q05", "rain_q95"]
    np.testing.assert_allclose(table[["rain_mean", "rain_median"]].T, [truths] * 2, rtol=accuracy)
    if method != "map":
        assert all(table["rain_median"].between(table["rain_q05"], table["rain_q95"], "neither"))


@pytest.mark.parametrize("method", METHODS)
def test_a_number_is_estimated_beside_a_field_and_stored(method, tmp_path):
    tables = {"prior": COARSE | {"max_level": 0}, "unknowns": {"rain": besov.Unknown(5)}}
    result = fitted(method, "0.5 * (x > 0.5)", 10, [CORE], **tables)
    assert_estimates(result.summary["unknowns"]["rain"], 10, method, 0.03)
    result.write(tmp_path)
    table = besov.load(tmp_path).predict(AT)
    pd.testing.assert_frame_equal(table, result.predict(AT))
    np.testing.assert_allclose(table["theta_mean"], [0, 0.5], atol=0.03)
