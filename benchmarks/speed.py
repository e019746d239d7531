"""Times of every feature, through the command line and through Python.

OMP_NUM_THREADS=1 python -m benchmarks.speed [headline | features | scaling | ranks | commands]
OMP_NUM_THREADS=1 python -m benchmarks.speed features [ROW ...]
"""

import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import dolfinx_besov as besov
from benchmarks import commands, gradient
from benchmarks.cases import FIELDS, FIXED_PRIOR, box, say

MESHES = Path(__file__).parents[1] / "meshes"
BALL = "1.0 * ((x - 0.4)**2 + (y - 0.6)**2 + (z - 0.5)**2 < 0.06)"
REACTION = """from ufl import dx, grad, inner
def build(u, v, f):
    return (inner(grad(u), grad(v)) + f * u**3 * v) * dx
"""


@dataclass(frozen=True)
class Case:
    """The standard problem, but for `tables`."""

    tables: dict = field(default_factory=dict)
    cells: int = 64
    dimension: int = 2
    points: int | pd.DataFrame = 1000
    noise: float = 0.002
    theta: str = FIELDS["inclusions"]

    @contextmanager
    def written(self) -> Iterator[Path]:
        """A problem file with simulated readings."""
        tables = {
            "pde": {"kind": "darcy", "source": 10},
            "field": {"background_spread": 0},
            "prior": FIXED_PRIOR,
            "data": {"file": "readings.csv", "noise": self.noise},
        }
        tables |= {name: tables.get(name, {}) | keys for name, keys in self.tables.items()}
        tables.setdefault("mesh", box(self.cells, self.dimension))
        with TemporaryDirectory() as name:
            (Path(name) / "model.py").write_text(REACTION)
            path = commands.write_problem(Path(name), tables)
            problem = besov.Problem.from_file(path, ["parallel.ranks_per_solve=1"])
            places = {"points" if isinstance(self.points, int) else "at": self.points}
            readings = problem.simulate(self.theta, noise=self.noise, **places)
            readings.to_csv(Path(name) / "readings.csv", index=False)
            yield path

    def run(self, ranks: int = 1) -> dict:
        with self.written() as path:
            return commands.run(path, ranks)


def pumping(count: int, dimension: int = 2) -> dict:
    places = np.random.default_rng(0).uniform(0.15, 0.85, (dimension, count))
    wells = pd.DataFrame(places.T, columns=list("xyz"[:dimension]))
    wells = wells.assign(rate=1.0, experiment=[f"test {i}" for i in range(count)])
    return {"pde": {"source": 0, "wells": wells}}


def electrodes() -> Case:
    """Sixteen on a disc, driven in adjacent pairs and read in the others."""
    names = [f"e{number}" for number in range(16)]
    pairs = list(zip(names, np.roll(names, -1), strict=True))
    wells = [(a, end, rate) for a, b in pairs for end, rate in ((a, 1), (b, -1))]
    read = [(a, *other) for a, b in pairs for other in pairs if not {a, b} & {*other}]
    pde = {"source": 0, "boundary": {"e*": {"floating": True, "transfer": 100}}}
    pde["wells"] = pd.DataFrame(wells, columns=["experiment", "group", "rate"])
    return Case(
        DEFAULTS | {"mesh": {"file": str(MESHES / "electrodes.msh")}, "pde": pde},
        points=pd.DataFrame(read, columns=["experiment", "group", "reference"]),
        noise=2e-4,
        theta="1.0 * ((x - 0.4)**2 + y**2 < 0.06)",
    )


def series(times: int = 20) -> pd.DataFrame:
    """Fifty sensors, each read at so many times."""
    sensors = pd.DataFrame(np.random.default_rng(0).random((50, 2)), columns=["x", "y"])
    return sensors.merge(pd.DataFrame({"t": np.geomspace(0.005, 0.3, times)}), how="cross")


