"""Equations with storage, against exact solutions, by both ways of solving them."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import ufl
from mpi4py import MPI
from scipy.integrate import solve_ivp
from scipy.special import erfc, exp1

from benchmarks.theis import graded_mesh
from dolfinx_besov.app.building import build_forward
from dolfinx_besov.app.columns import read_points
from dolfinx_besov.app.inputs import read_inputs
from dolfinx_besov.app.placing import find_sites
from dolfinx_besov.app.readings_table import read_observations
from dolfinx_besov.app.settings.problem_file import read_settings, validate_settings
from dolfinx_besov.core.derivatives import adjoint_error, taylor_order
from dolfinx_besov.core.errors import InputError, SolverError
from dolfinx_besov.core.ranks import Team
from dolfinx_besov.models.transient import trajectory

LINE = {"box": [[0], [1]], "cells": [200]}
SQUARE = {"box": [[0, 0], [1, 1]], "cells": [4, 4]}
BOTH_WAYS = pytest.mark.parametrize("steps", [False, True], ids=["superposed", "stepped"])


def readings_of(mesh, pde, rows, steps=False, comm=MPI.COMM_SELF, **tables):
    """The map from θ to the rows' readings, and the forward model."""
    inputs = read_inputs(validate_settings({"mesh": mesh, "pde": {"kind": "darcy"} | pde} | tables))
    forward = build_forward(inputs, Team(comm, comm.size))
    if steps:
        forward.model.can_superpose = lambda *_: False
    table = read_points(pd.DataFrame(rows), inputs)
    return forward.readings(find_sites(table, inputs, list(forward.experiments))), forward


def simulate(*arguments, **keys):
    readings, forward = readings_of(*arguments, **keys)
    return readings(np.zeros(forward.size))


def grid(**columns):
    return pd.MultiIndex.from_product(columns.values(), names=columns).to_frame(index=False)


@BOTH_WAYS
def test_drawdown_and_recovery_are_theis_s(steps):
    rate, stop, transmissivity, storage = -0.006, 1e4, 0.025, 0.04
    lags = np.geomspace(1, stop, 41)
    rows = grid(x=[5.0, 20.0], y=[0.0], t=[*lags, *(stop + lags)])
    wells = pd.DataFrame({"x": [0], "y": 0, "rate": rate, "stop": stop})
    mesh = graded_mesh(np.zeros((1, 2)), finest=0.5, growth=0.2, radius=600)
    pde = {"storage": storage, "wells": wells, "degree": 2}
    found = simulate(mesh, pde, rows, steps, field={"background": transmissivity})

    def theis(t):
        spread = 4 * transmissivity * np.maximum(t, 1e-9) / storage
        return rate / (4 * np.pi * transmissivity) * exp1(rows.x**2 / spread)

    exact = theis(rows.t) - theis(rows.t - stop)
    for _, own in exact.groupby(rows.x):
        assert np.abs(found[own.index] - own).max() < 0.001 * np.abs(own).max()


def test_a_uniform_aquifer_misses_lauswiesen_s_loggers_as_theis_does(reference):
    uniform = ["field.background=0.0246", "unknowns.S.background=0.041"]
    inputs = read_inputs(read_settings(reference / "cases/lauswiesen/transient.toml", uniform))
    forward = build_forward(inputs, Team(MPI.COMM_SELF))
    data = read_observations(inputs, forward.experiments)
    residuals = forward.readings(data.sites)(np.zeros(forward.size)) - data.value
    assert data.is_fitted.sum() == 100_800
    assert np.sqrt(np.mean(residuals**2)) == pytest.approx(0.0083, abs=1e-4)
    assert tuple(forward.counts) == (3, 4 * 27)


@BOTH_WAYS
def test_a_river_rises_above_a_large_datum(steps):
    rows = grid(x=[0.02, 0.1], t=[0, 0.002, 0.003, 0.006, 0.012])
    rows = pd.concat([rows, grid(group=["xmin"], quantity=["flux"], t=[0.003, 0.012])])
    boundary = {"xmin": {"value": "5000 + where(t >= 0.002, 1, 0)"}}
    pde = {"storage": 1, "initial": 5000, "boundary": boundary, "degree": 2}
    found, lag = simulate(LINE, pde, rows, steps), np.maximum(rows.t - 0.002, 1e-30)
    np.testing.assert_allclose(found[:-2] - 5000, erfc(rows.x / np.sqrt(4 * lag))[:-2], atol=3e-4)
    np.testing.assert_allclose(found[-2:], (np.pi * lag[-2:]) ** -0.5, rtol=2e-3)


