"""Impedance tomography: 16 electrodes find two objects in a disc. Run alone or under mpirun.

Current passes between each pair of neighbours in turn, and the other pairs read voltages.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from mpi4py import MPI

import dolfinx_besov as besov

pairs = [(f"e{k}", f"e{(k + 1) % 16}") for k in range(16)]
currents = [(a, group, rate) for a, b in pairs for group, rate in ((a, 1), (b, -1))]
voltages = [(a, *pair) for a, b in pairs for pair in pairs if not {a, b} & set(pair)]
problem = besov.Problem(
    mesh={"file": Path(__file__).parents[1] / "meshes/electrodes.msh"},
    pde={
        "kind": "darcy",
        "degree": 2,
        "wells": pd.DataFrame(currents, columns=["experiment", "group", "rate"]),
        "boundary": {"e*": {"floating": True, "transfer": 20}},
    },
)
theta = "(hypot(x - 0.4, y - 0.2) < 0.3) - (hypot(x + 0.4, y + 0.25) < 0.3)"
at = pd.DataFrame(voltages, columns=["experiment", "group", "reference"])
problem = problem.with_data(problem.simulate(theta, at, noise=3e-4, refine=1))
result = problem.run()

truth = problem.true_field(theta)["theta"].to_numpy()
error = np.linalg.norm(result.fields["theta_mean"] - truth) / np.linalg.norm(truth)
if MPI.COMM_WORLD.rank == 0:
    result.plot().savefig("impedance_tomography.png")
    print(f"Relative error of θ: {error:.3f}")
