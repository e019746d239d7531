import numpy as np
import pytest
from dolfinx import mesh
from mpi4py import MPI

import dolfinx_besov as besov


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
