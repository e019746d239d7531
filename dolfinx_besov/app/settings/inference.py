"""The [inference] and [parallel] tables."""

from typing import Annotated, Any, Literal

from pydantic import Field

from dolfinx_besov.app.settings.section import Section
from dolfinx_besov.app.settings.values import (
    Whole,
    number_or,
)


class InferenceSettings(Section):
    method: Literal["correlated", "meanfield", "map", "mcmc"] = "correlated"
    q: Annotated[Any, number_or("free", least=1, most=50)] | None = None
    seed: Whole = Field(0, ge=0)
    chains: Whole = Field(4, ge=2, le=1024)
    effective_draws: Whole | None = Field(None, ge=20, le=100_000)


class ParallelSettings(Section):
    ranks_per_solve: Whole = Field(1, ge=1)
