"""From a run's outcome to the tree that `posterior.nc` holds."""

import json
from importlib import metadata
from typing import Any

import numpy as np
import xarray as xr

from dolfinx_besov.app.check import table_columns
from dolfinx_besov.app.field import background, link, summary_points
from dolfinx_besov.app.inversion import Inversion
from dolfinx_besov.app.tables import coordinates
from dolfinx_besov.app.theorems import theorem_lines
from dolfinx_besov.core.driver import Driver
from dolfinx_besov.core.ensemble import keyed_random
from dolfinx_besov.fitting.pipeline import Outcome
from dolfinx_besov.results.posterior import Posterior, collect_members, field_columns
from dolfinx_besov.results.residuals import residual_table
from dolfinx_besov.results.storage import FORMAT_VERSION
from dolfinx_besov.results.stored_inputs import input_groups, table_dataset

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
    inversion: Inversion, outcome: Outcome, driver: Driver, costs: dict[str, Any]
) -> xr.DataTree:
    """Collective."""
    settings, design, data = inversion.settings, outcome.design, inversion.observations
    sampled = settings.inference.method == "mcmc" or outcome.correction == "sampling"
    posterior, levels = collect_members(
        outcome.members, design.bases, inversion.plan.has_constant, sampled
    )
    noise, scale = (float(np.sqrt(np.mean(levels[..., 0] ** 2))), float(np.median(levels[..., 1])))
    noise = noise if inversion.hyperprior.noise else design.hyper.noise
    residuals, figures = residual_table(inversion, posterior, noise)

    chosen = {
        "wavelet": design.basis.wavelet,
        "alpha": design.hyper.alpha,
        "max_level": design.basis.max_level,
        "shifts": design.shifts,
        "scale_spread": design.scale_spread,
    }
    summary = {
        "format_version": FORMAT_VERSION,
        "converged": all(member.converged for member in outcome.members),
        "method": settings.inference.method,
        "elbo": outcome.elbo.value,
        "elbo_standard_error": outcome.elbo.standard_error,
        "log_evidence": outcome.log_evidence,
        "coefficients": design.basis.size,
        "observations": int(data.is_fitted.sum()),
        "columns": table_columns(inversion),
        "noise": noise,
        "noise_is_factor": data.has_sigma,
        "scale": scale,
        **chosen,
        "chosen": settings.left_to_data
        + ["noise"] * bool(inversion.hyperprior.noise)
        + ["scale"] * bool(inversion.hyperprior.amplitude),
        "wavelet_evidence": design.evidence,
        **figures,
        "rank": outcome.rank,
        "departure_in_noise": outcome.departure.in_noise,
        "departure_in_sds": outcome.departure_sds,
        "correction": outcome.correction,
        "r_hat": outcome.chains and outcome.chains.r_hat,
        "ess": outcome.chains and outcome.chains.ess,
        "theorem": theorem_lines(inversion, design.hyper.alpha, design.basis.wavelet),
        **costs,
    }
    resolved = settings.plain()
    resolved["prior"] |= chosen
    if script := inversion.inputs.script:
        resolved["pde"]["kind"] = f"{script.path.name}:{script.function}"
    attributes = {
        "format_version": FORMAT_VERSION,
        "fingerprint": inversion.fingerprint,
        "summary": json.dumps(_finite(summary)),
        "settings": json.dumps(resolved),
        "history": json.dumps(
            _finite({name: list(s.status.gains) for name, s in driver.states.items()})
        ),
        "versions": json.dumps({name: metadata.version(name) for name in _PACKAGES}),
    }
    observed = {
        "points": (("row", "axis"), coordinates(data.table, inversion.inputs.mesh)),
        "value": ("row", data.value),
        "is_core": ("row", data.is_core),
        "is_fitted": ("row", data.is_fitted),
    }
    mean_field = {
        "mean": ("coefficient", outcome.mean_field.mean),
        "variance": ("coefficient", outcome.mean_field_variances),
        "prior_weight": ("coefficient", outcome.prior.weights),
        "theta_mean": ("site", outcome.mean_field.theta_mean),
        "theta_sd": ("site", np.sqrt(outcome.mean_field.theta_variance)),
    }
    groups = {
        "/": xr.Dataset(attrs=attributes),
        **input_groups(inversion.inputs),
        **posterior.groups(levels),
        "field": _field_dataset(inversion, outcome, posterior),
        "meanfield": xr.Dataset(mean_field),
        "observed_data": xr.Dataset(observed),
        "residuals": table_dataset(residuals),
    }
    return xr.DataTree.from_dict(groups)


def _field_dataset(inversion: Inversion, outcome: Outcome, posterior: Posterior) -> xr.Dataset:
    field, projection = inversion.settings.field, inversion.summary_projection(outcome.design.basis)
    points = summary_points(field, inversion.inputs.mesh)
    reference, sd = background(field, points), np.sqrt(outcome.theta_variance)
    parts = [
        field_columns(
            link(field),
            reference[batch],
            outcome.theta_mean[batch],
            sd[batch],
            posterior.theta(points[batch])[1].reshape(len(sd[batch]), -1)
            if posterior.sampled
            else None,
        )
        for batch in (posterior.batches(len(points)) if posterior.sampled else [slice(None)])
    ]
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    columns |= {
        "background": reference,
        "prior_sd": np.sqrt(projection.variance(outcome.prior.variances)),
    }
    random = keyed_random(inversion.settings.inference.seed, "shown draws")
    from_prior = [projection(outcome.prior.sample(random)) for _ in range(_SHOWN_DRAWS)]
    stride = max(posterior.draws.shape[1] // _SHOWN_DRAWS, 1)
    few = posterior.first_chains(_SHOWN_DRAWS).theta(points, slice(None, None, stride))[1]
    shown = few.swapaxes(1, 2).reshape(len(points), -1)[:, :_SHOWN_DRAWS]
    return xr.Dataset(
        {name: ("site", values) for name, values in columns.items()}
        | {
            "prior_draws": (("prior_draw", "site"), np.array(from_prior, np.float32)),
            "posterior_draws": (("posterior_draw", "site"), np.float32(shown.T)),
        },
        coords={
            axis: ("site", values)
            for axis, values in zip(inversion.inputs.mesh.axes, points.T, strict=True)
        },
        attrs={"location": "cell" if field.element == "DG0" else "vertex"},
    )


def _finite(value: Any) -> Any:
    """JSON has no infinity and no NaN."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_finite, value))
    return None if isinstance(value, float) and not np.isfinite(value) else value
