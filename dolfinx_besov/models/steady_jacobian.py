"""Products with the Jacobian of steady readings, −P (∂R/∂u)⁻¹ ∂R/∂p, experiment by experiment.

A product solves once for each experiment and column. Where the sensors are few, their adjoint
states are found instead, once, and no product solves anything. Which way is taken depends on the
block's width alone, never on earlier calls, so that ranks which repeat a product agree exactly.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, cast

import numpy as np
from scipy import sparse

from dolfinx_besov.core.agreement import total
from dolfinx_besov.core.maps import Array
from dolfinx_besov.core.sparse_kernels import multiply
from dolfinx_besov.models.factorizations import Factorization
from dolfinx_besov.models.multigrid import for_blocks
from dolfinx_besov.models.parameters import Values
from dolfinx_besov.models.sensors import FEW_SENSORS, Sensors
from dolfinx_besov.models.system import System

# A linearisation is expected to serve at least this many products.
PRODUCTS = 4
MOST_ADJOINT_ENTRIES = 2**26
# A solve's cost per column stops falling at about this width.
WIDE = 32


@dataclass(frozen=True, eq=False)
class Solution:
    """One experiment's local state, and the inverse of ∂R/∂u there."""

    experiment: int
    state: Array
    inverse: Factorization


class Share:
    """What one solved state adds to the readings, given its weight in each row's experiment."""

    def __init__(self, sensors: Sensors, weights: Array) -> None:
        self.sensors, rows = sensors, np.flatnonzero(weights)
        self.mix = sensors.mix[rows]
        self.mix.data *= np.repeat(weights[rows], np.diff(self.mix.indptr))
        is_run = rows.size and rows[-1] - rows[0] == rows.size - 1
        self.rows = slice(rows[0], rows[-1] + 1) if is_run else rows

    @cached_property
    def matrix(self) -> sparse.csr_array:
        return self.mix @ self.sensors.basis

    @cached_property
    def transposed(self) -> sparse.csr_array:
        return self.matrix.T.tocsr()

    @cached_property
    def unmix(self) -> sparse.csr_array:
        return self.mix.T.tocsr()


