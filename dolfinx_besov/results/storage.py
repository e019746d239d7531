"""Reading and writing `posterior.nc`."""

from pathlib import Path

import xarray as xr

from dolfinx_besov.core.errors import InputError

FORMAT_VERSION = 1
POSTERIOR_FILE = "posterior.nc"


def read_tree(folder: Path) -> xr.DataTree:
    path = folder / POSTERIOR_FILE
    if not path.is_file():
        raise InputError(f"{folder} holds no finished run: it has no {POSTERIOR_FILE}.")
    try:
        tree = xr.load_datatree(path, engine="h5netcdf")
        version = int(tree.attrs["format_version"])
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"{path} is damaged, or is not a result of dolfinx-besov.") from error
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has the newer format {version}. Upgrade dolfinx-besov to read it."
        )
    return tree


def write_tree(tree: xr.DataTree, folder: Path) -> None:
    # HDF5 does not survive a failed write, as on a full disk, so it writes to memory.
    (folder / POSTERIOR_FILE).write_bytes(tree.to_netcdf(engine="h5netcdf"))
