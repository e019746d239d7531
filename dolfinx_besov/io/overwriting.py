"""An output file is replaced, but never a file that the command still depends on."""

from collections.abc import Iterable
from pathlib import Path

from dolfinx_besov.core.errors import InputError


def refuse_overwriting(output: Path, needed: Iterable[Path | str | None]) -> None:
    for path in needed:
        if path is not None and Path(path).resolve() == output.resolve():
            raise InputError(f"Writing {output} would destroy a file in use. Choose another name.")
