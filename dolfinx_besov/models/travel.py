"""Travel times in a steady flow."""

from collections.abc import Sequence

import numpy as np

from dolfinx_besov.core.errors import InputError, SolverError
from dolfinx_besov.core.maps import Array
from dolfinx_besov.geometry.contacts import place
from dolfinx_besov.geometry.measures import cell_centres
from dolfinx_besov.geometry.mesh import Locations
from dolfinx_besov.geometry.tracking import travel_times
from dolfinx_besov.models.flows import Flows
from dolfinx_besov.models.physics import Formula
from dolfinx_besov.models.steady import SteadyModel


class TravelTimes:
    """From the unknowns' owned values to particles' times in one experiment. All is collective.

    Args:
        starts: The particles.
        porosities: Each one's. Those with the same formula are tracked together.
    """

    def __init__(
        self, model: SteadyModel, experiment: int, starts: Locations, porosities: Sequence[Formula]
    ) -> None:
        self._model, self._experiment, self._starts = model, np.array([experiment]), starts
        self._flows, self._mesh = Flows(model.system, experiment), model.system.space.domain.arrays
        self._kinds = [
            (
                np.array([each is porosity for each in porosities]),
                self._flows.integrals.in_cells(porosity, name="porosity"),
            )
            for porosity in dict.fromkeys(porosities)
        ]
        for _, pores in self._kinds:
            empty = self._flows.integrals(pores, model.system.parameters.typical) <= 0
            if empty.any():
                where = place(cell_centres(self._mesh)[empty][0])
                raise InputError(f"The porosity is not positive at {where}.")

    def __call__(self, unknowns: Array) -> Array:
        at = self._model.system.parameters.at(unknowns)
        flow = self._flows(self._model.solve(at, self._experiment)[0][:, 0], at)
        times = np.empty(len(self._starts.cells))
        for rows, moments in self._kinds:
            if not ((pores := self._flows.integrals(moments, at)) > 0).all():
                raise SolverError("The porosity is not positive.")
            starts = Locations(self._starts.cells[rows], self._starts.reference[rows])
            times[rows] = travel_times(
                self._mesh, starts, flow.outflows, pores, flow.exits, flow.wells
            )
        return times
