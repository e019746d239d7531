"""Four pumping tests by this package and by MODFLOW 6, at equal error against Theis's solution.

    python -m benchmarks.theis CASE [--mf6 PROGRAM]

CASE is a folder with Lauswiesen's wells.csv, sites.csv and series.csv. Each program tries several
resolutions, and its fastest one within 0.5% of the largest drawdown counts. Both use one grid for
all four tests, on one core. MODFLOW's time leaves out writing its input and reading its output.
Ours is one evaluation, as in a fit, and then the same with the table parsed and the model built.
"""

import argparse
import subprocess
import time
from collections.abc import Callable
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from mpi4py import MPI
from scipy.spatial import Delaunay, KDTree
from scipy.special import exp1

from dolfinx_besov.app.building import build_forward
from dolfinx_besov.app.columns import read_points
from dolfinx_besov.app.inputs import read_inputs
from dolfinx_besov.app.placing import find_sites
from dolfinx_besov.app.settings.problem_file import validate_settings
from dolfinx_besov.core.maps import Array, Map
from dolfinx_besov.core.ranks import Team, one_thread_per_rank
from dolfinx_besov.geometry.mesh import Mesh

TRANSMISSIVITY, STORAGE, RADIUS = 0.0246, 0.041, 300.0
TARGET = 0.005


def graded_mesh(wells: Array, finest: float, growth: float, radius: float) -> Mesh:
    """Rings of nodes around each well, `finest + growth · distance` apart."""
    radii = [0.0]
    while radii[-1] < radius:
        radii.append(radii[-1] + 0.87 * (finest + growth * radii[-1]))
    rings = [np.zeros(1, dtype=complex)]
    for number, distance in enumerate(radii[1:]):
        count = int(2 * np.pi * distance / (finest + growth * distance)) + 1
        rings.append(distance * np.exp(2j * np.pi * (np.arange(count) + number / 2) / count))
    offsets = np.concatenate(rings).view(float).reshape(-1, 2)
    points = np.empty((0, 2))
    for number, well in enumerate(wells):
        distances, nearest = KDTree(wells).query(own := well + offsets)
        is_clear = KDTree(points).query(own)[0] > 0.5 * (finest + growth * distances)
        points = np.vstack([points, own[(nearest == number) & is_clear]])
    return Mesh(points, Delaunay(points).simplices.astype(np.int64), "triangle")


def theis(wells: pd.DataFrame, rows: pd.DataFrame) -> Array:
    pumped = wells.set_index("experiment").loc[rows.experiment].reset_index()
    squares = (rows.x - pumped.x) ** 2 + (rows.y - pumped.y) ** 2
    shape = exp1(squares * STORAGE / (4 * TRANSMISSIVITY * rows.t))
    return (pumped.rate / (4 * np.pi * TRANSMISSIVITY) * shape).to_numpy()


def forward_map(mesh: Mesh, pde: dict, rows: pd.DataFrame, **tables: dict) -> tuple[Map, Array]:
    """The map from θ to the rows' readings, and θ = 0."""
    pde = {"kind": "darcy", "storage": STORAGE} | pde
    tables |= {"mesh": mesh, "pde": pde, "field": {"background": TRANSMISSIVITY}}  # type: ignore
    inputs = read_inputs(validate_settings(tables))
    forward = build_forward(inputs, Team(MPI.COMM_SELF))
    sites = find_sites(read_points(rows, inputs), inputs, list(forward.experiments))
    return forward.readings(sites), np.zeros(forward.size)


def fastest(work: Callable[[], object], repeats: int = 3) -> float:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def ours(
    wells: pd.DataFrame, rows: pd.DataFrame, finest: float, growth: float, degree: int
) -> dict:
    places = pd.concat([wells, rows])[["x", "y"]].drop_duplicates().to_numpy()
    mesh, pde = graded_mesh(places, finest, growth, RADIUS), {"wells": wells, "degree": degree}
    readings, theta = forward_map(mesh, pde, rows)
    return {
        "size": f"{len(mesh.cells)} P{degree} cells",
        "values": readings(theta),
        "seconds": fastest(lambda: readings(theta)),
        "with set-up": fastest(lambda: forward_map(mesh, pde, rows)[0](theta)),
    }


def graded_edges(places: Array, finest: float, growth: float) -> Array:
    edges = [places.mean() - RADIUS]
    while edges[-1] < places.mean() + RADIUS:
        edges.append(edges[-1] + (finest + growth * np.abs(edges[-1] - places).min()))
    return np.array(edges)


