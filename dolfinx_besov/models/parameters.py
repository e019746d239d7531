"""The unknowns' values on this rank, and the numbers that an equation derives from them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import accumulate, pairwise
from math import prod
from operator import add
from typing import Any

import numpy as np
from scipy import sparse

from dolfinx_besov.core.agreement import require_finite
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.expressions import Expression
from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.models.field import FieldSpace
from dolfinx_besov.models.physics import Formula
from dolfinx_besov.observations.functionals import shape_values

TIME = "t"


@dataclass(frozen=True, eq=False)
class Values:
    """All unknowns' local values, end to end, with the time and what has been derived from them."""

    vector: Array
    time: float = 0.0
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False)

    def once[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._derived:
            self._derived[key] = compute()
        return self._derived[key]


class Parameters:
    """The unknowns' spaces, whose vectors are joined end to end. Building it is collective.

    Attributes:
        owned: Each unknown's part of an owned vector.
        local: Its part of a local one.
        typical: The values at which the problem is checked: those given, or else ones.
    """

    def __init__(self, spaces: Mapping[str, FieldSpace], typical: Array | None = None) -> None:
        self.spaces = dict(spaces)
        self.domain = next(iter(spaces.values())).domain
        self.comm = self.domain.comm
        sizes = np.array([(each.size, each.local_size) for each in spaces.values()]).T.tolist()
        self.owned, self.local = (dict(zip(spaces, slices(each), strict=True)) for each in sizes)
        self.size, self.local_size = map(sum, sizes)
        self.typical = self.at(np.ones(self.size) if typical is None else typical)

    def at(self, owned: Array) -> Values:
        """A checked local copy, safe from the caller's changes. Collective."""
        if len(owned) != self.size:
            raise ValueError(f"Expected {self.size} values of the unknowns, not {len(owned)}.")
        require_finite(self.comm, owned, "coefficient" + " or an unknown" * (len(self.spaces) > 1))
        return Values(self.spread(np.array(owned, dtype=float)))

    def spread(self, owned: Array) -> Array:
        if self.comm.size == 1:
            return owned
        return np.concatenate([self.spaces[k].spread(owned[i]) for k, i in self.owned.items()])

    def collect(self, local: Array) -> Array:
        if self.comm.size == 1:
            return local
        return np.concatenate([self.spaces[k].collect(local[i]) for k, i in self.local.items()])

    def widen(self, name: str, matrix: sparse.csr_array) -> sparse.csr_array:
        """A matrix on one unknown's local vectors, as one on those of all."""
        columns = matrix.indices + self.local[name].start
        shape = matrix.shape[0], self.local_size
        return sparse.csr_array((matrix.data, columns, matrix.indptr), shape)


@dataclass(frozen=True)
class Integrand:
    """A product of formulas, with what messages call it."""

    parameters: Parameters
    factors: Sequence[Formula]
    name: str

    @property
    def is_cellwise(self) -> bool:
        """Whether it is constant in each cell."""
        spaces, unknowns = self.parameters.spaces, variables_of(*self.factors) - {TIME}
        return all(spaces[each].degree == 0 for each in unknowns) and all(
            isinstance(each, Expression) and not each.varies_in_space
            for each in self.factors
            if variables_of(each)
        )


class Samples(ABC):
    """A vector that depends on the unknowns and the time. Nothing here communicates.

    Attributes:
        variables: The names of the unknowns that it depends on, and `TIME` if it does on that.
    """

    size: int
    variables: frozenset[str]

    @abstractmethod
    def values(self, at: Values) -> Array: ...

    @abstractmethod
    def slopes(self, at: Values) -> sparse.csr_array:
        """The derivative by the unknowns."""

    def chain(self, matrix: sparse.csr_array, at: Values) -> sparse.csr_array:
        """From a derivative by these numbers to one by the unknowns."""
        return matrix @ self.slopes(at)

    def pull_back(self, weights: Array, at: Values) -> Array:
        return self.slopes(at).T @ weights


class Itself(Samples):
    """One unknown's local values."""

    def __init__(self, parameters: Parameters, name: str) -> None:
        self._parameters, self._name, self._part = parameters, name, parameters.local[name]
        self.size, self.variables = parameters.spaces[name].local_size, frozenset([name])

    def values(self, at: Values) -> Array:
        return at.vector[self._part]

    def slopes(self, at: Values) -> sparse.csr_array:
        return self.chain(sparse.eye_array(self.size, format="csr"), at)

    def chain(self, matrix: sparse.csr_array, at: Values) -> sparse.csr_array:
        return matrix if self.size == len(at.vector) else self._parameters.widen(self._name, matrix)

    def pull_back(self, weights: Array, at: Values) -> Array:
        result = np.zeros(len(at.vector))
        result[self._part] = weights
        return result


class Joined(Samples):
    """Any number of samples, end to end."""

    def __init__(self, members: Sequence[Samples] = ()) -> None:
        self._members, self.size = members, sum(each.size for each in members)
        self.variables = frozenset().union(*(each.variables for each in members))

    def values(self, at: Values) -> Array:
        return np.concatenate([np.empty(0), *(each.values(at) for each in self._members)])

    def slopes(self, at: Values) -> sparse.csr_array:
        parts = [sparse.csr_array((0, len(at.vector))), *(m.slopes(at) for m in self._members)]
        return at.once(self, lambda: sparse.vstack(parts, format="csr"))

    def pull_back(self, weights: Array, at: Values) -> Array:
        pairs = zip(self._members, slices([each.size for each in self._members]), strict=True)
        return sum((each.pull_back(weights[i], at) for each, i in pairs), np.zeros(len(at.vector)))


class Sampled(Samples):
    """A product of formulas at points of local cells.

    Args:
        parameters: The unknowns.
        factors: The formulas.
        name: What messages call the product.
        cells: Each point's local cell.
        reference: Its place in the reference cell.
        points: Its coordinates.

    Raises:
        InputError: On this rank, if it is not finite at the unknowns' typical values.
    """

    def __init__(
        self,
        parameters: Parameters,
        factors: Sequence[Formula],
        name: str,
        cells: Indices,
        reference: Array,
        points: Array,
    ) -> None:
        self.size, self.variables = len(points), variables_of(*factors)
        self._constant = product([f for f in factors if not variables_of(f)], points, name)
        self._factors = [
            (each, each.names_at(points))
            for each in factors
            if isinstance(each, Expression) and each.variables
        ]
        self._readers = {}
        for unknown in sorted(self.variables - {TIME}):
            space = parameters.spaces[unknown]
            weights = shape_values(space.domain.arrays.shape, space.degree, reference)
            rows = space.cell_rows(cells, weights, np.zeros_like(cells))
            self._readers[unknown] = parameters.widen(unknown, rows)
        self._transposed = {unknown: reader.T for unknown, reader in self._readers.items()}
        if TIME not in self.variables:
            _require_finite(self.values(parameters.typical), points, name)

    def values(self, at: Values) -> Array:
        return self._constant * prod(self._evaluated(at)[1])

    def slopes(self, at: Values) -> sparse.csr_array:
        def compute() -> sparse.csr_array:
            parts = [self._readers[k].copy() for k in self._readers]
            for part, slope in zip(parts, self._partials(at).values(), strict=True):
                part.data *= np.repeat(slope, np.diff(part.indptr))
            return reduce(add, parts or [sparse.csr_array((self.size, len(at.vector)))])

        return at.once((self, "slopes"), compute)

    def pull_back(self, weights: Array, at: Values) -> Array:
        parts = (self._transposed[k] @ (slope * weights) for k, slope in self._partials(at).items())
        return sum(parts, np.zeros(len(at.vector)))

    def _evaluated(self, at: Values) -> tuple[dict[str, Array], list[Array]]:
        """The values of the variables, and of the factors that have some."""

        def compute() -> tuple[dict[str, Array], list[Array]]:
            named = {unknown: reader @ at.vector for unknown, reader in self._readers.items()}
            named[TIME] = np.array(at.time)
            return named, [each.evaluate(fixed | named) for each, fixed in self._factors]

        return at.once(self, compute)

    def _partials(self, at: Values) -> dict[str, Array]:
        def by(unknown: str) -> Array:
            named, values = self._evaluated(at)
            return self._constant * sum(
                each.slope(fixed | named, unknown) * prod(values[:i] + values[i + 1 :])
                for i, (each, fixed) in enumerate(self._factors)
                if unknown in each.variables
            )

        return at.once((self, "partials"), lambda: {each: by(each) for each in self._readers})


def variables_of(*formulas: Formula) -> frozenset[str]:
    return frozenset().union(*(f.variables for f in formulas if isinstance(f, Expression)))


def product(factors: Sequence[Formula], points: Array, name: str) -> Array:
    """The product of formulas that have no variables, which must be finite."""
    values = np.ones(len(points))
    with np.errstate(all="ignore"):
        for factor in factors if len(points) else ():
            values *= factor(points)
    _require_finite(values, points, name)
    return values


def describe(point: Array) -> str:
    """A point as messages show it."""
    return f"({', '.join(f'{coordinate:.9g}' for coordinate in point)})"


def slices(sizes: Sequence[int]) -> list[slice]:
    """The places of vectors of these lengths, joined end to end."""
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


def _require_finite(values: Array, points: Array, name: str) -> None:
    if not (finite := np.isfinite(values)).all():
        raise InputError(f"The {name} is not finite at {describe(points[~finite][0])}.")
