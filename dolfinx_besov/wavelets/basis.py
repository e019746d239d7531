"""The paper's basis: the tensor-product wavelets on ℝᵈ whose support meets K."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.wavelets.filters import DIGITS, energy_centres, support_length, translates
from dolfinx_besov.wavelets.region import Region


@dataclass(frozen=True, eq=False)
class Basis:
    """Wavelets of levels −1 … `max_level`, where level −1 is level 0's scaling functions.

    A function of level l is the product over the axes of 2^(l/2) η(2ˡ (t + shift) − k), with t
    the region's normalised coordinate and η either φ or ψ.
    """

    wavelet: str
    max_level: int
    region: Region
    shift: Array | float = 0.0

    @property
    def dimension(self) -> int:
        return self.region.lower.size

    @property
    def size(self) -> int:
        return len(self.functions)

    @property
    def levels(self) -> Indices:
        return self.functions[:, 0]

    def coordinates(self, points: Array) -> Array:
        """The shifted, normalised coordinates t + shift."""
        return np.round((self.region.normalize(points) + self.shift) * 2.0**DIGITS) / 2.0**DIGITS

    @property
    def centres(self) -> Array:
        """About where each function's energy lies, in the region's normalised coordinates."""
        is_wavelet, k = np.hsplit(self.functions[:, 1:], 2)
        within = np.array(energy_centres(self.wavelet))[is_wavelet]
        return (k + within) / 2.0 ** np.maximum(self.levels, 0)[:, None] - self.shift

    @cached_property
    def functions(self) -> Indices:
        """A row for each function: its level, a 1 for each axis along which it is ψ, and its k."""
        lower, upper = self.coordinates(np.array([self.region.lower, self.region.upper]))
        scaling, *orientations = product((0, 1), repeat=self.dimension)
        rows = []
        for level in range(-1, self.max_level + 1):
            scale = max(level, 0)
            ranges = [translates(self.wavelet, scale, *e) for e in zip(lower, upper, strict=True)]
            k = np.stack(np.meshgrid(*ranges, indexing="ij"), axis=-1).reshape(-1, self.dimension)
            width = support_length(self.wavelet) / 2**scale
            k = k[self.region.meets(k / 2**scale - self.shift, width)]
            for orientation in orientations if level >= 0 else [scaling]:
                rows.append(np.column_stack([np.tile((level, *orientation), (len(k), 1)), k]))
        return np.vstack(rows)

    def record(self) -> dict[str, Any]:
        shift = np.broadcast_to(self.shift, self.dimension).tolist()
        names = {"wavelet": self.wavelet, "max_level": self.max_level}
        return names | {"region": self.region.record(), "shift": shift}

    @staticmethod
    def restore(record: dict[str, Any]) -> Basis:
        region, shift = Region.restore(record["region"]), np.array(record["shift"])
        return Basis(record["wavelet"], record["max_level"], region, shift)


def size_bound(wavelet: str, max_level: int, region: Region) -> int:
    """The size of an unshifted basis on the region's bounding box, without building it."""
    extent = region.normalize(region.upper)
    counts = [
        int(np.prod([float(len(translates(wavelet, level, 0, end))) for end in extent]))
        for level in range(max_level + 1)
    ]
    return counts[0] + (2**extent.size - 1) * sum(counts)


def lattice_shifts(count: int, dimension: int) -> Array:
    """Well-spread translations, the first of them zero.

    They lie on a lattice with an odd denominator. Doubling only permutes such a lattice, so
    they are equally well spread modulo the spacing of every level.
    """
    denominator = count | 1
    multiples = np.arange(denominator)[:, None]
    lattices = [
        multiples * generator ** np.arange(dimension) % denominator / denominator
        for generator in range(1, denominator + 1)
        if np.gcd(generator, denominator) == 1
    ]

    def separation(lattice: Array) -> float:
        return np.linalg.norm(np.minimum(lattice, 1 - lattice)[1:], axis=1).min(initial=1.0)

    return max(lattices, key=separation)[:count]
