"""Uniform refinement: every edge is halved."""

from dataclasses import replace

import numpy as np

from dolfinx_besov.core.limits import MAX_CELLS, require_at_most
from dolfinx_besov.core.maps import Indices
from dolfinx_besov.geometry.curved import part_nodes
from dolfinx_besov.geometry.mesh import Mesh
from dolfinx_besov.geometry.shapes import FACET_SHAPES, reference_vertices
from dolfinx_besov.geometry.topology import vertex_set_keys

type Parents = tuple[int, ...]


def _cube_children(dimension: int) -> list[list[Parents]]:
    """Corner b of child a is the centre of the smallest face that holds corners a and b."""
    corners = range(2**dimension)
    return [[tuple(c for c in corners if not (c ^ a) & ~(a ^ b)) for b in corners] for a in corners]


def _spelled(*children: str) -> list[list[Parents]]:
    return [[tuple(map(int, vertex)) for vertex in child.split()] for child in children]


# Each vertex of each child, as the parent's vertices that it is the mean of.
_CHILDREN = {
    "point": _cube_children(0),
    "interval": _cube_children(1),
    "quadrilateral": _cube_children(2),
    "hexahedron": _cube_children(3),
    "triangle": _spelled("0 01 02", "01 1 12", "02 12 2", "01 02 12"),
    # In this order, repeated refinement gives at most three shapes of tetrahedron.
    "tetrahedron": _spelled(
        *("0 01 02 03", "01 1 12 13", "02 12 2 23", "03 13 23 3"),
        *("01 02 03 13", "01 02 12 13", "02 03 13 23", "02 12 13 23"),
    ),
}


def refine(mesh: Mesh) -> Mesh:
    """Split each cell into 2ᵈ, and the groups' facets with them.

    The old vertices keep their numbers, and fine cell `i` lies in coarse cell `i // 2**d`.
    """
    require_at_most(MAX_CELLS, len(mesh.cells) * 2**mesh.dimension, "cells", "The refined mesh")
    coarse = [mesh.cells, *mesh.groups.values()]
    rules = [_CHILDREN[mesh.shape]] + [_CHILDREN[FACET_SHAPES[mesh.shape]]] * len(mesh.groups)
    needed = [
        (part, parents)
        for part, rule in enumerate(rules)
        for parents in sorted({parents for child in rule for parents in child})
    ]

    # Cells and facets are numbered together, so that they agree on the vertices they share.
    points = np.empty((0, mesh.dimension))
    numbers: dict[tuple[int, Parents], Indices] = {}
    for size in sorted({len(parents) for _, parents in needed}):
        batch = [(part, parents) for part, parents in needed if len(parents) == size]
        blocks = [coarse[part][:, parents] for part, parents in batch]
        rows = np.vstack(blocks)
        _, first, inverse = np.unique(vertex_set_keys(rows), return_index=True, return_inverse=True)
        ends = np.cumsum([len(block) for block in blocks])[:-1]
        numbers.update(zip(batch, np.split(len(points) + inverse, ends), strict=True))
        points = np.vstack([points, mesh.points[rows[first]].mean(axis=1)])

    cells, *facets = (
        np.column_stack([numbers[part, parents] for child in rule for parents in child]).reshape(
            -1, len(rule[0])
        )
        for part, rule in enumerate(rules)
    )
    nodes = None
    if mesh.nodes is not None:
        vertices = reference_vertices(mesh.shape)
        parts = [np.array([vertices[list(of)].mean(axis=0) for of in child]) for child in rules[0]]
        nodes = np.stack([part_nodes(mesh.shape, mesh.nodes, mesh.shape, p) for p in parts], axis=1)
        nodes = nodes.reshape(len(cells), *mesh.nodes.shape[1:])
        points[cells] = nodes[:, : len(vertices)]
        points[: len(mesh.points)] = mesh.points
    children = np.arange(len(cells)).reshape(len(mesh.cells), -1)
    return replace(
        mesh,
        points=points,
        cells=cells,
        nodes=nodes,
        groups=dict(zip(mesh.groups, facets, strict=True)),
        cell_groups={name: children[rows].ravel() for name, rows in mesh.cell_groups.items()},
    )
