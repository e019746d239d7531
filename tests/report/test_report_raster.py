import numpy as np
import pytest
from report_cases import mesh

from dolfinx_besov import Mesh
from dolfinx_besov.geometry.locate import locate
from dolfinx_besov.report.pixels import Raster
from dolfinx_besov.report.scene import bounds


def pixel_centres(raster, shape):
    points = np.tile(raster.box.mean(axis=0), (*shape, 1))
    for axis, shares in zip(raster.axes, np.indices(shape)[::-1], strict=True):
        low, high = raster.box[:, axis]
        points[..., axis] = low + (high - low) * (shares + 0.5) / (shares.max() + 1)
    return points


@pytest.mark.parametrize(
    ("dimension", "shape", "axes"),
    [
        (2, "triangle", (0, 1)),
        (2, "quadrilateral", (0, 1)),
        (3, "tetrahedron", (0, 2)),
        (3, "hexahedron", (0, 1)),
        (3, "hexahedron", (1, 2)),
    ],
)
def test_a_linear_field_is_drawn_exactly_far_from_the_origin(dimension, shape, axes):
    origin, slope = 5e6, np.array([1.0, -2.0, 3.0])[:dimension]
    grid = mesh(dimension, shape, origin)
    raster = Raster(grid, bounds(grid.points), axes)
    image = raster.image((grid.points - origin) @ slope, on_cells=False)
    exact = (pixel_centres(raster, image.shape) - origin) @ slope
    np.testing.assert_allclose(image, exact, atol=1e-5)


def test_pixels_take_their_own_cell_and_a_hole_stays_empty():
    full = mesh(2, "quadrilateral")
    holed = Mesh(full.points, np.delete(full.cells, 10, axis=0), full.shape)
    raster = Raster(holed, bounds(full.points))
    image = raster.image(np.delete(np.arange(32.0), 10), on_cells=True)
    points = pixel_centres(raster, image.shape).reshape(-1, 2)[::97]
    cells = locate(full, points - 1e-8).cells
    assert 10 in cells
    np.testing.assert_array_equal(image.ravel()[::97], np.where(cells == 10, np.nan, cells))
