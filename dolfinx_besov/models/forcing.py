"""Vectors that differ between experiments, and may depend on the unknowns and the time."""

from collections.abc import Callable, Hashable, Sequence
from functools import reduce
from operator import add

import numpy as np
from scipy import sparse

from dolfinx_besov.core.agreement import shared_errors
from dolfinx_besov.core.maps import Array, Indices, Mask
from dolfinx_besov.models.field import node_points
from dolfinx_besov.models.parameters import TIME, Integrand, Parameters, Sampled, Samples, Values
from dolfinx_besov.models.physics import Data, part_of
from dolfinx_besov.models.quadrature import Load, Region
from dolfinx_besov.models.space import Space
from dolfinx_besov.observations.functionals import lagrange


class Forcing:
    """This rank's share of a local vector for each experiment.

    Attributes:
        fixed: The part that depends on nothing, with a column for each experiment.
        varying: The other parts: each a matrix, the samples that it takes, and its experiments.
    """

    def __init__(self, space: Space, experiments: int) -> None:
        self.fixed = np.zeros((space.local_size, experiments))
        self.varying: list[tuple[sparse.csr_array, Samples, Mask]] = []

    def add[T: Hashable](self, causes: Sequence[T | None], build: Callable[[T], Load]) -> None:
        """Add each experiment's load, if it has a cause. Equal causes are built once."""
        for cause in dict.fromkeys(causes):
            if cause is not None:
                load, chosen = build(cause), np.array([each == cause for each in causes])
                self.fixed[:, chosen] += np.reshape(load.fixed, (-1, 1))
                if load.samples:
                    self.varying.append((load.matrix, load.samples, chosen))

    @property
    def variables(self) -> frozenset[str]:
        return frozenset().union(*(samples.variables for _, samples, _ in self.varying))

    @property
    def has_unknowns(self) -> bool:
        return bool(self.variables - {TIME})

    @property
    def signature(self) -> Array:
        """A matrix whose columns combine linearly only where the experiments' vectors do."""
        rows = self.fixed[self.fixed.any(axis=1)]
        return np.vstack([rows, *(chosen for _, _, chosen in self.varying)])

    def __call__(self, at: Values, experiments: Indices) -> Array:
        result = self.fixed.take(experiments, axis=1)
        for matrix, samples, chosen in self.varying:
            if chosen[experiments].any():
                result[:, chosen[experiments]] += (matrix @ samples.values(at))[:, None]
        return result

    def slopes(self, at: Values, experiment: int) -> sparse.csr_array:
        """The derivative of one experiment's vector by the unknowns."""
        parts = [
            at.once((self, samples), lambda m=matrix, s=samples: s.chain(m, at))  # type: ignore[misc]
            for matrix, samples, chosen in self.varying
            if chosen[experiment]
        ]
        return reduce(add, parts or [sparse.csr_array((len(self.fixed), len(at.vector)))])

    def pull_back(self, weights: Array, at: Values, experiment: int) -> Array:
        """The transposed `slopes` times a vector."""
        parts = (
            samples.pull_back(weights @ matrix, at)
            for matrix, samples, chosen in self.varying
            if chosen[experiment]
        )
        return sum(parts, np.zeros(len(at.vector)))


class Schedule(Samples):
    """Rates that hold from just after a start until a stop."""

    variables = frozenset([TIME])

    def __init__(self, rates: Array, start: Array, stop: Array) -> None:
        self.rates, self.start, self.stop, self.size = rates, start, stop, len(rates)

    def values(self, at: Values) -> Array:
        return self.rates * ((self.start < at.time) & (at.time <= self.stop))

    def slopes(self, at: Values) -> sparse.csr_array:
        return sparse.csr_array((self.size, len(at.vector)))


class Nodes:
    """One component's nodes in a region. Building it is collective.

    Attributes:
        mask: Which local degrees of freedom they are, those in other ranks' shares included.
    """

    def __init__(self, space: Space, component: int, region: Region) -> None:
        element = lagrange(space.domain.arrays.shape, space.degrees[component])
        closures, pieces = element.entity_closure_dofs[region.dimension], []
        for cells, closure in zip(region.cells, closures, strict=True):
            reference = element.points[closure]
            points = node_points(space.domain, cells, reference).reshape(-1, reference.shape[1])
            dofs = space.component_dofs[component][cells][:, closure].ravel()
            places = np.repeat(cells, len(closure)), np.tile(reference, (len(cells), 1)), points
            pieces.append((dofs, *places))
        self._dofs, *self._places = (np.concatenate(each) for each in zip(*pieces, strict=True))
        self._counts = space.summed(np.bincount(self._dofs, minlength=space.local_size))
        self.mask: Mask = self._counts > 0

    def interpolate(self, formula: Integrand) -> Load:
        """The values where `mask` holds. One that jumps at a node takes its cells' mean."""
        kept = self.mask[self._dofs]
        dofs, places = self._dofs[kept], (each[kept] for each in self._places)
        samples = Sampled(formula.parameters, formula.factors, formula.name, *places)
        entries = 1 / self._counts[dofs], (dofs, np.arange(len(dofs)))
        matrix = sparse.csr_array(entries, (len(self.mask), len(dofs)))
        if samples.variables:
            return Load(matrix=matrix, samples=samples)
        return Load(matrix @ samples.values(formula.parameters.typical))


def interpolant(space: Space, parameters: Parameters, data: Data, name: str) -> Forcing:
    """Formulas at all nodes, as one experiment's shares, which `space.summed` joins. Collective."""
    result = Forcing(space, 1)
    for component in range(space.components):
        nodes = Nodes(space, component, Region.whole(space.domain))
        with shared_errors(space.comm):
            result.add(
                [part_of(data, component, space.components)],
                lambda f, nodes=nodes: nodes.interpolate(Integrand(parameters, [f], name)),  # type: ignore[misc]
            )
    return result