@BOTH_WAYS
@pytest.mark.parametrize(
    ("source", "stored"),
    [
        ("cos(2 * pi * t)", lambda t: np.sin(2 * np.pi * t) / (2 * np.pi)),
        ("where(2.00001 < t < 2.00002, 1e5 * x, 0)", lambda t: 0.5 * (t > 2.00001)),
        ("exp(-((t - 3.3) / 0.01)^2) / 0.01", lambda t: np.sqrt(np.pi) * (t > 3.3)),
        ("2 * pi * x * cos(pi * (x^2 + t))", lambda t: -2 * (1 - np.cos(np.pi * t)) / np.pi),
    ],
)
def test_a_closed_aquifer_stores_its_recharge(source, stored, steps):
    rows = grid(group=["all"], t=[0.1, 1.2, 2.7, 4.0])
    pde = {"storage": 2, "source": source, "boundary": {"all": {"flux": 0}}}
    # In one dimension, so conductive that the mean of its ends is its mean.
    found = simulate(LINE | {"cells": [8]}, pde, rows, steps, field={"background": 1e5})
    exact = stored(rows.t) / 2
    np.testing.assert_allclose(found, exact, atol=1e-3 * np.abs(exact).max())


@BOTH_WAYS
@pytest.mark.parametrize("start", [0, 1.7e9])
def test_a_brief_test_in_a_long_record_keeps_its_digits(start, steps):
    wells = pd.DataFrame({"x": [0.5], "rate": -1, "start": start, "stop": start + 100})
    pde = {"storage": 1, "initial": 7, "wells": wells, "boundary": {"all": {"flux": 0}}}
    rows = grid(x=[0.5 - 0.5 / np.sqrt(3)], t=start + np.array([1, 50, 200, 1e4, 3e6]))
    found = simulate(LINE | {"cells": [20]}, pde, rows, steps, field={"background": 10})
    np.testing.assert_allclose(7 - found, np.minimum(rows.t - start, 100), atol=0.02)


@BOTH_WAYS
def test_fluxes_balance_what_is_pumped_and_stored(steps):
    wells = pd.DataFrame({"x": [0.4], "rate": -3, "start": 0.1})
    boundary = {"xmin": {"value": "1 + t"}, "xmax": {"value": 0, "transfer": 2}}
    pde = {"storage": 2, "source": 1, "wells": wells, "boundary": boundary, "initial": "steady"}
    nodes, times, gap = np.linspace(0, 1, 9), np.array([0.05, 0.2, 1.0]), 0.002
    fluxes = grid(group=["xmin", "xmax"], quantity=["flux"], t=times)
    rows = pd.concat([fluxes, grid(t=[*(times - gap), *(times + gap)], x=nodes)])
    found = simulate(LINE | {"cells": [8]}, pde, rows, steps)
    before, after = 2 * np.trapezoid(found[6:].reshape(2, 3, -1), nodes)
    inflow = found[:6].reshape(2, 3).sum(axis=0) + 1 - 3 * (times > 0.1)
    np.testing.assert_allclose(inflow, (after - before) / (2 * gap), atol=2e-3)


@BOTH_WAYS
def test_multigrid_gives_what_a_factorisation_does(steps):
    problem = SQUARE, {"storage": 1, "source": 1}, grid(x=[0.2], y=[0.3], t=[0.001, 0.3]), steps
    found = simulate(*problem, solver={"petsc_options": {"pc_type": "hypre"}})
    np.testing.assert_allclose(found, simulate(*problem), rtol=1e-7)


def test_a_steady_start_lasts_until_a_well_starts():
    wells = pd.DataFrame({"x": [0.5], "rate": -1, "start": 10})
    pde = {"storage": 1, "source": 8, "wells": wells, "initial": "steady"}
    readings, forward = readings_of(LINE, pde, grid(x=[0.5], t=[0, 10, 20]))
    before = forward.counts.solves
    np.testing.assert_allclose(readings(np.zeros(forward.size)), [1, 1, 0.75], rtol=1e-4)
    assert forward.counts.solves - before < 15


