from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import ufl
from fem_cases import (
    MULTIGRID,
    ONE,
    WALLS,
    ZERO,
    advection,
    busy_problem,
    constant,
    elasticity,
    field_on,
    probes_at,
    steady,
    unit_box,
)

from dolfinx_besov.core.errors import BesovError, InputError, SolverError
from dolfinx_besov.geometry.mesh import Mesh
from dolfinx_besov.models import solvers
from dolfinx_besov.models.equations import darcy
from dolfinx_besov.models.physics import Boundary, Experiment
from dolfinx_besov.models.posedness import check_well_posed

SQUARE = unit_box("triangle", 4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [None, {"pc_type": "cholesky"}, {"pc_type": "lu"}, MULTIGRID])
@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e308, 0, 1e-320])
def test_a_failed_solve_is_quiet_and_leaves_the_model_usable(bad, options, capfd):
    _, readings, f = busy_problem(darcy, options=options)
    for _ in range(2):
        with pytest.raises(SolverError):
            readings(np.full_like(f, bad))
        np.testing.assert_allclose(readings(f), busy_problem(darcy)[1](f), atol=1e-9)
    assert capfd.readouterr() == ("", "")


def test_newton_reports_an_equation_with_no_solution():
    def bratu(u, v, f):
        return (u.dx(0) * v.dx(0) - f * ufl.exp(u) * v) * ufl.dx

    mesh = unit_box("interval", 32)
    model = steady(field_on(mesh), bratu, [Experiment(ZERO, WALLS)])
    readings = model.observe(probes_at(mesh, [[0.5]]))
    before = readings(np.ones(32))
    assert before == pytest.approx(0.140539, abs=1e-4)
    with pytest.raises(SolverError, match="Newton"):
        readings(np.full(32, 4.0))  # Solutions end at 3.51.
    assert readings(np.ones(32)) == before


def test_an_iteration_that_does_not_converge_is_an_error():
    _, readings, f = busy_problem(darcy, options={"pc_type": "jacobi", "ksp_max_it": 2})
    with pytest.raises(SolverError, match="did not converge"):
        readings(f)


@pytest.mark.parametrize(
    ("equation", "options", "message"),
    [
        (darcy, {"pc_typ": "lu"}, "pc_typ'"),
        (darcy, {"pc_type": "magic"}, "magic"),
        (darcy, {"pc_factor_mat_solver_type": "magic"}, "magic"),
        (darcy, {"pc_type": "jacobi", "ksp_rtol": "small"}, "small"),
        (darcy, {"pc_type": "jacobi", "ksp_type": "preonly"}, "does not solve"),
        (advection, {"pc_type": "cholesky"}, "symmetric"),
    ],
)
def test_bad_petsc_options_are_named(equation, options, message):
    _, readings, f = busy_problem(equation, options=options)
    with pytest.raises(InputError, match=message):
        readings(f)


def check(mesh, equation, boundaries, components=1):
    field = field_on(mesh)
    model = steady(field, equation, [Experiment(ONE, boundaries)], components=components)
    check_well_posed(model.system)


@pytest.mark.parametrize("boundaries", [{}, {"all": Boundary(flux=ONE)}])
@pytest.mark.parametrize("shape", ["interval", "triangle", "hexahedron"])
def test_fluxes_alone_do_not_fix_the_solution(shape, boundaries):
    with pytest.raises(InputError, match="any constant can be added"):
        check(unit_box(shape, 4), darcy, boundaries)


def test_a_separate_part_with_no_condition_is_located():
    points = np.vstack([SQUARE.points, SQUARE.points + 7])
    cells = np.vstack([SQUARE.cells, SQUARE.cells + len(SQUARE.points)])
    islands = replace(SQUARE, points=points, cells=cells)
    check(islands, darcy, WALLS)
    with pytest.raises(InputError, match=r"separate part of the mesh at \(7, 7\)"):
        check(islands, darcy, {"xmin": Boundary(ZERO)})


def test_a_free_rotation_is_found():
    points = np.array([[0, 0], [1, 0.1], [0.2, 1], [2, 0.7], [2, -1]])
    hinge = Mesh(points, np.array([[0, 1, 2], [1, 3, 4]]), "triangle", {"wall": np.array([[0, 2]])})
    with pytest.raises(InputError, match="singular"):
        check(hinge, elasticity, {"wall": Boundary(ZERO)}, components=2)


@pytest.mark.parametrize(
    ("equation", "message"),
    [
        (lambda u, v, f: 1 / 0, "division by zero"),
        (lambda u, v, f: f * u * v, "ufl.dx missing"),
        (lambda u, v, f: f * u * ufl.dx, "linear in v"),
        (lambda u, v, f: f * u * v * v * ufl.dx, "cannot be used"),
        (lambda u, v, f: u * v * ufl.dx, "coefficient f"),
        (lambda u, v, f: f * v * ufl.dx, "state u"),
    ],
)
def test_a_wrong_equation_is_explained(equation, message):
    with pytest.raises(InputError, match=message):
        check(SQUARE, equation, WALLS)


@pytest.mark.parametrize(
    ("experiment", "message"),
    [
        (Experiment(lambda x: np.log(x[:, 0] - 0.5)), "source is not finite at"),
        (Experiment(ONE, {"xmin": Boundary(lambda x: 1 / x[:, 0])}), "value on 'xmin'"),
        (Experiment(ONE, {"xmin": Boundary(flux=constant(np.nan))}), "flux on 'xmin'"),
        (Experiment(ONE, {"rivers": Boundary(ONE)}), "Did you mean 'river'"),
        (Experiment((ONE, ONE)), "2 components, not 1"),
    ],
)
def test_bad_conditions_are_named(experiment, message):
    with pytest.raises(InputError, match=message):
        steady(field_on(SQUARE), darcy, [experiment])


@pytest.mark.parametrize(
    ("point", "labels", "message"),
    [
        ([5, 5], {}, "outside"),
        ([0, 0], {"experiment": 3}, "experiment"),
        ([0, 0], {"component": 1}, "component"),
    ],
)
def test_bad_probes_are_refused(point, labels, message):
    with pytest.raises(InputError, match=message):
        busy_problem(darcy)[0].observe(probes_at(SQUARE, [point], **labels))


def test_a_solver_that_cannot_transpose_is_refused(monkeypatch):
    solve = solvers.PetscSolver._solve_together
    monkeypatch.setattr(
        solvers.PetscSolver, "_solve_together", lambda self, b, _: solve(self, b, False)
    )
    _, readings, f = busy_problem(advection, options={"pc_type": "lu"})
    point = readings.linearize(f)
    with pytest.raises(InputError, match="transposed"):
        point.vjp(point.value[:, None])


def test_mumps_out_of_memory_is_not_called_singular():
    options = {"pc_type": "lu", "mat_mumps_icntl_23": 1}
    _, readings, f = busy_problem(darcy, "tetrahedron", cells=14, options=options)
    with pytest.raises(BesovError, match="out of memory"):
        readings(f)


def test_an_unsuitable_petsc_is_named(monkeypatch):
    options = {"pc_type": "lu", "pc_factor_mat_solver_type": "absent", "ksp_type": "preonly"}
    monkeypatch.setattr(solvers.SolverSettings, "resolve", lambda *_: options)
    _, readings, f = busy_problem(advection)
    with pytest.raises(InputError, match=r"lacks a solver.*absent"):
        readings(f)
    monkeypatch.setattr(solvers, "PETSc", SimpleNamespace(ScalarType=complex))
    with pytest.raises(InputError, match="complex128"):
        solvers.require_real_scalars()
