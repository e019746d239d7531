"""A linear Gaussian stand-in for a stored posterior: the fit's prior, given the readings' tangent.

It answers what the stored draws cannot: how wide the posterior would be without a sensor, and how
the smaller covariances run, for which a few hundred draws are too few.
"""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from dolfinx_besov.app.columns import column, read_points
from dolfinx_besov.app.inputs import Inputs
from dolfinx_besov.app.placing import find_sites
from dolfinx_besov.core.ensemble import keyed_random
from dolfinx_besov.core.maps import Array, Chain, Indices, Map
from dolfinx_besov.core.ranks import Replicate
from dolfinx_besov.io.stored_table import stored_frame
from dolfinx_besov.models.forward import Forward
from dolfinx_besov.observations.sites import Sites
from dolfinx_besov.priors.product import ERRORS
from dolfinx_besov.results.posterior import restored

_MOST_ROWS = 2000
_MOST_ENTRIES = 50_000_000
# A logger's errors are far from independent, so its series counts as about this many readings.
_ROWS_PER_SERIES = 8
BLOCK = 32


@dataclass(frozen=True, eq=False)
class StandIn:
    """On the prior's coordinates, which `theta` takes to the forward model's θ.

    Attributes:
        variances: The prior's.
        sites: The readings that it heeds, with their `names` and their errors' covariance.
    """

    theta: Map
    mean: Array
    variances: Array
    sites: Sites
    names: np.ndarray
    jacobian: Array
    errors: Array

    @property
    def covariance(self) -> Array:
        """Of the readings, before they were taken."""
        return (self.jacobian * self.variances) @ self.jacobian.T + self.errors

    def deviations(self, count: int) -> Array:
        """Independent draws less the mean, as rows. Fewer if they would take much memory."""
        count, random = min(count, _MOST_ENTRIES // self.mean.size), keyed_random(0, "stand-in")
        free = np.sqrt(self.variances) * random.standard_normal((count, self.mean.size))
        errors = np.linalg.cholesky(self.errors) @ random.standard_normal((len(self.sites), count))
        weights = np.linalg.solve(self.covariance, self.jacobian @ free.T + errors)
        return free - weights.T @ self.jacobian * self.variances


def stored_stand_in(tree: xr.DataTree, inputs: Inputs, forward: Forward) -> StandIn | None:
    """There is none for a result of format 1, or with very many sensors. Collective."""
    if "prior_variance" not in (node := tree["meanfield"]):
        return None
    frame, observed = stored_frame(tree, "residuals"), tree["observed_data"]
    kept = np.flatnonzero(observed["is_fitted"].values & (frame["outlier"] == 0))
    table = read_points(frame.iloc[kept], inputs)
    sites = find_sites(table, inputs, list(forward.experiments))
    records = [each for each in json.loads(node.attrs["prior"]) if each["unknown"] != ERRORS]
    prior = restored(records, inputs.mesh)
    if sites.sensor.max() >= (most := min(_MOST_ROWS, _MOST_ENTRIES // prior.size)):
        return None
    rows = _thinned(sites.sensor, sites.experiment, most)
    sites, names = sites[rows], column(table, "name", "")[rows]
    mean, variances = (node[key].values[: prior.size] for key in ("mean", "prior_variance"))
    places = {name: space.points for name, space in forward.spaces.items()}
    theta = Chain(Replicate(forward.team.group), prior.fields(places))
    point, unit = Chain(theta, forward.readings(sites)).linearize(mean), np.eye(len(rows))
    ensemble = forward.team.ensemble
    pieces = ensemble.slices(len(rows), BLOCK)
    jacobian = ensemble.stack(lambda piece: point.vjp(unit[:, piece].copy()).T, pieces)
    errors = np.diag(observed["sd"].values[kept[rows]] ** 2)
    if inputs.settings.data.offsets == "experiment":
        label = pd.factorize(column(table, "experiment", "")[rows])[0]
        widest = (jacobian**2 @ variances + np.diagonal(errors))[sites.is_state].max(initial=0)
        errors += 100 * widest * ((label == label[:, None]) & np.outer(*[sites.is_state] * 2))
    return StandIn(theta, mean, variances, sites, names, jacobian, errors)


def _thinned(sensor: Indices, experiment: Indices, total: int) -> Indices:
    """Rows spread evenly over each series, and over each sensor if they are still too many."""
    rows = np.arange(len(sensor))
    for keys, most in (
        (sensor * (experiment.max() + 2) + experiment, _ROWS_PER_SERIES),
        (sensor, total // (sensor.max() + 1)),
    ):
        groups = pd.Series(rows).groupby(keys[rows])
        rank, size = groups.cumcount().to_numpy(), groups.transform("size").to_numpy()
        rows = rows[(rank + 1) * most // size > rank * most // size]
    return rows
