"""Small problems, and ways to start the command line."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from typer.testing import CliRunner

import dolfinx_besov as besov
from dolfinx_besov.app.cli import app

ROOT = Path(__file__).parents[2]
SQUARE = {"box": [[0, 0], [1, 1]], "cells": [16, 16], "shape": "quadrilateral"}
LINE = {"box": [[0], [1]], "cells": [32]}
# Few enough coefficients for a fit to be quick and nearly linear.
COARSE = {"wavelet": "haar", "alpha": 1.5, "max_level": 1, "scale": 0.2, "shifts": 1}
STEP = "where(x < 0.5, 0.5, 0)"


def command(*arguments, status=0):
    """Run a command in this process, which saves the imports, and return what it printed."""
    outcome = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert outcome.exit_code == status, outcome.output
    return outcome.output


def launch(ranks, *arguments):
    launcher = ["mpirun", "-n", str(ranks)] if ranks > 1 else []
    program = sys.executable if str(arguments[0]).endswith(".py") else "dolfinx-besov"
    words = [*launcher, program, *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, timeout=600, check=False)


def darcy(mesh=SQUARE, pde=None, **tables):
    pde = {"kind": "darcy", "source": 10} | (pde or {})
    return besov.Problem(mesh=mesh, pde=pde, **{"prior": COARSE} | tables)


def with_readings(problem, theta=STEP, points=150, noise=0.001):
    return problem.with_data(problem.simulate(theta, points=points, noise=noise), noise=noise)


def relative_error(estimate, truth):
    return np.linalg.norm(np.asarray(estimate) - np.asarray(truth)) / np.linalg.norm(truth)
