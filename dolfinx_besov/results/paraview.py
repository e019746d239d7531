"""The field file for ParaView."""

from io import BytesIO
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np
import xarray as xr

from dolfinx_besov.core.maps import Indices
from dolfinx_besov.geometry.measures import jacobian_determinants
from dolfinx_besov.geometry.mesh import Mesh
from dolfinx_besov.geometry.shapes import is_simplex
from dolfinx_besov.io.mesh_formats.cells_and_groups import VERTICES
from dolfinx_besov.io.stored_mesh import stored_mesh


def oriented_cells(mesh: Mesh) -> Indices:
    """The cells in VTK's order of vertices, with positive volumes, or else its integrals cancel."""
    corners = np.arange(mesh.cells.shape[1])
    mirror = [1, 0, *corners[2:]] if is_simplex(mesh.shape) else corners ^ 1
    negative = jacobian_determinants(mesh)[0] < 0
    return np.where(negative[:, None], mesh.cells[:, mirror], mesh.cells)[:, VERTICES[mesh.shape]]


def write_fields(tree: xr.DataTree, folder: Path) -> None:
    """`fields.xdmf`, with its arrays in `fields.h5`."""
    import h5py

    mesh, field = stored_mesh(tree), tree["field"]
    points = mesh.in_space(mesh.points)
    axes = "XYZ" if points[:, 2].any() else "XY"
    root = Element("Xdmf", Version="3.0")
    grid = SubElement(SubElement(root, "Domain"), "Grid", Name="Grid")
    geometry = SubElement(grid, "Geometry", GeometryType=axes)
    topology = SubElement(
        grid,
        "Topology",
        TopologyType="Polyline" if mesh.dimension == 1 else mesh.shape.capitalize(),
        NumberOfElements=str(len(mesh.cells)),
        NodesPerElement=str(mesh.cells.shape[1]),
    )
    arrays = {geometry: points[:, : len(axes)], topology: oriented_cells(mesh)}
    centre = "Cell" if field.attrs["location"] == "cell" else "Node"
    for name, array in field.data_vars.items():
        if array.ndim == 1:
            keys = {"Name": str(name), "AttributeType": "Scalar", "Center": centre}
            arrays[SubElement(grid, "Attribute", keys)] = array.values
    # On a disk, HDF5 needs file locks, and crashes when there is no room.
    with h5py.File(image := BytesIO(), "w") as file:
        for number, (owner, values) in enumerate(arrays.items()):
            file[f"data{number}"] = values
            SubElement(
                owner,
                "DataItem",
                DataType="Float" if values.dtype.kind == "f" else "Int",
                Dimensions=" ".join(map(str, values.shape)),
                Format="HDF",
                Precision=str(values.itemsize),
            ).text = f"fields.h5:/data{number}"
    (folder / "fields.h5").write_bytes(image.getbuffer())
    indent(root)
    ElementTree(root).write(folder / "fields.xdmf", "utf-8")
