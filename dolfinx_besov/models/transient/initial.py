"""The state at time 0, with its derivative by the unknowns."""

from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
from scipy import sparse

from dolfinx_besov.core.agreement import everywhere, total
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Array, BlockProduct, Indices
from dolfinx_besov.models.factorizations import Factorization
from dolfinx_besov.models.forcing import interpolant
from dolfinx_besov.models.free_levels import NEGLIGIBLE, free_levels
from dolfinx_besov.models.parameters import Values
from dolfinx_besov.models.physics import Data
from dolfinx_besov.models.posedness import check_well_posed
from dolfinx_besov.models.sensors import place_matrix
from dolfinx_besov.models.steady import SteadyModel
from dolfinx_besov.models.system import System
from dolfinx_besov.models.transient.linearized import Linearized
from dolfinx_besov.observations.sites import Places

type Initial = Data | Literal["steady"]


@dataclass(frozen=True, eq=False)
class Start:
    """One experiment's local state. Its products are collective.

    Attributes:
        push: From local changes of the unknowns to those of the state.
        pull: Its transpose, from shares to shares.
    """

    state: Array
    push: BlockProduct
    pull: BlockProduct


class GivenStart:
    """A formula, except where conditions hold the state. Building it is collective."""

    def __init__(self, system: System, initial: Data) -> None:
        space, conditions, self._system = system.space, system.conditions, system
        self._given = interpolant(space, system.parameters, initial, "initial value")
        self.has_unknowns = self._given.has_unknowns or conditions.values.has_unknowns
        # A floating group, and its level, start from the formula's mean there.
        names, levels = np.array(list(conditions.levels), object), list(conditions.levels.values())
        self._members = sparse.csr_array(
            conditions.follows[:, None] == np.array(levels), dtype=float
        )
        self._means = sparse.csr_array((0, space.local_size))
        if levels:
            points = np.full((len(names), space.domain.arrays.dimension), np.nan)
            places = Places.find(space.domain.arrays, points, names)
            self._means = place_matrix(space, places, np.zeros(len(names), dtype=int))
        self._own = (~conditions.fixed & (conditions.follows < space.element_size))[:, None]

    def __call__(self, at: Values, experiments: Indices) -> list[Start]:
        return [self._start(at, experiment) for experiment in experiments]

    def is_at_rest(self, experiment: int) -> bool:
        """Whether it is steady under the data of time 0, whatever the unknowns are. Collective."""
        system, typical = self._system, self._system.parameters.typical.vector
        if self.has_unknowns or system.loads.has_unknowns or not system.weak.is_homogeneous:
            return False
        generic = (typical + (typical == 0)) * (2 + np.cos(np.arange(len(typical))))
        state = self._start(at := Values(generic), experiment).state[:, None]
        left = system.space.summed(system.imbalance(state, at, np.array([experiment])))
        sizes = system.space.summed(abs(system.matrix(state[:, 0], at)) @ np.abs(state))
        is_balanced = np.abs(left) <= NEGLIGIBLE * sizes
        return everywhere(system.space.comm, is_balanced[~system.conditions.fixed].all())

    def _start(self, at: Values, experiment: int) -> Start:
        space, values = self._system.space, self._system.conditions.values

        def join(given: Array, prescribed: Array) -> Array:
            given = space.summed(given)
            means = self._members @ total(space.comm, self._means @ given)
            return self._own * given + means + space.summed(prescribed)

        def push(block: Array) -> Array:
            return join(self._given.slopes(at, 0) @ block, values.slopes(at, experiment) @ block)

        def pull(shares: Array) -> Array:
            means = self._means.T @ total(space.comm, self._members.T @ shares)
            given = self._given.slopes(at, 0).T @ space.summed(self._own * shares + means)
            return given + values.slopes(at, experiment).T @ space.summed(shares)

        state = join(self._given(at, np.zeros(1, dtype=int)), values(at, np.array([experiment])))
        return Start(state[:, 0], push, pull)


class SteadyStart:
    """The steady state under the data of time 0, before the wells start. Collective."""

    has_unknowns = True

    def __init__(self, system: System) -> None:
        self._system, self._model, at = system, SteadyModel(system), system.parameters.typical
        state = system.start(at, system.experiments[:1])[:, 0]
        matrices = [each.matrix(state, at) for each in system.terms]
        if system.is_linear and not system.free and free_levels(system.conditions, matrices):
            raise InputError(
                'initial = "steady" needs a boundary that fixes the level: a value, or a value '
                "with a transfer. Or give the initial state itself."
            )
        check_well_posed(system)

    def __call__(self, at: Values, experiments: Indices) -> list[Start]:
        states, inverses = self._model.solve(at, experiments)
        solved = zip(experiments, np.ascontiguousarray(states.T), inverses, strict=True)
        return [self._start(at, *each) for each in solved]

    def is_at_rest(self, experiment: int) -> bool:
        return True

    def _start(self, at: Values, experiment: int, state: Array, inverse: Factorization) -> Start:
        linearized = cache(lambda: Linearized(self._system, at, experiment, state, inverse))
        return Start(
            state, lambda block: linearized().push(block), lambda s: linearized().pull(s)[0]
        )
