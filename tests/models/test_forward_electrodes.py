from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from forward_cases import CASES, POINTS, build, in_each, read, wavy
from ufl import dx

from dolfinx_besov import InputError, Mesh, Problem
from dolfinx_besov.app.building import build_forward
from dolfinx_besov.app.columns import read_points
from dolfinx_besov.app.placing import find_sites
from dolfinx_besov.geometry.box import box_mesh
from dolfinx_besov.geometry.topology import boundary_facets
from dolfinx_besov.models.equations import darcy

COUNT = 4


def disc(cells):
    """The unit disc, with electrodes that cover every other eighth of its rim."""
    square = box_mesh([-1, -1], [1, 1], [cells, cells], "quadrilateral")
    x, y = square.points.T
    ring, side = (
        np.maximum(abs(x), abs(y)),
        np.where(abs(x) > abs(y), y * np.sign(x), -x * np.sign(y)),
    )
    angle = np.pi / 4 * side / np.where(ring, ring, 1)
    angle += np.where(abs(x) > abs(y), np.pi * (x < 0), np.pi / 2 * np.sign(y))
    points = ring[:, None] * np.column_stack([np.cos(angle), np.sin(angle)])
    rim = boundary_facets(square)
    eighth = np.floor(np.arctan2(*points[rim].mean(axis=1).T[::-1]) * COUNT / np.pi) % (2 * COUNT)
    groups = {f"e{k}": rim[eighth == 2 * k] for k in range(COUNT)}
    return Mesh(points, square.cells, "quadrilateral", groups)


def fourier_levels(conductivity, transfer, currents, modes=400):
    """The complete electrode model in harmonic functions, whose energy is known exactly."""
    n, (nodes, weights) = np.arange(1, modes), np.polynomial.legendre.leggauss(modes)
    matrix = np.diag(np.concatenate([[0], *[conductivity * np.pi * n] * 2, np.zeros(COUNT)]))
    for k in range(COUNT):
        angle = np.outer(2 * k + (nodes + 1) / 2, n) * np.pi / COUNT
        level = -np.tile(np.eye(COUNT)[k], (modes, 1))
        gaps = np.column_stack([np.ones(modes), np.cos(angle), np.sin(angle), level])
        matrix += transfer * gaps.T * weights * np.pi / (2 * COUNT) @ gaps
    loads = np.append(np.zeros(2 * modes - 2), currents)
    return np.linalg.solve(matrix[1:, 1:], loads)[-COUNT:]


def test_electrodes_on_a_disc_converge_to_the_fourier_solution():
    currents, names = [1, -0.25, 0, -0.75], [f"e{k}" for k in range(COUNT)]
    pde = {
        "kind": "darcy",
        "wells": pd.DataFrame({"group": names, "rate": currents}),
        "boundary": {"e*": {"floating": True, "transfer": 3}},
    }
    exact, errors = fourier_levels(2, 3, currents), []
    for cells in 16, 32, 64:
        rows = [{"group": name, "reference": "e0"} for name in names]
        found = read(rows, mesh=disc(cells), pde=pde, field={"background": 2})
        errors.append(abs(found - (exact - exact[0])).max() / np.ptp(exact))
    assert errors[-1] < 1e-3
    # The current jumps at the electrodes' edges, which leaves h² log h.
    assert np.log2(np.divide(errors[:-1], errors[1:])).min() > 1.5


@pytest.mark.parametrize("contact", [{}, {"transfer": 3}])
def test_a_survey_is_reciprocal_and_costs_only_its_rank(contact):
    pairs = [(f"e{a}", f"e{b}") for a, b in combinations(range(COUNT), 2)]
    wells = [(g, rate, a + b) for a, b in pairs for g, rate in ((a, 1), (b, -1))]
    pde = {
        "kind": "darcy",
        "wells": pd.DataFrame(wells, columns=["group", "rate", "experiment"]),
        "boundary": {"e*": {"floating": True} | contact},
    }
    rows = in_each([{"group": a, "reference": b} for a, b in pairs], [a + b for a, b in pairs])
    forward, readings = build(rows, mesh=disc(8), pde=pde)
    before = forward.counts.solves
    point = readings.linearize(wavy(forward))
    table = point.value.reshape(len(pairs), -1)
    np.testing.assert_allclose(table, table.T, atol=1e-13)
    assert forward.counts.solves - before == COUNT - 1
    point.jvp(point.vjp(np.eye(len(rows))))
    point.vjp(point.value[:, None])
    assert forward.counts.solves - before == 2 * (COUNT - 1)


