"""What `init` writes and the demos: each recovers its field, with exact derivatives."""

import json
import runpy

import pandas as pd
import pytest
from usage_helpers import ROOT, command, launch, relative_error

import dolfinx_besov as besov
from dolfinx_besov.app.experiments import build_experiments
from dolfinx_besov.app.readings_table import read_observations

TEMPLATES = {"darcy": 0.3, "schroedinger": 0.15, "subdiffusion": 0.1, "direct": 0.2, "custom": 0.3}
DEMOS = {"reaction_diffusion": 0.4, "elastography": 0.4}


def assert_exact_derivatives(problem):
    found = problem.check_derivatives()
    assert found["adjoint_error"] < 1e-10
    assert found["taylor_order"] > 1.9


@pytest.mark.parametrize(("kind", "bound"), TEMPLATES.items())
def test_an_example_recovers_its_field(kind, bound, tmp_path):
    command("init", kind, tmp_path)
    problem = besov.Problem.from_file(tmp_path / "problem.toml")
    result = problem.run(progress=False)
    assert result.summary["converged"]
    truth = pd.read_csv(tmp_path / "truth.csv")["theta"]
    assert relative_error(result.fields["theta_mean"], truth) < bound
    assert_exact_derivatives(problem)


def test_an_example_is_written_and_fitted_on_two_ranks(tmp_path):
    written = launch(2, "init", "subdiffusion", tmp_path)
    assert (written.returncode, written.stdout.count("Wrote")) == (0, 1)
    fitted = launch(2, "run", tmp_path / "problem.toml", "--output", tmp_path / "out")
    assert fitted.returncode == 0, fitted.stderr
    assert json.loads((tmp_path / "out/summary.json").read_text())["ranks"] == 2
    truth = pd.read_csv(tmp_path / "truth.csv")["theta"]
    estimate = besov.load(tmp_path / "out").fields["theta_mean"]
    assert relative_error(estimate, truth) < TEMPLATES["subdiffusion"]


@pytest.mark.parametrize("name", ["problem.toml", "observations.csv", "truth.csv", "model.py"])
def test_init_keeps_a_users_file(name, tmp_path):
    (tmp_path / name).write_text("mine")
    assert name in command("init", "model.py:build", tmp_path, status=2)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "mine"}


@pytest.mark.parametrize(("name", "bound"), DEMOS.items())
def test_a_demo_recovers_its_field_alone_and_on_two_ranks(name, bound):
    script = ROOT / f"demos/{name}.py"
    demo = runpy.run_path(str(script))
    assert demo["result"].summary["converged"]
    assert demo["error"] < bound
    assert_exact_derivatives(demo["problem"])
    shared = launch(2, script)
    assert shared.returncode == 0, shared.stderr
    assert float(shared.stdout.split()[-1]) == pytest.approx(demo["error"], abs=0.005)


@pytest.mark.parametrize(("kind", "rows", "noise"), [("pumping", 5400, 0.003), ("regional", 26, 1)])
def test_a_groundwater_example_is_explained_by_its_truth(kind, rows, noise, tmp_path):
    command("init", kind, tmp_path)
    problem = besov.Problem.from_file(tmp_path / "problem.toml")
    data = read_observations(problem.inputs, build_experiments(problem.inputs))
    exact = problem.simulate(tmp_path / "truth.csv", tmp_path / "observations.csv")["value"]
    assert data.is_fitted.sum() == rows
    assert ((data.value - exact) / data.sigma).std() == pytest.approx(noise, rel=0.25)
