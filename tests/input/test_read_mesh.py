import re
from contextlib import suppress
from pathlib import Path

import gmsh
import meshio
import numpy as np
import pytest
import xarray as xr

from dolfinx_besov import Problem
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.geometry.box import box_mesh
from dolfinx_besov.geometry.consistency import require_consistent
from dolfinx_besov.geometry.locate import locate
from dolfinx_besov.geometry.measures import cell_centres, cell_volumes, map_to_physical
from dolfinx_besov.geometry.refine import refine
from dolfinx_besov.geometry.topology import all_facets, boundary_facets
from dolfinx_besov.io.meshes import read_mesh
from dolfinx_besov.io.stored_mesh import mesh_dataset, stored_mesh
from dolfinx_besov.results.paraview import oriented_cells

MESHES = Path(__file__).parents[2] / "meshes"
FORMATS = [f"Mesh.MshFileVersion = {v}; Mesh.Binary = {b};" for v in (2.2, 4.1) for b in (0, 1)]
RECTANGLE = "Rectangle(1) = {0, 0, 5, 2, 1};"
CUBE = "Box(1) = {0, 0, 0, 2, 1, 1};"
RIVER = "Point(11) = {0.5, 0.5, 5}; Point(12) = {1.5, 0.5, 5}; Line(9) = {11, 12};"
GROUPS = """Curve{9} In Surface{1}; Physical Curve("rivière") = {9};
    Physical Curve("south") = {1}; Physical Curve(70) = {1, -2};
    Physical Surface("south") = {1}; Physical Surface("again") = {1};"""
PRISMS = RECTANGLE + "Extrude {0, 0, 1} {Surface{1}; Layers{2}; Recombine;}"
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


@pytest.mark.parametrize("name", ["text.msh", "binary.msh"])
def test_format_4_2_with_embedded_entities(name):
    mesh = read_mesh(Path(__file__).parent / "gmsh5" / name)
    sides = {name: np.diff(mesh.points[facets], axis=1) for name, facets in mesh.groups.items()}
    areas = {
        name: np.linalg.norm(np.cross(both[:, 0], both[:, 1]), axis=1).sum() / 2
        for name, both in sides.items()
    }
    assert areas == pytest.approx({"west": 1, "fault": 0.5, "base": 2})
    assert cell_volumes(mesh)[mesh.cell_groups["rock"]].sum() == pytest.approx(2)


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
        (PRISMS + "Mesh.ElementOrder = 2;", "higher-order prism cells"),
        (RECTANGLE + "Rotate {{1, 0, 0}, {0, 0, 0}, 1} {Surface{1};}", "constant x, y or z"),
        (RECTANGLE + "Rectangle(2) = {1.95, 0.95, 5, 1, 1};", "overlap"),
        (RECTANGLE + "Disk(2) = {1, 0.5, 5, 0.2};", "overlap"),
        (RECTANGLE + "Rectangle(2) = {0, 0, 5, 2, 1}; Transfinite Surface{2};", "overlap"),
        (CUBE + "Box(2) = {1.5, 0.5, 0.5, 1, 1, 1};", "overlap"),
        (RECTANGLE + "Rectangle(2) = {2, 0.2, 5, 1, 1};", r"touch at \(2.*not joined"),
        (CUBE + "Box(2) = {2, 0.1, 0.2, 1, 1, 1};", "not joined"),
        (RECTANGLE + RIVER + "Physical Curve(3) = {9}; Physical Surface(1) = {1};", "embed it"),
        (RECTANGLE + "Mesh.MshFileVersion = 4.0;", "not 2.2, 4.1 or 4.2"),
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


@pytest.mark.parametrize("name", ["m.vtu", "m.xdmf", "m.msh", "m.geo", "m.exo", "m.xml", "m.pvtu"])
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
        ("mixedtriquad.msh", 88),
        ("quarter_circle_r_1.vtu", 248),
        ("square.msh", 184),
        ("square_bin_physnames.msh", 242),
    ],
)
def test_outside_meshes(reference, name, cells):
    assert len(read_mesh(reference / "meshes" / name).cells) == cells


def boundary_size(mesh):
    corners = mesh.points[boundary_facets(mesh)]
    sides = corners[:, 1:] - corners[:, :1]
    return np.sqrt(np.linalg.det(sides @ sides.mT)).sum() / (mesh.dimension - 1)


@pytest.mark.parametrize("form", FORMATS[:2])
def test_parametric_nodes(meshed, form):
    plain = read_mesh(meshed(CUBE + form))
    assert (
        read_mesh(meshed(CUBE + form + "Mesh.SaveParametric = 1;")).points == plain.points
    ).all()


HALVES = RECTANGLE + "Rectangle(2) = {2, 0, 5, 1, 1}; Coherence; Recombine Surface{2};"


