"""A vector state: find a stiff lump from a squeezed block's motion. Run alone or under mpirun.

The displacement u obeys plane-strain elasticity, with the shear modulus f and Poisson's ratio 0.4.
"""

import numpy as np
from mpi4py import MPI
from ufl import div, dx, grad, inner, sym

import dolfinx_besov as besov


def elasticity(u, v, f):
    return f * (2 * inner(sym(grad(u)), sym(grad(v))) + 4 * div(u) * div(v)) * dx


problem = besov.Problem(
    mesh={"box": [[0, 0], [1, 1]], "cells": [32, 32], "shape": "quadrilateral"},
    pde={
        "kind": elasticity,
        "components": 2,
        # A known load fixes the modulus's size, which a known displacement would leave open.
        "boundary": {"ymin": {"value": [0, 0]}, "ymax": {"flux": [0, -0.1]}},
    },
    prior={"wavelet": "db2", "max_level": 3, "shifts": 1},
)
theta = "where(hypot(x - 0.4, y - 0.55) < 0.2, 1, 0)"
problem = problem.with_data(problem.simulate(theta, points=800, noise=1e-4, refine=1))
result = problem.run()

truth = problem.true_field(theta)["theta"].to_numpy()
error = np.linalg.norm(result.fields["theta_mean"] - truth) / np.linalg.norm(truth)
if MPI.COMM_WORLD.rank == 0:
    print(f"Relative error of θ: {error:.3f}")
