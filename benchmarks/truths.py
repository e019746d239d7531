"""Random problems whose truths come from none of the package's priors."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from mpi4py import MPI

import dolfinx_besov as besov
from benchmarks.cases import box

DISC = Path(__file__).parents[1] / "meshes" / "disc.msh"
type Shape = Callable[[np.ndarray, np.ndarray], np.ndarray]


def inclusions(random: np.random.Generator) -> Shape:
    discs = random.uniform(
        [0.15, 0.15, 0.07, 0.6], [0.85, 0.85, 0.2, 1.4], (random.integers(2, 6), 4)
    )
    signs = random.choice([-1, 1], len(discs))
    return lambda x, y: sum(
        s * h * (np.hypot(x - a, y - b) < r) for s, (a, b, r, h) in zip(signs, discs, strict=True)
    )


def channels(random: np.random.Generator) -> Shape:
    rivers = random.uniform([0.1, 0.05, 4, 0], [0.9, 0.2, 10, 6], (random.integers(1, 4), 4))
    return lambda x, y: (
        1.0 * np.any([abs(y - c - a * np.sin(k * x + p)) < 0.06 for c, a, k, p in rivers], 0)
    )


def layers(random: np.random.Generator) -> Shape:
    tops, tilt = np.sort(random.uniform(0, 1, random.integers(2, 7))), random.uniform(-0.4, 0.4)
    values = random.standard_normal(tops.size + 1)
    return lambda x, y: values[np.searchsorted(tops, y + tilt * (x - 0.5))]


def smooth(random: np.random.Generator) -> Shape:
    hills = random.uniform([0, 0, 0.15, -1], [1, 1, 0.35, 1], (6, 4))
    return lambda x, y: sum(
        h * np.exp(-((x - a) ** 2 + (y - b) ** 2) / w**2) for a, b, w, h in hills
    )


def rough(random: np.random.Generator) -> Shape:
    """A sum of ridges whose wavelengths run from the domain's size to a twentieth of it."""
    count, lengths = 150, 20.0 ** -random.random(150)
    angles, phases = random.uniform(0, 2 * np.pi, (2, count))
    ridges = list(zip(lengths, np.cos(angles), np.sin(angles), phases, strict=True))
    return lambda x, y: sum(
        w**0.4 * abs(np.sin(np.pi * (a * x + b * y) / w + p)) for w, a, b, p in ridges
    )


FAMILIES = {each.__name__: each for each in (inclusions, channels, layers, smooth, rough)}
SURVEYS = ("scattered", "boundary", "unstructured")


def random_problem(
    number: int, cells: int = 32, **tables
) -> tuple[dict, besov.Problem, np.ndarray]:
    """What the problem is, the problem, and its true θ. Its data come from a finer mesh."""
    random = np.random.default_rng([2718, number])
    family, survey = list(FAMILIES)[number % 5], SURVEYS[[0, 1, 2, 0][number // 5 % 4]]
    sd, count = 0.3 * 10 ** random.random(), int(30 * (1000 / 30) ** random.random())
    pde: dict = {"kind": "darcy", "source": 10}
    mesh = {"file": DISC} if survey == "unstructured" else box(cells, 2, "quadrilateral")
    at = None
    if survey == "boundary":
        pde, at = _boundary_survey(count, random)
    problem = besov.Problem(MPI.COMM_SELF, mesh=mesh, pde=pde, **tables)
    lower, extent = problem.mesh.points.min(axis=0), np.ptp(problem.mesh.points, axis=0)
    shape, grid = FAMILIES[family](random), np.random.default_rng(0).random((2, 4000))

    def theta(points: np.ndarray) -> np.ndarray:
        values = shape(*((points - lower) / extent).T)
        return sd * (values - shape(*grid).mean()) / shape(*grid).std()

    readings = problem.simulate(theta, at, count if at is None else None, refine=1, seed=number)
    noise = readings["value"].std() * 10 ** random.uniform(-2, -1.3)
    readings["value"] += noise * random.standard_normal(len(readings))
    facts = {"family": family, "survey": survey, "sd": sd, "readings": len(readings)}
    return facts, problem.with_data(readings), problem.true_field(theta)["theta"].to_numpy()


def _boundary_survey(count: int, random: np.random.Generator) -> tuple[dict, pd.DataFrame]:
    """Wells and sensors around the edge of a square that leaks everywhere."""

    def around(shares: np.ndarray) -> pd.DataFrame:
        rays = np.array([np.cos(2 * np.pi * shares), np.sin(2 * np.pi * shares)])
        return pd.DataFrame((0.5 + 0.49 * rays / abs(rays).max(axis=0)).T, columns=["x", "y"])

    tests = int(np.sqrt(count / 2))
    wells = around(np.arange(tests) / tests).assign(
        rate=1.0, experiment=np.arange(tests).astype(str)
    )
    sensors = around((np.arange(2 * tests) + 0.5) / (2 * tests))
    pde = {"kind": "darcy", "wells": wells, "boundary": {"all": {"value": 0, "transfer": 1}}}
    return pde, sensors.merge(wells[["experiment"]], how="cross")
