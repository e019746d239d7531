"""From a table's rows to the readings that are fitted, and the noise that goes with them."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dolfinx_besov.app.settings.schema import Settings
from dolfinx_besov.core.ensemble import keyed_random
from dolfinx_besov.core.errors import InputError, SolverError
from dolfinx_besov.core.maps import Array, Indices, Mask
from dolfinx_besov.inference.inversion import Inversion
from dolfinx_besov.inference.level import best_level, best_levels
from dolfinx_besov.models.forward import Forward
from dolfinx_besov.models.physics import Wells
from dolfinx_besov.observations.baseline import BetweenSurveys
from dolfinx_besov.observations.noise import HeavyTailed, Noise
from dolfinx_besov.observations.readings import Readings
from dolfinx_besov.observations.series import SHORTEST, Serial, in_bins, series_of
from dolfinx_besov.priors.unknown import COEFFICIENT

# So many readings are plenty to fit a uniform body.
_SAMPLE = 1000


@dataclass(frozen=True, eq=False)
class Fitted:
    """The table's fitted rows, or bins of them.

    Attributes:
        source: For each of those rows, the reading that it went into, unless it `is_spike`.
        scatter: The least noise factor of a single row, where the readings are bins.
    """

    readings: Readings
    noise: Noise
    source: Indices
    is_spike: Mask
    scatter: float = 0.0


def prepare(readings: Readings, settings: Settings, forward: Forward) -> Fitted:
    """Collective."""
    data, is_literal = settings.data, settings.prior.scale == "theory"
    readings = replace(readings, row=np.arange(len(readings)))
    fitted = Fitted(readings, Noise(), readings.row, np.zeros(len(readings), dtype=bool))
    if isinstance(data.noise, Noise):
        return replace(fitted, noise=data.noise)
    noise = (HeavyTailed if data.outliers and not is_literal else Noise)(data.noise)
    if is_literal or not readings.states:
        return replace(fitted, noise=noise)
    if data.baseline is not None:
        noise = BetweenSurveys(noise.sd, noise, _rates(forward))
        fitted = replace(fitted, readings=(readings := noise.first_guess(readings)))
    series = series_of(readings[: readings.states]) if forward.is_transient else np.zeros(1, int)
    if np.bincount(series).max() < SHORTEST or np.ptp(readings.sites.time[: series.size]) == 0:
        return replace(fitted, noise=noise)
    independent = data.correlation_time == 0
    if not independent:
        time = None if data.correlation_time == "learn" else data.correlation_time
        noise = Serial(noise.sd, noise, time)
    bins = in_bins(readings, _switches(forward), data.outliers, independent)
    if 2 * len(bins.readings) > len(readings):
        return replace(fitted, noise=noise)
    return Fitted(bins.readings, noise, bins.bin, bins.is_spike, bins.scatter)


def against_baseline(readings: Readings, baseline: Array, forward: Forward) -> Readings:
    """The readings less the baseline's errors: what the best uniform body leaves of it."""
    rows = np.flatnonzero(~np.isnan(baseline))
    survey, team = replace(readings[rows], value=baseline[rows]), forward.team
    inversion = Inversion(forward, survey, Noise(), {}, team, team.ensemble)
    if (level := best_level(inversion, accuracy=1e-4)) is None:
        raise InputError("No uniform body fits data.baseline. Check its signs and the rates.")
    theta, uniform = np.zeros(forward.size), np.zeros(len(readings))
    theta[forward.parts[COEFFICIENT]] = level
    uniform[rows] = inversion.predict(theta)
    return replace(
        readings, value=readings.value + uniform - np.nan_to_num(baseline), uniform=uniform
    )


def with_uniform(readings: Readings, is_fitted: Mask, forward: Forward) -> Readings:
    """With the change in time that the best uniform body gives to long series. Collective."""
    sites, team, series = readings.sites, forward.team, series_of(readings)
    rows, uniform = np.flatnonzero(is_fitted & sites.is_state), np.zeros(len(readings))
    if np.bincount(series[rows]).max(initial=0) >= SHORTEST:
        sample = readings[np.sort(keyed_random(0, "uniform").permutation(rows)[:_SAMPLE])]
        levels = best_levels(Inversion(forward, sample, Noise(), {}, team, team.ensemble))
        theta = np.zeros(forward.size)
        for name, level in zip(forward.unknowns, levels, strict=True):
            theta[forward.parts[name]] = level
        with suppress(SolverError):
            uniform = forward.readings(sites)(theta)
    firsts = pd.Series(np.nan_to_num(sites.time)).groupby(series).transform("idxmin")
    return replace(readings, uniform=uniform - uniform[firsts])


def _rates(forward: Forward) -> pd.DataFrame:
    def row(wells: Wells | None) -> pd.Series:
        if wells is None:
            return pd.Series(dtype=float)
        places = zip(wells.places.group, wells.places.points, strict=True)
        names = [group or str(point) for group, point in places]
        return pd.Series(wells.rates).groupby(np.array(names)).sum()

    return pd.DataFrame([row(each.wells) for each in forward.experiments.values()]).fillna(0)


def _switches(forward: Forward) -> list[Array]:
    periods = [each.wells and each.wells.period for each in forward.experiments.values()]
    return [np.unique(np.append(0, period or ())) for period in periods]
