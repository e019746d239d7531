"""The test runs this file under mpirun, and each rank compares its share with a serial model."""

import subprocess
import sys

import numpy as np
import pytest
from fem_cases import (
    MULTIGRID,
    ONE,
    WALLS,
    advection,
    busy_problem,
    elasticity,
    field_of,
    field_on,
    helmholtz,
    probes_at,
    reaction,
    scattered,
    steady,
    stiffening,
    system_on,
    unit_box,
)
from mpi4py import MPI

from dolfinx_besov.core.errors import InputError, SolverError
from dolfinx_besov.models.equations import darcy
from dolfinx_besov.models.parameters import Parameters
from dolfinx_besov.models.physics import Experiment
from dolfinx_besov.models.posedness import check_well_posed
from dolfinx_besov.models.regression import Regression

PROBLEMS = [
    {"equation": darcy, "element": "P1", "degree": 2},
    {"equation": darcy, "shape": "tetrahedron"},
    {"equation": darcy, "shape": "interval", "cells": 6},
    {"equation": darcy, "cells": 8, "options": MULTIGRID},
    {"equation": reaction, "element": "P1"},
    *[
        {"equation": each}
        for each in (advection, helmholtz, elasticity, stiffening, "subdiffusion")
    ],
]


@pytest.mark.parametrize("ranks", [2, 3])
def test_a_partitioned_mesh_gives_the_serial_answers(ranks):
    command = ["mpirun", "-n", str(ranks), sys.executable, "-m", "mpi4py", __file__]
    job = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (job.returncode, job.stderr) == (0, "")


def compare(whole_field, whole_map, field, shared_map, f):
    mine = np.linalg.norm(field.points[:, None] - whole_field.points, axis=2).argmin(axis=1)
    whole, shared = whole_map.linearize(f), shared_map.linearize(f[mine])
    random = np.random.default_rng(0)
    pairs = [(shared.value, whole.value)]
    for width in 1, 5:
        directions, weights = (random.normal(size=(len(each), width)) for each in (f, whole.value))
        pairs.append((shared.jvp(directions[mine]), whole.jvp(directions)))
        pairs.append((shared.vjp(weights), whole.vjp(weights)[mine]))
    for found, expected in pairs:
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9)


def compare_models(comm):
    for problem in PROBLEMS:
        whole, whole_map, f = busy_problem(**problem)
        shared, shared_map, _ = busy_problem(**problem, comm=comm)
        assert shared.state_size == whole.state_size
        compare(field_of(whole), whole_map, field_of(shared), shared_map, f)

        mesh = field_of(whole).domain.arrays
        probes = probes_at(mesh, np.vstack([mesh.points, scattered(mesh)]), field_of(whole).degree)
        sensors = [
            Regression(Parameters({"coefficient": field_of(model)})).observe(probes)
            for model in (whole, shared)
        ]
        compare(field_of(whole), sensors[0], field_of(shared), sensors[1], f)


def fail_together(comm):
    model, readings, f = busy_problem(darcy, cells=8, comm=comm)
    check_well_posed(model.system)
    before = readings(f)
    for bad in np.nan, 1e308, 0:
        with pytest.raises(SolverError):
            readings(np.full_like(f, bad) if comm.rank == 1 else f)
    np.testing.assert_allclose(readings(f), before, atol=1e-12)

    with pytest.raises(InputError, match="any constant"):
        check_well_posed(system_on(field_of(model), darcy, [Experiment(ONE)]))
    corner = Experiment(lambda x: np.log(x.sum(axis=1) - 0.1), WALLS)
    with pytest.raises(InputError, match="not finite"):
        steady(field_of(model), darcy, [corner])
    with pytest.raises(InputError, match="magic"):
        busy_problem(darcy, cells=8, options={"pc_type": "magic"}, comm=comm)[1](f)
    with pytest.raises(InputError, match="too small"):
        field_on(unit_box("interval", 1), comm=comm)


if __name__ == "__main__":
    compare_models(MPI.COMM_WORLD)
    fail_together(MPI.COMM_WORLD)
    # Groups of different sizes, which work at their own pace.
    group = MPI.COMM_WORLD.Split(MPI.COMM_WORLD.rank // 2)
    whole, whole_map, f = busy_problem(darcy)
    shared, shared_map, _ = busy_problem(darcy, comm=group)
    compare(field_of(whole), whole_map, field_of(shared), shared_map, f)
