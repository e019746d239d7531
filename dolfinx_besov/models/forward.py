"""The forward model: from θ on the mesh to predicted readings."""

from collections.abc import Mapping

import numpy as np

from dolfinx_besov.core.agreement import shared_errors, total
from dolfinx_besov.core.errors import SolverError
from dolfinx_besov.core.maps import Array, Chain, Indices, Linearization, LinearMap, Map, Stack
from dolfinx_besov.core.ranks import Team
from dolfinx_besov.geometry.mesh import Mesh
from dolfinx_besov.models.domain import Domain
from dolfinx_besov.models.field import FieldSpace
from dolfinx_besov.models.model import Model
from dolfinx_besov.models.parameters import Parameters
from dolfinx_besov.models.physics import Experiment
from dolfinx_besov.models.sensors import FieldSensors, place_matrix
from dolfinx_besov.models.solvers import require_real_scalars
from dolfinx_besov.observations.functionals import Probes
from dolfinx_besov.observations.sites import Places, Sites
from dolfinx_besov.priors.links import Coefficient, Joined
from dolfinx_besov.priors.unknown import Unknown


def discretize(unknowns: Mapping[str, Unknown], mesh: Mesh, team: Team) -> Parameters:
    """The unknowns on this solve group's share of the mesh, at their backgrounds. Collective."""
    require_real_scalars()
    domain, elements = Domain(mesh, team.group), [each.element for each in unknowns.values()]
    shared = {element: FieldSpace(domain, element) for element in dict.fromkeys(elements)}
    spaces = {name: shared[each.element] for name, each in unknowns.items()}
    with shared_errors(team.group):
        backgrounds = [each.background(spaces[name].points) for name, each in unknowns.items()]
    return Parameters(spaces, np.concatenate(backgrounds))


class Forward:
    """A model with its unknowns' links. Making its maps and using them is collective.

    Its input θ joins, in the order of `unknowns`, the owned values of each one's space.

    Attributes:
        spaces: Each unknown's space.
        size: The length of θ on this rank.
        parts: Each unknown's part of θ.
        values: The map from θ to the unknowns' values, in the same order.
        mesh: The whole mesh.
    """

    def __init__(
        self,
        unknowns: Mapping[str, Unknown],
        parameters: Parameters,
        model: Model,
        experiments: Mapping[str, Experiment],
        team: Team,
    ) -> None:
        self.unknowns, self.experiments = dict(unknowns), dict(experiments)
        self.parameters, self.model, self.team = parameters, model, team
        self.spaces, self.mesh = parameters.spaces, parameters.domain.arrays
        self.size, self.parts = parameters.size, parameters.owned
        self.degree, self.state_size = model.degree, model.state_size
        self.is_regression, self.is_transient = model.is_regression, model.is_transient
        self.counts, self.has_free_level = model.counts, model.has_free_level
        links = Joined([(each.link, self.parts[name]) for name, each in unknowns.items()])
        backgrounds = [self._background(name)[: each.size] for name, each in self.spaces.items()]
        self.values = Coefficient(links, np.concatenate(backgrounds))

    def readings(self, sites: Sites) -> Map:
        """From θ to a replicated value for each row: the logarithm where `is_logarithmic`."""
        rows, maps = [np.flatnonzero(~sites.is_unknown)], []
        if not sites.is_unknown.any():
            return self.state(sites)
        maps.append(self.state(sites[rows[0]]))
        for name in self.unknowns:
            if (own := np.flatnonzero(sites.is_unknown & (sites.quantity == name))).size:
                rows.append(own)
                maps.append(self._measurements(name, sites.place[own]))
        return Chain(Stack(*maps), _Reordering(np.concatenate(rows)))

    def probes(self, sites: Sites) -> Probes:
        """Point values of the state as weights, which may be scaled or combined within a cell."""
        if not (sites.is_point | sites.is_unknown).all():
            raise ValueError("Only point values are probes. Other sites need `readings`.")
        return sites.probes(self.mesh, self.degree)

    def state(self, rows: Probes | Sites) -> Map:
        """From θ to readings that take a solve."""
        readings = self.model.observe(rows)
        return readings if self.is_regression else Chain(self.values, readings)

    def _measurements(self, name: str, places: Places) -> Map:
        """An unknown at points. Over a group it is that of the mean θ and the mean background."""
        link, comm = self.unknowns[name].link, self.parameters.comm
        matrix = place_matrix(self.spaces[name], places, np.zeros(len(places.cells), dtype=int))
        theta, background = FieldSensors(self.parameters, name, matrix), self._background(name)
        if not link.is_positive:
            return Chain(theta, Coefficient(link, total(comm, matrix @ background)))
        background = np.exp(total(comm, matrix @ np.log(background)))
        return Chain(theta, Coefficient(link, background), _Logarithm())

    def _background(self, name: str) -> Array:
        return self.parameters.typical.vector[self.parameters.local[name]]


class _Reordering(LinearMap):
    def __init__(self, destinations: Indices) -> None:
        self._destinations, self._origins = destinations, np.argsort(destinations)

    def apply(self, block: Array) -> Array:
        return block[self._origins]

    def transpose(self, block: Array) -> Array:
        return block[self._destinations]


class _Logarithm(Map):
    def linearize(self, x: Array) -> Linearization:
        if not np.all((x > 0) & np.isfinite(x)):
            raise SolverError("The coefficient has overflowed or vanished.")
        return Linearization(np.log(x), lambda b: b / x[:, None], lambda b: b / x[:, None])
