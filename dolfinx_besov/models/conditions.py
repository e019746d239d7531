"""Sources, wells and boundary conditions as vectors and matrices."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product

import numpy as np

from dolfinx_besov.core.agreement import everywhere, shared_errors
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Indices, Mask
from dolfinx_besov.models.bilinear import merged
from dolfinx_besov.models.forcing import Forcing, Nodes, Schedule
from dolfinx_besov.models.operators import Term
from dolfinx_besov.models.parameters import Integrand, Parameters
from dolfinx_besov.models.physics import Experiment, Formula, Wells, part_of
from dolfinx_besov.models.quadrature import Load, Region, load, mass
from dolfinx_besov.models.sensors import place_matrix
from dolfinx_besov.models.space import Space


def floating_groups(experiments: Sequence[Experiment]) -> list[str]:
    return [name for name, boundary in experiments[0].boundaries.items() if boundary.floating]


class Conditions:
    """The parts of the discrete equation that the residual leaves out. Collective.

    Experiment e solves F(u) + Σ transfers(u) = loads(e), with u = values(e) where `fixed`.
    Where groups with a value meet, the later one holds, and "all" counts as the first.

    Attributes:
        facets: Those on which each group's condition holds.
        levels: The degree of freedom of each floating group's level.
        fixed: Which local degrees of freedom have a prescribed value.
        follows: For each of them, the level that it equals, or else itself.
        values: Shares of the prescribed values, which are zero elsewhere.
        loads: Shares of the sources, wells and fluxes.
        transfers: The terms of the transfer conditions.
    """

    def __init__(
        self, space: Space, parameters: Parameters, experiments: Sequence[Experiment]
    ) -> None:
        self.space, self._parameters, self._experiments = space, parameters, experiments
        self._boundaries = experiments[0].boundaries
        names = sorted(self._boundaries, key=lambda name: name != "all")
        self.facets = {name: space.domain.facets(name) for name in names}
        if "all" in names:
            for name in names[1:]:
                self.facets["all"] = np.setdiff1d(self.facets["all"], self.facets[name])
        floating = floating_groups(experiments)
        self.levels = dict(zip(floating, range(space.element_size, space.local_size), strict=True))

        self.fixed: Mask = np.zeros(space.local_size, dtype=bool)
        self.follows: Indices = np.arange(space.local_size)
        self.values = Forcing(space, len(experiments))
        for name, component in product(reversed(names), range(space.components)):
            if self.is_held(name, component) and name not in floating:
                self._prescribe(name, component)
        for name in floating:
            if self.is_held(name, 0):
                self._tie(name)

        self.loads = Forcing(space, len(experiments))
        with shared_errors(space.comm):
            self.transfers = self.add_exchange(self.loads, self.facets)
            for component in range(space.components):
                sources = [part_of(e.source, component, space.components) for e in experiments]
                build = partial(self._load, component, Region.whole(space.domain), "source")
                self.loads.add([each and (each,) for each in sources], build)
        self._add_wells([each.wells for each in experiments])

    def is_held(self, name: str, component: int) -> bool:
        """Whether a group's condition is on the state itself, so that the flux is a reaction."""
        has_value = self._boundaries[name].floating or self._formulas(name, "value", component)[0]
        return bool(has_value) and not self._formulas(name, "transfer", component)[0]

    def add_exchange(self, loads: Forcing, facets: Mapping[str, Indices]) -> list[Term]:
        """Add the loads of groups' fluxes and transfers on some facets, and give their terms."""
        terms = []
        for name, component in product(facets, range(self.space.components)):
            region = Region.of_facets(self.space.domain, facets[name])
            fluxes = [each and (each,) for each in self._formulas(name, "flux", component)]
            loads.add(fluxes, partial(self._load, component, region, f"flux on {name!r}"))
            if transfer := self._formulas(name, "transfer", component)[0]:
                integrand = Integrand(self._parameters, [transfer], f"transfer on {name!r}")
                terms.append(mass(self.space, component, region, integrand, self.levels.get(name)))
                inflows = [f and (f, transfer) for f in self._formulas(name, "value", component)]
                loads.add(inflows, partial(self._load, component, region, f"value on {name!r}"))
        return merged(terms)

    def _formulas(self, name: str, key: str, component: int) -> list[Formula | None]:
        """Each experiment's formula for one key of a group's condition."""
        given = [getattr(each.boundaries[name], key) for each in self._experiments]
        return [part_of(each, component, self.space.components) for each in given]

    def _load(self, component: int, region: Region, name: str, factors: Sequence[Formula]) -> Load:
        return load(self.space, component, region, Integrand(self._parameters, factors, name))

    def _nodes(self, name: str, component: int) -> Nodes:
        return Nodes(self.space, component, Region.of_facets(self.space.domain, self.facets[name]))

    def _prescribe(self, name: str, component: int) -> None:
        nodes, title = self._nodes(name, component), f"value on {name!r}"
        nodes.mask &= ~self.fixed
        self.fixed |= nodes.mask
        with shared_errors(self.space.comm):
            self.values.add(
                self._formulas(name, "value", component),
                lambda value: nodes.interpolate(Integrand(self._parameters, [value], title)),
            )

    def _tie(self, name: str) -> None:
        mask = self._nodes(name, 0).mask
        taken = self.fixed | (self.follows >= self.space.element_size)
        if not everywhere(self.space.comm, not taken[mask].any()):
            raise InputError(
                f"The floating group {name!r} touches a group that has a value or floats too, "
                "which would short-circuit them. Leave a gap, or give it a transfer."
            )
        self.follows[mask] = self.levels[name]

    def _add_wells(self, wells: Sequence[Wells | None]) -> None:
        means: dict[tuple[str, int], object] = {}

        def inject(own: Wells) -> Load:
            component = np.broadcast_to(own.component, own.rates.shape)
            matrix = place_matrix(self.space, own.places, component, self.levels, means).T.tocsr()
            if own.period is None:
                return Load(matrix @ own.rates)
            return Load(matrix=matrix, samples=Schedule(own.rates, *own.period))

        self.loads.add(wells, inject)
