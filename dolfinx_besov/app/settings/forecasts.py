"""The [forecasts] table."""

from collections.abc import Callable
from datetime import date
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from dolfinx_besov.app.settings.section import Section
from dolfinx_besov.app.settings.values import Expr, Number, TableSource, Whole

TRAVEL_TIME = "travel_time"

type Label = Annotated[str, BeforeValidator(lambda v: str(v) if type(v) is int else v)]
type Time = Annotated[
    Number | str, BeforeValidator(lambda v: v.isoformat() if isinstance(v, date) else v)
]


class ForecastSettings(Section):
    """The keys of a reading's row, without a value. From Python, it may be a `function` instead."""

    quantity: str = "state"
    x: Number | None = None
    y: Number | None = None
    z: Number | None = None
    name: Label | None = None
    group: Label | None = None
    reference: Label | None = None
    experiment: Label | None = None
    component: Whole | None = None
    t: Time | None = None
    porosity: Expr | None = None
    relative_to: Label | None = None
    wells: TableSource | None = None
    function: Callable[..., Any] | None = None

    @property
    def is_travel_time(self) -> bool:
        return self.quantity.lower() == TRAVEL_TIME

    @model_validator(mode="before")
    @classmethod
    def _function_alone(cls, given: Any) -> Any:
        return {"function": given} if callable(given) else given

    @model_validator(mode="after")
    def _keys_apply(self) -> Self:
        if self.is_travel_time and self.porosity is None:
            raise ValueError("a travel time needs porosity; in 2-D, porosity times thickness")
        if not self.is_travel_time and self.porosity is not None:
            raise ValueError(f"porosity applies only to quantity = {TRAVEL_TIME!r}")
        for key in ("group", "reference", "relative_to") if self.is_travel_time else ():
            if getattr(self, key) is not None:
                raise ValueError(f"{key} does not apply to a travel time, which starts at a point")
        return self
