"""Factorisations that belong to whoever holds them, drawn from a pool of solvers."""

import weakref
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Protocol

import numpy as np
from mpi4py import MPI

from dolfinx_besov.core.agreement import everywhere, require_finite
from dolfinx_besov.core.cholesky import BlockCholesky, Elimination
from dolfinx_besov.core.errors import BesovError, SolverError
from dolfinx_besov.core.maps import Array
from dolfinx_besov.core.sparse_kernels import nonzero_columns
from dolfinx_besov.models.constraints import Constraints
from dolfinx_besov.models.model import Counts
from dolfinx_besov.models.operators import Pattern
from dolfinx_besov.models.solvers import PetscSolver, SolverSettings, nested_dissection
from dolfinx_besov.models.space import Space

type Solver = PetscSolver | BlockCholesky


# By dimension. Beyond this, CHOLMOD gains more in the factorisation than it loses in the solves.
MOST_UNKNOWNS = {1: 10_000_000, 2: 100_000, 3: 10_000}


def suits_block_cholesky(space: Space) -> bool:
    return space.comm.size == 1 and space.size <= MOST_UNKNOWNS[space.domain.arrays.dimension]


class Factorization(Protocol):
    """The inverse of one Jacobian."""

    @property
    def is_definite(self) -> bool:
        """Whether it is solved as a symmetric, positive definite matrix."""
        ...

    def solve(self, loads: Array, transpose: bool = False) -> Array:
        """Local solutions that vanish where the state is prescribed. Collective.

        Args:
            loads: This rank's share of the right-hand sides, a local block. It is overwritten.
            transpose: Whether to solve the adjoint system.
        """
        ...


class Deferred:
    """A factorisation that is made only if something is solved with it."""

    def __init__(self, factorize: Callable[[], Factorization]) -> None:
        self._made = cache(factorize)

    @property
    def is_definite(self) -> bool:
        return self._made().is_definite

    def solve(self, loads: Array, transpose: bool = False) -> Array:
        return self._made().solve(loads, transpose)


@dataclass(frozen=True, eq=False)
class _Lease:
    """A factorisation whose solver goes back to the pool when it is dropped."""

    _solver: Solver
    _constraints: Constraints
    _counts: Counts
    is_definite: bool

    def solve(self, loads: Array, transpose: bool = False) -> Array:
        space = self._constraints.space
        loads = self._constraints.restrict(loads)
        needed = nonzero_columns(loads)
        if space.comm.size > 1:
            space.comm.Allreduce(MPI.IN_PLACE, needed, MPI.LOR)
        count = int(np.count_nonzero(needed))
        self._counts.solves += count
        if 0 < count == len(needed):
            solutions = self._solver.solve(loads, transpose)
        else:
            solutions = np.zeros(loads.shape)
            if count:
                solutions[:, needed] = self._solver.solve(loads[:, needed], transpose)
        require_finite(space.comm, solutions, "solution")
        return self._constraints.extend(solutions)


class Factorizer:
    """Factorises sums of matrices with given patterns, under constraints.

    A solver is used again once nothing holds its `Factorization`, which saves the symbolic phase
    and keeps memory flat. Weak references tell when, so no finaliser has to communicate.

    A symmetric matrix is first taken for positive definite. If Cholesky fails, LU is tried, unless
    the equation is `coercive`, when the cause can only be an extreme coefficient.
    """

    def __init__(
        self,
        constraints: Constraints,
        patterns: Sequence[Pattern],
        settings: SolverSettings,
        coercive: bool,
    ) -> None:
        self._coercive = coercive
        self.counts = Counts()
        self._space = space = constraints.space
        self._constraints = constraints
        self._settings = settings
        self._pools: dict[bool, dict[Solver, weakref.ref[Factorization]]] = {True: {}, False: {}}

        target = constraints.targets.astype(np.int32)
        # Every row gets a diagonal entry: one where it is eliminated, and zero elsewhere.
        diagonal = space.owned(space.global_dofs).astype(np.int32)
        self._rows = np.concatenate([*(target[each.rows] for each in patterns), diagonal])
        self._columns = np.concatenate([*(target[each.columns] for each in patterns), diagonal])
        self._diagonal = (space.owned(target) != diagonal).astype(float)

    def factorize(self, parts: Sequence[Array], is_symmetric: bool) -> Factorization:
        """The inverse of the sum, from this rank's entries for each pattern. Collective."""
        comm, entries = self._space.comm, np.concatenate([*parts, self._diagonal])
        require_finite(comm, entries, "matrix of the equation")
        if everywhere(comm, is_symmetric):
            try:
                return self._lease(entries, definite=True)
            except SolverError as error:
                if self._coercive:
                    raise
                # The user's options were meant for this solver and may not suit the other.
                if self._settings.petsc_options:
                    raise SolverError(f'{error} If it is indefinite, set pc_type = "lu".') from None
        return self._lease(entries, definite=False)

    def _lease(self, entries: Array, definite: bool) -> Factorization:
        pool, comm = self._pools[definite], self._space.comm
        idle = (solver for solver, holder in pool.items() if everywhere(comm, holder() is None))
        solver = next(idle, None) or self._new_solver(definite)
        self.counts.factorizations += 1
        try:
            solver.factorize(entries)
        except BesovError:
            pool.pop(solver, None)
            solver.destroy()
            raise
        factorization = _Lease(solver, self._constraints, self.counts, definite)
        pool[solver] = weakref.ref(factorization)
        return factorization

    def with_settings(self, settings: SolverSettings) -> Factorizer:
        """One for the same matrices that solves them otherwise, and adds to the same counts."""
        twin = copy(self)
        twin._settings, twin._pools = settings, {True: {}, False: {}}
        return twin

    def sizes(self) -> tuple[float, float] | None:
        """The entries of the matrix and of its Cholesky factor, once PETSc has made one unasked."""
        solver = next(iter(self._pools[True]), None)
        return solver.sizes() if isinstance(solver, PetscSolver) else None

    @cached_property
    def _elimination(self) -> Elimination:
        return Elimination(self._space.size, self._rows, self._columns, nested_dissection)

    def _new_solver(self, definite: bool) -> Solver:
        if definite and not self._settings.petsc_options and suits_block_cholesky(self._space):
            return BlockCholesky(self._elimination)
        return PetscSolver(self._space, self._rows, self._columns, self._settings, definite)