@pytest.mark.parametrize(
    ("script", "size", "surface"),
    [
        (HALVES, 3, 8),
        (PRISMS, 2, 10),
        (HALVES + "Extrude {0, 0, 1} {Surface{1, 2}; Layers{2}; Recombine;}", 3, 14),
        (CUBE + "Transfinite Surface{1}; Recombine Surface{1};", 2, 10),
        (RECTANGLE + "Rectangle(2) = {2, 0, 5, 1, 1};", 3, 8),
    ],
    ids=["quadrilaterals", "prisms", "hexahedra", "pyramids", "unjoined"],
)
def test_mixed_shapes_and_touching_parts_become_one_body(meshed, script, size, surface):
    mesh = read_mesh(meshed(script))
    assert cell_volumes(mesh).sum() == pytest.approx(size)
    assert boundary_size(mesh) == pytest.approx(surface)


def test_a_crack_is_closed_or_kept_only_as_told(tmp_path):
    points = np.vstack([SQUARE, [[0.5, 0.5, 0], [0, 0, 0]]])
    cells = [("triangle", [[0, 1, 4], [1, 2, 4], [2, 3, 4], [3, 5, 4]])]
    meshio.write_points_cells(path := tmp_path / "m.vtu", points, cells)
    with pytest.raises(InputError, match=r"crack at \(0.25, 0.25\)"):
        read_mesh(path)
    assert boundary_size(read_mesh(path, join=True)) == pytest.approx(4)
    assert boundary_size(read_mesh(path, join=False)) == pytest.approx(4 + 2**0.5)


def test_a_vertex_pulled_over_its_neighbours_is_an_overlap():
    mesh = box_mesh([0, 0], [4, 4], [4, 4])
    mesh.points[12] += [1.2, 0.1]
    with pytest.raises(InputError, match="overlap"):
        require_consistent(mesh)


DISC, BALL = "Disk(1) = {0, 0, 0, 1};", "Sphere(1) = {0, 0, 0, 1};"
CYLINDER = DISC + "Recombine Surface{1}; Extrude {0, 0, 1} {Surface{1}; Layers{2}; Recombine;}"
INCOMPLETE = "Mesh.SecondOrderIncomplete = 1;"


@pytest.mark.parametrize(
    ("script", "order", "size"),
    [
        (DISC, 2, np.pi),
        (DISC, 4, np.pi),
        (DISC + INCOMPLETE, 3, np.pi),
        (DISC + "Recombine Surface{1};", 3, np.pi),
        (DISC + "Recombine Surface{1}; Mesh.RecombinationAlgorithm = 0;", 2, np.pi),
        (BALL, 2, 4 * np.pi / 3),
        (BALL, 3, 4 * np.pi / 3),
        (CYLINDER, 2, np.pi),
        (CYLINDER + INCOMPLETE, 2, np.pi),
    ],
)
def test_curved_cells_stay_curved(meshed, script, order, size):
    coarse = read_mesh(meshed(f"{script} Mesh.ElementOrder = {order};"))
    mesh = stored_mesh(xr.DataTree.from_dict({"mesh": mesh_dataset(refine(coarse))}))
    assert mesh.degree == order
    assert cell_volumes(coarse).sum() == pytest.approx(size, rel=2e-3)
    assert cell_volumes(mesh).sum() == pytest.approx(cell_volumes(coarse).sum(), rel=1e-12)
    assert (locate(mesh, cell_centres(mesh)).cells == np.arange(len(mesh.cells))).all()
    angles = np.linspace(0, 6, 50)
    rim = np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])[:, : mesh.dimension]
    assert map_to_physical(mesh, locate(mesh, 0.99 * rim)) == pytest.approx(0.99 * rim, abs=1e-8)
    assert (locate(coarse, rim).cells >= 0).all()
    assert (locate(coarse, 1.02 * rim).cells < 0).all()


@pytest.mark.parametrize("order", [2, 3])
def test_a_curved_disc_has_the_exact_head(meshed, order):
    pde = {"kind": "darcy", "degree": 3, "source": 4, "boundary": {"all": {"value": 0}}}
    problem = Problem(mesh={"file": meshed(f"{DISC} Mesh.ElementOrder = {order};")}, pde=pde)
    found = problem.simulate("0", points=50)
    assert found["value"].values == pytest.approx(1 - found.x**2 - found.y**2, abs=5e-4)


def test_a_section_keeps_its_plane(meshed):
    mesh = read_mesh(meshed(RECTANGLE + "Rotate {{1, 0, 0}, {0, 0, 0}, Pi / 2} {Surface{1};}"))
    assert mesh.axes == "xz"
    assert mesh.in_space(mesh.points).max(axis=0) == pytest.approx([2, -5, 1])


