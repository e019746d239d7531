"""Unknown constants that groups of readings share. They have a flat prior, so they project out."""

import numpy as np
from scipy import sparse

from dolfinx_besov.core.maps import Array, Indices, LinearMap


class LessOffsets(LinearMap):
    """Takes from each row its group's best offset, as the `deciding` rows have it.

    Args:
        label: Each row's group, or −1 for none.
        unit: What an offset of 1 adds to each row.
        deciding: Each row's weight in its group's least-squares offset.

    Attributes:
        totals: For each group, the precision of its offset.
    """

    def __init__(self, label: Indices, unit: Array, deciding: Array | float = 1.0) -> None:
        rows = np.flatnonzero(label >= 0)
        shape, weighted = (label.max(initial=-1) + 1, label.size), (deciding * unit)[rows]
        self.totals = np.bincount(label[rows], weighted * unit[rows], shape[0])
        shares = weighted / np.where(self.totals > 0, self.totals, 1)[label[rows]]
        self.means = sparse.csr_array((shares, (label[rows], rows)), shape)
        self.units = sparse.csr_array((unit[rows], (rows, label[rows])), shape[::-1])

    def apply(self, block: Array) -> Array:
        return block - self.units @ (self.means @ block) if self.totals.size else block

    def transpose(self, block: Array) -> Array:
        return block - self.means.T @ (self.units.T @ block) if self.totals.size else block
