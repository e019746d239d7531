"""Linear equations with no time steps: the state is a sum of a few fixed vectors.

The data at any time are a combination Σ ℓ(t) · (the data at one of a few instants). For each such
source, with A the steady matrix, M the storage and K = A + σM for each shift σ of `relaxation`,

    K V₀ = load − A u₀,    K Pₖ = 2σM Vₖ₋₁,    Vₖ = Pₖ − Vₖ₋₁,    P₀ = V₀,

and then u(t) = u₀ + Σ cₖ(t) Pₖ, while ∂ₜu = Σ cₖ(t) Dₖ for Dₖ = σ (Vₖ − Vₖ₋₁).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import chain
from operator import add

import numpy as np
from scipy import sparse

from dolfinx_besov.core.compiling import compiled
from dolfinx_besov.core.maps import Array, Indices, Linearization
from dolfinx_besov.core.sparse_kernels import multiply
from dolfinx_besov.models.combinations import spanning_columns
from dolfinx_besov.models.parameters import Values
from dolfinx_besov.models.transient.expansion import Expansion, Source
from dolfinx_besov.models.transient.gauges import Gauges, Record, Slopes
from dolfinx_besov.models.transient.initial import GivenStart, Start, SteadyStart
from dolfinx_besov.models.transient.relaxation import Relaxation
from dolfinx_besov.models.transient.timeline import Timeline

# A change of the data by less than this share may be too recent for the shifts to resolve.
SLIGHT = 1e-3
# A flux is a difference across one cell, which magnifies the state's error.
FLUX_TOLERANCE = 1e-2
LEAST_TOLERANCE = 1e-9
# A linearisation that is asked for a block is expected to serve about this many.
PRODUCTS = 16
MOST_JACOBIAN_ENTRIES = 2**26


class Superposition:
    """Building it is collective.

    Args:
        gauges: Those of all the records.
        start: What will give the initial states.
        order: That of the time derivative.
    """

    def __init__(
        self,
        gauges: Gauges,
        records: Sequence[Record],
        start: GivenStart | SteadyStart,
        order: float,
        tolerance: float,
    ) -> None:
        self.gauges, self.start_moves = gauges, start.has_unknowns
        courses = [_sources(each, start) for each in records]
        pairs = list(zip(records, courses, strict=True))
        active = [(each.timeline, levels) for each, (_, levels) in pairs if len(levels)]
        longest = max((_longest_lag(*each) for each in active), default=1.0)
        shortest = min([longest, *(_shortest_lag(*each) for each in active)])
        # The error is relative to a source that acts throughout. A brief one needs more digits.
        share = min([1.0, *(4 * _least_total(*each) / longest for each in active)])
        tolerance *= 2.0 ** np.floor(np.log2(share)) * (FLUX_TOLERANCE if gauges.derived else 1)
        self.relaxation = Relaxation(order, shortest, longest, max(tolerance, LEAST_TOLERANCE))
        self._series = [_Series(each, *own, self.relaxation) for each, own in pairs]
        terms = len(self.relaxation.shifts) * self.relaxation.terms
        parameters = gauges.system.parameters
        columns = sum(len(each.instants) * len(each.record.gauges) for each in self._series) * terms
        entries = columns * parameters.comm.allreduce(parameters.size) / parameters.comm.size
        self.jacobian_fits = entries <= MOST_JACOBIAN_ENTRIES

    def solve(self, at: Values, starts: Sequence[Start]) -> list[Linearization]:
        """Each record's share of its readings, as a function of the unknowns' local values."""
        sources = [
            [Source(each.record.experiment, Values(at.vector, t), start) for t in each.instants]
            for each, start in zip(self._series, starts, strict=True)
        ]
        shifts, terms = self.relaxation.shifts, self.relaxation.terms
        expansion = Expansion(self.gauges, at, [*chain(*sources)], shifts, terms, self.start_moves)
        parts = [
            _Response(self, expansion, *each)
            for each in zip(self._series, sources, starts, strict=True)
        ]
        return [Linearization(each.value(), each.jvp, each.vjp) for each in parts]


def _sources(record: Record, start: GivenStart | SteadyStart) -> tuple[Array, Array]:
    """The instants whose data span all others, and their weights ℓ at the knots. Collective."""
    timeline = record.timeline
    chosen, levels = spanning_columns(timeline.courses)
    instants = timeline.knots[chosen]
    # While nothing has changed since a state of rest, there is nothing to solve.
    acts = (timeline.rates(instants) != timeline.rates(np.zeros(1))).any(axis=0)
    acts |= timeline.has_formulas or not start.is_at_rest(record.experiment)
    return instants[acts], levels[acts]


def _longest_lag(timeline: Timeline, levels: Array) -> float:
    """The time from the first change of the data to the last reading."""
    first = np.argmax(levels.any(axis=0))
    return timeline.knots[-1] - (timeline.knots[first - 1] if first else 0)


def _least_total(timeline: Timeline, levels: Array) -> float:
    """The largest ∫ ℓ dt of the source that has least."""
    totals = np.cumsum((levels[:, 1:] + levels[:, :-1]) / 2 * np.diff(timeline.knots), axis=1)
    return max(np.abs(totals).max(axis=1).min(), 1e-300)


def _shortest_lag(timeline: Timeline, levels: Array) -> float:
    """The least time from a change of the data to a reading."""
    knots, times = timeline.knots, np.unique(timeline.times)
    variation = np.cumsum(np.abs(np.diff(levels, prepend=0)).max(axis=0, initial=0))
    reached = np.interp(times, knots, variation, left=0) - SLIGHT
    after = np.searchsorted(variation, reached[reached > 0])
    before = np.maximum(after - 1, 0)
    rise = variation[after] - variation[before]
    share = (reached[reached > 0] - variation[before]) / np.where(rise, rise, np.inf)
    changes = knots[before] + share * (knots[after] - knots[before])
    return (times[reached > 0] - changes).min(initial=np.inf)


class _Series:
    """One record's rows as sums over its sources, their terms and its gauges."""

    def __init__(
        self, record: Record, instants: Array, levels: Array, relaxation: Relaxation
    ) -> None:
        self.record, self.instants = record, instants
        times, position = np.unique(record.timeline.times, return_inverse=True)
        self.coefficients = relaxation.coefficients(record.timeline.knots, levels, times)
        mix = record.gauges.mix.tocoo()
        self._entries = np.array([mix.row, position[mix.row], mix.col], dtype=np.int64), mix.data

    def add(self, source: int, terms: Array, rows: Array) -> None:
        """Add to a block of rows what a source's readings give, (terms, gauges, columns)."""
        _combine(
            *self._entries, self.coefficients[source], np.ascontiguousarray(terms), rows, False
        )

    def transpose(self, source: int, rows: Array) -> Array:
        terms = np.zeros((self.coefficients.shape[2], len(self.record.gauges), rows.shape[1]))
        _combine(*self._entries, self.coefficients[source], terms, np.ascontiguousarray(rows), True)
        return terms


