"""Each experiment's sources, wells and boundary conditions, from the settings."""

from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from dolfinx_besov.app.columns import column
from dolfinx_besov.app.inputs import Inputs
from dolfinx_besov.app.placing import components, find_places
from dolfinx_besov.app.settings.pde import BoundarySettings, ExperimentSettings
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.expressions import FREE, Expression
from dolfinx_besov.geometry.mesh import Mesh
from dolfinx_besov.models.physics import Boundary, Data, Experiment, Wells

type Keys = dict[str, Any]

_KINDS = ({"value"}, {"flux"}, {"value", "transfer"}, {"floating"}, {"floating", "transfer"})


class Formulas:
    """The EXPRs of [pde]. Equal texts give one object, so that experiments share the work."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._made: dict[tuple[str, bool], Expression] = {}

    def scalar(self, text: str | float, in_time: bool = False) -> Expression:
        """It may use the unknowns, and `in_time` also t if the equation is transient."""
        settings, key = self._inputs.settings, (str(text), in_time)
        if key not in self._made:
            time = ["t"] * (in_time and settings.pde.storage is not None)
            self._made[key] = self._inputs.expression(text, [*settings.unknowns, *time])
        return self._made[key]

    def __call__(self, given: Any, in_time: bool = False) -> Data:
        """One expression for all components, or a list with one, or "free", for each."""
        pde = self._inputs.settings.pde
        if given is None:
            return None
        if not isinstance(given, list):
            return self.scalar(given, in_time)
        if len(given) != pde.components:
            raise InputError(
                f"{given} has {len(given)} entries, but pde.components is {pde.components}."
            )
        return tuple(None if each == FREE else self.scalar(each, in_time) for each in given)


def build_experiments(inputs: Inputs) -> dict[str, Experiment]:
    """The experiments by name. Where nothing names one, there is one, named ""."""
    pde, formulas = inputs.settings.pde, Formulas(inputs)
    labels = list(column(inputs.wells, "experiment", "")) if inputs.wells else []
    names = list(filter(None, dict.fromkeys([*labels, *pde.experiments]))) or [""]
    own = {name: pde.experiments.get(name, ExperimentSettings()) for name in names}
    boundaries, wells = _boundaries(inputs, own), _wells(inputs, names)

    def boundary(keys: Keys) -> Boundary:
        value, flux = (formulas(keys.get(key), in_time=True) for key in ("value", "flux"))
        transfer = formulas(keys.get("transfer"), in_time=True)
        return Boundary(value, flux, transfer, "floating" in keys)

    return {
        name: Experiment(
            formulas(pde.source if own[name].source is None else own[name].source, in_time=True),
            {group: boundary(keys) for group, keys in boundaries[name].items()},
            wells.get(name),
            name,
        )
        for name in names
    }


def _by_group(table: dict[str, BoundarySettings], mesh: Mesh) -> dict[str, Keys]:
    """The conditions by the groups' own names. A name or a number overrides a glob."""
    result: dict[str, Keys] = {}
    globs = [key for key in table if set(key) & set("*?[") and key not in mesh.groups]
    exact = {key: mesh.group_name(key) for key in table if key not in globs}
    if len(set(exact.values())) < len(exact):
        raise InputError("pde.boundary has one group twice, by its name and by its number.")
    for key, given in table.items():
        groups = [exact[key]] if key in exact else [g for g in mesh.groups if fnmatchcase(g, key)]
        if not groups:
            names = ", ".join(map(repr, mesh.groups)) or "none"
            raise InputError(f"The boundary {key!r} matches no group. The mesh has: {names}.")
        keys = {name: each for name, each in given if each is not None and each is not False}
        result |= {g: keys for g in groups if key in exact or g not in exact.values()}
    return result


def _boundaries(inputs: Inputs, own: dict[str, ExperimentSettings]) -> dict[str, dict[str, Keys]]:
    """For each experiment and group, the condition's keys. They may differ only in values."""
    pde, mesh = inputs.settings.pde, inputs.mesh
    common = _by_group(pde.boundary, mesh) or {"all": {"value": 0}}
    changes = {name: _by_group(each.boundary, mesh) for name, each in own.items()}
    result: dict[str, dict[str, Keys]] = {name: {} for name in own}
    for group in dict.fromkeys(g for table in (common, *changes.values()) for g in table):
        for name, changed in changes.items():
            layers = [table[group] for table in (common, changed) if group in table]
            keys = {key: given for layer in layers for key, given in layer.items()}
            if layers:
                where = f", of the same kind in the experiment {name!r}" * (len(layers) > 1)
                _check_condition(inputs, group, keys, where)
            result[name][group] = keys if layers or "all" in common else {"flux": 0}
        if len({_kind(each[group]) for each in result.values()}) > 1:
            raise InputError(
                f"The boundary {group!r} needs the same kind of condition and the same transfer "
                "in every experiment. Give it under pde.boundary, and only its value or flux "
                "under pde.experiments."
            )
    return result


def _kind(keys: Keys) -> tuple[Any, ...]:
    """What decides the matrix."""
    return *sorted(keys), str(keys.get("transfer")), *_free(keys.get("value"))


def _free(given: Any) -> list[int]:
    return [i for i, each in enumerate(given) if each == FREE] if isinstance(given, list) else []


def _check_condition(inputs: Inputs, group: str, keys: Keys, where: str) -> None:
    pde, value = inputs.settings.pde, keys.get("value")
    if set(keys) not in _KINDS and not (set(keys) == {"value", "flux"} and _free(value)):
        raise InputError(
            f"The boundary {group!r} needs a value, a flux, or a value with a transfer{where}. "
            "Or it may be floating, with or without a transfer."
        )
    if "floating" in keys and pde.components > 1:
        raise InputError(f"The boundary {group!r} cannot float, since the state is a vector.")
    if "transfer" in keys and "value" in keys and set(_free(value)) - set(_free(keys["transfer"])):
        raise InputError(
            f'On {group!r}, a component whose value is "free" needs a "free" transfer.'
        )
    if len(set(pde.degrees or [])) > 1 and value is not None and not isinstance(value, list):
        raise InputError(
            f'With a mixed element, the value on {group!r} must be a list, with "free" for '
            'components such as the pressure: { value = [0, 0, "free"] }.'
        )


def _wells(inputs: Inputs, names: list[str]) -> dict[str, Wells]:
    """Each experiment's wells. One that names no experiment runs in all of them."""
    if (table := inputs.wells) is None:
        return {}
    places, labels = find_places(table, inputs.mesh), column(table, "experiment", "")
    component = components(table, inputs.settings.pde.components)
    start, stop = column(table, "start", 0), column(table, "stop", np.inf)
    table.require(start >= 0, "start is negative.")
    table.require(stop > start, "stop should be after start.")
    running = {name: (labels == name) | (labels == "") for name in names}
    return {
        name: Wells(
            places[rows],
            table["rate"][rows],
            component[rows],
            (start[rows], stop[rows]) if inputs.settings.pde.is_transient else None,
        )
        for name, rows in running.items()
        if rows.any()
    }
