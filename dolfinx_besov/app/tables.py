"""The columns that tables of readings and of points may have."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dolfinx_besov.app.inputs import Inputs, axes
from dolfinx_besov.core.maps import Array
from dolfinx_besov.geometry.mesh import Mesh
from dolfinx_besov.io.tables import Table, read_table


def read_points(
    source: Any, inputs: Inputs, numbers: Sequence[str] = (), required: Sequence[str] = ()
) -> Table:
    """A table of sites. A column that cannot apply to the equation is never taken as input."""
    pde, coordinates = inputs.settings.pde, axes(inputs.mesh)
    applying = ["t"] * (pde.kind == "subdiffusion") + ["component"] * (pde.components > 1)
    labels = ["experiment", "name", "quantity"]
    return read_table(
        source, [*coordinates, *applying, *numbers], labels, [*coordinates, *required]
    )


def column(table: Table, name: str, default: float | str) -> np.ndarray:
    """A column with `default` in its empty cells, or throughout if the table lacks it."""
    if isinstance(default, str):
        return table[name] if name in table else np.full(len(table), default, dtype=object)
    if name not in table:
        return np.full(len(table), float(default))
    return np.where(np.isnan(table[name]), default, table[name])


def coordinates(table: Table, mesh: Mesh) -> Array:
    return np.column_stack([table[axis] for axis in axes(mesh)])
