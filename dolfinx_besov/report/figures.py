"""The maps of a result, for the report and for `Result.plot`."""

from statistics import NormalDist

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from dolfinx_besov.core.errors import InputError, suggest
from dolfinx_besov.priors.links import coefficient_link
from dolfinx_besov.report.maps import Layer, add_draws, draw_layers, draws_height
from dolfinx_besov.report.sheet import Sheet, new_sheet
from dolfinx_besov.report.stored import Stored

REACH_90 = NormalDist().inv_cdf(0.95)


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
    positive = name.startswith(("coefficient", "background"))
    return draw_layers(run.scene, [Layer(name, values, logarithmic=positive)])


def estimate_maps(run: Stored) -> Sheet:
    if run.is_direct:
        middle, reach = run.field("theta_mean"), REACH_90 * run.field("theta_sd")
        subject, low, high = "θ", middle - reach, middle + reach
    else:
        subject = "coefficient"
        middle, low, high = (run.field(f"coefficient_{end}") for end in ("median", "q05", "q95"))
    positive = not run.is_direct
    if not run.has_intervals:
        return draw_layers(
            run.scene, [Layer(f"Most probable {subject}", middle, "viridis", positive)]
        )
    title = "Mean θ" if run.is_direct else "Median coefficient"
    layers = [
        Layer(title, middle, "viridis", positive, (low, high)),
        Layer("Width of the 90% interval", high - low, "magma_r", positive),
    ]
    return draw_layers(run.scene, layers)


def learning_map(run: Stored) -> Sheet:
    prior, posterior = run.field("prior_sd"), run.field("theta_sd")
    ratio = np.divide(posterior, prior, out=np.full(prior.size, np.nan), where=prior > 0)
    return draw_layers(run.scene, [Layer("Posterior sd ÷ prior sd", ratio, "YlGnBu_r")])


def draw_maps(run: Stored) -> Sheet:
    """Draws from the prior and from the posterior, in physical units."""
    layers, to_factor = [], coefficient_link(**run.settings.get("field", {}))
    for source in ("prior", "posterior") if run.has_intervals else ("prior",):
        draws = run.field(f"{source}_draws")
        if not run.is_direct:
            with np.errstate(over="ignore"):
                draws = run.field("background") * to_factor(draws)
        layers.append(Layer(f"Draws from the {source}", draws, logarithmic=not run.is_direct))
    return _draw_rows(run, layers)


def _draw_rows(run: Stored, layers: list[Layer]) -> Sheet:
    heights = [draws_height(run.scene, len(layer.values)) for layer in layers]
    sheet = new_sheet(sum(heights))
    for row, layer in enumerate(layers):
        add_draws(sheet, run.scene, layer, sum(heights[:row]))
    return sheet
