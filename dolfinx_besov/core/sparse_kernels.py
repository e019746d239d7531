"""Compiled loops for sparse matrices times blocks, and for a sparse Cholesky factorisation.

A block is stored row by row, so each matrix entry is read once and applied to a contiguous row.
Indices are unsigned, which spares the test for negative ones.
"""

import numba
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from dolfinx_besov.core.compiling import compiled
from dolfinx_besov.core.maps import Array, Mask

type Unsigned = NDArray[np.uint32]

_VECTOR, _BLOCK, _INDICES = numba.float64[::1], numba.float64[:, ::1], numba.uint32[::1]
_ROWS = _INDICES, _INDICES, _VECTOR  # A CSR matrix's starts, columns and values.


def unsigned(indices: np.ndarray) -> Unsigned:
    return indices.astype(np.int32, copy=False).view(np.uint32)


def multiply(matrix: sparse.csr_array, block: Array, onto: Array | None = None) -> Array:
    """`matrix @ block`, a few times faster than SciPy's on wide blocks and on small matrices.

    It is added in place to `onto`, if that is given.
    """
    shape = matrix.shape[0], block.shape[1]
    if len(block) != matrix.shape[1] or (onto is not None and onto.shape != shape):
        raise ValueError(f"A block of shape {block.shape} does not suit a {matrix.shape} matrix.")
    result = np.empty(shape) if onto is None else onto
    block = np.ascontiguousarray(block, dtype=float)
    rows = unsigned(matrix.indptr), unsigned(matrix.indices), matrix.data
    _multiply(*rows, block, result, onto is not None)
    return result


def outer_products(rows: np.ndarray, columns: np.ndarray, left: Array, right: Array) -> Array:
    """Some entries of `left @ right.T`."""
    blocks = (np.require(each, float, ["C", "W"]) for each in (left, right))
    return _outer_products(unsigned(rows), unsigned(columns), *blocks)


@compiled((_INDICES, _INDICES, _BLOCK, _BLOCK))
def _outer_products(rows: Unsigned, columns: Unsigned, left: Array, right: Array) -> Array:
    result = np.zeros(len(rows))
    for p in range(len(rows)):
        for k in range(left.shape[1]):
            result[p] += left[rows[p], k] * right[columns[p], k]
    return result


def add_transposed(matrix: sparse.csr_array, block: Array, out: Array) -> None:
    """Add `matrix.T @ block` to the last columns of `out`."""
    if (len(block), len(out)) != matrix.shape or block.shape[1] > out.shape[1]:
        raise ValueError(f"Blocks of {block.shape} and {out.shape} do not fit {matrix.shape}.")
    rows = unsigned(matrix.indptr), unsigned(matrix.indices), matrix.data
    _add_transposed(*rows, np.ascontiguousarray(block), out)


@compiled((*_ROWS, _BLOCK, _BLOCK))
def _add_transposed(
    starts: Unsigned, columns: Unsigned, values: Array, block: Array, out: Array
) -> None:
    width = np.uint64(block.shape[1])
    first = np.uint64(out.shape[1]) - width
    for row in range(len(block)):
        for p in range(starts[row], starts[row + 1]):
            target, value = columns[p], values[p]
            for column in range(width):
                out[target, first + column] += value * block[row, column]


@compiled((_BLOCK,))
def nonzero_columns(block: Array) -> Mask:
    """`block.any(axis=0)`, which stops reading once it knows."""
    found = np.zeros(block.shape[1], dtype=np.bool_)
    for column in range(len(found)):
        for row in range(len(block)):
            if block[row, column] != 0:
                found[column] = True
                break
    return found


@numba.njit(inline="always")
def _dot(start: int, end: int, rows: Unsigned, weights: Array, block: Array) -> float:
    """`_combine_rows` for a block of one column."""
    result = 0.0
    for p in range(start, end):
        result += weights[p] * block[rows[p], 0]
    return result


@numba.njit(inline="always")
def _combine_rows(
    start: int, end: int, rows: Unsigned, weights: Array, block: Array, sums: Array
) -> None:
    """Set `sums` to Σ weights[p] · block[rows[p]] for p from `start` to `end`."""
    if 1 < len(sums) <= 4:
        # So few sums stay in registers. Missing columns repeat the last.
        last = np.uint64(len(sums) - 1)
        third, w, x, y, z = min(np.uint64(2), last), 0.0, 0.0, 0.0, 0.0
        for q in range(start, end):
            row, weight = rows[q], weights[q]
            w, x = w + weight * block[row, 0], x + weight * block[row, 1]
            y, z = y + weight * block[row, third], z + weight * block[row, last]
        sums[0], sums[1], sums[third], sums[last] = w, x, y, z
        return
    for column in range(len(sums)):
        sums[column] = 0
    p = np.int64(start)
    while p + 4 <= end:
        i, j, k, m = rows[p], rows[p + 1], rows[p + 2], rows[p + 3]
        a, b, c, d = weights[p], weights[p + 1], weights[p + 2], weights[p + 3]
        for column in range(len(sums)):
            sums[column] += (a * block[i, column] + b * block[j, column]) + (
                c * block[k, column] + d * block[m, column]
            )
        p += 4
    while p < end:
        i, a = rows[p], weights[p]
        for column in range(len(sums)):
            sums[column] += a * block[i, column]
        p += 1


