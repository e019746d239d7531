"""A mesh as a group of a stored result."""

import json

import numpy as np
import xarray as xr

from dolfinx_besov.geometry.mesh import Mesh


def mesh_dataset(mesh: Mesh) -> xr.Dataset:
    facets = list(mesh.groups.values()) or [np.empty((0, 1), dtype=np.int64)]
    variables = {
        "points": (("vertex", "axis"), mesh.points),
        "cells": (("cell", "corner"), mesh.cells.astype(np.int32)),
        "facets": (("facet", "facet_corner"), np.vstack(facets).astype(np.int32)),
        "facet_group": ("facet", np.repeat(np.arange(len(facets)), list(map(len, facets)))),
    }
    return xr.Dataset(variables, attrs={"shape": mesh.shape, "groups": json.dumps([*mesh.groups])})


def stored_mesh(tree: xr.DataTree) -> Mesh:
    node = tree["mesh"]
    facets, owner = node["facets"].values.astype(np.int64), node["facet_group"].values
    groups = {name: facets[owner == i] for i, name in enumerate(json.loads(node.attrs["groups"]))}
    return Mesh(
        node["points"].values, node["cells"].values.astype(np.int64), node.attrs["shape"], groups
    )
