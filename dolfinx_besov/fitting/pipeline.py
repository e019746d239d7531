"""The stages of each method, in order."""

from dataclasses import dataclass, replace
from math import hypot
from typing import Literal

from dolfinx_besov.app.inversion import Inversion
from dolfinx_besov.app.memory import STORED_DRAWS
from dolfinx_besov.core.driver import Driver
from dolfinx_besov.core.maps import Array
from dolfinx_besov.fitting.anchor import Anchor
from dolfinx_besov.fitting.design import Design, choose_design
from dolfinx_besov.fitting.mean_field import (
    chosen_family,
    estimate_elbo,
    fit_mean_field,
    mean_field_members,
)
from dolfinx_besov.fitting.mixture import gaussian_members
from dolfinx_besov.fitting.sampling import corrected_members, full_effort, sample
from dolfinx_besov.inference.correlated import Correlated, log_evidence
from dolfinx_besov.inference.diagnostics import Departure, measure_departure
from dolfinx_besov.inference.fit import start_from_prior
from dolfinx_besov.inference.mcmc import Chains
from dolfinx_besov.inference.members import (
    Member,
    from_chains,
    from_correlated,
    from_mean_field,
    from_point,
    mixture_moments,
)
from dolfinx_besov.inference.mode import Mode
from dolfinx_besov.inference.sampled import Estimate
from dolfinx_besov.priors.besov import BesovPrior

type Correction = Literal["none", "sampling", "widening"]

# A departure from the linearisation of more posterior sds than this is corrected.
LARGE_DEPARTURE = 0.25
# The correction takes some 20,000 gradients, so it samples only where one takes this few seconds.
MOST_SAMPLED_COST = 0.02


@dataclass(frozen=True, eq=False)
class Outcome:
    """All that a run found.

    Attributes:
        members: The posterior's members. Member i has the basis `design.bases[i % shifts]`.
        mean_field: The mean-field fit in the untranslated basis, and `elbo` its bound.
        departure: The self-check of the untranslated fit, and `departure_sds` its verdict.
        chains: The sampler's last state, if one sampler made the posterior.
    """

    design: Design
    prior: BesovPrior
    members: tuple[Member, ...]
    theta_mean: Array
    theta_variance: Array
    mean_field: Member
    mean_field_variances: Array
    elbo: Estimate
    log_evidence: float
    rank: int
    departure: Departure
    departure_sds: float
    correction: Correction
    chains: Chains | None


def fit_posterior(inversion: Inversion, driver: Driver) -> Outcome:
    """Collective."""
    method, family = inversion.settings.inference.method, chosen_family(inversion.settings)
    design = choose_design(inversion, driver)
    target = inversion.target(design.basis, design.scale_spread)
    field, prior = inversion.summary_projection(design.basis), target.prior(design.hyper)

    start = design.fit or start_from_prior(target, design.hyper)
    is_answer = method == "meanfield"
    first = fit_mean_field(driver, target, family, start, is_answer)
    elbo = estimate_elbo(driver, inversion, target, family, first)
    mean_field = from_mean_field(target, first, family, field, STORED_DRAWS * is_answer)

    fit = driver.run("correlated", Correlated(target, design.fit or first))
    precision = fit.precision(target)
    evidence = log_evidence(target, fit, precision)
    gaussian = from_correlated(
        target, fit, precision, field, STORED_DRAWS * (method == "correlated"), 0
    )
    departure = measure_departure(target, fit, precision, field)
    departure_sds = departure.in_sds(gaussian.theta_variance)
    anchor = Anchor(inversion, design.basis, design.scale_spread, fit)

    curved = method == "correlated" and (departure_sds > LARGE_DEPARTURE or departure.failures > 0)
    chains: Chains | None = None
    members: tuple[Member, ...] = ()
    if curved and fit.status.converged and inversion.solve_cost < MOST_SAMPLED_COST:
        members, chains = corrected_members(driver, anchor, design.bases)
    correction: Correction = "sampling" if members else "widening" if curved else "none"

    if method == "map":
        mode = Mode(target, first)
        peak = driver.run("mode", mode)
        members = (from_point(mode.coefficients(peak), peak.hyper, field, peak.status.converged),)
    elif method == "mcmc":
        chains = sample(driver, anchor, full_effort(inversion))
        members = (from_chains(target, chains, field),)
    elif method == "meanfield":
        alone = design.shifts == 1
        members = (
            (mean_field,) if alone else mean_field_members(driver, anchor, design.bases, family)
        )
    elif not members:
        uncertainty = inversion.hyperprior.uncertainty(target, precision)
        members = gaussian_members(driver, anchor, design.bases, uncertainty, gaussian)

    if design.fit and not design.fit.status.converged:
        members = tuple(replace(member, converged=False) for member in members)
    mean, variance = mixture_moments(members)
    if correction == "widening":
        variance = variance + departure.theta_squares
        stretch = hypot(1, departure_sds)
        members = tuple(replace(member, draws=stretch * member.draws) for member in members)
    variances = family.factors(prior, first.mean, first.curvature).variance
    return Outcome(
        design,
        prior,
        members,
        mean,
        variance,
        mean_field,
        variances,
        elbo,
        evidence,
        fit.sketch.rank,
        departure,
        departure_sds,
        correction,
        chains,
    )
