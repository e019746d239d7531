"""Tensor products of sparse one-dimensional operators, applied without being formed.

Arrays have one axis per space dimension, then the block's columns.
"""

from collections.abc import Sequence
from math import prod

import numpy as np
from scipy import sparse

from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.wavelets.kernels import Rows, along_lines, along_middle_axis, scattered

# On a structured mesh, the lines through the points hold a small multiple of their number.
_GRID_OVERHEAD = 8


class GridOperator:
    """The Kronecker product of one matrix per axis, from `first_axis` on."""

    def __init__(self, matrices: Sequence[sparse.csr_array], first_axis: int = 0) -> None:
        self.shape_out = tuple(matrix.shape[0] for matrix in matrices)
        self.shape_in = tuple(matrix.shape[1] for matrix in matrices)
        numbered = list(enumerate(matrices, first_axis))
        # The first axis has the longest inner loops, so it takes the largest array.
        self._forward = [(axis, _rows(matrix)) for axis, matrix in reversed(numbered)]
        self._backward = [(axis, _rows(matrix.T)) for axis, matrix in numbered]

    def apply(self, array: Array) -> Array:
        return _sweep(self._forward, array)

    def transpose(self, array: Array) -> Array:
        return _sweep(self._backward, array)


class _OnLines:
    """For points on few lines along the first axis: onto those lines, and then along them."""

    def __init__(self, matrices: Sequence[sparse.csr_array], rows: Sequence[Indices]) -> None:
        self._across = GridOperator(matrices[1:], first_axis=1)
        self._lines_shape = (matrices[0].shape[1], *self._across.shape_out)
        line = np.ravel_multi_index((0 * rows[0], *rows[1:]), self._lines_shape)
        self._along = _rows(matrices[0]), np.column_stack([rows[0], line])

    def apply(self, array: Array) -> Array:
        lines = np.ascontiguousarray(self._across.apply(array))
        block = np.zeros((len(self._along[1]), array.shape[-1]))
        along_lines(*self._along, lines.reshape(len(lines), -1, block.shape[1]), block, False)
        return block

    def transpose(self, block: Array) -> Array:
        lines = np.zeros((*self._lines_shape, block.shape[1]))
        flat = lines.reshape(len(lines), -1, block.shape[1])
        along_lines(*self._along, flat, np.ascontiguousarray(block), True)
        return self._across.transpose(lines)


class _Scattered:
    def __init__(self, matrices: Sequence[sparse.csr_array], rows: Sequence[Indices]) -> None:
        missing = 3 - len(matrices)
        self._shape = tuple(matrix.shape[1] for matrix in matrices)
        self._padded_shape = self._shape + (1,) * missing
        self._axes = tuple(map(_rows, [*matrices, *[sparse.eye_array(1)] * missing]))
        self._points = np.column_stack([*rows, *[np.zeros_like(rows[0])] * missing])

    def apply(self, array: Array) -> Array:
        block = np.zeros((len(self._points), array.shape[-1]))
        grid = np.ascontiguousarray(array).reshape(*self._padded_shape, -1)
        scattered(*self._axes, self._points, grid, block, False)
        return block

    def transpose(self, block: Array) -> Array:
        grid = np.zeros((*self._padded_shape, block.shape[1]))
        scattered(*self._axes, self._points, grid, np.ascontiguousarray(block), True)
        return grid.reshape(*self._shape, -1)


def at_points(
    matrices: Sequence[sparse.csr_array], rows: Sequence[Indices]
) -> _OnLines | _Scattered:
    """Some rows of a Kronecker product: point i takes row `rows[axis][i]` of each matrix."""
    on_lines = matrices[0].shape[1] * prod(matrix.shape[0] for matrix in matrices[1:])
    structured = len(matrices) == 1 or on_lines <= _GRID_OVERHEAD * rows[0].size
    return (_OnLines if structured else _Scattered)(matrices, rows)


def _rows(matrix: sparse.sparray) -> Rows:
    csr = matrix.tocsr()
    return csr.indptr.astype(np.int64), csr.indices.astype(np.int64), csr.data.astype(float)


def _sweep(operators: list[tuple[int, Rows]], array: Array) -> Array:
    for axis, rows in operators:
        before, length, after = array.shape[:axis], array.shape[axis], array.shape[axis + 1 :]
        slabs = np.ascontiguousarray(array).reshape(prod(before), length, prod(after))
        result = np.empty((prod(before), rows[0].size - 1, prod(after)))
        along_middle_axis(rows, slabs, result)
        array = result.reshape(*before, result.shape[1], *after)
    return array