def test_an_unconfined_mound_spreads_as_barenblatt_s():
    # Boussinesq's equation has the solution h = max(C t^⅔ − x² / 6, 0) / t.
    rows = grid(x=[0, 0.2, 0.4], t=[0.1, 1, 7])
    pde = {"kind": "unconfined", "base": -1e-4, "storage": 1, "initial": "max(0.02 - x^2 / 6, 0)"}
    found = simulate(LINE | {"cells": [400]}, pde | {"boundary": {"all": {"flux": 0}}}, rows)
    exact = np.maximum(0.02 * (1 + rows.t) ** (2 / 3) - rows.x**2 / 6, 0) / (1 + rows.t)
    np.testing.assert_allclose(found, exact, atol=2e-4)


def oscillator(u, v, f):
    """Van der Pol's, in every place alike."""
    motion = ufl.as_vector([-u[1], u[0] - 2 * (1 - u[0] ** 2) * u[1]])
    return (f * ufl.inner(ufl.grad(u), ufl.grad(v)) + ufl.inner(motion, v)) * ufl.dx


def growth(u, v, f):
    return (f * u.dx(0) * v.dx(0) - u * v) * ufl.dx


def test_own_equations_follow_their_ordinary_ones():
    closed, times = {"storage": 1, "boundary": {"all": {"flux": 0}}}, [0.5, 3, 8]
    mesh, rows = LINE | {"cells": [2]}, grid(x=[0.5], component=[0], t=times)
    pde = closed | {"kind": oscillator, "components": 2, "initial": [2, 0]}
    exact = solve_ivp(
        lambda _, u: [u[1], 2 * (1 - u[0] ** 2) * u[1] - u[0]],
        [0, 8],
        [2, 0],
        t_eval=times,
        rtol=1e-9,
    )
    np.testing.assert_allclose(simulate(mesh, pde, rows), exact.y[0], atol=5e-3)
    found = simulate(mesh, closed | {"kind": growth, "initial": 1}, rows)
    np.testing.assert_allclose(found, np.exp(times), atol=0.01 * np.exp(8))


def navier_stokes(u, v, f):
    (flow, pressure), (test, mass) = ufl.split(u), ufl.split(v)
    forces = f * ufl.inner(ufl.grad(flow), ufl.grad(test)) + ufl.inner(ufl.grad(flow) * flow, test)
    return (forces - pressure * ufl.div(test) - mass * ufl.div(flow)) * ufl.dx


def test_a_cavity_that_starts_at_once_settles_to_its_steady_flow():
    lid = {"all": {"value": [0, 0, "free"]}, "ymax": {"value": ["4 * x * (1 - x)", 0, "free"]}}
    pde = {"kind": navier_stokes, "components": 3, "degrees": [2, 2, 1], "boundary": lid}
    rows = grid(x=[0.3], y=[0.7], component=[0, 1, 2], t=[2.0])
    found = simulate(SQUARE, pde | {"storage": [1, 1, 0]}, rows)
    np.testing.assert_allclose(found, simulate(SQUARE, pde, rows), rtol=1e-4)


def leaky(u, v, f, R):
    return (f * ufl.inner(ufl.grad(u), ufl.grad(v)) + (u - R) * v) * ufl.dx


def drifting(u, v, f):
    return (f * ufl.inner(ufl.grad(u), ufl.grad(v)) + 3 * u.dx(0) * v) * ufl.dx


CASES = {
    "given start": {"initial": "H + R * x"},
    "steady start": {"initial": "steady"},
    "own linear": {"kind": leaky, "initial": "steady"},
    "not symmetric": {"kind": drifting, "initial": "H"},
    "unconfined": {"kind": "unconfined", "base": -3, "initial": "steady"},
    "unknown decay": {"source": "exp(-t / R)", "initial": "H"},
    "quantity": {"quantities": {"speed": lambda u, f: f * u.dx(0) ** 2}},
}


