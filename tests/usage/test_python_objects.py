"""The objects that stand for a problem's tables, and priors and noise of a user's own."""

import json
import runpy
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from usage_helpers import COARSE, LINE, ROOT, STEP, darcy, relative_error

import dolfinx_besov as besov
from dolfinx_besov.models.equations import darcy as flow

pytestmark = pytest.mark.usefixtures("brief_sampling")
METHODS = ["correlated", "meanfield", "map", "mcmc"]


@dataclass
class Pieces(besov.Prior):
    count: int = 4

    @property
    def beliefs(self):
        return {"log sd": besov.Belief(0, 1)}

    def weights(self, hyper):
        return np.full(self.count, np.exp(hyper["log sd"]))

    def field(self, points):
        pieces = np.minimum(points[:, 0] * self.count, self.count - 1).astype(int)
        return sparse.eye_array(self.count, format="csr")[pieces]


@pytest.fixture(scope="module")
def table():
    return darcy(LINE).simulate(STEP, points=60, noise=0.002)


def fingerprint(**tables):
    return besov.Problem(**{"mesh": LINE, "pde": {"kind": "darcy"}} | tables).case.fingerprints[0]


def test_every_public_name_loads():
    assert all(getattr(besov, name).__name__ == name for name in besov.__all__)


@pytest.mark.parametrize(
    ("prior", "keys"),
    [
        (besov.Besov(1.5, wavelet="db2"), {"kind": "besov", "p": 1.5, "wavelet": "db2"}),
        (besov.Matern(2, range=0.3), {"kind": "matern", "sd": 2, "range": 0.3}),
        (besov.Edges(), {"kind": "edges"}),
    ],
)
def test_objects_say_what_dictionaries_say(prior, keys, table):
    assert fingerprint(
        pde=besov.Equation(flow, source="rain"),
        unknowns={"rain": besov.Unknown(10, spread=0.5)},
        prior=prior,
        data=besov.Readings(table, besov.Noise(0.01)),
    ) == fingerprint(
        pde={"kind": flow, "source": "rain"},
        unknowns={"rain": {"background": 10, "spread": 0.5}},
        prior=keys,
        data={"file": table, "noise": 0.01, "outliers": False},
    )


def test_an_equation_and_a_table_may_be_given_directly(table):
    assert fingerprint(pde=flow, data=table) == fingerprint(
        pde={"kind": flow}, data={"file": table}
    )


@pytest.mark.parametrize("method", METHODS)
def test_a_prior_of_ones_own_is_fitted_stored_and_loaded(method, table, tmp_path):
    inference = {"method": method, "effective_draws": 20, "chains": 2}
    problem = darcy(LINE, prior=Pieces(), data=table, inference=inference)
    result = problem.run(tmp_path, progress=False)
    assert (result.summary["converged"], result.summary["priors"]) == (True, {"custom": 1})
    assert relative_error(result.fields["theta_mean"], problem.true_field(STEP)["theta"]) < 0.05
    found = besov.load(tmp_path).predict(table)
    pd.testing.assert_frame_equal(found, result.predict(table))
    np.testing.assert_allclose(found["state_mean"], table["value"], atol=0.008)
    with pytest.raises(besov.InputError, match="other inputs"):
        darcy(LINE, prior=Pieces(8), data=table, inference=inference).run(tmp_path)


def test_a_prior_of_ones_own_is_checked_and_simulated(table, tmp_path):
    problem = darcy(LINE, prior=Pieces(), data=table)
    assert problem.true_field("prior")["theta"].nunique() == 4
    assert "custom" in problem.check(tmp_path / "preview.png")
    assert problem.check_derivatives()["adjoint_error"] < 1e-10


class Lopsided(besov.LinearMap):
    def __init__(self, count):
        self.matrix = np.ones((count, 4))

    def apply(self, block):
        return self.matrix @ block

    def transpose(self, block):
        return 2 * self.matrix.T @ block


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"weights": lambda *_: np.ones((4, 1))}, r"vector, and gave the shape \(4, 1\)"),
        ({"weights": lambda *_: 1.0}, "vector, and gave a float"),
        ({"weights": lambda *_: np.arange(4.0)}, "positive"),
        ({"weights": lambda _, hyper: hyper["sd"]}, "'sd', which is not among its beliefs"),
        (
            {"field": lambda _, at: np.ones((4, len(at)))},
            r"\(33, 4\), and gave the shape \(4, 33\)",
        ),
        ({"field": lambda _, at: np.full((len(at), 4), np.nan)}, "finite"),
        ({"field": lambda *_: Lopsided(5)}, "a row for each point"),
        ({"field": lambda _, at: Lopsided(len(at))}, "transpose"),
        ({"beliefs": {"log sd": (0, 1)}}, "dictionary of Belief"),
        ({"p": 0.5}, "from 1 to 50"),
        ({"name": "besov"}, "name"),
    ],
)
def test_a_faulty_prior_is_named(members, cause):
    with pytest.raises(besov.InputError, match=f"Faulty.*{cause}"):
        darcy(LINE, prior=type("Faulty", (Pieces,), members)())


