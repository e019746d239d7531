"""The [pde] and [solver] tables."""

from collections.abc import Callable
from typing import Annotated, Any, Self

from pydantic import Field, StrictBool, model_validator

from dolfinx_besov.app.settings.section import Section
from dolfinx_besov.app.settings.values import Expr, Exprs, Kind, Number, TableSource, Whole
from dolfinx_besov.models.equations import EQUATIONS, Equation

type Degree = Annotated[Whole, Field(ge=1, le=4)]


class BoundarySettings(Section):
    value: Exprs | None = None
    flux: Exprs | None = None
    transfer: Exprs | None = None
    floating: StrictBool | None = None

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
    degree: Degree = 1
    degrees: list[Degree] | None = None
    components: Whole = Field(1, ge=1, le=9)
    wells: TableSource | None = None
    boundary: dict[str, BoundarySettings] = Field({})
    experiments: dict[str, ExperimentSettings] = Field({})
    order: Number | None = Field(None, gt=0, le=1)
    time: Number | None = Field(None, gt=0)
    initial: Exprs = 0
    storage: Exprs | None = None
    anisotropy: list[Expr] | None = None
    base: Expr | None = None
    start: Exprs | None = None
    quantities: dict[str, str | Callable[..., Any]] | None = None

    @property
    def equation(self) -> Equation:
        """Its entry in the registry. That of a user's own has no residual until it is loaded."""
        return EQUATIONS.get(self.kind if isinstance(self.kind, str) else "", Equation(None))

    @property
    def is_regression(self) -> bool:
        return self.equation.is_regression

    @property
    def is_transient(self) -> bool:
        return self.storage is not None or self.order is not None

    @model_validator(mode="after")
    def _keys_apply(self) -> Self:
        for key in sorted(self.model_fields_set - {"kind", "degree"}):
            value, default = getattr(self, key), type(self).model_fields[key].default
            if value is None or (default is not None and value == default):
                continue
            if key not in self.equation.keys:
                raise ValueError(f"{key} does not apply to kind = {self.kind!r}")
            if (
                key in ("initial", "time")
                and self.storage is None
                and "storage" in self.equation.keys
            ):
                raise ValueError(f"{key} does not apply to a steady equation. Is storage missing?")
        for key, meaning in self.equation.required:
            if getattr(self, key) is None:
                raise ValueError(f"{self.kind} needs its {key}, {meaning}")
        return self

    @model_validator(mode="after")
    def _degrees_match(self) -> Self:
        if self.degrees is not None and len(self.degrees) != self.components:
            raise ValueError(f"degrees needs an entry for each of {self.components} component(s)")
        if self.degrees is not None and self.degree != 1:
            raise ValueError("give either degree or degrees")
        return self


class SolverSettings(Section):
    petsc_options: dict[str, str | int | float | bool] = Field({})
