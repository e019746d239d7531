"""Simulates observations.csv: a gravel channel and a clay lens, seen by 40 piezometers.

It also writes candidates.csv, the places where another could be drilled.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from mpi4py import MPI

import dolfinx_besov as besov

CHANNEL = "abs(y - 5378330 - 90 * sin((x - 512100) / 170)) < 65"
LENS = "hypot((x - 512450) / 1.5, y - 5378200) < 70"
THETA = f"where({CHANNEL}, 1.5, where({LENS}, -1.5, 0))"
RECHARGE = 8e-4
HERE = Path(__file__).parent


def true_problem() -> besov.Problem:
    overrides = [f"unknowns.recharge.background={RECHARGE}"]
    return besov.Problem.from_file(HERE / "problem.toml", overrides)


def grid(prefix: str, across: int, up: int, jitter: float) -> pd.DataFrame:
    points = np.mgrid[512090 : 512910 : across * 1j, 5378130 : 5378510 : up * 1j].reshape(2, -1).T
    x, y = (points + np.random.default_rng(1).uniform(-jitter, jitter, points.shape)).round().T
    return pd.DataFrame({"name": [f"{prefix}{k + 1}" for k in range(x.size)], "x": x, "y": y})


if __name__ == "__main__":
    tests = pd.read_csv(HERE / "wells.csv")[["experiment"]]
    piezometers = grid("P", 8, 5, 25)
    piezometers["use"] = np.where(piezometers.index % 10 == 8, 0, 1)
    cores = piezometers.iloc[[2, 15, 29]].assign(quantity="coefficient", sigma=0.3, use=1)
    cores["name"] = "core at " + cores["name"]
    table = pd.concat([tests.merge(piezometers, how="cross"), cores], ignore_index=True)
    readings = true_problem().simulate(THETA, table, noise=0.01, refine=1)
    if MPI.COMM_WORLD.rank == 0:
        readings = readings.rename(columns={"value": "value [m]"})
        readings.to_csv(HERE / "observations.csv", index=False, float_format="%.7g")
        candidates = grid("C", 12, 6, 0).assign(experiment="supply")
        candidates.to_csv(HERE / "candidates.csv", index=False, float_format="%.7g")
