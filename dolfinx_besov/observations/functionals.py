"""Readings as weighted sums of one cell's degrees of freedom, the same on every rank."""

from dataclasses import dataclass

import basix
import numpy as np

from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.geometry.mesh import CellShape, Locations


@dataclass(frozen=True, eq=False)
class Probes:
    """Reading i is Σⱼ weights[i, j] · (degree of freedom j of the state in cell i).

    Attributes:
        cells: Each reading's row of `Mesh.cells`.
        weights: (readings, scalar degrees of freedom per cell). A point value has `shape_values`.
        experiment: The index of the experiment whose state is read.
        component: The component of the state that is read.
        time: When it is read. Steady models ignore it.
    """

    cells: Indices
    weights: Array
    experiment: Indices
    component: Indices
    time: Array

    def __len__(self) -> int:
        return len(self.cells)


def lagrange(shape: CellShape, degree: int) -> basix.finite_element.FiniteElement:
    """The scalar element of states and fields. Degree 0 is constant in each cell."""
    return basix.create_element(
        basix.ElementFamily.P,
        basix.CellType[shape],
        degree,
        basix.LagrangeVariant.gll_warped,
        discontinuous=degree == 0,
    )


def shape_values(shape: CellShape, degree: int, reference: Array) -> Array:
    """The shape functions at points of the reference cell, (points, degrees of freedom)."""
    return lagrange(shape, degree).tabulate(0, reference.copy(order="C"))[0, :, :, 0]


def point_probes(
    shape: CellShape,
    degree: int,
    places: Locations,
    experiment: Indices | int = 0,
    component: Indices | int = 0,
    time: Array | float = 0.0,
) -> Probes:
    """Probes that read the value at located points."""
    count = len(places.cells)
    return Probes(
        places.cells,
        shape_values(shape, degree, places.reference),
        np.full(count, experiment),
        np.full(count, component),
        np.full(count, time, dtype=float),
    )
