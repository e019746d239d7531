"""From a run's outcome to the tree that `posterior.nc` holds."""

import json
from importlib import metadata
from typing import Any

import numpy as np
import xarray as xr

from dolfinx_besov.app.case import Case
from dolfinx_besov.app.findings.audit import Audit
from dolfinx_besov.app.findings.verdict import judged
from dolfinx_besov.app.overview import Overview, stated_units
from dolfinx_besov.app.residual_table import residual_table
from dolfinx_besov.app.settings.prior import BESOV_KEYS
from dolfinx_besov.app.stored_inputs import input_groups
from dolfinx_besov.app.summary import summarize
from dolfinx_besov.app.unit_system import stated_system
from dolfinx_besov.core.driver import Driver
from dolfinx_besov.core.ensemble import keyed_random
from dolfinx_besov.core.maps import Array
from dolfinx_besov.inference.approximation import mixture_moments
from dolfinx_besov.inference.pipeline import Outcome
from dolfinx_besov.io.stored_table import table_dataset
from dolfinx_besov.priors.unknown import COEFFICIENT
from dolfinx_besov.results.posterior import Posterior, collect, record
from dolfinx_besov.results.prediction import FieldPredictor
from dolfinx_besov.results.storage import FORMAT_VERSION

_PACKAGES = (
    "dolfinx-besov",
    "fenics-dolfinx",
    "petsc4py",
    "mpi4py",
    "PyWavelets",
    "numpy",
    "scipy",
)
_SHOWN_DRAWS = 3


def assemble_tree(
    case: Case, outcome: Outcome, driver: Driver, costs: dict[str, Any]
) -> xr.DataTree:
    """Collective."""
    data, reference = case.observations, outcome.reference
    posterior, levels = collect(outcome.answer.parts, case.forward)
    noises = levels[..., 0]
    noise = float(np.sqrt(np.mean(noises**2)) if np.ptp(noises) else noises.flat[0])
    noise_sd, is_outlier = case.errors(reference, noise)
    residuals, figures = residual_table(case, posterior, noise_sd, is_outlier)
    fields = _field_dataset(case, outcome, posterior)
    overview = Overview(case, outcome)
    summary = summarize(case, outcome, posterior, noise) | figures | costs
    summary |= {"units": stated_units(case), "balance": overview.balance()}
    summary = judged(Audit(case, outcome, summary, fields, is_outlier))
    history = {name: list(driver.states[name].status.gains) for name in driver.measures}
    attributes = {
        "format_version": FORMAT_VERSION,
        "fingerprint": case.fingerprints[0],
        "summary": json.dumps(finite({"format_version": FORMAT_VERSION} | summary)),
        "settings": json.dumps(_resolved_settings(case, summary)),
        "unit_system": json.dumps(stated_system(data.table, case.inputs)),
        "history": json.dumps(finite(history)),
        "measures": json.dumps(driver.measures),
        "versions": json.dumps({name: metadata.version(name) for name in _PACKAGES}),
    }
    observed = {
        "points": (("row", "axis"), data.sites.points),
        "value": ("row", data.value),
        "sd": ("row", noise_sd),
        "is_core": ("row", data.is_core),
        "is_fitted": ("row", data.is_fitted),
    }
    groups = {
        "/": xr.Dataset(attrs=attributes),
        **input_groups(case.inputs),
        **posterior.groups(levels),
        "field": fields,
        **overview.groups(),
        "meanfield": _mean_field_dataset(case, outcome),
        "observed_data": xr.Dataset(observed),
        "residuals": table_dataset(residuals),
    }
    return xr.DataTree.from_dict(groups)


