"""Readings along the steps of `stepping`, and their derivatives, in bounded memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from dolfinx_besov.core.maps import Array, Linearization
from dolfinx_besov.models.parameters import Values
from dolfinx_besov.models.system import System
from dolfinx_besov.models.transient.gauges import Record
from dolfinx_besov.models.transient.initial import Start
from dolfinx_besov.models.transient.linearized import Linearized
from dolfinx_besov.models.transient.stepping import ORDER, Step, Stepper, interpolation, rate_of

# For all experiments together. Beyond it, the kept states grow as the root of the steps.
MOST_KEPT_ENTRIES = 2**25
HISTORY = ORDER + 1


@dataclass(frozen=True, eq=False)
class Stepping:
    system: System
    records: Sequence[Record]
    tolerance: float

    def solve(self, at: Values, starts: Sequence[Start]) -> list[Linearization]:
        """Each record's share of its readings, as a function of the unknowns' local values."""
        space = self.system.space
        room = MOST_KEPT_ENTRIES * space.comm.size // (space.global_size * max(len(starts), 1))
        paths = [
            _Trajectory(
                Stepper(self.system, at, record.experiment), record, start, self.tolerance, room
            )
            for record, start in zip(self.records, starts, strict=True)
        ]
        return [Linearization(each.value(), each.jvp, each.vjp) for each in paths]


@dataclass(frozen=True, eq=False)
class _Node:
    number: int
    step: Step
    at: Values
    state: Array
    rate: Array


class _Trajectory:
    """One record's states. Once they outnumber `room`, only those that restart a stretch are kept.

    A reading is interpolated between the gauges' values at the steps, which is also the time
    scheme's own polynomial.
    """

    def __init__(
        self, stepper: Stepper, record: Record, start: Start, tolerance: float, room: int
    ) -> None:
        self._stepper, self._record, self._start = stepper, record, start
        self._gauges, self._experiment = record.gauges, record.experiment
        self._steps = [Step(0.0, np.zeros(1), np.zeros(1), np.zeros(1))]
        self._kept, self._stride = {0: start.state}, HISTORY
        marching = record.timeline.times.any()
        for taken in stepper.march(record, start.state, tolerance) if marching else ():
            if taken is None:
                self._steps, self._kept = self._steps[:1], {0: start.state}
                continue
            if len(self._kept) > max(room, self._stride):
                self._stride *= 2
                self._kept = {n: state for n, state in self._kept.items() if self._restarts(n)}
            if self._restarts(len(self._steps)):
                self._kept[len(self._steps)] = taken[1]
            self._steps.append(taken[0])
        self._shares = self._interpolations()

    def value(self) -> Array:
        result = np.zeros(len(self._record.rows))
        for node in self._nodes():
            if node.number in self._shares:
                rows, mix = self._shares[node.number]
                result[rows] += mix @ self._gauges.values(*self._instant(node))
        return result

    def jvp(self, block: Array) -> Array:
        result = np.zeros((len(self._record.rows), block.shape[1]))
        latest: list[Array] = []
        for node in self._nodes():
            weights, history = node.step.weights, np.zeros(1)
            if node.number:
                history = np.tensordot(weights[1:], latest[: len(weights) - 1], 1)
                change = self._linearized(node).push(block, -(self._stepper.storage @ history))
            else:
                change = self._start.push(block)
            latest = [change, *latest[: ORDER - 1]]
            if node.number in self._shares:
                rows, mix = self._shares[node.number]
                slopes = self._gauges.slopes(*self._instant(node))
                read = slopes.by_state @ change
                if slopes.by_rate is not None and slopes.by_unknowns is not None:
                    read += slopes.by_rate @ (weights[0] * change + history)
                    read += slopes.by_unknowns @ block
                result[rows] += mix @ read
        return result

    def vjp(self, block: Array) -> Array:
        result = np.zeros((len(self._stepper.at.vector), block.shape[1]))
        last = max((n for n, (rows, _) in self._shares.items() if block[rows].any()), default=0)
        shape = len(self._start.state), block.shape[1]
        pending = [np.zeros(shape) for _ in range(HISTORY)]
        for node in self._nodes(last, backwards=True):
            weights, by_rate = node.step.weights, np.zeros(shape)
            own, *pending = *pending, np.zeros(shape)
            if node.number in self._shares:
                rows, mix = self._shares[node.number]
                slopes, read = self._gauges.slopes(*self._instant(node)), mix.T @ block[rows]
                own += slopes.by_state.T @ read
                if slopes.by_rate is not None and slopes.by_unknowns is not None:
                    by_rate = slopes.by_rate.T @ read
                    own += weights[0] * by_rate
                    result += slopes.by_unknowns.T @ read
            if not node.number:
                result += self._start.pull(own)
                break
            part, adjoints = self._linearized(node).pull(own)
            result += part
            by_rate -= self._stepper.storage @ adjoints
            for weight, earlier in zip(weights[1:], pending, strict=False):
                earlier += weight * by_rate
        return result

    def _restarts(self, number: int) -> bool:
        return -number % self._stride < HISTORY

    def _nodes(self, last: int | None = None, backwards: bool = False) -> Iterator[_Node]:
        """The nodes up to the last, with the states that were not kept found again."""
        last = len(self._steps) - 1 if last is None else last
        direction = -1 if backwards else 1
        for first in range(0, last + 1, self._stride)[::direction]:
            numbers = range(max(first - ORDER, 0), min(first + self._stride, last + 1))
            states: list[Array] = []
            for number in numbers:
                state, latest = self._kept.get(number), states[: -HISTORY - 1 : -1]
                states.append(
                    self._stepper.advance(self._steps[number], latest)[0]
                    if state is None
                    else state
                )
            for number in range(first, numbers.stop)[::direction]:
                step, latest = self._steps[number], states[number - numbers.start :: -1]
                rate = rate_of(step, latest) if number else 0 * latest[0]
                yield _Node(
                    number, step, Values(self._stepper.at.vector, step.time), latest[0], rate
                )

    def _interpolations(self) -> dict[int, tuple[np.ndarray, sparse.csr_array]]:
        """For each node that is read, the rows and the matrix from its gauges to them."""
        times = self._record.timeline.times
        covering = np.searchsorted([each.time for each in self._steps], times)
        order = np.argsort(covering, kind="stable")
        found: dict[int, list[tuple[np.ndarray, Array]]] = {}
        for rows in np.split(order, np.flatnonzero(np.diff(covering[order])) + 1):
            step = self._steps[number := covering[rows[0]]]
            nodes = step.since[: len(step.weights)]
            for back, weights in enumerate(
                interpolation(nodes, times[rows] - step.time + nodes[0]).T
            ):
                found.setdefault(number - back, []).append((rows, weights))
        result = {}
        for number, parts in found.items():
            rows, weights = map(np.concatenate, zip(*parts, strict=True))
            result[number] = (
                rows,
                sparse.diags_array(weights, format="csr") @ self._gauges.mix[rows],
            )
        return result

    def _instant(self, node: _Node) -> tuple[Array, Array, Values, int]:
        return node.state, node.rate, node.at, self._experiment

    def _linearized(self, node: _Node) -> Linearized:
        shift, system = node.step.weights[0], self._stepper.system
        inverse = self._stepper.inverse(node.state, node.at, shift)
        return Linearized(system, node.at, self._experiment, node.state, inverse, shift, node.rate)
