"""Which of a table of candidate readings to take next."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from dolfinx_besov.app.columns import column, read_points
from dolfinx_besov.app.forecasts import Forecasts, over_draws
from dolfinx_besov.app.inputs import Inputs
from dolfinx_besov.app.placing import find_sites, require_complete
from dolfinx_besov.app.stand_in import BLOCK, StandIn
from dolfinx_besov.core.agreement import shared_errors
from dolfinx_besov.core.errors import InputError, SolverError
from dolfinx_besov.core.limits import MAX_CANDIDATES, MAX_SUGGESTED, require_at_most
from dolfinx_besov.core.maps import Array, Map
from dolfinx_besov.design.greedy import choose
from dolfinx_besov.models.forward import Forward
from dolfinx_besov.models.quadrature import Region, shape_integrals
from dolfinx_besov.priors.unknown import COEFFICIENT
from dolfinx_besov.results.posterior import Posterior

_LEAST_DRAWS = 50
_LINEAR_DRAWS = 600
_MOST_POINTS = 20_000


def suggest_readings(
    inputs: Inputs,
    forward: Forward,
    posterior: Posterior,
    linear: StandIn | None,
    candidates: object,
    count: int,
    target: Array | None,
    forecast: Forecasts | None,
    noise: float,
) -> pd.DataFrame:
    """The chosen rows, best first, with `sd_before` and `sd_after`. Collective.

    Args:
        target: A forecast's draws, or else θ is the target.
        forecast: The same as a function, if it can be solved again.
        noise: The sd of the readings of the state that have no `sigma`.
    """
    with shared_errors(forward.team.world):
        table = read_points(candidates, inputs, ["sigma"], labels=["batch"])
        require_at_most(MAX_CANDIDATES, len(table), "candidates", table.source)
        sites = find_sites(table, inputs, list(forward.experiments))
        require_complete(table, sites)
        sigma = column(table, "sigma", np.nan)
        table.require(sites.is_state | (sigma > 0), "a flux or a direct measurement needs a sigma.")
        sigma = np.where(np.isnan(sigma), noise, sigma)
        table.require(sigma > 0, "the reading needs a positive sigma. Give it, or else --noise.")
        labels = column(table, "batch", "")
        batch = pd.factorize(np.where(labels == "", np.arange(len(table)), labels))[0]
        if not 1 <= count <= (most := min(batch.max() + 1, MAX_SUGGESTED)):
            raise InputError(f"The count should be from 1 to {most}, not {count}.")
    readings, sample = forward.readings(sites), field_sample(forward, COEFFICIENT)

    def read(theta: Array) -> Array:
        try:
            values = readings(theta)
        except SolverError:
            values = np.full(len(table), np.nan)
        return values if target is not None else np.concatenate([values, sample(theta)])

    values, field = np.hsplit(over_draws(posterior, forward, read), [len(table)])
    solved = np.isfinite(values).all(axis=1) & (target is None or ~np.isnan(target))
    if solved.sum() < _LEAST_DRAWS:
        raise InputError(
            f"A choice needs {_LEAST_DRAWS} posterior draws that can be solved, and this run has "
            f"{solved.sum()}. Use a method other than 'map', and scenarios that do not run dry."
        )
    values, goals = (
        values[solved],
        field[solved] if target is None else tamed(target[solved])[:, None],
    )
    values, goals = values - values.mean(axis=0), goals - goals.mean(axis=0)
    sd = _size(goals) if target is None else target[np.isfinite(target)].std(ddof=1)
    if linear and (target is None or forecast):
        steps = linear.deviations(_LINEAR_DRAWS)
        more, aims = _on_tangent(linear, forward, readings, steps, None if forecast else sample)
        aims = (
            tamed(forecast.changes(linear.theta, linear.mean, steps))[:, None] if forecast else aims
        )
        # It lends its correlations, not its width.
        if np.isfinite(width := _size(aims)) and width > 0:
            values = np.vstack([values, more * (_size(goals) / width)])
            goals = np.vstack([goals, aims * (_size(goals) / width)])
    choice = choose(values, sigma, batch, goals @ goals.T, count)
    sds = sd * np.sqrt([1, *choice.left])
    rank = pd.Index(choice.batches).get_indexer(pd.Index(batch))
    rows = np.argsort(rank, kind="stable")[np.count_nonzero(rank < 0) :]
    chosen = table.frame.iloc[rows].reset_index(drop=True)
    return chosen.assign(sd_before=sds[rank[rows]], sd_after=sds[rank[rows] + 1])


def _size(rows: Array) -> float:
    return float(np.linalg.norm(rows) / np.sqrt(len(rows)))


def _on_tangent(
    linear: StandIn,
    forward: Forward,
    readings: Map,
    steps: Array,
    sample: Callable[[Array], Array] | None,
) -> list[Array]:
    """The changes over some steps in the readings, and in a sample of θ."""
    theta, ensemble = linear.theta.linearize(linear.mean), forward.team.ensemble
    point = readings.linearize(theta.value)

    def rows(piece: slice) -> Array:
        block = theta.jvp(steps[piece].T.copy())
        return np.hstack([point.jvp(block).T, [sample(each) if sample else [] for each in block.T]])

    return np.hsplit(ensemble.stack(rows, ensemble.slices(len(steps), BLOCK)), [point.value.size])


def tamed(draws: Array) -> Array:
    """Clipped far out, so that no long tail and no particle that never arrives decides alone."""
    finite = draws[np.isfinite(draws)]
    low, middle, high = np.quantile(finite if finite.size else 0, [0.25, 0.5, 0.75])
    reach = 5 * (high - low) or np.ptp(finite if finite.size else 0) or 1
    return (draws - middle).clip(-reach, reach)


def field_sample(forward: Forward, name: str) -> Callable[[Array], Array]:
    """An unknown's θ on every rank, weighted so that the squares sum to its mean square."""
    space, part = forward.spaces[name], forward.parts[name]

    def whole(owned: Array) -> Array:
        return owned if space.comm.size == 1 else np.concatenate(space.comm.allgather(owned))

    sizes = whole(space.collect(shape_integrals(space, 0, Region.whole(space.domain), evenly=True)))
    weights, rows = sizes / sizes.sum(), np.arange(len(sizes))
    if len(rows) > _MOST_POINTS:
        rows = np.random.default_rng(0).choice(rows, _MOST_POINTS, p=weights)
        weights = np.full(_MOST_POINTS, 1 / _MOST_POINTS)
    return lambda theta: np.sqrt(weights) * whole(theta[part])[rows]
