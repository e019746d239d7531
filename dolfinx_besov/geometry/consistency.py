"""Whether a mesh's arrays fit together, and its cells can carry a finite-element space."""

from typing import get_args

import numpy as np

from dolfinx_besov.core.errors import InputError, suggest
from dolfinx_besov.geometry.contacts import place, require_no_overlap
from dolfinx_besov.geometry.measures import cell_centres, jacobian_determinants
from dolfinx_besov.geometry.mesh import CellShape, Mesh
from dolfinx_besov.geometry.shapes import local_facets, reference_vertices
from dolfinx_besov.geometry.topology import all_facets, vertex_set_keys


def require_consistent(mesh: Mesh) -> None:
    if mesh.shape not in (shapes := get_args(CellShape.__value__)):
        raise InputError(
            f"The mesh's shape {mesh.shape!r} is unknown. {suggest(mesh.shape, shapes)}"
        )
    corners, dimension = reference_vertices(mesh.shape).shape
    _require_array("points", mesh.points, np.floating, dimension)
    facets = {f"group {name!r}": rows for name, rows in mesh.groups.items()}
    for name, rows in {"cells": mesh.cells, **facets}.items():
        width = corners if name == "cells" else local_facets(mesh.shape).shape[1]
        _require_array(name, rows, np.integer, width)
        if np.any((rows < 0) | (rows >= len(mesh.points))):
            raise InputError(f"The mesh's {name} should number its points from 0.")
    for name, rows in mesh.cell_groups.items():
        _require_array(f"group of cells {name!r}", rows, np.integer)
        if np.any((rows < 0) | (rows >= len(mesh.cells))):
            raise InputError(f"The mesh's group of cells {name!r} should number them from 0.")
    require_no_flat_cells(mesh, "The mesh")
    require_no_overlap(mesh, "The mesh")


def require_no_flat_cells(mesh: Mesh, owner: object) -> None:
    determinants = jacobian_determinants(mesh)
    sizes = np.ptp(mesh.points[mesh.cells.T], axis=0).max(axis=1)
    oriented = determinants * np.sign(determinants[0])
    bad = np.flatnonzero(oriented.min(axis=0) <= 1e-13 * sizes**mesh.dimension)
    if bad.size:
        advice = (
            "Remove duplicate points and crossing lines there (`Coherence;` in gmsh)"
            if mesh.degree == 1
            else "Use smaller cells there, or `Mesh.HighOrderOptimize = 1;` in gmsh"
        )
        raise InputError(
            f"{owner} has {bad.size:,} flat or folded cell(s), the first at "
            f"{place(cell_centres(mesh)[bad[0]])}. {advice}, and mesh it again."
        )


def require_groups_on_facets(mesh: Mesh, owner: object) -> None:
    for name, facets in mesh.groups.items():
        touching = np.isin(mesh.cells, facets, kind="table").sum(axis=1) >= facets.shape[1]
        # Nodes that no cell uses are numbered −1.
        keys = vertex_set_keys(
            1 + np.vstack([facets, all_facets(mesh.cells[touching], mesh.shape)])
        )
        if not np.isin(keys[: len(facets)], keys[len(facets) :]).all():
            raise InputError(
                f"{owner}: the group {name!r} does not follow the sides of the cells. In gmsh, "
                "embed it (`Curve{…} In Surface{…};` or `Surface{…} In Volume{…};`), check that "
                "the cells beside it are in a physical group, and mesh it again."
            )


def _require_array(name: str, array: object, kind: type, *width: int) -> None:
    if not (
        isinstance(array, np.ndarray)
        and np.issubdtype(array.dtype, kind)
        and array.shape[1:] == width
    ):
        raise InputError(
            f"The mesh's {name} should be a NumPy array of {kind.__name__} type "
            f"with {f'{width[0]} column(s)' if width else 'one axis'}."
        )