@compiled((*_ROWS, _BLOCK.copy(readonly=True), _BLOCK, numba.boolean))
def _multiply(
    starts: Unsigned, columns: Unsigned, values: Array, block: Array, out: Array, adds: bool
) -> None:
    sums = np.empty(block.shape[1])
    for row in range(len(out)):
        if len(sums) == 1:
            product = _dot(starts[row], starts[row + 1], columns, values, block)
            out[row, 0] = out[row, 0] + product if adds else product
            continue
        _combine_rows(starts[row], starts[row + 1], columns, values, block, sums)
        for column in range(len(sums)):
            out[row, column] = out[row, column] + sums[column] if adds else sums[column]


@compiled((*_ROWS, _VECTOR, _INDICES, numba.boolean, _BLOCK))
def substitute(
    starts: Unsigned,
    columns: Unsigned,
    values: Array,
    reciprocals: Array,
    order: Unsigned,
    backwards: bool,
    block: Array,
) -> None:
    """Solve a triangular system in place. Its equation i gives row `order[i]` of the block."""
    sums = np.empty(block.shape[1])
    for step in range(len(order)):
        i = len(order) - 1 - step if backwards else step
        row, reciprocal = order[i], reciprocals[i]
        if len(sums) == 1:
            known = _dot(starts[i], starts[i + 1], columns, values, block)
            block[row, 0] = (block[row, 0] - known) * reciprocal
        else:
            _combine_rows(starts[i], starts[i + 1], columns, values, block, sums)
            for column in range(len(sums)):
                block[row, column] = (block[row, column] - sums[column]) * reciprocal


@compiled((_INDICES, _INDICES))
def fill_in(starts: Unsigned, columns: Unsigned) -> tuple[np.ndarray, np.ndarray]:
    """The CSR pattern of L below its diagonal, from that of the matrix's lower triangle.

    Row i of L holds what lies between the matrix's entries and i in the elimination tree.
    """
    size = len(starts) - 1
    parent, visited_by = np.full(size, -1), np.full(size, -1)
    filled_starts, filled = np.zeros(size + 1, dtype=np.int32), []
    for row in range(size):
        visited_by[row] = row
        for first in columns[starts[row] : starts[row + 1]]:
            node = np.int64(first)
            while visited_by[node] != row:
                visited_by[node] = row
                filled.append(np.int32(node))
                if parent[node] < 0:
                    parent[node] = row
                node = parent[node]
        filled_starts[row + 1] = len(filled)
    return filled_starts, np.array(filled, dtype=np.int32)


@compiled((*_ROWS, *_ROWS, *_ROWS, _INDICES, numba.boolean[::1], _VECTOR))
def decompose(
    matrix_starts: Unsigned,
    matrix_rows: Unsigned,
    matrix_values: Array,
    column_starts: Unsigned,
    rows: Unsigned,
    by_column: Array,
    row_starts: Unsigned,
    columns: Unsigned,
    by_row: Array,
    places: Unsigned,
    leads_four: Mask,
    reciprocals: Array,
) -> bool:
    """Left-looking Cholesky. It returns whether the matrix is positive definite.

    It reads the matrix's lower triangle by columns, and fills L below the diagonal both by columns
    and by rows, and the reciprocals of its diagonal. Entry p by rows is at `places[p]` by columns.
    `leads_four[p]` says that the next three columns go on in the same rows as its own, so that the
    four can be subtracted together.
    """
    work = np.zeros(len(reciprocals))
    for column in range(len(reciprocals)):
        for q in range(matrix_starts[column], matrix_starts[column + 1]):
            work[matrix_rows[q]] += matrix_values[q]
        p = np.int64(row_starts[column])
        while p < row_starts[column + 1]:
            i = places[p]
            length = np.uint32(column_starts[columns[p] + 1] - i)
            a = by_row[p] = by_column[i]
            if not leads_four[p]:
                for q in range(length):
                    work[rows[i + q]] -= a * by_column[i + q]
                p += 1
                continue
            j, k, m = places[p + 1], places[p + 2], places[p + 3]
            b, c, d = by_column[j], by_column[k], by_column[m]
            by_row[p + 1], by_row[p + 2], by_row[p + 3] = b, c, d
            for q in range(length):
                work[rows[i + q]] -= (a * by_column[i + q] + b * by_column[j + q]) + (
                    c * by_column[k + q] + d * by_column[m + q]
                )
            p += 4
        if not work[column] > 0:
            return False
        reciprocal = reciprocals[column] = 1 / np.sqrt(work[column])
        for q in range(column_starts[column], column_starts[column + 1]):
            by_column[q] = work[rows[q]] * reciprocal
            work[rows[q]] = 0
    return True
