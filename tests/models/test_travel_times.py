from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from mpi4py import MPI

from dolfinx_besov import Problem
from dolfinx_besov.app.building import build_forward
from dolfinx_besov.app.experiments import Formulas
from dolfinx_besov.geometry.box import box_mesh
from dolfinx_besov.geometry.locate import locate
from dolfinx_besov.geometry.topology import all_facets
from dolfinx_besov.models.travel import TravelTimes

SHAPES = {"interval": 1, "triangle": 2, "quadrilateral": 2, "tetrahedron": 3, "hexahedron": 3}
ENDS = {"xmin": {"value": 3}, "xmax": {"value": 1}}


def times(mesh, starts, background=1, porosity=0.25, **pde):
    problem = Problem(
        mesh=mesh,
        pde={"kind": "darcy", **pde},
        field={"background": background},
        parallel={"ranks_per_solve": MPI.COMM_WORLD.size},
    )
    forward, starts = build_forward(problem.inputs, problem.team), np.array(starts, dtype=float)
    porosities = [Formulas(problem.inputs).scalar(porosity)] * len(starts)
    travel = TravelTimes(forward.model, 0, locate(mesh, starts[:, : mesh.dimension]), porosities)
    return travel(forward.values(np.zeros(forward.size)))


def box(shape, cells=4):
    size = SHAPES[shape]
    return box_mesh([0] * size, [1] * size, [cells] * size, shape)


@pytest.mark.parametrize("shape", SHAPES)
def test_uniform_flow_through_distorted_cells(shape):
    mesh = box(shape)
    plan = mesh.points[:, :2]
    plan += 0.5 * (plan * (1 - plan)).prod(axis=1, keepdims=True) * np.sin(9 * plan[:, ::-1])
    starts = np.array([[0, 0, 0], [0.1, 0.33, 0.71], [0.25, 0.5, 0.5], [1, 0.4, 0.4]])
    found = times(mesh, starts, boundary=ENDS)
    assert found == pytest.approx(0.25 * (1 - starts[:, 0]) / 2, rel=0.01, abs=1e-8)


@pytest.mark.parametrize("shape", list(SHAPES)[1:])
def test_flow_along_and_across_layers(shape):
    starts = [[0, 0.49, 0.3], [0, 0.51, 0.3]]
    along = times(box(shape), starts, "where(y < 0.5, 1e-6, 1)", boundary=ENDS)
    assert along == pytest.approx([0.125e6, 0.125], rel=1e-6)
    across = times(box(shape), starts, "where(x < 0.5, 1e-6, 1)", 1.5, boundary=ENDS)
    assert across == pytest.approx(1.5 * (0.5e6 + 0.5) / 2, rel=1e-6)


@pytest.mark.parametrize("well", [(0.5, 0.5), (0.507, 0.496)])
@pytest.mark.parametrize("shape", ["triangle", "quadrilateral"])
def test_radial_flow_to_a_well(shape, well):
    head = f"log((x - {well[0]})^2 + (y - {well[1]})^2) / (4 * pi)"
    wells = pd.DataFrame([[*well, -1.0]], columns=["x", "y", "rate"])
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False) + 0.1
    starts = well + 0.45 * np.column_stack([np.cos(angles), np.sin(angles)])
    found = times(box(shape, 64), starts, wells=wells, boundary={"all": {"value": head}})
    assert found == pytest.approx(0.25 * np.pi * 0.45**2, rel=0.01)


@pytest.mark.parametrize("shape", ["triangle", "hexahedron"])
def test_recharge_that_drains_to_a_river_inside(shape):
    mesh = box(shape, 64 if shape == "triangle" else 4)
    facets = np.unique(np.sort(all_facets(mesh.cells, shape)), axis=0)
    mesh = replace(mesh, groups={"river": facets[(mesh.points[facets, 0] == 0.5).all(axis=1)]})
    for river in {"value": 0}, {"value": 0, "transfer": 3}, {"flux": -2}:
        found = times(mesh, [[0.2, 0.3, 0.3]], source=2, boundary={"river": river}, degree=2)
        assert found == pytest.approx(0.25 / 2 * np.log(2.5), rel=0.01)


def test_an_unconfined_and_anisotropic_aquifer():
    pde = {"kind": "unconfined", "base": 0, "anisotropy": [2, 0.01], "boundary": ENDS}
    assert times(box("triangle", 16), [[0, 0.4]], **pde) == pytest.approx(0.25 / 8, rel=0.01)


@pytest.mark.parametrize("source", [0, -1])
def test_particles_that_never_arrive(source):
    found = times(box("quadrilateral"), [[0.3, 0.4]], source=source, boundary={"all": {"value": 7}})
    assert found == np.inf
