"""Whether the arrays of a mesh made in Python fit together."""

from typing import get_args

import numpy as np

from dolfinx_besov.core.errors import InputError, suggest
from dolfinx_besov.geometry.mesh import CellShape, Mesh
from dolfinx_besov.geometry.shapes import local_facets, reference_vertices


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
