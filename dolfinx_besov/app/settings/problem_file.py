"""From a TOML file or Python dictionaries to validated settings."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from dolfinx_besov.app.settings.known import spelled_out
from dolfinx_besov.app.settings.mesh import MeshSettings
from dolfinx_besov.app.settings.schema import Settings
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.io.text import read_text
from dolfinx_besov.io.workbooks import file_and_sheet

_FILE_KEYS = (
    ("mesh", "file"),
    ("mesh", "tags"),
    ("pde", "wells"),
    ("data", "file"),
    ("data", "sites"),
    ("data", "baseline"),
)
# Pydantic names the branch of a union among the keys.
_BRANCH = re.compile(r".*\[.*|[A-Z]\w+Settings")
_PLAIN_WORDS = {
    "dict_type": "it should be a table",
    "model_type": "it should be a table",
    "is_instance_of": "it should be a table",
    "list_type": "it should be a list in brackets",
    "tuple_type": "it should be two corners, such as [[0, 0], [1, 1]]",
    "int_type": "it should be a whole number, with no quotes or decimal point",
    "bool_type": "it should be true or false, with no quotes",
    "float_type": "it should be a number, with no quotes",
    "path_type": "it should be a file's name",
}


def read_settings(path: Path | str, overrides: Sequence[str] = ()) -> Settings:
    """A problem file's settings, after overrides of the form "table.key=VALUE"."""
    path = Path(path)
    tables = _read_toml(path)
    for override in [overrides] if isinstance(overrides, str) else overrides:
        _override(tables, override)
    for table, key in _FILE_KEYS:
        if isinstance(tables.get(table), dict) and key in tables[table]:
            tables[table][key] = _beside(path, tables[table][key])
    for name, given in tables["known"].items() if isinstance(tables.get("known"), dict) else ():
        if "file" in (given := spelled_out(given)):
            tables["known"][name] = given | {"file": _beside(path, given["file"])}
    for given in tables["forecasts"].values() if isinstance(tables.get("forecasts"), dict) else ():
        if isinstance(given, dict) and "wells" in given:
            given["wells"] = _beside(path, given["wells"])
    if isinstance(tables.get("pde"), dict) and ".py:" in str(tables["pde"].get("kind")):
        tables["pde"]["kind"] = str(path.parent / str(tables["pde"]["kind"]))
    return validate_settings(tables, f"{path}: ")


def validate_settings(tables: Mapping[str, Any], origin: str = "") -> Settings:
    try:
        return Settings.model_validate(_without_numpy(tables))
    except ValidationError as failure:
        # Of a union's branches, the one that got furthest says the most.
        error = max(failure.errors(), key=_progress)
    key = ".".join(_keys(error["loc"]))
    if error["type"] == "missing":
        raise InputError(f"{origin}{key} is missing.")
    reason = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    reason = _PLAIN_WORDS.get(error["type"], reason)
    subject = key if isinstance(error["input"], dict) else f"{key} = {error['input']!r:.80}"
    ending = "" if reason.endswith((".", "?")) else "."
    raise InputError(f"{origin}{subject}{': ' * bool(subject)}{reason}{ending}")


def named_files(value: Any) -> list[Path]:
    """Every file that settings, or any part of them, name."""
    if isinstance(value, MeshSettings):
        return value.files
    if isinstance(value, BaseModel | dict):
        return [path for part in dict(value).values() for path in named_files(part)]
    return [file_and_sheet(value)[0]] if isinstance(value, Path) else []


def _beside(path: Path, name: Any) -> Any:
    if isinstance(name, list):
        return [_beside(path, each) for each in name]
    return path.parent / Path(name).expanduser() if isinstance(name, str) else name


def _read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        place = re.search(r"at line (\d+)", str(error))
        # As a literal, the line shows what an editor hides, such as a no-break space.
        line = f" The line is {text.split('\n')[int(place[1]) - 1]!r:.100}." if place else ""
        raise InputError(f"{path} is not valid TOML: {error}.{line}") from None


def _without_numpy(value: Any) -> Any:
    """Scripts pass NumPy's numbers and arrays, which strict validation would refuse."""
    if isinstance(value, Mapping):
        return {str(key): _without_numpy(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_without_numpy, value))
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _keys(location: Sequence[int | str]) -> list[str]:
    return [str(part) for part in location if not _BRANCH.fullmatch(str(part))]


def _progress(error: Mapping[str, Any]) -> tuple[bool, int]:
    return not error["type"].endswith(("_type", "instance_of")), len(_keys(error["loc"]))


def _override(tables: dict[str, Any], override: str) -> None:
    key, equals, text = (part.strip() for part in override.partition("="))
    *parents, name = (part.strip("\"'") for part in key.split("."))
    if not (equals and parents):
        raise InputError(f"The override {override!r} should look like table.key=VALUE.")
    for parent in parents:
        tables = tables.setdefault(parent, {})
        if not isinstance(tables, dict):
            raise InputError(f"The override {override!r} treats {parent} as a table; it is not.")
    try:
        tables[name] = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError, RecursionError:
        tables[name] = text
