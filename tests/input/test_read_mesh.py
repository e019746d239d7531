import re
from contextlib import suppress
from pathlib import Path

import gmsh
import meshio
import numpy as np
import pytest
import xarray as xr

from dolfinx_besov.core.errors import InputError
from dolfinx_besov.geometry.locate import locate
from dolfinx_besov.geometry.measures import cell_volumes
from dolfinx_besov.geometry.refine import refine
from dolfinx_besov.io.meshes import read_mesh
from dolfinx_besov.io.stored_mesh import mesh_dataset, stored_mesh

MESHES = Path(__file__).parents[2] / "meshes"
FORMATS = [f"Mesh.MshFileVersion = {v}; Mesh.Binary = {b};" for v in (2.2, 4.1) for b in (0, 1)]
RECTANGLE = "Rectangle(1) = {0, 0, 5, 2, 1};"
CUBE = "Box(1) = {0, 0, 0, 2, 1, 1};"
RIVER = "Point(11) = {0.5, 0.5, 5}; Point(12) = {1.5, 0.5, 5}; Line(9) = {11, 12};"
GROUPS = """Curve{9} In Surface{1}; Physical Curve("rivière") = {9};
    Physical Curve("south") = {1}; Physical Curve(70) = {1, -2};
    Physical Surface("south") = {1}; Physical Surface("again") = {1};"""
TRIANGLES = [("triangle", [[0, 1, 2], [0, 2, 3]])]
SQUARE = np.array([[0.0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])


@pytest.fixture
def meshed(tmp_path):
    def meshed(script):
        source, path = tmp_path / "model.geo", tmp_path / "model.msh"
        source.write_text(f'SetFactory("OpenCASCADE"); {script} MeshSize{{:}} = 0.5;\n', "utf-8")
        gmsh.initialize(readConfigFiles=False, interruptible=False)
        try:
            gmsh.option.setNumber("General.Terminal", 0)
            gmsh.open(str(source))
            gmsh.model.mesh.generate(3)
            gmsh.write(str(path))
        finally:
            gmsh.finalize()
        return path

    return meshed


def lengths(mesh):
    return {
        name: np.linalg.norm(np.diff(mesh.points[facets], axis=1), axis=2).sum()
        for name, facets in mesh.groups.items()
    }


@pytest.mark.parametrize("options", ["", "Mesh.ElementOrder = 2;", "Mesh.RecombineAll = 1;"])
@pytest.mark.parametrize("form", FORMATS)
def test_groups_in_every_format(meshed, form, options):
    mesh = read_mesh(meshed(RECTANGLE + RIVER + GROUPS + form + options))
    assert mesh.dimension == 2
    assert cell_volumes(mesh).sum() == pytest.approx(2)
    assert lengths(mesh) == pytest.approx({"rivière": 1, "south": 2, "70": 3})
    assert len(np.unique(mesh.cells)) == len(mesh.points)


@pytest.mark.parametrize("form", FORMATS)
def test_groups_of_cells_and_numbers_outlast_refining_and_storing(meshed, form):
    script = """Rectangle(2) = {2, 0, 5, 3, 1}; Coherence; Physical Curve("south", 2) = {1};
        Physical Surface("clay", 2) = {1}; Physical Surface(7) = {1, 2};"""
    mesh = refine(read_mesh(meshed(RECTANGLE + script + form)))
    mesh = stored_mesh(xr.DataTree.from_dict({"mesh": mesh_dataset(mesh)}))
    areas = {name: cell_volumes(mesh)[rows].sum() for name, rows in mesh.cell_groups.items()}
    assert areas == pytest.approx({"clay": 2, "7": 5})
    assert (mesh.group_name(2), mesh.cell_group_name(2)) == ("south", "clay")
    with pytest.raises(InputError, match="no group 7"):
        mesh.group_name(7)


@pytest.mark.parametrize("options", ["", "Mesh.Binary = 1;", "Mesh.SaveParametric = 1;"])
def test_save_all_with_some_groups(meshed, options):
    mesh = read_mesh(meshed(RECTANGLE + 'Physical Curve("a") = {2}; Mesh.SaveAll = 1;' + options))
    assert lengths(mesh) == pytest.approx({"a": 1})


@pytest.mark.parametrize(
    ("script", "shape"),
    [
        ("Point(1) = {0, 3, 0}; Point(2) = {2, 3, 0}; Line(1) = {1, 2};", "interval"),
        (CUBE + "Mesh.ElementOrder = 2;", "tetrahedron"),
        (CUBE + "Mesh.SubdivisionAlgorithm = 2;", "hexahedron"),
    ],
)
@pytest.mark.parametrize("form", FORMATS[1:3])
def test_other_dimensions(meshed, form, script, shape):
    mesh = read_mesh(meshed(script + form))
    assert (mesh.shape, mesh.groups) == (shape, {})
    assert cell_volumes(mesh).sum() == pytest.approx(2)


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (RECTANGLE + "Physical Curve(1) = {1:4};", "add a `Physical Surface`"),
        (CUBE + "Physical Surface(1) = {1:6};", "add a `Physical Volume`"),
        (RECTANGLE + "Extrude {0, 0, 1} {Surface{1}; Layers{2}; Recombine;}", "prism cells"),
        (RECTANGLE + RIVER + "Physical Curve(3) = {9}; Physical Surface(1) = {1};", "embed it"),
        (RECTANGLE + "Mesh.MshFileVersion = 4.0;", "not 2.2 or 4.1"),
    ],
)
def test_meshes_to_make_again(meshed, script, message):
    with pytest.raises(InputError, match=message):
        read_mesh(meshed(script))


