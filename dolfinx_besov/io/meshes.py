"""From a mesh file to a `Mesh`, or to a message that says how to mesh it again."""

from collections import defaultdict
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd

from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.limits import MAX_CELLS, MAX_MESH_BYTES, require_at_most
from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.geometry.measures import cell_centres, jacobian_determinants
from dolfinx_besov.geometry.mesh import CellShape, Mesh
from dolfinx_besov.geometry.shapes import CUBES, FACET_SHAPES, SIMPLICES
from dolfinx_besov.geometry.topology import all_facets, vertex_set_keys
from dolfinx_besov.io.elements import DIMENSIONS, Elements
from dolfinx_besov.io.msh import read_msh
from dolfinx_besov.io.text import read_bytes

# Basix's vertices as positions among a file's nodes. Higher-order nodes come after them.
_VERTICES = {
    "point": [0],
    "interval": [0, 1],
    "triangle": [0, 1, 2],
    "quadrilateral": [0, 1, 3, 2],
    "tetrahedron": [0, 1, 2, 3],
    "hexahedron": [0, 1, 3, 2, 4, 5, 7, 6],
}
_MESH_AGAIN = "Mesh it again and save it whole, as with `gmsh -3 model.geo -format msh41`."


def read_mesh(path: Path | str) -> Mesh:
    """Read a gmsh, XDMF or VTU mesh, with its groups.

    Raises:
        InputError: If the file is unreadable, or its cells cannot carry a finite-element space.
    """
    path = Path(path)
    points, elements = _read_elements(path)
    shape = _cell_shape(elements, path)
    cells, cell_groups, cell_numbers = _grouped(elements, shape)
    require_at_most(MAX_CELLS, len(cells), "cells", path)

    used = np.flatnonzero(np.bincount(cells.ravel()))
    numbers = np.full(len(points), -1)
    numbers[used] = np.arange(len(used))
    facets, members, facet_numbers = _grouped(elements, FACET_SHAPES[shape])
    groups = {name: numbers[facets[rows]] for name, rows in members.items()}

    points = _flatten(points[used], DIMENSIONS[shape], path)
    mesh = Mesh(points, numbers[cells], shape, groups, cell_groups, facet_numbers, cell_numbers)
    _check_cells(mesh, path)
    _check_groups(mesh, path)
    return mesh


def _read_elements(path: Path) -> tuple[Array, list[Elements]]:
    suffix = path.suffix.lower()
    if suffix not in (".msh", ".msh2", ".msh4", ".xdmf", ".xmf", ".vtu"):
        advice = f"Mesh it with `gmsh -3 {path.name}`." if suffix == ".geo" else "Export it as one."
        raise InputError(f"{path} is not a .msh, .xdmf or .vtu file. {advice}")
    content = read_bytes(path, MAX_MESH_BYTES)
    try:
        if suffix.startswith(".msh"):
            with np.errstate(invalid="raise"):
                points, elements = read_msh(content)
        else:
            from dolfinx_besov.io.xml_meshes import read_vtu, read_xdmf

            with redirect_stdout(StringIO()), redirect_stderr(StringIO()):
                points, elements = (read_vtu if suffix == ".vtu" else read_xdmf)(path, content)
        elements = [block for block in elements if len(block.nodes)]
        if not all(0 <= block.nodes.min() <= block.nodes.max() < len(points) for block in elements):
            raise ValueError("an element has a node that the file lacks")
        if not np.isfinite(points).all():
            raise ValueError("a coordinate is not finite")
    except InputError:
        raise
    except (Exception, SystemExit) as error:  # meshio has no one way to fail
        cause = str(error)[:300].rstrip(".") or "it is damaged"
        raise InputError(f"Cannot read the mesh {path}: {cause}. {_MESH_AGAIN}") from error
    return np.asarray(points, dtype=float), elements


