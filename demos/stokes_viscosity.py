"""A mixed element: find a viscous blob from the flow in a channel. Run alone or under mpirun."""

import numpy as np
import pandas as pd
from mpi4py import MPI
from ufl import div, dx, grad, inner, split, sym

import dolfinx_besov as besov


def stokes(state, test, f):
    (u, p), (v, q) = split(state), split(test)
    return (2 * f * inner(sym(grad(u)), sym(grad(v))) - p * div(v) - q * div(u)) * dx


wall, end = {"value": [0, 0, "free"]}, {"value": ["free", 0, "free"]}
problem = besov.Problem(
    mesh={"box": [[0, 0], [2, 1]], "cells": [24, 12], "shape": "quadrilateral"},
    pde={
        "kind": stokes,
        "components": 3,
        "degrees": [2, 2, 1],  # Taylor-Hood
        # A known push fixes the viscosity's size, which a known inflow would leave open.
        "boundary": {"y*": wall, "xmin": end | {"flux": [16, 0, 0]}, "xmax": end},
    },
)
theta = "1.5 * (hypot(x - 0.9, y - 0.35) < 0.25)"
points = pd.DataFrame(np.random.default_rng(0).random((400, 2)) * [2, 1], columns=["x", "y"])
velocities = points.assign(component=points.index % 2)
problem = problem.with_data(problem.simulate(theta, velocities, noise=0.005, refine=1))
result = problem.run()

truth = problem.true_field(theta)["theta"].to_numpy()
error = np.linalg.norm(result.fields["theta_mean"] - truth) / np.linalg.norm(truth)
if MPI.COMM_WORLD.rank == 0:
    result.plot().savefig("stokes_viscosity.png")
    print(f"Relative error of θ: {error:.3f}")
