"""The [field] and [unknowns.NAME] tables."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainValidator, model_validator

from dolfinx_besov.app.settings.section import Section
from dolfinx_besov.app.settings.values import (
    Expr,
    Number,
)


def _varies(value: Any) -> Any:
    if not isinstance(value, bool) and value != "zones":
        raise ValueError('it should be true, false or "zones"')
    return value


type Varies = Annotated[bool | Literal["zones"], PlainValidator(_varies)]


class FieldSettings(Section):
    link: Literal["exp", "softplus", "logistic"] = "exp"
    lower: Number | None = Field(None, ge=0, lt=1)
    upper: Number | None = Field(None, gt=1)
    background: Expr = 1
    background_spread: Number = Field(1.0, ge=0, le=1e12)
    element: Literal["DG0", "P1", "P2"] = "DG0"
    varies: Varies = True

    @model_validator(mode="after")
    def _bounds_match_link(self) -> Self:
        for key, link in (("lower", "softplus"), ("upper", "logistic")):
            if getattr(self, key) is not None and self.link != link:
                raise ValueError(f"{key} applies only to link = {link!r}")
        if self.link == "logistic" and self.upper is None:
            raise ValueError("the logistic link needs upper, as a multiple of the background")
        if self.varies == "zones" and self.element != "DG0":
            raise ValueError('zones are constant in each cell, so they need element = "DG0"')
        if self.varies is not True and not self.background_spread:
            raise ValueError(
                "background_spread = 0 leaves nothing to estimate unless varies = true"
            )
        return self


class UnknownSettings(Section):
    background: Expr
    link: Literal["exp", "identity"] = "exp"
    spread: Number | None = Field(None, gt=0, le=1e100)
    varies: Varies = False

    @model_validator(mode="after")
    def _spread_has_units(self) -> Self:
        if self.link == "identity" and self.spread is None:
            raise ValueError("the identity link needs spread, the prior sd in the unknown's units")
        return self
