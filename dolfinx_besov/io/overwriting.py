"""An output may replace an earlier one of its kind, but no other file of the user's."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from dolfinx_besov.core.errors import InputError

_RESULT_FILES = (
    *("posterior.nc", "checkpoint.npz", "summary.json", "report.html"),
    *("residuals.csv", "forecasts.csv", "fields.xdmf", "fields.h5"),
)
_LONGEST_HEADER = 1_000_000


def refuse_overwriting(output: Path, inputs: Iterable[Path | None], column: str | None) -> None:
    """`column` is one that the command's own tables have, if it writes a table."""
    if not output.is_file():
        return
    target = output.resolve()
    if any(path and os.path.isfile(path) and path.samefile(output) for path in inputs):  # noqa: PTH113
        kind = "an input"
    elif target.name in _RESULT_FILES and any(
        target.with_name(n).exists() for n in _RESULT_FILES[:2]
    ):
        kind = "a file of a run"
    elif column and (titles := _titles(output)) and column not in titles:
        kind = "a file that this command did not write"
    else:
        return
    raise InputError(
        f"Writing {output} would destroy {kind}. Choose another name, or use --overwrite."
    )


def _titles(path: Path) -> list[str]:
    try:
        with path.open(encoding="utf-8", errors="replace") as file:
            if path.suffix.lower() in (".tif", ".tiff", ".vtu"):
                # These name their fields anywhere, in XML.
                return re.findall(r'(?:Name="|role="description">)(\w+)', file.read()) or [""]
            line = file.readline(_LONGEST_HEADER)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    return line.rstrip("\n").split(",") if line else []
