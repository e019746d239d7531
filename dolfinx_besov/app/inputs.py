"""Everything that the settings refer to, read into memory."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from dolfinx_besov.app.columns import read_sites, read_wells
from dolfinx_besov.app.known import read_known
from dolfinx_besov.app.memory import Sizes, require_memory
from dolfinx_besov.app.settings.schema import Settings
from dolfinx_besov.app.settings.values import KINDS
from dolfinx_besov.core.errors import InputError, suggest
from dolfinx_besov.core.expressions import Expression
from dolfinx_besov.core.limits import MAX_CELLS
from dolfinx_besov.geometry.box import box_mesh
from dolfinx_besov.geometry.consistency import require_consistent
from dolfinx_besov.geometry.known_maps import KnownMap
from dolfinx_besov.geometry.mesh import Mesh
from dolfinx_besov.geometry.shapes import is_simplex
from dolfinx_besov.io.meshes import read_mesh
from dolfinx_besov.io.tables import Table
from dolfinx_besov.io.text import read_text


@dataclass(frozen=True)
class Script:
    """A user's Python file, and the name of the residual in it."""

    path: Path
    function: str
    text: str

    def load(self) -> Callable[..., Any]:
        names: dict[str, Any] = {"__name__": self.path.stem, "__file__": str(self.path)}
        try:
            exec(compile(self.text, self.path, "exec"), names)
        except Exception as error:
            raise InputError(f"{self.path} failed: {type(error).__name__}: {error}") from error
        if not callable(names.get(self.function)):
            hint = suggest(self.function, [name for name in names if callable(names[name])])
            raise InputError(f"{self.path} has no function {self.function!r}. {hint}")
        return names[self.function]


@dataclass(frozen=True, eq=False)
class Inputs:
    """The settings with their mesh, wells and script: all that a forward model needs."""

    settings: Settings
    mesh: Mesh
    wells: Table | None = None
    script: Script | None = None
    sites: Table | None = None
    known: dict[str, KnownMap] = field(default_factory=dict)

    def expression(self, text: str | float, variables: Collection[str] = ()) -> Expression:
        """An EXPR in the mesh's coordinates and the known maps."""
        return Expression(text, self.known, variables, self.mesh.axes)


def read_inputs(settings: Settings, ranks_on_node: int = 1) -> Inputs:
    source, kind = settings.mesh, settings.pde.kind
    if isinstance(source, Mesh):
        require_consistent(source)
        mesh = source
    elif source.box and source.cells is not None:
        if 1 <= len(source.cells) <= 3 and min(source.cells) > 0 and max(source.cells) <= MAX_CELLS:
            simplices = source.shape is None or is_simplex(source.shape)
            require_memory(settings, Sizes.of_box(source.cells, simplices), ranks_on_node)
        mesh = box_mesh(*source.box, source.cells, source.shape)
    else:
        mesh = read_mesh(source.files[0], source.files[1:], source.join)
    script = None
    if isinstance(kind, str) and kind not in KINDS:
        name, _, function = kind.rpartition(":")
        script = Script(Path(name), function, read_text(name))
    inputs = Inputs(settings, mesh, script=script, known=read_known(settings.known, mesh))
    return with_tables(inputs, settings.data.sites, settings.pde.wells)


def with_tables(inputs: Inputs, sites: Any, wells: Any) -> Inputs:
    """The inputs with those of these tables that are given, as files or DataFrames."""
    if sites is not None:
        inputs = replace(inputs, sites=read_sites(sites, inputs))
    return inputs if wells is None else replace(inputs, wells=read_wells(wells, inputs))
