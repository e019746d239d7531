"""What the report cannot work out by itself: the fitted state, its flows, and the units."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from dolfinx_besov.app.case import Case
from dolfinx_besov.app.unit_system import stated_system
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.geometry.mesh import Locations, Mesh
from dolfinx_besov.geometry.shapes import reference_vertices
from dolfinx_besov.geometry.topology import boundary_facets
from dolfinx_besov.inference.pipeline import Outcome
from dolfinx_besov.observations.sites import FLUX, Places, Sites

_MOST_EXPERIMENTS = 6


@dataclass(frozen=True, eq=False)
class Overview:
    """At the best fit under the weightiest prior. Its methods are collective."""

    case: Case
    outcome: Outcome

    def groups(self) -> dict[str, xr.Dataset]:
        """A scalar state at the vertices, in one experiment."""
        if not self._times:
            return {}
        mesh, (number, time) = self.case.inputs.mesh, next(iter(self._times.items()))
        cells, corners = np.divmod(np.unique(mesh.cells, return_index=True)[1], mesh.cells.shape[1])
        places = Places.located(mesh, Locations(cells, reference_vertices(mesh.shape)[corners]))
        values = self.case.forward.readings(Sites.of_state(places, number, 0, time))(self._theta)
        attributes = {"experiment": list(self.case.forward.experiments)[number], "t": time}
        return {"state": xr.Dataset({"value": ("vertex", values)}, attrs=attributes)}

    def balance(self) -> dict[str, dict[str, Any]]:
        """By experiment, what flows in through each condition, the wells and the interior."""
        mesh, experiments = self.case.inputs.mesh, list(self.case.forward.experiments.values())
        # What enters a floating group is a well's rate.
        groups = [name for name, each in experiments[0].boundaries.items() if not each.floating]
        result = {}
        with suppress(InputError):
            for number, row in zip(self._times, self._fluxes(groups), strict=False):
                inflows, time = dict(zip(groups, row.tolist(), strict=True)), self._times[number]
                if "all" in inflows:
                    inflows["all"] -= sum(inflows[g] for g in groups if _is_outer(mesh, g))
                rate = 0.0
                if wells := experiments[number].wells:
                    start, stop = wells.period or (-np.inf, np.inf)
                    rate = float(np.sum(wells.rates * ((start < time) & (time <= stop))))
                result[experiments[number].name] = {
                    "t": time if self.case.forward.is_transient else None,
                    "boundaries": inflows,
                    "wells": rate,
                    "interior": -rate - sum(inflows.values()),
                }
        return result

    def _fluxes(self, groups: list[str]) -> Array:
        """A row for each experiment. An equation whose fluxes cannot be read raises InputError."""
        if not (groups and self._times):
            return np.empty(0)
        mesh, names = self.case.inputs.mesh, np.array(groups * len(self._times), dtype=object)
        places = Places.find(mesh, np.full((names.size, mesh.dimension), np.nan), names)
        numbers, times = (np.repeat(v, len(groups)) for v in zip(*self._times.items(), strict=True))
        sites = Sites.of_state(places, numbers, 0, times)
        sites = replace(sites, quantity=np.full(names.size, FLUX, dtype=object))
        return self.case.forward.readings(sites)(self._theta).reshape(-1, len(groups))

    @cached_property
    def _theta(self) -> Array:
        anchor = max(self.outcome.members, key=lambda member: member.weight).anchor
        return anchor.inversion.theta(anchor.prior)(anchor.fit.mean)

    @cached_property
    def _times(self) -> dict[int, float]:
        """The experiments to show, first any without wells, each at its last pumped reading."""
        sites, forward = self.case.observations.sites, self.case.forward
        if forward.is_regression or self.case.inputs.settings.pde.components > 1:
            return {}
        experiments, times = list(forward.experiments.values()), {}
        read = np.unique(sites.experiment[~sites.is_unknown]).tolist()
        for number in sorted(read, key=lambda n: bool(experiments[n].wells))[:_MOST_EXPERIMENTS]:
            own, wells = sites.time[sites.experiment == number], experiments[number].wells
            pumped = own[own < wells.period[1].max()] if wells and wells.period else own
            times[number] = float(np.nanmax(pumped if pumped.size else own))
        return times


def stated_units(case: Case) -> dict[str, str]:
    """Those of the axes, `t`, `value` and `rate`, as far as the tables or the settings say."""
    inputs, table = case.inputs, case.observations.table
    system = stated_system(table, inputs)
    units = {
        **dict.fromkeys(inputs.mesh.axes, system.get("length")),
        "t": system.get("time"),
        "value": table.units.get("value"),
        "rate": inputs.wells.units.get("rate") if inputs.wells else None,
    }
    return {name: unit for name, unit in units.items() if unit}


def _is_outer(mesh: Mesh, group: str) -> bool:
    """Whether a named group is a part of "all"."""

    def facets(rows: Indices) -> set[frozenset[int]]:
        return set(map(frozenset, rows.reshape(len(rows), -1).tolist()))

    return group != "all" and facets(mesh.groups[group]) <= facets(boundary_facets(mesh))
