"""A digest of what the user gave, by which a folder knows its own run."""

import json
from collections.abc import Iterable
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
from scipy import sparse

from dolfinx_besov.app.identity import describe
from dolfinx_besov.app.inputs import Inputs
from dolfinx_besov.app.settings.prior import BESOV_KEYS
from dolfinx_besov.io.stored_maps import map_digests
from dolfinx_besov.io.tables import Table
from dolfinx_besov.observations.noise import Noise
from dolfinx_besov.priors.prior import Prior

# What changes no fit, and what is digested by its content and not by its name.
_OTHER_TABLES = ("mesh", "known", "parallel", "solver", "title", "forecasts")
_OTHER_KEYS = {"data": ("file", "sites", "baseline", "columns"), "pde": ("wells", "quantities")}
# Giving one of these says something, even if it has the default's value.
_TELLING_KEYS = (*BESOV_KEYS, "background", "background_spread")
_FORMAT_1_DEFAULTS: dict[str, dict[str, Any]] = {
    "pde": {
        "source": 0,
        "degree": 1,
        "components": 1,
        "boundary": {},
        "experiments": {},
        "initial": 0,
        "wells": None,
    },
    "field": {"link": "exp", "background": 1, "background_spread": 1.0, "element": "DG0"},
    "prior": {"p": 1.0, "scale": "learn"},
    "data": {"offsets": "none"},
    "inference": {"method": "correlated", "seed": 0, "chains": 4},
}


def fingerprints(inputs: Inputs, observations: Table) -> tuple[str, str]:
    """The current one, and the one that format 1 gave the same inputs."""
    return _current(inputs, observations), _format_1(inputs, observations)


def _current(inputs: Inputs, observations: Table) -> str:
    settings, mesh = inputs.settings, inputs.mesh
    groups: dict[str, dict[str, np.ndarray]] = {
        "mesh": {"points": mesh.points, "cells": mesh.cells},
        "curved": {} if mesh.nodes is None else {"nodes": mesh.nodes},
        "facets": mesh.groups,
        "zones": mesh.cell_groups,
        "wells": _columns(inputs.wells),
        "sites": _columns(inputs.sites),
        "readings": _columns(observations),
    }
    arrays = {f"{group}/{name}": each for group in groups for name, each in groups[group].items()}
    objects = [each for each in (settings.prior.kind, settings.data.noise) if _is_object(each)]
    plain = [
        _given(inputs),
        describe([settings.pde.quantities, *map(_makeup, objects)]),
        map_digests(inputs.known),
        [mesh.numbers, mesh.cell_numbers, mesh.axes],
        [[name, each.shape] for name, each in arrays.items()],
    ]
    return _digest(plain, arrays.values())


def _format_1(inputs: Inputs, observations: Table) -> str:
    """It digested the defaults too."""
    given, mesh = _given(inputs), inputs.mesh
    given |= {name: table | given.get(name, {}) for name, table in _FORMAT_1_DEFAULTS.items()}
    for experiment in given["pde"]["experiments"].values():
        experiment.setdefault("boundary", {})
    columns = [*_columns(inputs.wells).values(), *_columns(observations).values()]
    arrays = [mesh.points, mesh.cells, *mesh.groups.values(), *columns]
    return _digest([given, list(mesh.groups)], arrays)


def _given(inputs: Inputs) -> dict[str, dict[str, Any]]:
    """The keys that say something, by table."""
    settings, script, given = inputs.settings, inputs.script, dict[str, dict[str, Any]]()
    for name, table in settings.plain().items():
        keys = getattr(type(getattr(settings, name)), "model_fields", {})
        for key, value in {} if name in _OTHER_TABLES else table.items():
            is_default = key in keys and value == keys[key].default and key not in _TELLING_KEYS
            if not is_default and key not in _OTHER_KEYS.get(name, ()):
                given.setdefault(name, {})[key] = value
    given["pde"]["kind"] = [script.function, script.text] if script else describe(settings.pde.kind)
    return given


def _columns(table: Table | None) -> dict[str, np.ndarray]:
    return {name: table[name] for name in sorted(table.frame) if name in table} if table else {}


def _is_object(value: Any) -> bool:
    return isinstance(value, Prior | Noise)


def _makeup(value: Any) -> Any:
    """A prior or a noise from Python, as its attributes and the members of the user's classes."""
    if isinstance(value, property | cached_property):
        return value.fget if isinstance(value, property) else value.func
    if sparse.issparse(value):
        return [value.shape, *sparse.find(value)]
    if not _is_object(value):
        return value
    own = [kind for kind in type(value).__mro__ if not kind.__module__.startswith("dolfinx_besov.")]
    members = {name: each for kind in own[::-1] for name, each in vars(kind).items()}
    for name, each in vars(value).items():
        if not isinstance(getattr(type(value), name, None), cached_property):
            members[name] = each
    return {n: _makeup(each) for n, each in members.items() if not n.startswith(("__", "_abc"))}


def _digest(plain: Any, arrays: Iterable[np.ndarray]) -> str:
    digest = sha256(json.dumps(plain, sort_keys=True).encode())
    for array in arrays:
        is_text = array.dtype == object
        digest.update("\n".join(array).encode() if is_text else np.ascontiguousarray(array).data)
    return digest.hexdigest()
