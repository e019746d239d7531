import gmsh
import numpy as np
import pytest
from dolfinx import mesh
from dolfinx.io.gmsh import model_to_mesh
from mpi4py import MPI

import dolfinx_besov as besov
from dolfinx_besov.geometry.measures import cell_volumes


@pytest.mark.parametrize(
    "make",
    [
        lambda: mesh.create_unit_interval(MPI.COMM_WORLD, 5),
        lambda: mesh.create_unit_square(MPI.COMM_WORLD, 4, 3),
        lambda: mesh.create_unit_cube(MPI.COMM_WORLD, 3, 2, 2, mesh.CellType.hexahedron),
    ],
)
def test_a_dolfinx_mesh_and_its_facets_give_the_exact_linear_head(make):
    own = make()
    dimension = own.topology.dim
    groups = {
        name: mesh.locate_entities_boundary(
            own, dimension - 1, lambda x, at=at: np.isclose(x[0], at)
        )
        for name, at in (("inlet", 0), ("outlet", 1))
    }
    boundary = {"inlet": {"flux": 2}, "outlet": {"value": 1}}
    problem = besov.Problem(
        mesh=besov.mesh_from_dolfinx(own, groups), pde={"kind": "darcy", "boundary": boundary}
    )
    readings = problem.simulate("0", points=20)
    np.testing.assert_allclose(readings["value"], 3 - 2 * readings["x"])


@pytest.mark.parametrize("order", [1, 2, 3])
def test_gmsh_data_is_taken_with_its_tags_and_curves(order):
    gmsh.initialize(readConfigFiles=False, interruptible=False)
    try:
        gmsh.option.setNumber("General.Terminal", 0)
        gmsh.option.setNumber("Mesh.MeshSizeMax", 0.3)
        outer, inner = (gmsh.model.occ.addDisk(0, 0, 0, r, r) for r in (1, 0.5))
        gmsh.model.occ.fragment([(2, outer)], [(2, inner)])
        gmsh.model.occ.synchronize()
        rim = gmsh.model.getBoundary(gmsh.model.getEntities(2), oriented=False)[0][1]
        gmsh.model.addPhysicalGroup(1, [rim], 12, "rim")
        gmsh.model.addPhysicalGroup(2, [inner], 2, "core")
        gmsh.model.addPhysicalGroup(2, [inner + 1], 3)
        gmsh.model.mesh.generate(2)
        gmsh.model.mesh.setOrder(order)
        data = model_to_mesh(gmsh.model, MPI.COMM_WORLD, 0)
    finally:
        gmsh.finalize()
    pde = {"kind": "darcy", "degree": 3, "source": 4, "boundary": {"rim": {"value": 0}}}
    problem = besov.Problem(mesh=data, pde=pde)
    tolerance = 0.06 if order == 1 else 3e-4
    core = problem.mesh.cell_groups["core"]
    assert cell_volumes(problem.mesh)[core].sum() == pytest.approx(np.pi / 4, abs=tolerance)
    found = problem.simulate("0", points=20)
    np.testing.assert_allclose(found["value"], 1 - found.x**2 - found.y**2, atol=tolerance)

    pde["boundary"] = {12: {"value": 0}}
    same = besov.Problem(
        mesh=data.mesh, facet_tags=data.facet_tags, cell_tags=data.cell_tags, pde=pde
    )
    assert (same.mesh.cell_groups["2"] == core).all()
    np.testing.assert_allclose(same.simulate("0", points=20)["value"], found["value"])
    with pytest.raises(besov.InputError, match="facet_tags should be MeshTags of dimension 1"):
        besov.Problem(mesh=data.mesh, facet_tags=data.cell_tags, pde=pde)
