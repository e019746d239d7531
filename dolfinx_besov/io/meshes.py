"""From a mesh file to a `Mesh`, or to a message that says how to mesh it again."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from importlib import import_module
from io import StringIO
from pathlib import Path

import numpy as np

from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.limits import MAX_MESH_BYTES
from dolfinx_besov.geometry.consistency import require_groups_on_facets, require_no_flat_cells
from dolfinx_besov.geometry.contacts import joined, require_no_overlap
from dolfinx_besov.geometry.mesh import Mesh
from dolfinx_besov.io.mesh_formats.cells_and_groups import build_mesh
from dolfinx_besov.io.mesh_formats.elements import Content, Elements, renumbered
from dolfinx_besov.io.text import read_bytes

# Each reader, as its module and format, with the endings of its files.
_READERS = {
    ("msh", "msh"): (".msh", ".msh2", ".msh4"),
    ("xdmf", "xdmf"): (".xdmf", ".xmf"),
    ("vtu", "vtu"): (".vtu",),
    ("vtu", "pvtu"): (".pvtu",),
    ("exodus", "exodus"): (".exo", ".e", ".g", ".ex2", ".exii", ".gen"),
    ("dolfin", "dolfin"): (".xml", ".xml.gz"),
}
_TAG_FILES = ("{}_facet_region", "{}_physical_region", "{}_facets", "{}_boundaries", "facet_{}")


def read_mesh(
    path: Path | str, tags: Sequence[Path] | None = None, join: bool | None = None
) -> Mesh:
    """Read a mesh with its groups.

    Args:
        tags: Files of more groups; by default those that `tag_files` finds.
        join: Whether cells that touch share their nodes. By default separate parts are joined,
            and a crack within one part is refused.

    Raises:
        InputError: If a file is unreadable, or its cells cannot carry a finite-element space.
    """
    path = Path(path)
    with _reading(path):
        points, elements = _read(path)
    for file in tag_files(path) if tags is None else tags:
        with _reading(file):
            elements = elements + _read_tags(file, (points, elements), path)
    with _reading(path):
        mesh = build_mesh(points, elements, path)
    require_no_flat_cells(mesh, path)
    require_groups_on_facets(mesh, path)
    if join is False:
        require_no_overlap(mesh, path)
        return mesh
    return joined(mesh, bool(join), path)


def tag_files(path: Path) -> list[Path]:
    """The files beside an XDMF or DOLFIN mesh that have the usual names for its tags."""
    endings = (*_READERS["xdmf", "xdmf"], *_READERS["dolfin", "dolfin"])
    return [
        file
        for ending in endings
        if path.name.endswith(ending)
        for name in _TAG_FILES
        if (file := path.with_name(name.format(path.name.removesuffix(ending)) + ending)).is_file()
    ]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        with redirect_stdout(StringIO()), redirect_stderr(StringIO()), np.errstate(invalid="raise"):
            yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:  # The libraries have no one way to fail.
        cause = str(error)[:300].rstrip(".") or "it is damaged"
        raise InputError(
            f"Cannot read the mesh {path}: {cause}. Mesh it again and save it whole, as with "
            "`gmsh -3 model.geo -format msh41`."
        ) from error


def _read(path: Path) -> Content:
    for (module, name), endings in _READERS.items():
        if path.name.lower().endswith(endings):
            read = getattr(import_module(f"dolfinx_besov.io.mesh_formats.{module}"), f"read_{name}")
            return read(path, read_bytes(path, MAX_MESH_BYTES))
    advice = (
        f"Mesh it with `gmsh -3 {path.name}`." if path.suffix == ".geo" else "Export it as one."
    )
    raise InputError(f"{path} is not a .msh, .xdmf, .vtu, .pvtu, .exo or .xml file. {advice}")


def _read_tags(path: Path, mesh: Content, owner: Path) -> list[Elements]:
    points, elements = mesh
    if path.name.lower().endswith(_READERS["dolfin", "dolfin"]):
        from dolfinx_besov.io.mesh_formats.dolfin import read_dolfin_markers

        return read_dolfin_markers(path, read_bytes(path, MAX_MESH_BYTES), elements[0])
    blocks = renumbered(_read(path), points)
    if blocks is None or any(block.nodes.max(initial=0) >= len(points) for block in blocks):
        raise InputError(
            f"The tags in {path} are not on the nodes of {owner}. Save both from the same mesh, "
            "or name the right files in mesh.tags, which may be []."
        )
    if not (blocks := [block for block in blocks if block.groups]):
        raise InputError(f"{path} has no tags: no array of integers on its cells.")
    return blocks
