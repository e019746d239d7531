"""A sparse Cholesky solver for moderate sizes on one rank, made for blocks of right-hand sides.

A fit spends most of its time in back-solves. At these sizes CHOLMOD's dense kernels are too small
to pay for their calls, and PETSc does not hand out the factor.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from dolfinx_besov.core.errors import SolverError
from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.core.sparse_kernels import decompose, fill_in, substitute, unsigned


class Elimination:
    """The symbolic phase, which every matrix with the same entries' places shares.

    Args:
        size: The number of unknowns.
        rows: The row of each entry. Repeated entries are summed, and negative rows dropped.
        columns: Their columns, likewise.
        ordering: From the matrix's symmetric graph to an order that causes little fill.
    """

    def __init__(
        self,
        size: int,
        rows: Indices,
        columns: Indices,
        ordering: Callable[[sparse.csr_array], Indices],
    ) -> None:
        kept = np.flatnonzero((rows >= 0) & (columns >= 0))
        graph = sparse.csr_array((np.ones(len(kept)), (rows[kept], columns[kept])), (size, size))
        self.order = unsigned(ordering(graph + graph.T))
        step = np.argsort(self.order)
        kept = kept[step[rows[kept]] >= step[columns[kept]]]
        self.lower_entries = kept[np.argsort(step[columns[kept]], kind="stable")]
        rows, columns = step[rows[self.lower_entries]], step[columns[self.lower_entries]]
        self.matrix = unsigned(np.searchsorted(columns, np.arange(size + 1))), unsigned(rows)

        lower = sparse.csr_array((np.ones(len(rows)), (rows, columns)), (size, size))
        starts, filled = fill_in(unsigned(lower.indptr), unsigned(lower.indices))
        by_column = sparse.csr_array((np.empty(len(filled)), filled, starts), (size, size)).tocsc()
        by_column.data = np.arange(len(filled))
        by_row = by_column.tocsr()
        self.places = unsigned(by_row.data)
        self.by_column = unsigned(by_column.indptr), unsigned(by_column.indices)
        self.by_row = unsigned(by_row.indptr), unsigned(by_row.indices)
        # In the unknowns' own numbering, so that blocks need not be permuted.
        self.forward = self.by_row[0], self.order[by_row.indices]
        self.backward = self.by_column[0], self.order[by_column.indices]

        # A column continues the one before if that holds just its rows and its diagonal.
        counts = np.diff(by_column.indptr)
        first_row = np.append(by_column.indices, -1)[by_column.indptr[:-2]]
        continues = (first_row == np.arange(1, size)) & (counts[:-1] == counts[1:] + 1)
        supernode = np.append(0, np.cumsum(~continues))[by_row.indices]
        row = np.repeat(np.arange(size), np.diff(by_row.indptr))
        self.leads_four = np.zeros(len(filled), dtype=bool)
        self.leads_four[:-3] = (supernode[:-3] == supernode[3:]) & (row[:-3] == row[3:])


class BlockCholesky:
    """One numeric factorisation L Lᵀ, with the methods of `PetscSolver`."""

    def __init__(self, elimination: Elimination) -> None:
        self._plan = elimination
        self._by_column, self._by_row = np.empty((2, len(elimination.places)))
        self._reciprocals = np.empty(len(elimination.order))

    def factorize(self, entries: Array) -> None:
        plan = self._plan
        matrix = *plan.matrix, entries.take(plan.lower_entries)
        factor = *plan.by_column, self._by_column, *plan.by_row, self._by_row
        if not decompose(*matrix, *factor, plan.places, plan.leads_four, self._reciprocals):
            raise SolverError("The matrix is not positive definite.")

    def solve(self, block: Array, transpose: bool) -> Array:
        """The solutions for a block of right-hand sides, which may be overwritten."""
        plan, block = self._plan, np.ascontiguousarray(block)
        substitute(*plan.forward, self._by_row, self._reciprocals, plan.order, False, block)
        substitute(*plan.backward, self._by_column, self._reciprocals, plan.order, True, block)
        return block

    def destroy(self) -> None:
        """There is nothing to free but arrays."""
