"""A resistivity line: a dipole-dipole survey finds a buried conductor. Run alone or under mpirun.

The ground is a 2-D section, so the electrodes stand for lines. A 3-D mesh takes the same tables.
"""

import numpy as np
import pandas as pd
from mpi4py import MPI

import dolfinx_besov as besov

sites = pd.DataFrame({"name": [f"E{k}" for k in range(21)], "x": range(-20, 21, 2), "y": 0})
currents = [(f"E{a}", f"E{k}", rate) for a in range(17) for k, rate in ((a, 0.1), (a + 1, -0.1))]
voltages = [(f"E{a}", f"E{m}", f"E{m + 1}") for a in range(17) for m in range(a + 3, 20)]
problem = besov.Problem(
    mesh={"box": [[-32, -16], [32, 0]], "cells": [64, 16], "shape": "quadrilateral"},
    pde={
        "kind": "darcy",
        "degree": 2,
        "wells": pd.DataFrame(currents, columns=["experiment", "name", "rate"]),
        "boundary": {"all": {"flux": 0}},
    },
    field={"background": 0.01},
    data={"sites": sites},
)
theta = "2 * (-8 < x < 2 and -6 < y < -2)"
at = pd.DataFrame(voltages, columns=["experiment", "name", "reference"])
problem = problem.with_data(problem.simulate(theta, at, noise=1e-3, refine=1))
result = problem.run()

truth = problem.true_field(theta)["theta"].to_numpy()
error = np.linalg.norm(result.fields["theta_mean"] - truth) / np.linalg.norm(truth)
if MPI.COMM_WORLD.rank == 0:
    result.plot().savefig("resistivity_line.png")
    print(f"Relative error of θ: {error:.3f}")
