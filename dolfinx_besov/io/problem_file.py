"""From a TOML file or Python dictionaries to validated settings."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dolfinx_besov.errors import InputError
from dolfinx_besov.io.text import read_text
from dolfinx_besov.settings import Settings

_FILE_KEYS = (("mesh", "file"), ("pde", "wells"), ("data", "file"))
# Pydantic names the branch of a union among the keys.
_BRANCH = re.compile(r".*\[.*|[A-Z]\w+Settings")


def read_settings(path: Path | str, overrides: Sequence[str] = ()) -> Settings:
    """A problem file's settings, after overrides of the form "table.key=VALUE"."""
    path = Path(path)
    try:
        tables = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    for override in overrides:
        _override(tables, override)
    for table, key in _FILE_KEYS:
        if isinstance(tables.get(table), dict) and isinstance(tables[table].get(key), str):
            tables[table][key] = path.parent / Path(tables[table][key]).expanduser()
    if isinstance(tables.get("pde"), dict) and ".py:" in str(tables["pde"].get("kind")):
        tables["pde"]["kind"] = str(path.parent / str(tables["pde"]["kind"]))
    return validate_settings(tables, f"{path}: ")


def validate_settings(tables: Mapping[str, Any], origin: str = "") -> Settings:
    try:
        return Settings.model_validate(dict(tables))
    except ValidationError as failure:
        # Of a union's branches, the one that got past its type says the most.
        error = min(failure.errors(), key=lambda e: e["type"].endswith(("_type", "instance_of")))
    key = ".".join(str(part) for part in error["loc"] if not _BRANCH.fullmatch(str(part)))
    if error["type"] == "missing":
        raise InputError(f"{origin}{key} is missing.")
    reason = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    subject = key if isinstance(error["input"], dict) else f"{key} = {error['input']!r:.80}"
    ending = "" if reason.endswith((".", "?")) else "."
    raise InputError(f"{origin}{subject}{': ' * bool(subject)}{reason}{ending}")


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
    except (tomllib.TOMLDecodeError, RecursionError):
        tables[name] = text
