"""Files of format 1 must open in every later release.

`python tests/cluster/test_cluster_old_files.py` writes them. Once a format has been released, its
files stay as they are, and a new format gets a new folder.
"""

import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import pandas as pd
import xarray as xr

from dolfinx_besov import Problem, StoppedEarly, load
from dolfinx_besov.app.jobs.checkpoint import read_checkpoint

FILES = Path(__file__).parent / "format1"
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


def write_files(scratch):
    problem, checkpoint = old_problem(), scratch / "checkpoint.npz"
    FILES.mkdir(exist_ok=True)
    while not checkpoint.exists() or "correlated" not in read_checkpoint(checkpoint).states:
        with suppress(StoppedEarly):
            problem.run(scratch, max_time=0, progress=False)
    shutil.copy(checkpoint, FILES)
    problem.run(scratch, progress=False)
    shutil.copy(scratch / "posterior.nc", FILES)


if __name__ == "__main__":
    # Few draws keep the file small.
    with (
        TemporaryDirectory() as name,
        mock.patch("dolfinx_besov.fitting.pipeline.STORED_DRAWS", 40),
    ):
        write_files(Path(name))