def modflow(
    program: str, wells: pd.DataFrame, rows: pd.DataFrame, finest: float, growth: float, steps: int
) -> dict:
    places = pd.concat([wells, rows])[["x", "y"]].drop_duplicates()
    across, down = (graded_edges(each.to_numpy(), finest, growth) for each in (places.x, -places.y))

    def cells(x: float, y: float) -> list[tuple[str, float]]:
        """The four cells around a point, with their bilinear weights."""
        sides = []
        for edges, place in (down, -y), (across, x):
            first, share = divmod(
                np.interp(place, (edges[1:] + edges[:-1]) / 2, range(1, len(edges))), 1
            )
            sides.append([(int(first), 1 - share), (int(first) + 1, share)])
        return [(f"1 {i} {j}", a * b) for (i, a), (j, b) in product(*sides)]

    values, seconds = np.empty(len(rows)), 0.0
    for well in wells.itertuples():
        series = rows[rows.experiment == well.experiment].groupby(["x", "y"])
        read = [cell for place, _ in series for cell, _ in cells(*place)]
        pumped = [f"{cell} {weight * well.rate}" for cell, weight in cells(well.x, well.y)]
        with TemporaryDirectory() as folder:
            write_model(Path(folder), across, down, pumped, read, rows.t.max(), steps)
            seconds += fastest(
                lambda: subprocess.run([program], cwd=folder, check=True, capture_output=True)
            )
            heads = pd.read_csv(Path(folder, "heads.csv")).to_numpy()
        for number, (place, own) in enumerate(series):
            head = heads[:, 1 + 4 * number :][:, :4] @ [weight for _, weight in cells(*place)]
            values[own.index] = np.interp(np.log(own.t), np.log(heads[:, 0]), head, left=0)
    size = f"{(len(across) - 1) * (len(down) - 1)} cells, {steps} steps"
    return {"size": size, "values": values, "seconds": seconds, "with set-up": seconds}


def write_model(
    folder: Path,
    across: Array,
    down: Array,
    pumped: list[str],
    read: list[str],
    end: float,
    steps: int,
) -> None:
    """One confined layer of thickness 1. Its steps grow 500-fold in all."""
    packages = ("dis", "npf", "sto", "ic", "wel", "obs")
    widths = [" ".join(map(str, np.diff(edges))) for edges in (across, down)]
    files = {
        "mfsim.nam": {
            "timing": ["TDIS6 tdis"],
            "models": ["GWF6 model m"],
            "exchanges": [],
            "solutiongroup 1": ["IMS6 ims m"],
        },
        "tdis": {"dimensions": ["NPER 1"], "perioddata": [f"{end} {steps} {500 ** (1 / steps)}"]},
        "ims": {
            "nonlinear": ["OUTER_DVCLOSE 1", "OUTER_MAXIMUM 5"],
            "linear": [
                "INNER_MAXIMUM 500",
                "INNER_DVCLOSE 1e-5",
                "INNER_RCLOSE 1e-5",
                "LINEAR_ACCELERATION CG",
                "RELAXATION_FACTOR 0.97",
            ],
        },
        "model": {"packages": [f"{name}6 {name}" for name in packages]},
        "dis": {
            "options": ["NOGRB"],
            "dimensions": ["NLAY 1", f"NROW {len(down) - 1}", f"NCOL {len(across) - 1}"],
            "griddata": [
                f"DELR\nINTERNAL\n{widths[0]}\nDELC\nINTERNAL\n{widths[1]}",
                "TOP\nCONSTANT 1\nBOTM\nCONSTANT 0",
            ],
        },
        "npf": {"griddata": [f"ICELLTYPE\nCONSTANT 0\nK\nCONSTANT {TRANSMISSIVITY}"]},
        "sto": {
            "griddata": [f"ICONVERT\nCONSTANT 0\nSS\nCONSTANT {STORAGE}"],
            "period 1": ["TRANSIENT"],
        },
        "ic": {"griddata": ["STRT\nCONSTANT 0"]},
        "wel": {"dimensions": ["MAXBOUND 4"], "period 1": pumped},
        "obs": {"continuous FILEOUT heads.csv": [f"h{k} HEAD {c}" for k, c in enumerate(read)]},
    }
    for name, blocks in files.items():
        lines = [[f"BEGIN {key}", *body, f"END {key.split()[0]}\n"] for key, body in blocks.items()]
        (folder / name).write_text("\n".join(map("\n".join, lines)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("--mf6", default="mf6")
    given = parser.parse_args()
    wells, sites, series = (
        pd.read_csv(given.case / f"{n}.csv") for n in ("wells", "sites", "series")
    )
    rows = series.melt(["experiment", "t"], var_name="name").dropna().merge(sites)
    rows, exact = rows.drop(columns="value"), theis(wells, rows)
    resolutions = list(product([1.0, 2.0, 3.0], [0.15, 0.25, 0.4]))
    runs = {
        "dolfinx_besov": (ours(wells, rows, *r, degree) for r in resolutions for degree in (1, 2)),
        "MODFLOW 6": (
            modflow(given.mf6, wells, rows, f / 2, g, n)
            for f, g in product([2.0, 3.0, 4.0], [0.2, 0.25, 0.3])
            for n in (45, 60, 80)
        ),
    }
    best = {}
    for name, own in runs.items():
        table = pd.DataFrame(own)
        table["error"] = [
            np.abs(v - exact).max() / np.abs(exact).max() for v in table.pop("values")
        ]
        print(f"{name}, {len(rows):,} readings:\n{table.to_string(index=False)}\n")
        best[name] = table[table.error <= TARGET].sort_values("seconds").iloc[0]
    summary = pd.DataFrame(best).T
    print(f"The fastest within {TARGET:.1%}:\n{summary.to_string()}")
    for column in "seconds", "with set-up":
        ratio = summary[column].iloc[1] / summary[column].iloc[0]
        print(f"MODFLOW 6 over ours, {column}: {ratio:.1f}")


if __name__ == "__main__":
    with one_thread_per_rank():
        main()
