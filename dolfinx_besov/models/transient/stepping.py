"""Any equation by steps: backward differences of up to fourth order, with error control.

Steps halve and double, and start afresh at each jump of the data. So they stay the same for nearby
values of the unknowns, and the tangent and the adjoint are exact for the computed readings.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from operator import add

import numpy as np
from mpi4py import MPI

from dolfinx_besov.core.errors import SolverError
from dolfinx_besov.core.maps import Array
from dolfinx_besov.models.factorizations import Factorization
from dolfinx_besov.models.parameters import TIME, Values
from dolfinx_besov.models.system import System
from dolfinx_besov.models.transient.gauges import Record
from dolfinx_besov.models.transient.timeline import INSTANT

ORDER = 4
# The first two steps after a jump are not checked, and are this share of the time to a reading.
FIRST_STEP = 2.0**-7
SHORTEST_STEP = 2.0**-45
MOST_KNOTS_PER_STEP = 256
MOST_NEWTON_STEPS = 12
# Relative to the tolerance. Newton's error must be too small to roughen the readings.
NEWTON = 1e-6
# Within this many times that, an iteration that brings no progress has met rounding error.
ROUNDING = 1e3


@dataclass(frozen=True, eq=False)
class Step:
    """How one state follows from the latest ones.

    Attributes:
        time: Its time.
        since: The time since the last jump, of it and of the states that predict it, latest first.
        weights: Those of it and of the latest states in its rate of change.
        accuracy: The size of Newton's error in each component.
    """

    time: float
    since: Array
    weights: Array
    accuracy: Array


class Stepper:
    """One experiment at one value of the unknowns. Everything here is collective."""

    def __init__(self, system: System, at: Values, experiment: int) -> None:
        self.system, self.at, self.experiment = system, at, experiment
        self.storage, self._own = self.system.capacity(at), np.array([experiment])
        varies = any(TIME in each.samples.variables for each in self.system.terms)
        self._is_constant = self.system.is_linear and not varies
        self._latest: tuple[float, Factorization] | None = None
        # What has no storage, such as a pressure, follows the rest at once and may jump.
        stores = system.space.summed(self.storage.diagonal()) > 0
        self._is_smooth = stores | (system.conditions.follows >= system.space.element_size)
        self._dofs = [np.unique(each[stores[each]]) for each in system.space.component_dofs]

    def sizes(self, state: Array) -> Array:
        """Each component's largest magnitude."""
        sizes = np.array([np.abs(state[dofs]).max(initial=0) for dofs in self._dofs])
        self.system.space.comm.Allreduce(MPI.IN_PLACE, sizes, MPI.MAX)
        return sizes

    def inverse(self, state: Array, at: Values, shift: float, exact: bool = True) -> Factorization:
        """Unless it must be `exact`, that of an earlier state will do."""
        is_stale = exact and not self._is_constant
        if is_stale or not (self._latest and self._latest[0] == shift):
            self._latest = None  # Its solver can then serve again.
            self._latest = shift, self.system.factorize(state, at, shift)
        return self._latest[1]

    def advance(self, step: Step, latest: Sequence[Array]) -> tuple[Array, Array]:
        """The next state and its prediction, from the states before it, latest first."""
        system, at, shift = self.system, Values(self.at.vector, step.time), step.weights[0]
        predicted = _sum(interpolation(step.since[1:], step.since[:1])[0], latest)
        state = np.where(self._is_smooth, predicted, latest[0])
        state = np.where(system.conditions.fixed, system.prescribed(at, self._own)[:, 0], state)
        inverse, before = self.inverse(state, at, shift, exact=system.is_linear), np.inf
        for _ in range(MOST_NEWTON_STEPS):
            stored = self.storage @ rate_of(step, [state, *latest])
            change = inverse.solve(
                system.imbalance(state[:, None], at, self._own) - stored[:, None]
            )
            state, size = state + change[:, 0], (self.sizes(change) / step.accuracy).max()
            if system.is_linear or size * (min(size / before, 1) or 1) <= 1:
                return state, predicted
            if before / 2 < size <= ROUNDING:
                return state, predicted
            if size > before / 100:
                del inverse
                inverse = self.inverse(state, at, shift)
            before = size
        raise SolverError("Newton's method does not converge.")

    def march(
        self, record: Record, start: Array, tolerance: float
    ) -> Iterator[tuple[Step, Array] | None]:
        """Each step and its state, until the last reading. `None` takes back all so far."""
        timeline = record.timeline
        end = timeline.times.max()
        ends = [*timeline.jumps[timeline.jumps < end], end]
        scale = _Scale(self, start, ends, tolerance)
        while True:
            state = start
            for begin, stop in pairwise(ends):
                for step, state in self._between(begin, stop, state, record, scale):  # noqa: B020
                    scale.note(state)
                    self.system.require_floor(state[:, None], self.at)
                    yield step, state
            if scale.was_right():
                return
            yield None

    def _between(
        self, begin: float, end: float, start: Array, record: Record, scale: _Scale
    ) -> Iterator[tuple[Step, Array]]:
        """From one jump to the next. Positions and sizes are binary fractions of that span."""
        span, times, knots = end - begin, record.timeline.times, record.timeline.knots
        first = times[times > begin].min(initial=end) - begin
        size, held, cause = FIRST_STEP * 2.0 ** np.floor(np.log2(min(first / span, 1))), 0, ""
        positions, latest = [0.0], [start]
        unchecked: list[tuple[Step, Array]] = []
        while positions[0] < 1:
            position, known = positions[0] + size, min(len(positions) - 1, ORDER + 1)
            # The state before the jump does not lie on the curve of those after it.
            since = span * np.array([position, *positions[: max(known, 1)]])
            time = end if position == 1 else max(begin + since[0], begin * (1 + 2 * INSTANT))
            step = Step(time, since, _differences(since[: max(known, 2)]), scale.accuracy)
            try:
                state, predicted = self.advance(step, latest)
                error = scale.error(state - predicted) * size * span / np.ptp(since) * (known > 1)
            except SolverError as failure:
                error, cause = np.inf, f" {failure}"
            passed = np.diff(np.searchsorted(knots, [time - size * span, time]))[0]
            if not error <= 1 or (passed > MOST_KNOTS_PER_STEP and size > 2.0**-30):
                size, held = size / 2, 0
                if known <= 2 and len(positions) <= 3:
                    size, positions, latest, unchecked = size / 2, [0.0], [start], []
                if size < SHORTEST_STEP:
                    raise SolverError(
                        f"The time steps have become too short at t = {time:.6g}: the state may "
                        f"blow up there.{cause}"
                    )
                continue
            positions, latest = [position, *positions[: ORDER + 1]], [state, *latest[:ORDER]]
            unchecked.append((step, state))
            if known > 1:
                yield from unchecked
                unchecked, held = [], held + 1
                if (
                    held >= known - 1
                    and error * 2 ** (known + 0.5) <= 1
                    and position % (2 * size) == 0
                ):
                    size, held = 2 * size, 0


