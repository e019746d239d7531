"""Resuming from a checkpoint of format 1.

Its stages had other names and other hyperparameters, so its latest fit becomes the start of the
first fit. A sampler's draws are kept as they are, and with them the basis that it had chosen.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from dolfinx_besov.inference.fit import start_at
from dolfinx_besov.inference.inversion import Inversion
from dolfinx_besov.inference.methods.mcmc import Chains
from dolfinx_besov.inference.pipeline import Plan
from dolfinx_besov.priors.besov import Besov
from dolfinx_besov.priors.product import Product

CHANGED_CLASSES = ("Fit", "Hyperparameters", "Member")
"""They are read as dictionaries."""

_KEPT_BASIS = "format-1/basis"


def migrated(states: dict[str, Any], inversion: Inversion, plan: Plan) -> dict[str, Any]:
    """The states to resume with, under `kept_plan`. Collective."""
    found: dict[str, Any] = {}
    if not isinstance(plan.prior.lead, Besov):
        return found
    for chains in (each for each in states.values() if isinstance(each, Chains)):
        basis = _basis_of_size(plan.prior, chains.positions.shape[1])
        if basis and plan.method == "mcmc":
            prior = kept_plan(plan, {_KEPT_BASIS: basis}).prior
            found = {_KEPT_BASIS: basis, "mcmc": _chains(chains, prior)}
    prior = kept_plan(plan, found).prior
    fits = [s for s in states.values() if isinstance(s, dict) and s["mean"].size == prior.size]
    if fits:
        level, hyper = _levels(fits[-1]["hyper"], prior)
        found["pilot-1"] = start_at(inversion.target(prior), fits[-1]["mean"], hyper, level)
    return found


def kept_plan(plan: Plan, states: dict[str, Any]) -> Plan:
    """The plan with no choice of basis left open, if a sampler of format 1 had made it."""
    if _KEPT_BASIS not in states or not isinstance(lead := plan.prior.lead, Besov):
        return plan
    lead = replace(lead, basis=replace(lead.basis, **states[_KEPT_BASIS]))
    lead = replace(lead, wavelets=(), finest_level=0)
    return replace(plan, prior=plan.prior.led_by(lead), kinds=[lead])


def _basis_of_size(prior: Product, size: int) -> dict[str, Any] | None:
    """Format 1 did not name it. Each candidate has its own number of functions."""
    lead = prior.lead
    assert isinstance(lead, Besov)
    found = [
        {"wavelet": wavelet, "max_level": level}
        for wavelet in lead.wavelets or [lead.basis.wavelet]
        for level in range(max(lead.finest_level, lead.basis.max_level) + 1)
        if replace(lead.basis, wavelet=wavelet, max_level=level).size - lead.size
        == size - prior.size
    ]
    return found[0] if len(found) == 1 else None


def _levels(old: dict[str, Any], prior: Product) -> tuple[float, dict[str, float]]:
    hyper = {name: old.get(name, value) for name, value in prior.first_guess.items()}
    if "log sd" in hyper:
        hyper["log sd"] += np.log(old["scale"] / prior.describe(hyper)["scale"])
    return old["noise"], hyper


def _chains(old: Chains, prior: Product) -> Chains:
    """The trace now follows the learned sd too, which is in proportion to the scale."""
    hypers, trace = tuple(_levels(each, prior) for each in old.hypers), old.trace  # type: ignore[arg-type]
    if "log sd" in (hyper := hypers[0][1]):
        sds = hyper["log sd"] + np.log(trace[..., 1] / prior.describe(hyper)["scale"])
        trace = np.insert(trace, 2, sds, axis=2)
    return replace(old, hypers=hypers, trace=trace)