def _resolved_settings(case: Case, summary: dict[str, Any]) -> dict[str, Any]:
    """With the defaults, which a later release may change, and what a Besov prior chose."""
    resolved = case.inputs.settings.plain(defaults=True)
    if script := case.inputs.script:
        resolved["pde"]["kind"] = f"{script.path.name}:{script.function}"
    if "besov" in summary["priors"]:
        resolved["prior"] |= {key: summary[key] for key in BESOV_KEYS if key not in ("p", "scale")}
    else:
        del resolved["prior"]["p"], resolved["prior"]["scale"]
    return resolved


def _mean_field_dataset(case: Case, outcome: Outcome) -> xr.Dataset:
    fit, reference = outcome.mean_field, outcome.reference
    law, field = reference.target.law(fit.hyper), reference.prior.at(case.points[COEFFICIENT])
    variances = case.plan.family.factors(law, fit.mean, fit.curvature).variance
    variables = {
        "mean": ("coefficient", fit.mean),
        "variance": ("coefficient", variances),
        "prior_weight": ("coefficient", law.weights),
        "prior_variance": ("coefficient", 1 / reference.precision.sites),
        "theta_mean": ("site", field(fit.mean)),
        "theta_sd": ("site", np.sqrt(field.variance(variances))),
    }
    return xr.Dataset(variables, attrs={"prior": json.dumps(record(reference.prior))})


def _field_dataset(case: Case, outcome: Outcome, posterior: Posterior) -> xr.Dataset:
    mesh, unknowns, columns = case.inputs.mesh, case.forward.unknowns, dict[str, tuple]()
    ends = np.cumsum([len(points) for points in case.points.values()])[:-1]
    means, variances = mixture_moments([part for _, part in outcome.answer.parts])
    points, sds = case.points[COEFFICIENT], np.split(np.sqrt(variances), ends)
    for unknown, mean, sd in zip(unknowns.values(), np.split(means, ends), sds, strict=True):
        place = "site" if len(mean) == len(points) else "cell"
        predictor = FieldPredictor(unknown, mesh, posterior, sd)
        summaries = predictor.at_summary_points(mean, case.forward.team.ensemble)
        columns |= {name: (place, values) for name, values in summaries.items()}
    prior_sd, prior_draws = _prior_fields(case, outcome)
    few = posterior.some_chains(_SHOWN_DRAWS)
    stride = max(few.draws.shape[1] // _SHOWN_DRAWS, 1)
    shown = few.theta(points, slice(None, None, stride))[1].swapaxes(1, 2).reshape(len(points), -1)
    columns |= {
        "background": ("site", unknowns[COEFFICIENT].background(points)),
        "prior_sd": ("site", prior_sd),
        "prior_draws": (("prior_draw", "site"), np.float32(prior_draws)),
        "posterior_draws": (("posterior_draw", "site"), np.float32(shown[:, :_SHOWN_DRAWS].T)),
    }
    return xr.Dataset(
        columns,
        coords={axis: ("site", values) for axis, values in zip(mesh.axes, points.T, strict=True)},
        attrs={
            "location": "cell" if unknowns[COEFFICIENT].element == "DG0" else "vertex",
            "region": json.dumps(case.priors.region.record()),
        },
    )


def _prior_fields(case: Case, outcome: Outcome) -> tuple[Array, Array]:
    """θ's sd before the data, over the same translations as after them, and a few draws."""
    prior, hyper = outcome.reference.prior, outcome.reference.fit.hyper
    points, random = case.points[COEFFICIENT], keyed_random(case.inversion.seed, "shown draws")
    translated = map(prior.led_by, prior.lead.translations())
    variances = [each.at(points).variance(each.law(hyper).variances) for each in translated]
    draws = np.array([prior.law(hyper).sample(random) for _ in range(_SHOWN_DRAWS)])
    return np.sqrt(np.mean(variances, axis=0)), prior.at(points).apply(draws.T.copy()).T


def finite(value: Any) -> Any:
    """JSON has no infinity and no NaN."""
    if isinstance(value, dict):
        return {key: finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(finite, value))
    return None if isinstance(value, float) and not np.isfinite(value) else value
