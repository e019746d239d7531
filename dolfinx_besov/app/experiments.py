"""Each experiment's sources, wells and boundary conditions, from the settings."""

from typing import Any

import numpy as np

from dolfinx_besov.app.inputs import Inputs
from dolfinx_besov.app.settings.pde import BoundarySettings, ExperimentSettings, PdeSettings
from dolfinx_besov.app.sites import components, locate_rows
from dolfinx_besov.app.tables import column
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.expressions import Expression
from dolfinx_besov.geometry.mesh import Locations
from dolfinx_besov.models.physics import Boundary, Experiment, Formula, Wells


def build_experiments(inputs: Inputs) -> dict[str, Experiment]:
    """The experiments by name. Where nothing names one, there is one, named ""."""
    pde = inputs.settings.pde
    labels = list(column(inputs.wells, "experiment", "")) if inputs.wells else []
    names = list(filter(None, dict.fromkeys([*labels, *pde.experiments]))) or [""]
    own = {name: pde.experiments.get(name, ExperimentSettings()) for name in names}
    boundaries, wells = _boundaries(pde, own), _wells(inputs, names)
    return {
        name: Experiment(
            formula(pde.source if own[name].source is None else own[name].source, pde.components),
            {group: _boundary(keys, pde.components) for group, keys in boundaries[name].items()},
            wells.get(name),
        )
        for name in names
    }


def formula(given: Any, count: int = 1) -> Formula:
    """One expression for all of `count` components, or a list with one for each."""
    parts = [Expression(part) for part in (given if isinstance(given, list) else [given] * count)]
    if len(parts) != count:
        raise InputError(f"{given} has {len(parts)} entries, but pde.components is {count}.")
    return parts[0] if count == 1 else lambda points: np.column_stack([f(points) for f in parts])


def _boundary(keys: dict[str, Any], count: int) -> Boundary:
    return Boundary(**{key: formula(given, count) for key, given in keys.items()})


def _boundaries(
    pde: PdeSettings, own: dict[str, ExperimentSettings]
) -> dict[str, dict[str, dict[str, Any]]]:
    """For each experiment and group, the condition's keys. They may differ only in values."""
    result: dict[str, dict[str, dict[str, Any]]] = {name: {} for name in own}
    named = pde.boundary | {group: keys for e in own.values() for group, keys in e.boundary.items()}
    common = pde.boundary or {"all": BoundarySettings(value=0)}
    for group in common | named:
        for name, experiment in own.items():
            layers = [table[group] for table in (common, experiment.boundary) if group in table]
            keys = {key: given for layer in layers for key, given in layer if given is not None}
            if not layers and "all" not in common:
                keys = {"flux": 0}
            if layers and set(keys) not in ({"value"}, {"flux"}, {"value", "transfer"}):
                raise InputError(
                    f"The boundary {group!r} needs a value, a flux, or a value with a transfer"
                    + (
                        f", of the same kind in the experiment {name!r}."
                        if len(layers) > 1
                        else "."
                    )
                )
            result[name][group] = keys
        kinds = {(*sorted(e[group]), str(e[group].get("transfer"))) for e in result.values()}
        if len(kinds) > 1:
            raise InputError(
                f"The boundary {group!r} needs the same kind of condition and the same transfer "
                "in every experiment. Give it under pde.boundary, and only its value or flux "
                "under pde.experiments."
            )
    return result


def _wells(inputs: Inputs, names: list[str]) -> dict[str, Wells]:
    """Each experiment's wells. One that names no experiment runs in all of them."""
    if (table := inputs.wells) is None:
        return {}
    found, labels = locate_rows(table, inputs.mesh), column(table, "experiment", "")
    component = components(table, inputs.settings.pde.components)
    running = {name: (labels == name) | (labels == "") for name in names}
    return {
        name: Wells(
            Locations(found.cells[rows], found.reference[rows]),
            table["rate"][rows],
            component[rows],
        )
        for name, rows in running.items()
        if rows.any()
    }
