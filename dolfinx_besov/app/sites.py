"""Where, when and in which experiment each row of a table is read."""

from dataclasses import dataclass, fields

import numpy as np

from dolfinx_besov.app.inputs import Inputs
from dolfinx_besov.app.tables import axes, column, coordinates
from dolfinx_besov.core.errors import InputError, suggest
from dolfinx_besov.core.maps import Array, Indices, Mask
from dolfinx_besov.geometry.locate import locate
from dolfinx_besov.geometry.mesh import Locations, Mesh
from dolfinx_besov.io.tables import Table
from dolfinx_besov.observations.functionals import Probes, shape_values

UNKNOWN = -1


@dataclass(frozen=True, eq=False)
class Sites:
    """One entry per row. What a row leaves open is `UNKNOWN`, or NaN for a time."""

    cells: Indices
    reference: Array
    experiment: Indices
    component: Indices
    time: Array

    def __getitem__(self, rows: Mask | Indices | slice) -> "Sites":
        return Sites(*(getattr(self, column.name)[rows] for column in fields(self)))

    @property
    def locations(self) -> Locations:
        return Locations(self.cells, self.reference)

    @property
    def complete(self) -> Mask:
        """The rows that say enough for the state to be read."""
        return (self.experiment != UNKNOWN) & (self.component != UNKNOWN) & ~np.isnan(self.time)

    def probes(self, mesh: Mesh, degree: int) -> Probes:
        weights = shape_values(mesh.shape, degree, self.reference)
        return Probes(self.cells, weights, self.experiment, self.component, self.time)

    def field_probes(self, mesh: Mesh, degree: int) -> Probes:
        zero = np.zeros_like(self.cells)
        weights = shape_values(mesh.shape, degree, self.reference)
        return Probes(self.cells, weights, zero, zero, np.zeros(zero.size))


def locate_rows(table: Table, mesh: Mesh) -> Locations:
    points = coordinates(table, mesh)
    locations = locate(mesh, points)
    if (outside := locations.cells < 0).any():
        spans = zip(axes(mesh), mesh.points.min(axis=0), mesh.points.max(axis=0), strict=True)
        extent = ", ".join(f"{axis} from {low:.10g} to {high:.10g}" for axis, low, high in spans)
        point = ", ".join(f"{value:.10g}" for value in points[outside][0])
        table.require(~outside, f"the point ({point}) is outside the mesh, which has {extent}.")
    return locations


def components(table: Table, count: int) -> Indices:
    given = column(table, "component", np.nan if count > 1 else 0)
    valid = np.isnan(given) | np.isin(given, np.arange(count))
    table.require(valid, f"component should be a whole number from 0 to {count - 1}.")
    return np.nan_to_num(given, nan=UNKNOWN).astype(np.int64)


def find_sites(table: Table, inputs: Inputs, experiments: list[str]) -> Sites:
    """The rows' sites, given the model's experiments. A lone unnamed one serves every label."""
    pde, locations = inputs.settings.pde, locate_rows(table, inputs.mesh)
    experiment = np.zeros(len(table), dtype=np.int64)
    if experiments != [""]:
        index = {"": 0 if len(experiments) == 1 else UNKNOWN}
        index |= {name: number for number, name in enumerate(experiments)}
        labels = column(table, "experiment", "")
        if stray := next((label for label in dict.fromkeys(labels) if label not in index), None):
            raise InputError(
                f"{table.where(int(np.argmax(labels == stray)))}: no well and no entry of "
                f"pde.experiments has the experiment {stray!r}. {suggest(stray, experiments)}"
            )
        experiment = np.array([index[label] for label in labels], dtype=np.int64)
    time = column(table, "t", (pde.time or np.nan) if pde.kind == "subdiffusion" else 0)
    table.require(~(time < 0), "t is negative.")
    return Sites(
        locations.cells, locations.reference, experiment, components(table, pde.components), time
    )


def require_complete(table: Table, sites: Sites, exempt: Mask) -> None:
    table.require(
        exempt | (sites.experiment != UNKNOWN), "experiment is missing, and there are several."
    )
    table.require(exempt | (sites.component != UNKNOWN), "component is missing.")
    table.require(exempt | ~np.isnan(sites.time), "t is missing, and so is pde.time.")


def reads_coefficient(table: Table) -> Mask:
    """The rows with `quantity = coefficient`, as opposed to those that read the state."""
    labels = column(table, "quantity", "")
    spellings = {label: label.lower() for label in set(labels)}
    known = [label for label, word in spellings.items() if word in ("", "state", "coefficient")]
    if len(known) < len(spellings):
        table.require(np.isin(labels, known), "quantity should be 'state' or 'coefficient'.")
    return np.isin(labels, [label for label in known if spellings[label] == "coefficient"])
