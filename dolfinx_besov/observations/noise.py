"""How readings err: by how much, with what tails, and in what they share."""

from dataclasses import dataclass, replace
from typing import Literal

from scipy.special import stdtrit

from dolfinx_besov.observations.cross_check import CrossCheck
from dolfinx_besov.observations.readings import Readings
from dolfinx_besov.priors.prior import Prior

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

    @property
    def redundancy(self) -> float:
        """How many readings share each independent error."""
        return 1.0

    def terms(self, readings: Readings) -> dict[str, Prior]:
        """Errors that readings share, by name. Each prior's `field` takes rows for points."""
        return {}

    def revised(self, readings: Readings, check: CrossCheck) -> Readings:
        """The readings with a new `sigma` or `inflation`, given how the others predict each."""
        return readings


@dataclass(frozen=True)
class HeavyTailed(Noise):
    """Gaussian errors, but for rare ones of any size, which take their own size as their sd."""

    def revised(self, readings: Readings, check: CrossCheck) -> Readings:
        if check.size < 8:
            return readings
        # The median gives the scores' scale as well as 0.37 times as many would give their sd.
        threshold = max(stdtrit(0.37 * check.size, 1 - _FALSE_ALARM / check.size), _LEAST_SCORE)
        sizes = check.isolated_errors(threshold, _LEAST_SCORE)
        return replace(readings, inflation=sizes.clip(min=1))


@dataclass(frozen=True)
class Layered(Noise):
    """Further errors, on top of the noise `under` them."""

    under: Noise = Noise()

    @property
    def redundancy(self) -> float:
        return self.under.redundancy

    def revised(self, readings: Readings, check: CrossCheck) -> Readings:
        return self.under.revised(readings, check)
