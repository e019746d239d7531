"""The problem's own description inside a result, so that the result needs no other file."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import xarray as xr

from dolfinx_besov.app.inputs import Inputs, Script, with_tables
from dolfinx_besov.app.settings.problem_file import validate_settings
from dolfinx_besov.app.settings.values import KINDS
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.io.stored_maps import map_groups, stored_maps
from dolfinx_besov.io.stored_mesh import mesh_dataset, stored_mesh
from dolfinx_besov.io.stored_table import stored_frame, table_dataset


def input_groups(inputs: Inputs) -> dict[str, xr.Dataset]:
    groups = {"mesh": mesh_dataset(inputs.mesh), **map_groups(inputs.known)}
    for name, table in {"sites": inputs.sites, "wells": inputs.wells}.items():
        if table:
            groups[name] = table_dataset(table.frame[list(filter(table.__contains__, table.frame))])
            # Read again, these give the same units and the same origin of dates.
            groups[f"{name}_as_given"] = table_dataset(table.given)
    if script := inputs.script:
        attributes = {"file": script.path.name, "function": script.function, "text": script.text}
        groups["script"] = xr.Dataset(attrs=attributes)
    return groups


def stored_inputs(tree: xr.DataTree, folder: Path, equation: Callable[..., Any] | None) -> Inputs:
    """`equation` is the user's residual, if the run was given it as a Python function."""
    tables, mesh, script = json.loads(tree.attrs["settings"]), stored_mesh(tree), None
    if "script" in tree.children:
        attributes = tree["script"].attrs
        script = Script(folder / attributes["file"], attributes["function"], attributes["text"])
    elif tables["pde"]["kind"] not in KINDS:
        tables["pde"]["kind"] = equation or _missing_equation
    # The draws are stored, so that no prior or noise from Python is needed again.
    for table, key in ("prior", "kind"), ("data", "noise"):
        if str(tables.get(table, {}).get(key)).startswith("<"):
            del tables[table][key]
    settings = validate_settings(tables | {"mesh": mesh, "parallel": {}})
    frames = [_stored_table(tree, name) for name in ("sites", "wells")]
    return with_tables(
        Inputs(settings, mesh, script=script, known=stored_maps(tree, mesh)), *frames
    )


def _stored_table(tree: xr.DataTree, name: str) -> Any:
    groups = [group for group in (f"{name}_as_given", name) if group in tree.children]
    return stored_frame(tree, groups[0]) if groups else None


def _missing_equation(*_: Any) -> None:
    raise InputError(
        "This run's equation was a Python function. Give it to load(folder, equation)."
    )
