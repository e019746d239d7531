"""The problem file's tables and keys, with their defaults and ranges."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, InstanceOf, model_validator

from dolfinx_besov.errors import suggest
from dolfinx_besov.geometry.mesh import CellShape, Mesh
from dolfinx_besov.limits import MAX_LEVEL
from dolfinx_besov.values import (
    KINDS,
    Expr,
    Exprs,
    Kind,
    Number,
    TableSource,
    Wavelet,
    Whole,
    number_or,
)


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                homes = [n for n, s in _SECTIONS.items() if key in s.model_fields]
                hint = (
                    f"It belongs in [{homes[0]}]."
                    if homes
                    else suggest(key.lower(), cls.model_fields)
                )
                raise ValueError(f"unknown key {key!r}. {hint}")
        return given


class MeshSettings(Section):
    file: Path | None = None
    box: tuple[list[Number], list[Number]] | None = None
    cells: list[Whole] | None = None
    shape: CellShape | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        is_box = self.box is not None and self.cells is not None and self.file is None
        if not is_box and (self.file is None or self.box or self.cells or self.shape):
            raise ValueError("give either file, or box and cells")
        return self


class BoundarySettings(Section):
    value: Exprs | None = None
    flux: Exprs | None = None
    transfer: Exprs | None = None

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
    boundary: dict[str, BoundarySettings] = {}


class PdeSettings(Section):
    kind: Kind
    source: Exprs = 0
    degree: Whole = Field(1, ge=1, le=4)
    components: Whole = Field(1, ge=1, le=9)
    wells: TableSource | None = None
    boundary: dict[str, BoundarySettings] = {}
    experiments: dict[str, ExperimentSettings] = {}
    order: Number | None = Field(None, gt=0, le=1)
    time: Number | None = Field(None, gt=0)
    initial: Expr = 0

    @model_validator(mode="after")
    def _keys_apply(self) -> Self:
        barred = set() if self.kind == "subdiffusion" else {"order", "time", "initial"}
        barred |= {"components"} if self.kind in KINDS else set()
        barred |= {"source", "wells", "boundary", "experiments"} if self.kind == "direct" else set()
        for key in sorted(barred & self.model_fields_set):
            value, default = getattr(self, key), type(self).model_fields[key].default
            if value is not None if default is None else value != default:
                raise ValueError(f"{key} does not apply to kind = {self.kind!r}")
        if self.kind == "subdiffusion" and self.order is None:
            raise ValueError("subdiffusion needs its order, above 0 and at most 1")
        return self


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


class DataSettings(Section):
    file: TableSource | None = None
    noise: Annotated[Any, number_or("learn")] | None = None
    offsets: Literal["experiment", "none"] = "none"


class InferenceSettings(Section):
    method: Literal["correlated", "meanfield", "map", "mcmc"] = "correlated"
    q: Annotated[Any, number_or("free", least=1, most=50)] | None = None
    seed: Whole = Field(0, ge=0)
    chains: Whole = Field(4, ge=2, le=1024)
    effective_draws: Whole | None = Field(None, ge=20, le=100_000)


class ParallelSettings(Section):
    ranks_per_solve: Whole = Field(1, ge=1)


class SolverSettings(Section):
    petsc_options: dict[str, str | int | float | bool] = {}


class Settings(Section):
    """A whole problem. From Python, `mesh` may be a `Mesh`, and `pde.kind` a function."""

    mesh: InstanceOf[Mesh] | MeshSettings
    pde: PdeSettings
    field: FieldSettings = FieldSettings()
    prior: PriorSettings = PriorSettings()
    data: DataSettings = DataSettings()
    inference: InferenceSettings = InferenceSettings()
    parallel: ParallelSettings = ParallelSettings()
    solver: SolverSettings = SolverSettings()

    @model_validator(mode="after")
    def _shifts_average_variational_fits(self) -> Self:
        if (self.prior.shifts or 1) > 1 and self.inference.method in ("map", "mcmc"):
            raise ValueError(f"method = {self.inference.method!r} needs prior.shifts = 1")
        return self

    @property
    def left_to_data(self) -> list[str]:
        """The prior's keys that a run chooses, as opposed to those that are given or fixed."""
        prior, literal = self.prior, self.prior.scale == "theory"
        # Only the default method departs from the paper's single prior without being asked to.
        unasked = self.inference.method == "correlated" and not literal
        may_choose = {
            "wavelet": not literal,
            "alpha": not literal,
            "max_level": True,
            "shifts": unasked,
            "scale_spread": unasked and prior.scale == "learn" and prior.shifts != 1,
        }
        return [key for key, free in may_choose.items() if free and getattr(prior, key) is None]

    def plain(self) -> dict[str, Any]:
        """The settings as JSON values, with names standing in for objects given from Python."""

        def simplify(value: Any) -> Any:
            if isinstance(value, BaseModel | dict):
                return {
                    key: simplify(item) for key, item in dict(value).items() if item is not None
                }
            if isinstance(value, Path):
                return value.name
            if isinstance(value, str | int | float | list | tuple):
                return value
            return f"<{getattr(value, '__name__', type(value).__name__)}>"

        return simplify(self)


_SECTIONS: dict[str, type[Section]] = {
    "mesh": MeshSettings,
    "pde": PdeSettings,
    "field": FieldSettings,
    "prior": PriorSettings,
    "data": DataSettings,
    "inference": InferenceSettings,
    "parallel": ParallelSettings,
    "solver": SolverSettings,
}
