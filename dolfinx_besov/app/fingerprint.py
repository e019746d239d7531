"""A digest of what the user gave, by which a folder knows its own run."""

import json
from hashlib import sha256
from typing import Any

import numpy as np

from dolfinx_besov.app.identity import describe
from dolfinx_besov.app.inputs import Inputs
from dolfinx_besov.io.stored_maps import map_digests
from dolfinx_besov.io.tables import Table

# What changes no fit, and the names of files whose content is digested.
_IGNORED = ("mesh", "parallel", "solver", "title", "forecasts", "known")
_FILES = {"data": ("file", "sites", "baseline", "columns"), "pde": ("wells", "kind", "quantities")}
# Format 1 digested its defaults too.
_FORMAT_1: dict[str, dict[str, Any]] = {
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
    settings, mesh, script = inputs.settings, inputs.mesh, inputs.script
    given = {
        name: {key: value for key, value in table.items() if key not in _FILES.get(name, ())}
        for name, table in settings.plain().items()
        if name not in _IGNORED
    }
    given["pde"]["kind"] = [script.function, script.text] if script else describe(settings.pde.kind)
    arrays = [mesh.points, mesh.cells, *mesh.groups.values()]
    for table in filter(None, [inputs.wells, inputs.sites, observations]):
        arrays += [table[name] for name in sorted(table.frame) if name in table]
    old = given | {name: table | given.get(name, {}) for name, table in _FORMAT_1.items()}
    for experiment in old["pde"]["experiments"].values():
        experiment.setdefault("boundary", {})
    objects = [
        settings.pde.quantities,
        *map(_described, (settings.prior.kind, settings.data.noise)),
    ]
    names = [*mesh.groups, *mesh.cell_groups, mesh.numbers, mesh.cell_numbers, mesh.axes]
    more = [*mesh.cell_groups.values(), *([] if mesh.nodes is None else [mesh.nodes])]
    current = [
        {n: t for n, t in given.items() if t},
        describe(objects),
        map_digests(inputs.known),
        names,
    ]
    return _digest(current, arrays + more), _digest([old, list(mesh.groups)], arrays)


def _described(given: Any) -> Any:
    """An object from Python, by its class's code and the attributes that it was made with."""
    if not hasattr(given, "__dict__"):
        return None
    own = {
        name: value
        for name, value in vars(given).items()
        if not hasattr(type(given), name) or not hasattr(getattr(type(given), name), "__get__")
    }
    return [own, [each for each in vars(type(given)).values() if callable(each)]]


def _digest(plain: Any, arrays: list[np.ndarray]) -> str:
    digest = sha256(json.dumps(plain, sort_keys=True).encode())
    for array in arrays:
        is_text = array.dtype == object
        digest.update("\n".join(array).encode() if is_text else np.ascontiguousarray(array).data)
    return digest.hexdigest()
