"""A stored result, in the terms in which it is shown."""

import json
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dolfinx_besov.core.maps import Array, Indices, Mask
from dolfinx_besov.io.stored_mesh import stored_mesh
from dolfinx_besov.io.stored_table import stored_frame
from dolfinx_besov.models.equations import EQUATIONS, Equation
from dolfinx_besov.observations.sites import FLUX, STATE, distinct
from dolfinx_besov.priors.unknown import COEFFICIENT
from dolfinx_besov.report.scene import Marks, Scene, view_box
from dolfinx_besov.report.sheet import legible, thinned

# Rows among which distinct sensors are sought. More could not be told apart on a map.
_MOST_SENSOR_ROWS = 20_000
_UNIT_COLUMNS = {STATE: "value", FLUX: "rate", "travel_time": "t"}


class Stored:
    """The tree of `posterior.nc`, unpacked. What an older result lacks is empty.

    Attributes:
        is_fitted: For each reading, whether it was fitted.
        is_held_out: Whether it was predicted instead. A reading at a pumping well is neither.
        is_counted: Whether it was fitted, and not discounted as an outlier.
    """

    def __init__(self, tree: xr.DataTree) -> None:
        self.tree = tree
        absent: dict[str, dict] = {
            "forecasts": {},
            "balance": {},
            "units": {},
            "hyperparameters": {},
        }
        self.summary: dict[str, Any] = absent | self.record("summary")
        self.settings: dict[str, Any] = self.record("settings")
        self.is_direct = EQUATIONS.get(self.settings["pde"]["kind"], Equation(None)).is_regression
        self.has_intervals = self.summary["method"] != "map"
        self.has_field = self.settings.get("field", {}).get("varies", True) is not False
        self.region = json.loads(tree["field"].attrs["region"])
        self.mesh = stored_mesh(tree)
        self.axes = list(self.mesh.axes)
        self.readings = stored_frame(tree, "residuals")
        self.points: Array = tree["observed_data/points"].values
        self.is_core: Mask = tree["observed_data/is_core"].values.astype(bool)
        self.is_fitted: Mask = tree["observed_data/is_fitted"].values.astype(bool)
        self.is_held_out = ~self.is_fitted & np.isfinite(self.column("residual"))
        self.is_counted = self.is_fitted & (self.column("outlier") != 1)

    def record(self, name: str) -> dict[str, Any]:
        return json.loads(self.tree.attrs[name])

    def field(self, name: str) -> Array:
        return np.asarray(self.tree["field"][name].values, dtype=float)

    def is_on_cells(self, name: str) -> bool:
        return self.scene.on_cells or self.tree["field"][name].dims[-1] == "cell"

    def column(self, name: str) -> Array:
        """One of the readings' columns of numbers, or NaN if they have none."""
        given = self.readings.get(name, pd.Series(np.nan, self.readings.index))
        return pd.to_numeric(given, errors="coerce").to_numpy(float)

    def labels(self, name: str) -> np.ndarray:
        given = self.readings.get(name, pd.Series("", self.readings.index))
        return given.to_numpy(object)

    def unit(self, subject: str) -> str:
        """That of an axis, of t or of a quantity, if a table states it."""
        return self.summary["units"].get(_UNIT_COLUMNS.get(subject, subject), "")

    def with_unit(self, text: str, subject: str = STATE) -> str:
        return f"{text} ({legible(unit)})" if (unit := self.unit(subject)) else text

    def is_positive(self, unknown: str) -> bool:
        if unknown == COEFFICIENT:
            return not self.is_direct
        return self.settings["unknowns"][unknown].get("link") != "identity"

    @cached_property
    def quantities(self) -> np.ndarray:
        given = self.labels("quantity")
        return np.where(self.is_core, np.where(given == "", COEFFICIENT, given), STATE)

    @cached_property
    def experiments(self) -> list[str]:
        return list(pd.unique(self.labels("experiment")[~self.is_core]))

    @cached_property
    def scene(self) -> Scene:
        corners = np.array([self.region["lower"], self.region["upper"]])
        box = view_box(self.mesh, corners, (self.region["taper"] or 0) / 2)
        is_placed = self.quantities != FLUX
        kinds = {
            "sensor": self.is_fitted & ~self.is_core,
            "direct measurement": self.is_fitted & self.is_core & is_placed,
            "held out": self.is_held_out & is_placed,
        }
        forecasts = pd.DataFrame.from_dict(self.settings.get("forecasts", {}), orient="index")
        plans = self.tree["forecasts"].children if "forecasts" in self.tree.children else ()
        tables = {
            "well": [stored_frame(self.tree, "wells")] if "wells" in self.tree.children else [],
            "planned well": [stored_frame(self.tree, f"forecasts/{name}") for name in plans],
            "forecast": [forecasts.assign(name=forecasts.index)],
        }
        marks = []
        for kind, frames in tables.items():
            frame = pd.concat(frames or [pd.DataFrame()]).reindex(columns=[*self.axes, "name"])
            names = frame["name"].to_numpy(object, na_value="")
            marks.append(_marks(kind, frame[self.axes].to_numpy(float), names))
        for kind, rows in kinds.items():
            some = thinned(np.flatnonzero(rows), _MOST_SENSOR_ROWS)
            marks.append(_marks(kind, self.points[some], self.labels("name")[some]))
        return Scene(
            self.mesh,
            box,
            self.tree["field"].attrs["location"] == "cell",
            [each for each in marks if len(each.points)],
            self._boundaries(),
            [self.with_unit(axis, axis) for axis in self.axes],
        )

    def _boundaries(self) -> dict[str, Indices]:
        """The facets of each key of `pde.boundary`, which may be a name, a number or a glob."""
        mesh, result = self.mesh, {}
        for key in self.settings["pde"].get("boundary", {}):
            names = [
                name
                for name in mesh.groups
                if key in (name, str(mesh.numbers.get(name))) or fnmatchcase(name, key)
            ]
            if names:
                result[key] = np.concatenate([mesh.groups[name] for name in names])
        return result


def _marks(kind: str, points: Array, names: np.ndarray) -> Marks:
    first = distinct(*points.T)[0]
    first = first[np.isfinite(points[first]).all(axis=1)]
    return Marks(kind, points[first], list(map(str, names[first])))
