"""Sampling the true posterior: as a method, and as the default method's correction."""

from dataclasses import replace
from math import ceil

import numpy as np

from dolfinx_besov.app.inversion import Inversion
from dolfinx_besov.core.driver import Driver
from dolfinx_besov.fitting.anchor import Anchor
from dolfinx_besov.inference.fit import Fit
from dolfinx_besov.inference.mcmc import Chains, Effort, Sampler
from dolfinx_besov.inference.members import Member, from_chains
from dolfinx_besov.inference.target import Target
from dolfinx_besov.wavelets.basis import Basis

_WATCHED_POINTS = 64
_CORRECTION = Effort(effective_draws=100, r_hat=1.1, warmup=40, most_draws=1000, most_leaps=100)


def full_effort(inversion: Inversion) -> Effort:
    """That of `method = "mcmc"`. Unless it is given, a cheap model gets a larger sample."""
    inference = inversion.settings.inference
    affordable = int(np.clip(1.6 / inversion.solve_cost, 400, 1600))
    return Effort(inference.chains, inference.effective_draws or affordable)


def sample(driver: Driver, anchor: Anchor, effort: Effort) -> Chains:
    """Chains in the anchor's own basis, spread over the ensemble. Collective."""
    target = anchor.inversion.target(anchor.basis, anchor.scale_spread)
    return driver.run(
        "sampling", _sampler(anchor.inversion, anchor.basis, target, anchor.fit, effort)
    )


def corrected_members(
    driver: Driver, anchor: Anchor, bases: list[Basis]
) -> tuple[tuple[Member, ...], Chains | None]:
    """A sampled member for each basis, or none if chains do not mix with a bounded effort.

    With one basis, the sampler's last state comes too. Collective.
    """
    inversion = anchor.inversion
    if len(bases) == 1:
        if not (chains := sample(driver, anchor, _CORRECTION)).status.converged:
            return (), None
        field = inversion.summary_projection(anchor.basis)
        return (from_chains(anchor.target(anchor.basis), chains, field),), chains

    # A warm-up in one basis shows cheaply whether the others are worth starting.
    if not sample(driver, anchor, replace(_CORRECTION, chains=2, most_draws=1)).trace.size:
        return (), None
    share = Effort(
        chains=1,
        effective_draws=ceil(_CORRECTION.effective_draws / len(bases)),
        r_hat=np.inf,
        warmup=30,
        most_draws=max(3000 // len(bases), 100),
        most_leaps=4 * _CORRECTION.most_leaps,
    )

    def finish(number: int, basis: Basis, target: Target, fit: Fit) -> Member | None:
        target = replace(target, seed=target.seed + number)
        chains = Driver().run("", _sampler(inversion, basis, target, fit, share))
        if not chains.status.converged:
            return None
        return from_chains(target, chains, inversion.summary_projection(basis))

    members = tuple(
        filter(None, anchor.each(driver, bases, len(bases), finish, "sampling each basis"))
    )
    return members if len(members) == len(bases) else (), None


def _sampler(
    inversion: Inversion, basis: Basis, target: Target, fit: Fit, effort: Effort
) -> Sampler:
    watch = inversion.summary_projection(basis, _WATCHED_POINTS)
    return Sampler(target, fit, replace(inversion.hyperprior, alpha=False), watch, effort)
