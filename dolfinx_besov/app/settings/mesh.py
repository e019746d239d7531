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


class MeshSettings(Section):
    file: Path | None = None
    box: tuple[list[Number], list[Number]] | None = None
    cells: list[Whole] | None = None
    shape: CellShape | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        is_box = self.box is not None and self.cells is not None and self.file is None
        if not is_box and (self.file is None or self.box or self.cells or self.shape):
            raise ValueError("give either file, or box and cells")
        return self
