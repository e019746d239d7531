"""A sensor's readings over time: their correlated errors, and their means in bins."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy import sparse

from dolfinx_besov.core.maps import Array, Indices, Mask
from dolfinx_besov.observations.noise import Layered
from dolfinx_besov.observations.readings import Readings
from dolfinx_besov.observations.sites import distinct
from dolfinx_besov.priors.lattice import Lattice
from dolfinx_besov.priors.matern import Matern
from dolfinx_besov.priors.prior import Prior
from dolfinx_besov.priors.shared_errors import SharedErrors
from dolfinx_besov.wavelets.region import Region

SHORTEST = 6
"""Series of fewer readings show no correlation, and are taken as independent."""

# A bin ends when the time since the last switch of a well, or the state, has changed this much.
_BINS_PER_DECADE = 6
_BINS_PER_RANGE = 16
_TIME_CELLS = 16
_TYPICAL_GAIN = 0.03
# However often a logger reads, a bin is worth no more independent readings than this.
_MOST_INDEPENDENT = 8
# A spike lies this many interquartile ranges from its bin's median.
_SPIKE = 6


def series_of(readings: Readings) -> Indices:
    return distinct(readings.sites.sensor, readings.sites.experiment)[1]


@dataclass(frozen=True)
class Serial(Layered):
    """Adds to each series an error whose correlation falls as exp(−lag / `time`).

    If `time` is `None`, it is learned. Each series and each experiment may also be off by a
    factor, as from a well's skin or a misread rate.
    """

    time: float | None = None

    def terms(self, readings: Readings) -> dict[str, Prior]:
        time, is_state = np.nan_to_num(readings.sites.time), readings.sites.is_state
        terms = {"drift": _wandering(readings, time, self.time)}
        if self.time is None:
            # The model's own errors follow a response, which unfolds in the logarithm of time.
            terms["early drift"] = _wandering(readings, np.log(time + time[time > 0].min()), None)
        if readings.uniform is not None:
            groups = {"series": series_of(readings), "experiment": readings.sites.experiment}
            for name, group in groups.items():
                size = readings.uniform * is_state
                terms[f"{name} gains"] = SharedErrors.by_group(group, size, _TYPICAL_GAIN)
        return self.under.terms(readings) | terms


def _wandering(readings: Readings, clock: Array, time: float | None) -> Prior:
    """An Ornstein–Uhlenbeck process for each series."""
    is_state = readings.sites.is_state
    ends = np.unique(np.quantile(clock[is_state], np.linspace(0, 1, _TIME_CELLS + 1)))
    lattice = Lattice((ends,), ends[[0, -1], None], Region(ends[:1], ends[-1:]))
    pattern = Matern(lattice, 1.0, None if time is None else [2 * time], 0.5)
    values = pattern.at(clock[:, None]).apply(np.eye(pattern.size)) * is_state[:, None]
    columns = pattern.size * series_of(readings)[:, None] + np.arange(pattern.size)
    starts = pattern.size * np.arange(len(readings) + 1)
    matrix = sparse.csr_array((values.ravel(), columns.ravel(), starts))
    return SharedErrors(matrix, readings.typical_error, pattern)


@dataclass(frozen=True, eq=False)
class Bins:
    """Readings averaged over time, so that the cost follows the information and not the rows.

    Attributes:
        bin: Each original reading's.
        is_spike: Which of those were left out.
        scatter: The factor on their sigma that their changes from one to the next show.
    """

    readings: Readings
    bin: Indices
    is_spike: Mask = field(repr=False)
    scatter: float


def in_bins(
    readings: Readings, switches: Sequence[Array], despike: bool, independent: bool
) -> Bins:
    """The state's readings in bins. Others stay as they are.

    Args:
        switches: For each experiment, the sorted times at which something changes, 0 among them.
        independent: Whether errors are known to be independent, so that all of them average out.
    """
    sites, since = readings.sites, np.zeros(len(readings))
    for experiment, times in enumerate(switches):
        own = (sites.experiment == experiment) & sites.is_state
        since[own] = times[(np.searchsorted(times, sites.time[own]) - 1).clip(min=0)]
    series = np.where(sites.is_state, series_of(readings), -1 - np.arange(len(readings)))
    frame = pd.DataFrame(
        {"series": series, "since": since, "guess": readings.uniform, "value": readings.value}
    )
    frame["age"] = np.log(np.nan_to_num(sites.time - since).clip(min=1e-300))
    frame = frame.iloc[np.lexsort((sites.time, series))]
    spells, whole = frame.groupby(["series", "since"]), frame.groupby("series")["guess"]
    moved = spells["guess"].diff().abs() / (whole.transform("max") - whole.transform("min"))
    steps = np.fmax(_BINS_PER_DECADE * spells["age"].diff() / np.log(10), _BINS_PER_RANGE * moved)
    frame["step"] = np.floor(steps.fillna(0).groupby(spells.ngroup()).cumsum())
    changes = (spells["value"].diff().sort_index() / readings.sigma).dropna().abs()
    scatter = np.sqrt(np.mean(np.minimum(changes, 3 * changes.quantile(0.95)) ** 2) / 2)

    frame = frame.sort_index()
    first, number = distinct(series, since, frame["step"].to_numpy())
    low, middle, high = (
        frame["value"].groupby(number).quantile(q).to_numpy()[number] for q in (0.25, 0.5, 0.75)
    )
    reach = _SPIKE * np.maximum(high - low, 1.35 * scatter * readings.sigma)
    is_spike = despike & (abs(readings.value - middle) > reach) & (reach > 0)
    weights = ~is_spike / readings.sigma**2
    totals = np.bincount(number, weights)
    value, age = (np.bincount(number, weights * frame[name]) / totals for name in ("value", "age"))
    time = np.where(np.bincount(number) > 1, since[first] + np.exp(age), sites.time[first])
    counts = np.bincount(number, ~is_spike)
    sigma = np.sqrt((1 + (not independent) * (counts - 1) / _MOST_INDEPENDENT) / totals)
    binned = replace(readings[first], value=value, sigma=sigma, row=np.arange(first.size))
    return Bins(
        replace(binned, sites=replace(binned.sites, time=time)), number, is_spike, float(scatter)
    )
