"""Any equation with a storage term, from its start to the readings."""

from collections.abc import Sequence

import numpy as np

from dolfinx_besov.core.agreement import everywhere, shared_errors, total
from dolfinx_besov.core.errors import InputError, SolverError
from dolfinx_besov.core.maps import Array, Linearization, Map
from dolfinx_besov.models.parameters import TIME, Values
from dolfinx_besov.models.posedness import check_balance
from dolfinx_besov.models.system import System
from dolfinx_besov.models.transient.gauges import Gauges, Record
from dolfinx_besov.models.transient.initial import GivenStart, Initial, SteadyStart
from dolfinx_besov.models.transient.superposition import Superposition
from dolfinx_besov.models.transient.timeline import Timeline
from dolfinx_besov.models.transient.trajectory import Stepping
from dolfinx_besov.observations.functionals import Probes
from dolfinx_besov.observations.sites import Sites

# A mode that grows by less than this share during the readings passes for one that is at rest.
NEGLIGIBLE_GROWTH = 1e-3


class TransientModel:
    """storage · ∂ₜu + R(u) = 0, with an exact discrete tangent and adjoint. Collective.

    Args:
        system: The equation, with its storage.
        initial: The state at time 0 in every experiment, or "steady".
        tolerance: The error in time, relative to the state's largest change.
    """

    is_transient = True
    is_regression = False
    order = 1.0

    def __init__(self, system: System, initial: Initial = None, tolerance: float = 1e-4) -> None:
        self.system, self.tolerance = system, tolerance
        self.degree, self.state_size = system.space.degree, system.space.global_size
        if fault := self.fault(system.parameters.typical):
            raise InputError(fault)
        self.counts, self.has_free_level = system.factorizer.counts, system.free is not None
        if system.free:
            check_balance(system, system.free, system.parameters.typical)
        self.start = SteadyStart(system) if initial == "steady" else GivenStart(system, initial)

    def observe(self, rows: Sites | Probes) -> Map:
        system = self.system
        if not (np.isfinite(rows.time) & (rows.time >= 0)).all():
            raise InputError("The time of a reading must be finite and not negative.")
        if not np.isin(read := np.unique(rows.experiment), system.experiments).all():
            last = system.experiments[-1]
            raise InputError(f"A reading's experiment is not between 0 and {last}.")
        gauges, records = Gauges.of(system, rows), []
        with shared_errors(system.space.comm):
            for experiment in read:
                own = np.flatnonzero(rows.experiment == experiment)
                timeline = Timeline(system.physics.experiments[experiment], rows.time[own])
                records.append(Record(experiment, own, gauges[own], timeline))
        return _Readings(self, gauges, records)

    def fault(self, at: Values) -> str:
        """Why the equation cannot be solved at these values, or "". Collective."""
        diagonal, comm = self.system.capacity(at).diagonal(), self.system.space.comm
        if not everywhere(comm, (diagonal >= 0).all()):
            return "The storage is negative somewhere."
        if everywhere(comm, not diagonal.any()):
            return "The storage is 0 everywhere. For a steady equation, leave it out."
        return ""

    def can_superpose(self, gauges: Gauges, records: Sequence[Record]) -> bool:
        """Whether the equation has modes that are real, and the same at all times."""
        system, at = self.system, self.system.parameters.typical
        terms = [*system.terms, *system.storage]
        return (
            system.is_linear
            and gauges.are_linear
            and all(each.timeline.is_separable for each in records)
            and not any(TIME in each.samples.variables for each in terms)
            and (system.physics.equation.is_coercive or self.decays(at, records))
        )

    def decays(self, at: Values, records: Sequence[Record]) -> bool:
        """Whether a linear equation is symmetric, with no mode that grows. Collective."""
        end = max((each.timeline.knots[-1] for each in records), default=1.0)
        state = np.zeros(self.system.space.local_size)
        try:
            inverse = self.system.factorize(state, at, NEGLIGIBLE_GROWTH / end)
            # An iterative solver finds out only when it is used.
            inverse.solve(np.cos(np.arange(len(state)))[:, None])
        except SolverError:
            return False
        return inverse.is_definite

    def stepping(self, records: Sequence[Record]) -> Stepping:
        return Stepping(self.system, records, self.tolerance)


class _Readings(Map):
    def __init__(self, model: TransientModel, gauges: Gauges, records: list[Record]) -> None:
        self._model, self._records, self._count = model, records, gauges.mix.shape[0]
        self._experiments = np.array([each.experiment for each in records], dtype=int)
        self._method: Superposition | Stepping
        if model.can_superpose(gauges, records):
            self._method = Superposition(gauges, records, model.start, model.order, model.tolerance)
        else:
            self._method = model.stepping(records)

    @np.errstate(all="ignore")
    def linearize(self, x: Array) -> Linearization:
        model, method, parameters = self._model, self._method, self._model.system.parameters
        at, is_coercive = parameters.at(x), model.system.physics.equation.is_coercive
        if fault := model.fault(at):
            raise SolverError(fault)
        if isinstance(method, Superposition) and not (
            is_coercive or model.decays(at, self._records)
        ):
            method = model.stepping(self._records)
        parts = method.solve(at, model.start(at, self._experiments))

        def jvp(block: Array) -> Array:
            block, result = parameters.spread(block), np.empty((self._count, block.shape[1]))
            for record, part in zip(self._records, parts, strict=True):
                result[record.rows] = part.jvp(block)
            return total(parameters.comm, result)

        def vjp(block: Array) -> Array:
            result = np.zeros((parameters.local_size, block.shape[1]))
            for record, part in zip(self._records, parts, strict=True):
                own = block[record.rows]
                if (columns := np.flatnonzero(own.any(axis=0))).size == own.shape[1]:
                    result += part.vjp(own)
                elif columns.size:
                    result[:, columns] += part.vjp(own[:, columns])
            return parameters.collect(result)

        value = np.empty(self._count)
        for record, part in zip(self._records, parts, strict=True):
            value[record.rows] = part.value
        value = total(parameters.comm, value)
        if not np.isfinite(value).all():
            raise SolverError("The state at the sensors is not finite.")
        return Linearization(value, jvp, vjp)
