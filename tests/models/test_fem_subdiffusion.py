import mpmath
import numpy as np
import pytest
from fem_cases import (
    ONE,
    WALLS,
    ZERO,
    busy_problem,
    constant,
    field_of,
    field_on,
    probes_at,
    subdiffusion,
    unit_box,
)
from scipy.special import erfcx

from benchmarks.subdiffusion import POTENTIAL, L1Scheme, Series
from dolfinx_besov.core.errors import InputError, SolverError
from dolfinx_besov.models.equations import schroedinger
from dolfinx_besov.models.physics import Boundary, Experiment


def mittag_leffler(order, x):
    """E_β(−x) from its spectral density on the real line, which shares nothing with the model."""
    if order == 1:
        return np.exp(-x)
    angle = mpmath.pi * order

    def density(s):
        return mpmath.exp(-(s ** (1 / order))) * x / (s**2 + 2 * s * x * mpmath.cos(angle) + x**2)

    breaks = sorted({0, min(x, 1), 1, 2, 60**order})
    return float(mpmath.sin(angle) / angle * mpmath.quad(density, breaks))


@pytest.mark.parametrize("order", [0.1, 0.3, 0.5, 0.75, 0.9, 1])
def test_modes_decay_as_mittag_leffler_functions(order):
    cells, potential, waves = 32, 2.0, np.pi * np.array([1, 5, 31])
    mesh = unit_box("interval", cells)
    field = field_on(mesh)
    # Sines are eigenvectors on the mesh too, so that the error in time is all there is.
    cosines = np.cos(waves / cells)
    rates = potential + 6 * cells**2 * (1 - cosines) / (2 + cosines)
    level = Experiment(constant(3 * potential), {"all": Boundary(constant(3))})
    model = subdiffusion(field, [level], order, lambda x: 3 + np.sin(x * waves).sum(axis=1))
    times = np.geomspace(1e-3, 1e3, 13)
    readings = model.observe(probes_at(mesh, np.full((13, 1), 0.25), time=times))
    decays = [[mittag_leffler(order, rate * time**order) for rate in rates] for time in times]
    exact = 3 + np.array(decays) @ np.sin(waves / 4)
    np.testing.assert_allclose(readings(np.full(cells, potential)), exact, rtol=0, atol=1e-8)


@pytest.mark.parametrize("shape", ["interval", "triangle"])
@pytest.mark.parametrize("potential", [0, 2])
def test_a_closed_box_at_many_times(shape, potential):
    mesh = unit_box(shape, 4)
    field = field_on(mesh)
    model = subdiffusion(field, [Experiment(ONE)], 0.5, constant(2))
    times = np.append(0, np.geomspace(1e-3, 1e3, 500))
    points = np.full((len(times), mesh.dimension), 0.3)
    found = model.observe(probes_at(mesh, points, time=times))(np.full(field.size, potential))
    growing, relaxing = 2 + 2 * np.sqrt(times / np.pi), 0.5 + 1.5 * erfcx(2 * np.sqrt(times))
    np.testing.assert_allclose(found, relaxing if potential else growing, rtol=1e-8)
    assert model.counts.factorizations == 2


def test_it_ends_in_the_steady_state_under_every_kind_of_condition():
    model, _, f = busy_problem(schroedinger)
    transient = busy_problem("subdiffusion")[0]
    mesh = field_of(model).domain.arrays
    probes = probes_at(mesh, mesh.points, experiment=1, time=1e16)
    np.testing.assert_allclose(transient.observe(probes)(f), model.observe(probes)(f), atol=1e-8)


def test_boundary_values_hold_from_time_zero():
    mesh = unit_box("interval", 4)
    model = subdiffusion(field_on(mesh), [Experiment(ZERO, WALLS)], 0.5, ONE)
    readings = model.observe(probes_at(mesh, [[0], [0.3], [0]], time=np.array([0, 0, 1])))
    np.testing.assert_allclose(readings(np.ones(4)), [0, 1, 0], atol=1e-14)


def test_value_and_gradient_agree_with_time_stepping():
    found = Series(1e-9).value_and_gradient(POTENTIAL)
    expected = L1Scheme(400, 3).value_and_gradient(POTENTIAL)
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4 * abs(theirs).max())


def test_bad_orders_times_and_potentials_are_refused():
    mesh = unit_box("interval", 4)
    with pytest.raises(InputError, match="order"):
        subdiffusion(field_on(mesh), [Experiment(ZERO)], 1.5, ONE)
    model = subdiffusion(field_on(mesh), [Experiment(ZERO)], 1, ONE)
    with pytest.raises(InputError, match="time"):
        model.observe(probes_at(mesh, [[0.5]], time=-1))
    with pytest.raises(SolverError, match="negative"):
        model.observe(probes_at(mesh, [[0.5]], time=1))(-np.ones(4))
