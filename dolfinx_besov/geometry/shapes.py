"""The reference cells: their facets, and the maps from them to a mesh's cells.

`corners` holds the vertex coordinates of one cell per point, (points, vertices, dimension), or
all the nodes of a curved cell.
"""

from functools import cache
from itertools import count
from math import comb
from typing import Literal

import basix
import numpy as np

from dolfinx_besov.core.maps import Array, Indices

type CellShape = Literal["interval", "triangle", "quadrilateral", "tetrahedron", "hexahedron"]

SIMPLICES: dict[int, CellShape] = {1: "interval", 2: "triangle", 3: "tetrahedron"}
CUBES: dict[int, CellShape] = {1: "interval", 2: "quadrilateral", 3: "hexahedron"}
FACET_SHAPES: dict[str, str] = {
    "interval": "point",
    "triangle": "interval",
    "quadrilateral": "interval",
    "tetrahedron": "triangle",
    "hexahedron": "quadrilateral",
}

_NEWTON_STEPS = 30


def is_simplex(shape: str) -> bool:
    return shape in SIMPLICES.values()


@cache
def reference_vertices(shape: str) -> Array:
    return np.array(basix.geometry(basix.CellType[shape]))


@cache
def local_facets(shape: str) -> Indices:
    """Each facet's vertices, as positions in the cell."""
    return np.array(basix.topology(basix.CellType[shape])[-2])


@cache
def geometry_element(shape: str, degree: int) -> basix.finite_element.FiniteElement:
    """The element whose nodes `Mesh.cell_nodes` gives."""
    variant = basix.LagrangeVariant.gll_warped
    return basix.create_element(basix.ElementFamily.P, basix.CellType[shape], degree, variant)


@cache
def degree_of(shape: str, nodes: int) -> int:
    """The degree of the Lagrange element that has so many nodes."""
    dimension = reference_vertices(shape).shape[1]
    for degree in count(1):
        size = comb(degree + dimension, degree) if is_simplex(shape) else (degree + 1) ** dimension
        if size >= nodes:
            break
    if size != nodes:
        raise ValueError(f"no {shape} has {nodes} nodes")
    return degree


def _is_curved(shape: str, corners: Array) -> bool:
    return corners.shape[1] > len(reference_vertices(shape))


def _tabulated(shape: str, corners: Array, reference: Array, derivatives: int) -> Array:
    element = geometry_element(shape, degree_of(shape, corners.shape[1]))
    table = element.tabulate(derivatives, np.array(reference, order="C"))[..., 0]
    return np.einsum("kpv,pvd->kpd", table, corners)


def vertex_weights(shape: str, reference: Array) -> Array:
    """The degree-one shape functions at reference points, (points, vertices)."""
    if is_simplex(shape):
        return np.column_stack([1 - reference.sum(axis=1), reference])
    weights = np.ones((len(reference), 1))
    for along in reference.T[:, :, None]:
        weights = np.hstack([weights * (1 - along), weights * along])
    return weights


def push_forward(shape: str, corners: Array, reference: Array) -> Array:
    """The physical points at reference coordinates."""
    if _is_curved(shape, corners):
        return _tabulated(shape, corners, reference, 0)[0]
    return np.einsum("pv,pvd->pd", vertex_weights(shape, reference), corners)


def tangents(shape: str, corners: Array, reference: Array) -> list[Array]:
    """The columns of the Jacobian of `push_forward`."""
    if _is_curved(shape, corners):
        return list(_tabulated(shape, corners, reference, 1)[1:])
    axes = np.arange(reference.shape[1])
    if is_simplex(shape):
        return [corners[:, axis + 1] - corners[:, 0] for axis in axes]
    # The map is linear along each axis, so a difference is its derivative.
    return [
        push_forward(shape, corners, np.where(axes == axis, 1.0, reference))
        - push_forward(shape, corners, np.where(axes == axis, 0.0, reference))
        for axis in axes
    ]


def determinant(columns: list[Array]) -> Array:
    """The determinants of many tiny matrices, several times faster than LAPACK."""
    if len(columns) == 1:
        return columns[0][:, 0]
    if len(columns) == 2:
        return columns[0][:, 0] * columns[1][:, 1] - columns[0][:, 1] * columns[1][:, 0]
    return np.einsum("pd,pd->p", columns[0], np.cross(columns[1], columns[2]))


def pull_back(shape: str, corners: Array, points: Array) -> Array:
    """The points' reference coordinates, clamped to the cell for those outside it."""
    if is_simplex(shape) and not _is_curved(shape, corners):
        return _clamped(shape, _solve(tangents(shape, corners, points), points - corners[:, 0]))
    reference = np.tile(reference_vertices(shape).mean(axis=0), (len(points), 1))
    moving = np.arange(len(points))
    for _ in range(_NEWTON_STEPS):
        cells, old = corners[moving], reference[moving]
        miss = points[moving] - push_forward(shape, cells, old)
        reference[moving] = new = _clamped(shape, old + _solve(tangents(shape, cells, old), miss))
        moving = moving[np.einsum("pd->p", abs(new - old)) > 1e-9]
        if not moving.size:
            break
    return reference


def _clamped(shape: str, reference: Array) -> Array:
    if not is_simplex(shape):
        return reference.clip(0, 1)
    reference = reference.clip(min=0)
    return reference / np.einsum("pd->p", reference).clip(min=1)[:, None]


def _solve(columns: list[Array], right: Array) -> Array:
    """Cramer's rule. The answer is zero where a quadrilateral's straight angle makes it 0/0."""
    volume = determinant(columns)
    parts = [determinant([*columns[:k], right, *columns[k + 1 :]]) for k in range(len(columns))]
    return np.column_stack(parts) / np.where(volume == 0, np.inf, volume)[:, None]
