"""The units that tables state, made to agree, and their dates, counted from time 0."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dolfinx_besov.app.settings.data import UnitSettings
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.io.tables import Table
from dolfinx_besov.io.units import compound, conversion, powers

if TYPE_CHECKING:
    from dolfinx_besov.app.inputs import Inputs

_MEASURED = ("x", "y", "z", "t", "start", "stop", "value", "rate")


def in_common_units(table: Table, inputs: Inputs) -> Table:
    """The table in `data.units`. Where those are not given, all stated units must agree."""
    given, before = inputs.settings.data.units or UnitSettings(), table
    for name in _measured(table, inputs) if given.length or given.time else ():
        table = table.converted({name: _target(table.units[name], given)})
    _require_agreement(table, inputs)
    if "sigma" in table.units and "value" in table.units:
        table = table.converted({"sigma": table.units["value"]})
    for name in {"value", "sigma"} & set(table.units) if "quantity" in table else ():
        table.require(
            np.isin(pd.Series(table["quantity"]).str.lower(), ["", "state"])
            | ~(np.abs(table[name] - before[name]) > 0),
            f"{name} would be converted from {before.units[name]}, which cannot be the unit of "
            "every quantity. Give all rows in the problem's units, and state none.",
        )
    return _counted(table, inputs) if table.dates else table


def _target(unit: str, given: UnitSettings) -> str:
    """The unit that takes its place. Of kg/s, only the time changes."""
    exponents, (amount, _, per) = powers(unit), unit.rpartition("/")
    if exponents and (given.length or not exponents[0]) and (given.time or not exponents[1]):
        return compound(given.length or "", given.time or "", exponents)
    is_rate = amount and given.time and powers(per.strip()) == (0, 1)
    return f"{amount}/{given.time}" if is_rate else unit


def time_unit(inputs: Inputs, table: Table) -> str:
    """The unit of time that is given, or else the first that is stated, or else seconds."""
    return stated_system(table, inputs).get("time", "s")


def stated_system(table: Table, inputs: Inputs) -> dict[str, str]:
    """The units of length and time, as far as the settings or the tables tell them."""
    given, stated = inputs.settings.data.units or UnitSettings(), _stated(table, inputs)
    # A rate's title may be the only one that speaks of time.
    parts = [*stated, *(unit.rpartition("/")[2].strip() for unit in stated if "/" in unit)]
    system = {
        "length": given.length or next((unit for unit in stated if powers(unit) == (1, 0)), ""),
        "time": given.time or next((unit for unit in parts if powers(unit) == (0, 1)), ""),
    }
    return {key: unit for key, unit in system.items() if unit}


def with_system(inputs: Inputs, system: dict[str, str]) -> Inputs:
    """The inputs with the units of a fit, to which later tables are then converted."""
    data = inputs.settings.data.model_copy(update={"units": UnitSettings(**system)})
    settings = inputs.settings.model_copy(update={"data": data})
    return replace(inputs, settings=settings) if system else inputs


def _measured(table: Table, inputs: Inputs) -> list[str]:
    # Regression relates its values to no length or time.
    names = _MEASURED[:3] if inputs.settings.pde.is_regression else _MEASURED
    return [name for name in names if name in table.units]


def _stated(table: Table, inputs: Inputs) -> dict[str, str]:
    """Each unit that the tables state, and where it first appears."""
    stated: dict[str, str] = {}
    for each in filter(None, [inputs.sites, inputs.wells, table]):
        for name in _measured(each, inputs):
            stated.setdefault(each.units[name], f"{name} in {each.source}")
    return stated


def _require_agreement(table: Table, inputs: Inputs) -> None:
    stated = _stated(table, inputs)
    if len(stated) + bool(inputs.settings.data.units) < 2:
        return
    length, time = stated_system(table, inputs).get("length", ""), time_unit(inputs, table)
    for unit in stated:
        exponents = powers(unit)
        if exponents and (length or not exponents[0]):
            agrees = conversion(unit, compound(length, time, exponents)) == 1
        else:
            agrees = conversion(unit.rpartition("/")[2].strip(), time) in (1, None)
        if not agrees:
            places = ", ".join(f"{unit} for {place}" for unit, place in stated.items())
            raise InputError(
                f"The tables' units disagree: {places}. To have them converted, give the units of "
                "the mesh and the problem file, as in "
                f'data.units = {{ length = "{length or "m"}", time = "{time}" }}.'
            )


def _counted(table: Table, inputs: Inputs) -> Table:
    """The table with its dates as times since the origin. The dates are echoed beside them."""
    unit, origins = time_unit(inputs, table), _origins(table, inputs)
    for name, dates in table.dates.items():
        if (dates.tz is None) != (origins.tz is None):
            raise InputError(
                f"{table.source}: only one of {name} and the time origin has a time zone. Give "
                "one to every date, or to none."
            )
        seconds = ((dates - origins) / pd.Timedelta(seconds=1)).to_numpy()
        table = table.with_columns({name: seconds / (conversion(unit, "s") or 1)})
        echo = table.frame.assign(**{f"{name}_date": dates.astype(str).fillna("")})
        table = replace(table, frame=echo, units=table.units | {name: unit})
    return table


def _origins(table: Table, inputs: Inputs) -> pd.DatetimeIndex:
    """Each row's time 0: `data.time_origin`, or else the first start of its experiment's wells."""
    if origin := inputs.settings.data.time_origin:
        return pd.DatetimeIndex([origin]).repeat(len(table))
    wells = table if "rate" in table else inputs.wells
    if wells is None or "start" not in wells.dates or wells.dates["start"].isna().any():
        raise InputError(
            f"{table.source} has dates, but nothing says when time 0 is. Give data.time_origin, or "
            "a date as the start of every well."
        )
    starts = pd.Series(wells.dates["start"])
    own, asked = (t["experiment"] if "experiment" in t else [""] * len(t) for t in (wells, table))
    # A well of no experiment runs in all of them, so all must share its clock.
    firsts = starts.groupby(own).min() if all(own) else starts[:0]
    return pd.DatetimeIndex(firsts.reindex(asked).fillna(starts.min()))
