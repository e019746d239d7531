"""Commented example problems, with readings simulated from a known field."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from mpi4py import MPI

from dolfinx_besov.app.examples import groundwater
from dolfinx_besov.app.problem import Problem
from dolfinx_besov.core.errors import InputError, suggest
from dolfinx_besov.core.ranks import Team
from dolfinx_besov.io.atomic import replacing
from dolfinx_besov.io.table_writer import write_table


def _scattered(count: int, times: tuple[float, ...], problem: Problem) -> pd.DataFrame:
    """Random points of the unit box. With `times`, each is read at all of them."""
    places = np.random.default_rng(0).uniform(0.01, 0.99, (count, problem.mesh.dimension))
    points = pd.DataFrame(dict(zip("xy", places.round(4).T, strict=False)))
    return points.merge(pd.DataFrame({"t": times}), how="cross") if times else points


@dataclass(frozen=True)
class _Example:
    """How the readings are simulated.

    Attributes:
        plan: The table of what is read.
        prepare: Writes the other inputs into a folder.
        arrange: From the readings to the table that is written.
    """

    theta: str
    noise: float
    plan: Callable[[Problem], pd.DataFrame]
    prepare: Callable[[Path], object] = lambda _: None
    arrange: Callable[[pd.DataFrame], pd.DataFrame] = lambda readings: readings


_INCLUSION = "where(0.25 < x < 0.625 & 0.375 < y < 0.75, 1, 0)"
_POINTS = partial(_scattered, 400, ())
_EXAMPLES = {
    "darcy": _Example(_INCLUSION, 0.002, _POINTS),
    "schroedinger": _Example(_INCLUSION, 0.001, _POINTS),
    "subdiffusion": _Example(
        "where(0.25 < x < 0.625, 1, 0)", 0.001, partial(_scattered, 60, (0.01, 0.1, 1.0))
    ),
    "direct": _Example("where(0.3 < x < 0.6, 1, 0) - where(x > 0.8, 0.5, 0)", 0.1, _POINTS),
    "custom": _Example(
        _INCLUSION,
        0.002,
        _POINTS,
        lambda folder: shutil.copyfile(Path(__file__).with_name("model.py"), folder / "model.py"),
    ),
    "pumping": _Example(
        "where(abs(y - x / 2) < 8, 1, 0)",
        0.003,
        groundwater.logger_plan,
        groundwater.write_well_field,
        groundwater.as_loggers_record,
    ),
    "regional": _Example(
        "where(abs(x - 1500 - y / 2) < 500, 1, 0)",
        1,
        groundwater.survey_plan,
        groundwater.write_supply_well,
    ),
}


def write_example(kind: str, folder: Path | str, comm: MPI.Intracomm = MPI.COMM_WORLD) -> Path:
    """Write a runnable problem into a folder, and return its problem file. Collective.

    Args:
        kind: A built-in equation, "custom" for one that `model.py` defines, "pumping" for
            pumping tests with loggers, or "regional" for a valley with uncertain recharge.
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
    # Made elsewhere first, so that a failure leaves nothing in the way of a second try.
    with TemporaryDirectory() as name:
        draft, example = Path(name), _EXAMPLES[kind]
        shutil.copyfile(Path(__file__).with_name(f"{kind}.toml"), draft / "problem.toml")
        example.prepare(draft)
        names = [*(path.name for path in draft.iterdir()), "observations.csv", "truth.csv"]
        if taken := [name for name in names if (folder / name).exists(follow_symlinks=False)]:
            raise InputError(f"{folder / taken[0]} exists. Choose another folder, or remove it.")
        problem = Problem.from_file(draft / "problem.toml", comm=MPI.COMM_SELF)
        readings = problem.simulate(
            example.theta, example.plan(problem), noise=example.noise, refine=1
        )
        write_table(example.arrange(readings), draft / "observations.csv")
        write_table(problem.true_field(example.theta), draft / "truth.csv")
        for name in names:
            with replacing(folder / name) as temporary:
                shutil.copyfile(draft / name, temporary)
