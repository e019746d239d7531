"""Particles carried by the flows through cells' sides.

Within a cell the velocity is the lowest-order Raviart-Thomas field, so the path is known in closed
form (for cubes this is Pollock's method). A particle's place is its distance λ from each side in
the reference cell, which obeys λ′ = b λ − q for that side's outflow q per pore volume.
"""

from functools import cache

import numpy as np

from dolfinx_besov.core.compiling import compiled
from dolfinx_besov.core.maps import Array, Indices, Mask
from dolfinx_besov.geometry.mesh import Locations, Mesh, once_per_mesh
from dolfinx_besov.geometry.shapes import (
    determinant,
    is_simplex,
    local_facets,
    reference_vertices,
    tangents,
    vertex_weights,
)
from dolfinx_besov.geometry.topology import neighbours

# A start moves this far toward its cell's centre, since on an edge it could circle in no time.
_INWARD = 1e-9


def travel_times(
    mesh: Mesh, starts: Locations, outflows: Array, pores: Array, exits: Mask, wells: Mask
) -> Array:
    """Each particle's time until it leaves, which is infinite if it never does.

    Args:
        outflows: Through each side of each cell, (cells, sides).
        pores: Each cell's pore volume.
        exits: The sides inside the mesh at which a particle stops, (cells, sides).
        wells: The cells in which it stops, after the mean time that water stays there.
    """
    is_off, opposed, scale = _sides(mesh.shape)
    weights = vertex_weights(mesh.shape, starts.reference)
    weights += _INWARD * (1 / weights.shape[1] - weights)
    across = np.where(exits, -1, neighbours(mesh))
    rates = scale * outflows / pores[:, None]
    with np.errstate(divide="ignore"):
        stays = np.where(wells, pores / np.abs(outflows.clip(max=0).sum(axis=1)), -1)
    cells = np.asarray(mesh.cells, dtype=np.int64)
    cell_data = rates, rates @ opposed, stays, _stretches(mesh)
    return _track(cells, across, is_off, *cell_data, starts.cells, weights)


@once_per_mesh
def _stretches(mesh: Mesh) -> Array:
    """The Jacobian's determinant at each cell's vertices, over their mean. It slows a particle."""
    nodes, size = mesh.cell_nodes(), (len(mesh.cells), mesh.dimension)
    corners = (np.broadcast_to(corner, size) for corner in reference_vertices(mesh.shape))
    sizes = np.abs([determinant(tangents(mesh.shape, nodes, each)) for each in corners])
    return np.ascontiguousarray((sizes / sizes.mean(axis=0)).T)


@cache
def _sides(shape: str) -> tuple[Mask, Array, float]:
    """Which vertices are off each side, which sides' flows make up its b, and a factor on them."""
    facets = local_facets(shape)
    is_off = (facets[:, :, None] != np.arange(facets.max() + 1)).all(axis=1)
    if is_simplex(shape):
        return is_off, np.ones((len(facets), len(facets))), 1 / (len(facets) - 1)
    is_parallel = (is_off[:, None] == is_off).all(axis=2) | (is_off[:, None] != is_off).all(axis=2)
    return is_off, is_parallel.astype(float), 1.0


@compiled()
def _track(
    vertices: Indices,
    across: Indices,
    is_off: Mask,
    rates: Array,
    slopes: Array,
    stays: Array,
    stretches: Array,
    cells: Indices,
    starts: Array,
) -> Array:
    times, (sides, corners) = np.full(len(cells), np.inf), is_off.shape
    for particle in range(len(cells)):
        cell, weights, elapsed = cells[particle], starts[particle].copy(), 0.0
        distances, moved = np.empty(sides), np.empty(corners)
        # Only a particle that circles can enter more cells than there are.
        for _ in range(len(vertices) + 1):
            if stays[cell] >= 0:
                times[particle] = elapsed + stays[cell]
                break
            step, leaving = np.inf, -1
            for side in range(sides):
                distances[side] = 0.0
                for corner in range(corners):
                    distances[side] += is_off[side, corner] * weights[corner]
                speed = rates[cell, side] - slopes[cell, side] * distances[side]
                if rates[cell, side] > 0 and speed > 0:
                    gain = slopes[cell, side] * distances[side] / speed
                    own = distances[side] / speed * (np.log1p(gain) / gain if gain else 1.0)
                    if own < step:
                        step, leaving = own, side
            if leaving < 0:
                break

            moved[:] = 1.0
            for side in range(sides):
                growth = slopes[cell, side] * step
                speed = rates[cell, side] - slopes[cell, side] * distances[side]
                shift = (
                    speed * step * (np.expm1(growth) / growth if growth else 1.0) if speed else 0.0
                )
                for corner in range(corners):
                    if is_off[side, corner]:
                        moved[corner] *= max(distances[side] - shift, 0.0) * (side != leaving)
            for corner in range(corners):
                elapsed += step * stretches[cell, corner] * (weights[corner] + moved[corner]) / 2
            if across[cell, leaving] < 0:
                times[particle] = elapsed
                break

            following = across[cell, leaving] // sides
            for corner in range(corners):
                weights[corner] = 0.0
                for shared in range(corners):
                    if vertices[following, corner] == vertices[cell, shared]:
                        weights[corner] = moved[shared]
            weights /= weights.sum()
            cell = following
    return times