class Jacobian:
    """It computes nothing until a product needs it. Products are collective.

    Args:
        system: The equation.
        at: The unknowns' values.
        solutions: Those of the solved experiments.
        count: The number of readings.
        slopes: Gives their derivatives by each solved state, and any by the unknowns directly.
    """

    def __init__(
        self,
        system: System,
        at: Values,
        solutions: list[Solution],
        count: int,
        slopes: Callable[[], tuple[list[Share], sparse.csr_array | None]],
    ) -> None:
        self._system, self._at, self._solutions, self._count = system, at, solutions, count
        self._slopes = cache(slopes)
        self._kept: dict[tuple[str, object], Any] = {}
        self._moves_boundary = system.conditions.values.has_unknowns

    def jvp(self, block: Array) -> Array:
        system, (shares, direct) = self._system, self._slopes()
        block = system.parameters.spread(block)
        result = np.zeros((self._count, block.shape[1])) if direct is None else direct @ block
        for batch in self._batches(list(zip(shares, self._solutions, strict=True)), block):
            loads = [multiply(self._sensitivity(solution), block) for _, solution in batch]
            for (share, solution), own in zip(batch, loads, strict=True):
                if self._moves_boundary:
                    lift = system.space.summed(self._lift(solution) @ block)
                    result[share.rows] += multiply(share.matrix, lift)
                    multiply(self._matrix(solution), lift, onto=own)
            share, solution = batch[0]
            if is_known := self._uses_adjoints(share.sensors, block):
                changes = self._adjoints(share.sensors, solution).T @ _joined(loads)
            else:
                changes = _inverse(solution, block).solve(_joined(loads))
            for (share, _), change in zip(batch, np.hsplit(changes, len(batch)), strict=True):
                result[share.rows] -= multiply(share.mix if is_known else share.matrix, change)
        return total(system.space.comm, result)

    def vjp(self, block: Array) -> Array:
        system, (shares, direct) = self._system, self._slopes()
        result = None if direct is None else multiply(direct.T.tocsr(), block)
        pairs = zip(shares, self._solutions, strict=True)
        for batch in self._batches([pair for pair in pairs if block[pair[0].rows].any()], block):
            (share, solution), weights = batch[0], [(s, -block[s.rows]) for s, _ in batch]
            if self._uses_adjoints(share.sensors, block):
                mixed = _joined([multiply(each.unmix, own) for each, own in weights])
                adjoints = self._adjoints(share.sensors, solution) @ mixed
            else:
                loads = _joined([multiply(each.transposed, own) for each, own in weights])
                adjoints = _inverse(solution, block).solve(loads, transpose=True)
            result = self._pull_back([solution for _, solution in batch], adjoints, result)
            for (share, solution), own in zip(batch, np.hsplit(adjoints, len(batch)), strict=True):
                if self._moves_boundary:
                    reactions = (
                        self._matrix(solution).T @ own + share.transposed @ block[share.rows]
                    )
                    multiply(self._lift(solution).T.tocsr(), system.space.summed(reactions), result)
        if result is None:
            result = np.zeros((len(self._at.vector), block.shape[1]))
        return system.parameters.collect(result)

    def _batches[T](self, experiments: list[T], block: Array) -> list[list[T]]:
        """Experiments that share a matrix are solved together, until their block is wide."""
        count = max(WIDE // max(block.shape[1], 1), 1) if self._system.is_linear else 1
        return [experiments[start : start + count] for start in range(0, len(experiments), count)]

    def _pull_back(self, solutions: list[Solution], adjoints: Array, onto: Array | None) -> Array:
        """Add the transposed sensitivities times their adjoints. One column needs no matrices."""
        if adjoints.shape[1] == len(solutions):
            states = _joined([each.state[:, None] for each in solutions])
            experiments = [each.experiment for each in solutions]
            gradient = self._system.gradients(states, self._at, experiments, adjoints)[:, None]
            return gradient if onto is None else np.add(onto, gradient, out=onto)
        for solution, own in zip(solutions, np.hsplit(adjoints, len(solutions)), strict=True):
            onto = multiply(self._transposed(solution), own, onto)
        return cast(Array, onto)

    def _uses_adjoints(self, sensors: Sensors, block: Array) -> bool:
        space, count, experiments = self._system.space, sensors.basis.shape[0], len(self._solutions)
        solves = count * (1 if self._system.is_linear else experiments)
        return (
            0 < count <= FEW_SENSORS[space.domain.arrays.dimension]
            and solves <= PRODUCTS * experiments * block.shape[1]
            and solves * space.global_size <= MOST_ADJOINT_ENTRIES * space.comm.size
        )

    def _adjoints(self, sensors: Sensors, solution: Solution) -> Array:
        def solve() -> Array:
            loads = sensors.basis.T.toarray(order="C")
            return for_blocks(solution.inverse).solve(loads, transpose=True)

        return self._once("adjoints", solution.inverse, solve)

    def _sensitivity(self, solution: Solution) -> sparse.csr_array:
        given = solution.state, self._at, solution.experiment
        return self._once("sensitivity", solution, lambda: self._system.sensitivity(*given))

    def _transposed(self, solution: Solution) -> sparse.csr_array:
        return self._once("transposed", solution, lambda: self._sensitivity(solution).T.tocsr())

    def _matrix(self, solution: Solution) -> sparse.csr_array:
        given = solution.state, self._at
        return self._once("matrix", solution.inverse, lambda: self._system.matrix(*given))

    def _lift(self, solution: Solution) -> sparse.csr_array:
        """Shares of the prescribed values' derivative by the unknowns."""
        return self._system.conditions.values.slopes(self._at, solution.experiment)

    def _once[T](self, name: str, owner: object, compute: Callable[[], T]) -> T:
        if (name, owner) not in self._kept:
            self._kept[name, owner] = compute()
        return self._kept[name, owner]


def _inverse(solution: Solution, block: Array) -> Factorization:
    return for_blocks(solution.inverse) if block.shape[1] > 1 else solution.inverse


def _joined(blocks: list[Array]) -> Array:
    return blocks[0] if len(blocks) == 1 else np.hstack(blocks)
