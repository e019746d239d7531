"""The field file for ParaView."""

from pathlib import Path

import numpy as np
import xarray as xr

from dolfinx_besov.io.stored_mesh import stored_mesh

# XDMF's names and vertex orders.
_XDMF_CELLS = {
    "interval": ("line", [0, 1]),
    "triangle": ("triangle", [0, 1, 2]),
    "quadrilateral": ("quad", [0, 1, 3, 2]),
    "tetrahedron": ("tetra", [0, 1, 2, 3]),
    "hexahedron": ("hexahedron", [0, 1, 3, 2, 4, 5, 7, 6]),
}


def write_fields(tree: xr.DataTree, folder: Path) -> None:
    """`fields.xdmf`, with its arrays in `fields.h5`."""
    import meshio

    mesh, field = stored_mesh(tree), tree["field"]
    name, order = _XDMF_CELLS[mesh.shape]
    points = np.pad(mesh.points, ((0, 0), (0, int(mesh.dimension == 1))))
    arrays = {str(key): array.values for key, array in field.data_vars.items() if array.ndim == 1}
    output = meshio.Mesh(points, [(name, mesh.cells[:, order])])
    if field.attrs["location"] == "cell":
        output.cell_data = {key: [values] for key, values in arrays.items()}
    else:
        output.point_data = arrays
    # HDF5 crashes on a full disk, so an ordinary write first proves that there is room.
    room = sum(array.nbytes for array in (points, mesh.cells, *arrays.values())) + 2**16
    (folder / "fields.h5").write_bytes(bytes(room))
    writer = meshio.xdmf.main.XdmfWriter(
        folder / "fields.xdmf", output, compression=None, compression_opts=None
    )
    writer.h5_file.close()
