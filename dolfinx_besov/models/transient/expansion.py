"""The vectors of `superposition` at one value of the unknowns, and their exact derivatives."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.core.sparse_kernels import add_transposed, multiply
from dolfinx_besov.models.operators import Term
from dolfinx_besov.models.parameters import TIME, Values
from dolfinx_besov.models.transient.gauges import Gauges, Slopes
from dolfinx_besov.models.transient.initial import Start

# Up to this size of the vectors, the matrices that products make of them are kept.
MOST_CACHED_ENTRIES = 2**18


@dataclass(frozen=True, eq=False)
class Source:
    """One experiment's data at the instant `at`, less what its initial state takes of them."""

    experiment: int
    at: Values
    start: Start


@dataclass(frozen=True, eq=False)
class _Adjoints:
    """For one shift: each term's adjoint states, and the first one's reactions.

    A term's block may lack leading columns, which are then zero.
    """

    states: list[Array]
    reactions: Array | None


class Expansion:
    """Everything here is collective. Terms are counted shift by shift."""

    def __init__(
        self,
        gauges: Gauges,
        at: Values,
        sources: Sequence[Source],
        shifts: Array,
        terms: int,
        start_moves: bool,
    ) -> None:
        self._gauges, self.at, self._shifts, self.terms = gauges, at, shifts, terms
        self._system, self._start_moves = (system := gauges.system), start_moves
        self._column = {source: column for column, source in enumerate(sources)}
        self._zero, self._storage = np.zeros(system.space.local_size), system.capacity(at)
        self._fixed = system.conditions.fixed[:, None]
        self._is_lifted = TIME in system.conditions.values.variables
        if not sources:
            return
        self._inverses = [system.factorize(self._zero, at, shift) for shift in shifts]
        given = [(s.start.state[:, None], s.at, np.array([s.experiment])) for s in sources]
        loads, lift = np.hstack([system.imbalance(*each) for each in given]), None
        if self._is_lifted:
            lift = np.hstack([system.prescribed(t, e) - self._fixed * u for u, t, e in given])
        self._vectors = np.empty((len(shifts), terms, *loads.shape))
        self._doubled = [2 * shift * self._storage for shift in shifts]
        self._cached: dict[tuple[Source, int], list[list[sparse.csr_array]]] = {}
        for pole, (vectors, doubled) in enumerate(zip(self._vectors, self._doubled, strict=True)):
            vectors[0] = self._first(pole, loads, lift)
            for k in range(1, terms):
                state = self._inverses[pole].solve(multiply(doubled, vectors[k - 1]))
                np.subtract(state, vectors[k - 1], out=vectors[k])

    def pairs(self, source: Source) -> Iterator[tuple[Array, Array]]:
        """Each term's P and D."""
        for pole in range(len(self._shifts)):
            yield from zip(*self._pairs(source, pole), strict=True)

    def read(self, source: Source, slopes: Slopes) -> Array:
        """The terms' readings, (terms, gauges)."""
        vectors = self._vectors[..., self._column[source]].reshape(-1, len(self._zero)).T
        # Reading comes first, since there are fewer gauges than entries.
        shape = -1, *self._vectors.shape[:2]
        own = multiply(slopes.by_state, vectors).reshape(shape)
        stored = 0 * own
        if slopes.by_rate is not None:
            stored = self._shifts[:, None] * multiply(slopes.by_rate, vectors).reshape(shape)
        result = own + stored
        result[..., 1:] += (own - stored)[..., :-1]
        return result.reshape(len(own), -1).T

    def push(self, source: Source, slopes: Slopes, block: Array, moved: Array | None) -> Array:
        """The change of `read` through the vectors, given those of the unknowns and the start."""
        system, result = self._system, []
        changes = [-multiply(each, block) for each in self._sample_slopes]
        loads, lift = np.zeros((len(self._zero), block.shape[1])), None
        if system.loads.has_unknowns:
            loads += system.loads.slopes(source.at, source.experiment) @ block
        if moved is not None:
            loads -= self._matrix @ moved
        if self._is_lifted:
            values = system.conditions.values.slopes(source.at, source.experiment)
            lift = system.space.summed(values @ block) - (
                0 if moved is None else self._fixed * moved
            )
        for pole, shift in enumerate(self._shifts):
            before = np.zeros(loads.shape)
            for k, matrices in enumerate(self._sensitivities(source, pole)):
                own = multiply(self._doubled[pole], before) if k else loads.copy()
                for matrix, change in zip(matrices, changes, strict=True):
                    multiply(matrix, change, onto=own)
                state = self._inverses[pole].solve(own) if k else self._first(pole, own, lift)
                result.append(multiply(slopes.by_state, state))
                if slopes.by_rate is not None:
                    result[-1] += shift * (slopes.by_rate @ (state - 2 * before))
                before = state - before
        return np.array(result)

    def pull(self, source: Source, slopes: Slopes, weights: Array) -> Array:
        """The transpose of `push`, through the start as well."""
        by_shift = weights.reshape(len(self._shifts), self.terms, *weights.shape[1:])
        result = np.zeros((len(self.at.vector), weights.shape[-1]))
        for pole, own in enumerate(by_shift):
            result += self._pull(source, pole, self._adjoints(pole, slopes, list(own)))
        return result

    def jacobian(self, source: Source, gauges: Indices) -> Array:
        """`pull` for every term's reading of some gauges, (unknowns, terms · gauges)."""
        columns = (np.arange(self.terms)[:, None] * len(self._gauges) + gauges).ravel()
        result = np.empty((len(self.at.vector), len(self._shifts), len(columns)))
        for pole, every in enumerate(self._gauges_adjoints):
            states = [
                each.take(columns[k * len(gauges) :] - k * len(self._gauges), axis=1)
                for k, each in enumerate(every.states)
            ]
            reactions = None if every.reactions is None else every.reactions[:, columns]
            result[:, pole] = self._pull(source, pole, _Adjoints(states, reactions))
        return result.reshape(len(result), -1)

    def _first(self, pole: int, loads: Array, lift: Array | None) -> Array:
        if lift is None:
            return self._inverses[pole].solve(loads.copy())
        return lift + self._inverses[pole].solve(loads - self._shifted(pole) @ lift)

    def _adjoints(self, pole: int, slopes: Slopes, weights: list[Array]) -> _Adjoints:
        """From each term's weights on the gauges. Later terms' may lack leading columns."""
        shift, states = self._shifts[pole], []
        later = np.zeros((len(self._zero), 0))
        for own in reversed(weights):
            loads = multiply(slopes.transposed, own)
            stored = None if slopes.by_rate is None else shift * (slopes.by_rate.T @ own)
            _tail(loads, later.shape[1])[...] += later
            if stored is not None:
                loads += stored
            states.append(self._inverses[pole].solve(loads.copy()))
            # What this term passes to the one before it.
            passed = multiply(self._doubled[pole], states[-1])
            _tail(passed, later.shape[1])[...] -= later
            later = passed if stored is None else passed - 2 * stored
        reactions = loads - self._shifted(pole) @ states[-1] if self._is_lifted else None
        return _Adjoints(states[::-1], reactions)

    def _pull(self, source: Source, pole: int, adjoints: _Adjoints) -> Array:
        system, first = self._system, adjoints.states[0]
        result = np.zeros((len(self.at.vector), first.shape[1]))
        if first.shape[1] == 1 and system.weak.is_homogeneous:
            paired = np.hstack(adjoints.states)
            for (term, _), states in zip(self._varying, self._arguments(source, pole), strict=True):
                result[:, 0] -= term.gradient(states.T, self.at, paired)
        else:
            sums = [np.zeros((each.shape[0], first.shape[1])) for each in self._sample_slopes]
            for matrices, own in zip(
                self._sensitivities(source, pole), adjoints.states, strict=True
            ):
                for matrix, total in zip(matrices, sums, strict=True):
                    add_transposed(matrix, own, total)
            for slopes, total in zip(self._sample_slopes, sums, strict=True):
                add_transposed(slopes, total, result)
            np.negative(result, out=result)
        if system.loads.has_unknowns:
            result += system.loads.slopes(source.at, source.experiment).T @ first
        if adjoints.reactions is not None:
            values = system.conditions.values.slopes(source.at, source.experiment)
            result += values.T @ system.space.summed(adjoints.reactions)
        if self._start_moves:
            held = 0 if adjoints.reactions is None else self._fixed * adjoints.reactions
            result -= source.start.pull(self._matrix @ first + held)
        return result

    def _pairs(self, source: Source, pole: int) -> tuple[Array, Array]:
        vectors = np.ascontiguousarray(self._vectors[pole, ..., self._column[source]])
        before = np.vstack([self._zero, vectors[:-1]])
        return vectors + before, self._shifts[pole] * (vectors - before)

    def _arguments(self, source: Source, pole: int) -> list[Array]:
        """What each varying part of the equation acts on, (terms, entries): u₀ + P₀, P or D."""
        states, rates = self._pairs(source, pole)
        states[0] += source.start.state
        return [rates if term in self._system.storage else states for term, _ in self._varying]

    def _sensitivities(self, source: Source, pole: int) -> Iterable[list[sparse.csr_array]]:
        """For each term, the derivatives of A P + M D by the samples that their parts take."""

        def of_term(k: int) -> list[sparse.csr_array]:
            matrices = []
            for (term, samples), states in zip(self._varying, arguments, strict=True):
                matrices.append(term.operator.sensitivity(states[k], samples))
                if k and not term.operator.is_homogeneous:
                    matrices[-1] = matrices[-1] - term.operator.sensitivity(self._zero, samples)
            return matrices

        if (source, pole) in self._cached:
            return self._cached[source, pole]
        arguments = self._arguments(source, pole)
        found = map(of_term, range(self.terms))
        if self._vectors.size > MOST_CACHED_ENTRIES:
            return found
        return self._cached.setdefault((source, pole), list(found))

    def _shifted(self, pole: int) -> sparse.csr_array:
        return self._matrix + self._shifts[pole] * self._storage

    @cached_property
    def _gauges_adjoints(self) -> list[_Adjoints]:
        slopes, count = self._gauges.slopes(self._zero, self._zero, self.at, 0), len(self._gauges)
        weights = [np.eye(count, count * left) for left in range(self.terms, 0, -1)]
        return [self._adjoints(pole, slopes, weights) for pole in range(len(self._shifts))]

    @cached_property
    def _matrix(self) -> sparse.csr_array:
        return self._system.matrix(self._zero, self.at)

    @cached_property
    def _varying(self) -> list[tuple[Term, Array]]:
        terms = [*self._system.terms, *self._system.storage]
        return [(each, each.samples.values(self.at)) for each in terms if each.samples.variables]

    @cached_property
    def _sample_slopes(self) -> list[sparse.csr_array]:
        return [term.samples.slopes(self.at) for term, _ in self._varying]


def _tail(block: Array, columns: int) -> Array:
    return block[:, block.shape[1] - columns :]
