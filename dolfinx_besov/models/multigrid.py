"""Multigrid for the few solves of a value, where a factorisation pays only for derivatives.

In 3-D a factorisation grows like the square of the unknowns. The choice rests on counts of
entries, never on a clock, and either way gives the same solution up to the solvers' tolerance.
"""

from contextlib import suppress
from dataclasses import dataclass

from dolfinx_besov.core.errors import SolverError
from dolfinx_besov.core.maps import Array
from dolfinx_besov.models.factorizations import Deferred, Factorization
from dolfinx_besov.models.parameters import Values
from dolfinx_besov.models.solvers import SolverSettings
from dolfinx_besov.models.system import System

# Measured costs, in iterations: of the set-up, and of a usual solve.
SET_UP, SOLVE = 25, 20
# An iteration takes as long, for each entry of the matrix, as this many of a factorisation's
# products, of which there are about (entries of the factor)² / unknowns.
PRODUCTS_PER_ENTRY = 27
SETTINGS = SolverSettings({"pc_type": "hypre", "ksp_max_it": 3 * SOLVE})


class Multigrid:
    """Chooses how to invert a system's matrix, once that has been factorised. Collective."""

    def __init__(self, system: System) -> None:
        self._system, self._factorizer = system, system.factorizer.with_settings(SETTINGS)
        suits = system.physics.equation.is_coercive and not system.storage
        entries, fill = (suits and system.factorizer.sizes()) or (1, 0)
        self._direct_cost = fill**2 / system.space.global_size / (PRODUCTS_PER_ENTRY * entries)

    def inverse(self, state: Array, at: Values, columns: int) -> Factorization:
        """The inverse of ∂R/∂u, for so many right-hand sides and perhaps later for many more."""
        system, direct = self._system, self._system.factorizer
        if self._direct_cost <= SET_UP + SOLVE * columns:
            return system.factorize(state, at)
        parts = [each.jacobian(state, at) for each in system.terms]
        return _Either(
            Deferred(lambda: self._factorizer.factorize(parts, is_symmetric=True)),
            Deferred(lambda: direct.factorize(parts, is_symmetric=True)),
        )


def for_blocks(inverse: Factorization) -> Factorization:
    """The inverse for products with blocks. They come many at a time, so a factorisation pays."""
    return inverse.direct if isinstance(inverse, _Either) else inverse


@dataclass(frozen=True)
class _Either:
    iterative: Factorization
    direct: Factorization
    is_definite = True

    def solve(self, loads: Array, transpose: bool = False) -> Array:
        with suppress(SolverError):
            return self.iterative.solve(loads.copy(), transpose)
        return self.direct.solve(loads, transpose)
