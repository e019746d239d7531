"""Fails if a part of the package imports one that is not below it."""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "dolfinx_besov"
# From the bottom up. Parts on one line do not import each other.
LAYERS = [
    "core",
    "geometry wavelets",
    "priors io",
    "observations",
    "models inference",
    "results",
    "design report",
    "app",
    "studies",
    "__init__",
    "cli",
]
HEIGHT = {part: height for height, layer in enumerate(LAYERS) for part in layer.split()}
WITHOUT_MPI = {"inference", "priors", "wavelets", "geometry", "io", "observations"}
MPI_LIBRARIES = {"dolfinx", "mpi4py", "petsc4py"}


def imported_modules(path: Path) -> Iterator[str]:
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def faults() -> Iterator[str]:
    for path in sorted(PACKAGE.rglob("*.py")):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        # The command line stands on the public names, which load lazily.
        own = "cli" if path.stem == "cli" else own
        for module in imported_modules(path):
            library, part, *_ = [*module.split("."), "__init__"]
            if library == PACKAGE.name:
                wrong = part != own and HEIGHT.get(part, HEIGHT["__init__"]) >= HEIGHT[own]
            else:
                wrong = own in WITHOUT_MPI and library in MPI_LIBRARIES
            if wrong:
                yield f"{path.relative_to(PACKAGE.parent)} must not import {module}"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
