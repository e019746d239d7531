"""How often forecasts' 90% intervals hold the truth, in synthetic valleys of uncertain recharge.

    python -m benchmarks.valleys [VALLEYS]

Each valley has its own transmissivity and recharge, 25 heads and one gauged river. Its truth comes
from a mesh twice as fine as the fit's, and from a field that is not drawn from the fit's prior.
Under mpirun the ranks share the valleys.
"""

import sys
import time

import numpy as np
import pandas as pd
from mpi4py import MPI

from dolfinx_besov import Problem
from dolfinx_besov.app.building import build_forward
from dolfinx_besov.app.forecasts import Forecasts

SIZE, CELLS, RECHARGE, SPREAD = np.array([2000.0, 1000.0]), np.array([32, 16]), 6e-9, 0.4
WELL = pd.DataFrame({"x": [1250.0], "y": [500.0], "rate": [-0.004], "experiment": ["future"]})
FORECASTS = {
    "gain": {"quantity": "flux", "group": "ymin", "experiment": "future"},
    "drawdown": {"x": 1000, "y": 625, "experiment": "future", "relative_to": "today"},
    "arrival": {
        "quantity": "travel_time",
        "x": 900,
        "y": 730,
        "porosity": 2.5,
        "experiment": "future",
    },
}
FORECASTS = {name: keys | {"wells": WELL} for name, keys in FORECASTS.items()}


def valley(refinement, **tables):
    boundary = {"ymin": {"value": "10 - 0.001 * x", "transfer": 1e-4}, "xmax": {"value": 8}}
    return Problem(
        MPI.COMM_SELF,
        mesh={"box": [[0, 0], SIZE], "cells": refinement * CELLS, "shape": "quadrilateral"},
        pde={
            "kind": "darcy",
            "source": "recharge",
            "boundary": boundary,
            "experiments": {"today": {}},
        },
        field={"background": 2e-3},
        unknowns={"recharge": {"background": RECHARGE, "spread": SPREAD}},
        **tables,
    )


def truth_and_readings(seed):
    """θ has an exponential covariance, with sd 0.8 and length 400 m, about a level with sd 0.5."""
    random = np.random.default_rng(seed)
    waves = random.standard_normal((2, 500)) / abs(random.standard_normal(500)) / 400
    phases, level = random.uniform(0, 2 * np.pi, 500), random.normal(0, 0.5)
    wetness = random.normal(0, SPREAD)
    heads = pd.DataFrame(SIZE * random.uniform(0.02, 0.98, (25, 2)), columns=["x", "y"])
    rows = [*heads.to_dict("records"), {"quantity": "flux", "group": "ymin"}]
    sensors = {str(number): row | {"experiment": "today"} for number, row in enumerate(rows)}

    fine = valley(2, forecasts=sensors | FORECASTS)
    forward = build_forward(fine.inputs, fine.team)
    theta, points = np.full(forward.size, wetness), forward.spaces["coefficient"].points
    field = level + 0.8 * np.sqrt(2 / 500) * np.cos(points @ waves + phases).sum(axis=1)
    theta[forward.parts["coefficient"]] = field
    values = Forecasts(fine.settings.forecasts, fine.inputs, forward)(theta)

    sigma = np.append(np.full(25, 0.02), 0.1 * abs(values[25]))
    readings = pd.DataFrame(list(sensors.values()))
    readings["value"], readings["sigma"] = values[:26] + sigma * random.standard_normal(26), sigma
    truth = dict(zip(FORECASTS, values[26:], strict=True))
    return truth | {"recharge": RECHARGE * np.exp(wetness)}, readings


def trial(seed):
    truth, readings = truth_and_readings(seed)
    start = time.process_time()
    result = valley(1, data={"file": readings}).run(progress=False)
    fitted = time.process_time()
    draws = result.forecast(FORECASTS)
    row = {"fit seconds": fitted - start, "forecast seconds": time.process_time() - fitted}
    intervals = {name: np.quantile(draws[name], [0.05, 0.95]) for name in draws}
    intervals["recharge"] = [result.summary["unknowns"]["recharge"][q] for q in ("q05", "q95")]
    return row | {name: low <= truth[name] <= high for name, (low, high) in intervals.items()}


if __name__ == "__main__":
    world, count = MPI.COMM_WORLD, int(sys.argv[1]) if sys.argv[1:] else 50
    rows = world.reduce([trial(seed) for seed in range(world.rank, count, world.size)])
    if world.rank == 0:
        print(f"Means over {count} valleys; the target for each coverage is 0.82 to 0.97.")
        print(pd.DataFrame(rows).mean().round(2).to_string())