def test_keys_that_a_prior_of_ones_own_would_ignore_are_refused():
    with pytest.raises(besov.InputError, match="sd does not apply"):
        darcy(LINE, prior={"kind": Pieces(), "sd": 2})
    with pytest.raises(besov.InputError, match="should be positive"):
        darcy(LINE, data={"noise": Tempered(-1)})


class Tempered(besov.Noise):
    def revised(self, readings, check):
        return replace(readings, inflation=np.maximum(abs(check.scores) / 5, 1) ** 2)


@pytest.mark.parametrize(
    ("noise", "robust"), [(besov.Noise, False), (besov.HeavyTailed, True), (Tempered, True)]
)
def test_the_noise_decides_what_a_wild_reading_does(noise, robust, table, tmp_path):
    wild = table.assign(value=table["value"] + 0.5 * (table.index == 3))
    problem = darcy(LINE, data=besov.Readings(wild, noise(0.002)))
    problem.run(tmp_path, progress=False)
    result = besov.load(tmp_path)
    error = relative_error(result.fields["theta_mean"], problem.true_field(STEP)["theta"])
    assert (error < 0.05, result.residuals["outlier"][3]) == (robust, robust)
    assert result.summary["noise"] == 0.002


def test_the_demo_of_a_prior_recovers_its_layers():
    path = ROOT / "demos/own_prior.py"
    assert len(path.read_text(encoding="utf-8").splitlines()) < 40
    names = runpy.run_path(str(path))
    assert names["error"] < 0.1
    # The two jumps sum to 2.1 over 15 depths, and the belief is in 0.3.
    learned = names["result"].summary["hyperparameters"]["layers"]["log jump"]
    assert 2.1 / 15 < np.exp(learned) < 0.23


def test_a_besov_result_keeps_the_names_that_other_programs_read(table):
    prior = COARSE | {"wavelet": None, "shifts": 2}
    result = darcy(LINE, prior=prior, data=table).run(progress=False)
    basis, settings = result.tree["basis"], json.loads(result.tree.attrs["settings"])
    assert basis.attrs["wavelet"] == settings["prior"]["wavelet"] == result.summary["wavelet"]
    assert basis["shift"].values.tolist() == [[0], [1 / 3]]
    assert (basis["lower"].item(), basis["upper"].item(), basis.attrs["has_constant"]) == (0, 1, 1)
    assert (settings["inference"]["seed"], settings["field"]["link"]) == (0, "exp")
    assert result.summary["chosen"] == ["wavelet", "noise"]


def test_the_fingerprint_follows_what_matters_and_nothing_else(table):
    wells = pd.DataFrame({"x": [0.123], "rate": 1.0})
    timed = {"data": {"file": table.assign(t=1.0)}}
    uniform = darcy(LINE).simulate(0, table[["x"]])
    different = [
        {},
        {"mesh": LINE | {"cells": [16]}},
        {"pde": {"kind": "schroedinger"}},
        {"pde": {"kind": "darcy", "source": 2}},
        {"pde": {"kind": "darcy", "wells": wells}},
        {"pde": {"kind": "darcy", "wells": wells.assign(rate=2.0)}},
        {"pde": {"kind": "darcy", "storage": 1, "wells": wells.assign(start=0.5)}, **timed},
        {"pde": {"kind": "darcy", "storage": 1, "wells": wells.assign(stop=0.5)}, **timed},
        {"field": {"background": 1}},
        {"prior": {"p": 1}},
        {"prior": {"sd": 1}},
        {"prior": Pieces(4)},
        {"prior": Pieces(5)},
        {"prior": type("Pieces", (Pieces,), {"p": 1.0})()},
        {
            "prior": type(
                "Pieces", (Pieces,), {"beliefs": property(lambda _: {"log sd": besov.Belief(0, 2)})}
            )()
        },
        {"data": {"file": table.assign(sigma=1.0)}},
        {"data": {"file": table.assign(use=1 * (table.index > 0))}},
        {"data": {"file": table, "outliers": False}},
        {"pde": {"kind": "darcy", "source": 10}, "data": {"file": table, "baseline": uniform}},
        {
            "pde": {"kind": "darcy", "source": 10},
            "data": {"file": table, "baseline": uniform.assign(value=2 * uniform["value"])},
        },
        *({"data": {"file": table, "noise": each}} for each in (0.1, Tempered(0.1), Tempered(0.2))),
        {"inference": {"seed": 1}},
    ]
    same = [
        {"title": "Another"},
        {"pde": {"kind": "darcy", "degree": 1, "boundary": {}}},
        {"prior": {"kind": "auto"}, "field": {"link": "exp"}},
        {"data": {"file": table.assign(remark="dry"), "offsets": "none"}},
        {"inference": {"method": "correlated", "seed": 0}, "parallel": {"ranks_per_solve": 1}},
    ]
    found = [fingerprint(**{"data": table} | each) for each in [*different, *same]]
    assert len(set(found[: len(different)])) == len(different)
    assert set(found[len(different) :]) == {found[0]}
