"""Each reading against what all the others predict of it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.special import ndtri

from dolfinx_besov.core.maps import Array, Indices

_MOST_ONE_BY_ONE = 60
_NEIGHBOURS = 3
# A real field surprises its prior far more often than Gaussian errors surprise their own law. So
# against an outlier, the field's part in a prediction's sd counts this many times.
_FIELD_TAILS = 3.0
# A reading with this share of the squared scores sways what is learned.
_SWAYING = 0.05


@dataclass(frozen=True, eq=False)
class CrossCheck:
    """Leave-one-out errors, from one fit's linearisation.

    Attributes:
        residuals: The readings less their fitted values, over their sds.
        left: With `right`, the factors of the hat matrix leftᵀ right, which takes errors in the
            readings to the changes that they make in the fitted values.
        inflation: The factors that those sds already have.
        places: Where the readings are. Those of different experiments are far apart.
        values: The readings over their plain sds.
    """

    residuals: Array
    left: Array
    right: Array
    inflation: Array
    places: Array
    values: Array

    @property
    def size(self) -> int:
        return self.residuals.size

    @cached_property
    def _unexplained(self) -> Array:
        return (1 - np.einsum("ij,ij->j", self.left, self.right)).clip(min=1e-12)

    @cached_property
    def errors(self) -> Array:
        """In units of each reading's plain sd."""
        return self.inflation * self.residuals / self._unexplained

    @cached_property
    def scores(self) -> Array:
        """The errors over their predicted sds."""
        return self._scores(self.residuals, self._unexplained)

    def isolated_errors(self, threshold: float, least: float) -> Array:
        """The sizes of the errors that stand out and that no neighbour shares, and else 0.

        An outlier inflates a learned noise, so a score must pass `threshold` times the scores' own
        scale. One that was discounted before stays so if it still passes `least`.
        """
        residuals, unexplained = self.residuals.copy(), self._unexplained.copy()
        stays = abs(self._scores(residuals, unexplained, _FIELD_TAILS)) > least
        found = np.where((self.inflation > 1) & stays, abs(self.errors), 0)
        judged, removed = self.inflation > 1, np.empty((0, self.size))
        # The worst goes first, since it drags the predictions of its neighbours along.
        for turn in range(_MOST_ONE_BY_ONE + 1):
            scores = np.where(judged, 0, self._scores(residuals, unexplained))
            scale = np.median(abs(scores[~judged])) / ndtri(0.75) if not judged.all() else np.inf
            suspects = np.flatnonzero(abs(scores) > threshold * scale)
            if turn == _MOST_ONE_BY_ONE or not suspects.size or 4 * judged.sum() > self.size:
                break
            row = suspects[np.argmax(abs(scores[suspects]))]
            column = (np.arange(self.size) == row) - self.right[:, row] @ self.left
            column -= removed[:, row] @ removed
            without = residuals - column * residuals[row] / unexplained[row]
            remaining = (unexplained - column**2 / unexplained[row]).clip(min=1e-12)
            others, judged[row] = self._scores(without, remaining)[self._neighbours(row)], True
            is_shared = np.any(others / scores[row] > max(0.3, 3 * scale / abs(scores[row])))
            # Beside a jump, a smooth field misses a reading that a neighbour simply repeats.
            gaps = abs(self.values[self._neighbours(row)] - self.values[row])
            # One that is too small to have roughened the field is judged as it would be next time.
            is_wild = abs(self._scores(residuals, unexplained, _FIELD_TAILS)[row]) > least * scale
            is_wild |= (scores[row] / scale) ** 2 > _SWAYING * self.size
            if is_wild and not is_shared and gaps.min() > 3 * min(scale, 1):
                found[row] = abs(residuals[row] / unexplained[row])
                removed = np.vstack([removed, column / np.sqrt(unexplained[row])])
                residuals, unexplained = without, remaining
        if turn == _MOST_ONE_BY_ONE:
            found[suspects] = abs(residuals / unexplained)[suspects]
        return found

    def _scores(self, residuals: Array, unexplained: Array, tails: float = 1.0) -> Array:
        variances = 1 + (tails * self.inflation) ** 2 * (1 / unexplained - 1)
        return self.inflation * residuals / unexplained / np.sqrt(variances)

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.places)

    def _neighbours(self, row: int) -> Indices:
        nearest = self._tree.query(self.places[row], _NEIGHBOURS + 1)[1]
        return nearest[nearest != row]
