from dataclasses import replace

import numpy as np
import pytest
import ufl
from fem_cases import (
    ONE,
    SHAPES,
    WALLS,
    ZERO,
    constant,
    elasticity,
    field_on,
    probes_at,
    scattered,
    steady,
    unit_box,
)

from dolfinx_besov.models.equations import darcy, schroedinger
from dolfinx_besov.models.physics import Boundary, Experiment, Wells
from dolfinx_besov.models.posedness import check_well_posed
from dolfinx_besov.observations.sites import Places


def solve(mesh, equation, experiment, points, degree=1, f=ONE, element="DG0"):
    field = field_on(mesh, element)
    model = steady(field, equation, [experiment], degree, f=f(field.points))
    check_well_posed(model.system)
    return model.observe(probes_at(mesh, points, degree))(f(field.points))


def distorted(mesh):
    """The same box with cells that are not affine images of each other."""
    bulge = np.sin(np.pi * mesh.points).prod(axis=1, keepdims=True)
    return replace(mesh, points=mesh.points + 0.06 * bulge)


@pytest.mark.parametrize(
    ("shape", "degree"), [*[(shape, 1) for shape in SHAPES], ("triangle", 2), ("triangle", 3)]
)
def test_convergence_order_with_every_kind_of_condition(shape, degree):
    def exact(x):
        return np.exp(x.sum(axis=1))

    # With f = 1, the outward flux is −u at xmax and +u at xmin.
    boundaries = {
        "all": Boundary(exact),
        "xmin": Boundary(flux=lambda x: -exact(x)),
        "xmax": Boundary(lambda x: 1.5 * exact(x), transfer=constant(2)),
    }
    experiment = Experiment(lambda x: -x.shape[1] * exact(x), boundaries)
    errors = []
    for cells in 6, 12:
        mesh = distorted(unit_box(shape, cells))
        points = scattered(mesh, 3000)
        errors.append(
            np.linalg.norm(solve(mesh, darcy, experiment, points, degree) - exact(points))
        )
    assert np.log2(errors[0] / errors[1]) == pytest.approx(degree + 1, abs=0.15)


@pytest.mark.parametrize(
    ("equation", "source"),
    [
        (schroedinger, lambda x: -2 + (1 + x) * x**2),
        (lambda u, v, f: darcy(u, v, f) + u**3 * v * ufl.dx, lambda x: -2 - 4 * x + x**6),
    ],
)
def test_a_solution_in_the_space_is_found(equation, source):
    mesh = unit_box("interval", 16)
    points = scattered(mesh)
    experiment = Experiment(lambda x: source(x[:, 0]), {"all": Boundary(lambda x: x[:, 0] ** 2)})
    found = solve(mesh, equation, experiment, points, 2, lambda x: 1 + x[:, 0], "P2")
    np.testing.assert_allclose(found, points[:, 0] ** 2, atol=1e-10)


def test_newton_is_damped_where_full_steps_overflow():
    mesh = unit_box("interval", 4)

    def steep(u, v, f):
        return darcy(u, v, f) + ufl.exp(u) * v * ufl.dx

    found = solve(mesh, steep, Experiment(constant(1e4)), [[0.3]])
    assert found == pytest.approx(np.log(1e4), rel=1e-12)


def test_a_step_in_the_state_is_not_taken_for_linear():
    def switched(u, v, f):
        return schroedinger(u, v, f) + ufl.conditional(u > 1, 1, 0) * v * ufl.dx

    found = solve(unit_box("interval", 4), switched, Experiment(constant(5)), [[0.3]])
    assert found == pytest.approx(4)


def test_vector_state_takes_vector_data():
    mesh = unit_box("triangle", 4)
    field, points, component = field_on(mesh), scattered(mesh), np.arange(40) % 2
    boundaries = {"xmin": Boundary(ZERO), "xmax": Boundary(flux=(constant(3), None))}
    model = steady(field, elasticity, [Experiment(ZERO, boundaries)], components=2)
    found = model.observe(probes_at(mesh, points, component=component))(np.full(field.size, 2))
    np.testing.assert_allclose(found, 1.5 * points[:, 0] * (component == 0), atol=1e-12)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("river", "peak"),
    [
        (Boundary(value=constant(3)), 3),
        (Boundary(flux=constant(8)), 2),
        (Boundary(value=constant(3), transfer=constant(2)), 1),
    ],
)
def test_conditions_inside_the_mesh(shape, river, peak):
    mesh = unit_box(shape, 4)
    points = scattered(mesh)
    boundaries = {"xmin": Boundary(ZERO), "xmax": Boundary(ZERO), "river": river}
    found = solve(mesh, darcy, Experiment(ZERO, boundaries), points)
    np.testing.assert_allclose(found, peak * (1 - abs(2 * points[:, 0] - 1)), atol=1e-12)


def test_a_well_and_a_jumping_source_are_exact_at_the_nodes():
    mesh = unit_box("interval", 8)
    x = mesh.points[:, 0]
    well = Wells(Places.find(mesh, np.array([[0.3]])), np.array([2.0]))
    experiment = Experiment(lambda x: np.where(x[:, 0] <= 0.5, 1, 0), WALLS, well)
    exact = 2 * np.minimum(0.7 * x, 0.3 * (1 - x))
    exact += np.where(x < 0.5, 3 * x / 8 - x**2 / 2, (1 - x) / 8)
    np.testing.assert_allclose(solve(mesh, darcy, experiment, mesh.points), exact, atol=1e-14)


@pytest.mark.parametrize("shape", ["triangle", "quadrilateral"])
@pytest.mark.parametrize(("size", "origin"), [(1e-6, [0, 0]), (100, [5e5, 5.4e6])])
def test_the_answer_does_not_depend_on_units(shape, size, origin):
    def answer(size, origin, conductivity):
        mesh = distorted(unit_box(shape, 8))
        points = origin + size * scattered(mesh)
        mesh = replace(mesh, points=origin + size * mesh.points)
        leak = {"xmin": Boundary(ONE, transfer=constant(conductivity / size))}
        experiment = Experiment(constant(conductivity / size**2), leak)
        return solve(mesh, darcy, experiment, points, f=constant(conductivity))

    np.testing.assert_allclose(answer(size, origin, 1e-15), answer(1, [0, 0], 1), rtol=1e-9)


def test_a_potential_keeps_its_digits_beside_the_stiffness_of_tiny_cells():
    def answer(size):
        mesh = unit_box("triangle", 4)
        points, mesh = size * scattered(mesh), replace(mesh, points=size * mesh.points)
        rate = constant(size**-2)
        return solve(mesh, schroedinger, Experiment(rate, WALLS), points, f=rate)

    np.testing.assert_allclose(answer(1e-7), answer(1), rtol=1e-12)


def test_the_vectors_of_aristoff_and_bangerth(reference):
    folder = reference / "cases" / "aristoff_bangerth"
    inputs, outputs = (
        np.loadtxt(folder / name, delimiter=",", skiprows=1)[:, 1:]
        for name in ("test_theta.csv", "test_z.csv")
    )
    mesh = unit_box("quadrilateral", 32)
    field = field_on(mesh)
    model = steady(field, darcy, [Experiment(constant(10), WALLS)])
    readings = model.observe(probes_at(mesh, outputs[:, :2]))
    block = np.linalg.norm(field.points[:, None] - inputs[:, :2], axis=2).argmin(axis=1)
    found = np.column_stack([readings(f) for f in inputs[block, 2:].T])
    np.testing.assert_allclose(found, outputs[:, 2:], rtol=1e-9)
