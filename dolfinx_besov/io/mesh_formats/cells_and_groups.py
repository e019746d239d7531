"""A file's elements as a `Mesh`: which are its cells, and which its groups."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.limits import MAX_CELLS, require_at_most
from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.geometry.curved import (
    fitted_nodes,
    if_curved,
    listed_degree,
    part_nodes,
    straight_nodes,
)
from dolfinx_besov.geometry.mesh import Mesh, flattened
from dolfinx_besov.geometry.shapes import CUBES, FACET_SHAPES, SIMPLICES, reference_vertices
from dolfinx_besov.geometry.splitting import simplices
from dolfinx_besov.geometry.topology import vertex_set_keys
from dolfinx_besov.io.mesh_formats.elements import DIMENSIONS, Elements, in_space

# Basix's vertices as positions among a file's nodes. Higher-order nodes come after them.
VERTICES = {
    "point": [0],
    "interval": [0, 1],
    "triangle": [0, 1, 2],
    "quadrilateral": [0, 1, 3, 2],
    "tetrahedron": [0, 1, 2, 3],
    "hexahedron": [0, 1, 3, 2, 4, 5, 7, 6],
    "prism": [0, 1, 2, 3, 4, 5],
    "pyramid": [0, 1, 3, 2, 4],
}


@dataclass(frozen=True)
class _Distinct:
    """Elements of one shape, each listed once, with each group's rows and any curved nodes."""

    shape: str
    vertices: Indices
    groups: dict[str, Indices]
    nodes: Array | None


def build_mesh(points: Array, elements: list[Elements], path: Path) -> Mesh:
    """Cells of several shapes, prisms and pyramids are cut into simplices."""
    elements = [block for block in elements if len(block.nodes)]
    if not all(0 <= block.nodes.min() <= block.nodes.max() < len(points) for block in elements):
        raise ValueError("an element has a node that the file lacks")
    if not np.isfinite(points).all():
        raise ValueError("a coordinate is not finite")
    dimension = max((DIMENSIONS[block.shape] for block in elements), default=0)
    if dimension == 0:
        raise ValueError("it has no cells")
    blocks, sides = ([b for b in elements if DIMENSIONS[b.shape] == dimension - k] for k in (0, 1))
    shapes = {block.shape for block in blocks}
    if odd := shapes - VERTICES.keys():
        raise InputError(
            f"{path} has {odd.pop()} cells. Save it with {SIMPLICES[dimension]} cells."
        )
    shape = CUBES[dimension] if shapes == {CUBES[dimension]} else SIMPLICES[dimension]
    points, plane = _in_plane(in_space(points), blocks, path)

    curved = [block for block in blocks if block.nodes.shape[1] > len(VERTICES[block.shape])]
    if curved and dimension == 3 and shapes != {shape}:
        raise InputError(
            f"{path} has higher-order {' and '.join(sorted(shapes))} cells. Mesh it again at "
            "order 1, or with only tetrahedra or only hexahedra."
        )
    degree = max((listed_degree(block.shape, block.nodes.shape[1]) for block in curved), default=1)
    cells = _together(shape, list(_distinct(blocks, points, degree)), points)
    require_at_most(MAX_CELLS, len(cells.vertices), "cells", path)
    used = np.flatnonzero(np.bincount(cells.vertices.ravel()))
    numbers = np.full(len(points), -1)
    numbers[used] = np.arange(len(used))
    groups = {}
    if sides := [block for block in sides if block.groups]:
        facets = _together(FACET_SHAPES[shape], list(_distinct(sides, points, 1)), points)
        groups = {name: numbers[facets.vertices[rows]] for name, rows in facets.groups.items()}
    tags = [{name: tag for b in own for name, tag in b.groups.items()} for own in (sides, blocks)]
    nodes = None if cells.nodes is None else if_curved(shape, cells.nodes)
    return Mesh(
        points[used],
        numbers[cells.vertices],
        shape,
        groups,
        cells.groups,
        tags[0],
        tags[1],
        plane,
        nodes,
    )


