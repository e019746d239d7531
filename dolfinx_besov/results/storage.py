"""Reading and writing `posterior.nc`."""

import re
import struct
from io import BytesIO
from pathlib import Path
from zlib import crc32

import h5py
import numpy as np
import xarray as xr

from dolfinx_besov.core.errors import InputError
from dolfinx_besov.results.format_1 import upgraded

FORMAT_VERSION = 2
POSTERIOR_FILE = "posterior.nc"


def read_tree(folder: Path) -> xr.DataTree:
    """In the current format, whichever it was stored in."""
    path = folder / POSTERIOR_FILE
    if not path.is_file():
        raise InputError(f"{folder} holds no finished run: it has no {POSTERIOR_FILE}.")
    try:
        tree = _parsed(path.read_bytes())
        if (version := int(tree.attrs["format_version"])) == 1:
            return upgraded(tree)
        if version == FORMAT_VERSION and tree.attrs["checksum"] != _checksum(tree):
            raise ValueError("its checksum is wrong")
    except MemoryError:
        raise
    except Exception as error:  # HDF5 has no one way to fail
        raise InputError(f"{path} is damaged, or is not a result of dolfinx-besov.") from error
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has the newer format {version}. Upgrade dolfinx-besov to read it."
        )
    return tree


def write_tree(tree: xr.DataTree, folder: Path) -> None:
    tree.attrs |= {"format_version": FORMAT_VERSION, "checksum": _checksum(tree)}
    # HDF5 does not survive a failed write, as on a full disk, so it writes to memory.
    (folder / POSTERIOR_FILE).write_bytes(tree.to_netcdf(engine="h5netcdf"))


def _parsed(content: bytes) -> xr.DataTree:
    """HDF5 keeps texts in heaps with no checksum, and loops forever on one with a zeroed block."""
    for heap in re.finditer(rb"GCOL\x01\0\0\0(.{8})", content, re.DOTALL):
        place, end = heap.end(), heap.start() + int.from_bytes(heap[1], "little")
        while place + 16 <= end:
            number, size = struct.unpack_from("<H6xQ", content, place)
            if not number and place + size == end:
                break
            if not number or bytes(16) in content[place + 16 : place + 16 + size]:
                raise ValueError("a heap has a hole")
            place += 16 + size + -size % 8
    # A broken root would make h5netcdf print a traceback of its own.
    with h5py.File(BytesIO(content)) as file:
        dict(file.attrs)
    # From memory, since HDF5 cannot open a file where there are no locks.
    return xr.load_datatree(content, engine="h5netcdf")


def _checksum(tree: xr.DataTree) -> str:
    """Of all the arrays and texts. HDF5 itself reads a zeroed block as zeros."""
    total = 0
    for _, node in sorted(tree.subtree_with_keys, key=lambda pair: pair[0]):
        texts = [
            v for key, v in sorted(node.attrs.items()) if isinstance(v, str) and key != "checksum"
        ]
        for _, variable in sorted(node.to_dataset(inherit=False).variables.items()):
            if variable.dtype.kind in "biuf":
                total = crc32(np.nan_to_num(variable.values, nan=1).tobytes(), total)
            else:
                texts += list(map(str, variable.values.flat))
        total = crc32("".join(texts).encode(), total)
    return f"{total:08x}"
