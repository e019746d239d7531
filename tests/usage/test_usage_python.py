"""What only a script can pass: NumPy's numbers, functions and meshes of its own."""

import numpy as np
import pytest
from usage_helpers import COARSE, LINE, darcy, with_readings

import dolfinx_besov as besov

POINTS, CELLS = np.array([[0], [0.25], [1]]), np.array([[0, 1], [1, 2]])


def test_numpy_numbers_and_a_function_for_theta():
    mesh = {"box": np.array([[0], [1]]), "cells": (np.int64(32),)}
    table = darcy(mesh, {"source": np.float32(10)}).simulate(lambda p: p[:, 0], points=5)
    assert table.equals(darcy(LINE).simulate("x", points=5))


def test_a_mesh_of_arrays_with_a_group():
    mesh = besov.Mesh(POINTS, CELLS, "interval", {"inlet": np.array([[0]])})
    table = darcy(mesh, {"source": 0, "boundary": {"inlet": {"value": 3}}}).simulate(0, points=4)
    np.testing.assert_allclose(table["value"], 3)


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: darcy(besov.Mesh(POINTS, CELLS + 1, "interval")), "from 0"),
        (lambda: darcy(besov.Mesh(POINTS, CELLS, "triangle")), "2 column"),
        (lambda: darcy(besov.Mesh(POINTS.tolist(), CELLS, "interval")), "NumPy array"),
        (lambda: darcy(besov.Mesh(POINTS, CELLS, "intervals")), "'interval'"),
        (lambda: darcy().simulate(lambda points: points, points=3), "one value"),
        (lambda: darcy().simulate(0, points=2.5), "integer"),
    ],
)
def test_a_scripts_mistake_is_named(mistake, cause):
    with pytest.raises(besov.InputError, match=cause):
        mistake()


def test_only_what_the_data_chose_is_reported_as_chosen():
    problem = with_readings(darcy(LINE, prior=COARSE | {"scale": "learn"}))
    assert problem.run(progress=False).summary["chosen"] == ["scale"]