# A key that is `None` is left out of the problem file.
DEFAULTS = {
    "field": {"background_spread": None},
    "prior": dict.fromkeys(FIXED_PRIOR),
    "data": {"noise": None},
}
POTENTIAL = {"field": {"background": 30}}
LINE = Case({"prior": {"alpha": 1.5, "max_level": 6}}, 400, 1, theta="0.8 * (abs(x - 0.4) < 0.15)")
CUBE = Case({"prior": {"alpha": 3.5, "wavelet": "db2", "max_level": 2}}, 16, 3, 500, theta=BALL)
FEATURES = {
    "Darcy": Case(),
    "Darcy, 1-D": LINE,
    "Darcy, 3-D": CUBE,
    "Darcy, 10 experiments": Case(pumping(10), points=200),
    "Schrödinger": Case(POTENTIAL | {"pde": {"kind": "schroedinger", "source": 100}}),
    "Subdiffusion": Case(
        POTENTIAL | {"pde": {"kind": "subdiffusion", "source": 30, "order": 0.5, "time": 1}}
    ),
    "Direct": Case({"pde": {"kind": "direct", "source": 0}}, noise=0.1),
    "Nonlinear, user's": Case(POTENTIAL | {"pde": {"kind": "model.py:build", "source": 30}}),
    "p = 1.5": Case({"prior": {"p": 1.5, "alpha": 1.8}}),
    "p = 3": Case({"prior": {"p": 3, "alpha": 1.2}}),
    "meanfield, q = 1": Case({"inference": {"method": "meanfield"}}),
    "meanfield, free": Case({"inference": {"method": "meanfield", "q": "free"}}),
    "map": Case({"inference": {"method": "map"}}),
    "mcmc, ESS 50": Case(
        {"inference": {"method": "mcmc", "effective_draws": 50}, "prior": {"max_level": 3}},
        32,
        points=100,
    ),
    "Learned noise and scale": Case({"prior": {"scale": "learn"}, "data": {"noise": "learn"}}),
    **{
        kind: Case(DEFAULTS | {"prior": DEFAULTS["prior"] | {"kind": kind}})
        for kind in ("besov", "matern", "edges", "auto")
    },
    "Unknown source": Case({"pde": {"source": "rain"}, "unknowns": {"rain": {"background": 10}}}),
    "Unknown source field": Case(
        {"pde": {"source": "rain"}, "unknowns": {"rain": {"background": 10, "varies": True}}}
    ),
    "Transient": Case({"pde": {"storage": 1}}, points=series()),
    "Electrodes, every default": electrodes(),
}


def headline() -> None:
    say(
        "Mesh",
        "Prior",
        "Unit (ms)",
        "Fit (units)",
        "Outside the fit (s)",
        "Gradient (units)",
        "Column (units)",
    )
    for cells, level in (64, 4), (128, 5):
        for name, tables in ("Every default", DEFAULTS), ("Given", {"prior": {"max_level": level}}):
            with Case(tables, cells).written() as path:
                found, unit = commands.run(path), gradient.unit_seconds(cells)
                value, column = chain_seconds(besov.Problem.from_file(path))
            fit, outside = found["fit_cpu_seconds"], found["seconds"] - found["fit_wall_seconds"]
            row = 1e3 * unit, round(fit / unit), outside, value / unit, column / unit
            say(f"{cells}²", name, *row)


def chain_seconds(problem: besov.Problem) -> tuple[float, float]:
    """A misfit with its gradient, and one column of a block product, the prior's map included."""
    target = problem.case.inversion.target(problem.case.plan.prior)
    x, block = (
        target.law(target.prior.first_guess).sample(np.random.default_rng(0)),
        np.ones((1000, 32)),
    )
    point = target.residual.linearize(x)
    return (
        gradient.cpu_seconds(lambda: target.residual.linearize(x).vjp(block[:, :1])),
        gradient.cpu_seconds(lambda: point.vjp(block)) / 32,
    )


def features(*names: str) -> None:
    """Fit seconds through Python at three sizes; at the usual one, also through the command."""
    say("Feature", "Small", "Usual", "Tenfold", "Command", "GB", "Factorisations", "Solves")
    for name in names or FEATURES:
        case, seconds = FEATURES[name], []
        for factor in 0.1, 1, 10:
            if factor != 1 and "mesh" in case.tables:
                seconds.append("")
                continue
            with replace(
                case, cells=round(case.cells * factor ** (1 / case.dimension))
            ).written() as path:
                start = time.perf_counter()
                besov.Problem.from_file(path).run(progress=False)
                seconds.append(time.perf_counter() - start)
                if factor == 1:
                    found = commands.run(path)
        say(
            name,
            *seconds,
            *(found[key] for key in ("seconds", "memory", "factorizations", "solves")),
        )


