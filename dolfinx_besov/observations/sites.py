"""What each row of a table reads: where, when, in which experiment, and of which quantity."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from dolfinx_besov.core.errors import InputError, suggest
from dolfinx_besov.core.maps import Array, Indices, Mask
from dolfinx_besov.geometry.locate import locate
from dolfinx_besov.geometry.measures import cell_centres, cell_volumes, map_to_physical
from dolfinx_besov.geometry.mesh import Locations, Mesh
from dolfinx_besov.geometry.topology import boundary_facets
from dolfinx_besov.observations.functionals import Probes, shape_values

UNKNOWN = -1
STATE, FLUX = "state", "flux"

type Rows = Mask | Indices | slice


@dataclass(frozen=True, eq=False)
class Places:
    """Points, or groups of the mesh.

    Attributes:
        points: The coordinates; for a group, of its centroid. NaN where there is no place.
        group: The group's name, or "".
        cells: The point's row of `Mesh.cells`, or one near the centroid. −1 where there is none.
        reference: Its coordinates in the reference cell.
    """

    points: Array
    group: np.ndarray
    cells: Indices
    reference: Array

    @classmethod
    def find(cls, mesh: Mesh, points: Array, group: np.ndarray | None = None) -> Self:
        """Each row's group, or where that is "", its point."""
        points = np.array(points, dtype=float)
        group = _filled(len(points), "") if group is None else group
        first, sensor = distinct(group, *points.T)
        points, names = points[first], group[first]
        inside = points.copy()
        for row in np.flatnonzero(names != ""):
            points[row], inside[row] = _middle(mesh, names[row])
        given = np.isfinite(inside).all(axis=1)
        cells, reference = np.full(len(first), -1), np.zeros(points.shape)
        found = locate(mesh, inside[given])
        cells[given], reference[given] = found.cells, found.reference
        return cls(points[sensor], group, cells[sensor], reference[sensor])

    @classmethod
    def located(cls, mesh: Mesh, at: Locations) -> Self:
        return cls(map_to_physical(mesh, at), _filled(len(at.cells), ""), at.cells, at.reference)

    @classmethod
    def nowhere(cls, count: int, dimension: int) -> Self:
        blank = np.broadcast_to(np.nan, (count, dimension))
        return cls(blank, _filled(count, ""), np.broadcast_to(-1, count), blank)

    def __getitem__(self, rows: Rows) -> Self:
        return type(self)(*(getattr(self, column.name)[rows] for column in fields(self)))

    def joined(self, others: Self) -> Self:
        pairs = ([getattr(each, column.name) for each in (self, others)] for column in fields(self))
        return type(self)(*map(np.concatenate, pairs))

    @property
    def locations(self) -> Locations:
        return Locations(self.cells, self.reference)

    @property
    def is_given(self) -> Mask:
        return self.cells >= 0

    @property
    def keys(self) -> Indices:
        """Equal for equal places."""
        return distinct(self.group, *self.points.T)[1]

    def on(self, mesh: Mesh) -> Self:
        """The same places in another mesh of the domain."""
        return self.find(mesh, self.points, self.group)


