"""A stored forecast's variance, by the sensors that lowered it and the unknowns that cause it."""

import numpy as np
import pandas as pd

from dolfinx_besov.app.forecasts import Forecasts, over_draws
from dolfinx_besov.app.stand_in import StandIn
from dolfinx_besov.app.suggestions import field_sample, tamed
from dolfinx_besov.core.maps import Array
from dolfinx_besov.design.worth import explained, forgetting
from dolfinx_besov.geometry.contacts import place
from dolfinx_besov.models.forward import Forward
from dolfinx_besov.results.posterior import Posterior


def unknowns_shares(
    forecast: Forecasts, draws: Array, forward: Forward, posterior: Posterior
) -> dict[str, float]:
    """The share of the variance that would go if each unknown were known. Collective."""
    if len(forward.parts) == 1:
        return dict.fromkeys(forward.parts, 1.0)
    thetas, solved, shares = posterior.thetas(forward), ~np.isnan(draws), {}
    mean = np.mean([theta(posterior.chain(n)[0]) for n, theta in enumerate(thetas)], axis=0)
    for name, part in forward.parts.items():
        sample, is_field = field_sample(forward, name), forward.unknowns[name].varies is True

        def alone(theta: Array) -> Array:
            mixed = mean.copy()
            mixed[part] = theta[part]  # noqa: B023
            return np.append(forecast(mixed) if is_field else 0, sample(theta))  # noqa: B023

        rows = over_draws(posterior, forward, alone)[solved]
        effect = np.nan_to_num(tamed(rows[:, 0]))
        shares[name] = explained(tamed(draws[solved]), rows[:, 1:], effect)
    return shares


def sensors_variances(forecast: Forecasts, linear: StandIn) -> list[tuple[str, float]]:
    """What leaving out each sensor would add to the variance. Collective."""
    sites = linear.sites
    steps = forgetting(linear.covariance, sites.sensor).T @ linear.jacobian * linear.variances
    added = np.bincount(sites.sensor, forecast.changes(linear.theta, linear.mean, steps) ** 2)
    return [
        (
            (linear.names[row] or sites.place.group[row] or place(sites.points[row]))
            + f", {sites.quantity[row]}" * (not sites.is_state[row]),
            variance,
        )
        for row, variance in zip(np.unique(sites.sensor, return_index=True)[1], added, strict=True)
    ]


def contribution_lines(table: pd.DataFrame) -> list[str]:
    """The largest few of each kind that tell something, as sentences."""
    cases = {"unknown": "With {} known", "sensor": "Without the sensor {}"}
    return [
        f"{cases[row['kind']].format(row['name'])}, today's sd would be {row['sd']:.3g}."
        for _, row in table.groupby("kind").head(5).iterrows()
        if -1 < row["variance_change"] <= -0.01 or row["variance_change"] >= 0.01
    ]
