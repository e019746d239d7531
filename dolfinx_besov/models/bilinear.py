"""Residuals of the form (A₀ + Σₖ fₖ Aₖ) u, for which sparse products replace assembly."""

from collections.abc import Sequence
from functools import cached_property, reduce
from typing import cast

import numpy as np
import ufl
from dolfinx import fem
from scipy import sparse

from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.core.sparse_kernels import multiply, outer_products
from dolfinx_besov.models.forms import compile_form
from dolfinx_besov.models.operators import HUGE, Operator, Pattern, Term
from dolfinx_besov.models.parameters import Joined, slices
from dolfinx_besov.models.weak_form import WeakForm

# Beyond this the tensor takes much memory, and assembly is cheap beside a factorisation.
MOST_ENTRIES = 16_000_000
# Beside the largest that a cell gives to the same component's equations.
ROUNDING = 4e-15


def suits_tensor(weak: WeakForm) -> bool:
    """Whether a form can be tabulated, and is small enough."""
    space, inputs = weak.space, sum(field.cell_dofs.shape[1] for _, field in weak.inputs)
    entries = space.cell_dofs.shape[1] ** 2 * inputs * len(space.domain.arrays.cells)
    return entries <= MOST_ENTRIES and weak.is_bilinear


class TensorOperator(Operator):
    """Holds Aₖ[i, j] for all k as one sparse tensor.

    Args:
        size: The length of u.
        fields: The length of f, which is also the k of A₀.
        entries: Arrays i, j, k and value. Repeated ones are summed.
    """

    is_linear = is_homogeneous = True

    def __init__(self, size: int, fields: int, entries: Sequence[np.ndarray]) -> None:
        i, j, k, values = entries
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
        pattern = self.pattern
        return self._transposed @ outer_products(pattern.rows, pattern.columns, adjoints, states)

    def entries(self) -> list[np.ndarray]:
        """Arrays i, j, k and value that would build it again."""
        whole = sparse.hstack([self._tensor, self._constant[:, None]], format="coo")
        return [
            self.pattern.rows[whole.row],
            self.pattern.columns[whole.row],
            whole.col,
            whole.data,
        ]

    def is_symmetric(self, entries: Array) -> bool:
        return self._symmetric

    @cached_property
    def _by_state(self) -> tuple[Pattern, sparse.csr_array]:
        """The pattern of ∂F/∂f, and the tensor arranged to give its entries from u."""
        size, tensor = self.pattern.shape[0], self._tensor.tocoo()
        i, j = self.pattern.rows[tensor.row], self.pattern.columns[tensor.row]
        pattern, entry = _pattern_of(i, tensor.col, (size, tensor.shape[1]))
        return pattern, sparse.csr_array((tensor.data, (entry, j)), (len(pattern.columns), size))


def merged(terms: Sequence[Term]) -> list[Term]:
    """Tensors' terms, with those that depend on the same variables as one, to save calls."""
    result = []
    for variables in dict.fromkeys(each.samples.variables for each in terms):
        own = [each for each in terms if each.samples.variables == variables]
        samples, pieces = Joined([each.samples for each in own]), []
        for term, part in zip(own, slices([each.samples.size for each in own]), strict=True):
            i, j, k, values = cast(TensorOperator, term.operator).entries()
            pieces.append(
                (i, j, np.where(k < term.samples.size, part.start + k, samples.size), values)
            )
        entries = [np.concatenate(column) for column in zip(*pieces, strict=True)]
        operator = TensorOperator(own[0].operator.pattern.shape[0], samples.size, entries)
        result.append(Term(operator, samples))
    return result


def _pattern_of(rows: Indices, columns: Indices, shape: tuple[int, int]) -> tuple[Pattern, Indices]:
    """The pattern that holds some index pairs, and each pair's place in it."""
    pairs, places = np.unique(rows.astype(np.int64) * shape[1] + columns, return_inverse=True)
    indices = tuple(index.astype(np.int32) for index in np.divmod(pairs, shape[1]))
    return Pattern(sparse.csr_array((np.ones(len(pairs)), indices), shape)), places.astype(np.int32)


def tabulate(weak: WeakForm) -> TensorOperator:
    """The tensor of a bilinear form. Collective.

    With no continuity between cells, one assembly tries a pair of shape functions in all of them.
    Entries that vanish for every f are left out, such as those across the diagonals of a grid of
    right triangles, which also makes the factorisation cheaper.
    """
    space, states = weak.space, weak.space.broken()
    cells = len(space.domain.cells)
    fields = [field.broken() for _, field in weak.inputs]
    u, *inputs = (fem.Function(each.dolfinx) for each in [states, *fields])
    twins = {function: twin for (function, _), twin in zip(weak.inputs, inputs, strict=True)}
    twins |= {weak.u: u, weak.v: ufl.TestFunction(states.dolfinx)}
    form = compile_form(ufl.replace(weak.form, twins))
    dofs, broken_dofs = space.cell_dofs[:cells], states.cell_dofs[:cells]
    trials = [
        (f.x.array, broken_k, part.start + k)
        for f, broken, (_, field), part in zip(inputs, fields, weak.inputs, weak.parts, strict=True)
        for broken_k, k in zip(broken.cell_dofs[:cells].T, field.cell_dofs.T, strict=True)
    ]

    def respond() -> Array:
        return fem.assemble_vector(form).array[broken_dofs]

    found = []

    def record(values: Array, j: np.ndarray, k: np.ndarray) -> None:
        sizes, kept = np.abs(values), np.empty(values.shape, dtype=bool)
        for own in space.component_columns:
            kept[:, own] = ~(
                sizes[:, own] <= ROUNDING * reduce(np.maximum, sizes[:, own].T)[:, None]
            )
        cell, i = np.nonzero(kept)
        found.append((dofs[cell, i], j[cell], k[cell], values[cell, i]))

    for j, broken_j in zip(dofs.T, broken_dofs.T, strict=True):
        u.x.array[:] = 0
        u.x.array[broken_j] = 1
        constant = respond()
        record(constant, j, np.full(cells, weak.samples.size, dtype=np.int32))
        for f, broken_k, k in trials:
            f[broken_k] = HUGE
            record((respond() - constant) / HUGE, j, k)
            f[broken_k] = 0
    entries = [np.concatenate(column) for column in zip(*found, strict=True)]
    return TensorOperator(space.local_size, weak.samples.size, entries)
