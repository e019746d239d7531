"""The discrete residual F(u; f) and its derivatives, as DOLFINx assembles them.

Vectors are local, and results are this rank's share: nothing here communicates once it is built.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import ufl
from dolfinx import fem
from scipy import sparse

from dolfinx_besov.core.maps import Array, Indices, Mask
from dolfinx_besov.models.forms import compile_form
from dolfinx_besov.models.parameters import Samples, Values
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
        # Two products show most matrices that are not.
        probe, largest = np.cos(np.arange(self.shape[0])), np.abs(entries).max(initial=0)
        if np.abs(matrix @ probe - probe @ matrix).max(initial=0) > 1e-10 * largest:
            return False
        return bool(_is_rounding(matrix - matrix.T, matrix.diagonal()).all())


def _is_rounding(matrix: sparse.csr_array, diagonal: Array) -> Mask:
    """Which entries are negligible beside the diagonal in their row and column."""
    entries, scale = matrix.tocoo(), np.sqrt(np.abs(diagonal))
    return np.abs(entries.data) <= 1e-14 * scale[entries.row] * scale[entries.col]


class Operator(ABC):
    """A residual with its derivatives. Here f is all the numbers that it takes, end to end.

    Attributes:
        pattern: The sparsity of ∂F/∂u.
        is_linear: Whether ∂F/∂u is the same for every u.
        is_homogeneous: Whether F is also zero at u = 0.
    """

    pattern: Pattern
    is_linear: bool
    is_homogeneous: bool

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


class Term:
    """An operator as a function of the unknowns, which `samples` turns into what it takes."""

    def __init__(self, operator: Operator, samples: Samples) -> None:
        self.operator, self.samples = operator, samples

    def residuals(self, states: Array, at: Values) -> Array:
        return self.operator.residuals(states, self.samples.values(at))

    def jacobian(self, state: Array, at: Values) -> Array:
        """The entries of the derivative by the state."""
        return self.operator.jacobian(state, self.samples.values(at))

    def matrix(self, state: Array, at: Values) -> sparse.csr_array:
        """The derivative by the state."""
        return self.operator.pattern.matrix(self.jacobian(state, at))

    def sensitivity(self, state: Array, at: Values) -> sparse.csr_array:
        """The derivative by the unknowns."""
        return self.samples.chain(self.operator.sensitivity(state, self.samples.values(at)), at)

    def gradient(self, states: Array, at: Values, adjoints: Array) -> Array:
        """The sum of sensitivityᵀ λ over paired columns u and λ."""
        weights = self.operator.gradient(states, self.samples.values(at), adjoints)
        return self.samples.pull_back(weights, at)


class AssembledOperator(Operator):
    """Any form, assembled anew each time. Building it is collective."""

    def __init__(self, weak: WeakForm) -> None:
        self._weak = weak
        self._adjoint = fem.Function(weak.test_space.dolfinx)
        self._residual = compile_form(weak.form)
        self._jacobian = _MatrixAssembler(weak, weak.u, weak.space)
        self._sensitivities = [_MatrixAssembler(weak, *each) for each in weak.inputs]
        tested = ufl.replace(weak.form, {weak.v: self._adjoint})
        self._gradients = [
            compile_form(ufl.derivative(tested, function, ufl.TestFunction(space.dolfinx)))
            for function, space in weak.inputs
        ]
        if weak.is_bilinear and weak.test_space is weak.space:
            self._drop_vanishing_entries()
        self.pattern = self._jacobian.pattern
        self.is_linear, self.is_homogeneous = weak.is_linear, weak.is_homogeneous

    def residuals(self, states: Array, f: Array) -> Array:
        result = np.zeros((states.shape[1], self.pattern.shape[0]))
        for residual, state in zip(result, states.T, strict=True):
            self._weak.move_to(state, f)
            fem.assemble_vector(residual, self._residual)
        return result.T

    def jacobian(self, state: Array, f: Array) -> Array:
        self._weak.move_to(state, f)
        return self._jacobian.entries()

    def sensitivity(self, state: Array, f: Array) -> sparse.csr_array:
        self._weak.move_to(state, f)
        parts = [each.pattern.matrix(each.entries()) for each in self._sensitivities]
        if len(parts) == 1:
            return parts[0]
        return sparse.hstack([sparse.csr_array((self.pattern.shape[0], 0)), *parts], format="csr")

    def gradient(self, states: Array, f: Array, adjoints: Array) -> Array:
        result = np.zeros(len(f))
        for state, adjoint in zip(states.T, adjoints.T, strict=True):
            self._weak.move_to(state, f)
            self._adjoint.x.array[:] = adjoint[: len(self._adjoint.x.array)]
            for part, form in zip(self._weak.parts, self._gradients, strict=True):
                fem.assemble_vector(result[part], form)
        return result

    def _drop_vanishing_entries(self) -> None:
        """Forget the entries of A₀ + Σₖ fₖ Aₖ that are zero for every f, and only cause fill."""
        state, pattern = self._weak.u.x.array, self._jacobian.pattern
        generic = np.random.default_rng(0).uniform(1, 2, self._weak.samples.size)
        vanishing = np.ones(len(pattern.columns), dtype=bool)
        for f in 0 * generic, HUGE * generic:  # A₀ alone, then the Aₖ alone.
            matrix = pattern.matrix(self.jacobian(state, f))
            vanishing &= _is_rounding(matrix, matrix.diagonal())
        self._jacobian.keep(~vanishing)


class _MatrixAssembler:
    """Assembles a form's derivative over this rank's cells into the entries of a fixed pattern."""

    def __init__(self, weak: WeakForm, function: fem.Function, space: Space) -> None:
        # DOLFINx assembles square blocks only, so a scalar side is padded with idle components.
        tests, width = weak.test_space, max(space.block_size, weak.test_space.block_size)
        form = weak.derivative(function, _padded(ufl.TrialFunction, space, width))
        if tests.block_size < width:
            form = ufl.replace(form, {weak.v: _padded(ufl.TestFunction, tests, width)})
        self._form = compile_form(form)
        self._matrix = fem.create_matrix(self._form)
        # DOLFINx stores blocks, and keeps room for columns that only other ranks fill. Numbering
        # its entries shows where those of the plain local matrix are.
        self._matrix.data[:] = np.arange(1, self._matrix.data.size + 1)
        strides = [(each.element_size, width // each.block_size) for each in (tests, space)]
        rows, columns = (slice(0, size * stride, stride) for size, stride in strides)
        numbered = sparse.csr_array(self._matrix.to_scipy(ghosted=True).tocsr()[rows, columns])
        numbered.resize(tests.local_size, space.local_size)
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


def _padded(argument: Callable[[Any], Any], space: Space, width: int) -> Any:
    if space.block_size == width:
        return argument(space.dolfinx)
    return argument(Space(space.domain, space.degree, width, is_broken=space.is_broken).dolfinx)[0]