def _in_plane(points: Array, blocks: list[Elements], path: Path) -> tuple[Array, dict[str, float]]:
    dimension = DIMENSIONS[blocks[0].shape]
    used = np.zeros(len(points), dtype=bool)
    for block in blocks:
        used[block.nodes] = True
    if (flat := flattened(points, dimension, used)) is not None:
        return flat
    found, place, whole = (
        ("lines", "along one axis", "Surface")
        if dimension == 1
        else ("surfaces", "in a plane of constant x, y or z", "Volume")
    )
    raise InputError(
        f"{path} has only {found}, and they do not lie {place}. If they are the domain, draw it "
        f"{place}. If they are its boundary, add a `Physical {whole}`, since gmsh saves only "
        f"what is in a group, and mesh it again with `gmsh -{dimension + 1}`."
    )


def _distinct(elements: list[Elements], points: Array, degree: int) -> Iterator[_Distinct]:
    """Each shape's elements in the file's order. A file may list one again for each group."""
    for shape in dict.fromkeys(block.shape for block in elements):
        blocks, corners = [block for block in elements if block.shape == shape], VERTICES[shape]
        listed = np.vstack([block.nodes[:, corners] for block in blocks])
        rows = pd.factorize(vertex_set_keys(listed))[0]
        first = np.unique(rows, return_index=True)[1]
        ends = np.cumsum([len(block.nodes) for block in blocks])
        members = defaultdict(list)
        for block, own in zip(blocks, np.split(rows, ends[:-1]), strict=True):
            for name in block.groups:
                members[name].append(own)
        groups = {name: pd.unique(np.concatenate(parts)) for name, parts in members.items()}

        nodes = None
        if degree > 1:
            nodes = straight_nodes(shape, points[listed[first]], degree)
            widths = np.array([block.nodes.shape[1] for block in blocks])
            own_widths = np.repeat(widths, np.diff(ends, prepend=0))
            for width in set(own_widths[first].tolist()) - {len(corners)}:
                alike = np.vstack([b.nodes for b in blocks if b.nodes.shape[1] == width])
                alike = alike[np.isin(np.flatnonzero(own_widths == width), first)]
                order = [*corners, *range(len(corners), width)]
                nodes[own_widths[first] == width] = fitted_nodes(
                    shape, points[alike[:, order]], degree
                )
        yield _Distinct(shape, listed[first], groups, nodes)


def _together(shape: str, parts: list[_Distinct], points: Array) -> _Distinct:
    parts = [part if part.shape == shape else _split(part, shape, points) for part in parts]
    starts = np.cumsum([0, *(len(part.vertices) for part in parts)])
    members = defaultdict(list)
    for start, part in zip(starts, parts, strict=False):
        for name, rows in part.groups.items():
            members[name].append(start + rows)
    nodes = [part.nodes for part in parts if part.nodes is not None]
    return _Distinct(
        shape,
        np.vstack([part.vertices for part in parts]),
        {name: np.concatenate(rows) for name, rows in members.items()},
        np.vstack(nodes) if nodes else None,
    )


def _split(part: _Distinct, shape: str, points: Array) -> _Distinct:
    local = simplices(part.shape, points[part.vertices])
    children = np.arange(local[..., 0].size).reshape(local.shape[:2])
    parents, local = np.indices(children.shape)[0].ravel(), local.reshape(children.size, -1)
    groups = {name: children[rows].ravel() for name, rows in part.groups.items()}
    whole = _Distinct(shape, part.vertices[parents[:, None], local], groups, None)
    if part.nodes is None:
        return whole
    patterns, pattern = np.unique(local, axis=0, return_inverse=True)
    corners = reference_vertices(part.shape)[patterns]
    choices = np.array([part_nodes(part.shape, part.nodes, shape, each) for each in corners])
    return replace(whole, nodes=choices[pattern, parents])
