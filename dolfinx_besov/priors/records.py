"""Priors as far as a stored result needs them: their maps from coordinates to θ."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from dolfinx_besov.core.maps import Array
from dolfinx_besov.geometry.mesh import Mesh
from dolfinx_besov.priors.besov import Besov
from dolfinx_besov.priors.constants import Constant, Zones
from dolfinx_besov.priors.edges import Edges
from dolfinx_besov.priors.lattice import Lattice
from dolfinx_besov.priors.matern import Matern
from dolfinx_besov.priors.prior import Hyper, Prior
from dolfinx_besov.wavelets.basis import Basis

type Record = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Tabulated(Prior):
    """Stands in for a prior that has no record. Its coordinates are θ at the field's nodes."""

    nodes: Array
    name = "tabulated"

    def weights(self, hyper: Hyper) -> Array:
        return np.ones(len(self.nodes))

    def field(self, points: Array) -> sparse.csr_array:
        return sparse.eye_array(len(self.nodes), format="csr")[KDTree(self.nodes).query(points)[1]]

    def record(self) -> Record:
        return {"kind": self.name, "nodes": self.nodes.tolist()}


_READERS: dict[str, Callable[[Record, Mesh], Prior]] = {
    Besov.name: lambda record, _: Besov(Basis.restore(record["basis"])),
    Matern.name: lambda record, _: Matern(Lattice.restore(record["lattice"])),
    Edges.name: lambda record, _: Edges(Lattice.restore(record["lattice"])),
    Constant.name: lambda *_: Constant(),
    Zones.name: lambda _, mesh: Zones(mesh),
    Tabulated.name: lambda record, _: Tabulated(np.array(record["nodes"])),
}


def restore(record: Record, mesh: Mesh) -> Prior:
    return _READERS[record["kind"]](record, mesh)
