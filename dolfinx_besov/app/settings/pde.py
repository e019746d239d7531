"""The [pde] and [solver] tables."""

from typing import Any, Self

from pydantic import Field, model_validator

from dolfinx_besov.app.settings.section import Section
from dolfinx_besov.app.settings.values import (
    KINDS,
    Expr,
    Exprs,
    Kind,
    Number,
    TableSource,
    Whole,
)


class BoundarySettings(Section):
    value: Exprs | None = None
    flux: Exprs | None = None
    transfer: Exprs | None = None

    @model_validator(mode="before")
    @classmethod
    def _names_its_kind(cls, given: Any) -> Any:
        if isinstance(given, int | float | str | list):
            raise ValueError("it should be a table, such as { value = 0 } or { flux = 0 }")
        return given

    @model_validator(mode="after")
    def _transfer_damps(self) -> Self:
        if isinstance(self.transfer, int | float) and self.transfer < 0:
            raise ValueError("transfer is negative; the inward flux is transfer · (value − u)")
        return self


class ExperimentSettings(Section):
    source: Exprs | None = None
    boundary: dict[str, BoundarySettings] = Field({})


class PdeSettings(Section):
    kind: Kind
    source: Exprs = 0
    degree: Whole = Field(1, ge=1, le=4)
    components: Whole = Field(1, ge=1, le=9)
    wells: TableSource | None = None
    boundary: dict[str, BoundarySettings] = Field({})
    experiments: dict[str, ExperimentSettings] = Field({})
    order: Number | None = Field(None, gt=0, le=1)
    time: Number | None = Field(None, gt=0)
    initial: Expr = 0
    storage: Expr | None = None

    @property
    def is_transient(self) -> bool:
        return self.storage is not None or self.order is not None

    @model_validator(mode="after")
    def _keys_apply(self) -> Self:
        barred = set() if self.kind == "subdiffusion" else {"order", "time", "initial"}
        barred |= {"components"} if self.kind in KINDS else set()
        barred |= {"source", "wells", "boundary", "experiments"} if self.kind == "direct" else set()
        for key in sorted(barred & self.model_fields_set):
            value, default = getattr(self, key), type(self).model_fields[key].default
            if value is not None if default is None else value != default:
                raise ValueError(f"{key} does not apply to kind = {self.kind!r}")
        if self.kind == "subdiffusion" and self.order is None:
            raise ValueError("subdiffusion needs its order, above 0 and at most 1")
        return self


class SolverSettings(Section):
    petsc_options: dict[str, str | int | float | bool] = Field({})
