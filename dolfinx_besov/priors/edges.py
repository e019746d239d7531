"""The edge prior: θ's gradient is heavy-tailed, so that θ is flat but for a few jumps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from scipy import sparse

from dolfinx_besov.core.maps import Array
from dolfinx_besov.priors.lattice import Lattice
from dolfinx_besov.priors.law import Coupling
from dolfinx_besov.priors.prior import Hyper, Prior

# Each cell's differences follow Student's law with these degrees of freedom and this scale,
# which is relative to θ's sd.
_FREEDOM = 0.125
_FLATNESS = 0.018
# Past this many sds that law's tail is normal. Otherwise an inclusion that few readings see would
# shrink to one cell with an endless contrast.
_TAIL = 20


@dataclass(frozen=True, eq=False)
class Edges(Prior):
    """Its coordinates are θ in the lattice's cells.

    Attributes:
        ranges: Correlation lengths along the axes. Only their ratios count.
    """

    lattice: Lattice
    sd: float = 1.0
    ranges: Sequence[float] | None = None
    name = "edges"

    def following(self, pilot: Mapping[str, Any]) -> Edges:
        return replace(self, sd=pilot["sd"], ranges=pilot["range"])

    def weights(self, hyper: Hyper) -> Array:
        """So wide that they hold only the mean over the cells, which the differences leave free."""
        cells = prod(self.lattice.shape)
        return np.full(cells, self.sd * np.sqrt(cells))

    @cached_property
    def coupling(self) -> Coupling:
        shape, centres = self.lattice.shape, self.lattice.centres
        numbers = np.arange(prod(shape)).reshape(shape)
        spacings = np.array([np.diff(axis).min() for axis in self.lattice.axes])
        stiffness = np.array(self.ranges or np.ones(len(shape))) / spacings
        stiffness /= np.exp(np.log(stiffness).mean())
        blocks, groups = [], []
        for axis, count in enumerate(shape):
            slopes = stiffness[axis] * np.sqrt(spacings[axis] / np.diff(centres[axis]))
            along = sparse.diags_array([-slopes, slopes], offsets=[0, 1], shape=(count - 1, count))
            before, after = (sparse.eye_array(prod(n)) for n in (shape[:axis], shape[axis + 1 :]))
            # A difference counts half in each of its two cells, so that no direction is favoured.
            blocks += [
                sparse.kron(sparse.kron(before, along / np.sqrt(2), "csr"), after, "csr")
            ] * 2
            groups += [numbers.take(range(n, n + count - 1), axis).ravel() for n in (0, 1)]
        each = np.ones(numbers.size)
        floor = _FREEDOM * (_FLATNESS * self.sd) ** 2
        matrix = sparse.vstack(blocks, format="csr")
        power, least = (1 + _FREEDOM) * each, (_TAIL * self.sd) ** -2
        return Coupling(matrix, np.concatenate(groups), power, floor * each, least)

    def field(self, points: Array) -> sparse.csr_array:
        return self.lattice.interpolation(points)

    def record(self) -> dict[str, Any]:
        return {"kind": self.name, "lattice": self.lattice.record()}
