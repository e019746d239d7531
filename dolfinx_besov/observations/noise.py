"""How readings err: by how much, with what tails, and in what they share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from scipy.special import stdtrit

from dolfinx_besov.core.maps import Array
from dolfinx_besov.priors.prior import Prior

if TYPE_CHECKING:
    from dolfinx_besov.observations.cross_check import CrossCheck
    from dolfinx_besov.observations.readings import Readings

# The chance that Gaussian errors are taken for an outlier anywhere in a table.
_FALSE_ALARM = 0.002
# A prior never suits a real field exactly, so honest readings have heavier tails than that.
_LEAST_SCORE = 5.0


@dataclass(frozen=True)
class Noise:
    """Independent Gaussian errors. Other kinds of noise override its methods.

    Attributes:
        sd: The readings' sd, or a factor on their `sigma`. By default it is learned, unless they
            have a `sigma`.
    """

    sd: float | Literal["learn"] | None = None

    def terms(self, readings: "Readings") -> dict[str, Prior]:
        """Errors that readings share, by name. Each prior's `field` takes rows for points."""
        return {}

    def inflation(self, check: "CrossCheck") -> Array:
        """Each reading's factor on its sd, given how well the others predict it."""
        return np.ones(check.size)


@dataclass(frozen=True)
class HeavyTailed(Noise):
    """Gaussian errors, but for rare ones of any size, which take their own size as their sd."""

    def inflation(self, check: "CrossCheck") -> Array:
        if check.size < 8:
            return super().inflation(check)
        # The median gives the scores' scale as well as 0.37 times as many would give their sd.
        threshold = max(stdtrit(0.37 * check.size, 1 - _FALSE_ALARM / check.size), _LEAST_SCORE)
        return check.isolated_errors(threshold, _LEAST_SCORE).clip(min=1)
