from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from dolfinx_besov.geometry.box import box_mesh
from dolfinx_besov.geometry.locate import locate
from dolfinx_besov.geometry.measures import map_to_physical
from dolfinx_besov.geometry.mesh import Locations
from dolfinx_besov.io.meshes import read_mesh

SHAPES = [(1, None), (2, None), (2, "quadrilateral"), (3, None), (3, "hexahedron")]
PLACINGS = {
    "unit": lambda points: points,
    "utm": lambda points: 5_378_000 + 100 * points,
    "micrometres": lambda points: 1e-6 * points,
    "graded": lambda points: np.exp(12 * points),
    "thin": lambda points: points * [1e3, 1, 1e3][: points.shape[1]],
}


def unit_box(dimension, shape, cells=4):
    return box_mesh([0] * dimension, [1] * dimension, [cells] * dimension, shape)


def circle(count):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False) + 0.01
    return np.column_stack([np.cos(angles), np.sin(angles)])


@pytest.mark.parametrize("placing", PLACINGS)
@pytest.mark.parametrize(("dimension", "shape"), SHAPES)
def test_places_in_distorted_cells_are_found_again(dimension, shape, placing):
    random = np.random.default_rng(0)
    mesh = unit_box(dimension, shape)
    shake = 0.001 if placing == "graded" else 0.04
    points = mesh.points + random.uniform(-shake, shake, mesh.points.shape)
    mesh = replace(mesh, points=PLACINGS[placing](points))
    count = 3000  # enough for the compiled search
    reference = random.dirichlet(np.ones(dimension + 1), count)[:, 1:]
    truth = Locations(
        random.integers(len(mesh.cells), size=count),
        random.random((count, dimension)) if shape else reference,
    )
    found = locate(mesh, map_to_physical(mesh, truth))
    assert (found.cells == truth.cells).all()
    assert abs(found.reference - truth.reference).max() < 1e-8


@pytest.mark.parametrize("placing", PLACINGS)
@pytest.mark.parametrize(("dimension", "shape"), SHAPES)
def test_a_shared_vertex_takes_the_lowest_cell(dimension, shape, placing):
    mesh = unit_box(dimension, shape, cells=3)
    cells = np.random.default_rng(0).permutation(mesh.cells)
    mesh = replace(mesh, points=PLACINGS[placing](mesh.points), cells=cells)
    lowest = [(cells == vertex).any(axis=1).argmax() for vertex in range(len(mesh.points))]
    assert locate(mesh, mesh.points).cells.tolist() == lowest


@pytest.mark.parametrize(("dimension", "shape"), SHAPES)
def test_a_straight_side_allows_rounding_and_no_more(dimension, shape):
    mesh = unit_box(dimension, shape)
    on_side = np.array([[1, 0.4, 0.6], [1, 0.99, 0.01], [1, 1, 1]])[:, :dimension]
    outward = np.eye(dimension)[0]
    moved = map_to_physical(mesh, locate(mesh, on_side + 2e-5 * outward))
    assert moved == pytest.approx(on_side, abs=3e-5)
    assert (locate(mesh, on_side + 1e-3 * outward).cells == -1).all()
    assert locate(mesh, np.full((1, dimension), np.nan)).cells == -1


def test_points_on_a_cut_off_rim_are_moved_onto_the_mesh():
    mesh = read_mesh(Path(__file__).parents[2] / "meshes/disc.msh")
    rim = circle(500)
    assert map_to_physical(mesh, locate(mesh, rim.round(4))) == pytest.approx(rim, abs=6e-4)
    assert (locate(mesh, 1.002 * rim).cells == -1).all()


@pytest.mark.parametrize("shape", [None, "hexahedron"])
def test_points_on_a_sphere_are_moved_onto_the_mesh(shape):
    def unit(vectors):
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    slab = box_mesh([-0.7, -0.7, 0.7], [0.7, 0.7, 1], [6, 6, 2], shape)
    directions = unit(np.column_stack([slab.points[:, :2], np.ones(len(slab.points))]))
    cap = replace(slab, points=directions * slab.points[:, 2:])
    surface = unit(np.random.default_rng(0).uniform([-0.65, -0.65, 1], [0.65, 0.65, 1], (500, 3)))
    assert map_to_physical(cap, locate(cap, surface)) == pytest.approx(surface, abs=0.02)
    assert (locate(cap, 1.04 * surface).cells == -1).all()


def test_a_hole_is_outside(reference):
    mesh = read_mesh(reference / "meshes/annulus.msh")
    for radius, inside in [(0, False), (0.085, False), (0.1, True), (0.5, True), (0.52, False)]:
        assert ((locate(mesh, radius * circle(100)).cells >= 0) == inside).all()
