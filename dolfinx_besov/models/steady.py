"""Steady equations R(u) = 0, with their exact discrete tangent and adjoint."""

import numpy as np
from scipy import sparse

from dolfinx_besov.core.agreement import require_finite, total
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Array, Indices, Linearization, Map
from dolfinx_besov.core.sparse_kernels import multiply
from dolfinx_besov.models.combinations import spanning_columns
from dolfinx_besov.models.derived import Derived, derived_readings
from dolfinx_besov.models.factorizations import Factorization
from dolfinx_besov.models.multigrid import Multigrid
from dolfinx_besov.models.newton import newton
from dolfinx_besov.models.parameters import Values
from dolfinx_besov.models.sensors import Sensors, linear_sensors
from dolfinx_besov.models.steady_jacobian import Jacobian, Share, Solution
from dolfinx_besov.models.system import System
from dolfinx_besov.observations.functionals import Probes
from dolfinx_besov.observations.sites import Sites


class SteadyModel:
    """Any UFL residual: linear or not, symmetric or not, with a scalar or a vector state.

    If it is linear, one factorisation serves every experiment, the adjoint and all products, and
    experiments that are linear combinations of others are not solved.
    """

    is_regression = is_transient = False

    def __init__(self, system: System) -> None:
        self.system = system
        self.degree, self.state_size = system.space.degree, system.space.global_size
        self.counts, self.has_free_level = system.factorizer.counts, system.free is not None
        self._multigrid = Multigrid(system)

    def observe(self, rows: Sites | Probes) -> Map:
        return _Readings(self, rows)

    def states(self, unknowns: Array, experiments: Indices) -> Array:
        """Some experiments' local states, as a block, for the unknowns' owned values."""
        return self.solve(self.system.parameters.at(unknowns), experiments)[0]

    @np.errstate(all="ignore")
    def solve(self, at: Values, experiments: Indices) -> tuple[Array, list[Factorization]]:
        """Some experiments' local states, and the inverse of ∂R/∂u at each. Collective."""
        system = self.system
        if len(experiments) == 0:
            return np.empty((system.space.local_size, 0)), []
        if not system.is_linear:
            states, inverses = zip(*(newton(system, at, each) for each in experiments), strict=True)
            system.require_floor(np.hstack(states), at)
            return np.hstack(states), list(inverses)
        start = system.start(at, experiments)
        inverse = self._multigrid.inverse(start[:, 0], at, len(experiments))
        start += inverse.solve(system.imbalance(start, at, experiments))
        return start, [inverse] * len(experiments)

    def spanning(self, experiments: Indices) -> tuple[Indices, Array]:
        """Those of some experiments that must be solved, and their weights in each. Collective."""
        system = self.system
        if not system.is_linear or len(experiments) < 2:
            return experiments, np.eye(len(experiments))
        rows = [system.loads.signature, system.conditions.values.signature]
        if not system.weak.is_homogeneous:
            rows.append(np.ones((1, len(system.experiments))))
        chosen, weights = spanning_columns(np.vstack(rows)[:, experiments], system.space.comm)
        return experiments[chosen], weights


class _Readings(Map):
    def __init__(self, model: SteadyModel, rows: Sites | Probes) -> None:
        self._model, system = model, model.system
        self._read, self._column = np.unique(rows.experiment, return_inverse=True)
        if not np.isin(self._read, system.experiments).all():
            last = system.experiments[-1]
            raise InputError(f"A reading's experiment is not between 0 and {last}.")
        self._solved, self._weights = model.spanning(self._read)
        self._sensors = linear_sensors(system.space, rows, system.conditions.levels)
        self._derived = derived_readings(system, rows) if isinstance(rows, Sites) else []
        self._shares = self._split(self._sensors)

    def linearize(self, x: Array) -> Linearization:
        system, comm = self._model.system, self._model.system.space.comm
        at = system.parameters.at(x)
        states, inverses = self._model.solve(at, self._solved)
        solutions = list(
            map(Solution, self._solved, np.ascontiguousarray(states.T), inverses, strict=True)
        )
        value = np.zeros(len(self._column))
        for share, solution in zip(self._shares, solutions, strict=True):
            value[share.rows] += multiply(share.matrix, solution.state[:, None])[:, 0]
        own = [states @ self._weights[:, self._column[each.rows[0]]] for each in self._derived]
        for each, state in zip(self._derived, own, strict=True):
            value[each.rows] = each.functionals.values(state, at, each.experiment)[each.picks]
        require_finite(comm, value, "state at the sensors")

        def slopes() -> tuple[list[Share], sparse.csr_array | None]:
            return self._with_derived(own, at) if own else (self._shares, None)

        jacobian = Jacobian(system, at, solutions, len(value), slopes)
        return Linearization(total(comm, value), jacobian.jvp, jacobian.vjp)

    def _split(self, sensors: Sensors) -> list[Share]:
        """What each solved experiment's state adds to the readings."""
        return [Share(sensors, weights[self._column]) for weights in self._weights]

    def _with_derived(
        self, states: list[Array], at: Values
    ) -> tuple[list[Share], sparse.csr_array]:
        """The derivatives of all the readings: by the solved states, and by the unknowns."""

        def picks(each: Derived) -> sparse.csr_array:
            entries = np.ones(len(each.rows)), (each.rows, np.arange(len(each.rows)))
            return sparse.csr_array(entries, (len(self._column), len(each.rows)))

        mixes, bases, direct = [self._sensors.mix], [self._sensors.basis], []
        for each, state in zip(self._derived, states, strict=True):
            by_state, by_unknowns = each.functionals.slopes(state, at, each.experiment)
            mixes.append(picks(each))
            bases.append(by_state[each.picks])
            direct.append(by_unknowns[each.picks])
        sensors = Sensors(sparse.hstack(mixes, format="csr"), sparse.vstack(bases, format="csr"))
        spread = sparse.hstack(mixes[1:], format="csr")
        return self._split(sensors), spread @ sparse.vstack(direct, format="csr")
