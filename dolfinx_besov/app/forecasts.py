"""The [forecasts], as functions of a draw's θ."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from typing import cast

import numpy as np
import pandas as pd

from dolfinx_besov.app.building import build_forward
from dolfinx_besov.app.columns import column, read_points
from dolfinx_besov.app.experiments import Formulas, build_experiments
from dolfinx_besov.app.inputs import Inputs, with_tables
from dolfinx_besov.app.placing import find_sites, require_complete
from dolfinx_besov.app.settings.forecasts import ForecastSettings
from dolfinx_besov.core.agreement import shared_errors
from dolfinx_besov.core.errors import InputError, SolverError, suggest
from dolfinx_besov.core.maps import Array, Map
from dolfinx_besov.io.tables import Table
from dolfinx_besov.models.draw import Draw
from dolfinx_besov.models.forward import Forward
from dolfinx_besov.models.steady import SteadyModel
from dolfinx_besov.models.travel import TravelTimes
from dolfinx_besov.observations.sites import Sites
from dolfinx_besov.results.posterior import Posterior

type Named = Mapping[str, ForecastSettings]

_DRAWS_AT_ONCE = 16
_ROW_KEYS = {"quantity", *"xyz", "name", "group", "reference", "experiment", "component", "t"}


@dataclass(frozen=True)
class _Part:
    """Forecasts that share their solves. `gradient` is that of the first, where it has one."""

    names: list[str]
    values: Callable[[Array], Array]
    gradient: Callable[[Array], Array] | None = None


class Forecasts:
    """From θ to each forecast, or NaN where the equation cannot be solved. All is collective."""

    def __init__(self, named: Named, inputs: Inputs, forward: Forward) -> None:
        self.names, self._forward = list(named), forward
        functions = {name: each.function for name, each in named.items() if each.function}
        self._parts = [_users(name, function, forward) for name, function in functions.items()]
        for own in _alike(named, named.keys() - functions, lambda name: _identity(named[name])):
            first, scenario, model = next(iter(own.values())), inputs, forward
            if first.wells is not None:
                with shared_errors(forward.team.world):
                    scenario = with_tables(inputs, None, first.wells)
            if first.is_travel_time:
                self._parts += _travel_times(own, scenario, forward)
                continue
            if scenario is not inputs:
                model = build_forward(scenario, forward.team, forward.parameters)
            self._parts.append(_readings(own, scenario, model))

    def __call__(self, theta: Array) -> Array:
        values = dict.fromkeys(self.names, np.nan)
        for part in self._parts:
            with suppress(SolverError):
                values.update(zip(part.names, part.values(theta), strict=True))
        return np.array(list(values.values()))

    def draws(self, posterior: Posterior) -> pd.DataFrame:
        return pd.DataFrame(over_draws(posterior, self._forward, self), columns=self.names)

    def changes(self, theta: Map, x: Array, steps: Array) -> Array:
        """A lone forecast's change over each row of `steps` from x, which `theta` takes to θ."""
        if gradient := self._parts[0].gradient:
            point = theta.linearize(x)
            return steps @ point.vjp(gradient(point.value)[:, None])[:, 0]

        def change(step: Array) -> float:
            with np.errstate(invalid="ignore"):
                return (self(theta(x + step)) - self(theta(x - step)))[0] / 2

        return np.array(self._forward.team.ensemble.map(change, list(steps)))


def over_draws(posterior: Posterior, forward: Forward, work: Callable[[Array], Array]) -> Array:
    """A function of each draw's θ, as rows. Collective."""
    (chains, length), thetas = posterior.draws.shape[:2], posterior.thetas(forward)

    def rows(job: tuple[int, int]) -> Array:
        number, first = job
        mean = posterior.means[number, : posterior.priors[number].size]
        block = posterior.draws[number, first : first + _DRAWS_AT_ONCE, : mean.size]
        values = thetas[number].linearize(mean).jvp(np.ascontiguousarray(block.T, dtype=float))
        return np.array([work(theta) for theta in np.ascontiguousarray(values.T)])

    jobs = list(product(range(chains), range(0, length, _DRAWS_AT_ONCE)))
    return np.vstack(forward.team.ensemble.map(rows, jobs))


def _alike(named: Named, names: Iterable[str], key: Callable[[str], object]) -> Iterator[Named]:
    groups: dict[object, dict[str, ForecastSettings]] = defaultdict(dict)
    for name in filter(set(names).__contains__, named):
        groups[key(name)][name] = named[name]
    yield from groups.values()


