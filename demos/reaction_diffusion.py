"""A nonlinear equation: where does a tissue consume oxygen? Run alone or under mpirun.

The oxygen u obeys −Δu + f u / (1 + u) = 0 in a disc, and is 1 on its rim.
"""

from pathlib import Path

import numpy as np
from mpi4py import MPI
from ufl import dx, grad, inner

import dolfinx_besov as besov


def uptake(u, v, f):
    return (inner(grad(u), grad(v)) + f * u / (1 + u) * v) * dx


problem = besov.Problem(
    mesh={"file": Path(__file__).parents[1] / "meshes/disc.msh"},
    pde={"kind": uptake, "boundary": {"rim": {"value": 1}}},
    field={"background": 4},
    prior={"wavelet": "db2", "max_level": 3, "shifts": 1},
)
theta = "where(hypot(x - 0.25, y) < 0.4, 1, 0)"
problem = problem.with_data(problem.simulate(theta, points=600, noise=0.001, refine=1))
result = problem.run()

truth = problem.true_field(theta)["theta"].to_numpy()
error = np.linalg.norm(result.fields["theta_mean"] - truth) / np.linalg.norm(truth)
if MPI.COMM_WORLD.rank == 0:
    print(f"Relative error of θ: {error:.3f}")
