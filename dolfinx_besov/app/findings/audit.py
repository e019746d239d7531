"""A finished fit as the checks see it, and what a check may find."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from dolfinx_besov.app.case import Case
from dolfinx_besov.core.maps import Array, Indices, Mask
from dolfinx_besov.inference.inversion import Inversion
from dolfinx_besov.inference.pipeline import Outcome
from dolfinx_besov.observations.offsets import LessOffsets
from dolfinx_besov.observations.readings import Readings
from dolfinx_besov.observations.sites import distinct

_MOST_READINGS = 20_000


@dataclass(frozen=True)
class Finding:
    """`text` says what was seen and what to do. A fatal finding makes the result unusable."""

    name: str
    text: str
    is_fatal: bool = False


@dataclass(frozen=True, eq=False)
class Audit:
    """Every rank holds the same one, so a check may be collective.

    Attributes:
        summary: That of `summary.json`, so far.
        fields: The stored summaries of the fields.
        is_outlier: For each row of the table.
    """

    case: Case
    outcome: Outcome
    summary: dict[str, Any]
    fields: xr.Dataset
    is_outlier: Mask

    @property
    def inversion(self) -> Inversion:
        return self.outcome.reference.inversion

    @property
    def learns_noise(self) -> bool:
        return self.inversion.likelihood.belief is not None

    @cached_property
    def rows(self) -> Indices:
        """Those of the fit's readings that are of the state and no outliers, or a sample."""
        readings = self.inversion.readings
        rows = np.flatnonzero(readings.sites.is_state & (readings.inflation == 1))
        return np.sort(np.random.default_rng(0).permutation(rows)[:_MOST_READINGS])

    @cached_property
    def readings(self) -> Readings:
        """Those of the `rows`."""
        return self.inversion.readings[self.rows]

    @cached_property
    def sds(self) -> Array:
        """Their errors' sds."""
        return self.readings.sigma * self.outcome.reference.fit.noise

    @cached_property
    def residuals(self) -> Array:
        """Their values less the fitted ones and any errors that they share, over `sds`."""
        return self.outcome.check.residuals[self.rows]

    @cached_property
    def misses(self) -> Array:
        """The same with the shared errors left in, since a drift can take up anything."""
        reference = self.outcome.reference
        fitted = self.inversion.predict(self.inversion.theta(reference.prior)(reference.fit.mean))
        return self.less_offsets(self.readings.value - fitted[self.rows])

    def less_offsets(self, values: Array) -> Array:
        """Values for the readings, over `sds`, less any offsets that are fitted."""
        return LessOffsets(self.readings.offset, 1 / self.sds)(values / self.sds)

    @cached_property
    def scores(self) -> Array:
        """Their leave-one-out errors, over the predicted sds of those."""
        return self.outcome.check.scores[self.rows]

    def centred(self, values: Array, *labels: np.ndarray) -> Array:
        """Values for the readings, over `sds`, less the mean of those with the same labels."""
        group, weights = distinct(*labels)[1], self.sds**-2.0
        means = np.bincount(group, weights * values) / np.bincount(group, weights)
        return (values - means[group]) / self.sds

    def experiment(self, number: int) -> str:
        return f"experiment {list(self.case.forward.experiments)[number]!r}"


def rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2))) if values.size else 0.0


def exceeds_chance(ratio: float, count: int) -> bool:
    """Whether standardised errors' rms is too large by over 30%, and by three standard errors."""
    return ratio > 1 + max(0.3, 3 / np.sqrt(2 * count))
