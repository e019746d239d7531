"""The unit of speed, and the forward model measured in it.

    OMP_NUM_THREADS=1 python -m benchmarks.gradient

A unit is the CPU time of one misfit gradient for Darcy flow written the usual way in DOLFINx: the
state and the adjoint are each assembled and solved by MUMPS's LU, on n × n squares of P1 triangles.
Times divided by it carry over from one machine to another.
"""

import statistics
import time
from collections.abc import Callable

import numpy as np
import ufl
from dolfinx import fem, mesh
from dolfinx.fem.petsc import LinearProblem
from mpi4py import MPI

BLOCK = 32


def cpu_seconds(task: Callable[[], object], repeats: int = 15) -> float:
    """The median CPU time of a task, after one call to warm it up."""
    task()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        task()
        times.append(time.process_time() - start)
    return statistics.median(times)


def unit_seconds(n: int) -> float:
    """One unit on an n × n mesh."""
    square = mesh.create_unit_square(MPI.COMM_SELF, n, n)
    space = fem.functionspace(square, ("Lagrange", 1))
    rim = fem.locate_dofs_geometrical(space, lambda x: np.isclose(abs(x[:2] - 0.5).max(0), 0.5))
    theta = fem.Function(space)
    theta.interpolate(lambda x: x[0] - x[1] ** 2)
    test = ufl.TestFunction(space)
    dx = ufl.dx(square, degree=2)

    def energy(u: ufl.core.expr.Expr, v: ufl.core.expr.Expr) -> ufl.Form:
        return ufl.exp(theta) * ufl.dot(ufl.grad(u), ufl.grad(v)) * dx

    def problem(name: str, source: ufl.core.expr.Expr | float) -> LinearProblem:
        return LinearProblem(
            energy(ufl.TrialFunction(space), test),
            source * test * dx,
            bcs=[fem.dirichletbc(0.0, rim, space)],
            petsc_options_prefix=f"unit_{name}_",
            petsc_options={
                "ksp_type": "preonly",
                "pc_type": "lu",
                "pc_factor_mat_solver_type": "mumps",
            },
        )

    state = problem("state", 1.0)
    adjoint = problem("adjoint", -state.u)
    gradient = fem.form(ufl.derivative(energy(state.u, adjoint.u), theta, test))
    return cpu_seconds(lambda: (state.solve(), adjoint.solve(), fem.assemble_vector(gradient)))


def model_seconds(n: int, shape: str) -> list[float]:
    """The package's time for a value, a value with a gradient, and a column of J V and of Jᵀ W."""
    # Imported here, so that `unit_seconds` loads nothing of the package.
    from dolfinx_besov.geometry.box import box_mesh
    from dolfinx_besov.geometry.locate import locate
    from dolfinx_besov.models.domain import Domain
    from dolfinx_besov.models.equations import EQUATIONS
    from dolfinx_besov.models.field import FieldSpace
    from dolfinx_besov.models.parameters import Parameters
    from dolfinx_besov.models.physics import Boundary, Experiment, Physics
    from dolfinx_besov.models.steady import SteadyModel
    from dolfinx_besov.models.system import System
    from dolfinx_besov.observations.functionals import point_probes

    random = np.random.default_rng(0)
    square = box_mesh([0, 0], [1, 1], [n, n], shape)
    field = FieldSpace(Domain(square, MPI.COMM_SELF), "DG0")
    walls = {"all": Boundary(value=lambda x: np.zeros(len(x)))}
    physics = Physics(EQUATIONS["darcy"], [Experiment(lambda x: np.ones(len(x)), walls)])
    model = SteadyModel(System(Parameters({"coefficient": field}), physics))
    readings = model.observe(point_probes(shape, 1, locate(square, random.random((1000, 2)))))
    f = random.lognormal(size=field.size)
    directions, weights = random.random((field.size, BLOCK)), random.random((1000, BLOCK))
    point = readings.linearize(f)
    return [
        cpu_seconds(lambda: readings(f)),
        cpu_seconds(lambda: readings.linearize(f).vjp(weights[:, :1])),
        cpu_seconds(lambda: point.jvp(directions)) / BLOCK,
        cpu_seconds(lambda: point.vjp(weights)) / BLOCK,
    ]


def main() -> None:
    print("| Mesh | Unit (ms) | Value | Value and gradient | Column of J V | Column of Jᵀ W |")
    print("|---|---|---|---|---|---|")
    for n in 64, 128:
        for shape in "triangle", "quadrilateral":
            unit = unit_seconds(n)
            ratios = " | ".join(f"{seconds / unit:.2g}" for seconds in model_seconds(n, shape))
            print(f"| {n}², {shape}s | {1e3 * unit:.0f} | {ratios} |")


if __name__ == "__main__":
    main()
