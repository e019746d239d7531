"""What a finished run offers for a decision: forecasts, the next readings, and files for GIS."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from dolfinx_besov.app.building import build_forward
from dolfinx_besov.app.contributions import sensors_variances, unknowns_shares
from dolfinx_besov.app.forecasts import Forecasts
from dolfinx_besov.app.inputs import Inputs, with_tables
from dolfinx_besov.app.settings.problem_file import validate_settings
from dolfinx_besov.app.stand_in import StandIn, stored_stand_in
from dolfinx_besov.app.stored_forecasts import (
    forecast_draws,
    is_function,
    require_forecast,
    stored_definition,
)
from dolfinx_besov.app.suggestions import suggest_readings
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Array
from dolfinx_besov.core.ranks import Team, one_thread_per_rank, shared_errors
from dolfinx_besov.models.forward import Forward
from dolfinx_besov.results.export import export_fields
from dolfinx_besov.results.posterior import Posterior, stored_posterior


class Decisions:
    """A part of `Result`. Where a method takes a `forecast`, it is the name of one in the run's
    settings, the keys of a new one, or a function of a `Draw`. Every method is collective."""

    tree: xr.DataTree
    _inputs: Inputs
    _team: Team

    @cached_property
    def posterior(self) -> Posterior:
        """The joint draws of every unknown."""
        return stored_posterior(self.tree, self._inputs.mesh)

    @cached_property
    def _forward(self) -> Forward:
        return build_forward(self._inputs, self._team)

    @property
    def forecasts(self) -> pd.DataFrame:
        """What `forecasts.csv` holds: a column for each forecast, and a row for each draw."""
        return forecast_draws(self.tree)

    @one_thread_per_rank()
    def forecast(self, forecasts: Mapping[str, Any]) -> pd.DataFrame:
        """The draws of more forecasts, each given by its keys or as a function of a `Draw`."""
        return self._defined(forecasts).draws(self.posterior)

    @one_thread_per_rank()
    def suggest(
        self,
        candidates: Path | str | pd.DataFrame,
        count: int,
        forecast: Any = None,
        noise: float | None = None,
        wells: Path | str | pd.DataFrame | None = None,
    ) -> pd.DataFrame:
        """The candidate readings that together teach most about a forecast, or else about θ.

        Args:
            candidates: Rows as for readings. Those with one `batch` are taken together.
            count: How many readings or batches to choose.
            noise: The sd of those without a `sigma`; by default that of the fitted readings.
            wells: The candidates' wells, in place of the problem's own.
        """
        inputs, forward, observed = self._inputs, self._forward, self.tree["observed_data"]
        if noise is None:
            states = observed["is_fitted"].values & ~observed["is_core"].values
            # Format 1 did not keep the readings' sds.
            sds = observed["sd"].values[states] if "sd" in observed else []
            noise = float(np.median(sds)) if len(sds) else np.nan
        elif not 0 < noise < np.inf:
            raise InputError("The noise should be positive.")
        if wells is not None:
            with shared_errors(self._team.world):
                inputs = with_tables(inputs, None, wells)
            forward = build_forward(inputs, self._team, forward.parameters)
        target = None if forecast is None else self._draws(forecast)
        own = None if forecast is None else self._one(forecast)
        posteriors = self.posterior, self._stand_in
        return suggest_readings(inputs, forward, *posteriors, candidates, count, target, own, noise)

    @one_thread_per_rank()
    def contributions(self, forecast: Any) -> pd.DataFrame:
        """The forecast's `sd` if each unknown were known, or each sensor had not been read.

        `variance_change` is the same as a share of its present variance. The largest come first.
        """
        draws, own = self._draws(forecast), self._one(forecast)
        if own is None:
            raise InputError(f"The forecast {forecast!r} was a Python function. Give that instead.")
        if np.isfinite(draws).sum() < 50:
            raise InputError("The forecast has too few finite draws to tell its variance.")
        variance = draws[np.isfinite(draws)].var(ddof=1)
        shares = unknowns_shares(own, draws, self._forward, self.posterior)
        added = sensors_variances(own, self._stand_in) if self._stand_in else []
        rows = [
            *(("unknown", name, -share) for name, share in shares.items()),
            *(("sensor", name, each / (variance or 1)) for name, each in added),
        ]
        table = pd.DataFrame(rows, columns=["kind", "name", "variance_change"])
        table["sd"] = np.sqrt(variance * (1 + table["variance_change"]))
        order = np.lexsort((-table["variance_change"].abs(), table["kind"] == "sensor"))
        return table.iloc[order].reset_index(drop=True)

    def export(
        self,
        path: Path | str,
        cell: float | None = None,
        fields: Sequence[str] = (),
        epsg: int | None = None,
    ) -> None:
        """Write some of the `fields`, or all, as a .tif, .vtu or .csv file.

        Args:
            cell: The spacing of a regular grid, which a .csv file otherwise does not have.
            epsg: The code of the mesh's projected coordinate system, for a .tif file.
        """
        stored, mesh = self.tree["field"], self._inputs.mesh
        self._team.on_leader(lambda: export_fields(mesh, stored, fields, Path(path), cell, epsg))

    @cached_property
    def _stand_in(self) -> StandIn | None:
        return stored_stand_in(self.tree, self._inputs, self._forward)

    def _defined(self, forecasts: Mapping[str, Any]) -> Forecasts:
        settings = validate_settings(dict(self._inputs.settings) | {"forecasts": forecasts})
        return Forecasts(settings.forecasts, self._inputs, self._forward)

    def _one(self, forecast: Any) -> Forecasts | None:
        """None for a Python function that is known only by its stored draws."""
        if not isinstance(forecast, str):
            return self._defined({"forecast": forecast})
        if (given := self._inputs.settings.forecasts.get(forecast)) and given.function:
            return self._defined({forecast: given})
        if is_function(self.tree, forecast):
            return None
        return self._defined(stored_definition(self.tree, forecast))

    def _draws(self, forecast: Any) -> Array:
        if not isinstance(forecast, str):
            return self.forecast({"forecast": forecast}).to_numpy()[:, 0]
        require_forecast(self.tree, forecast)
        return self.forecasts[forecast].to_numpy()
