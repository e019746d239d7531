"""Residuals of the form (A₀ + Σₖ fₖ Aₖ) u, for which sparse products replace assembly."""

from functools import cached_property

import numpy as np
import ufl
from dolfinx import fem
from scipy import sparse

from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.core.sparse_kernels import multiply
from dolfinx_besov.models.forms import compile_form
from dolfinx_besov.models.operators import HUGE, Operator, Pattern
from dolfinx_besov.models.weak_form import WeakForm

# Beyond this the tensor takes much memory, and assembly is cheap beside a factorisation.
MOST_ENTRIES = 10_000_000


def suits_tensor(weak: WeakForm) -> bool:
    """Whether a form can be tabulated, and is small enough."""
    space = weak.space
    per_cell = (space.cell_nodes.shape[1] * space.components) ** 2 * weak.field.cell_nodes.shape[1]
    return per_cell * len(space.domain.arrays.cells) <= MOST_ENTRIES and weak.is_bilinear


class TensorOperator(Operator):
    """Holds Aₖ[i, j] for all k as one sparse tensor. Building it is collective.

    Entries that vanish for every f are left out, such as those across the diagonals of a grid of
    right triangles, which also makes the factorisation cheaper.
    """

    is_linear = True

    def __init__(self, weak: WeakForm) -> None:
        size, fields = weak.space.local_size, weak.field.local_size
        i, j, k, values = _tabulate(weak)
        self.pattern, entry = _pattern_of(i, j, (size, size))
        tensor = sparse.csr_array((values, (entry, k)), (len(self.pattern.columns), fields + 1))
        self._constant = tensor[:, [fields]].toarray()[:, 0]
        self._tensor = tensor[:, :fields]
        self._transposed = self._tensor.T
        self._matrix = self.pattern.matrix(self._constant)
        generic = np.random.default_rng(0).uniform(1, 2, fields)
        parts = self._constant, self._tensor @ generic
        self._symmetric = all(self.pattern.is_symmetric(part) for part in parts)

    def residuals(self, states: Array, f: Array) -> Array:
        if not states.any():
            return np.zeros(states.shape)
        self._matrix.data = self.jacobian(states[:, 0], f)
        return multiply(self._matrix, states)

    def jacobian(self, state: Array, f: Array) -> Array:
        return self._tensor @ f + self._constant

    def sensitivity(self, state: Array, f: Array) -> sparse.csr_array:
        pattern, tensor = self._by_state
        return pattern.matrix(tensor @ state)

    def gradient(self, states: Array, f: Array, adjoints: Array) -> Array:
        left = adjoints.take(self.pattern.rows, axis=0)
        right = states.take(self.pattern.columns, axis=0)
        return self._transposed @ np.einsum("ep,ep->e", left, right)

    def is_symmetric(self, entries: Array) -> bool:
        return self._symmetric

    @cached_property
    def _by_state(self) -> tuple[Pattern, sparse.csr_array]:
        """The pattern of ∂F/∂f, and the tensor arranged to give its entries from u."""
        size, tensor = self.pattern.shape[0], self._tensor.tocoo()
        i, j = self.pattern.rows[tensor.row], self.pattern.columns[tensor.row]
        pattern, entry = _pattern_of(i, tensor.col, (size, tensor.shape[1]))
        return pattern, sparse.csr_array((tensor.data, (entry, j)), (len(pattern.columns), size))


def _pattern_of(rows: Indices, columns: Indices, shape: tuple[int, int]) -> tuple[Pattern, Indices]:
    """The pattern that holds some index pairs, and each pair's place in it."""
    pairs, places = np.unique(rows.astype(np.int64) * shape[1] + columns, return_inverse=True)
    indices = tuple(index.astype(np.int32) for index in np.divmod(pairs, shape[1]))
    return Pattern(sparse.csr_array((np.ones(len(pairs)), indices), shape)), places.astype(np.int32)


def _tabulate(weak: WeakForm) -> list[np.ndarray]:
    """Each cell's non-zero Aₖ[i, j] as arrays i, j, k and value. A₀ has k = the field's size.

    With no continuity between cells, one assembly tries a pair of shape functions in all of them.
    """
    space, field = weak.space, weak.field
    cells = len(space.cell_nodes)
    states, fields = space.broken(), field.broken()
    u, f, v = fem.Function(states), fem.Function(fields), ufl.TestFunction(states)
    form = compile_form(ufl.replace(weak.form, {weak.u: u, weak.f: f, weak.v: v}))
    dofs = space.dofs(space.cell_nodes).reshape(cells, -1).astype(np.int32)
    broken_dofs = space.dofs(states.dofmap.list[:cells]).reshape(cells, -1)

    def respond() -> Array:
        return fem.assemble_vector(form).array[broken_dofs]

    found = []

    def record(values: Array, j: np.ndarray, k: np.ndarray) -> None:
        cell, i = np.nonzero(values)
        found.append((dofs[cell, i], j[cell], k[cell], values[cell, i]))

    for j, broken_j in zip(dofs.T, broken_dofs.T, strict=True):
        u.x.array[:] = f.x.array[:] = 0
        u.x.array[broken_j] = 1
        constant = respond()
        record(constant, j, np.full(cells, field.local_size, dtype=np.int32))
        for k, broken_k in zip(field.cell_nodes.T, fields.dofmap.list[:cells].T, strict=True):
            f.x.array[:] = 0
            f.x.array[broken_k] = HUGE
            record((respond() - constant) / HUGE, j, k)
    return [np.concatenate(column) for column in zip(*found, strict=True)]
