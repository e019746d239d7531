"""Small problems and results for the report's tests."""

from functools import cache

import numpy as np
import pandas as pd

from dolfinx_besov import Problem

HOSTILE = "_<script>alert(1)</script>"
FORMULA = "$\\frac{$ 井戸"
PRIOR = {"p": 2, "wavelet": "haar", "alpha": 1.5, "max_level": 1, "shifts": 1, "scale": 0.5}


def box(dimension, shape=None, origin=0.0):
    corners = [[origin] * dimension, [origin + 2, origin + 1, origin + 0.5][:dimension]]
    return {"box": corners, "cells": [8, 4, 3][:dimension], "shape": shape}


def mesh(*arguments):
    return Problem(mesh=box(*arguments), pde={"kind": "direct"}).mesh


@cache
def regression(dimension, method="correlated", element="DG0"):
    inference = {"method": method, "chains": 2, "effective_draws": 20}
    problem = Problem(
        mesh=box(dimension),
        pde={"kind": "direct"},
        field={"element": element},
        prior=PRIOR,
        inference=inference,
    )
    readings = problem.simulate("where(x > 1, 3, -2)", points=60, noise=0.1)
    readings["use"] = np.sign(readings.index % 10) if method == "map" else 1
    return problem.with_data(readings, noise=0.1).run(progress=False)


@cache
def pumping_test():
    """UTM coordinates, a region, wells, a core, held-out rows, an outlier and awkward names."""
    east, north = 512_000, 5_378_000
    wells = {"x": [east + 450, east + 550], "y": north + 500, "rate": -0.01}
    problem = Problem(
        mesh={"box": [[east, north], [east + 1000, north + 1000]], "cells": [20, 20]},
        pde={"kind": "darcy", "wells": pd.DataFrame(wells | {"experiment": [HOSTILE, FORMULA]})},
        field={"background": 0.01},
        prior=PRIOR | {"region": [[east + 400, north + 400], [east + 600, north + 600]]},
    )
    sites = {
        "x": east + np.linspace(410, 590, 12),
        "y": north + np.tile([430, 570, 460], 4),
        "experiment": [HOSTILE, FORMULA] * 6,
        "name": [HOSTILE, FORMULA, *"CDEFGHIJKL"],
    }
    readings = problem.simulate("0.2", pd.DataFrame(sites), noise=0.01)
    readings.loc[0, "value"] += 0.06
    readings["use"] = [1] * 9 + [0] * 3
    core = {"x": east + 500, "y": north + 450, "value": 0.012, "sigma": 0.2}
    readings = pd.concat([readings, pd.DataFrame([core | {"quantity": "coefficient"}])])
    return problem.with_data(readings.assign(**{"<b>remark": "dry"})).run(progress=False)


@cache
def loggers():
    """A test with recovery, in stated units, with a field of storage and a held-out logger."""
    well = {"name": ["PW"], "x": 0, "y": 0, "rate [m3/s]": -0.01, "start": 0, "stop": 1000}
    problem = Problem(
        title=HOSTILE,
        mesh={"box": [[-100, -100], [100, 100]], "cells": [16, 16]},
        pde={"kind": "darcy", "storage": "S", "wells": pd.DataFrame(well)},
        field={"background": 0.01},
        unknowns={"S": {"background": 1e-3, "varies": True}},
        prior=PRIOR | {"max_level": 0},
        forecasts={"late": {"x": 50, "y": -25, "t": 900}},
    )
    sites = pd.DataFrame({"name": ["P1", "P2", FORMULA], "x": [25, 0, -50], "y": [0, 37.5, 25]})
    times = pd.DataFrame({"t": np.geomspace(20, 2000, 16)})
    readings = problem.simulate(0.3, sites.merge(times, "cross"), noise=0.003)
    readings["use"] = (readings["name"] != "P2").astype(int)
    titles = {"value": "value [m]", "t": "t [s]", "x": "x [m]"}
    return problem.with_data(readings.rename(columns=titles), noise=0.003).run(progress=False)


@cache
def valley(dimension=2, method="correlated"):
    """Unknown recharge, a river that is gauged, a well, and a fixed head on the rest."""
    well = dict(zip("xyz", [[1.0], 0.5, 0.25][:dimension], strict=False)) | {"rate": -0.5}
    boundary = {"xmin": {"value": 0, "transfer": 5}, "all": {"value": 0.1}}
    problem = Problem(
        mesh=box(dimension),
        pde={"kind": "darcy", "source": "R", "boundary": boundary, "wells": pd.DataFrame(well)},
        unknowns={"R": {"background": 2}},
        prior=PRIOR | {"max_level": 0},
        inference={"method": method},
        forecasts={FORMULA: {"quantity": "flux", "group": "xmin"}},
    )
    heads = problem.simulate(0.3, points=30, noise=0.005)
    gauge = pd.DataFrame([{"quantity": "flux", "group": "xmin", "sigma": 0.01}])
    readings = pd.concat([heads, problem.simulate(0.3, gauge)])
    return problem.with_data(readings, noise=0.005).run(progress=False)
