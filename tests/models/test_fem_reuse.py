"""What is kept between calls: factorisations, their solvers and compiled forms."""

import gc
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from fem_cases import busy_problem, field_of, probes_at, reaction

from dolfinx_besov.models import solvers
from dolfinx_besov.models.equations import darcy
from dolfinx_besov.models.factorizations import Factorizer
from dolfinx_besov.models.model import Counts


def test_one_factorisation_serves_everything_and_idle_columns_are_skipped():
    model, readings, f = busy_problem(darcy)
    point = readings.linearize(f)
    assert model.counts == Counts(1, 2)  # One of the three experiments has no readings.
    point.jvp(np.ones((len(f), 5)))
    assert model.counts == Counts(1, 12)
    point.vjp(np.ones((len(point.value), 1)) * [1, 0, 0])
    assert model.counts == Counts(1, 14)


@pytest.mark.parametrize("equation", [darcy, "subdiffusion"])
def test_no_readings_cost_nothing(equation):
    model, _, f = busy_problem(equation)
    point = model.observe(probes_at(field_of(model).domain.arrays, np.empty((0, 2)))).linearize(f)
    assert point.jvp(np.ones((len(f), 2))).shape == (0, 2)
    np.testing.assert_array_equal(point.vjp(np.empty((0, 2))), np.zeros((len(f), 2)))
    assert model.counts == Counts(0, 0)


def test_states_are_what_the_sensors_read():
    model, _, f = busy_problem(darcy)
    state = model.system.space.function(model.states(f, np.array([1]))[:, 0])
    nodes = state.function_space.tabulate_dof_coordinates()[:, :2]
    readings = model.observe(probes_at(field_of(model).domain.arrays, nodes, experiment=1))
    np.testing.assert_allclose(readings(f), state.x.array, atol=1e-13)


PROBLEMS = [
    {"equation": darcy},
    {"equation": darcy, "options": {"pc_type": "cholesky"}},
    {"equation": "subdiffusion"},
    {"equation": reaction, "element": "P1"},
]


@pytest.mark.parametrize("problem", PROBLEMS)
def test_later_calls_leave_a_linearisation_alone(problem):
    _, readings, f = busy_problem(**problem)
    directions = np.ones((len(f), 2))
    expected = readings.linearize(f).jvp(directions)
    jvp = readings.linearize(f).jvp
    f *= 3
    readings.linearize(f).jvp(directions)
    np.testing.assert_allclose(jvp(directions), expected, atol=1e-13)


@pytest.mark.parametrize("problem", PROBLEMS)
def test_solvers_return_to_the_pool_without_the_garbage_collector(problem, monkeypatch):
    made, make = [], Factorizer._new_solver
    monkeypatch.setattr(Factorizer, "_new_solver", lambda *given: made.append(1) or make(*given))
    _, readings, f = busy_problem(**problem)
    sizes = []
    gc.disable()
    try:
        for _ in range(8):
            point = readings.linearize(f)
            point.vjp(point.jvp(np.ones((len(f), 2))))
            sizes.append(len(made))
    finally:
        gc.enable()
    assert sizes[-1] == sizes[1]


def test_large_problems_go_to_multigrid(monkeypatch):
    space = busy_problem(darcy)[0].system.space
    assert solvers.SolverSettings().resolve(space, True)["pc_type"] == "cholesky"
    monkeypatch.setitem(solvers.MOST_DIRECT_UNKNOWNS, 2, space.global_size - 1)
    options = solvers.SolverSettings().resolve(space, True)
    assert (options["ksp_type"], options["pc_type"]) == ("cg", "hypre")


def test_a_killed_compilation_does_not_hinder_jobs_that_share_its_cache(tmp_path):
    def start():
        script = "from fem_cases import *; _, g, f = busy_problem(darcy); print(g(f).sum())"
        return subprocess.Popen(
            [sys.executable, "-c", script],
            cwd=Path(__file__).parent,
            env={**os.environ, "XDG_CACHE_HOME": str(tmp_path)},
            stdout=subprocess.PIPE,
            start_new_session=True,
        )

    with start() as victim:
        while victim.poll() is None and not any(tmp_path.rglob("*.c")):
            time.sleep(0.005)
        os.killpg(victim.pid, signal.SIGKILL)
    assert not any(tmp_path.rglob("*.cached"))

    _, readings, f = busy_problem(darcy)
    for job in [start(), start()]:
        assert float(job.communicate(timeout=120)[0]) == pytest.approx(readings(f).sum())
