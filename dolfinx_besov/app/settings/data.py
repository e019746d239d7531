"""The [data] table."""

from typing import Annotated, Any, Literal

from dolfinx_besov.app.settings.section import Section
from dolfinx_besov.app.settings.values import (
    TableSource,
    number_or,
)


class DataSettings(Section):
    file: TableSource | None = None
    sites: TableSource | None = None
    noise: Annotated[Any, number_or("learn")] | None = None
    offsets: Literal["experiment", "none"] = "none"
