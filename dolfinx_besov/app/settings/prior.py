"""The [prior] table."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from dolfinx_besov.app.settings.section import Section
from dolfinx_besov.app.settings.values import (
    Number,
    Wavelet,
    Whole,
    number_or,
)
from dolfinx_besov.core.limits import MAX_LEVEL


class BallSettings(Section):
    center: list[Number]
    radius: Number = Field(gt=0)


class PriorSettings(Section):
    p: Annotated[float, number_or(least=1, most=50)] = 1.0
    alpha: Number | None = Field(None, ge=0, le=20)
    wavelet: Wavelet | None = None
    max_level: Whole | None = Field(None, ge=0, le=MAX_LEVEL)
    scale: Annotated[Any, number_or("learn", "theory")] = "learn"
    shifts: Whole | None = Field(None, ge=1, le=256)
    scale_spread: Number | None = Field(None, ge=0, le=3)
    region: tuple[list[Number], list[Number]] | BallSettings | None = None
    taper: Number | None = Field(None, ge=0)

    @model_validator(mode="after")
    def _taper_has_region(self) -> Self:
        if self.taper is not None and self.region is None:
            raise ValueError("taper needs a region")
        return self
