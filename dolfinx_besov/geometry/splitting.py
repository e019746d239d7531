"""Cutting cells of any shape into simplices that match across their sides."""

import basix
import numpy as np

from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.geometry.shapes import determinant, is_simplex

# A quadrilateral's triangles, for the diagonal through vertices 0 and 3 and for the other.
_HALVES = np.array([[[0, 1, 3], [0, 3, 2]], [[0, 1, 2], [1, 3, 2]]])
# Vertices are ranked along a direction in which no mesh lines them up. Their numbers would not
# do, since parts that are joined later number the same vertex differently.
_SKEW = np.sqrt([1 / 2, 1 / 3, 1 / 7])


def simplices(shape: str, corners: Array) -> Indices:
    """Each cell's simplices as positions among its vertices, (cells, simplices, vertices)."""
    if shape == "point" or is_simplex(shape):
        return np.tile(np.arange(corners.shape[1]), (len(corners), 1, 1))
    if corners.shape[2] == 2:
        triangles = corners[:, _HALVES].reshape(-1, 3, 2)
        areas = determinant([triangles[:, k] - triangles[:, 0] for k in (1, 2)]).reshape(-1, 2, 2)
        return _HALVES[np.argmax(areas.prod(axis=2), axis=1)]
    ranks = corners @ _SKEW
    if shape == "quadrilateral":
        return _face_triangles(np.arange(4), ranks)
    # Join the first vertex to the faces that lack it, each cut through its own first vertex.
    faces = basix.topology(basix.CellType[shape])[2]
    count = {"pyramid": 2, "prism": 3, "hexahedron": 6}[shape]
    result = np.empty((len(corners), count, 4), dtype=np.int64)
    result[:, :, 3] = (apexes := ranks.argmin(axis=1))[:, None]
    for apex in range(corners.shape[1]):
        rows = apexes == apex
        bases = [_face_triangles(np.array(face), ranks[rows]) for face in faces if apex not in face]
        result[rows, :, :3] = np.concatenate(bases, axis=1)
    return result


def _face_triangles(face: Indices, ranks: Array) -> Indices:
    if len(face) == 3:
        return np.tile(face, (len(ranks), 1, 1))
    return face[_HALVES[np.array([0, 1, 1, 0])[ranks[:, face].argmin(axis=1)]]]
