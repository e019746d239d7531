"""Tensor products of sparse one-dimensional operators, applied without being formed.

Arrays have one axis per space dimension, then the block's columns, which the compiled loops
run over innermost.
"""

from collections.abc import Sequence
from math import prod

import numba
import numpy as np
from scipy import sparse

from dolfinx_besov.maps import Array, Indices

type Rows = tuple[Indices, Indices, Array]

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
        along = matrices[0][rows[0]].tocoo()
        places = (along.col, *(axis[along.row] for axis in rows[1:]))
        entries = along.data, (along.row, np.ravel_multi_index(places, self._lines_shape))
        self._along = GridOperator(
            [sparse.csr_array(entries, (rows[0].size, prod(self._lines_shape)))]
        )

    def apply(self, array: Array) -> Array:
        return self._along.apply(self._across.apply(array).reshape(-1, array.shape[-1]))

    def transpose(self, block: Array) -> Array:
        return self._across.transpose(self._along.transpose(block).reshape(*self._lines_shape, -1))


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
        _scattered(*self._axes, self._points, grid, block, False)
        return block

    def transpose(self, block: Array) -> Array:
        grid = np.zeros((*self._padded_shape, block.shape[1]))
        _scattered(*self._axes, self._points, grid, np.ascontiguousarray(block), True)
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
        _along_middle_axis(rows, slabs, result)
        array = result.reshape(*before, result.shape[1], *after)
    return array


_ROWS = "Tuple((i8[::1], i8[::1], f8[::1]))"


@numba.njit(f"void({_ROWS}, f8[:, :, ::1], f8[:, :, ::1])", cache=True, fastmath={"contract"})
def _along_middle_axis(rows: Rows, slabs: Array, result: Array) -> None:
    starts, columns, values = rows
    width = slabs.shape[2]
    for slab in range(slabs.shape[0]):
        for row in range(starts.size - 1):
            if width == 1:
                total = 0.0
                for entry in range(starts[row], starts[row + 1]):
                    total += values[entry] * slabs[slab, columns[entry], 0]
                result[slab, row, 0] = total
                continue
            target = result[slab, row]
            target[:] = 0.0
            for entry in range(starts[row], starts[row + 1]):
                value, source = values[entry], slabs[slab, columns[entry]]
                for column in range(width):
                    target[column] += value * source[column]


@numba.njit(
    f"void({_ROWS}, {_ROWS}, {_ROWS}, i8[:, ::1], f8[:, :, :, ::1], f8[:, ::1], b1)",
    cache=True,
    fastmath={"contract"},
)
def _scattered(
    x: Rows, y: Rows, z: Rows, points: Indices, grid: Array, block: Array, transposed: bool
) -> None:
    for point in range(len(points)):
        row_x, row_y, row_z = points[point]
        for i in range(x[0][row_x], x[0][row_x + 1]):
            for j in range(y[0][row_y], y[0][row_y + 1]):
                for k in range(z[0][row_z], z[0][row_z + 1]):
                    weight = x[2][i] * y[2][j] * z[2][k]
                    a, b, c = x[1][i], y[1][j], z[1][k]
                    if transposed:
                        for column in range(block.shape[1]):
                            grid[a, b, c, column] += weight * block[point, column]
                    else:
                        for column in range(block.shape[1]):
                            block[point, column] += weight * grid[a, b, c, column]
