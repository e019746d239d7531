"""How far beyond each boundary facet the true domain may reach.

A mesh replaces a curved boundary by chords. The angles between neighbouring facets tell the
curvature, and so the height of the sliver that each chord cuts off.
"""

from dataclasses import dataclass

import numpy as np

from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.geometry.boxtree import BoxTree
from dolfinx_besov.geometry.curved import overhangs
from dolfinx_besov.geometry.mesh import Mesh, once_per_mesh
from dolfinx_besov.geometry.shapes import FACET_SHAPES
from dolfinx_besov.geometry.topology import all_facets, boundary, twins

# Sharper bends are corners. The coarsest circle that gmsh makes bends by 360° / 7.
_CORNER = np.radians(55)
_LARGEST_SAGITTA = 0.085  # of the facet's diameter
_MISS_OF_CURVE = 0.05  # A curved facet misses the boundary by less than this much of its overhang.
# Typed coordinates may be rounded by the smaller of these.
_ROUNDING_OF_CELL = 1e-2
_ROUNDING_OF_DOMAIN = 1e-4


@dataclass(frozen=True)
class Margin:
    """For each boundary facet: its cell, outward normal and reach, and a box around that reach."""

    cells: Indices
    normals: Array
    reach: Array
    tree: BoxTree


@once_per_mesh
def margin(mesh: Mesh) -> Margin:
    """The layer around the mesh in which a point still counts as on the boundary."""
    facets, cells = boundary(mesh)
    corners = mesh.points[facets]
    centres = corners.mean(axis=1)
    normals = np.linalg.svd(corners - centres[:, None]).Vh[:, -1]
    depths = np.vecdot(normals, centres - mesh.points[mesh.cells[cells]].mean(axis=1))
    normals = normals * np.sign(depths)[:, None]

    extent = np.ptp(mesh.points, axis=0).max()
    reach = np.minimum(_ROUNDING_OF_CELL * 2 * abs(depths), _ROUNDING_OF_DOMAIN * extent)
    overhang = overhangs(mesh)[cells]
    if mesh.degree > 1:
        reach += _MISS_OF_CURVE * overhang
    elif mesh.dimension > 1:
        reach += _sagittas(mesh, facets, normals)
    pads = (reach + overhang)[:, None]
    tree = BoxTree(corners.min(axis=1) - pads, corners.max(axis=1) + pads)
    return Margin(cells, normals, reach, tree)


def _sagittas(mesh: Mesh, facets: Indices, normals: Array) -> Array:
    """A generous height of the curved boundary above each facet."""
    ridges = all_facets(facets, FACET_SHAPES[mesh.shape])
    per_facet = len(ridges) // len(facets)
    owners = np.arange(len(ridges)) // per_facet
    corners = mesh.points[facets]
    centres = corners.mean(axis=1)
    widths = _widths(corners[owners], mesh.points[ridges])

    one, other = twins(ridges)
    near, far = np.concatenate([one, other]), np.concatenate([other, one])
    facet, neighbour = owners[near], owners[far]
    angles = np.arccos(np.vecdot(normals[facet], normals[neighbour]).clip(-1, 1))
    curvatures = angles / ((widths[near] + widths[far]) / 2)
    if mesh.dimension == 2:
        # Around a hole, a chord cuts nothing off. A surface can fold inward and still cut.
        curvatures *= np.vecdot(normals[facet], centres[neighbour] - centres[facet]) < 0
    heights = curvatures * widths[near] ** 2 / 8

    smooth = angles < _CORNER
    counts = np.bincount(facet[smooth], minlength=len(facets)).clip(min=1)
    estimates = np.bincount(facet[smooth], heights[smooth], len(facets)) / counts
    if mesh.dimension == 3:
        # A surface's height adds up over its ridges, whereas each end of a chord tells all of it.
        estimates *= per_facet
        # In a corner, a facet may have only a flat ridge to go by, so it asks its neighbours.
        np.maximum.at(estimates, facet[smooth], estimates[neighbour[smooth]])
    diameters = np.linalg.norm(corners[:, :, None] - corners[:, None], axis=3).max(axis=(1, 2))
    return np.minimum(1.5 * estimates, _LARGEST_SAGITTA * diameters)


def _widths(corners: Array, ridges: Array) -> Array:
    """How far each facet extends from one of its ridges: an end in 2-D, an edge in 3-D."""
    offsets = corners - ridges[:, :1]
    if ridges.shape[1] == 1:
        return np.linalg.norm(offsets, axis=2).max(axis=1)
    along = ridges[:, 1] - ridges[:, 0]
    areas = np.linalg.norm(np.cross(offsets, along[:, None]), axis=2)
    return areas.max(axis=1) / np.linalg.norm(along, axis=1)
