"""The meshes and tables of the groundwater examples."""

from pathlib import Path

import numpy as np
import pandas as pd

from dolfinx_besov.geometry.box import box_mesh
from dolfinx_besov.io.table_writer import write_table

_SITES = pd.DataFrame(
    {"name": [*"ABCDEF"], "x": [-20, 0, 22, -18, 3, 20], "y": [-12, -20, -10, 14, 21, 12]}
)
_PUMPED = ["A", "C", "E"]


def write_well_field(folder: Path) -> None:
    import meshio

    mesh = box_mesh([-1, -1], [1, 1], [48, 48], "triangle")
    # Fine among the wells, and coarse toward a boundary that the tests hardly reach.
    points = (50 * mesh.points + 350 * mesh.points**5).round(3)
    meshio.Mesh(np.pad(points, [(0, 0), (0, 1)]), {"triangle": mesh.cells}).write(
        folder / "aquifer.vtu"
    )
    write_table(_SITES, folder / "sites.csv")
    wells = pd.DataFrame({"experiment": [f"pump_{name}" for name in _PUMPED], "name": _PUMPED})
    write_table(wells.assign(rate=-0.005, start=0, stop=3600), folder / "wells.csv")


def logger_plan(_: object) -> pd.DataFrame:
    """Every well but the pumped one, for an hour of pumping and an hour of recovery."""
    rows = [
        (f"pump_{pumped}", time, name)
        for pumped in _PUMPED
        for time in range(20, 7201, 20)
        for name in _SITES["name"]
        if name != pumped
    ]
    return pd.DataFrame(rows, columns=["experiment", "t", "name"])


def as_loggers_record(readings: pd.DataFrame) -> pd.DataFrame:
    wide = readings.pivot_table("value", ["experiment", "t"], "name")
    return wide.round(4).reset_index().astype({"t": int})


def write_supply_well(folder: Path) -> None:
    well = pd.DataFrame({"name": ["supply"], "x": 3000, "y": 1200, "rate": -800})
    write_table(well, folder / "wells.csv")


def survey_plan(_: object) -> pd.DataFrame:
    """Heads in 25 boreholes, and the river's gain."""
    x, y = np.random.default_rng(0).uniform([100, 100], [3900, 1900], (25, 2)).round().T
    heads = pd.DataFrame({"name": [f"B{k + 1}" for k in range(25)], "x": x, "y": y, "sigma": 0.05})
    gauge = pd.DataFrame({"name": ["gauge"], "quantity": "flux", "group": "ymin", "sigma": 200})
    return pd.concat([heads, gauge], ignore_index=True)
