"""Files of every released format must open in every later release.

`python tests/cluster/test_cluster_old_files.py` writes the current format's. Once a format has been
released, its files stay as they are, and a new format gets a new folder.
"""

import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from dolfinx_besov import InputError, Problem, StoppedEarly, load
from dolfinx_besov.app.jobs.checkpoint import read_checkpoint
from dolfinx_besov.report.page import render_report
from dolfinx_besov.results.storage import FORMAT_VERSION, read_tree

HERE = Path(__file__).parent
FILES = HERE / "format1"
# Each has a problem file, its result, what that predicted, and a checkpoint from on the way.
FOLDERS = ["format1/sampler", "format1/wells", "format2/defaults"]
READINGS = pd.DataFrame({"x": [0.1, 0.3, 0.5, 0.7, 0.9], "value": [0.05, 0.1, 0.11, 0.08, 0.03]})


def old_problem():
    return Problem(
        mesh={"box": [[0], [1]], "cells": [8]},
        pde={"kind": "darcy", "source": 1},
        field={"background_spread": 0.1},
        prior={"wavelet": "haar", "alpha": 1, "max_level": 1, "scale": 0.1, "shifts": 1},
        data={"file": READINGS, "noise": 0.02},
    )


def test_an_old_result_opens_and_predicts():
    result = load(FILES)
    table = result.predict(pd.DataFrame({"x": result.fields["x"]}), draws=2)
    pd.testing.assert_series_equal(
        table["theta_mean"], pd.Series(result.fields["theta_mean"]), check_names=False, atol=1e-6
    )
    assert (result.predict(READINGS[["x"]])["state_mean"] - READINGS["value"]).abs().max() < 0.03


def test_an_old_checkpoint_resumes_to_the_old_result(tmp_path):
    shutil.copy(FILES / "checkpoint.npz", tmp_path)
    found, expected = old_problem().run(tmp_path, progress=False).fields, load(FILES).fields
    gap = (found["theta_mean"] - expected["theta_mean"]) / expected["theta_sd"]
    xr.testing.assert_allclose(gap, 0 * gap, atol=0.1)


def predicted(folder, result):
    return result.predict(pd.read_csv(folder / "readings.csv").drop(columns="value")[:6], draws=2)


@pytest.mark.parametrize("name", FOLDERS)
def test_a_stored_result_gives_its_numbers_and_is_not_fitted_again(name, tmp_path):
    folder = HERE / name
    shutil.copy(folder / "posterior.nc", tmp_path)
    # A step of a fit would stop it.
    Problem.from_file(folder / "problem.toml").run(tmp_path, max_time=0, progress=False)
    for result in load(folder), load(tmp_path):
        expected = pd.read_csv(folder / "predicted.csv")
        pd.testing.assert_frame_equal(predicted(folder, result), expected, False, rtol=1e-6)
    assert "</html>" in render_report(load(folder).tree)


@pytest.mark.parametrize("name", FOLDERS)
def test_a_stored_checkpoint_resumes(name, tmp_path, brief_sampling):
    folder, path = HERE / name, tmp_path / "checkpoint.npz"
    problem, before = (
        Problem.from_file(folder / "problem.toml"),
        read_checkpoint(folder / path.name),
    )
    shutil.copy(folder / path.name, path)
    with pytest.raises(StoppedEarly):
        problem.run(tmp_path, max_time=0, progress=False)
    result, expected = problem.run(tmp_path, progress=False), load(folder).fields
    gaps = (result.fields["theta_mean"] - expected["theta_mean"]) / expected["theta_sd"]
    assert result.summary["converged"]
    assert np.sqrt(np.mean(gaps**2)) < 0.4
    assert result.summary["solves"] > before.costs["solves"]
    if chains := before.states.get("sampling"):
        draws = result.tree["posterior/coefficients"].values[:, : chains.draws.shape[1]]
        np.testing.assert_allclose(draws, chains.draws, atol=1e-6)


@pytest.mark.parametrize("name", FOLDERS)
def test_a_result_with_a_zeroed_block_is_whole_or_is_reported(name, tmp_path):
    whole, content = read_tree(HERE / name), (HERE / name / "posterior.nc").read_bytes()
    for start in range(0, len(content) - 512, 512 * (len(content) // 12_000)):
        holed = content[:start] + bytes(512) + content[start + 512 :]
        (tmp_path / "posterior.nc").write_bytes(holed)
        try:
            assert read_tree(tmp_path).identical(whole), start
        except InputError as error:
            assert "damaged" in str(error)


def write_files(folder, stage):
    """For the problem in a folder, with a checkpoint from when it has reached a stage."""
    problem = Problem.from_file(folder / "problem.toml")
    with TemporaryDirectory() as scratch:
        checkpoint = Path(scratch) / "checkpoint.npz"
        while not checkpoint.exists() or stage not in read_checkpoint(checkpoint).states:
            with suppress(StoppedEarly):
                problem.run(scratch, max_time=0, progress=False)
        shutil.copy(checkpoint, folder)
        problem.run(scratch, progress=False)
        shutil.copy(Path(scratch) / "posterior.nc", folder)
    predicted(folder, load(folder)).to_csv(folder / "predicted.csv", index=False)


if __name__ == "__main__":
    # Few draws keep the file small.
    with mock.patch.multiple(
        "dolfinx_besov.inference.pipeline", DRAWS=48, _REFITTED_DRAWS={False: 48, True: 48}
    ):
        write_files(HERE / f"format{FORMAT_VERSION}/defaults", "mean-field")