@pytest.mark.parametrize("shape", ["triangle", "quadrilateral", "tetrahedron", "hexahedron"])
def test_cells_are_written_with_positive_volumes(shape):
    size = 2 if shape in ("triangle", "quadrilateral") else 3
    mesh = box_mesh([0] * size, [1] * size, [2] * size, shape)
    mesh.points[:, 0] *= -1
    edges = {"quadrilateral": [1, 3], "hexahedron": [1, 3, 4]}.get(shape, range(1, size + 1))
    corners = mesh.points[oriented_cells(mesh)]
    assert (np.linalg.det(corners[:, edges] - corners[:, :1]) > 0).all()


@pytest.mark.parametrize("name", ["m_facets.xdmf", "other.xdmf"])
def test_facet_tags_in_a_second_file_with_its_own_numbering(tmp_path, name):
    meshio.write_points_cells(tmp_path / "m.xdmf", SQUARE[:, :2], TRIANGLES)
    lines = [("line", [[0, 1]])]
    meshio.write_points_cells(tmp_path / name, SQUARE[2:], lines, cell_data={"tags": [[4]]})
    (tmp_path / "p.toml").write_text(
        f'pde.kind = "direct"\nmesh.file = "m.xdmf"\n{"#" * (name[0] == "m")}mesh.tags = ["{name}"]'
    )
    assert Problem.from_file(tmp_path / "p.toml").mesh.groups["4"].tolist() == [[2, 3]]
    meshio.write_points_cells(tmp_path / name, SQUARE[2:] + 0.3, lines, cell_data={"tags": [[4]]})
    with pytest.raises(InputError, match="not on the nodes"):
        Problem.from_file(tmp_path / "p.toml")


@pytest.mark.parametrize("by_vertices", [False, True])
def test_dolfin_markers_in_either_numbering(tmp_path, by_vertices):
    box = box_mesh([0, 0], [2, 1], [4, 3])
    meshio.write_points_cells(tmp_path / "m.xml", box.points, [("triangle", box.cells)])
    facets = list(dict.fromkeys(map(tuple, all_facets(np.sort(box.cells), "triangle").tolist())))
    marks = [
        3 * all(box.points[list(f), 0] == 2) for f in (sorted(facets) if by_vertices else facets)
    ]
    for name, dimension, values in ("facet", 1, marks), ("physical", 2, [5] * 4 + [6] * 20):
        entities = "".join(f'<entity index="{i}" value="{v}"/>' for i, v in enumerate(values))
        (tmp_path / f"m_{name}_region.xml").write_text(
            f'<dolfin><mesh_function dim="{dimension}">{entities}</mesh_function></dolfin>'
        )
    mesh = read_mesh(tmp_path / "m.xml")
    assert mesh.points[mesh.groups["3"], 0].tolist() == [[2, 2]] * 3
    assert mesh.cell_groups["5"].tolist() == [0, 1, 2, 3]


def test_exodus_blocks_side_sets_and_node_sets(tmp_path):
    import netCDF4

    blocks = [("triangle", np.array([cell])) for cell in TRIANGLES[0][1]]
    grid = meshio.Mesh(SQUARE[:, :2], blocks, point_sets={"south": np.array([0, 1])})
    grid.write(path := tmp_path / "m.exo")
    with netCDF4.Dataset(path, "a") as file:
        file["eb_prop1"][:] = [10, 20]
        file.createDimension("one", 1)
        for name, value in {"ss_prop1": 7, "elem_ss1": 2, "side_ss1": 2}.items():
            file.createVariable(name, "i4", "one")[:] = value
    mesh = read_mesh(path)
    assert {name: rows.tolist() for name, rows in mesh.cell_groups.items()} == {
        "10": [0],
        "20": [1],
    }
    assert {name: rows.tolist() for name, rows in mesh.groups.items()} == {
        "7": [[2, 3]],
        "south": [[0, 1]],
    }


@pytest.mark.parametrize("case", ["dolfin-xml", "exodus", "mixed-shapes", "vtu-two-pieces"])
def test_a_rectangle_as_other_programs_save_it(reference, case):
    mesh = read_mesh(next((reference / "faults" / case).glob("mesh.*")))
    assert (cell_volumes(mesh).sum(), boundary_size(mesh)) == pytest.approx((2, 6))


def test_xdmf_as_text_keeps_its_digits_and_two_meshes_are_refused(reference):
    mesh = read_mesh(reference / "faults/xdmf-ascii-utm/mesh.xdmf")
    assert mesh.points[mesh.groups["1"], 1] == pytest.approx(5712840.15, abs=1e-8)
    with pytest.raises(InputError, match="more than one mesh"):
        read_mesh(reference / "faults/xdmf-two-meshes/mesh.xdmf")
