"""What is read at one instant, from the state and its rate of change."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.models.derived import Flux, Functionals, derived_readings
from dolfinx_besov.models.parameters import Values
from dolfinx_besov.models.sensors import linear_sensors
from dolfinx_besov.models.system import System
from dolfinx_besov.models.transient.timeline import Timeline
from dolfinx_besov.observations.functionals import Probes
from dolfinx_besov.observations.sites import Sites


@dataclass(frozen=True, eq=False)
class Slopes:
    """The gauges' derivatives. Those by the rate and the unknowns are `None` if they vanish."""

    by_state: sparse.csr_array
    by_rate: sparse.csr_array | None = None
    by_unknowns: sparse.csr_array | None = None

    @cached_property
    def transposed(self) -> sparse.csr_array:
        """`by_state` as the loads of adjoint states."""
        return self.by_state.T.tocsr()


@dataclass(frozen=True, eq=False)
class Gauges:
    """The few numbers of which all rows are combinations. Results are this rank's shares.

    Attributes:
        mix: From the gauges to the rows.
        basis: The first gauges, which are linear in the state and depend on nothing else.
        derived: The functionals that give the others.
        numbers: Their places among the gauges of all rows.
    """

    system: System
    mix: sparse.csr_array
    basis: sparse.csr_array
    derived: list[Functionals]
    numbers: Indices

    @classmethod
    def of(cls, system: System, rows: Sites | Probes) -> Self:
        """Collective."""
        sensors = linear_sensors(system.space, rows, system.conditions.levels)
        readings = derived_readings(system, rows) if isinstance(rows, Sites) else []
        derived = list(dict.fromkeys(each.functionals for each in readings))
        mixes = [sensors.mix]
        for functionals in derived:
            own = [(r.rows, r.picks) for r in readings if r.functionals is functionals]
            places = np.hstack([np.array(each) for each in own])
            shape = len(rows), places[1].max() + 1
            mixes.append(sparse.csr_array((np.ones(places.shape[1]), tuple(places)), shape))
        mix = sparse.hstack(mixes, format="csr")
        return cls(system, mix, sensors.basis, derived, np.arange(mix.shape[1]))

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Indices) -> Self:
        """Those that some rows need."""
        mix, plain = self.mix[rows], self.basis.shape[0]
        needed = np.flatnonzero(np.bincount(mix.indices, minlength=plain)[:plain])
        numbers = np.append(needed, np.arange(plain, len(self)))
        return type(self)(self.system, mix[:, numbers], self.basis[needed], self.derived, numbers)

    @property
    def are_linear(self) -> bool:
        """Whether they are affine in the state and its rate, given that the equation is."""
        return all(isinstance(each, Flux) for each in self.derived)

    def values(self, state: Array, rate: Array, at: Values, experiment: int) -> Array:
        parts = [self.basis @ state]
        for each in self.derived:
            parts.append(each.values(state, at, experiment))
            if isinstance(each, Flux):
                parts[-1] = parts[-1] + each.weights @ (self.system.capacity(at) @ rate)
        return np.concatenate(parts)

    def slopes(self, state: Array, rate: Array, at: Values, experiment: int) -> Slopes:
        if not self.derived:
            return self._plain
        blank = sparse.csr_array((self.basis.shape[0], len(at.vector)))
        parts = [(self.basis, sparse.csr_array(self.basis.shape), blank)]
        for each in self.derived:
            by_state, by_unknowns = each.slopes(state, at, experiment)
            by_rate = sparse.csr_array(by_state.shape)
            if isinstance(each, Flux):
                # What the cells along a held boundary store comes in through it.
                by_rate = sparse.csr_array(each.weights[None] @ self.system.capacity(at))
                pair = rate[:, None], at, each.weights[:, None]
                stored = np.sum([term.gradient(*pair) for term in self.system.storage], axis=0)
                by_unknowns = by_unknowns + sparse.csr_array(stored[None])
            parts.append((by_state, by_rate, by_unknowns))
        return Slopes(*(sparse.vstack(each, format="csr") for each in zip(*parts, strict=True)))

    @cached_property
    def _plain(self) -> Slopes:
        return Slopes(self.basis)


@dataclass(frozen=True, eq=False)
class Record:
    """One experiment's rows, with their gauges and times."""

    experiment: int
    rows: Indices
    gauges: Gauges
    timeline: Timeline
