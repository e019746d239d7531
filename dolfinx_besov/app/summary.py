"""The figures of `summary.json` that describe the priors, the fit and the unknowns."""

from typing import Any

import numpy as np

from dolfinx_besov.app.case import Case
from dolfinx_besov.app.check import table_columns
from dolfinx_besov.app.theorems import theorem_lines
from dolfinx_besov.core.ensemble import keyed_random
from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.geometry.measures import cell_centres, cell_volumes
from dolfinx_besov.inference.pipeline import Outcome
from dolfinx_besov.priors.besov import Besov
from dolfinx_besov.priors.unknown import COEFFICIENT, Unknown
from dolfinx_besov.results.posterior import Posterior
from dolfinx_besov.results.prediction import figures

_BESOV_FIGURES = (
    "coefficients",
    "scale",
    "wavelet",
    "alpha",
    "max_level",
    "shifts",
    "scale_spread",
)
_MOST_CELLS = 4096
_PRIOR_DRAWS = 400


def summarize(case: Case, outcome: Outcome, posterior: Posterior, noise: float) -> dict[str, Any]:
    """Collective."""
    answer, reference, data = outcome.answer, outcome.reference, case.observations
    members = {member.anchor.prior.lead.name: member for member in outcome.members}
    described = {n: m.anchor.prior.describe(m.anchor.fit.hyper) for n, m in members.items()}
    besov = described.get(Besov.name, {})
    misfits = [part.misfits for _, part in answer.parts if part.misfits is not None]
    unknowns = [
        u for u in case.forward.unknowns.values() if u.name != COEFFICIENT or u.varies is not True
    ]
    rounds = members[Besov.name].rounds[:1] if besov else ()
    wavelets = {
        prior.describe(prior.first_guess)["wavelet"]: e for each in rounds for prior, e in each
    }
    return {
        "converged": all(part.converged for _, part in answer.parts),
        "method": case.plan.method,
        "elbo": outcome.elbo.value,
        "elbo_standard_error": outcome.elbo.standard_error,
        "log_evidence": reference.evidence,
        "observations": int(data.is_fitted.sum()),
        "columns": table_columns(case),
        "notes": data.notes,
        "noise": noise,
        "noise_is_factor": data.has_sigma,
        "priors": {name: member.weight for name, member in members.items()},
        "hyperparameters": described,
        **{key: besov.get(key) for key in _BESOV_FIGURES},
        "chosen": (case.priors.left_to_data if besov else [])
        + ["noise"] * bool(case.inversion.likelihood.belief),
        "wavelet_evidence": wavelets if len(wavelets) > 1 else {},
        "unknowns": {each.name: _unknown(case, outcome, posterior, each) for each in unknowns},
        "rank": reference.fit.sketch.rank,
        "departure_in_noise": answer.departure.in_noise,
        "departure_in_sds": answer.departure.in_sds,
        "correction": "refitting" if misfits else "none",
        "draw_misfit": figures(np.concatenate(misfits))
        | {"q90": float(np.quantile(np.concatenate(misfits), 0.9))}
        if misfits
        else None,
        "r_hat": answer.chains and answer.chains.r_hat,
        "ess": answer.chains and answer.chains.ess,
        "theorem": theorem_lines(case, besov.get("alpha"), besov.get("wavelet")),
    }


def _unknown(
    case: Case, outcome: Outcome, posterior: Posterior, unknown: Unknown
) -> dict[str, Any]:
    """Of its mean over the region, after the data and before, and likewise over each zone."""
    mesh, reference = case.inputs.mesh, outcome.reference
    random = keyed_random(case.inversion.seed, "prior draws")
    law = reference.target.law(reference.fit.hyper)
    before = np.array([law.sample(random) for _ in range(_PRIOR_DRAWS)]).T

    def over(cells: Indices) -> dict[str, Any]:
        cells = cells[:: 1 + cells.size // _MOST_CELLS]
        points, volumes = cell_centres(mesh)[cells], cell_volumes(mesh)[cells]

        def means(theta: Array) -> Array:
            """Geometric, if it is positive."""
            values = unknown.link(theta, unknown.background(points)[:, None])
            if unknown.link.is_positive:
                return np.exp(np.average(np.log(values), 0, volumes))
            return np.average(values, 0, volumes)

        after = posterior.theta(points, unknown=unknown.name)[1].reshape(cells.size, -1)
        prior = reference.prior.fields({unknown.name: points}).apply(before)
        return figures(means(after)) | {"prior": figures(means(prior))}

    cutoff = case.priors.region.cutoff(cell_centres(mesh))
    whole = over(np.flatnonzero(cutoff >= (cutoff.max() - 1e-9) * (unknown.varies is True)))
    if unknown.varies != "zones":
        return whole
    return whole | {"zones": {name: over(cells) for name, cells in mesh.cell_groups.items()}}
