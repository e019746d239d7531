"""The errors that are left when a survey is compared with the same one on a uniform body."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy import sparse

from dolfinx_besov.core.maps import Array
from dolfinx_besov.observations.cross_check import CrossCheck
from dolfinx_besov.observations.noise import Layered
from dolfinx_besov.observations.readings import Readings
from dolfinx_besov.priors.prior import Prior
from dolfinx_besov.priors.shared_errors import SharedErrors

_TYPICAL_GAIN = 0.003
# The candidates for the size of reading, relative to the rms, at which errors begin to grow.
_KNEES = np.geomspace(0.03, 30, 19)


@dataclass(frozen=True)
class BetweenSurveys(Layered):
    """Sensors and sources drift from one survey to the next, and large readings err more.

    A drift of the body as a whole is the constant in θ.

    Attributes:
        rates: A row for each experiment, and a column for each source: a group, or a point.
    """

    rates: pd.DataFrame = field(default_factory=pd.DataFrame, compare=False)

    @property
    def redundancy(self) -> float:
        """Systematic errors follow the sources, so combining experiments brings no new one."""
        return len(self.rates) / np.linalg.matrix_rank(self.rates) if self.rates.size else 1.0

    def terms(self, readings: Readings) -> dict[str, Prior]:
        sites, is_state = readings.sites, readings.sites.is_state.astype(float)
        # Not the readings themselves, which a gain of 1 would then explain, noise and all.
        size = is_state * _uniform(readings)
        terms: dict[str, Prior] = {
            "sensor gains": SharedErrors.by_group(sites.sensor, size, _TYPICAL_GAIN),
            "source gains": SharedErrors.by_group(sites.experiment, size, _TYPICAL_GAIN),
            "sensor offsets": SharedErrors.by_group(
                sites.sensor, is_state, _TYPICAL_GAIN * readings.spread
            ),
        }
        if (contacts := self._contacts(readings)).nnz:
            typical = _TYPICAL_GAIN * readings.spread / abs(contacts.data).max()
            terms["contacts"] = SharedErrors(contacts, typical)
        return self.under.terms(readings) | terms

    def _contacts(self, readings: Readings) -> sparse.csr_array:
        """A change in a group's contact moves its level in proportion to its rate."""
        sites, rates = readings.sites, np.zeros((len(readings), self.rates.shape[1]))
        for sign, places in ((1, sites.place), (-1, sites.datum)) if self.rates.size else ():
            is_own = places.group[:, None] == self.rates.columns.to_numpy(object)
            rates += sign * is_own * self.rates.to_numpy()[sites.experiment]
        return sparse.csr_array(rates * sites.is_state[:, None])

    def first_guess(self, readings: Readings) -> Readings:
        return readings if readings.has_sigma else _growing(readings, 1.0)

    def revised(self, readings: Readings, check: CrossCheck) -> Readings:
        """With the growth that makes the errors likeliest. Outliers wait until that is settled."""

        def cost(candidate: Readings) -> float:
            """By Laplace's likelihood, which a few outliers do not sway."""
            errors = abs(check.errors * readings.sigma / candidate.sigma)
            return np.log(errors.mean()) + np.log(candidate.sigma).mean()

        if not readings.has_sigma:
            best = min((_growing(readings, knee) for knee in _KNEES), key=cost)
            if np.ptp(np.log(best.sigma / readings.sigma)) > np.log(3):
                return best
        return self.under.revised(readings, check)


def _growing(readings: Readings, knee: float) -> Readings:
    is_state, size = readings.sites.is_state, _uniform(readings)
    growth = np.hypot(1, size / np.sqrt(np.mean(size[is_state] ** 2)) / knee)
    return replace(readings, sigma=np.where(is_state, growth, readings.sigma))


def _uniform(readings: Readings) -> Array:
    assert readings.uniform is not None
    return readings.uniform
