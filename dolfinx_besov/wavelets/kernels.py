"""The compiled loops of the tensor products. A block's columns are innermost."""

from dolfinx_besov.core.compiling import compiled
from dolfinx_besov.core.maps import Array, Indices

type Rows = tuple[Indices, Indices, Array]
"""A sparse matrix: where each row starts, and the entries' columns and values."""

_ROWS = "Tuple((i8[::1], i8[::1], f8[::1]))"


@compiled(f"void({_ROWS}, f8[:, :, ::1], f8[:, :, ::1])")
def along_middle_axis(rows: Rows, slabs: Array, result: Array) -> None:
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


@compiled(f"void({_ROWS}, {_ROWS}, {_ROWS}, i8[:, ::1], f8[:, :, :, ::1], f8[:, ::1], b1)")
def scattered(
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


@compiled(f"void({_ROWS}, i8[:, ::1], f8[:, :, ::1], f8[:, ::1], b1)")
def along_lines(rows: Rows, points: Indices, lines: Array, block: Array, transposed: bool) -> None:
    starts, columns, values = rows
    width = block.shape[1]
    for point in range(len(points)):
        row, line = points[point, 0], points[point, 1]
        for entry in range(starts[row], starts[row + 1]):
            value, place = values[entry], columns[entry]
            if width == 1 and transposed:
                lines[place, line, 0] += value * block[point, 0]
            elif width == 1:
                block[point, 0] += value * lines[place, line, 0]
            elif transposed:
                for column in range(width):
                    lines[place, line, column] += value * block[point, column]
            else:
                for column in range(width):
                    block[point, column] += value * lines[place, line, column]