@pytest.mark.parametrize("case", ["contacts", "screens"])
def test_a_floating_group_takes_its_rate(case):
    rows = in_each([{"group": "xmax", "quantity": "flux"}], "abc")
    forward, readings = build(**CASES[case] | {"rows": rows})
    np.testing.assert_allclose(readings(wavy(forward)), [-1, -2, 0], atol=1e-12)


@pytest.mark.parametrize("offset", [0, 1])
def test_combined_experiments_read_as_they_do_alone(offset):
    def equation(u, v, f):
        return darcy(u, v, f) - 2 * v * dx if offset else darcy(u, v, f)

    given = {"a": (1e-9, 0), "b": (0, 500), "c": (2e-9, -500), "d": (0, 0), "e": (5e-10, 250)}
    experiments = {
        name: {"source": source, "boundary": {"xmin": {"value": value}}}
        for name, (source, value) in given.items()
    }
    pde = {"kind": equation, "boundary": {"xmin": {"value": 0}}, "experiments": experiments}
    forward, readings = build(in_each(POINTS, given), pde=pde)
    before = forward.counts.solves
    together = readings(np.zeros(forward.size))
    assert forward.counts.solves - before == 2 + offset
    alone = np.concatenate([read(in_each(POINTS, name), pde=pde) for name in given])
    np.testing.assert_allclose(together, alone, rtol=1e-11)


def test_a_wenner_array_gives_the_half_spaces_resistivity():
    # Half of the ground, since the line of electrodes lies in a plane of symmetry.
    box = box_mesh([-1, 0, -1], [1, 1, 0], [16, 8, 8], "tetrahedron")
    knots = [0, 0.25, 0.5, 1, 1.5, 2.2, 4, 12, 60]
    points = np.sign(box.points) * np.interp(8 * abs(box.points), range(9), knots)
    sites = pd.DataFrame({"name": list("AMNB"), "x": [-1.5, -0.5, 0.5, 1.5], "y": 0, "z": 0})
    wells = pd.DataFrame({"name": ["A", "B"], "rate": [0.5, -0.5]})
    [voltage] = read(
        [{"name": "M", "reference": "N"}],
        mesh=replace(box, points=points),
        pde={"kind": "darcy", "degree": 3, "wells": wells, "boundary": {"all": {"flux": 0}}},
        field={"background": 1 / 80},
        data={"sites": sites},
    )
    assert 2 * np.pi * voltage == pytest.approx(80, rel=0.01)


def test_the_tank_takes_15_and_31_solves(reference):
    problem = Problem.from_file(reference / "cases" / "tank" / "problem.toml")
    forward = build_forward(problem.inputs, problem.team)
    table = read_points(problem.settings.data.file, problem.inputs)
    readings = forward.readings(find_sites(table, problem.inputs, list(forward.experiments)))
    before = forward.counts.solves
    point = readings.linearize(np.zeros(forward.size))
    point.jvp(point.vjp(np.ones((len(table), 8))))
    assert forward.counts.solves - before == 15 + 31
    empty = pd.read_csv(reference / "cases" / "tank" / "empty.csv")["value"]
    assert np.linalg.norm(point.value - empty) < 0.1 * np.linalg.norm(empty)


@pytest.mark.parametrize(("name", "datum"), ["AM", "MB"])
def test_a_voltage_at_a_current_electrode_is_refused(name, datum):
    sites = pd.DataFrame({"name": list("AMB"), "x": [0.2, 0.5, 0.8], "y": 1})
    problem = Problem(
        mesh={"box": [[0, 0], [1, 1]], "cells": [8, 8]},
        pde={"kind": "darcy", "wells": pd.DataFrame({"name": ["A", "B"], "rate": [1, -1]})},
        data={
            "sites": sites,
            "file": pd.DataFrame([{"name": name, "reference": datum, "value": 1}]),
        },
    )
    with pytest.raises(InputError, match="at a pumping well"):
        problem.check()
