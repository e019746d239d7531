import numpy as np
import pytest

from dolfinx_besov.core.errors import InputError
from dolfinx_besov.geometry.box import box_mesh
from dolfinx_besov.geometry.measures import cell_centres, cell_volumes
from dolfinx_besov.geometry.mesh import Mesh
from dolfinx_besov.geometry.refine import refine
from dolfinx_besov.geometry.topology import boundary_facets, vertex_set_keys

SHAPES = [(1, None), (2, None), (2, "quadrilateral"), (3, None), (3, "hexahedron")]


def as_sets(mesh, rows):
    return {frozenset(map(tuple, corners)) for corners in mesh.points[rows].round(12)}


@pytest.mark.parametrize(("dimension", "shape"), SHAPES)
def test_a_box_is_filled_and_its_sides_are_its_boundary(dimension, shape):
    lower, upper = [-1, 0, 2][:dimension], [1, 3, 7][:dimension]
    mesh = box_mesh(lower, upper, [2, 3, 4][:dimension], shape)
    assert cell_volumes(mesh).sum() == pytest.approx(np.prod(np.subtract(upper, lower)))
    sides = np.vstack(list(mesh.groups.values()))
    assert as_sets(mesh, sides) == as_sets(mesh, boundary_facets(mesh))
    for axis, name in enumerate("xyz"[:dimension]):
        assert (mesh.points[mesh.groups[f"{name}min"], axis] == lower[axis]).all()
        assert (mesh.points[mesh.groups[f"{name}max"], axis] == upper[axis]).all()


def test_squares_are_split_along_the_right_diagonal():
    mesh = box_mesh([0, 0], [1, 1], [1, 1])
    assert cell_centres(mesh) * 3 == pytest.approx(np.array([[2, 1], [1, 2]]))


@pytest.mark.parametrize(("dimension", "shape"), SHAPES)
def test_refining_a_box_gives_the_finer_box(dimension, shape):
    corners = [0] * dimension, [1] * dimension
    coarse = box_mesh(*corners, [1, 2, 3][:dimension], shape)
    fine, expected = refine(refine(coarse)), box_mesh(*corners, [4, 8, 12][:dimension], shape)
    assert len(fine.points) == len(expected.points)
    assert as_sets(fine, fine.cells) == as_sets(expected, expected.cells)
    assert cell_volumes(fine) == pytest.approx(cell_volumes(expected))
    for name, facets in expected.groups.items():
        assert as_sets(fine, fine.groups[name]) == as_sets(expected, facets)


def test_a_trapezium_has_its_area():
    points = np.array([[0.0, 0], [4, 0], [1, 2], [2, 2]])
    assert cell_volumes(Mesh(points, np.array([[0, 1, 2, 3]]), "quadrilateral")) == pytest.approx(5)


def test_keys_of_large_vertex_numbers_do_not_wrap_around():
    top = 2**32 - 1
    keys = vertex_set_keys(np.array([[1, 7, top], [2, 7, top], [top, 1, 7]]))
    assert keys[0] == keys[2] != keys[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 0], [1], [2, 2]), "one entry per axis"),
        (([0, 1], [1, 1], [2, 2]), "first below the second"),
        (([0], [np.inf], [2]), "finite"),
        (([0], [1], [0]), "whole numbers"),
        (([0], [1], [2.5]), "whole numbers"),
        (([0, 0], [1, 1], [2, 2], "hexahedron"), "triangle or quadrilateral"),
        (([0] * 3, [1] * 3, [10**7] * 3), "the limit is"),
        (([1e16], [1e16 + 2], [8]), "precision"),
    ],
)
def test_a_bad_box_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        box_mesh(*arguments)