def _identity(forecast: ForecastSettings) -> object:
    wells = forecast.wells
    return forecast.is_travel_time, id(wells) if isinstance(wells, pd.DataFrame) else wells


def _users(name: str, function: Callable[[Draw], float], forward: Forward) -> _Part:
    def values(theta: Array) -> Array:
        if (value := np.asarray(function(Draw(forward, theta)))).size != 1 or value.dtype == object:
            raise InputError(f"The forecast {name!r} should return one number.")
        return value.astype(float).ravel()

    return _Part([name], values)


def _readings(named: Named, inputs: Inputs, forward: Forward) -> _Part:
    others = {
        f"{name}.relative_to": each.model_copy(update={"experiment": each.relative_to})
        for name, each in named.items()
        if each.relative_to is not None
    }
    with shared_errors(forward.team.world):
        table, sites = _sites({**named, **others}, inputs)
        require_complete(table, sites)
    readings, relative = (
        forward.readings(sites),
        [e.relative_to is not None for e in named.values()],
    )

    def values(theta: Array) -> Array:
        read = readings(theta)
        read = np.exp(read, out=read.copy(), where=sites.is_logarithmic)
        read[: len(named)][relative] -= read[len(named) :]
        return read[: len(named)]

    def gradient(theta: Array) -> Array:
        point = readings.linearize(theta)
        weights = np.exp(point.value, out=np.ones(len(sites)), where=sites.is_logarithmic)
        weights[1:] *= np.arange(1, len(sites)) == (len(named) if relative[0] else 0)
        return point.vjp(np.append(weights[0], -weights[1:])[:, None])[:, 0]

    return _Part(list(named), values, gradient)


def _travel_times(named: Named, inputs: Inputs, forward: Forward) -> Iterator[_Part]:
    """A transient equation gives its steady flow, under the wells that run at t or for ever."""
    pde = inputs.settings.pde
    if pde.is_regression or pde.order is not None:
        raise InputError(f"forecasts.{next(iter(named))}: this equation has no flow to travel in.")
    with shared_errors(forward.team.world):
        starts = {name: e.model_copy(update={"quantity": "state"}) for name, e in named.items()}
        table, sites = _sites(starts, inputs)
        times = column(table, "t", np.finfo(float).max)
        require_complete(table, replace(sites, time=times))
    row = {name: number for number, name in enumerate(named)}
    for own in _alike(named, named, lambda name: (sites.experiment[row[name]], times[row[name]])):
        rows, formulas = np.array([row[name] for name in own]), Formulas(inputs)
        steady = build_forward(_steady(inputs, times[rows[0]]), forward.team, forward.parameters)
        travel = TravelTimes(
            cast(SteadyModel, steady.model),
            sites.experiment[rows[0]],
            sites[rows].locations,
            [formulas.scalar(each.porosity or 0) for each in own.values()],
        )
        yield _Part(list(own), lambda theta, travel=travel: travel(forward.values(theta)))  # type: ignore[misc]


def _steady(inputs: Inputs, time: float) -> Inputs:
    settings, wells = inputs.settings, inputs.wells
    if wells:
        runs = (column(wells, "start", 0) <= time) & (time < column(wells, "stop", np.inf))
        wells = wells.with_columns({"rate": wells["rate"] * runs})
    pde = settings.pde.model_copy(update={"storage": None, "initial": 0})
    return replace(inputs, settings=settings.model_copy(update={"pde": pde}), wells=wells)


def _sites(named: Named, inputs: Inputs) -> tuple[Table, Sites]:
    experiments = list(build_experiments(inputs))
    rows = {name: e.model_dump(include=_ROW_KEYS, exclude_none=True) for name, e in named.items()}
    for name, row in rows.items():
        if row.get("experiment", experiments[0]) not in experiments:
            hint = suggest(row["experiment"], experiments) if any(experiments) else ""
            raise InputError(
                f"forecasts.{name}: no well and no entry of pde.experiments has the experiment "
                f"{row['experiment']!r}. {hint}"
            )
        absent = set("xyz") - set(inputs.mesh.axes) | {"t"} - {
            "t" * inputs.settings.pde.is_transient
        }
        if stray := sorted(absent & row.keys()):
            raise InputError(f"forecasts.{name}: {stray[0]} does not apply to this problem.")
    frame = pd.DataFrame.from_dict(rows, orient="index").reindex(list(rows))
    frame.attrs["source"] = "[forecasts]"
    table = read_points(frame, inputs)
    return table, find_sites(table, inputs, experiments)
