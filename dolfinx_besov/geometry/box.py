"""Regular meshes of an interval, a rectangle or a cuboid."""

from collections.abc import Sequence
from itertools import accumulate, permutations, product
from math import factorial, prod

import numpy as np

from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.limits import MAX_CELLS, require_at_most
from dolfinx_besov.core.maps import Indices
from dolfinx_besov.geometry.mesh import CellShape, Mesh
from dolfinx_besov.geometry.shapes import CUBES, SIMPLICES, is_simplex


def box_mesh(
    lower: Sequence[float],
    upper: Sequence[float],
    cells: Sequence[int],
    shape: CellShape | None = None,
) -> Mesh:
    """A box whose sides are the groups xmin, xmax, … zmax.

    Args:
        lower: The corner with the smallest coordinates.
        upper: The opposite corner.
        cells: The number of divisions along each axis.
        shape: The cells' shape, by default simplices: two to a square, six to a cube.
    """
    _check_box(lower, upper, cells)
    dimension = len(cells)
    choices = dict.fromkeys([SIMPLICES[dimension], CUBES[dimension]])
    shape = shape or SIMPLICES[dimension]
    if shape not in choices:
        raise InputError(f"A {dimension}-D box takes shape {' or '.join(choices)}, not {shape!r}.")
    split = is_simplex(shape)
    count = prod(map(int, cells)) * (factorial(dimension) if split else 1)
    require_at_most(MAX_CELLS, count, "cells", "The box")

    axes = [np.linspace(a, b, n + 1) for a, b, n in zip(lower, upper, cells, strict=True)]
    if not all((np.diff(axis) > 0).all() for axis in axes):
        raise InputError("The box's cells are smaller than the precision of its coordinates.")
    grid = np.meshgrid(*axes, indexing="ij")
    points = np.column_stack([coordinate.ravel(order="F") for coordinate in grid])
    numbers = np.arange(len(points)).reshape(grid[0].shape, order="F")
    groups = {
        f"{name}{side}": _connect(np.asarray(numbers.take(end, axis)), split)
        for axis, name in enumerate("xyz"[:dimension])
        for side, end in [("min", 0), ("max", -1)]
    }
    return Mesh(points, _connect(numbers, split), shape, groups)


def _check_box(lower: Sequence[float], upper: Sequence[float], cells: Sequence[int]) -> None:
    corners = f"[{', '.join(map(str, lower))}] and [{', '.join(map(str, upper))}]"
    divisions = f"[{', '.join(map(str, cells))}]"
    if not 1 <= len(lower) == len(upper) == len(cells) <= 3:
        raise InputError(
            "A box's corners and cells need one entry per axis, for one to three axes; "
            f"the corners are {corners} and the cells {divisions}."
        )
    if not all(0 < b - a < np.inf for a, b in zip(lower, upper, strict=True)):
        raise InputError(
            "A box needs finite corners, the first below the second on every axis; "
            f"they are {corners}."
        )
    if not all(isinstance(count, int | np.integer) and count > 0 for count in cells):
        raise InputError(f"A box's cells must be whole numbers from 1 up, not {divisions}.")


def _connect(numbers: Indices, split: bool) -> Indices:
    """The cubes of a grid of vertex numbers, or the simplices around their main diagonals."""
    shifts = product([slice(None, -1), slice(1, None)], repeat=numbers.ndim)
    cubes = np.column_stack([numbers[shift[::-1]].ravel(order="F") for shift in shifts])
    if not split:
        return cubes
    steps = [2**axis for axis in range(numbers.ndim)]
    paths = [list(accumulate(order, initial=0)) for order in permutations(steps)]
    return cubes[:, paths].reshape(-1, numbers.ndim + 1)
