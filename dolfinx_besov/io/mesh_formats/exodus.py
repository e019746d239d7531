"""Exodus II. meshio reads neither its side sets nor its blocks' names and numbers."""

from collections.abc import Iterator
from pathlib import Path

import netCDF4
import numpy as np

from dolfinx_besov.core.limits import MAX_MESH_BYTES, require_at_most
from dolfinx_besov.core.maps import Indices
from dolfinx_besov.geometry.topology import twins
from dolfinx_besov.io.mesh_formats.elements import DIMENSIONS, Content, Elements, shape_named

# The vertices of each shape's sides 1, 2, …
_SIDES = {
    "interval": "0 1",
    "triangle": "01 12 20",
    "quadrilateral": "01 12 23 30",
    "tetrahedron": "013 123 032 021",
    "hexahedron": "0154 1265 2376 0473 0321 4567",
    "prism": "0143 1254 0352 021 345",
    "pyramid": "014 124 234 043 0321",
}
_SIDE_SHAPES = {1: "point", 2: "interval", 3: "triangle", 4: "quadrilateral"}


def read_exodus(path: Path, content: bytes) -> Content:
    """Blocks are groups of cells. Side sets and the boundary in node sets are groups of facets."""
    with netCDF4.Dataset(path.name, memory=content) as file:
        file.set_auto_mask(False)
        file.set_auto_chartostring(False)
        arrays = file.variables
        require_at_most(MAX_MESH_BYTES, 8 * max(a.size for a in arrays.values()), "bytes", path)
        axes = [arrays[name][:] for name in ("coordx", "coordy", "coordz") if name in arrays]
        points = np.array(axes or arrays["coord"][:]).T

        def entries(kind: str, key: str) -> Iterator[tuple[int, dict[str, int]]]:
            ids = arrays[f"{kind}_prop1"][:].tolist() if f"{kind}_prop1" in arrays else []
            for k, tag in enumerate(ids, 1):
                name = (
                    arrays[f"{kind}_names"][k - 1].tobytes() if f"{kind}_names" in arrays else b""
                )
                if f"{key}{k}" in arrays:
                    yield k, {name.partition(b"\0")[0].decode().strip() or str(tag): tag}

        def numbers(key: str) -> Indices:
            return arrays[key][:].astype(np.int64) - 1

        kinds, blocks = [], []
        for k, group in entries("eb", "connect"):
            kinds.append(arrays[f"connect{k}"].elem_type.upper())
            blocks.append(Elements(shape_named(kinds[-1]), numbers(f"connect{k}"), group))
        sets = [
            (numbers(f"elem_ss{k}"), numbers(f"side_ss{k}"), g) for k, g in entries("ss", "elem_ss")
        ]
        node_sets = [(numbers(f"node_ns{k}"), group) for k, group in entries("ns", "node_ns")]

    facets, start = [], 0
    for kind, block in zip(kinds, blocks, strict=True):
        mine = [(rows >= start) & (rows < start + len(block.nodes)) for rows, _, _ in sets]
        # A shell's sides 1 and 2 are its faces. Some programs take a triangle in space for one.
        is_shell = "SHELL" in kind or (
            block.shape == "triangle"
            and points.shape[1] == 3
            and all((sides[own] >= 2).all() for (_, sides, _), own in zip(sets, mine, strict=True))
        )
        for side, vertices in enumerate(_sides(block.shape), 2 * is_shell):
            for (rows, sides, group), own in zip(sets, mine, strict=True):
                nodes = block.nodes[rows[own & (sides == side)] - start][:, vertices]
                facets.append(Elements(_SIDE_SHAPES[len(vertices)], nodes, group))
        start += len(block.nodes)
    taken = {name for block in facets for name in block.groups}
    for nodes, group in node_sets:
        if not group.keys() & taken:
            facets += _boundary_among(nodes, blocks, group)
    return points, blocks + facets


def _sides(shape: str) -> list[list[int]]:
    return [list(map(int, side)) for side in _SIDES.get(shape, "").split()]


def _boundary_among(
    nodes: Indices, blocks: list[Elements], group: dict[str, int]
) -> Iterator[Elements]:
    top = max(DIMENSIONS[block.shape] for block in blocks)
    sides = [b.nodes[:, s] for b in blocks if DIMENSIONS[b.shape] == top for s in _sides(b.shape)]
    for width in {rows.shape[1] for rows in sides}:
        rows = np.vstack([rows for rows in sides if rows.shape[1] == width])
        rows = rows[np.isin(rows, nodes).all(axis=1)]
        yield Elements(_SIDE_SHAPES[width], np.delete(rows, np.hstack(twins(rows)), axis=0), group)
