"""Known maps as groups of a stored result."""

from collections.abc import Mapping
from dataclasses import fields
from hashlib import sha256
from typing import get_args

import numpy as np
import xarray as xr

from dolfinx_besov.geometry.known_maps import KnownMap
from dolfinx_besov.geometry.mesh import Mesh

_KINDS = {kind.__name__: kind for kind in get_args(KnownMap.__value__)}


def map_groups(known: Mapping[str, KnownMap]) -> dict[str, xr.Dataset]:
    """By their paths in the result."""
    return {
        f"known/{name}": xr.Dataset(
            {
                key: ([f"{key}_{axis}" for axis in range(array.ndim)], array)
                for key, array in _arrays(each).items()
            },
            attrs={"kind": type(each).__name__, "source": each.source},
        )
        for name, each in known.items()
    }


def stored_maps(tree: xr.DataTree, mesh: Mesh) -> dict[str, KnownMap]:
    return {
        name: _KINDS[node.attrs["kind"]](
            mesh, node.attrs["source"], **{key: each.values for key, each in node.data_vars.items()}
        )
        for name, node in (tree["known"].children if "known" in tree.children else {}).items()
    }


def map_digests(known: Mapping[str, KnownMap]) -> dict[str, str]:
    """They change with the maps' values, and not with their files' names."""
    return {
        name: sha256(b"".join(array.tobytes() for array in _arrays(each).values())).hexdigest()
        for name, each in known.items()
    }


def _arrays(known: KnownMap) -> dict[str, np.ndarray]:
    keys = [field.name for field in fields(known) if field.name not in ("mesh", "source")]
    return {key: np.asarray(getattr(known, key)) for key in keys}
