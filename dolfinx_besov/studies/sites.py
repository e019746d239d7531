"""The design distribution λ, uniform over the mesh, the experiments and the components."""

import basix
import numpy as np

from dolfinx_besov.app.forward import Forward
from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.geometry.measures import cell_volumes, random_reference
from dolfinx_besov.geometry.mesh import Locations
from dolfinx_besov.observations.sites import Places, Sites


def random_sites(forward: Forward, count: int, random: np.random.Generator) -> Sites:
    """Independent draws from λ, made cell by cell so that none has to be located or sorted."""
    mesh, shares = forward.inputs.mesh, _shares(forward)
    strata = np.repeat(np.arange(shares.size), random.multinomial(count, shares))
    return _sites(forward, strata, random_reference(mesh, count, random))


def quadrature_sites(forward: Forward, degree: int) -> tuple[Sites, Array]:
    """Sites and weights that integrate the square of an element of this degree against λ."""
    shares = _shares(forward)
    points, weights = basix.make_quadrature(basix.CellType[forward.inputs.mesh.shape], 2 * degree)
    strata = np.repeat(np.arange(shares.size), len(weights))
    sites = _sites(forward, strata, np.tile(points, (shares.size, 1)))
    return sites, np.outer(shares, weights / weights.sum()).ravel()


def _shape(forward: Forward) -> tuple[int, int, int]:
    """A stratum is one cell of one experiment's one component."""
    inputs = forward.inputs
    return inputs.settings.pde.components, len(forward.experiments), len(inputs.mesh.cells)


def _shares(forward: Forward) -> Array:
    volumes = np.broadcast_to(cell_volumes(forward.inputs.mesh), _shape(forward))
    return volumes.ravel() / volumes.sum()


def _sites(forward: Forward, strata: Indices, reference: Array) -> Sites:
    component, experiment, cells = np.unravel_index(strata, _shape(forward))
    time = np.full(strata.size, forward.inputs.settings.pde.time or 0.0)
    return Sites.of_state(
        Places.located(forward.mesh, Locations(cells, reference)), experiment, component, time
    )
