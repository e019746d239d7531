"""The [data] table."""

from datetime import date, datetime
from typing import Annotated, Any, Literal

from pydantic import InstanceOf, PlainValidator, StrictBool, field_validator

from dolfinx_besov.app.settings.section import Section
from dolfinx_besov.app.settings.values import TableSource, number_or
from dolfinx_besov.core.errors import suggest
from dolfinx_besov.io.units import powers
from dolfinx_besov.observations.noise import Noise

_COLUMNS = (
    *("x", "y", "z", "t", "value", "sigma", "weight", "use", "component", "rate", "start", "stop"),
    *("name", "experiment", "quantity", "group", "reference"),
)


def _correlation_time(value: Any) -> float | str:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if value != "learn" and not (is_number and 0 <= value < float("inf")):
        raise ValueError("it should be 'learn', or a time of 0 or more")
    return float(value) if is_number else value


def _date(value: Any) -> str:
    try:
        return (value if isinstance(value, date) else datetime.fromisoformat(value)).isoformat()
    except TypeError, ValueError:
        raise ValueError("it should be a date and time, such as 2024-01-31T14:05:00") from None


class UnitSettings(Section):
    length: str | None = None
    time: str | None = None

    @field_validator("length", "time")
    @classmethod
    def _measures_it(cls, unit: str | None, about: Any) -> str | None:
        exponents, example = {"length": ((1, 0), "m"), "time": ((0, 1), "d")}[about.field_name]
        if unit is not None and powers(unit) != exponents:
            raise ValueError(f"it should be a unit of {about.field_name}, such as {example!r}")
        return unit


class DataSettings(Section):
    file: TableSource | None = None
    sites: TableSource | None = None
    baseline: TableSource | None = None
    columns: dict[str, str] | None = None
    units: UnitSettings | None = None
    time_origin: Annotated[str, PlainValidator(_date)] | None = None
    noise: InstanceOf[Noise] | Annotated[Any, number_or("learn")] | None = None
    offsets: Literal["experiment", "none"] = "none"
    outliers: StrictBool = True
    correlation_time: Annotated[Any, PlainValidator(_correlation_time)] = "learn"

    @field_validator("columns")
    @classmethod
    def _known_columns(cls, columns: dict[str, str] | None) -> dict[str, str] | None:
        for name in columns or {}:
            if name not in _COLUMNS:
                raise ValueError(f"no column is called {name!r}. {suggest(name, _COLUMNS)}")
        if columns and len(set(columns.values())) < len(columns):
            raise ValueError("two columns have the same title")
        return columns
