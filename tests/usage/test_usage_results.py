"""Result folders: `predict`, `report`, and the files in other programs."""

import json
import shutil

import arviz
import meshio
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from dolfinx.fem import assemble_scalar, form
from dolfinx.io import XDMFFile
from mpi4py import MPI
from ufl import dx
from usage_helpers import LINE, SQUARE, STEP, command, darcy, launch, with_readings

import dolfinx_besov as besov
from dolfinx_besov.models.equations import schroedinger
from dolfinx_besov.results.paraview import write_fields

COLUMNS = ["theta_mean", "theta_sd"]
COLUMNS += [f"coefficient_{name}" for name in ("mean", "median", "q05", "q95")]
WELLS = "x,y,rate,experiment\n0.25,0.5,1,west\n0.75,0.5,1,east\n"
POINTS = "name,x,y,experiment\n=A1,0.4,0.3,west\nForêt,0.6,0.7,east\n007,0.4,0.3,\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A run of a user's own equation with two wells, moved away from its deleted inputs."""
    inputs, kept = tmp_path_factory.mktemp("inputs"), tmp_path_factory.mktemp("kept")
    problem = besov.write_example("custom", inputs)
    (inputs / "wells.csv").write_text(WELLS)
    keys = ["pde.wells=wells.csv", "mesh.cells=[16, 16]", "prior.max_level=1"]
    options = [word for key in keys for word in ("--set", key)]
    data = ("--theta", STEP, "--points", 200, "--noise", 0.002)
    readings = inputs / "observations.csv"
    command("simulate", problem, *options, *data, "--output", readings, "--overwrite")
    command("run", problem, *options, "--output", inputs / "out")
    shutil.move(inputs / "out", kept / "moved")
    shutil.rmtree(inputs)
    (kept / "at.csv").write_text(POINTS, encoding="utf-8")
    return kept / "moved"


def predict(folder, *options, at="at.csv"):
    output = folder.parent / "predicted.csv"
    command("predict", folder, "--at", folder.parent / at, "--output", output, *options)
    return pd.read_csv(output, dtype={"name": str})


def test_the_folder_holds_the_promised_files(folder):
    files = {"posterior.nc", "fields.xdmf", "residuals.csv", "report.html", "model.py"}
    assert files < {path.name for path in folder.iterdir()}
    summary = json.loads((folder / "summary.json").read_text())
    # Each reading gives about −log(noise) − 1.42 = 4.8, less what the field costs.
    assert 200 * 4.0 < summary["elbo"] < summary["log_evidence"] + 1 < 200 * 5.0
    assert summary["noise"] == pytest.approx(0.002, rel=0.2)
    assert (summary["ranks"], summary["max_level"]) == (1, 1)
    assert 16 <= summary["coefficients"] <= 1000
    assert 0.01 < summary["scale"] < 1
    assert 5 < summary["factorizations"] < summary["solves"] < 100_000
    residuals = pd.read_csv(folder / "residuals.csv")
    misfit = residuals["value"] - residuals["fitted"]
    assert np.sqrt(np.mean(misfit**2)) == pytest.approx(summary["rms_residual"])
    np.testing.assert_allclose(residuals["standardized_residual"], misfit / summary["noise"])


def test_predict_needs_only_the_folder(folder):
    table = predict(folder)
    assert list(table) == ["name", "x", "y", "experiment", *COLUMNS, "state_mean", "state_sd"]
    assert list(table["name"]) == ["'=A1", "Forêt", "007"]
    np.testing.assert_allclose(table["theta_mean"], [0.5, 0, 0.5], atol=0.05)
    assert list(table["state_mean"].isna()) == [False, False, True]
    again = predict(folder, at=folder / "residuals.csv")
    np.testing.assert_allclose(again["state_mean"], again["fitted"], atol=2e-4)


def test_predict_gives_the_same_on_two_ranks(folder):
    at, output = folder.parent / "at.csv", folder.parent / "shared.csv"
    assert launch(2, "predict", folder, "--at", at, "--output", output).returncode == 0
    pd.testing.assert_frame_equal(pd.read_csv(output, dtype={"name": str}), predict(folder))


def test_a_well_that_was_never_pumped(folder):
    wells, at = folder.parent / "new.csv", folder.parent / "near.csv"
    wells.write_text("x,y,rate\n0.5,0.25,-2\n")
    at.write_text("x,y\n0.4,0.3\n0.7,0.6\n")
    table = predict(folder, "--wells", wells, at=at)
    truth = darcy(pde={"kind": f"{folder}/model.py:build", "wells": wells}).simulate(STEP, at)
    assert all(np.abs(table["state_mean"] - truth["value"]) < 4 * table["state_sd"])
    assert all(table["state_sd"] < 0.01)