def busy_problem(case, comm=MPI.COMM_SELF):
    """Every kind of unknown, condition and reading."""
    wells = {"x": [0.3, 0.6, np.nan], "y": [0.4, 0.5, np.nan], "group": ["", "", "ymax"]}
    wells |= {"rate": [-1, 2, 1], "start": [0, 0.05, 0], "stop": [0.1, np.inf, 9]}
    wells = pd.DataFrame(wells | {"experiment": ["a", "b", "b"]}).replace(np.inf, np.nan)
    mesh = read_inputs(validate_settings({"mesh": SQUARE, "pde": {"kind": "darcy"}})).mesh
    mesh.groups["ymax"] = mesh.groups["ymax"][1:3]
    boundary = {
        "xmin": {"value": "H + R * sin(9 * t)"},
        "xmax": {"value": "H / 2", "transfer": "2 * R"},
        "ymax": {"floating": True},
    }
    pde = {"storage": "S * R", "source": "R * (1 + t)", "wells": wells, "boundary": boundary}
    places = [
        {"x": 0.7, "y": 0.2},
        {"x": 0.1, "y": 0.9, "reference": "ymax"},
        {"group": "ymin"},
        {"group": "xmin", "quantity": "flux"},
        {"group": "xmax", "quantity": "flux"},
        *[{"x": 0.4, "y": 0.3, "quantity": "speed"}] * (case == "quantity"),
    ]
    rows = pd.DataFrame(places).merge(grid(experiment=["a", "b"], t=[0, 0.07, 0.2]), how="cross")
    unknowns = {
        "S": {"background": 0.5, "varies": True},
        "R": {"background": 1},
        "H": {"background": 2, "link": "identity", "spread": 1},
    }
    readings, forward = readings_of(mesh, pde | CASES[case], rows, comm=comm, unknowns=unknowns)
    points = np.vstack([each.points for each in forward.spaces.values()])
    theta = 0.2 * np.sin(3 * points.sum(axis=1))
    theta[forward.parts["R"].start :] = 0.1
    return readings, theta


@pytest.mark.parametrize("case", CASES)
def test_derivatives_are_exact(case):
    readings, theta = busy_problem(case)
    assert adjoint_error(readings, theta) < 1e-9
    point, direction = readings.linearize(theta), np.cos(np.arange(len(theta)))
    slope = (readings(theta + 1e-5 * direction) - readings(theta - 1e-5 * direction)) / 2e-5
    np.testing.assert_allclose(
        point.jvp(direction[:, None])[:, 0], slope, atol=2e-6 * np.abs(slope).max()
    )
    # Wide blocks take another way than narrow ones.
    jacobian = point.vjp(np.eye(len(point.value))).T
    np.testing.assert_allclose(jacobian @ direction, slope, atol=2e-6 * np.abs(slope).max())
    np.testing.assert_allclose(point.jvp(np.eye(len(theta))), jacobian, atol=1e-8)
    np.testing.assert_allclose(
        point.vjp(point.value[:, None])[:, 0], point.value @ jacobian, atol=1e-7
    )


def test_the_taylor_remainder_is_of_second_order():
    assert taylor_order(*busy_problem("steady start")) == pytest.approx(2, abs=0.05)


def test_states_that_are_not_kept_are_found_again(monkeypatch):
    readings, theta = busy_problem("unconfined")
    whole = readings.linearize(theta)
    monkeypatch.setattr(trajectory, "MOST_KEPT_ENTRIES", 0)
    thinned, weights = readings.linearize(theta), whole.value[:, None]
    np.testing.assert_allclose(thinned.value, whole.value, rtol=1e-12)
    np.testing.assert_allclose(thinned.vjp(weights), whole.vjp(weights), rtol=1e-9)


def test_a_split_mesh_gives_the_same():
    words = ["mpirun", "-n", "2", sys.executable, "-m", "mpi4py", __file__]
    job = subprocess.run(words, capture_output=True, text=True, timeout=300, check=False)
    assert job.returncode == 0, job.stderr


@pytest.mark.parametrize(
    ("pde", "error", "cause"),
    [
        ({"storage": "x - 0.5"}, InputError, "negative"),
        ({"storage": 0}, InputError, "0 everywhere"),
        ({"source": "log(t - 1)"}, InputError, "not finite at t"),
        ({"initial": "steady", "boundary": {"all": {"flux": 0}}}, InputError, "fixes the level"),
        ({"kind": "unconfined", "base": -1, "source": -50}, SolverError, "dry|too short"),
    ],
)
def test_refusals(pde, error, cause):
    with pytest.raises(error, match=cause):
        simulate(LINE | {"cells": [8]}, {"storage": 1} | pde, {"x": [0.5], "t": [2]})


if __name__ == "__main__":
    world = MPI.COMM_WORLD
    for case in ("given start", "own linear", "unconfined", "quantity"):
        found = []
        for comm in MPI.COMM_SELF, world:
            readings, theta = busy_problem(case, comm)
            point = readings.linearize(theta)
            moved = point.jvp(theta[:, None])[:, 0]
            for weights in np.eye(len(moved)), np.ones((len(moved), 1)):
                pulled = comm.allreduce(theta @ point.vjp(weights))
                np.testing.assert_allclose(pulled, moved @ weights, atol=1e-8)
            found.append([point.value, moved, point.jvp(np.outer(theta, np.ones(30)))[:, 0]])
        np.testing.assert_allclose(*found, atol=1e-7)
