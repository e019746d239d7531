"""Synthetic problems that the benchmarks share."""

import numpy as np
from mpi4py import MPI

import dolfinx_besov as besov

FIELDS = {
    "inclusions": "1.2 * ((x - 0.33)**2 + (y - 0.62)**2 < 0.025)"
    " - (abs(x - 0.68) < 0.14) * (abs(y - 0.31) < 0.11)",
    "channel": "1.2 * (abs(y - 0.45 - 0.18 * sin(6 * x)) < 0.07)"
    " - 0.8 * ((x - 0.7)**2 + (y - 0.8)**2 < 0.01)",
    "layers": "0.8 * (y + 0.3 * x > 0.45) - 1.3 * (y + 0.3 * x > 0.8)"
    " + 0.5 * (x > 0.66) * (y < 0.3)",
    "waves": "0.6 * sin(5 * x + 1) * cos(4 * y) + 0.3 * x",
}
FIXED_PRIOR = {"p": 1, "alpha": 2.5, "wavelet": "db4", "max_level": 4, "scale": 0.08, "shifts": 1}


def box(cells: int, dimension: int = 2, shape: str | None = None) -> dict:
    corners = [[0] * dimension, [1] * dimension]
    return {"box": corners, "cells": [cells] * dimension, "shape": shape}


def synthetic(
    theta: str, points: int, noise: float, refine: int = 0, comm=MPI.COMM_WORLD, **tables
) -> besov.Problem:
    """A problem with simulated readings. The noise is given to it, unless `data` says otherwise."""
    problem = besov.Problem(comm, **{"data": {"noise": noise}} | tables)
    return problem.with_data(problem.simulate(theta, points=points, noise=noise, refine=refine))


def relative_errors(problem: besov.Problem, result: besov.Result, theta) -> tuple[float, float]:
    """The L¹ and L² errors of θ's mean, on a uniform mesh."""
    truth = problem.true_field(theta)["theta"].to_numpy()
    error = result.fields["theta_mean"].to_numpy() - truth
    return tuple(np.linalg.norm(error, order) / np.linalg.norm(truth, order) for order in (1, 2))


def say(*cells: object) -> None:
    """Print a row of a Markdown table, from the first rank."""
    if MPI.COMM_WORLD.rank == 0:
        texts = [f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells]
        print("| " + " | ".join(texts) + " |", flush=True)


def standard(cells: int = 64, shape: str = "quadrilateral", comm=MPI.COMM_WORLD, **tables):
    """Darcy flow past two inclusions, 1000 readings with noise 0.002, and a fixed prior."""
    defaults = {
        "mesh": box(cells, 2, shape),
        "pde": {"kind": "darcy", "source": 10},
        "field": {"background_spread": 0},
        "prior": FIXED_PRIOR,
    }
    return synthetic(FIELDS["inclusions"], 1000, 0.002, comm=comm, **defaults | tables)


def given_or_standard(path: str | None, *overrides: str) -> besov.Problem:
    """A problem file with a fixed prior and noise, or else the standard problem."""
    if path:
        return besov.Problem.from_file(path, overrides)
    pairs = (override.removeprefix("inference.").split("=") for override in overrides)
    return standard(inference={key: int(text) if text.isdigit() else text for key, text in pairs})


def interval_figures(result: besov.Result, truth: np.ndarray) -> tuple[float, float]:
    """The share of θ inside its 90% intervals, and their mean interval score."""
    error, sd = abs(result.fields["theta_mean"].values - truth), result.fields["theta_sd"].values
    score = 3.29 * sd + 20 * np.maximum(error - 1.645 * sd, 0)
    return float(np.mean(error < 1.645 * sd)), float(score.mean())


def edge_coverage(result: besov.Result, truth: np.ndarray) -> float:
    """The same share where θ changes by over 0.2 for each cell of a grid."""
    cells = result.fields[["theta_mean", "theta_sd"]].to_dataframe().round({"x": 9, "y": 9})
    cells = cells.assign(truth=truth, inside=abs(cells.theta_mean - truth) < 1.645 * cells.theta_sd)
    grid = cells.pivot(index="y", columns="x")
    inside = grid["inside"].values[np.hypot(*np.gradient(grid["truth"].values)) > 0.2]
    return float(inside.mean()) if inside.size else np.nan


def weights(result: besov.Result) -> str:
    return ", ".join(f"{name} {w:.2f}" for name, w in result.summary["priors"].items() if w)
