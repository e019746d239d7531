"""The Gaussian whose precision is a sketched Hessian plus a sparse matrix."""

from weakref import WeakKeyDictionary

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from dolfinx_besov.core.cholesky import BlockCholesky, Elimination
from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.core.sparse_kernels import substitute
from dolfinx_besov.inference.precision import Precision
from dolfinx_besov.inference.sketch import Sketch
from dolfinx_besov.inference.target import Target
from dolfinx_besov.priors.law import Coupling

_ROWS_AT_ONCE = 64


class SparseRoot(BlockCholesky):
    """L, for the prior's precision Q = diag(sites) + Dᵀ diag(bonds) D = L Lᵀ."""

    def __init__(self, coupling: Coupling, sites: Array, bonds: Array) -> None:
        if coupling not in _PLANS:
            _PLANS[coupling] = _plan(coupling)
        elimination, products = _PLANS[coupling]
        super().__init__(elimination)
        self.factorize(np.append(products @ bonds[coupling.group], sites))

    def whiten(self, rows: Array) -> Array:
        """L⁻¹ times each row."""
        return self._substitute(rows, self._plan.forward, self._by_row, False)

    def colour(self, rows: Array) -> Array:
        """L⁻ᵀ times each row."""
        return self._substitute(rows, self._plan.backward, self._by_column, True)

    def _substitute(self, rows: Array, pattern: tuple, values: Array, backwards: bool) -> Array:
        block = np.array(np.atleast_2d(rows).T, order="C")
        substitute(*pattern, values, self._reciprocals, self._plan.order, backwards, block)
        return block.T.reshape(rows.shape)


class CoupledPrecision(Precision):
    """P = BᵀWB + Q. In the coordinates Lᵀx it is a `Precision` with unit sites. Collective.

    What the sketch leaves out is ignored, since on a lattice no diagonal can stand in for it.
    """

    def __init__(
        self, target: Target, sketch: Sketch, noise: float, sites: Array, bonds: Array
    ) -> None:
        assert target.prior.coupling is not None
        self.root = root = SparseRoot(target.prior.coupling, sites, bonds)
        pieces = target.ensemble.slices(sketch.rank, _ROWS_AT_ONCE)
        rows = sketch.rows
        if pieces:
            rows = target.ensemble.stack(lambda piece: root.whiten(sketch.rows[piece]), pieces)
        whitened = Sketch(sketch.directions, rows, rows[:0], sketch.fixed)
        super().__init__(whitened, noise, np.ones(sites.size), target.ensemble)

    def solve(self, vector: Array) -> Array:
        whitened = self.root.whiten(vector)
        return self.root.colour(whitened - super().response(whitened @ self._rows.T))

    def response(self, seen: Array) -> Array:
        return self.root.colour(super().response(seen))

    def sample(self, random: np.random.Generator, count: int) -> Array:
        return self.root.colour(super().sample(random, count))


_PLANS: WeakKeyDictionary[Coupling, tuple[Elimination, sparse.csr_array]] = WeakKeyDictionary()


def _plan(coupling: Coupling) -> tuple[Elimination, sparse.csr_array]:
    """The symbolic factorisation, and the matrix from the weights of D's rows to Q's entries."""
    matrix, size = coupling.matrix.tocoo(), coupling.matrix.shape[1]
    own_row = sparse.csr_array((np.ones(matrix.nnz), (np.arange(matrix.nnz), matrix.row)))
    one, other = (own_row @ own_row.T).nonzero()
    products = sparse.csr_array(
        (matrix.data[one] * matrix.data[other], (np.arange(one.size), matrix.row[one])),
        (one.size, matrix.shape[0]),
    )
    rows, columns = (np.append(matrix.col[ends], np.arange(size)) for ends in (one, other))
    return Elimination(size, rows, columns, _minimum_degree), products


def _minimum_degree(graph: sparse.csr_array) -> Indices:
    dominant = (graph + sparse.diags_array(graph.sum(axis=1))).tocsc()
    return np.argsort(splu(dominant, "MMD_AT_PLUS_A", options={"SymmetricMode": True}).perm_c)
