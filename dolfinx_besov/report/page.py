"""The report, as one self-contained page."""

import numpy as np
import xarray as xr

from dolfinx_besov.report import charts, figures, tables
from dolfinx_besov.report.scene import bounds
from dolfinx_besov.report.stored import Stored
from dolfinx_besov.report.templating import render
from dolfinx_besov.report.verdict import facts, headline, verdict_of


def render_report(tree: xr.DataTree) -> str:
    """The page for the tree that `posterior.nc` holds."""
    run = Stored(tree)
    sheets = {
        "estimate": figures.estimate_maps(run),
        "draws": figures.draw_maps(run),
        "fit": charts.fit_charts(run),
        "progress": charts.progress_charts(run.record("history"), run.record("measures")),
    }
    if run.has_intervals:
        sheets["learning"] = figures.learning_map(run)
    if held_out := charts.held_out_charts(run):
        sheets["held_out"] = held_out
    return render(
        "report.html",
        run=run,
        summary=run.summary,
        headline=headline(run.summary),
        verdict=verdict_of(run.summary),
        facts=facts(run.summary),
        pictures={name: sheet.data_uri() for name, sheet in sheets.items()},
        is_close_up=not np.array_equal(run.scene.box, bounds(run.mesh.points)),
        worst=tables.worst_readings(run),
        columns=tables.column_rows(run),
        settings=tables.setting_rows(run),
        figures=tables.run_rows(run),
        versions=run.record("versions"),
    )
