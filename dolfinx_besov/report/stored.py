"""A stored result, in the terms in which it is shown."""

import json
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dolfinx_besov.core.maps import Array, Mask
from dolfinx_besov.io.stored_mesh import stored_mesh
from dolfinx_besov.io.stored_table import stored_frame
from dolfinx_besov.report.scene import Marks, Scene, view_box
from dolfinx_besov.report.sheet import thinned

# Rows among which distinct sensors are sought. More could not be told apart on a map.
_MOST_SENSOR_ROWS = 20_000


class Stored:
    """The tree of `posterior.nc`, unpacked.

    Attributes:
        is_fitted: For each reading, whether it was fitted.
        is_held_out: Whether it was predicted instead. A reading at a pumping well is neither.
    """

    def __init__(self, tree: xr.DataTree) -> None:
        self.tree = tree
        self.summary: dict[str, Any] = self.record("summary")
        self.settings: dict[str, Any] = self.record("settings")
        self.is_direct = self.settings["pde"]["kind"] == "direct"
        self.has_intervals = self.summary["method"] != "map"
        self.mesh = stored_mesh(tree)
        self.axes = list(self.mesh.axes)
        self.readings = stored_frame(tree, "residuals")
        self.wells = stored_frame(tree, "wells") if "wells" in tree.children else None
        self.is_core: Mask = tree["observed_data/is_core"].values.astype(bool)
        self.is_fitted: Mask = tree["observed_data/is_fitted"].values.astype(bool)
        self.is_held_out = ~self.is_fitted & np.isfinite(self.column("residual"))

    def record(self, name: str) -> dict[str, Any]:
        return json.loads(self.tree.attrs[name])

    def field(self, name: str) -> Array:
        return np.asarray(self.tree["field"][name].values, dtype=float)

    def column(self, name: str) -> Array:
        return self.readings[name].to_numpy(float)

    @cached_property
    def experiments(self) -> list[str]:
        return list(self.readings["experiment"].unique()) if "experiment" in self.readings else []

    @cached_property
    def scene(self) -> Scene:
        region = json.loads(self.tree["field"].attrs["region"])
        corners = np.array([region["lower"], region["upper"]])
        box = view_box(self.mesh, corners, (region["taper"] or 0) / 2)
        kinds = {
            "sensor": self.is_fitted & ~self.is_core,
            "coefficient reading": self.is_fitted & self.is_core,
            "held out": self.is_held_out,
        }
        points, marks = self.tree["observed_data/points"].values, []
        if self.wells is not None and set(self.axes) <= set(self.wells):
            marks.append(_marks("well", self.wells, self.wells[self.axes].to_numpy(float)))
        marks += [
            _marks(kind, self.readings.iloc[some], points[some])
            for kind, rows in kinds.items()
            if (some := thinned(np.flatnonzero(rows), _MOST_SENSOR_ROWS)).size
        ]
        return Scene(self.mesh, box, self.tree["field"].attrs["location"] == "cell", marks)


def _marks(kind: str, frame: pd.DataFrame, points: Array) -> Marks:
    first = np.unique(points, axis=0, return_index=True)[1]
    return Marks(kind, points[first], frame["name"].iloc[first].tolist() if "name" in frame else [])
