"""The columns that tables of sites, wells, readings and points may have."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from dolfinx_besov.app.coordinate_checks import refuse_degrees, refuse_missing_axis
from dolfinx_besov.app.unit_system import in_common_units
from dolfinx_besov.core.errors import suggest
from dolfinx_besov.core.maps import Array, Mask
from dolfinx_besov.geometry.mesh import Mesh
from dolfinx_besov.io.tables import Table, read_table

if TYPE_CHECKING:
    from dolfinx_besov.app.inputs import Inputs


def axes(mesh: Mesh) -> list[str]:
    return list(mesh.axes)


def read_sites(source: Any, inputs: Inputs) -> Table:
    """Named points, which other tables may give in place of coordinates."""
    table = _read(source, inputs, [], ["name"], ["name"])
    table.require(~table.frame.duplicated("name").to_numpy(), "an earlier site has this name.")
    return table


def read_wells(source: Any, inputs: Inputs) -> Table:
    """Every row has a rate, and either coordinates or a `group`."""
    pde = inputs.settings.pde
    required = ["rate", *["component"] * (pde.components > 1)]
    return _read(
        source,
        inputs,
        [*required, "start", "stop"] if pde.is_transient else required,
        ["experiment", "name", "group"],
        required,
    )


def read_points(
    source: Any,
    inputs: Inputs,
    numbers: Sequence[str] = (),
    required: Sequence[str] = (),
    labels: Sequence[str] = (),
) -> Table:
    """Places and quantities to read. A column that cannot apply to the equation is not input.

    The result has every coordinate's column. A row's are NaN if it has a `group`, and may be so
    if its `quantity` is neither the state nor the coefficient.
    """
    pde = inputs.settings.pde
    applying = ["t"] * pde.is_transient + ["component"] * (pde.components > 1)
    labels = ["experiment", "name", "quantity", "group", "reference", *labels]
    sites = inputs.sites["name"] if inputs.sites else ()
    return _read(
        source, inputs, [*applying, *numbers], labels, required, sparse=["value"], sites=sites
    )


def column(table: Table, name: str, default: float | str) -> np.ndarray:
    """A column with `default` in its empty cells, or throughout if the table lacks it."""
    if isinstance(default, str):
        return table[name] if name in table else np.full(len(table), default, dtype=object)
    if name not in table:
        return np.full(len(table), float(default))
    return np.where(np.isnan(table[name]), default, table[name])


def coordinates(table: Table, mesh: Mesh) -> Array:
    return np.column_stack([column(table, axis, np.nan) for axis in axes(mesh)])


def is_among(labels: np.ndarray, *words: str) -> Mask:
    """Which labels are one of some lower-case words, in any letter case."""
    codes, spellings = pd.factorize(labels)
    return np.array([label.lower() in words for label in spellings], dtype=bool)[codes]


def _read(
    source: Any,
    inputs: Inputs,
    numbers: Sequence[str],
    labels: Sequence[str],
    required: Sequence[str],
    **options: Any,
) -> Table:
    mesh, settings = inputs.mesh, inputs.settings
    expected = [
        *axes(mesh),
        *["name"] * bool(inputs.sites),
        *["t"] * (settings.pde.storage is not None),
    ]
    options |= {"expected": expected, "chosen": settings.data.columns or {}}
    table = read_table(source, [*axes(mesh), *numbers], labels, required, **options)
    refuse_missing_axis(table, mesh, axes(mesh))
    return _placed(in_common_units(table, inputs), inputs)


def _placed(table: Table, inputs: Inputs) -> Table:
    """The table with each row at its own coordinates, on its group, or else at its named site."""
    mesh, sites = inputs.mesh, inputs.sites
    points, group = coordinates(table, mesh), column(table, "group", "")
    quantity, name = column(table, "quantity", ""), column(table, "name", "")
    # A gauge's coordinates only say where to draw it.
    points[is_among(quantity, "flux") & (group != "")] = np.nan
    is_bare = np.isnan(points).all(axis=1)
    table.require(
        is_bare | ~pd.Series(group).isin(mesh.groups).to_numpy(),
        "the row has both coordinates and a group of the mesh. Leave one of them empty.",
    )
    needs_point = (group == "") & is_among(quantity, "", "state", "coefficient") | ~is_bare
    if sites is not None:
        site = pd.Index(sites["name"]).get_indexer(pd.Index(name))
        named = is_bare & (group == "") & (site >= 0)
        points[named] = coordinates(sites, mesh)[site[named]]
        if (stray := needs_point & is_bare & (name != "") & (site < 0)).any():
            hint = suggest(name[stray][0], sites["name"][:30])
            table.require(~stray, f"data.sites has no such name. {hint}")
    refuse_degrees(table, mesh, axes(mesh), points[needs_point])
    for axis, missing in zip(axes(mesh), np.isnan(points).T & needs_point, strict=True):
        if missing.all() and axis not in table:
            raise table.lacks([axis for axis in axes(mesh) if axis not in table])
        table.require(~missing, f"{axis} is missing. Fill it in, or remove the row.")
    table = table.with_columns(dict(zip(axes(mesh), points.T, strict=True)))
    # Beside coordinates, a group is the user's own label, as in PEST's tables.
    return table.with_columns({"group": np.where(is_bare, group, "")}, echo=False)
