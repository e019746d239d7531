"""Priors for θ that is one number, or one number in each zone."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from dolfinx_besov.core.maps import Array, LinearMap
from dolfinx_besov.geometry.locate import locate
from dolfinx_besov.geometry.mesh import Mesh
from dolfinx_besov.priors.law import Law
from dolfinx_besov.priors.prior import Hyper, Prior


@dataclass(frozen=True, eq=False)
class Constant(Prior):
    """One normal number, added everywhere."""

    sd: float = 1.0
    centre: float = 0.0
    name = "uniform"

    def weights(self, hyper: Hyper) -> Array:
        return np.array([self.sd])

    def law(self, hyper: Hyper) -> Law:
        return replace(super().law(hyper), centre=np.array([self.centre]))

    def field(self, points: Array) -> LinearMap:
        return _Everywhere(len(points))

    def record(self) -> dict[str, Any]:
        return {"kind": self.name}


@dataclass(frozen=True, eq=False)
class Zones(Prior):
    """A normal number for each of the mesh's groups of cells. Where groups overlap, they add."""

    mesh: Mesh
    sd: float = 1.0
    name = "zones"

    def weights(self, hyper: Hyper) -> Array:
        return np.full(len(self.mesh.cell_groups), self.sd)

    def field(self, points: Array) -> sparse.csr_array:
        groups = list(self.mesh.cell_groups.values())
        cells, zones = np.concatenate(groups), np.repeat(range(len(groups)), list(map(len, groups)))
        members = sparse.csr_array(
            (np.ones(cells.size), (cells, zones)), (len(self.mesh.cells), len(groups))
        )
        return members[locate(self.mesh, points).cells]

    def record(self) -> dict[str, Any]:
        return {"kind": self.name}


@dataclass(frozen=True)
class _Everywhere(LinearMap):
    count: int

    def apply(self, block: Array) -> Array:
        return np.broadcast_to(block, (self.count, block.shape[1]))

    def transpose(self, block: Array) -> Array:
        return np.ones((1, self.count)) @ block

    def variance(self, variances: Array) -> Array:
        return np.full(self.count, variances[0])
