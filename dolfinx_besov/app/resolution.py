"""Where a problem's field varies, and how finely its mesh resolves that."""

from math import ceil, factorial, floor

import numpy as np

from dolfinx_besov.app.settings.prior import BallSettings, PriorSettings
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.limits import MAX_LEVEL
from dolfinx_besov.core.maps import Array
from dolfinx_besov.geometry.measures import cell_centres, cell_volumes
from dolfinx_besov.geometry.mesh import Mesh
from dolfinx_besov.geometry.shapes import is_simplex
from dolfinx_besov.priors.lattice import Lattice
from dolfinx_besov.wavelets.region import Region

_DEFAULT_TAPER = 0.25


def build_region(prior: PriorSettings, mesh: Mesh) -> Region:
    if prior.region is None:
        return Region(mesh.points.min(axis=0), mesh.points.max(axis=0))
    if is_ball := isinstance(prior.region, BallSettings):
        lower, upper = (np.add(prior.region.center, s * prior.region.radius) for s in (-1, 1))
    else:
        lower, upper = map(np.array, prior.region)
    if not lower.size == upper.size == mesh.dimension:
        raise InputError(
            f"prior.region should have {mesh.dimension} coordinates, as the mesh does."
        )
    if not np.all(upper > lower):
        raise InputError("prior.region should give its lower corner first, and then its upper one.")
    taper = _DEFAULT_TAPER * np.max(upper - lower) if prior.taper is None else prior.taper
    region = Region(lower, upper, float(taper), is_ball)
    if not region.cutoff(cell_centres(mesh)).max() > 0.5:
        raise InputError("prior.region lies outside the mesh, or is smaller than its cells there.")
    return region


def mesh_levels(region: Region, mesh: Mesh) -> tuple[int, int]:
    """The finest level that the mesh resolves, and the coarsest that resolves the mesh.

    They are one level if that has two typical cells to each wavelet's spacing.
    """
    volumes = cell_volumes(mesh)[region.cutoff(cell_centres(mesh)) > 0.5] * np.prod(region.stretch)
    per_cube = factorial(mesh.dimension) if is_simplex(mesh.shape) else 1
    width = (per_cube * np.median(volumes)) ** (1 / mesh.dimension)
    level = float(np.clip(np.log2(region.side / width) - 1, 0, MAX_LEVEL))
    return floor(level + 0.1), ceil(level - 0.1)


def cell_extents(mesh: Mesh, box: Array) -> Array:
    """A typical cell's extent along each axis, within a box."""
    centres = cell_centres(mesh)
    cells = mesh.cells[np.all((box[0] <= centres) & (centres <= box[1]), axis=1)]
    cells = cells if len(cells) else mesh.cells
    return np.median(np.ptp(mesh.points[cells[:: 1 + len(cells) // 50_000]], axis=1), axis=0)


def build_lattice(region: Region, mesh: Mesh, sensors: Array, most: int) -> Lattice:
    """Uniform over the region, or over the sensors' surroundings if the mesh is refined there."""
    whole = np.array([mesh.points.min(axis=0), mesh.points.max(axis=0)])
    if region.taper is not None:
        whole = np.clip([region.lower - region.taper, region.upper + region.taper], *whole)
    core = whole
    if np.ptp(sensors, axis=0).max(initial=0) if len(sensors) else 0:
        margin = np.ptp(sensors, axis=0).max() / 2
        near = np.clip([sensors.min(axis=0) - margin, sensors.max(axis=0) + margin], *whole)
        near = np.where(np.ptp(near, axis=0) < np.ptp(whole, axis=0) / 2, near, whole)
        if np.all(np.ptp(near, axis=0) > 2 * cell_extents(mesh, near)):
            core = near
    return Lattice.over(region, whole, core, cell_extents(mesh, core), most)
