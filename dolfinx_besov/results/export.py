"""A result's fields for GIS and for other simulators."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from dolfinx_besov.core.errors import InputError, suggest
from dolfinx_besov.core.limits import MAX_PIXELS, require_at_most
from dolfinx_besov.core.maps import Array
from dolfinx_besov.geometry.locate import locate
from dolfinx_besov.geometry.measures import cell_centres, cell_volumes
from dolfinx_besov.geometry.mesh import Mesh
from dolfinx_besov.geometry.shapes import vertex_weights
from dolfinx_besov.io.atomic import replacing
from dolfinx_besov.io.rasters import geotiff
from dolfinx_besov.io.table_writer import write_table
from dolfinx_besov.results.paraview import oriented_cells

_VTK_NAMES = {"interval": "line", "quadrilateral": "quad", "tetrahedron": "tetra"}
_USUAL_PIXELS = 1000  # along the longer side, at most


def export_fields(
    mesh: Mesh,
    stored: xr.DataTree,
    names: Sequence[str],
    path: Path,
    cell: float | None = None,
    epsg: int | None = None,
) -> None:
    """Write a result's fields in the format that `path` ends in.

    Args:
        names: The fields, or none for all, with the coefficient's median first.
        cell: The spacing of a regular grid. Without it, only a GeoTIFF has one.
        epsg: The code of a GeoTIFF's projected coordinate system.
    """
    suffix, on_cells = path.suffix.lower(), stored.attrs["location"] == "cell"
    arrays = {str(name): array for name, array in stored.data_vars.items() if array.ndim == 1}
    for name in filter(lambda name: name not in arrays, names):
        raise InputError(f"The result has no field {name!r}. {suggest(name, arrays)}")
    fields: Mapping[str, Array] = {
        name: arrays[name].values
        if arrays[name].dims == ("site",)
        else _at_vertices(mesh, arrays[name].values)
        for name in names or ["coefficient_median", *arrays]
    }
    if suffix not in (".tif", ".tiff", ".vtu", ".csv"):
        raise InputError(f"{path} should end in .tif, .vtu or .csv.")
    if cell is not None and (suffix == ".vtu" or not 0 < cell < np.inf):
        raise InputError("The cell size should be positive, and applies to .tif and .csv files.")
    if epsg is not None and not (suffix.startswith(".tif") and 1024 <= epsg <= 32766):
        raise InputError("The EPSG code applies to a .tif file, and is from 1024 to 32766.")
    if suffix == ".vtu":
        _write_vtu(mesh, fields, on_cells, path)
    elif suffix == ".csv":
        points = cell_centres(mesh) if on_cells else mesh.points
        if cell is not None:
            points = _grid(mesh, cell).reshape(-1, mesh.dimension)
            inside, fields = _sampled(mesh, fields, on_cells, points)
            points = points[inside]
        write_table(pd.DataFrame(dict(zip(mesh.axes, points.T, strict=True)) | dict(fields)), path)
    else:
        with replacing(path) as temporary:
            temporary.write_bytes(_raster(mesh, fields, on_cells, cell, epsg))


def _at_vertices(mesh: Mesh, by_cell: Array) -> Array:
    """Another unknown may live on cells where the coefficient does not."""
    corners = mesh.cells.ravel()
    return np.bincount(corners, np.repeat(by_cell, mesh.cells.shape[1])) / np.bincount(corners)


def _write_vtu(mesh: Mesh, fields: Mapping[str, Array], on_cells: bool, path: Path) -> None:
    import meshio

    cells = [(_VTK_NAMES.get(mesh.shape, mesh.shape), oriented_cells(mesh))]
    grid = meshio.Mesh(mesh.in_space(mesh.points), cells)
    if on_cells:
        grid.cell_data = {name: [values] for name, values in fields.items()}
    else:
        grid.point_data = dict(fields)
    with replacing(path) as temporary:
        meshio.vtu.write(temporary, grid)


def _raster(
    mesh: Mesh, fields: Mapping[str, Array], on_cells: bool, cell: float | None, epsg: int | None
) -> bytes:
    if mesh.dimension != 2:
        raise InputError(f"A GeoTIFF needs a 2-D mesh. Export this {mesh.dimension}-D one as .vtu.")
    if cell is None:
        smallest = np.sqrt(cell_volumes(mesh).min() * (2 if mesh.cells.shape[1] == 3 else 1))
        cell = float(f"{max(smallest, np.ptp(mesh.points, axis=0).max() / _USUAL_PIXELS):.6g}")
    centres = _grid(mesh, cell).swapaxes(0, 1)[::-1]
    inside, values = _sampled(mesh, fields, on_cells, centres.reshape(-1, 2))
    bands = {name: np.full(centres.shape[:2], np.nan) for name in fields}
    for name, band in bands.items():
        band.flat[inside] = values[name]
    left, top = centres[0, 0] + [-cell / 2, cell / 2]
    return geotiff(bands, np.array([[cell, 0, left], [0, -cell, top]]), epsg)


def _grid(mesh: Mesh, cell: float) -> Array:
    """The centres of squares or cubes that cover the mesh, from its lowest corner."""
    nodes = mesh.points if mesh.nodes is None else mesh.nodes.reshape(-1, mesh.dimension)
    counts = np.ceil(np.ptp(nodes, axis=0) / cell - 1e-3).clip(1, MAX_PIXELS)
    require_at_most(MAX_PIXELS // 8, int(counts.prod()), "cells", f"A grid of size {cell:g}")
    return nodes.min(axis=0) + cell * (np.moveaxis(np.indices([*map(int, counts)]), 0, -1) + 0.5)


def _sampled(
    mesh: Mesh, fields: Mapping[str, Array], on_cells: bool, points: Array
) -> tuple[np.ndarray, dict[str, Array]]:
    """The rows of the points that lie in the mesh, and the fields there."""
    found = locate(mesh, points)
    cells = found.cells[inside := np.flatnonzero(found.cells >= 0)]
    if on_cells:
        return inside, {name: values[cells] for name, values in fields.items()}
    weights, corners = vertex_weights(mesh.shape, found.reference[inside]), mesh.cells[cells]
    return inside, {name: np.vecdot(weights, values[corners]) for name, values in fields.items()}