def test_a_flat_cell_is_named(tmp_path):
    points = np.vstack([SQUARE, [[2, 0, 0]]])
    meshio.write_points_cells(tmp_path / "m.vtu", points, [("triangle", [[0, 1, 2], [0, 1, 4]])])
    with pytest.raises(InputError, match=r"1 flat or folded cell.* at \(1, 0\)"):
        read_mesh(tmp_path / "m.vtu")


@pytest.mark.parametrize("suffix", [".vtu", ".xdmf"])
def test_tags_written_by_meshio(tmp_path, suffix):
    cells = [*TRIANGLES, ("line", [[0, 1], [1, 2], [2, 3]])]
    path = tmp_path / f"m{suffix}"
    meshio.write_points_cells(path, SQUARE, cells, cell_data={"tags": [[1, 1], [4, 5, 4]]})
    mesh = read_mesh(path)
    assert mesh.cells.tolist() == TRIANGLES[0][1]
    assert lengths(mesh) == {"4": 2, "5": 1}


@pytest.mark.parametrize("shape", ["triangle", "quadrilateral"])
def test_files_written_by_dolfinx(tmp_path, shape):
    from dolfinx import io
    from dolfinx import mesh as meshing
    from mpi4py import MPI

    square = meshing.create_unit_square(MPI.COMM_SELF, 3, 2, meshing.CellType[shape])
    west = meshing.locate_entities_boundary(square, 1, lambda x: x[0] < 1e-9)
    with io.XDMFFile(MPI.COMM_SELF, tmp_path / "m.xdmf", "w") as file:
        file.write_mesh(square)
        file.write_meshtags(meshing.meshtags(square, 1, west, 7), square.geometry)
    mesh = read_mesh(tmp_path / "m.xdmf")
    assert cell_volumes(mesh).sum() == pytest.approx(1)
    assert lengths(mesh) == pytest.approx({"7": 1})
    assert mesh.points[mesh.groups["7"], 0] == pytest.approx(0)

    with io.VTKFile(MPI.COMM_SELF, tmp_path / "m.pvd", "w") as file:
        file.write_mesh(square)
    assert cell_volumes(read_mesh(next(tmp_path.glob("*.vtu")))).sum() == pytest.approx(1)


@pytest.mark.parametrize("form", FORMATS)
def test_damaged_files(meshed, form, capsys):
    path = meshed(RECTANGLE + RIVER + GROUPS + form)
    whole = path.read_bytes()
    random = np.random.default_rng(0)
    for cut in random.integers(len(whole) - 2, size=40):
        path.write_bytes(whole[:cut])
        with pytest.raises(InputError, match="Mesh it again"):
            read_mesh(path)
        path.write_bytes(whole[:cut] + b"9" + whole[cut + 1 :])
        with suppress(InputError):
            assert (cell_volumes(read_mesh(path)) > 0).all()
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize("name", ["m.vtu", "m.xdmf", "m.msh", "m.geo"])
def test_missing_files_and_files_of_another_kind(tmp_path, name):
    with pytest.raises(InputError, match=name):
        read_mesh(tmp_path / name)
    (tmp_path / name).write_text("<html></html>")
    with pytest.raises(InputError, match=name):
        read_mesh(tmp_path / name)


def test_our_own_meshes():
    disc, aquifer, block = (read_mesh(MESHES / f"{n}.msh") for n in ("disc", "aquifer", "block"))
    assert lengths(disc) == pytest.approx({"rim": 2 * np.pi}, rel=1e-3)
    assert set(block.groups) == {"top", "bottom", "sides"}
    assert block.points[block.groups["top"], 2] == pytest.approx(0.5)
    assert set(aquifer.groups) == {"river", "upland"}
    wells = np.array(re.findall(r"(51\d{4}) \| (\d{7})", (MESHES / "README.md").read_text()), float)
    assert (cell_volumes(aquifer)[locate(aquifer, wells).cells] < 20).tolist() == [True] * 4


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("annulus.msh", 98),
        ("box.msh", 1105),
        ("cylinder_stokes.msh", 293),
        ("quarter_circle_r_1.vtu", 248),
        ("square.msh", 184),
        ("square_bin_physnames.msh", 242),
    ],
)
def test_outside_meshes(reference, name, cells):
    assert len(read_mesh(reference / "meshes" / name).cells) == cells


def test_mixed_cells(reference):
    with pytest.raises(InputError, match=r"quadrilateral and triangle cells.*Recombine"):
        read_mesh(reference / "meshes/mixedtriquad.msh")
