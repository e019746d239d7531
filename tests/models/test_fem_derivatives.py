import numpy as np
import pytest
from fem_cases import (
    MULTIGRID,
    SHAPES,
    advection,
    busy_problem,
    elasticity,
    field_on,
    helmholtz,
    probes_at,
    reaction,
    scattered,
    stiffening,
    unit_box,
)

from dolfinx_besov.core.derivatives import adjoint_error, taylor_order
from dolfinx_besov.models import bilinear as tensor
from dolfinx_besov.models.equations import darcy, schroedinger
from dolfinx_besov.models.operators import AssembledOperator
from dolfinx_besov.models.parameters import Parameters
from dolfinx_besov.models.regression import Regression

CASES = [
    *[(darcy, shape, "DG0", 1) for shape in SHAPES],
    (darcy, "triangle", "P1", 2),
    (darcy, "quadrilateral", "P2", 1),
    (schroedinger, "interval", "P2", 2),
    (schroedinger, "triangle", "DG0", 1),
    ("subdiffusion", "interval", "P2", 2),
    ("subdiffusion", "triangle", "DG0", 1),
    ("subdiffusion", "tetrahedron", "DG0", 1),
    (reaction, "triangle", "P1", 1),
    *[(each, "triangle", "DG0", 1) for each in (advection, helmholtz, elasticity, stiffening)],
]


@pytest.mark.parametrize(("equation", "shape", "element", "degree"), CASES)
def test_tangent_and_adjoint_are_exact(equation, shape, element, degree):
    _, readings, f = busy_problem(equation, shape, element, degree)
    assert adjoint_error(readings, f) < 1e-10
    assert taylor_order(readings, f) == pytest.approx(2, abs=0.1)

    # Single columns and wide blocks take different paths.
    point, random = readings.linearize(f), np.random.default_rng(0)
    for product, size in (point.jvp, len(f)), (point.vjp, len(point.value)):
        block = random.normal(size=(size, 9))
        columns = np.hstack([product(column[:, None]) for column in block.T])
        np.testing.assert_allclose(product(block), columns, atol=1e-11 * abs(columns).max())


def summary(readings, f):
    point = readings.linearize(f)
    gradient = point.vjp(point.value[:, None])
    return np.concatenate([point.value, gradient[:, 0], point.jvp(gradient * [1, 2]).ravel()])


def test_the_tensor_agrees_with_assembly(monkeypatch):
    tabulated, *problem = busy_problem("subdiffusion")
    monkeypatch.setattr(tensor, "MOST_ENTRIES", 0)
    assembled, *same_problem = busy_problem("subdiffusion")
    assert isinstance(tabulated.system.terms[0].operator, tensor.TensorOperator)
    assert isinstance(assembled.system.terms[0].operator, AssembledOperator)
    np.testing.assert_allclose(summary(*problem), summary(*same_problem), atol=1e-11)


@pytest.mark.parametrize("options", [None, {"pc_type": "lu"}])
def test_an_equation_may_turn_indefinite(options):
    _, readings, f = busy_problem(helmholtz, options=options)
    expected = busy_problem(helmholtz)[1](f)
    readings(f / 1000)
    np.testing.assert_allclose(readings(f), expected, atol=1e-12)


@pytest.mark.parametrize("equation", [darcy, advection, elasticity])
@pytest.mark.parametrize("options", [{"ksp_type": "preonly"}, {"pc_type": "lu"}, MULTIGRID])
def test_every_solver_gives_the_same_answer(equation, options):
    expected = summary(*busy_problem(equation, cells=16)[1:])
    found = summary(*busy_problem(equation, cells=16, options=options)[1:])
    np.testing.assert_allclose(found, expected, atol=1e-9 * abs(expected).max())


@pytest.mark.parametrize(
    ("element", "exact"),
    [
        ("DG0", lambda x: np.floor(4 * x) @ [1, 4]),
        ("P1", lambda x: x @ [1, 4]),
        ("P2", lambda x: x[:, 0] * x[:, 1] + x[:, 0] ** 2),
    ],
)
def test_field_sensors_read_the_field(element, exact):
    mesh = unit_box("triangle", 4)
    field, points = field_on(mesh, element), scattered(mesh)
    sensors = Regression(Parameters({"coefficient": field})).observe(
        probes_at(mesh, points, field.degree)
    )
    np.testing.assert_allclose(sensors(exact(field.points)), exact(points), atol=1e-13)
    assert adjoint_error(sensors, exact(field.points)) < 1e-13