def scaling() -> None:
    """With every default, but for the last two rows, which have a given prior."""
    multigrid = CUBE.tables | {"solver": {"petsc_options": {"pc_type": "hypre"}}}
    cube = replace(CUBE, tables=multigrid, points=100)
    solid, flowing = replace(CUBE, tables=DEFAULTS, points=100), DEFAULTS | {"pde": {"storage": 1}}
    pairs = {
        "Cells, 2-D": (Case(DEFAULTS), Case(DEFAULTS, 204)),
        "Cells, 3-D": (replace(solid, cells=12), replace(solid, cells=26)),
        "Readings, 2-D": (Case(DEFAULTS), Case(DEFAULTS, points=10000)),
        "Readings, 3-D": (replace(solid, cells=12), replace(solid, cells=12, points=1000)),
        "Experiments, 2-D": tuple(Case(DEFAULTS | pumping(n), points=20 * n) for n in (2, 20)),
        "Experiments, 3-D": tuple(
            replace(solid, tables=DEFAULTS | pumping(n, 3), cells=12, points=20 * n)
            for n in (2, 20)
        ),
        "Times": tuple(Case(flowing, 32, points=series(n)) for n in (20, 200)),
        "Cells, multigrid from 12³": (replace(cube, cells=12), replace(cube, cells=27)),
        "Coefficients": (
            Case({"prior": {"max_level": 3}}, 128),
            Case({"prior": {"max_level": 6}}, 128),
        ),
    }
    say("Ten times the", "Seconds", "then", "Ratio", "Memory ratio", "Factorisations", "then")
    for name, pair in pairs.items():
        small, large = (case.run() for case in pair)
        seconds = small["fit_cpu_seconds"], large["fit_cpu_seconds"]
        counts = small["factorizations"], large["factorizations"]
        say(name, *seconds, seconds[1] / seconds[0], large["memory"] / small["memory"], *counts)


def ranks() -> None:
    """Medians of three. Two one-rank jobs at once show the most that the machine allows."""
    say("Prior", "1 rank (s)", "2 ranks (s)", "Speed-up", "The most", "GB per rank")
    for name, tables in ("Every default", DEFAULTS), ("Given", {"prior": {"max_level": 5}}):
        case, rounds = Case(tables, 192), []
        with case.written() as path, case.written() as twin, ThreadPoolExecutor() as pool:
            for _ in range(3):
                one, two = commands.run(path), commands.run(path, ranks=2)
                pair = max(
                    found["fit_wall_seconds"] for found in pool.map(commands.run, [path, twin])
                )
                rounds.append([one["fit_wall_seconds"], two["fit_wall_seconds"], pair])
        alone, split, paired = np.median(rounds, axis=0)
        say(name, alone, split, alone / split, 2 * alone / paired, two["memory"])


def other_commands() -> None:
    say("Problem", "--help", "check", "simulate", "run", "predict", "report")
    graded = {"mesh": {"file": str(MESHES / "aquifer.msh")}, "pde": {"source": 1e-5}}
    cases = {
        "20²": Case(cells=20, points=100),
        "64²": Case(),
        "204²": Case(cells=204, points=10000),
    }
    for name, case in (cases | {"Graded mesh": Case(graded, theta="0.5 * sin(x / 100)")}).items():
        with case.written() as path:
            out, readings = path.parent / "out", path.parent / "readings.csv"
            times = [
                commands.measure("--help"),
                commands.measure("check", path),
                commands.simulate(path, case.theta, case.points, case.noise),
                commands.measure("run", path, "--output", out),
                commands.measure(
                    "predict", out, "--at", readings, "--output", out / "predicted.csv"
                ),
                commands.measure("report", out),
            ]
        say(name, *(seconds for seconds, _ in times))


PARTS = {
    "headline": headline,
    "features": features,
    "scaling": scaling,
    "ranks": ranks,
    "commands": other_commands,
}

if __name__ == "__main__":
    rows = [word for word in sys.argv[1:] if word not in PARTS]
    for part in [word for word in sys.argv[1:] if word in PARTS] or PARTS:
        PARTS[part](*rows)
        print()
