"""The design distribution λ, uniform over the mesh, the experiments and the components."""

import basix
import numpy as np

from dolfinx_besov.app.experiments import build_experiments
from dolfinx_besov.app.inputs import Inputs
from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.geometry.measures import cell_volumes, random_reference
from dolfinx_besov.geometry.mesh import Locations
from dolfinx_besov.observations.sites import Places, Sites


def random_sites(inputs: Inputs, count: int, random: np.random.Generator) -> Sites:
    """Independent draws from λ, made cell by cell so that none has to be located or sorted."""
    mesh, shares = inputs.mesh, _shares(inputs)
    strata = np.repeat(np.arange(shares.size), random.multinomial(count, shares))
    return _sites(inputs, strata, random_reference(mesh, count, random))


def quadrature_sites(inputs: Inputs, degree: int) -> tuple[Sites, Array]:
    """Sites and weights that integrate the square of an element of this degree against λ."""
    shares = _shares(inputs)
    points, weights = basix.make_quadrature(basix.CellType[inputs.mesh.shape], 2 * degree)
    strata = np.repeat(np.arange(shares.size), len(weights))
    sites = _sites(inputs, strata, np.tile(points, (shares.size, 1)))
    return sites, np.outer(shares, weights / weights.sum()).ravel()


def _shape(inputs: Inputs) -> tuple[int, int, int]:
    """A stratum is one cell of one experiment's one component."""
    return inputs.settings.pde.components, len(build_experiments(inputs)), len(inputs.mesh.cells)


def _shares(inputs: Inputs) -> Array:
    volumes = np.broadcast_to(cell_volumes(inputs.mesh), _shape(inputs))
    return volumes.ravel() / volumes.sum()


def _sites(inputs: Inputs, strata: Indices, reference: Array) -> Sites:
    component, experiment, cells = np.unravel_index(strata, _shape(inputs))
    time = np.full(strata.size, inputs.settings.pde.time or 0.0)
    return Sites.of_state(
        Places.located(inputs.mesh, Locations(cells, reference)), experiment, component, time
    )
