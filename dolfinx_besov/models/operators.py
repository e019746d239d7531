"""The discrete residual F(u; f) and its derivatives, as DOLFINx assembles them.

Vectors are local, and results are this rank's share: nothing here communicates once it is built.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
import ufl
from dolfinx import fem
from scipy import sparse

from dolfinx_besov.core.maps import Array, Indices, Mask
from dolfinx_besov.models.forms import compile_form
from dolfinx_besov.models.space import Space
from dolfinx_besov.models.weak_form import WeakForm

# At this f, Aₖ swamps A₀ in A₀ + Σₖ fₖ Aₖ, so it is measured with all its digits in any units.
HUGE = 2.0**300


class Pattern:
    """Where a sparse matrix has entries, row by row. Its values are a plain vector."""

    def __init__(self, matrix: sparse.csr_array) -> None:
        self.shape = matrix.shape
        self.columns = matrix.indices
        self._starts = matrix.indptr

    @cached_property
    def rows(self) -> Indices:
        return np.repeat(np.arange(self.shape[0], dtype=np.int32), np.diff(self._starts))

    def matrix(self, entries: Array) -> sparse.csr_array:
        return sparse.csr_array((entries, self.columns, self._starts), self.shape)

    def is_symmetric(self, entries: Array) -> bool:
        """Whether the matrix is symmetric, up to rounding."""
        matrix = self.matrix(entries)
        return bool(_is_rounding(matrix - matrix.T, matrix.diagonal()).all())


def _is_rounding(matrix: sparse.csr_array, diagonal: Array) -> Mask:
    """Which entries are negligible beside the diagonal in their row and column."""
    entries, scale = matrix.tocoo(), np.sqrt(np.abs(diagonal))
    return np.abs(entries.data) <= 1e-14 * scale[entries.row] * scale[entries.col]


class Operator(ABC):
    """A residual with its derivatives.

    Attributes:
        pattern: The sparsity of ∂F/∂u.
        is_linear: Whether ∂F/∂u is the same for every u.
    """

    pattern: Pattern
    is_linear: bool

    @abstractmethod
    def residuals(self, states: Array, f: Array) -> Array:
        """F for each column of `states`."""

    @abstractmethod
    def jacobian(self, state: Array, f: Array) -> Array:
        """The entries of ∂F/∂u."""

    @abstractmethod
    def sensitivity(self, state: Array, f: Array) -> sparse.csr_array:
        """The matrix ∂F/∂f."""

    @abstractmethod
    def gradient(self, states: Array, f: Array, adjoints: Array) -> Array:
        """The sum of (∂F/∂f)ᵀ λ over paired columns u and λ, without forming the matrices."""

    def is_symmetric(self, entries: Array) -> bool:
        """Whether a result of `jacobian` is symmetric."""
        return self.pattern.is_symmetric(entries)


class AssembledOperator(Operator):
    """Any residual, assembled anew each time. Building it is collective."""

    def __init__(self, weak: WeakForm) -> None:
        space, field = weak.space.dolfinx, weak.field.dolfinx
        self._weak = weak
        self._adjoint = fem.Function(space)
        tested = ufl.replace(weak.form, {weak.v: self._adjoint})
        self._residual = compile_form(weak.form)
        self._gradient = compile_form(ufl.derivative(tested, weak.f, ufl.TestFunction(field)))
        self._jacobian = _MatrixAssembler(
            weak.derivative(weak.u, ufl.TrialFunction(space)), slice(weak.space.local_size)
        )
        self._sensitivity = _sensitivity_assembler(weak)
        if weak.is_bilinear:
            self._drop_vanishing_entries()
        self.pattern = self._jacobian.pattern
        self.is_linear = weak.is_linear

    def residuals(self, states: Array, f: Array) -> Array:
        result = np.zeros(states.shape[::-1])
        for residual, state in zip(result, states.T, strict=True):
            self._move_to(state, f)
            fem.assemble_vector(residual, self._residual)
        return result.T

    def jacobian(self, state: Array, f: Array) -> Array:
        self._move_to(state, f)
        return self._jacobian.entries()

    def sensitivity(self, state: Array, f: Array) -> sparse.csr_array:
        self._move_to(state, f)
        return self._sensitivity.pattern.matrix(self._sensitivity.entries())

    def gradient(self, states: Array, f: Array, adjoints: Array) -> Array:
        result = np.zeros(len(f))
        for state, adjoint in zip(states.T, adjoints.T, strict=True):
            self._move_to(state, f)
            self._adjoint.x.array[:] = adjoint
            fem.assemble_vector(result, self._gradient)
        return result

    def _drop_vanishing_entries(self) -> None:
        """Forget the entries of A₀ + Σₖ fₖ Aₖ that are zero for every f, and only cause fill."""
        state, pattern = self._weak.u.x.array, self._jacobian.pattern
        generic = np.random.default_rng(0).uniform(1, 2, self._weak.field.local_size)
        vanishing = np.ones(len(pattern.columns), dtype=bool)
        for f in 0 * generic, HUGE * generic:  # A₀ alone, then the Aₖ alone.
            matrix = pattern.matrix(self.jacobian(state, f))
            vanishing &= _is_rounding(matrix, matrix.diagonal())
        self._jacobian.keep(~vanishing)

    def _move_to(self, state: Array, f: Array) -> None:
        self._weak.u.x.array[:] = state
        self._weak.f.x.array[:] = f


class _MatrixAssembler:
    """Assembles a bilinear form over this rank's cells into the entries of a fixed pattern."""

    def __init__(self, form: ufl.Form, columns: slice) -> None:
        self._form = compile_form(form)
        self._matrix = fem.create_matrix(self._form)
        # DOLFINx stores blocks, and keeps room for columns that only other ranks fill. Numbering
        # its entries shows where those of the plain local matrix are.
        self._matrix.data[:] = np.arange(1, self._matrix.data.size + 1)
        numbered = sparse.csr_array(self._matrix.to_scipy(ghosted=True).tocsr()[:, columns])
        self._places = numbered.data.astype(np.int32) - 1
        self.pattern = Pattern(numbered)

    def entries(self) -> Array:
        self._matrix.data[:] = 0
        fem.assemble_matrix(self._matrix, self._form)
        return self._matrix.data[self._places]

    def keep(self, wanted: Mask) -> None:
        """Narrow the pattern to some of its entries."""
        self._places = self._places[wanted]
        matrix = self.pattern.matrix(wanted.astype(float))
        matrix.eliminate_zeros()
        self.pattern = Pattern(matrix)


def _sensitivity_assembler(weak: WeakForm) -> _MatrixAssembler:
    field, components = weak.field, weak.space.components
    if components == 1:
        direction = ufl.TrialFunction(field.dolfinx)
    else:
        # DOLFINx assembles square blocks only, so the field is padded with idle components.
        direction = ufl.TrialFunction(Space(field.domain, field.degree, components).dolfinx)[0]
    columns = slice(0, field.local_size * components, components)
    return _MatrixAssembler(weak.derivative(weak.f, direction), columns)
