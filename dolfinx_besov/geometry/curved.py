"""The nodes of curved cells, (cells, nodes, dimension), as `Mesh.nodes` holds them."""

import basix
import numpy as np

from dolfinx_besov.core.maps import Array
from dolfinx_besov.geometry.mesh import Mesh, once_per_mesh
from dolfinx_besov.geometry.shapes import (
    degree_of,
    geometry_element,
    is_simplex,
    pull_back,
    reference_vertices,
    vertex_weights,
)

# By number of nodes, the degree of elements that lack nodes inside or have extra ones there.
_INCOMPLETE = {
    "triangle": {7: 2, 9: 3, 12: 4},
    "quadrilateral": {5: 1, 8: 2, 12: 3},
    "tetrahedron": {5: 1, 8: 1, 11: 2, 14: 2, 15: 2},
    "hexahedron": {9: 1, 20: 2, 32: 3},
}
_SAMPLE = 200


def listed_degree(shape: str, count: int) -> int:
    """The degree of an element that a file lists with so many nodes."""
    return _INCOMPLETE.get(shape, {}).get(count) or degree_of(shape, count)


def fitted_nodes(shape: str, listed: Array, degree: int) -> Array:
    """The nodes of cells through equally spaced points, listed in any one order after the vertices.

    Each format and version has its own order, so it is read from the typical cell's geometry.
    """
    own = geometry_element(shape, listed_degree(shape, listed.shape[1]))
    listed = listed[:, : own.dim]
    vertices = len(reference_vertices(shape))
    offsets = listed - listed[:, :1]
    sample = offsets[:: -(-len(offsets) // _SAMPLE)]
    places = [
        np.median(pull_back(shape, sample[:, :vertices], node), axis=0)
        for node in sample.swapaxes(0, 1)
    ]
    reference = np.round(np.array(places) * own.degree) / own.degree
    if len(np.unique(reference, axis=0)) < len(reference):
        raise ValueError("the nodes of its curved cells are out of place")
    if len(reference) < own.dim and not is_simplex(shape):
        own = basix.create_element(
            basix.ElementFamily.serendipity,
            own.cell_type,
            own.degree,
            basix.LagrangeVariant.legendre,
            basix.DPCVariant.legendre,
        )
    target = geometry_element(shape, degree).points
    interpolate = _values(own, target) @ np.linalg.pinv(_values(own, reference))
    bulges = offsets - vertex_weights(shape, reference) @ offsets[:, :vertices]
    nodes = straight_nodes(shape, listed[:, :vertices], degree) + interpolate @ bulges
    nodes[:, :vertices] = listed[:, :vertices]
    return nodes


def straight_nodes(shape: str, corners: Array, degree: int) -> Array:
    return vertex_weights(shape, geometry_element(shape, degree).points) @ corners


def bulges(shape: str, nodes: Array) -> Array:
    """How far each cell's nodes are from those of the straight cell."""
    offsets = nodes - nodes[:, :1]
    corners = offsets[:, : len(reference_vertices(shape))]
    straight = straight_nodes(shape, corners, degree_of(shape, nodes.shape[1]))
    return np.linalg.norm(offsets - straight, axis=2).max(axis=1)


@once_per_mesh
def overhangs(mesh: Mesh) -> Array:
    """A bound on how far each cell reaches beyond the straight one."""
    if mesh.nodes is None:
        return np.zeros(len(mesh.cells))
    lattice = geometry_element(mesh.shape, 2 * mesh.degree).points
    lebesgue = abs(_values(geometry_element(mesh.shape, mesh.degree), lattice)).sum(axis=1).max()
    return 1.1 * lebesgue * bulges(mesh.shape, mesh.nodes)


def if_curved(shape: str, nodes: Array) -> Array | None:
    """The nodes, unless every cell is straight, since such a mesh is faster without them."""
    rounding = 1e-6 * np.ptp(nodes, axis=1).max(axis=1) + 16 * np.spacing(abs(nodes).max())
    return nodes if (bulges(shape, nodes) > rounding).any() else None


def part_nodes(shape: str, nodes: Array, part: str, corners: Array) -> Array:
    """The nodes of each cell's part of the shape `part`, whose reference `corners` are given."""
    degree = degree_of(shape, nodes.shape[1])
    weights = _values(geometry_element(shape, degree), straight_nodes(part, corners, degree))
    return nodes[:, :1] + weights @ (nodes - nodes[:, :1])


def _values(element: basix.finite_element.FiniteElement, reference: Array) -> Array:
    return element.tabulate(0, np.array(reference, order="C"))[0, :, :, 0]
