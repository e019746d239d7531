"""The [prior] table."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, InstanceOf, PlainValidator, model_validator

from dolfinx_besov.app.settings.section import Section
from dolfinx_besov.app.settings.values import Number, Wavelet, Whole, number_or
from dolfinx_besov.core.limits import MAX_LEVEL
from dolfinx_besov.priors.prior import Prior

BESOV_KEYS = ("p", "alpha", "wavelet", "max_level", "scale", "shifts", "scale_spread")


def _lengths(value: Any) -> list[float]:
    lengths = value if isinstance(value, list) else [value]
    if not all(type(each) in (int, float) and 0 < each < float("inf") for each in lengths):
        raise ValueError("it should be a positive length, or a list with one for each axis")
    return list(map(float, lengths))


class BallSettings(Section):
    center: list[Number]
    radius: Number = Field(gt=0)


class PriorSettings(Section):
    """From Python, `kind` may also be a `Prior` of your own."""

    kind: Literal["auto", "besov", "edges", "matern"] | InstanceOf[Prior] = "auto"
    sd: Number | None = Field(None, ge=1e-100, le=1e100)
    range: Annotated[list[float], PlainValidator(_lengths)] | None = None
    smoothness: Number | None = Field(None, ge=0.1, le=10)
    p: Annotated[float, number_or(least=1, most=50)] = 1.0
    alpha: Number | None = Field(None, ge=0, le=20)
    wavelet: Wavelet | None = None
    max_level: Whole | None = Field(None, ge=0, le=MAX_LEVEL)
    scale: Annotated[Any, number_or("learn", "theory")] = "learn"
    shifts: Whole | None = Field(None, ge=1, le=256)
    scale_spread: Number | None = Field(None, ge=0, le=3)
    region: tuple[list[Number], list[Number]] | BallSettings | None = None
    taper: Number | None = Field(None, ge=0)

    @property
    def besov_keys(self) -> list[str]:
        """Those that were given."""
        given = [key for key in BESOV_KEYS if key in self.model_fields_set]
        return [key for key in given if getattr(self, key) is not None]

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.taper is not None and self.region is None:
            raise ValueError("taper needs a region")
        if self.besov_keys and self.kind not in ("auto", "besov"):
            raise ValueError(f"{self.besov_keys[0]} applies only to the Besov prior")
        if self.sd is not None and self.scale != "learn":
            raise ValueError("scale and sd say the same thing; give one of them")
        return self
