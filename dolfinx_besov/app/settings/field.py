"""The [field] table."""

from typing import Literal, Self

from pydantic import Field, model_validator

from dolfinx_besov.app.settings.section import Section
from dolfinx_besov.app.settings.values import (
    Expr,
    Number,
)


class FieldSettings(Section):
    link: Literal["exp", "softplus", "logistic"] = "exp"
    lower: Number | None = Field(None, ge=0, lt=1)
    upper: Number | None = Field(None, gt=1)
    background: Expr = 1
    background_spread: Number = Field(1.0, ge=0, le=1e12)
    element: Literal["DG0", "P1", "P2"] = "DG0"

    @model_validator(mode="after")
    def _bounds_match_link(self) -> Self:
        for key, link in (("lower", "softplus"), ("upper", "logistic")):
            if getattr(self, key) is not None and self.link != link:
                raise ValueError(f"{key} applies only to link = {link!r}")
        if self.link == "logistic" and self.upper is None:
            raise ValueError("the logistic link needs upper, as a multiple of the background")
        return self
