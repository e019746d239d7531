"""Charts of single numbers: the forecasts, and the unknowns before and after the fit."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from dolfinx_besov.io.stored_table import stored_frame
from dolfinx_besov.report.sheet import (
    BLUE,
    GREY,
    INK,
    Sheet,
    dress,
    legible,
    logarithmic_ticks,
    panel_grid,
)
from dolfinx_besov.report.stored import Stored

_MOST_PANELS = 12


def forecast_charts(run: Stored) -> Sheet | None:
    """A histogram of each one's draws, unless they are all the same."""
    if not run.summary["forecasts"]:
        return None
    frame = stored_frame(run.tree, "forecasts")
    finite = {name: frame[name][np.isfinite(frame[name])].to_numpy() for name in frame}
    names = [n for n, own in finite.items() if own.size and np.ptp(own) > 1e-9 * abs(own).max()]
    if not names:
        return None
    sheet, panels = panel_grid(len(names[:_MOST_PANELS]), 3, 1.3, left=0.3)
    for axes, name in zip(panels, names, strict=False):
        draws, figures = finite[name], run.summary["forecasts"][name]
        counts, edges = np.histogram(draws, 24, tuple(np.quantile(draws, [0.005, 0.995])))
        dress(axes, legible(name), legible(forecast_unit(run, name)))
        low, high = (edges[-1] if figures[end] is None else figures[end] for end in ("q05", "q95"))
        axes.axvspan(low, high, color=BLUE, alpha=0.12, lw=0)
        axes.stairs(counts, edges, fill=True, color=BLUE, alpha=0.7)
        if figures["median"] is not None:
            axes.axvline(figures["median"], color=INK, lw=1.2)
        _bare(axes)
    return sheet


def forecast_unit(run: Stored, name: str) -> str:
    keys = run.settings.get("forecasts", {}).get(name)
    return run.unit(keys.get("quantity", "state").lower()) if keys else ""


def unknown_figures(run: Stored) -> list[tuple[str, str, dict[str, Any]]]:
    """Each unknown's name, a label and its figures, and likewise each of its zones'."""
    rows = []
    for name, figures in run.summary["unknowns"].items():
        is_field = run.settings.get("unknowns", {}).get(name, {}).get("varies") is True
        zones = {f"{name} in {zone}": each for zone, each in figures.get("zones", {}).items()}
        own = zones or {f"{name}, on average" if is_field else name: figures}
        rows += [(name, label, each) for label, each in own.items()]
    return rows


def unknown_charts(run: Stored) -> Sheet | None:
    rows = [row for row in unknown_figures(run) if row[2]["median"] is not None][:_MOST_PANELS]
    if not rows:
        return None
    sheet, panels = panel_grid(len(rows), 3, 0.7, left=0.6)
    for axes, (name, label, figures) in zip(panels, rows, strict=True):
        dress(axes, legible(label))
        for height, own, colour in (1, figures["prior"], GREY), (0, figures, BLUE):
            low, median, high = np.array([own[k] for k in ("q05", "median", "q95")], dtype=float)
            axes.plot([low, high], [height] * 2, color=colour, lw=7, solid_capstyle="butt")
            axes.plot(median, height, "|", color=INK, ms=13, mew=1.5)
        _bare(axes)
        axes.set(ylim=(-0.7, 1.7))
        axes.set_yticks([0, 1], ["after", "before"])
        if run.is_positive(name):
            axes.set_xscale("log")
            logarithmic_ticks(axes.xaxis, *axes.get_xlim())
    return sheet


def _bare(axes: Axes) -> None:
    axes.set_yticks([])
    axes.spines[["left", "top", "right"]].set_visible(False)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