@compiled()
def _combine(
    places: Indices, weights: Array, coefficients: Array, terms: Array, rows: Array, backwards: bool
) -> None:
    for entry in range(len(weights)):
        row, time, gauge = places[0, entry], places[1, entry], places[2, entry]
        for term in range(len(terms)):
            factor = weights[entry] * coefficients[time, term]
            for column in range(rows.shape[1]):
                if backwards:
                    terms[term, gauge, column] += factor * rows[row, column]
                else:
                    rows[row, column] += factor * terms[term, gauge, column]


@dataclass(eq=False)
class _Response:
    """One record at one value of the unknowns.

    With few gauges, a block is multiplied by the terms' own Jacobian, which the gauges' adjoint
    states give once. That choice never depends on earlier calls, so ranks agree exactly.
    """

    plan: Superposition
    expansion: Expansion
    series: _Series
    sources: list[Source]
    start: Start

    def __post_init__(self) -> None:
        self._gauges, self._experiment = self.series.record.gauges, self.series.record.experiment
        self._rest = self.start.state, 0 * self.start.state, self.expansion.at, self._experiment
        self._jacobians: dict[Source, Array] = {}

    def value(self) -> Array:
        at_rest = self._gauges.values(*self._rest)
        rows = (self._gauges.mix @ at_rest)[:, None]
        for number, source in enumerate(self.sources):
            terms = self.expansion.read(source, self._slopes)
            if self._gauges.derived:
                # A flux also counts the loads, which only each shift's first term meets.
                loaded = self._gauges.values(*self._rest[:2], source.at, self._experiment)
                terms[:: self.expansion.terms] += loaded - at_rest
            self.series.add(number, terms[..., None], rows)
        return rows[:, 0]

    def jvp(self, block: Array) -> Array:
        slopes, at_rest = self._slopes, np.zeros((len(self._gauges), block.shape[1]))
        moved = self.start.push(block) if self.plan.start_moves else None
        if moved is not None:
            at_rest += slopes.by_state @ moved
        if slopes.by_unknowns is not None:
            at_rest += slopes.by_unknowns @ block
        rows = multiply(self._gauges.mix, at_rest)
        for number, source in enumerate(self.sources):
            if self._uses_jacobian(block):
                terms = self._jacobian(source).T @ block
            else:
                terms = self.expansion.push(source, slopes, block, moved).reshape(
                    -1, block.shape[1]
                )
            if self._gauges.derived:
                terms += self._direct[number] @ block
            self.series.add(number, terms.reshape(-1, *at_rest.shape), rows)
        return rows

    def vjp(self, block: Array) -> Array:
        slopes, parts = self._slopes, []
        if self.plan.start_moves:
            parts.append(self.start.pull(slopes.by_state.T @ (self._gauges.mix.T @ block)))
        if slopes.by_unknowns is not None:
            parts.append(slopes.by_unknowns.T @ (self._gauges.mix.T @ block))
        result = reduce(add, parts) if parts else None
        for number, source in enumerate(self.sources):
            weights = self.series.transpose(number, block)
            flat = weights.reshape(-1, block.shape[1])
            if self._uses_jacobian(block):
                part = self._jacobian(source) @ flat
            else:
                part = self.expansion.pull(source, slopes, weights)
            if self._gauges.derived:
                part += self._direct[number].T @ flat
            result = part if result is None else np.add(result, part, out=result)
        return (
            np.zeros((len(self.expansion.at.vector), block.shape[1])) if result is None else result
        )

    def _uses_jacobian(self, block: Array) -> bool:
        columns = len(self.plan.gauges) * self.expansion.terms
        return (
            self.plan.jacobian_fits and block.shape[1] > 1 and columns <= PRODUCTS * block.shape[1]
        )

    def _jacobian(self, source: Source) -> Array:
        if source not in self._jacobians:
            self._jacobians[source] = self.expansion.jacobian(source, self._gauges.numbers)
        return self._jacobians[source]

    @cached_property
    def _slopes(self) -> Slopes:
        return self._gauges.slopes(*self._rest)

    @cached_property
    def _direct(self) -> list[sparse.csr_array]:
        """For each source, how its terms' fluxes depend on the unknowns at given states."""

        def of_term(source: Source, term: int, state: Array, rate: Array) -> sparse.csr_array:
            at = self.expansion.at if term % self.expansion.terms else source.at
            moved = self._gauges.slopes(self.start.state + state, rate, at, self._experiment)
            return moved.by_unknowns - self._slopes.by_unknowns  # type: ignore[operator]

        return [
            sparse.vstack(
                [of_term(source, k, *pair) for k, pair in enumerate(self.expansion.pairs(source))],
                format="csr",
            )
            for source in self.sources
        ]
