"""The compact set K on which the field varies, and the smooth cut-off χ around it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from dolfinx_besov.core.maps import Array, Mask


@dataclass(frozen=True, eq=False)
class Region:
    """A box, or the ball inscribed in a cube.

    Attributes:
        lower: The bounding box's lower corner.
        upper: Its upper corner.
        taper: How far outside K the cut-off reaches 0. With `None`, χ = 1 everywhere.
        is_ball: Whether K is the inscribed ball.
        stretch: The factor by which the basis sees each axis lengthened.
    """

    lower: Array
    upper: Array
    taper: float | None = None
    is_ball: bool = False
    stretch: Array | float = 1.0

    @property
    def side(self) -> float:
        """The stretched bounding box's longest side, which is the basis's unit of length."""
        return float(np.max((self.upper - self.lower) * self.stretch))

    def normalize(self, points: Array) -> Array:
        return (points - self.lower) * self.stretch / self.side

    def meets(self, corners: Array, width: float) -> Mask:
        """Whether each open cube, given by its normalised lower corner, reaches into K."""
        if self.is_ball:
            nearest = np.clip(0.5, corners, corners + width)
            return np.linalg.norm(nearest - 0.5, axis=-1) < 0.5
        extent = self.normalize(self.upper)
        return np.all((corners < extent - 1e-9) & (corners + width > 1e-9), axis=-1)

    def cutoff(self, points: Array) -> Array:
        """χ: 1 on K, infinitely smooth, and 0 from `taper` outside it along an axis or radius."""
        if self.taper is None:
            return np.ones(len(points))
        from_centre = np.abs(points - (self.lower + self.upper) / 2)
        if self.is_ball:
            outside = np.linalg.norm(from_centre, axis=1, keepdims=True) - self.side / 2
        else:
            outside = from_centre - (self.upper - self.lower) / 2
        if self.taper == 0:
            return np.all(outside <= 1e-9 * self.side, axis=1).astype(float)
        t = np.clip(outside / self.taper, 1e-9, 1 - 1e-9)
        return np.prod(expit(1 / t - 1 / (1 - t)), axis=1)

    def record(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}

    @staticmethod
    def restore(record: dict[str, Any]) -> Region:
        lists = [name for name, value in record.items() if isinstance(value, list)]
        arrays: dict[str, Any] = {name: np.array(record[name]) for name in lists}
        return Region(**record | arrays)
