"""Small problems that the finite-element tests share."""

from dataclasses import replace

import numpy as np
import ufl
from mpi4py import MPI

from dolfinx_besov.geometry.box import box_mesh
from dolfinx_besov.geometry.locate import locate
from dolfinx_besov.geometry.topology import all_facets
from dolfinx_besov.models.domain import Domain
from dolfinx_besov.models.equations import Equation, darcy, schroedinger
from dolfinx_besov.models.field import FieldSpace
from dolfinx_besov.models.parameters import Parameters
from dolfinx_besov.models.physics import Boundary, Experiment, Physics, Wells
from dolfinx_besov.models.solvers import SolverSettings
from dolfinx_besov.models.steady import SteadyModel
from dolfinx_besov.models.subdiffusion import SubdiffusionModel
from dolfinx_besov.models.system import System
from dolfinx_besov.observations.functionals import point_probes
from dolfinx_besov.observations.sites import Places

SHAPES = {"interval": 1, "triangle": 2, "quadrilateral": 2, "tetrahedron": 3, "hexahedron": 3}
MULTIGRID = {"pc_type": "hypre"}


def constant(value):
    return lambda x: np.full(len(x), float(value))


ZERO, ONE = constant(0), constant(1)
WALLS = {"all": Boundary(ZERO)}


def unit_box(shape, cells):
    """The unit box, with the inner facets at x = ½ as the group "river" if `cells` is even."""
    dimension = SHAPES[shape]
    mesh = box_mesh([0] * dimension, [1] * dimension, [cells] * dimension, shape)
    facets = all_facets(mesh.cells, shape)
    river = facets[np.isclose(mesh.points[facets, 0], 0.5).all(axis=1)]
    return replace(mesh, groups={**mesh.groups, "river": river})


def field_on(mesh, element="DG0", comm=MPI.COMM_SELF):
    return FieldSpace(Domain(mesh, comm), element)


def system_on(
    field, residual, experiments, degree=1, components=1, solver=None, storage=None, f=None
):
    equation = Equation(residual, is_coercive=residual in (darcy, schroedinger))
    physics = Physics(equation, experiments, degree, components, storage=storage)
    return System(Parameters({"coefficient": field}, f), physics, solver)


def steady(*arguments, **keys):
    return SteadyModel(system_on(*arguments, **keys))


def subdiffusion(field, experiments, order, initial, degree=1, solver=None):
    system = system_on(field, schroedinger, experiments, degree, 1, solver, ONE)
    return SubdiffusionModel(system, order, initial)


def field_of(model):
    return model.system.parameters.spaces["coefficient"]


def probes_at(mesh, points, degree=1, **labels):
    return point_probes(mesh.shape, degree, locate(mesh, np.asarray(points, float)), **labels)


def scattered(mesh, count=40):
    return np.random.default_rng(1).random((count, mesh.dimension))


def reaction(u, v, f):
    return darcy(u, v, f * (1 + u**2)) + ufl.sqrt(f) * ufl.sin(u) * v * ufl.dx


def advection(u, v, f):
    x = ufl.SpatialCoordinate(u.ufl_function_space().mesh)
    return darcy(u, v, f) + 3 * x[1] * u.dx(0) * v * ufl.dx + f * u * v * ufl.ds


def helmholtz(u, v, f):
    return schroedinger(u, v, -40 * f)


def elasticity(u, v, f):
    return f * ufl.inner(ufl.sym(ufl.grad(u)), ufl.sym(ufl.grad(v))) * ufl.dx


def stiffening(u, v, f):
    return elasticity(u, v, ufl.exp(f)) + ufl.avg(f) * ufl.inner(u, v)("+") * ufl.dS


VECTOR_EQUATIONS = elasticity, stiffening


def busy_problem(
    equation, shape="triangle", element="DG0", degree=1, cells=4, options=None, comm=MPI.COMM_SELF
):
    """Three experiments with every kind of condition, and wells and sensors at every vertex.

    Returns:
        The model, the map to its readings, and a coefficient.
    """
    mesh = unit_box(shape, cells)
    field = field_on(mesh, element, comm)
    components = mesh.dimension if equation in VECTOR_EQUATIONS else 1
    random = np.random.default_rng(0)

    def experiment(strength):
        rates = random.normal(size=len(mesh.points)) / len(mesh.points)
        boundaries = {
            "all": Boundary(flux=lambda x: strength * x[:, 0]),
            "xmin": Boundary(value=lambda x: strength * (1 + x[:, -1]) / 4),
            "river": Boundary(value=constant(-strength), transfer=lambda x: 1 + x[:, -1]),
        }
        wells = Wells(Places.find(mesh, mesh.points), rates, components - 1)
        return Experiment(lambda x: np.cos(strength * x[:, 0]), boundaries, wells)

    experiments = [experiment(strength) for strength in (1, 2, 3)]
    solver = SolverSettings(options or {})
    if equation == "subdiffusion":
        model = subdiffusion(field, experiments, 0.6, lambda x: x[:, 0], degree, solver)
    else:
        model = steady(field, equation, experiments, degree, components, solver)
    points = np.vstack([mesh.points, scattered(mesh)])
    probes = probes_at(
        mesh,
        points,
        degree,
        experiment=random.choice([0, 2], len(points)),
        component=random.integers(components, size=len(points)),
        time=random.choice([0, 0.01, 0.1, 50], len(points)),
    )
    return model, model.observe(probes), 1 + np.sin(3 * field.points.sum(axis=1)) / 2
