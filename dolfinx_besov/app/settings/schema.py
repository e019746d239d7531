"""A whole problem, as the tables of its file."""

from keyword import iskeyword
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field, InstanceOf, model_validator

from dolfinx_besov.app.settings.data import DataSettings
from dolfinx_besov.app.settings.field import FieldSettings, UnknownSettings
from dolfinx_besov.app.settings.forecasts import ForecastSettings
from dolfinx_besov.app.settings.inference import InferenceSettings, ParallelSettings
from dolfinx_besov.app.settings.known import Known
from dolfinx_besov.app.settings.mesh import MeshSettings
from dolfinx_besov.app.settings.pde import (
    PdeSettings,
    SolverSettings,
)
from dolfinx_besov.app.settings.prior import PriorSettings
from dolfinx_besov.app.settings.section import TABLES, Section
from dolfinx_besov.core.expressions import RESERVED
from dolfinx_besov.geometry.mesh import Mesh

_TAKEN = RESERVED | {"u", "v", "f", "theta", "coefficient", "state", "flux", "travel_time"}


class Settings(Section):
    """A whole problem. From Python, `mesh` may be a `Mesh`, and `pde.kind` a function."""

    mesh: InstanceOf[Mesh] | MeshSettings
    pde: PdeSettings
    title: str | None = None
    field: FieldSettings = FieldSettings()
    known: dict[str, Known] = Field({})
    unknowns: dict[str, UnknownSettings] = Field({})
    prior: PriorSettings = PriorSettings()
    data: DataSettings = DataSettings()
    inference: InferenceSettings = InferenceSettings()
    forecasts: dict[str, ForecastSettings] = Field({})
    parallel: ParallelSettings = ParallelSettings()
    solver: SolverSettings = SolverSettings()

    @model_validator(mode="after")
    def _shifts_average_variational_fits(self) -> Self:
        if (self.prior.shifts or 1) > 1 and self.inference.method in ("map", "mcmc"):
            raise ValueError(f"method = {self.inference.method!r} needs prior.shifts = 1")
        return self

    @model_validator(mode="after")
    def _unknowns_can_be_named(self) -> Self:
        if self.unknowns and self.pde.is_regression:
            raise ValueError("direct regression has no equation that could use [unknowns]")
        names = [*self.known, *self.unknowns, *(self.pde.quantities or ())]
        for name in names:
            if not (name.isidentifier() and name.isascii()) or iskeyword(name):
                raise ValueError(f"the name {name!r} should be a word of letters, digits and _")
            if name in _TAKEN or names.count(name) > 1:
                raise ValueError(f"the name {name!r} already has a meaning; choose another")
        return self

    def plain(self, defaults: bool = False) -> dict[str, Any]:
        """The given keys, and if asked the others, as JSON. Names stand in for objects."""

        def simplify(value: Any) -> Any:
            if isinstance(value, BaseModel):
                value = {k: item for k, item in value if defaults or k in value.model_fields_set}
            if isinstance(value, dict):
                return {key: simplify(item) for key, item in value.items() if item is not None}
            if isinstance(value, Path):
                return value.name
            if isinstance(value, list | tuple):
                return list(map(simplify, value))
            if isinstance(value, str | int | float):
                return value
            return f"<{getattr(value, '__name__', type(value).__name__)}>"

        return simplify(self)


TABLES |= {
    "mesh": MeshSettings,
    "pde": PdeSettings,
    "field": FieldSettings,
    "prior": PriorSettings,
    "data": DataSettings,
    "inference": InferenceSettings,
    "parallel": ParallelSettings,
    "solver": SolverSettings,
}
