"""The first fit, repeated until the readings' weights agree with how well each is predicted."""

from dataclasses import replace

import numpy as np

from dolfinx_besov.core.driver import Driver
from dolfinx_besov.inference.anchor import Anchor
from dolfinx_besov.inference.inversion import Inversion
from dolfinx_besov.inference.level import find_level
from dolfinx_besov.observations.cross_check import CrossCheck
from dolfinx_besov.priors.product import Product

_MOST_ROUNDS = 5
# A weight need not be revised for less than this factor in an sd.
_SAME_SD = 1.5
# An outlier of so many sds may have bent the field into a false optimum, so the fit starts afresh.
_GROSS = 15.0


def screened_fit(driver: Driver, inversion: Inversion, prior: Product) -> Anchor:
    """Collective."""
    cleared = np.zeros(len(inversion.readings), dtype=bool)
    fits, is_bent = dict[bytes, Anchor](), True
    for turn in range(1, _MOST_ROUNDS + 1):
        before = inversion.readings
        if (key := (before.sigma * before.inflation).tobytes()) in fits:
            return fits[key]
        if not is_bent:
            anchor = next(reversed(fits.values())).to(driver, f"pilot-{turn}", inversion)
        else:
            anchor = Anchor.learn(driver, f"pilot-{turn}", inversion, *find_level(inversion, prior))
        fits[key] = anchor
        after = inversion.noise.revised(before, cross_check(anchor))
        # A reading that is found innocent once it was left out is not suspected again.
        cleared |= (before.inflation > 1) & (after.inflation == 1)
        after = replace(after, inflation=np.where(cleared, 1, after.inflation))
        changes = np.log(after.sigma * after.inflation / before.sigma / before.inflation)
        # An outlier that is already discounted tenfold does no harm, whatever its exact size.
        if np.all(abs(changes) < np.log(_SAME_SD) * np.log(before.inflation).clip(min=1)):
            break
        inversion = replace(inversion, readings=after)
        # Its pull is weighed against that of all the other readings.
        is_bent = float(np.max(after.inflation / before.inflation)) ** 2 > max(
            _GROSS**2, len(after)
        )
    return anchor


def cross_check(anchor: Anchor) -> CrossCheck:
    """Collective. Among so many readings that they are condensed, no one sways the fit."""
    inversion, fit, readings = anchor.inversion, anchor.fit, anchor.inversion.readings
    if inversion.is_condensed:
        residuals = inversion.residuals(anchor.prior)(fit.mean)
        left = right = np.empty((0, len(readings)))
    else:
        residuals, offsets = anchor.target.linearize(fit.mean).value, inversion.offsets
        directions, factor = fit.sketch.directions, anchor.precision.inverse_factor
        left = np.vstack([directions - factor.T @ (factor @ directions), offsets.means.toarray()])
        right = np.vstack([directions, offsets.units.T.toarray()])
    sites = readings.sites
    places = np.nan_to_num(sites.points - np.nanmin(sites.points, axis=0))
    survey = np.column_stack([sites.experiment, sites.component, ~sites.is_state])
    places = np.column_stack([places / (places.max() or 1), 10 * survey, np.log1p(sites.time)])
    sds = np.where(sites.is_state, fit.noise, 1)
    return CrossCheck(
        -residuals / sds,
        left,
        right,
        readings.inflation,
        np.nan_to_num(places),
        readings.value / readings.sigma / sds,
    )
