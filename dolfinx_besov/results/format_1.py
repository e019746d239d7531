"""The migration of a result that was stored in format 1."""

import json
from collections.abc import Iterator

import numpy as np
import xarray as xr

from dolfinx_besov.core.maps import Mask
from dolfinx_besov.io.stored_mesh import stored_mesh
from dolfinx_besov.results.field_values import summary_points
from dolfinx_besov.results.posterior import stored_posterior


def upgraded(tree: xr.DataTree) -> xr.DataTree:
    """The tree with what format 2 adds. Every number stays as it is.

    Raises:
        ValueError: If a block of it has been zeroed.
    """
    basis, summary = tree["basis"], json.loads(tree.attrs["summary"])
    taper = float(basis.attrs["taper"])
    region = {name: basis[name].values.tolist() for name in ("lower", "upper")}
    region |= {"taper": None if np.isnan(taper) else taper, "is_ball": bool(basis.attrs["is_ball"])}
    common = {"wavelet": basis.attrs["wavelet"], "max_level": int(basis.attrs["max_level"])}
    constant = [{"unknown": "coefficient", "kind": "uniform"}] * int(basis.attrs["has_constant"])
    shifts, prior = np.unique(basis["shift"].values, axis=0, return_inverse=True)
    bases = [common | {"region": region, "shift": shift} for shift in shifts.tolist()]
    priors = [[{"unknown": "coefficient", "kind": "besov", "basis": b}, *constant] for b in bases]
    basis["prior"], basis.attrs["priors"] = xr.Variable("chain", prior), json.dumps(priors)
    basis.attrs["is_format_1"] = 1
    is_core, table = tree["observed_data/is_core"].values, tree["residuals"]
    sigma = table["sigma"].values if "sigma" in table.variables else np.ones(is_core.size)
    sd = np.where(is_core, sigma, summary["noise"] * (sigma if summary["noise_is_factor"] else 1))
    tree["observed_data/sd"] = xr.Variable("row", sd)
    tree["field"].attrs["region"] = json.dumps(region)
    history = json.loads(tree.attrs["history"])
    optimizing = ("learning", "mean-field", "correlated", "mode")
    measures = {name: "gain" if name.startswith(optimizing) else "" for name in history}
    tree.attrs["measures"] = json.dumps(measures | {"sampling": "effective draws"})
    added = {"priors": {"besov": 1.0}, "unknowns": {}, "notes": [], "outliers": 0}
    tree.attrs["summary"] = json.dumps(added | summary)
    if any(map(np.any, _contradictions(tree))):
        raise ValueError("its arrays contradict each other")
    return tree


def _contradictions(tree: xr.DataTree) -> Iterator[Mask]:
    """The format had no checksum, but most of its arrays follow from others, or are never zero."""
    mesh = stored_mesh(tree)
    posterior = stored_posterior(tree, mesh)
    field, mean_field, read, table = (
        {name: each.values for name, each in tree[group].variables.items()}
        for group in ("field", "meanfield", "observed_data", "residuals")
    )
    for rows in mesh.cells, tree["mesh/facets"].values:
        yield np.diff(np.sort(rows)) == 0
    yield np.diff(tree["mesh/facet_group"].values) < 0
    points = summary_points("DG0" if tree["field"].attrs["location"] == "cell" else "P1", mesh)
    stored = np.column_stack([field[axis] for axis in mesh.axes])
    yield abs(points - stored) > 1e-6 * np.ptp(mesh.points, axis=0)

    mean, sd, zeros = field["theta_mean"], field["theta_sd"], posterior.draws == 0
    yield zeros & (~zeros.all(axis=1) | (np.float32(posterior.means) != 0))[:, None]
    yield abs(posterior.theta(stored, slice(0))[0] - mean) > 1e-5 * abs(mean).max()
    yield (sd == 0) & (field["coefficient_q05"] != field["coefficient_q95"])
    no_underflow = abs(mean) + 10 * np.nan_to_num(sd) < 500
    for name in "coefficient_mean", "coefficient_median", "coefficient_q05", "coefficient_q95":
        yield (field[name] == 0) & no_underflow
    for never in "field/background", "posterior/noise", "posterior/scale", "meanfield/variance":
        yield tree[never].values == 0
    yield mean_field["prior_weight"] == 0
    for values in field["prior_sd"], field["prior_draws"], mean_field["theta_sd"]:
        yield (values == 0) & (sd > 1e-20)
    yield (field["posterior_draws"] == 0) & (sd > 1e-20)

    value, residual = read["value"], table["residual"]
    sizes = abs(value) + abs(residual)
    yield ~read["is_core"] & (abs(table["fitted"] + residual - value) > 1e-9 * sizes)
    yield (table["standardized_residual"] == 0) & (abs(residual) > 0)
    for name, column in {
        "value": value,
        **dict(zip("xyz", read["points"].T, strict=False)),
    }.items():
        yield abs(table.get(name, column) - column) > 0
