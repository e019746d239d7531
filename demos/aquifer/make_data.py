"""Simulates observations.csv: a gravel channel and a clay lens, seen by 60 piezometers."""

from pathlib import Path

import numpy as np
import pandas as pd
from mpi4py import MPI

import dolfinx_besov as besov

CHANNEL = "abs(y - 5378330 - 90 * sin((x - 512100) / 170)) < 65"
LENS = "hypot((x - 512450) / 1.5, y - 5378200) < 70"
THETA = f"where({CHANNEL}, 1.5, where({LENS}, -1.5, 0))"

if __name__ == "__main__":
    here = Path(__file__).parent
    grid = np.mgrid[512090:512910:10j, 5378130:5378510:6j].reshape(2, -1).T
    places = (grid + np.random.default_rng(1).uniform(-25, 25, grid.shape)).round()
    piezometers = pd.DataFrame(places, columns=["x", "y"])
    piezometers.insert(0, "name", [f"P{number + 1}" for number in piezometers.index])
    piezometers["use"] = np.where(piezometers.index % 13 == 8, 0, 1)
    heads = pd.read_csv(here / "wells.csv")[["experiment"]].merge(piezometers, how="cross")
    cores = piezometers.iloc[[3, 21, 25, 44]].assign(quantity="coefficient", sigma=0.3, use=1)
    cores["name"] = "core at " + cores["name"]

    problem = besov.Problem.from_file(here / "problem.toml")
    table = pd.concat([heads, cores], ignore_index=True)
    readings = problem.simulate(THETA, table, noise=0.01, refine=1)
    if MPI.COMM_WORLD.rank == 0:
        readings.to_csv(here / "observations.csv", index=False, float_format="%.7g")
