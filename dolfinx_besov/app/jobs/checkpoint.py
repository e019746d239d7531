"""A driver's states as one NumPy archive: arrays, and a JSON description of what holds them."""

import json
from dataclasses import dataclass, fields, is_dataclass, replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from dolfinx_besov.app.jobs import migration
from dolfinx_besov.core.driver import Results, Status
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.inference.approximation import Approximation
from dolfinx_besov.inference.fit import Fit
from dolfinx_besov.inference.methods.elbo import Estimate
from dolfinx_besov.inference.methods.mcmc import Chains
from dolfinx_besov.inference.methods.mean_field import Sampling
from dolfinx_besov.inference.sketch import Sketch
from dolfinx_besov.inference.stacking import Trial

FORMAT_VERSION = 2


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """`costs` has the counts and the seconds of the work that the states stand for."""

    fingerprint: str
    states: dict[str, Any]
    costs: dict[str, float]
    version: int = FORMAT_VERSION


# The names and the fields of these classes are the file format.
_CLASSES = {
    kind.__name__: kind
    for kind in (
        Checkpoint,
        Status,
        Results,
        Fit,
        Sketch,
        Trial,
        Sampling,
        Estimate,
        Chains,
        Approximation,
    )
}


def write_checkpoint(checkpoint: Checkpoint, path: Path) -> None:
    arrays: dict[str, Any] = {}
    names: dict[int, str] = {}

    def describe(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            # Stages share their large arrays, which are then stored once.
            name = names.setdefault(id(value), f"array_{len(names)}")
            arrays[name] = value
            return {"array": name}
        if is_dataclass(value):
            parts = {field.name: describe(getattr(value, field.name)) for field in fields(value)}
            return {"class": type(value).__name__, "parts": parts}
        if isinstance(value, dict):
            return {"parts": {key: describe(item) for key, item in value.items()}}
        if isinstance(value, tuple):
            return list(map(describe, value))
        return value.item() if isinstance(value, np.generic) else value

    description = json.dumps(describe(checkpoint))
    np.savez(path, format_version=FORMAT_VERSION, description=description, **arrays)


def read_checkpoint(path: Path) -> Checkpoint:
    def rebuild(node: Any) -> Any:
        if isinstance(node, list):
            return tuple(map(rebuild, node))
        if not isinstance(node, dict):
            return node
        if "array" in node:
            return arrays[node["array"]]
        parts = {key: rebuild(item) for key, item in node["parts"].items()}
        if version == 1 and node.get("class") in migration.CHANGED_CLASSES:
            return parts
        return _CLASSES[node["class"]](**parts) if "class" in node else parts

    try:
        with np.load(path) as archive:
            arrays = dict(archive)
        if (version := int(arrays["format_version"])) <= FORMAT_VERSION:
            return replace(rebuild(json.loads(str(arrays["description"]))), version=version)
    except (OSError, ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
        raise InputError(f"{path} is damaged. Use --overwrite to start again.") from error
    raise InputError(f"{path} has the newer format {version}. Upgrade dolfinx-besov to resume.")
