"""The kinds of value that a setting can have, each with its check."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, PlainValidator

from dolfinx_besov.core.errors import suggest
from dolfinx_besov.core.expressions import Expression
from dolfinx_besov.models.equations import EQUATIONS
from dolfinx_besov.wavelets.filters import filters

KINDS = tuple(EQUATIONS)


def _expression(value: Any) -> float | str:
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        raise ValueError("it should be a number, or a formula in quotes")
    Expression(value, variables=None)
    return value


def _expressions(value: Any) -> Any:
    return list(map(_expression, value)) if isinstance(value, list) else _expression(value)


def number_or(*words: str, least: float = 1e-100, most: float = 1e100) -> PlainValidator:
    wanted = "a positive number" if least < 1 else f"a number from {least:g} to {most:g}"

    def validate(value: Any) -> Any:
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        if is_number and least <= value <= most:
            return float(value)
        if value in words:
            return value
        raise ValueError(" or ".join([f"it should be {wanted}", *map(repr, words)]))

    return PlainValidator(validate)


def _kind(value: Any) -> Any:
    if callable(value) or value in KINDS or (isinstance(value, str) and ".py:" in value):
        return value
    raise ValueError(f"unknown equation. {suggest(str(value).lower(), [*KINDS, 'model.py:build'])}")


def _table(value: Any) -> Any:
    if isinstance(value, str | Path):
        return Path(value)
    if hasattr(value, "columns"):
        return value
    raise ValueError("it should be a file's name")


def _wavelet(name: str) -> str:
    filters(name)
    return name


type Expr = Annotated[Any, PlainValidator(_expression)]
type Exprs = Annotated[Any, PlainValidator(_expressions)]
"""One expression, or a list with one for each component of the state."""
type TableSource = Annotated[Any, PlainValidator(_table)]
"""A file, or from Python a DataFrame."""
type Number = Annotated[float, Field(strict=True)]
type Whole = Annotated[int, Field(strict=True)]
type Kind = Annotated[str | Callable[..., Any], PlainValidator(_kind)]
type Wavelet = Annotated[str, AfterValidator(_wavelet)]
