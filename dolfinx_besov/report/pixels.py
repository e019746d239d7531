"""A plane through a mesh as pixels. They are located once, and then show any field cheaply."""

from itertools import permutations

import numpy as np
from scipy.ndimage import gaussian_filter

from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.geometry.mesh import Mesh

# The least and the greatest height over width. Slices stand three abreast, so cannot be as flat.
ASPECTS = {2: (0.25, 2.0), 3: (0.6, 2.0)}
_PIXELS = {2: 100_000, 3: 50_000}
# Pairs of a simplex and a pixel to test at once, which bounds the memory that slivers take.
_BATCH = 1_000_000
# A cube is cut into one simplex for each path along its edges to the opposite corner.
_SIMPLICES = {
    "quadrilateral": [np.cumsum([0, *steps]) for steps in permutations([1, 2])],
    "hexahedron": [np.cumsum([0, *steps]) for steps in permutations([1, 2, 4])],
}


class Raster:
    """The part of a 2-D mesh in a box, or the slice through the middle of a box in a 3-D mesh.

    Attributes:
        axes: The coordinates that run across the picture and up it.
        box: The lower and the upper corner, (2, dimension).
        aspect: The picture's height over its width. A long thin box is stretched to be legible.
    """

    def __init__(self, mesh: Mesh, box: Array, axes: tuple[int, int] = (0, 1)) -> None:
        self.axes, self.box = list(axes), box
        self.normal = 3 - sum(axes) if mesh.dimension == 3 else None
        sides = box[1] - box[0]
        self.aspect = float(np.clip(sides[axes[1]] / sides[axes[0]], *ASPECTS[mesh.dimension]))
        width = int(np.sqrt(_PIXELS[mesh.dimension] / self.aspect))
        self._shape = int(width * self.aspect), width
        counts = np.ones(mesh.dimension, dtype=np.int64)
        counts[self.axes] = self._shape[::-1]
        # In these coordinates the pixels' centres are whole numbers, and the slice is at zero.
        points = (mesh.points - box[0]) / sides * counts - 0.5 + 1e-7

        cells = np.arange(len(mesh.cells))
        if self.normal is not None:
            above = (points[:, self.normal] > 0)[mesh.cells.T]
            cells = np.flatnonzero(above.any(axis=0) & ~above.all(axis=0))
        parts = np.array(_SIMPLICES.get(mesh.shape, [range(mesh.dimension + 1)]))
        simplices = mesh.cells[cells][:, parts].reshape(-1, mesh.dimension + 1)
        owners, places, self._weights = _cover(points[simplices], counts)
        self._pixels = places[:, axes[1]] * width + places[:, axes[0]]
        self._cells, self._vertices = cells[owners // len(parts)], simplices[owners]

    def image(self, values: Array, on_cells: bool, blur: float = 0.0) -> Array:
        """Values of the cells or of the vertices, bottom row first, and NaN outside the mesh.

        Args:
            blur: The sd of a Gaussian to average over, as a share of the picture's sides.
        """
        image = np.full(self._shape, np.nan)
        image.ravel()[self._pixels] = (
            values[self._cells]
            if on_cells
            else np.einsum("pv,pv->p", self._weights, values[self._vertices])
        )
        if not blur:
            return image
        inside, sds = np.isfinite(image), blur * np.array(self._shape)
        sums, weights = (gaussian_filter(np.where(inside, each, 0.0), sds) for each in (image, 1))
        return np.divide(sums, weights, out=image, where=inside)


def _cover(corners: Array, counts: Indices) -> tuple[Indices, Indices, Array]:
    """Each pair of a simplex and a grid point in it, with the point's barycentric weights."""
    first = np.ceil(corners.min(axis=1)).clip(0, counts).astype(np.int64)
    spans = (np.floor(corners.max(axis=1)).clip(-1, counts - 1).astype(np.int64) + 1 - first).clip(
        0
    )
    edges, sizes = corners[:, 1:] - corners[:, :1], spans.prod(axis=1)
    seen = np.flatnonzero((sizes > 0) & (np.linalg.det(edges) != 0))
    found = []
    for batch in np.array_split(seen, sizes.sum() // _BATCH + 1):
        own = sizes[batch]
        owners = np.repeat(batch, own)
        index = np.arange(owners.size) - np.repeat(np.cumsum(own) - own, own)
        places = np.repeat(first[batch], own, axis=0)
        for axis in range(len(counts)):
            index, step = np.divmod(index, spans[:, axis].take(owners))
            places[:, axis] += step
        offsets = places - np.repeat(corners[batch, 0], own, axis=0)
        inverses = np.repeat(np.linalg.inv(edges[batch]), own, axis=0)
        along = np.einsum("pd,pde->ep", offsets, inverses, order="C")
        weights = np.vstack([1 - along.sum(axis=0), along])
        inside = np.flatnonzero(weights.min(axis=0) > -1e-9)
        found.append((owners[inside], places[inside], weights[:, inside].T))
    owners, places, weights = map(np.concatenate, zip(*found, strict=True))
    return owners, places, weights
