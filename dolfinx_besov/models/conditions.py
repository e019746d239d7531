"""Sources, wells and boundary conditions as vectors and matrices."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from dolfinx_besov.core.agreement import shared_errors
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Array, Indices, Mask
from dolfinx_besov.models.physics import Experiment, Formula, Wells
from dolfinx_besov.models.quadrature import evaluate, load_vector, mass_matrix
from dolfinx_besov.models.space import Space
from dolfinx_besov.observations.functionals import shape_values


class Conditions:
    """The terms of the discrete equation that do not depend on the coefficient. Collective.

    Experiment e solves F(u; f) + transfer · u = loads[:, e], with u = values[:, e] where `fixed`.
    Where groups with a value meet, the later one holds, and "all" counts as the first.

    Attributes:
        fixed: Which local degrees of freedom have a prescribed value.
        values: Those values and zero elsewhere, a local vector for each experiment.
        loads: This rank's share of sources, wells and fluxes, a local vector for each experiment.
        transfer: This rank's share of the matrix of transfer conditions.
    """

    def __init__(self, space: Space, experiments: Sequence[Experiment]) -> None:
        self._space = space
        boundaries = experiments[0].boundaries
        names = sorted(boundaries, key=lambda name: name != "all")
        self._facets = {name: space.domain.facets(name) for name in names}
        if "all" in names:
            for name in names[1:]:
                self._facets["all"] = np.setdiff1d(self._facets["all"], self._facets[name])
        self._fixed_nodes = {
            name: self._nodes_on(self._facets[name])
            for name in names
            if boundaries[name].value is not None and boundaries[name].transfer is None
        }
        self.fixed: Mask = np.zeros(space.local_size, dtype=bool)
        for nodes in self._fixed_nodes.values():
            self.fixed[space.dofs(nodes)] = True

        with shared_errors(space.comm):
            self.values = np.column_stack([self._values(each) for each in experiments])
            self.loads = np.column_stack([self._load(each) for each in experiments])
            self.transfer = sparse.csr_array((space.local_size, space.local_size))
            for name, facets in self._facets.items():
                if transfer := boundaries[name].transfer:
                    self.transfer += mass_matrix(space, transfer, f"transfer on {name!r}", facets)

    def _nodes_on(self, facets: Indices) -> Indices:
        """The local nodes on some facets, those of other ranks' facets included."""
        space = self._space
        closures = space.scalar_element.entity_closure_dofs[-2]
        touched = np.zeros(space.local_size)
        for cells, closure in zip(space.domain.owned_sides(facets), closures, strict=True):
            touched[space.dofs(space.cell_nodes[cells][:, closure])] = 1
        return np.flatnonzero(space.spread(space.collect(touched))[:: space.components])

    def _values(self, experiment: Experiment) -> Array:
        space = self._space
        values = np.zeros(space.local_size)
        for name, nodes in self._fixed_nodes.items():
            if value := experiment.boundaries[name].value:
                values[space.dofs(nodes)] = evaluate(
                    value, space.node_points[nodes], space.components, f"value on {name!r}"
                )
        return values

    def _load(self, experiment: Experiment) -> Array:
        space = self._space
        load = load_vector(space, experiment.source, "source")
        for name, facets in self._facets.items():
            boundary = experiment.boundaries[name]
            if boundary.flux:
                load += load_vector(space, boundary.flux, f"flux on {name!r}", facets)
            if boundary.transfer and boundary.value:
                load += self._inflow(boundary.transfer, boundary.value, name)
        if experiment.wells:
            load += self._injection(experiment.wells)
        return load

    def _inflow(self, transfer: Formula, value: Formula, name: str) -> Array:
        components = self._space.components

        def product(points: Array) -> Array:
            outside = evaluate(value, points, components, f"value on {name!r}")
            return outside * evaluate(transfer, points, components, f"transfer on {name!r}")

        return load_vector(self._space, product, f"inflow on {name!r}", self._facets[name])

    def _injection(self, wells: Wells) -> Array:
        space, places = self._space, wells.locations
        component = np.broadcast_to(wells.component, places.cells.shape)
        if (places.cells < 0).any():
            raise InputError("A well lies outside the mesh.")
        if ((component < 0) | (component >= space.components)).any():
            raise InputError(f"A well's component is not between 0 and {space.components - 1}.")
        weights = shape_values(space.domain.arrays.shape, space.degree, places.reference)
        return space.cell_rows(places.cells, weights, component).T @ wells.rates
