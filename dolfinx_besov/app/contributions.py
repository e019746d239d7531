"""A stored forecast's variance, by the sensors that lowered it and the unknowns that cause it."""

import json

import numpy as np
import pandas as pd
import xarray as xr

from dolfinx_besov.app.forecasts import Forecasts, over_draws
from dolfinx_besov.app.inputs import Inputs
from dolfinx_besov.app.sites import find_sites
from dolfinx_besov.app.suggestions import field_sample, tamed
from dolfinx_besov.app.tables import column, read_points
from dolfinx_besov.core.maps import Array, Chain, Indices
from dolfinx_besov.core.ranks import Replicate
from dolfinx_besov.design.worth import explained, forgetting
from dolfinx_besov.geometry.contacts import place
from dolfinx_besov.io.stored_table import stored_frame
from dolfinx_besov.models.forward import Forward
from dolfinx_besov.priors.product import ERRORS
from dolfinx_besov.results.posterior import Posterior, restored

MOST_ROWS = 2000
# A logger's errors are far from independent, so its series counts as about this many readings.
_ROWS_PER_SERIES = 8
_BLOCK = 32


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


def sensors_variances(
    forecast: Forecasts, tree: xr.DataTree, inputs: Inputs, forward: Forward
) -> list[tuple[str, float]]:
    """What leaving out each sensor would add to the variance, in the fit's Gaussian stand-in.

    There are none if the result has no stand-in, or has more sensors than `MOST_ROWS`. Collective.
    """
    frame, observed, node = (
        stored_frame(tree, "residuals"),
        tree["observed_data"],
        tree["meanfield"],
    )
    kept = np.flatnonzero(observed["is_fitted"].values & (frame.get("outlier", 0) == 0))
    table = read_points(frame.iloc[kept], inputs)
    sites = find_sites(table, inputs, list(forward.experiments))
    if "prior_variance" not in node or sites.sensor.max() >= MOST_ROWS:
        return []
    rows = _thinned(sites.sensor, sites.experiment)
    records = [each for each in json.loads(node.attrs["prior"]) if each["unknown"] != ERRORS]
    prior = restored(records, inputs.mesh)
    mean, variances = (node[key].values[: prior.size] for key in ("mean", "prior_variance"))
    places = {name: space.points for name, space in forward.spaces.items()}
    theta = Chain(Replicate(forward.team.group), prior.fields(places))
    point, unit = Chain(theta, forward.readings(sites[rows])).linearize(mean), np.eye(len(rows))
    ensemble = forward.team.ensemble
    pieces = ensemble.slices(len(rows), _BLOCK)
    jacobian = ensemble.stack(lambda piece: point.vjp(unit[:, piece].copy()).T, pieces)
    noise = observed["sd"].values[kept[rows]]
    covariance = (jacobian * variances) @ jacobian.T + np.diag(noise**2)
    if inputs.settings.data.offsets == "experiment":
        label = pd.factorize(column(table, "experiment", "")[rows])[0]
        is_shared = (label == label[:, None]) & np.outer(*[sites.is_state[rows]] * 2)
        covariance += 100 * np.diagonal(covariance)[sites.is_state[rows]].max(initial=0) * is_shared
    directions = forgetting(covariance, sites.sensor[rows]).T @ jacobian * variances
    added = np.bincount(sites.sensor[rows], forecast.changes(theta, mean, directions) ** 2)
    first, names = np.unique(sites.sensor, return_index=True)[1], column(table, "name", "")
    return [
        (
            (names[row] or sites.place.group[row] or place(sites.points[row]))
            + f", {sites.quantity[row]}" * (not sites.is_state[row]),
            variance,
        )
        for row, variance in zip(first, added, strict=True)
    ]


def contribution_lines(table: pd.DataFrame) -> list[str]:
    """The largest few of each kind, as sentences."""
    cases = {"unknown": "With {} known", "sensor": "Without the sensor {}"}
    return [
        f"{cases[row['kind']].format(row['name'])}, today's sd would be {row['sd']:.3g}."
        for _, row in table.groupby("kind").head(5).iterrows()
    ]


def _thinned(sensor: Indices, experiment: Indices) -> Indices:
    """Rows spread evenly over each series, and over each sensor if they are still too many."""
    rows = np.arange(len(sensor))
    for keys, most in (
        (sensor * (experiment.max() + 2) + experiment, _ROWS_PER_SERIES),
        (sensor, MOST_ROWS // (sensor.max() + 1)),
    ):
        groups = pd.Series(rows).groupby(keys[rows])
        rank, size = groups.cumcount().to_numpy(), groups.transform("size").to_numpy()
        rows = rows[(rank + 1) * most // size > rank * most // size]
    return rows
