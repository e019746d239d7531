"""Running a rate study, with the data sets spread over the ranks."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dolfinx_besov.app.building import build_forward
from dolfinx_besov.app.inputs import Inputs
from dolfinx_besov.app.jobs.progress import choose_display
from dolfinx_besov.app.memory import Sizes, require_memory
from dolfinx_besov.app.priors import Priors
from dolfinx_besov.app.problem import Problem
from dolfinx_besov.app.simulation import true_field
from dolfinx_besov.app.theorems import theorem_lines
from dolfinx_besov.core.driver import Batch, Driver
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.limits import MAX_DRAWS, MAX_TABLE_ROWS, require_at_most
from dolfinx_besov.core.ranks import Team, one_thread_per_rank, shared_errors
from dolfinx_besov.io.atomic import replacing
from dolfinx_besov.priors import theory
from dolfinx_besov.priors.besov import Besov
from dolfinx_besov.studies.outcome import RateStudy
from dolfinx_besov.studies.trial import run_trial, simulated_case
from dolfinx_besov.studies.truth import Truth

_LEAST_SIZE = 10


@one_thread_per_rank()
def study_rates(
    problem: Problem,
    theta: Any,
    sizes: Sequence[float] = (1e3, 1e4, 1e5, 1e6),
    repeats: int = 10,
    noise: float = 1.0,
    output: Path | str | None = None,
    progress: bool = True,
) -> RateStudy:
    """Fit simulated data sets of growing size, and measure how fast the error falls. Collective.

    Each fit is the mean-field one, in one basis and with the noise known, whatever the problem's
    `method`, `shifts` and `noise`. The problem needs no data.

    Args:
        theta: The truth, in any form that `Problem.simulate` takes.
        sizes: The numbers N of readings, at uniform random points.
        repeats: The number of data sets of each size.
        noise: The noise's standard deviation.
        output: A folder for the tables and the plot.
        progress: Whether to show progress on standard error.

    Raises:
        InputError: On every rank, if the input cannot be used.
    """
    inputs, team = _with_mean_field(problem.inputs, noise), problem.team
    seed = inputs.settings.inference.seed
    with shared_errors(team.world):
        counts = _checked_sizes(sizes)
        _check_design(inputs, repeats, noise)
        priors = Priors(inputs, counts[-1])
        largest = Sizes.of_mesh(inputs.mesh, counts[-1], priors.size_bound)
        require_memory(inputs.settings, largest, team.ranks_on_node)
        field = true_field(theta, inputs, counts[0], seed)
    if output is not None:
        team.on_leader(partial(_require_writable, Path(output)))

    # Each group fits its own data sets alone.
    truth = Truth(inputs, build_forward(inputs, Team(team.group, team.group.size)), field)
    jobs = [(size, repeat) for size in counts for repeat in range(repeats)]
    batch = Batch(lambda job: run_trial(truth, noise, *job), jobs, team.ensemble)
    with choose_display(progress and team.leads) as display:
        trials = Driver(after_step=display.step).run(f"{len(jobs)} data sets", batch).items

    theorem = inputs.settings.pde.equation.theorem
    besov = priors.besov if priors.names == [Besov.name] else None
    alpha = besov.alpha if besov else None
    rates = None
    if theorem and alpha is not None:
        rates = theory.Rates(theorem, inputs.settings.prior.p, alpha, inputs.mesh.dimension)
    wavelet = besov.basis.wavelet if besov and len(besov.wavelets) < 2 else None
    coverage = theorem_lines(simulated_case(truth, noise, counts[0], 0), alpha, wavelet)
    study = RateStudy(pd.DataFrame(list(trials)), rates, coverage)
    if output is not None:
        team.on_leader(partial(study.write, output))
    return study


def _with_mean_field(inputs: Inputs, noise: float) -> Inputs:
    settings = inputs.settings
    changes = {
        "data": settings.data.model_copy(
            update={"noise": noise, "offsets": "none", "outliers": False}
        ),
        "inference": settings.inference.model_copy(update={"method": "meanfield"}),
        "prior": settings.prior.model_copy(update={"shifts": 1}),
    }
    return replace(inputs, settings=settings.model_copy(update=changes))


def _checked_sizes(sizes: Sequence[float]) -> list[int]:
    given = np.ravel(np.array(sizes, dtype=object))
    for size in given:
        if not (_is_whole(size) and size >= _LEAST_SIZE):
            raise InputError(f"A size should be a whole number from {_LEAST_SIZE} up, not {size}.")
    counts = sorted(set(map(int, given)))
    if len(counts) < 2:
        raise InputError("A slope needs at least two different sizes.")
    require_at_most(MAX_TABLE_ROWS, counts[-1], "readings", "The largest data set")
    return counts


def _check_design(inputs: Inputs, repeats: int, noise: float) -> None:
    if inputs.settings.unknowns:
        raise InputError("A rate study is of the coefficient alone. Remove [unknowns].")
    if not (isinstance(repeats, int | np.integer) and 2 <= repeats <= MAX_DRAWS):
        raise InputError(f"repeats should be a whole number from 2 to {MAX_DRAWS}, not {repeats}.")
    if not (isinstance(noise, int | float) and 1e-100 < noise < 1e100):
        raise InputError(f"The noise should be a positive number, not {noise}.")
    if inputs.settings.pde.is_transient and inputs.settings.pde.time is None:
        raise InputError("A rate study of subdiffusion needs pde.time, at which to read the state.")


def _is_whole(number: Any) -> bool:
    return isinstance(number, Real) and float(number).is_integer()


def _require_writable(folder: Path) -> None:
    """Found out before the fits rather than after them."""
    with replacing(folder / ".probe"):
        pass
    (folder / ".probe").unlink()
