"""Where a mesh meets itself: parts that touch, cracks and overlaps."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.geometry.locate import holders
from dolfinx_besov.geometry.measures import map_to_physical
from dolfinx_besov.geometry.mesh import Locations, Mesh
from dolfinx_besov.geometry.shapes import determinant, local_facets, reference_vertices
from dolfinx_besov.geometry.topology import all_facets, boundary, boundary_sides, neighbours, twins

_SAME_PLACE = 1e-4  # of the shortest distance between a boundary cell's vertices
_STEP = 1e-3  # from a facet, of the way to its cell's centre
_FRAGMENT = "(in gmsh, `Coherence;` or `BooleanFragments`)"


def joined(mesh: Mesh, cracks_too: bool, owner: object) -> Mesh:
    """The mesh with one copy of the vertices on each pair of facets that coincide.

    Raises:
        InputError: If facets touch but do not match, or, unless `cracks_too`, if two that
            coincide belong to one connected part, since that may be meant as a barrier.
    """
    facets = boundary(mesh)[0]
    places = _places(mesh)
    one, other = twins(places[facets])
    if len(one):
        parts = _linked(len(mesh.points), mesh.cells[:, :1], mesh.cells)
        cracked = one[parts[facets[one, 0]] == parts[facets[other, 0]]]
        if len(cracked) and not cracks_too:
            raise InputError(
                f"{owner} has a crack at {place(mesh.points[facets[cracked[0]]].mean(axis=0))}: "
                "the cells on its two sides have duplicate nodes. Set mesh.join = true to close "
                "it, or mesh.join = false if nothing should flow across it."
            )
        moving = np.unique(facets[np.concatenate([one, other])])
        _, first, inverse = np.unique(places[moving], return_index=True, return_inverse=True)
        targets = np.arange(len(mesh.points))
        targets[moving] = moving[first[inverse]]
        kept, numbers = np.unique(targets, return_inverse=True)
        groups = {name: _distinct(numbers[rows]) for name, rows in mesh.groups.items()}
        mesh = replace(mesh, points=mesh.points[kept], cells=numbers[mesh.cells], groups=groups)
    require_no_overlap(mesh, owner)
    if len(touching := _covered(mesh, 0.0, -_STEP)):
        raise InputError(
            f"{owner} has parts that touch at {place(touching[0])} but are not joined, and whose "
            f"nodes do not match there. Join them {_FRAGMENT} and mesh it again, or set "
            "mesh.join = false if nothing should flow between them."
        )
    return mesh


def require_no_overlap(mesh: Mesh, owner: object) -> None:
    """An overlap ends at a fold or at the boundary, so those are the places to look."""
    for found in _folds(mesh), _covered(mesh, 0.0, _STEP), _covered(mesh, 0.97, _STEP):
        if len(found):
            raise InputError(
                f"{owner} has cells that overlap at {place(found[0])}. Cut its parts where they "
                f"cross or touch {_FRAGMENT}, and mesh it again."
            )


def place(point: Array) -> str:
    return f"({', '.join(f'{value:.10g}' for value in point)})"


def _places(mesh: Mesh) -> Indices:
    """For each vertex a label, which boundary vertices at the same place share."""
    from scipy.spatial import KDTree

    facets, cells = boundary(mesh)
    corners, vertices = mesh.points[mesh.cells[cells]], np.unique(facets)
    first, second = np.triu_indices(corners.shape[1], 1)
    shortest = np.linalg.norm(corners[:, first] - corners[:, second], axis=2).min()
    pairs = KDTree(mesh.points[vertices]).query_pairs(_SAME_PLACE * shortest, output_type="ndarray")
    return _linked(len(mesh.points), *vertices[pairs].T).astype(np.int64)


def _linked(count: int, one: Indices, other: Indices) -> Indices:
    one, other = (each.ravel() for each in np.broadcast_arrays(one, other))
    links = sparse.coo_array((np.ones(len(one), dtype=bool), (one, other)), (count, count))
    return connected_components(links, directed=False)[1]


def _distinct(facets: Indices) -> Indices:
    return np.delete(facets, twins(facets)[1], axis=0)


def _covered(mesh: Mesh, spread: float, inward: float) -> Array:
    """The points beside boundary facets that lie in another cell than the facet's.

    They are `spread` of the way from each facet's centre to each of its corners.
    """
    cells, sides = boundary_sides(mesh)
    vertices = reference_vertices(mesh.shape)
    corners = vertices[local_facets(mesh.shape)]
    centres = corners.mean(axis=1, keepdims=True)
    reference = centres + spread * (corners - centres) if spread else centres
    reference = reference + inward * (vertices.mean(axis=0) - reference)
    cells = np.repeat(cells, reference.shape[1])
    points = map_to_physical(mesh, Locations(cells, reference[sides].reshape(-1, mesh.dimension)))
    rows, found = holders(mesh, points)
    return points[rows[found.cells != cells[rows]]]


def _folds(mesh: Mesh) -> Array:
    """The centres of the facets that have two cells on one side."""
    across = neighbours(mesh).ravel()
    one = np.flatnonzero(across >= 0)
    crowded = one[across[across[one]] != one]  # Three cells or more share the facet.
    one = one[one < across[one]]
    facets = all_facets(mesh.cells, mesh.shape)
    corners = mesh.points[facets[one]]
    middles = corners.mean(axis=1)
    # A quadrilateral may be warped, so its diagonals stand for its plane.
    spans = [
        corners[:, -1 - k] - corners[:, k * (corners.shape[1] == 4)]
        for k in range(mesh.dimension - 1)
    ]
    centres = mesh.points[mesh.cells].mean(axis=1)
    near, far = (
        determinant([*spans, centres[side // len(local_facets(mesh.shape))] - middles])
        for side in (one, across[one])
    )
    return mesh.points[facets[np.concatenate([crowded, one[near * far > 0]])]].mean(axis=1)
