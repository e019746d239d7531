"""The [known] maps, read from their files."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from dolfinx_besov.app.settings.known import KnownSettings
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.geometry.contacts import place
from dolfinx_besov.geometry.known_maps import CellMap, KnownMap, PointMap, RasterMap
from dolfinx_besov.geometry.measures import cell_centres
from dolfinx_besov.geometry.mesh import Mesh
from dolfinx_besov.io.rasters import is_raster, read_raster
from dolfinx_besov.io.tables import read_table


def read_known(settings: Mapping[str, KnownSettings], mesh: Mesh) -> dict[str, KnownMap]:
    return {name: _read(name, given, mesh) for name, given in settings.items()}


def _read(name: str, given: KnownSettings, mesh: Mesh) -> KnownMap:
    if given.groups is not None:
        return _by_groups(f"known.{name}", given.groups, mesh)
    if isinstance(given.file, Path) and is_raster(given.file):
        source = f"known.{name} ({given.file.name})"
        return _cropped(RasterMap(mesh, source, *read_raster(given.file), given.linear))
    if given.linear:
        raise InputError(f"known.{name}: linear applies to a raster, not to a table of points.")
    return _by_points(name, given, mesh)


def _cropped(raster: RasterMap) -> RasterMap:
    """Only the part around the mesh is kept, and stored with the result."""
    mesh, size = raster.mesh, np.array(raster.values.T.shape)
    pixels = raster.pixels(
        mesh.points if mesh.nodes is None else mesh.nodes.reshape(-1, mesh.dimension)
    )
    margin = 2 + 0.01 * np.ptp(pixels, axis=0)
    first, last = (
        end.clip(0, size).astype(int)
        for end in (pixels.min(axis=0) - margin, pixels.max(axis=0) + margin)
    )
    if (first >= last).any():
        corner = raster.transform[:, 2]
        raise _elsewhere(raster.source, corner, mesh)
    transform = np.column_stack([raster.transform[:, :2], raster.transform @ [*first, 1]])
    values = raster.values[first[1] : last[1], first[0] : last[0]].copy()
    return replace(raster, values=values, transform=transform)


def _by_points(name: str, given: KnownSettings, mesh: Mesh) -> PointMap:
    """A table may lack the last axis in 3-D or in a section, like a map of a layer's top."""
    axes = list(mesh.axes)
    needed = axes[:-1] if axes[-1] == "z" and len(axes) > 1 else axes
    chosen = {"value": given.column or name}
    table = read_table(
        given.file, [*axes, "value"], (), [*needed, "value"], chosen=chosen, expected=axes
    )
    if given.column and given.column.lower() not in " ".join(table.used).lower():
        raise table.lacks([given.column])
    columns = np.flatnonzero([axis in table for axis in axes])
    points = np.column_stack([table[axes[column]] for column in columns])
    table.require(np.isfinite(points).all(axis=1), "a coordinate is missing.")
    table.require(
        ~np.isin(table["value"], (-999, -9999, -99999)),
        "the value is a mark for no data. Remove the row.",
    )
    own = mesh.points[:, columns]
    gaps = np.maximum(points.min(axis=0) - own.max(axis=0), own.min(axis=0) - points.max(axis=0))
    if gaps.max() > np.ptp(mesh.points, axis=0).max():
        raise _elsewhere(f"known.{name} ({table.source})", points[0], mesh)
    return PointMap(mesh, f"known.{name}", table["value"], points, columns)


def _elsewhere(source: str, point: np.ndarray, mesh: Mesh) -> InputError:
    return InputError(
        f"{source} lies at {place(point)}, outside the mesh, which is at {place(mesh.points[0])}. "
        "Give both the same coordinate system."
    )


def _by_groups(source: str, groups: Mapping[str, float], mesh: Mesh) -> CellMap:
    values = np.full(len(mesh.cells), np.nan)
    for key, value in groups.items():
        rows = mesh.cell_groups[mesh.cell_group_name(key)]
        if (~np.isnan(values[rows]) & (values[rows] != value)).any():
            raise InputError(f"{source}: {key!r} shares cells with a group of another value.")
        values[rows] = value
    if (empty := np.flatnonzero(np.isnan(values))).size:
        homes = [name for name, rows in mesh.cell_groups.items() if empty[0] in rows]
        where = (
            f"the group {homes[0]!r}"
            if homes
            else f"the cell at {place(cell_centres(mesh)[empty[0]])}, which is in no group"
        )
        raise InputError(f"{source} has no value for {where}.")
    return CellMap(mesh, source, values)
