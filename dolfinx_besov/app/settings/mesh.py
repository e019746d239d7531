"""The [mesh] table."""

from pathlib import Path
from typing import Self

from pydantic import model_validator

from dolfinx_besov.app.settings.section import Section
from dolfinx_besov.app.settings.values import (
    Number,
    Whole,
)
from dolfinx_besov.geometry.mesh import CellShape
from dolfinx_besov.io.meshes import tag_files


class MeshSettings(Section):
    file: Path | None = None
    tags: Path | list[Path] | None = None
    join: bool | None = None
    box: tuple[list[Number], list[Number]] | None = None
    cells: list[Whole] | None = None
    shape: CellShape | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        is_box = self.box is not None and self.cells is not None and self.file is None
        if not is_box and (self.file is None or self.box or self.cells or self.shape):
            raise ValueError("give either file, or box and cells")
        if is_box and (self.tags is not None or self.join is not None):
            raise ValueError("tags and join apply to a file, not to a box")
        return self

    @property
    def files(self) -> list[Path]:
        """The mesh's file, then those of its tags."""
        if self.file is None:
            return []
        tags = tag_files(self.file) if self.tags is None else self.tags
        return [self.file, *(tags if isinstance(tags, list) else [tags])]