def test_draws_beyond_the_stored_ones_are_distinct_joint_and_spread_alike(folder):
    table = predict(folder, "--draws", 1500)
    draws = np.log(table.filter(like="draw_").to_numpy())
    assert np.unique(draws[0]).size == 1500
    np.testing.assert_allclose(draws[0], draws[2])
    np.testing.assert_allclose(draws.std(axis=1), table["theta_sd"], rtol=0.1)


def test_report_draws_the_page_again(folder):
    (folder / "report.html").unlink()
    command("report", folder)
    assert "</html>" in (folder / "report.html").read_text(encoding="utf-8")


def test_predict_does_not_write_over_the_posterior(folder):
    at = folder.parent / "at.csv"
    command("predict", folder, "--at", at, "--output", folder / "posterior.nc", status=2)
    assert besov.load(folder).summary["converged"]


def test_the_posterior_opens_in_xarray_and_arviz(folder):
    with xr.open_datatree(folder / "posterior.nc") as tree:
        assert json.loads(tree.attrs["settings"])["pde"]["kind"] == "model.py:build"
    table = arviz.summary(arviz.from_netcdf(folder / "posterior.nc"), "noise", round_to="none")
    assert table.loc["noise", "mean"] == pytest.approx(0.002, rel=0.2)


@pytest.mark.parametrize(
    ("shape", "element"),
    [
        ("interval", "P2"),
        ("interval", "DG0"),
        ("triangle", "P1"),
        ("quadrilateral", "P2"),
        ("tetrahedron", "DG0"),
        ("hexahedron", "P1"),
    ],
)
def test_fields_agree_in_every_form(shape, element, tmp_path):
    dimension = {"interval": 1, "triangle": 2, "quadrilateral": 2}.get(shape, 3)
    mesh = {"box": [[1] * dimension, [2] * dimension], "cells": [4] * dimension, "shape": shape}
    problem = darcy(mesh, {"kind": "direct", "source": 0}, field={"element": element})
    result = with_readings(problem, "x", noise=0.1).run(progress=False)
    fields = result.fields[COLUMNS].to_dataframe()
    np.testing.assert_allclose(result.predict(fields)[COLUMNS], fields[COLUMNS], rtol=1e-6)
    integral = assemble_scalar(form(result.function("theta_mean") * dx))
    assert integral == pytest.approx(1.5, abs=0.05)

    write_fields(result.tree, tmp_path)
    read = meshio.read(tmp_path / "fields.xdmf")
    stored = read.cell_data["theta_sd"][0] if element == "DG0" else read.point_data["theta_sd"]
    np.testing.assert_array_equal(stored, fields["theta_sd"])
    with XDMFFile(MPI.COMM_WORLD, tmp_path / "fields.xdmf", "r") as file:
        domain = file.read_mesh(name="Grid")
    assert assemble_scalar(form(1 * dx(domain))) == pytest.approx(1)
    assert domain.geometry.x[:, :dimension].min() == 1


@pytest.mark.parametrize("method", ["meanfield", "map", "mcmc"])
def test_every_method_predicts_from_its_folder(method, tmp_path):
    problem = darcy(LINE, field={"element": "P1"}, inference={"method": method})
    problem = with_readings(problem, 0.5)
    problem.run(tmp_path, progress=False)
    result, at = besov.load(tmp_path), pd.DataFrame({"x": [0.25]})
    row = result.predict(at).iloc[0]
    assert row["theta_mean"] == pytest.approx(0.5, abs=0.02)
    assert row["state_mean"] == pytest.approx(5 * 0.25 * 0.75 / np.exp(0.5), abs=0.002)
    if method == "map":
        assert row[["theta_sd", "coefficient_q05", "state_sd"]].isna().all()
        with pytest.raises(besov.InputError, match="no draws"):
            result.predict(at, draws=1)
    else:
        assert row["coefficient_q05"] < row["coefficient_median"] < row["coefficient_q95"]


def test_an_equation_from_python_is_given_again_to_predict_states(tmp_path):
    with_readings(darcy(SQUARE, {"kind": schroedinger}), noise=1e-5).run(tmp_path, progress=False)
    table = pd.read_csv(tmp_path / "residuals.csv")
    with pytest.raises(besov.InputError, match="Give it to load"):
        besov.load(tmp_path).predict(table)
    states = besov.load(tmp_path, schroedinger).predict(table)["state_mean"]
    np.testing.assert_allclose(states, table["value"], atol=1e-4)


def test_a_folder_is_refused_once_the_equations_parameter_changes(tmp_path):
    def equation(weight):
        return lambda u, v, f: schroedinger(u, v, weight * f)

    first = with_readings(darcy(LINE, {"kind": equation(1.0)}), noise=1e-5)
    summary = first.run(tmp_path, progress=False).summary
    data = dict(first.settings.data)
    again = darcy(LINE, {"kind": equation(1.0)}, data=data).run(tmp_path, progress=False)
    assert again.summary == summary
    with pytest.raises(besov.InputError, match="other inputs"):
        darcy(LINE, {"kind": equation(2.0)}, data=data).run(tmp_path, progress=False)