@dataclass(frozen=True, eq=False)
class Sites:
    """One entry per row. What a row leaves open is `UNKNOWN`, or NaN for a time.

    Attributes:
        place: Where it is read.
        datum: The place whose state is subtracted, if one is given.
        quantity: `STATE`, `FLUX`, or the name of an unknown or of a quantity of the model.
        is_unknown: Whether it measures an unknown, which takes no experiment.
        is_logarithmic: Whether that unknown is positive, so that its logarithm is read.
    """

    place: Places
    datum: Places
    quantity: np.ndarray
    experiment: Indices
    component: Indices
    time: Array
    is_unknown: Mask
    is_logarithmic: Mask

    @classmethod
    def of_state(
        cls,
        place: Places,
        experiment: Indices | int = 0,
        component: Indices | int = 0,
        time: Array | float = 0.0,
    ) -> Self:
        """Plain readings of the state."""
        count, never = len(place.cells), np.zeros(len(place.cells), dtype=bool)
        labels = np.full(count, experiment), np.full(count, component), np.full(count, time, float)
        nowhere = Places.nowhere(*place.points.shape)
        return cls(place, nowhere, _filled(count, STATE), *labels, never, never)

    def __getitem__(self, rows: Rows) -> Self:
        return type(self)(*(getattr(self, column.name)[rows] for column in fields(self)))

    def __len__(self) -> int:
        return len(self.quantity)

    @property
    def cells(self) -> Indices:
        return self.place.cells

    @property
    def locations(self) -> Locations:
        return self.place.locations

    @property
    def points(self) -> Array:
        """A coordinate for every row, for maps."""
        return self.place.points

    @property
    def complete(self) -> Mask:
        """The rows that say enough to be read."""
        takes_component = self.is_state | (self.quantity == FLUX)
        labelled = (self.experiment != UNKNOWN) & ((self.component != UNKNOWN) | ~takes_component)
        return self.is_unknown | (labelled & ~np.isnan(self.time))

    @cached_property
    def is_state(self) -> Mask:
        """The state, its means and its differences, which share their units."""
        return self.quantity == STATE

    @cached_property
    def is_point(self) -> Mask:
        """Plain values of the state at points."""
        return self.is_state & (self.place.group == "") & ~self.datum.is_given

    @cached_property
    def sensor(self) -> Indices:
        """Equal for rows with one place, datum, component and quantity, and counted from 0."""
        return distinct(self.place.keys, self.datum.keys, self.component, self.quantity)[1]

    def as_state(self) -> Self:
        """With the state read in the place of any unknown."""
        quantity, never = np.where(self.is_unknown, STATE, self.quantity), np.zeros(len(self), bool)
        return replace(self, quantity=quantity, is_unknown=never, is_logarithmic=never)

    def on(self, mesh: Mesh) -> Self:
        """The same sites in another mesh of the domain, such as a refined one."""
        return replace(self, place=self.place.on(mesh), datum=self.datum.on(mesh))

    def probes(self, mesh: Mesh, degree: int) -> Probes:
        """The rows as values at their locations."""
        weights = shape_values(mesh.shape, degree, self.place.reference)
        return Probes(self.cells, weights, self.experiment, self.component, self.time)


def distinct(*columns: np.ndarray) -> tuple[Indices, Indices]:
    """The first row with each combination of values, and each row's number among those."""
    number = np.zeros(len(columns[0]), dtype=np.int64)
    for column in columns:
        codes, values = pd.factorize(column)
        number = pd.factorize(number * (len(values) + 1) + codes + 1)[0]
    return np.flatnonzero(np.diff(np.maximum.accumulate(number), prepend=-1)), number


def _filled(count: int, label: str) -> np.ndarray:
    return np.broadcast_to(np.array(label, dtype=object), count)


def _middle(mesh: Mesh, group: str) -> tuple[Array, Array]:
    """A group's centroid, and a point of the group near that."""
    if group in mesh.groups or (group == "all" and group not in mesh.cell_groups):
        facets = mesh.groups[group] if group in mesh.groups else boundary_facets(mesh)
        corners = mesh.points[facets.reshape(len(facets), -1)]
        edges = corners[:, 1 : mesh.dimension] - corners[:, :1]
        sizes, centres = np.sqrt(np.linalg.det(edges @ edges.mT)), corners.mean(axis=1)
        members = corners[:, 0]
    elif group in mesh.cell_groups:
        cells = mesh.cell_groups[group]
        sizes, centres = cell_volumes(mesh)[cells], cell_centres(mesh)[cells]
        members = centres
    else:
        hint = suggest(group, [*mesh.groups, *mesh.cell_groups, "all"])
        raise InputError(f"The mesh has no group {group!r}. {hint}")
    if not sizes.size:
        raise InputError(f"The group {group!r} is empty.")
    centroid = sizes @ centres / sizes.sum()
    return centroid, members[np.linalg.norm(members - centroid, axis=1).argmin()]
