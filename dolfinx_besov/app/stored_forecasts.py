"""Forecasts in a stored result, which they join and leave without a new fit."""

import json
from collections.abc import Mapping

import pandas as pd
import xarray as xr

from dolfinx_besov.app.columns import read_wells
from dolfinx_besov.app.forecasts import Forecasts
from dolfinx_besov.app.inputs import Inputs
from dolfinx_besov.app.settings.forecasts import ForecastSettings
from dolfinx_besov.core.errors import InputError, suggest
from dolfinx_besov.io.stored_table import stored_frame, table_dataset
from dolfinx_besov.results.forecast_draws import summarize_forecasts
from dolfinx_besov.results.posterior import stored_posterior

_GROUP = "forecasts"


def with_forecasts(tree: xr.DataTree, forecasts: Forecasts, inputs: Inputs) -> xr.DataTree:
    """The result with the title and the forecasts of these inputs, in place of its own. Collective.

    The group holds the draws as a table, with the attribute `definitions` and any tables of wells.
    """
    tree, given = tree.drop_nodes(_GROUP, errors="ignore"), inputs.settings
    summary, settings = (json.loads(tree.attrs[key]) for key in ("summary", "settings"))
    summary[_GROUP] = {}
    if given.forecasts:
        draws = forecasts.draws(stored_posterior(tree, inputs.mesh))
        summary[_GROUP] = summarize_forecasts(draws)
        definitions = json.dumps(given.plain()[_GROUP])
        tree[_GROUP] = xr.DataTree(table_dataset(draws).assign_attrs(definitions=definitions))
        for number, forecast in enumerate(given.forecasts.values()):
            if forecast.wells is not None:
                wells = table_dataset(read_wells(forecast.wells, inputs).given.copy())
                tree[f"{_GROUP}/wells_{number}"] = xr.DataTree(wells.rename_dims(row="well"))
    settings = {key: table for key, table in settings.items() if key not in (_GROUP, "title")}
    plain = given.plain().get(_GROUP, {})
    settings[_GROUP] = {name: keys for name, keys in plain.items() if "function" not in keys}
    settings |= {"title": given.title} if given.title else {}
    tree.attrs = tree.attrs | {"summary": json.dumps(summary), "settings": json.dumps(settings)}
    return tree


def forecast_draws(tree: xr.DataTree) -> pd.DataFrame:
    return stored_frame(tree, _GROUP) if _GROUP in tree.children else pd.DataFrame()


def require_forecast(tree: xr.DataTree, name: str) -> None:
    if name not in (names := list(forecast_draws(tree))):
        hint = suggest(name, names) if names else "Add it under [forecasts] and run again."
        raise InputError(f"The result has no forecast {name!r}. {hint}")


def is_function(tree: xr.DataTree, name: str) -> bool:
    return "function" in json.loads(tree[_GROUP].attrs["definitions"])[name]


def stored_definition(tree: xr.DataTree, name: str) -> Mapping[str, ForecastSettings]:
    definitions = json.loads(tree[_GROUP].attrs["definitions"])
    if "wells" in (keys := definitions[name]):
        keys["wells"] = stored_frame(tree, f"{_GROUP}/wells_{list(definitions).index(name)}")
    return {name: ForecastSettings(**keys)}
