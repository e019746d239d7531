"""Findings about the posterior itself: whether it was reached, and what its intervals rest on."""

import numpy as np

from dolfinx_besov.app.findings.audit import Audit, Finding, exceeds_chance
from dolfinx_besov.core.ensemble import keyed_random
from dolfinx_besov.geometry.measures import cell_centres, cell_volumes

_POINTS, _DRAWS = 256, 96
_HOPELESS_DEPARTURE = 1000
_HOPELESS_RATIO = 1e30
# Readings that decide so many coordinates, in effect, also decide the field's sd.
_ENOUGH_COORDINATES = 30
_NARROW_PRIOR = (
    "The prior allows far more than the readings can rule out. Give smaller spreads, or "
    'prior.kind = "matern" with a prior.sd; real log-coefficients have 0.3 to 3.'
)


def not_converged(audit: Audit) -> Finding | None:
    if audit.summary["converged"]:
        return None
    advice = (
        "The chains disagree. Use the default method, or more inference.chains."
        if audit.outcome.answer.chains
        else "Check the units, the boundary conditions and the rates. Then try a larger data.noise."
    )
    return Finding("not_converged", f"The fit did not converge. {advice}", is_fatal=True)


def infinite_intervals(audit: Audit) -> Finding | None:
    """Regression estimates θ itself, in the readings' units, and so has no link to overflow."""
    if audit.summary["method"] == "map" or audit.case.forward.is_regression:
        return None
    for name, unknown in audit.case.forward.unknowns.items():
        low, high = (audit.fields[f"{name}_{end}"].values for end in ("q05", "q95"))
        is_infinite = ~(np.isfinite(low) & np.isfinite(high))
        is_wild = is_infinite | (unknown.link.is_positive & (high / _HOPELESS_RATIO > low))
        if is_wild.any():
            return Finding(
                "infinite_intervals",
                f"At {is_wild.sum():,} of {is_wild.size:,} places, the interval of {name!r} is "
                f"infinite or spans thirty decades, and its mean means nothing. {_NARROW_PRIOR}",
                is_fatal=bool(is_infinite.any() or is_wild.mean() > 0.1),
            )
    return None


def breakdown(audit: Audit) -> Finding | None:
    """A linearisation that fails utterly, where the intervals rest on it."""
    is_mended = audit.summary["draw_misfit"] and not draw_misfit(audit)
    if audit.summary["method"] in ("map", "mcmc") or is_mended:
        return None
    if audit.summary["departure_in_sds"] < _HOPELESS_DEPARTURE:
        return None
    seen = "Over the posterior, the model departs from its tangent by thousands of sds."
    return Finding("breakdown", f"{seen} {_NARROW_PRIOR}", is_fatal=True)


def draw_misfit(audit: Audit) -> Finding | None:
    """A draw's residuals are those of the fit, plus at most as much again as the noise."""
    if not (misfit := audit.summary["draw_misfit"]):
        return None
    expected = max(audit.summary["rms_standardized_residual"] or 0, 1) * 1.15
    if not exceeds_chance(misfit["q90"] / expected, len(audit.inversion.readings)):
        return None
    return Finding(
        "draw_misfit",
        f"One draw in ten misses the readings by {misfit['q90']:.2g} times the noise or more, even "
        "after it was refitted, so intervals and forecasts are approximate. A larger data.noise "
        'makes the problem less nonlinear; method = "mcmc" is slower and samples it as it is.',
    )


def mean_field(audit: Audit) -> Finding | None:
    if audit.summary["method"] != "meanfield":
        return None
    return Finding(
        "mean_field",
        "Mean-field intervals are known to be too narrow. The default method has better ones.",
    )


def prior_dominated(audit: Audit) -> Finding | None:
    """Readings that leave most of the field's variance cannot tell how large that variance is."""
    settings = audit.case.inputs.settings
    if settings.field.varies is not True:
        return None
    reference = audit.outcome.reference
    is_open = "log sd" in reference.prior.lead.beliefs
    is_open = is_open and reference.precision.fitted < _ENOUGH_COORDINATES
    if (left := variance_left(audit)) < (0.5 if is_open else 0.8):
        return None
    advice = (
        "They cannot tell how much the field varies either, so the intervals may be far too "
        "narrow. Set prior.sd to θ's sd in such ground: about 0.5 if it is uniform, and 2 or 3 "
        "with both clay and gravel."
        if is_open
        else "The intervals are therefore only as good as the prior."
    )
    return Finding(
        "prior_dominated",
        f"Apart from its level, the readings leave about {min(round(left, 1), 1):.0%} of the "
        f"field's prior variance. {advice} More readings, or other experiments, would teach more.",
    )


def variance_left(audit: Audit) -> float:
    """The share of the prior's variance, of θ less its mean over the region. Collective.

    A learned sd counts as at least a typical one, since a field that is found to be flat is known.
    """
    reference, mesh = audit.outcome.reference, audit.case.inputs.mesh
    random, centres = keyed_random(0, "variance left"), cell_centres(mesh)
    cutoff = audit.case.priors.region.cutoff(centres)
    weights = cell_volumes(mesh) * (cutoff >= cutoff.max() - 1e-9)
    field = reference.prior.at(random.choice(centres, _POINTS, p=weights / weights.sum()))
    fit, target = reference.fit, reference.target
    if belief := reference.prior.lead.beliefs.get("log sd"):
        fit = fit.with_hyper(
            target, {**fit.hyper, "log sd": max(fit.hyper["log sd"], belief.centre)}
        )
    law = target.law(fit.hyper)
    before = np.array([law.sample(random) - law.centre for _ in range(_DRAWS)])
    after = fit.precision(target).sample(random, _DRAWS)
    prior, posterior = (field.apply(rows.T.copy()).var(axis=0).mean() for rows in (before, after))
    return float(posterior / prior) if prior else 0.0
