"""The report, as one self-contained page."""

import numpy as np
import xarray as xr

from dolfinx_besov.report import assumptions, charts, figures, listings, quantities, series_charts
from dolfinx_besov.report.scene import bounds
from dolfinx_besov.report.sheet import Sheet
from dolfinx_besov.report.stored import Stored
from dolfinx_besov.report.templating import render
from dolfinx_besov.report.wording import facts, headline, verdict_of


def render_report(tree: xr.DataTree) -> str:
    """The page for the tree that `posterior.nc` holds."""
    run = Stored(tree)
    records = series_charts.find_series(run)
    panels = series_charts.series_panels(run, records)
    fields = [n for n, keys in run.settings.get("unknowns", {}).items() if keys.get("varies")]
    sheets: dict[str, Sheet | None] = {
        "forecasts": quantities.forecast_charts(run),
        "held_out": charts.held_out_charts(run),
        "estimate": figures.estimate_maps(run) if run.has_field else None,
        "unknowns": quantities.unknown_charts(run),
        "state": figures.state_maps(run),
        "series": series_charts.series_charts(run, panels) if panels else None,
        "fit": charts.fit_charts(run),
        "learning": figures.learning_map(run) if run.has_field and run.has_intervals else None,
        "draws": figures.draw_maps(run) if run.has_field else None,
        "progress": charts.progress_charts(run.record("history"), run.record("measures")),
    }
    return render(
        "report.html",
        run=run,
        summary=run.summary,
        verdict=verdict_of(run.summary),
        headline=headline(run.summary),
        facts=facts(run.summary),
        pictures={name: sheet.data_uri() for name, sheet in sheets.items() if sheet},
        unknown_maps={name: figures.estimate_maps(run, name).data_uri() for name in fields},
        is_close_up=not np.array_equal(run.scene.box, bounds(run.mesh.points)),
        state=tree["state"].attrs if "state" in tree.children else None,
        series_left_out=len(records) - sum(map(len, panels)),
        forecasts=listings.forecast_rows(run),
        unknowns=listings.unknown_rows(run),
        balance=listings.balance_rows(run),
        worst=listings.worst_readings(run),
        assumptions=assumptions.assumption_rows(run),
        priors=assumptions.prior_rows(run),
        columns=listings.column_rows(run),
        settings=listings.setting_rows(run),
        figures=listings.run_rows(run),
        versions=run.record("versions"),
    )
