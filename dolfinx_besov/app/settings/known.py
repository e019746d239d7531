"""The [known] table."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from dolfinx_besov.app.settings.section import Section
from dolfinx_besov.app.settings.values import Number, TableSource


class KnownSettings(Section):
    """A raster or a table of points in `file`, or else a value for each group of cells."""

    file: TableSource = None
    column: str | None = None
    linear: bool = Field(False, strict=True)
    groups: dict[str, Number] | None = None

    @model_validator(mode="after")
    def _one_source(self) -> KnownSettings:
        if (self.file is None) == (self.groups is None):
            raise ValueError("give a file, or a number for each group of cells")
        return self


def spelled_out(given: Any) -> Any:
    """A file's name, or groups with their values, as the table that it stands for."""
    if isinstance(given, KnownSettings):
        return given
    if not isinstance(given, dict):
        return {"file": given}
    is_table = "file" in given or isinstance(given.get("groups"), dict)
    return given if is_table else {"groups": given}


type Known = Annotated[KnownSettings, BeforeValidator(spelled_out)]
