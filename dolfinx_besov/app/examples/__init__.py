"""Commented example problems, with readings simulated from a known field."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from mpi4py import MPI

from dolfinx_besov.app.problem import Problem
from dolfinx_besov.core.errors import InputError, suggest
from dolfinx_besov.core.ranks import Team
from dolfinx_besov.io.atomic import replacing
from dolfinx_besov.io.table_writer import write_table


@dataclass(frozen=True)
class _Example:
    """How the readings are simulated. With `times`, each point is read at all of them."""

    theta: str
    points: int
    noise: float
    times: tuple[float, ...] = ()


_INCLUSION = "where(0.25 < x < 0.625 & 0.375 < y < 0.75, 1, 0)"
_EXAMPLES = {
    "darcy": _Example(_INCLUSION, 400, 0.002),
    "schroedinger": _Example(_INCLUSION, 400, 0.001),
    "subdiffusion": _Example("where(0.25 < x < 0.625, 1, 0)", 60, 0.001, (0.01, 0.1, 1.0)),
    "direct": _Example("where(0.3 < x < 0.6, 1, 0) - where(x > 0.8, 0.5, 0)", 400, 0.1),
    "custom": _Example(_INCLUSION, 400, 0.002),
}


def write_example(kind: str, folder: Path | str, comm: MPI.Intracomm = MPI.COMM_WORLD) -> Path:
    """Write a runnable problem into a folder, and return its problem file. Collective.

    Args:
        kind: A built-in equation, or "custom" for one that `model.py` defines.
        folder: It is made if it is missing.
        comm: The ranks that call this. One of them writes.

    Raises:
        InputError: If the kind is unknown, or the folder has a file of one of the names.
    """
    kind = "custom" if kind in ("model", "model.py:build") else kind
    if kind not in _EXAMPLES:
        raise InputError(f"There is no example of kind {kind!r}. {suggest(kind, _EXAMPLES)}")
    Team(comm).on_leader(lambda: _write(kind, Path(folder)))
    return Path(folder) / "problem.toml"


def _write(kind: str, folder: Path) -> None:
    copies = {"problem.toml": f"{kind}.toml"}
    if kind == "custom":
        copies["model.py"] = "model.py"
    names = [*copies, "observations.csv", "truth.csv"]
    if taken := [name for name in names if (folder / name).exists(follow_symlinks=False)]:
        raise InputError(f"{folder / taken[0]} exists. Choose another folder, or remove it.")

    # Made elsewhere first, so that a failure leaves nothing in the way of a second try.
    with TemporaryDirectory() as name:
        draft = Path(name)
        for copy, source in copies.items():
            shutil.copyfile(Path(__file__).with_name(source), draft / copy)
        _simulate(_EXAMPLES[kind], draft)
        for name in names:
            with replacing(folder / name) as temporary:
                shutil.copyfile(draft / name, temporary)


def _simulate(example: _Example, folder: Path) -> None:
    problem = Problem.from_file(folder / "problem.toml", comm=MPI.COMM_SELF)
    places = np.random.default_rng(0).uniform(0.01, 0.99, (example.points, problem.mesh.dimension))
    points = pd.DataFrame(dict(zip("xy", places.round(4).T, strict=False)))
    if example.times:
        points = points.merge(pd.DataFrame({"t": example.times}), how="cross")
    readings = problem.simulate(example.theta, points, noise=example.noise, refine=1)
    write_table(readings, folder / "observations.csv")
    write_table(problem.true_field(example.theta), folder / "truth.csv")
