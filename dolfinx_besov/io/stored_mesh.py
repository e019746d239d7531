"""A mesh as a group of a stored result."""

import json

import numpy as np
import xarray as xr

from dolfinx_besov.core.maps import Indices
from dolfinx_besov.geometry.mesh import Mesh


def mesh_dataset(mesh: Mesh) -> xr.Dataset:
    facets, facet_group = _stacked(mesh.groups, (0, 1))
    members, member_group = _stacked(mesh.cell_groups, (0,))
    variables = {
        "points": (("vertex", "axis"), mesh.points),
        "cells": (("cell", "corner"), mesh.cells.astype(np.int32)),
        "facets": (("facet", "facet_corner"), facets),
        "facet_group": ("facet", facet_group),
        "members": ("member", members),
        "member_group": ("member", member_group),
    }
    if mesh.nodes is not None:
        variables["nodes"] = (("cell", "cell_node", "axis"), mesh.nodes)
    labels = {
        "groups": [*mesh.groups],
        "cell_groups": [*mesh.cell_groups],
        "numbers": mesh.numbers,
        "cell_numbers": mesh.cell_numbers,
        "plane": mesh.plane,
    }
    attrs = {key: json.dumps(value, default=int) for key, value in labels.items()}
    return xr.Dataset(variables, attrs={"shape": mesh.shape, **attrs})


def stored_mesh(tree: xr.DataTree) -> Mesh:
    """The mesh of a result. Format 1 has only the points, the cells and the groups of facets."""
    node = tree["mesh"]

    def labels(key: str) -> dict:
        return json.loads(node.attrs.get(key, "{}"))

    def groups(key: str, rows: str) -> dict[str, Indices]:
        return {
            name: node[f"{rows}s"].values[node[f"{rows}_group"].values == i].astype(np.int64)
            for i, name in enumerate(labels(key))
        }

    return Mesh(
        node["points"].values,
        node["cells"].values.astype(np.int64),
        node.attrs["shape"],
        groups("groups", "facet"),
        groups("cell_groups", "member"),
        labels("numbers"),
        labels("cell_numbers"),
        labels("plane"),
        node["nodes"].values if "nodes" in node else None,
    )


def _stacked(groups: dict[str, Indices], empty: tuple[int, ...]) -> tuple[Indices, Indices]:
    """All groups' rows, and the group of each."""
    parts = list(groups.values()) or [np.empty(empty, dtype=np.int64)]
    owners = np.repeat(np.arange(len(parts)), list(map(len, parts)))
    return np.concatenate(parts).astype(np.int32), owners
