"""Factorisations that belong to whoever holds them, drawn from a pool of solvers."""

import weakref
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from mpi4py import MPI

from dolfinx_besov.core.agreement import everywhere, require_finite
from dolfinx_besov.core.cholesky import BlockCholesky, Elimination
from dolfinx_besov.core.errors import BesovError, SolverError
from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.core.sparse_kernels import nonzero_columns
from dolfinx_besov.models.conditions import Conditions
from dolfinx_besov.models.operators import Operator
from dolfinx_besov.models.solvers import PetscSolver, SolverSettings, nested_dissection
from dolfinx_besov.models.space import Space

type Solver = PetscSolver | BlockCholesky


# By dimension. Beyond this, CHOLMOD gains more in the factorisation than it loses in the solves.
MOST_UNKNOWNS = {1: 10_000_000, 2: 100_000, 3: 10_000}


def suits_block_cholesky(space: Space) -> bool:
    return space.comm.size == 1 and space.size <= MOST_UNKNOWNS[space.domain.arrays.dimension]


@dataclass
class Counts:
    """The work of one solve group. `solves` counts right-hand sides."""

    factorizations: int = 0
    solves: int = 0


@dataclass(frozen=True, eq=False)
class Factorization:
    """The inverse of one Jacobian. Its solver goes back to the pool when it is dropped."""

    _solver: Solver
    _space: Space
    _fixed: Indices
    _counts: Counts

    def solve(self, loads: Array, transpose: bool = False) -> Array:
        """Local solutions that vanish where the state is prescribed. Collective.

        Args:
            loads: This rank's share of the right-hand sides, a local block. It is overwritten.
            transpose: Whether to solve the adjoint system.
        """
        space = self._space
        loads = np.ascontiguousarray(space.collect(loads))
        loads[self._fixed] = 0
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
        return space.spread(solutions)


class Factorizer:
    """Factorises ∂F/∂u with the transfer terms added and the prescribed values eliminated.

    A solver is used again once nothing holds its `Factorization`, which saves the symbolic phase
    and keeps memory flat. Weak references tell when, so no finaliser has to communicate.

    A symmetric matrix is first taken for positive definite. If Cholesky fails, LU is tried, unless
    the equation is `coercive`, when the cause can only be an extreme coefficient.
    """

    def __init__(
        self,
        space: Space,
        operator: Operator,
        conditions: Conditions,
        settings: SolverSettings,
        coercive: bool,
    ) -> None:
        self._coercive = coercive
        self.counts = Counts()
        self._space = space
        self._operator = operator
        self._settings = settings
        self._fixed = np.flatnonzero(conditions.fixed[: space.size])
        self._pools: dict[bool, dict[Solver, weakref.ref[Factorization]]] = {True: {}, False: {}}

        pattern, transfer = operator.pattern, conditions.transfer.tocoo()
        free = np.where(conditions.fixed, -1, space.global_dofs).astype(np.int32)
        # Every row gets a diagonal entry: one where the value is prescribed, and zero elsewhere.
        diagonal = space.global_dofs[: space.size].astype(np.int32)
        self._rows = np.concatenate([free[pattern.rows], free[transfer.row], diagonal])
        self._columns = np.concatenate([free[pattern.columns], free[transfer.col], diagonal])
        self._constant = np.concatenate([transfer.data, conditions.fixed[: space.size]])

    def factorize(self, state: Array, f: Array) -> Factorization:
        """The factorised Jacobian at a local state and coefficient. Collective."""
        comm = self._space.comm
        jacobian = self._operator.jacobian(state, f)
        require_finite(comm, jacobian, "matrix of the equation")
        entries = np.concatenate([jacobian, self._constant])
        if everywhere(comm, self._operator.is_symmetric(jacobian)):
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
        factorization = Factorization(solver, self._space, self._fixed, self.counts)
        pool[solver] = weakref.ref(factorization)
        return factorization

    @cached_property
    def _elimination(self) -> Elimination:
        return Elimination(self._space.size, self._rows, self._columns, nested_dissection)

    def _new_solver(self, definite: bool) -> Solver:
        if definite and not self._settings.petsc_options and suits_block_cholesky(self._space):
            return BlockCholesky(self._elimination)
        return PetscSolver(self._space, self._rows, self._columns, self._settings, definite)
