"""The maps of a result, for the report and for `Result.plot`."""

import numpy as np
import xarray as xr
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from dolfinx_besov.core.errors import InputError, suggest
from dolfinx_besov.observations.sites import distinct
from dolfinx_besov.priors.links import coefficient_link
from dolfinx_besov.priors.unknown import COEFFICIENT
from dolfinx_besov.report.layers import Layer, add_draws, draw_layers, draws_height
from dolfinx_besov.report.sheet import REACH_90, Sheet, legible, new_sheet, thinned
from dolfinx_besov.report.stored import Stored

# Light enough for contours to show on it.
_PALE = LinearSegmentedColormap.from_list("pale", ["#fffbe6", "#c4e6e0", "#6fb0dd"])


def plot_result(tree: xr.DataTree, name: str | None = None) -> Figure:
    """A map of one of the stored fields, or by default of the median and the interval's width.

    Raises:
        InputError: If there is no such field, or the method gave it no values.
    """
    run = Stored(tree)
    if name is None:
        return estimate_maps(run)
    if name not in (names := list(map(str, tree["field"].data_vars))):
        raise InputError(f"There is no field {name!r}. {suggest(name, names)}")
    values = run.field(name)
    if np.isnan(values).all():
        raise InputError(f'method = "{run.summary["method"]}" gives no {name}.')
    if values.ndim == 2:
        return _draw_rows(run, [Layer(f"{name} of θ", values)])
    layer = Layer(name, values, logarithmic="theta" not in name, on_cells=run.is_on_cells(name))
    return draw_layers(run.scene, [layer])


def estimate_maps(run: Stored, unknown: str = COEFFICIENT) -> Sheet:
    """A positive unknown's interval is as wide as the ratio of its ends."""
    if run.is_direct:
        middle, reach = run.field("theta_mean"), REACH_90 * run.field("theta_sd")
        subject, low, high = run.with_unit("θ"), middle - reach, middle + reach
    else:
        subject = legible(unknown)
        middle, low, high = (run.field(f"{unknown}_{end}") for end in ("median", "q05", "q95"))
    positive = run.is_positive(unknown)
    style: dict = {"logarithmic": positive, "on_cells": run.is_on_cells(f"{unknown}_median")}
    if not run.has_intervals:
        return draw_layers(run.scene, [Layer(f"Most probable {subject}", middle, **style)])
    with np.errstate(all="ignore"):
        width = high / low if positive else high - low
    limits = (1, width[np.isfinite(width)].max(initial=1)) if positive else None
    title = "90% interval: upper ÷ lower end" if positive else "Width of the 90% interval"
    layers = [
        Layer(
            f"{'Mean' if run.is_direct else 'Median'} {subject}", middle, band=(low, high), **style
        ),
        Layer(title, width, "magma_r", limits=limits, **style),
    ]
    return draw_layers(run.scene, layers)


def state_maps(run: Stored) -> Sheet | None:
    """The fitted state, and each place's mean residual."""
    layers, rows = [], np.flatnonzero(run.is_counted & ~run.is_core)
    if "state" in run.tree.children:
        state, title = run.tree["state/value"].values, run.with_unit("Fitted state")
        layers.append(Layer(title, state, _PALE, on_cells=False, contours=True))
    if rows.size:
        first, place = distinct(*run.points[rows].T)
        means = np.bincount(place, run.column("standardized_residual")[rows]) / np.bincount(place)
        shown = thinned(np.arange(first.size))
        title = "Mean residual ÷ noise" if first.size < rows.size else "Residual ÷ noise"
        layers.append(Layer(title, means[shown], "RdBu_r", points=run.points[rows[first[shown]]]))
    return draw_layers(run.scene, layers) if layers else None


def learning_map(run: Stored) -> Sheet:
    """A prior leaves its grid in both sds, so the ratio is blurred: most for coarse wavelets."""
    prior, posterior = run.field("prior_sd"), run.field("theta_sd")
    ratio = np.divide(posterior, prior, out=np.full(prior.size, np.nan), where=prior > 0)
    blur = 1 / 80
    if run.summary["priors"].get("besov"):
        sides = np.subtract(run.region["upper"], run.region["lower"]) / np.ptp(
            run.scene.box, axis=0
        )
        blur = sides.max() / 2 ** (min(run.summary["max_level"], 3) + 2)
    title = "Uncertainty that is left, as a share"
    return draw_layers(run.scene, [Layer(title, ratio, "YlGnBu_r", limits=(0, 1), blur=blur)])


def draw_maps(run: Stored) -> Sheet:
    """Draws from the prior and from the posterior, in physical units."""
    layers, to_factor = [], coefficient_link(**run.settings.get("field", {}))
    for source in ("prior", "posterior") if run.has_intervals else ("prior",):
        draws = run.field(f"{source}_draws")
        if not run.is_direct:
            with np.errstate(over="ignore"):
                draws = run.field("background") * to_factor(draws)
        title = f"{'Before' if source == 'prior' else 'After'} the fit: draws from the {source}"
        layers.append(Layer(title, draws, logarithmic=not run.is_direct))
    return _draw_rows(run, layers)


def _draw_rows(run: Stored, layers: list[Layer]) -> Sheet:
    heights = [draws_height(run.scene, len(layer.values)) for layer in layers]
    sheet = new_sheet(sum(heights))
    for row, layer in enumerate(layers):
        add_draws(sheet, run.scene, layer, sum(heights[:row]))
    return sheet
