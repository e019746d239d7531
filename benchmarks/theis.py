import numpy as np
from scipy.spatial import Delaunay, KDTree

from dolfinx_besov.core.maps import Array
from dolfinx_besov.geometry.mesh import Mesh


def graded_mesh(wells: Array, finest: float, growth: float, radius: float) -> Mesh:
    """Rings of nodes around each well, `finest + growth · distance` apart."""
    radii = [0.0]
    while radii[-1] < radius:
        radii.append(radii[-1] + 0.87 * (finest + growth * radii[-1]))
    rings = [np.zeros(1, dtype=complex)]
    for number, distance in enumerate(radii[1:]):
        count = int(2 * np.pi * distance / (finest + growth * distance)) + 1
        rings.append(distance * np.exp(2j * np.pi * (np.arange(count) + number / 2) / count))
    offsets = np.concatenate(rings).view(float).reshape(-1, 2)
    points = np.empty((0, 2))
    for number, well in enumerate(wells):
        distances, nearest = KDTree(wells).query(own := well + offsets)
        is_clear = KDTree(points).query(own)[0] > 0.5 * (finest + growth * distances)
        points = np.vstack([points, own[(nearest == number) & is_clear]])
    return Mesh(points, Delaunay(points).simplices.astype(np.int64), "triangle")