class _Scale:
    """The largest change of each component from its start, by which errors are judged.

    Until it is known, one linearised step to several times stands in for it.
    """

    def __init__(self, stepper: Stepper, start: Array, ends: list[float], tolerance: float) -> None:
        system, self._start, self._tolerance = stepper.system, start, tolerance
        self._sizes, own = stepper.sizes, np.array([stepper.experiment])
        self._size = self._sizes(start)
        self._seen, self._expected = 0 * self._size, 0 * self._size
        times = np.union1d(
            ends[1 :: len(ends) // 8 + 1], ends[-1] * np.array([0.13, 0.37, 0.71, 1])
        )
        longest = np.diff(ends).max()
        inverse = stepper.inverse(start, stepper.at, 1 / longest)
        for time in times:
            at = Values(stepper.at.vector, time)
            lift = system.prescribed(at, own) - (system.conditions.fixed * start)[:, None]
            change = lift + inverse.solve(system.imbalance(start[:, None], at, own))
            self._expected = np.maximum(self._expected, self._sizes(change[:, 0]))
        self._update()

    def note(self, state: Array) -> None:
        self._seen = np.maximum(self._seen, self._sizes(state - self._start))
        self._update()

    def error(self, difference: Array) -> float:
        """In units of what a step is allowed."""
        return float((self._sizes(difference) / self._allowed).max())

    def was_right(self) -> bool:
        """Whether the estimate was not far too large. If it was, the truth takes its place."""
        assumed, self._expected = self._allowed, self._seen
        self._update()
        return bool((assumed <= 8 * self._allowed).all())

    def _update(self) -> None:
        change = np.maximum(self._expected, self._seen)
        rounding = 1e-12 * (self._size + change.max()) + 1e-300
        self._allowed = np.maximum(self._tolerance / 4 * change, 100 * rounding)
        self.accuracy = np.maximum(NEWTON * self._allowed, rounding)


def rate_of(step: Step, states: Sequence[Array]) -> Array:
    """∂ₜu, from the step's own state and those before it. Differences keep a datum's digits."""
    earlier = states[1 : len(step.weights)]
    return _sum(step.weights[1:], [each - states[0] for each in earlier])


def interpolation(nodes: Array, places: Array) -> Array:
    """The weights of a polynomial's values at the nodes in its values at places."""
    gaps = nodes[:, None] - nodes + np.eye(len(nodes))
    ratios = (places[:, None, None] - nodes) / gaps
    return np.where(np.eye(len(nodes), dtype=bool), 1, ratios).prod(axis=2)


def _differences(nodes: Array) -> Array:
    """Their weights in its slope at the first."""
    spans = nodes[0] - nodes[1:]
    earlier = -interpolation(nodes[1:], nodes[:1])[0] / spans
    return np.append((1 / spans).sum(), earlier)


def _sum(weights: Array, states: Sequence[Array]) -> Array:
    return reduce(add, (weight * state for weight, state in zip(weights, states, strict=False)))
