"""One misfit and gradient, beside dolfinx-adjoint with CHOLMOD. It needs that package installed.

    OMP_NUM_THREADS=1 python -m benchmarks.peer

Both solve Darcy flow on 128² squares of P1 triangles, with a coefficient that is constant in each
cell. Ours includes the wavelets and 1000 sensors. The peer's misfit is an integral over the mesh.
"""

import dolfinx_adjoint
import numpy as np
import pyadjoint
import ufl
from dolfinx import fem, mesh
from mpi4py import MPI

from benchmarks.cases import FIXED_PRIOR, say, standard
from benchmarks.gradient import cpu_seconds, unit_seconds
from benchmarks.speed import chain_seconds

CELLS = 128
CHOLMOD = {"ksp_type": "preonly", "pc_type": "cholesky", "pc_factor_mat_solver_type": "cholmod"}


def peer_seconds() -> float:
    square = mesh.create_unit_square(MPI.COMM_SELF, CELLS, CELLS)
    space = fem.functionspace(square, ("Lagrange", 1))
    theta = dolfinx_adjoint.Function(fem.functionspace(square, ("DG", 0)))
    state, u, v = dolfinx_adjoint.Function(space), ufl.TrialFunction(space), ufl.TestFunction(space)
    rim = fem.locate_dofs_geometrical(space, lambda x: np.isclose(abs(x[:2] - 0.5).max(0), 0.5))
    problem = dolfinx_adjoint.LinearProblem(
        ufl.exp(theta) * ufl.inner(ufl.grad(u), ufl.grad(v)) * ufl.dx,
        10 * v * ufl.dx,
        u=state,
        bcs=[fem.dirichletbc(0.0, rim, space)],
        petsc_options=CHOLMOD,
        adjoint_petsc_options=CHOLMOD,
    )
    problem.solve()
    misfit = dolfinx_adjoint.assemble_scalar((state - 0.3) ** 2 * ufl.dx)
    reduced = pyadjoint.ReducedFunctional(misfit, pyadjoint.Control(theta))
    return cpu_seconds(lambda: (reduced(theta), reduced.derivative()))


if __name__ == "__main__":
    ours = chain_seconds(standard(CELLS, "triangle", prior=FIXED_PRIOR | {"max_level": 5}))[0]
    peer, unit = peer_seconds(), unit_seconds(CELLS)
    say("Ours (units)", "dolfinx-adjoint (units)", "Ratio")
    say(ours / unit, peer / unit, peer / ours)
