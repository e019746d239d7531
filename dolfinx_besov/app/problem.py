"""A problem, from Python. The command line is a thin layer over this."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from mpi4py import MPI

from dolfinx_besov.app.case import Case, build_case
from dolfinx_besov.app.check import check_lines
from dolfinx_besov.app.columns import axes, coordinates, read_points
from dolfinx_besov.app.custom import require_sound_objects
from dolfinx_besov.app.finished_run import Result, TableSource
from dolfinx_besov.app.forecasts import Forecasts
from dolfinx_besov.app.inputs import read_inputs
from dolfinx_besov.app.jobs.progress import choose_display
from dolfinx_besov.app.jobs.run import run_job
from dolfinx_besov.app.memory import Sizes, require_memory
from dolfinx_besov.app.parts import as_tables
from dolfinx_besov.app.settings.problem_file import read_settings, validate_settings
from dolfinx_besov.app.simulation import random_points, simulate_readings, true_field
from dolfinx_besov.core.derivatives import adjoint_error, taylor_order
from dolfinx_besov.core.ensemble import keyed_random
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.limits import MAX_CELLS, require_at_most
from dolfinx_besov.core.maps import Array
from dolfinx_besov.core.ranks import (
    Team,
    one_thread_per_rank,
    refuse_unconnected_copies,
    shared_errors,
)
from dolfinx_besov.geometry.refine import refine as refine_mesh
from dolfinx_besov.models.gather import is_from_dolfinx, mesh_from_dolfinx
from dolfinx_besov.priors.unknown import COEFFICIENT
from dolfinx_besov.results.field_values import summary_points


class Problem:
    """An inverse problem. The keywords are the problem file's tables, as dictionaries or objects.

    `mesh` may be a `Mesh`, or a DOLFINx mesh with `facet_tags` and `cell_tags`. `pde` may be a
    function `(u, v, f) -> ufl.Form`, `prior` a `Prior`, and any table of numbers a DataFrame.
    Every method is collective over `comm`.

    Raises:
        InputError: From here or from any method, on every rank, if the input cannot be used.
    """

    def __init__(self, comm: MPI.Intracomm = MPI.COMM_WORLD, **tables: Any) -> None:
        refuse_unconnected_copies()
        if is_from_dolfinx(tables.get("mesh")):
            tags = {key: tables.pop(key, None) for key in ("facet_tags", "cell_tags")}
            tables["mesh"] = mesh_from_dolfinx(tables["mesh"], **tags)
        self.settings = validate_settings(as_tables(tables))
        self.team = Team(comm, self.settings.parallel.ranks_per_solve)
        with shared_errors(comm):
            self.inputs = read_inputs(self.settings, self.team.ranks_on_node)
            points = self.inputs.mesh.points
            require_sound_objects(self.settings, points[:: 1 + len(points) // 100])
        self.mesh = self.inputs.mesh

    @classmethod
    def from_file(
        cls, path: Path | str, overrides: Sequence[str] = (), comm: MPI.Intracomm = MPI.COMM_WORLD
    ) -> Self:
        """`overrides` are as on the command line: "table.key=VALUE"."""
        with shared_errors(comm):
            settings = read_settings(path, overrides)
        return cls(comm, **dict(settings))

    def with_data(self, observations: TableSource, **keys: Any) -> Self:
        """The same problem with other readings, and any other keys of the data table."""
        data = {
            key: value
            for key, value in self.settings.data
            if key in self.settings.data.model_fields_set
        }
        data |= {"file": observations} | keys
        return type(self)(
            self.team.world, **dict(self.settings) | {"mesh": self.mesh, "data": data}
        )

    @property
    def model_files(self) -> list[Path]:
        """The files that the mesh, the wells and the equation were read from."""
        script, mesh = self.inputs.script, self.settings.mesh
        sources = [*getattr(mesh, "files", []), self.settings.pde.wells, script and script.path]
        return [source for source in sources if isinstance(source, Path)]

    @cached_property
    def case(self) -> Case:
        """The forward model joined to the data."""
        return build_case(self.inputs, self.team)

    @one_thread_per_rank()
    def check(self, plot: Path | str | None = None) -> str:
        """Validate everything without fitting, and describe the problem.

        Args:
            plot: A picture to write, of the mesh, its groups, the sensors and prior draws.
        """
        Forecasts(self.settings.forecasts, self.inputs, self.case.forward)
        lines = check_lines(self.case)
        if plot is not None:
            self.team.on_leader(lambda: self._plot(Path(plot)))
        return "\n".join(lines)

    @one_thread_per_rank()
    def check_derivatives(self) -> dict[str, float]:
        """The whole chain's `adjoint_error` and `taylor_order`, at a small draw from the prior."""
        target = self.case.inversion.target(self.case.plan.prior)
        law = target.law(target.prior.first_guess)
        x = 0.3 * law.sample(keyed_random(target.seed, "derivatives")) + 0.7 * law.centre
        return {
            "adjoint_error": adjoint_error(target.residual, x),
            "taylor_order": taylor_order(target.residual, x),
        }

    @one_thread_per_rank()
    def simulate(
        self,
        theta: Any,
        at: TableSource | None = None,
        points: int | None = None,
        noise: float = 0.0,
        refine: int = 0,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """Synthetic readings: the points' columns and `value`.

        Args:
            theta: An expression, a function of points (n, dimension), "prior" for a draw from
                the prior, or a table of coordinates and `theta`, read at the nearest point.
            at: The points. Otherwise there are `points` uniform random ones.
            noise: The noise's sd, or a factor on the points' `sigma`.
            refine: How many times to halve the mesh's cells first.
            seed: By default `inference.seed`.
        """
        inputs, seed = self.inputs, self.settings.inference.seed if seed is None else seed
        with shared_errors(self.team.world):
            if (at is None) == (points is None):
                raise InputError("Give either a table of points or a number of them.")
            if not (0 <= noise < np.inf and 0 <= refine <= 30 and seed >= 0):
                raise InputError(
                    "The noise and the seed should be 0 or more, and refine from 0 to 30."
                )
            growth = 2 ** (refine * self.mesh.dimension)
            sizes = Sizes(
                self.mesh.dimension, growth * len(self.mesh.points), growth * len(self.mesh.cells)
            )
            require_at_most(MAX_CELLS, sizes.cells, "cells", "The refined mesh")
            require_memory(self.settings, sizes, self.team.ranks_on_node)
            source = at if points is None else random_points(inputs, points, seed)
            table = read_points(source, inputs, ["sigma", "value"])
            field = true_field(theta, inputs, len(table), seed)
        for _ in range(refine):
            inputs = replace(inputs, mesh=refine_mesh(inputs.mesh))
        return simulate_readings(inputs, self.team, field, table, noise, seed)

    def true_field(self, theta: Any, readings: int = 1000, seed: int | None = None) -> pd.DataFrame:
        """The θ that `simulate` uses for so many readings, at the places of `Result.fields`."""
        points = summary_points(self.settings.field.element, self.mesh)
        field = true_field(
            theta, self.inputs, readings, self.settings.inference.seed if seed is None else seed
        )
        return pd.DataFrame(points, columns=axes(self.mesh)).assign(theta=field(points))

    @one_thread_per_rank()
    def run(
        self,
        output: Path | str | None = None,
        overwrite: bool = False,
        max_time: float = np.inf,
        progress: bool = True,
    ) -> Result:
        """Fit. With an `output` folder, checkpoint there, resume from there and write the results.

        Args:
            overwrite: Whether a folder that belongs to other inputs may be taken over.
            max_time: Seconds after which to finish the step, save and raise `StoppedEarly`.
            progress: Whether to show progress on standard error.
        """
        if max_time != np.inf and (output is None or np.isnan(max_time)):
            raise InputError("max_time should be a number of seconds, and needs an output folder.")
        deadline = time.monotonic() + max_time
        display = choose_display(progress and self.team.leads)
        folder = None if output is None else Path(output)
        return run_job(self.case, folder, overwrite, deadline, display)

    def _plot(self, path: Path) -> None:
        from dolfinx_besov.report.preview import write_preview

        wells, unknown = self.inputs.wells, self.case.forward.unknowns[COEFFICIENT]
        observations = self.case.observations.table
        draws: Array = np.array(
            [self.true_field("prior", len(observations), seed)["theta"] for seed in range(3)]
        )
        if not self.settings.pde.is_regression:
            draws = unknown.link(draws, unknown.background(self.case.points[COEFFICIENT]))
        sensors = coordinates(observations, self.mesh)
        write_preview(
            self.mesh, sensors, coordinates(wells, self.mesh) if wells else sensors[:0], draws, path
        )