def _cell_shape(elements: list[Elements], path: Path) -> CellShape:
    dimension = max((DIMENSIONS[block.shape] for block in elements), default=0)
    if dimension == 0:
        raise InputError(f"{path} has no cells. {_MESH_AGAIN}")
    shapes = {block.shape for block in elements if DIMENSIONS[block.shape] == dimension}
    for shape in SIMPLICES[dimension], CUBES[dimension]:
        if shapes == {shape}:
            return shape
    raise InputError(
        f"{path} has {' and '.join(sorted(shapes))} cells, but a mesh must have only "
        f"{SIMPLICES[dimension]} cells or only {CUBES[dimension]} cells. In gmsh, remove "
        "`Recombine` and `Mesh.RecombineAll`, and mesh it again."
    )


def _grouped(
    elements: list[Elements], shape: str
) -> tuple[Indices, dict[str, Indices], dict[str, int]]:
    """One shape's elements in the file's order, each group's rows of them, and its number."""
    blocks = [block for block in elements if block.shape == shape]
    if not blocks:
        return np.empty((0, 0), dtype=np.int64), {}, {}
    listed = np.vstack([block.nodes[:, _VERTICES[shape]] for block in blocks])
    # A file may list an element once per group.
    _, first, inverse = np.unique(vertex_set_keys(listed), return_index=True, return_inverse=True)
    order = np.argsort(first)
    ends = np.cumsum([len(block.nodes) for block in blocks])
    members = defaultdict(list)
    for block, rows in zip(blocks, np.split(np.argsort(order)[inverse], ends[:-1]), strict=True):
        for name in block.groups:
            members[name].append(rows)
    groups = {name: pd.unique(np.concatenate(parts)) for name, parts in members.items()}
    return listed[first[order]], groups, {k: v for b in blocks for k, v in b.groups.items()}


def _flatten(points: Array, dimension: int, path: Path) -> Array:
    """The points without the constant coordinates that pad a flat mesh."""
    spans = np.ptp(points, axis=0)
    if len(spans) >= dimension and (spans[dimension:] <= 1e-9 * spans.max()).all():
        return np.ascontiguousarray(points[:, :dimension])
    found, place, whole = (
        ("lines", "along the x axis", "Surface")
        if dimension == 1
        else ("surfaces", "in a plane of constant z", "Volume")
    )
    raise InputError(
        f"{path} has only {found}, and they do not lie {place}. If they are the domain, draw it "
        f"{place}. If they are its boundary, add a `Physical {whole}`, since gmsh saves only "
        f"what is in a group, and mesh it again with `gmsh -{dimension + 1}`."
    )


def _check_cells(mesh: Mesh, path: Path) -> None:
    determinants = jacobian_determinants(mesh)
    corners = mesh.points[mesh.cells.T]
    sizes = np.ptp(corners, axis=0).max(axis=1)
    oriented = determinants * np.sign(determinants[0])
    bad = np.flatnonzero(oriented.min(axis=0) <= 1e-13 * sizes**mesh.dimension)
    if bad.size:
        centre = ", ".join(f"{value:.10g}" for value in cell_centres(mesh)[bad[0]])
        raise InputError(
            f"{path} has {bad.size:,} flat or folded cell(s), the first at ({centre}). Remove "
            "duplicate points and crossing lines there (`Coherence;` in gmsh), and mesh it again."
        )


def _check_groups(mesh: Mesh, path: Path) -> None:
    for name, facets in mesh.groups.items():
        touching = np.isin(mesh.cells, facets, kind="table").sum(axis=1) >= facets.shape[1]
        # Nodes that no cell uses are numbered −1.
        keys = vertex_set_keys(
            1 + np.vstack([facets, all_facets(mesh.cells[touching], mesh.shape)])
        )
        if not np.isin(keys[: len(facets)], keys[len(facets) :]).all():
            raise InputError(
                f"{path}: the group {name!r} does not follow the sides of the cells. In gmsh, "
                "embed it (`Curve{…} In Surface{…};` or `Surface{…} In Volume{…};`), check that "
                "the cells beside it are in a physical group, and mesh it again."
            )
