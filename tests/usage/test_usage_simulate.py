"""`simulate` and `check`, against known solutions."""

import re

import numpy as np
import pandas as pd
import pytest
from usage_helpers import LINE, STEP, command, darcy

ROD = '[mesh]\nbox = [[0], [1]]\ncells = [8]\n[pde]\nkind = "darcy"\nsource = 2\n'


@pytest.fixture
def simulate(tmp_path, monkeypatch):
    """Runs the command on −(f u′)′ = 2, whose solution is x (1 − x) / f."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rod.toml").write_text(ROD)
    (tmp_path / "at.csv").write_text("x,remark\n0.25,vertex\n0.3125,between\n")

    def run(*options):
        command("simulate", "rod.toml", "--output", "out.csv", *options)
        return pd.read_csv("out.csv")

    return run


def test_refining_reaches_the_exact_solution_between_vertices(simulate):
    options = ("--theta", "log(2)", "--at", "at.csv", "--noise", 0)
    coarse, fine = simulate(*options), simulate(*options, "--refine", 1)
    assert list(fine) == ["x", "remark", "value"]
    exact = fine["x"] * (1 - fine["x"]) / 2
    np.testing.assert_allclose(fine["value"], exact, rtol=1e-12)
    np.testing.assert_allclose(exact - coarse["value"], [0, 1 / 512], atol=1e-12)


def test_the_noise_has_its_sd_and_follows_the_seed(simulate):
    options = ("--theta", 0, "--points", 4000, "--noise", 0.5)
    table = simulate(*options)
    assert np.std(table["value"] - table["x"] * (1 - table["x"])) == pytest.approx(0.5, rel=0.05)
    assert table.equals(simulate(*options))
    assert not table.equals(simulate(*options, "--set", "inference.seed=1"))


def test_a_prior_draw_comes_back_from_its_table(simulate):
    options = ("--points", 20, "--noise", 0)
    drawn = simulate("--theta", "prior", "--truth", "truth.csv", *options)
    assert pd.read_csv("truth.csv")["theta"].std() > 0.01
    np.testing.assert_allclose(simulate("--theta", "truth.csv", *options), drawn, rtol=1e-12)


def test_experiments_have_their_own_sources_and_boundaries():
    pde = {
        "source": 0,
        "boundary": {"xmin": {"value": 1, "transfer": 2}, "xmax": {"flux": 0}},
        "wells": pd.DataFrame({"x": [0.5], "rate": [-1], "experiment": ["pumped"]}),
        "experiments": {
            "rain": {"source": 2},
            "flood": {"boundary": {"xmin": {"value": 3}}},
            "inflow": {"boundary": {"xmax": {"flux": 4}}},
        },
    }
    exact = {"pumped": 0, "rain": 3, "flood": 3, "inflow": 7}
    problem = darcy(LINE, pde)
    table = problem.simulate(0, pd.DataFrame({"x": 1, "experiment": list(exact)}))
    np.testing.assert_allclose(table["value"], list(exact.values()), atol=1e-10)
    counts = problem.simulate(0, points=8)["experiment"].value_counts()
    assert counts.to_dict() == dict.fromkeys(exact, 2)


def test_the_published_forward_vectors(reference, tmp_path):
    case = reference / "cases/aristoff_bangerth"
    blocks, states = (pd.read_csv(case / f"test_{name}.csv") for name in ("theta", "z"))
    for number in range(10):
        blocks.assign(theta=np.log(blocks[f"theta_{number}"]) - 4).to_csv(tmp_path / "theta.csv")
        options = ("--theta", tmp_path / "theta.csv", "--at", case / "test_z.csv", "--noise", 0)
        command("simulate", case / "problem.toml", *options, "--output", tmp_path / "z.csv")
        values = pd.read_csv(tmp_path / "z.csv")["value"]
        np.testing.assert_allclose(values, states[f"z_{number}"], rtol=0, atol=1e-9)


def test_check_estimates_a_known_mesh_error():
    problem = darcy(pde={"source": "2 * pi^2 * sin(pi * x) * sin(pi * y)"})
    table = problem.simulate(0, points=400)
    error = table["value"] - np.sin(np.pi * table["x"]) * np.sin(np.pi * table["y"])
    known = np.sqrt(np.mean(error**2))
    precise = problem.with_data(table, noise=known / 10)
    text = precise.check()
    assert float(re.search(r"(\S+) RMS", text)[1]) == pytest.approx(known, rel=0.2)
    assert "Refine the mesh" in text
    assert "small enough" in problem.with_data(table, noise=10 * known).check()


def test_a_steady_equation_ignores_a_transmissivity_column():
    problem = darcy()
    table = problem.simulate(STEP, points=10).assign(T=-5.0)
    assert "used x, y, value; ignored T." in problem.with_data(table).check()
