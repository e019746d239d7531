"""A finished run, from Python."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr
from mpi4py import MPI

from dolfinx_besov.app.building import build_forward
from dolfinx_besov.app.columns import read_points, read_wells
from dolfinx_besov.app.decisions import Decisions
from dolfinx_besov.app.experiments import build_experiments
from dolfinx_besov.app.inputs import Inputs
from dolfinx_besov.app.placing import find_sites
from dolfinx_besov.app.residual_table import with_columns
from dolfinx_besov.app.stored_inputs import stored_inputs
from dolfinx_besov.app.unit_system import with_system
from dolfinx_besov.app.unknowns import build_unknowns
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.limits import MAX_DRAWS, MAX_TABLE_ENTRIES, require_at_most
from dolfinx_besov.core.ranks import Team, one_thread_per_rank, shared_errors
from dolfinx_besov.geometry.locate import locate
from dolfinx_besov.io.atomic import replacing
from dolfinx_besov.io.stored_table import stored_frame
from dolfinx_besov.io.table_writer import write_table
from dolfinx_besov.models.forward import Forward
from dolfinx_besov.priors.unknown import COEFFICIENT
from dolfinx_besov.results.paraview import write_fields
from dolfinx_besov.results.prediction import FieldPredictor, theta_name
from dolfinx_besov.results.storage import read_tree, write_tree

if TYPE_CHECKING:
    from dolfinx.fem import Function
    from matplotlib.figure import Figure

type TableSource = Path | str | pd.DataFrame


class Result(Decisions):
    """Every rank holds all of it.

    Attributes:
        tree: What `posterior.nc` holds. ArviZ takes it as it is.
        summary: What `summary.json` holds.
    """

    def __init__(
        self, tree: xr.DataTree, inputs: Inputs, team: Team, forward: Forward | None = None
    ) -> None:
        self.tree = tree
        self.summary: dict[str, Any] = json.loads(tree.attrs["summary"])
        self._inputs = with_system(inputs, json.loads(tree.attrs.get("unit_system", "{}")))
        self._team = team
        if forward:
            self._forward = forward

    @property
    def fields(self) -> xr.Dataset:
        """The field's summaries at the cells' centres, or for P1 and P2 at the vertices."""
        return self.tree["field"].to_dataset()

    @property
    def residuals(self) -> pd.DataFrame:
        """The observations with their fitted values and residuals."""
        return stored_frame(self.tree, "residuals")

    def predict(
        self, at: TableSource, wells: TableSource | None = None, draws: int = 0
    ) -> pd.DataFrame:
        """Posterior summaries at any points. Collective.

        Args:
            at: The points, with their `experiment`, `component` and `t` where those apply.
            wells: Wells that take the place of the problem's own.
            draws: How many joint draws of the coefficient to add as columns.
        """
        inputs = self._inputs
        with one_thread_per_rank(), shared_errors(self._team.world):
            if wells is not None:
                if inputs.settings.pde.is_regression:
                    raise InputError("Direct regression has no wells.")
                inputs = replace(inputs, wells=read_wells(wells, inputs))
            table = read_points(at, inputs)
            sites = find_sites(table, inputs, list(build_experiments(inputs)))
            self._check_draws(draws, len(table))
            field = self._predictors[COEFFICIENT].at(sites.locations, draws)
            for name in list(self._predictors)[1:]:
                columns = self._predictors[name].at(sites.locations).items()
                field |= {
                    key: each for key, each in columns if not key.startswith(f"{name}_theta_")
                }
        mean, variance = np.full((2, len(table)), np.nan)
        sites = sites.as_state()
        if (rows := sites.complete).any():
            with one_thread_per_rank():
                forward = self._forward if wells is None else build_forward(inputs, self._team)
                readings = forward.readings(sites[rows])
                mean[rows], variance[rows] = self.posterior.moments(forward, readings)
        state = {"state_mean": mean, "state_sd": np.sqrt(variance)}
        summaries = {name: field.pop(name) for name in list(field) if not name.startswith("draw_")}
        return with_columns(table.frame, summaries | state | field)

    def function(self, name: str = "coefficient_median") -> Function:
        """One of `predict`'s columns for θ or an unknown, on that field's element. Collective."""
        unknown = COEFFICIENT if name.startswith("theta_") else name.rpartition("_")[0]
        if name not in self.fields or unknown not in self._predictors:
            raise InputError(f"{name!r} is not one of predict's theta_ and coefficient_ columns.")
        space = self._forward.spaces[unknown]
        columns = self._predictors[unknown].at(locate(self._inputs.mesh, space.points))
        function = space.function(columns[name])
        function.name = name
        return function

    def plot(self, name: str | None = None) -> Figure:
        """A map of one of the `fields`, or by default of the median and the interval's width."""
        from dolfinx_besov.report.figures import plot_result

        return plot_result(self.tree, name)

    def report(self, path: Path | str) -> None:
        """Write the report as one self-contained page."""
        from dolfinx_besov.report.page import render_report

        with replacing(path) as temporary:
            temporary.write_text(render_report(self.tree), encoding="utf-8")

    def write(self, folder: Path) -> None:
        """Write all the result files into an existing folder."""
        write_tree(self.tree, folder)
        (folder / "summary.json").write_text(json.dumps(self.summary, indent=2) + "\n")
        write_table(self.residuals, folder / "residuals.csv")
        if self.summary.get("forecasts"):
            write_table(self.forecasts, folder / "forecasts.csv")
        write_fields(self.tree, folder)
        if script := self._inputs.script:
            (folder / script.path.name).write_text(script.text, encoding="utf-8")
        self.report(folder / "report.html")

    @cached_property
    def _predictors(self) -> dict[str, FieldPredictor]:
        mesh, seed = self._inputs.mesh, self._inputs.settings.inference.seed
        return {
            name: FieldPredictor(
                each, mesh, self.posterior, self.fields[theta_name(name, "sd")].values, seed
            )
            for name, each in build_unknowns(self._inputs).items()
        }

    def _check_draws(self, draws: int, rows: int) -> None:
        if draws < 0:
            raise InputError("The number of draws is negative.")
        if draws and self.summary["method"] == "map":
            raise InputError('method = "map" gives one field and no draws.')
        require_at_most(MAX_DRAWS, draws, "draws", "The prediction")
        require_at_most(MAX_TABLE_ENTRIES, draws * rows, "drawn values", "The prediction")


def load(
    folder: Path | str,
    equation: Callable[..., Any] | None = None,
    comm: MPI.Intracomm = MPI.COMM_WORLD,
) -> Result:
    """The result in a folder. Collective.

    Args:
        folder: What `run` wrote.
        equation: The residual, if `pde.kind` was a Python function and states are to be predicted.
        comm: The ranks that will use the result.
    """
    with shared_errors(comm):
        tree = read_tree(Path(folder))
        inputs = stored_inputs(tree, Path(folder), equation)
    return Result(tree, inputs, Team(comm))
