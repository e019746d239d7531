"""Run under mpirun, this file compares each rank's share with a serial model."""

import subprocess
import sys

import numpy as np
import pytest
from forward_cases import CASES, build, wavy
from mpi4py import MPI

from dolfinx_besov.core.derivatives import adjoint_error, taylor_order
from dolfinx_besov.core.maps import Chain, Linearization, Map
from dolfinx_besov.models import factorizations, multigrid, sensors


class Along(Map):
    """Changes of one part of a vector."""

    def __init__(self, whole, part):
        self.whole, self.columns = whole, np.eye(len(whole))[:, part]

    def linearize(self, x):
        products = self.columns.__matmul__, self.columns.T.__matmul__
        return Linearization(self.whole + self.columns @ (x - 1), *products)


@pytest.mark.parametrize("few", [0, 1000])
@pytest.mark.parametrize("case", CASES)
def test_derivatives_are_exact_for_each_unknown(case, few, monkeypatch):
    monkeypatch.setitem(sensors.FEW_SENSORS, 2, few)
    forward, readings = build(**CASES[case])
    theta = wavy(forward)
    for part in forward.parts.values():
        stage, x = Chain(Along(theta, part), readings), np.ones(part.stop - part.start)
        assert adjoint_error(stage, x) < 1e-9
        assert taylor_order(stage, x) > 1.9

    point, random = readings.linearize(theta), np.random.default_rng(0)
    for product, size in (point.jvp, len(theta)), (point.vjp, len(point.value)):
        block = random.normal(size=(size, 12))
        columns = np.hstack([product(column[:, None]) for column in block.T])
        np.testing.assert_allclose(product(block), columns, atol=1e-10 * abs(columns).max())


@pytest.mark.parametrize("iterations", [60, 1])
@pytest.mark.parametrize("case", ["darcy", "contacts", "screens"])
def test_values_by_multigrid_are_those_of_a_factorisation(case, iterations, monkeypatch):
    forward, readings = build(**CASES[case])
    expected = readings.linearize(wavy(forward))
    monkeypatch.setitem(factorizations.MOST_UNKNOWNS, 2, 0)
    monkeypatch.setattr(multigrid, "PRODUCTS_PER_ENTRY", 1e-9)
    monkeypatch.setitem(multigrid.SETTINGS.petsc_options, "ksp_max_it", iterations)
    forward, readings = build(**CASES[case])
    before = forward.counts.factorizations
    found = readings.linearize(wavy(forward))
    # Where multigrid does not converge, the factorisation takes over.
    assert forward.counts.factorizations - before == 1 + (iterations == 1)
    np.testing.assert_allclose(found.value, expected.value, atol=1e-9)
    rows = np.eye(len(found.value))
    np.testing.assert_allclose(found.vjp(rows[:, :1]), expected.vjp(rows[:, :1]), atol=1e-9)
    # A block is one of many, so even a narrow one is worth the factorisation.
    for block in rows[:, :2], rows:
        np.testing.assert_allclose(found.vjp(block), expected.vjp(block), atol=1e-9)
        assert forward.counts.factorizations - before == 2


def test_a_split_mesh_gives_the_serial_answers():
    command = ["mpirun", "-n", "2", sys.executable, "-m", "mpi4py", __file__]
    job = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (job.returncode, job.stderr) == (0, "")


def compare(case):
    (serial, whole), (split, shared) = (build(**CASES[case], comm=comm) for comm in COMMS)
    mine = np.concatenate(
        [
            serial.parts[name].start
            + np.linalg.norm(own.points[:, None] - serial.spaces[name].points, axis=2).argmin(1)
            for name, own in split.spaces.items()
        ]
    )
    whole, shared = whole.linearize(wavy(serial)), shared.linearize(wavy(split))
    random, pairs = np.random.default_rng(0), [(shared.value, whole.value)]
    for width in 1, 12:
        directions = random.normal(size=(serial.size, width))
        weights = random.normal(size=(len(whole.value), width))
        pairs.append((shared.jvp(directions[mine]), whole.jvp(directions)))
        pairs.append((shared.vjp(weights), whole.vjp(weights)[mine]))
    for found, expected in pairs:
        np.testing.assert_allclose(found, expected, rtol=1e-8, atol=1e-8, err_msg=case)


if __name__ == "__main__":
    COMMS = MPI.COMM_SELF, MPI.COMM_WORLD
    for name in CASES:
        compare(name)
