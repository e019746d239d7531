"""Choosing, by the evidence, whatever of the prior and the noise the user left open."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dolfinx_besov.app.inversion import Inversion
from dolfinx_besov.core.driver import Driver
from dolfinx_besov.fitting.anchor import learn
from dolfinx_besov.fitting.rival_bases import choose_level, choose_wavelet
from dolfinx_besov.inference.fit import Fit, start_from_prior, start_from_sample
from dolfinx_besov.inference.target import Hyperparameters
from dolfinx_besov.wavelets.basis import Basis, lattice_shifts

_SCALE_SPREAD = 1.0
_MOST_SHIFTS = 16


@dataclass(frozen=True, eq=False)
class Design:
    """The chosen prior.

    Attributes:
        basis: The untranslated basis.
        scale_spread: The prior sd of log ρ(x); 0 for a scale that is the same everywhere.
        fit: The correlated fit at which the choice was made, if there was one to make.
        evidence: The log evidence of each wavelet that was tried.
    """

    basis: Basis
    hyper: Hyperparameters
    shifts: int
    scale_spread: float
    fit: Fit | None
    evidence: dict[str, float]

    @property
    def bases(self) -> list[Basis]:
        shifts = lattice_shifts(self.shifts, self.basis.dimension)
        return [replace(self.basis, shift=shift) for shift in shifts]


def choose_design(inversion: Inversion, driver: Driver) -> Design:
    """Collective."""
    given, plan = inversion.settings.prior, inversion.plan
    left = inversion.settings.left_to_data
    shifts = None if "shifts" in left else given.shifts or 1
    spread = None if "scale_spread" in left else given.scale_spread or 0.0
    has_rivals = spread is None or len(plan.wavelets) > 1 or plan.max_level < plan.finest_level
    if not (has_rivals or inversion.hyperprior.learns or spread or shifts is None):
        return Design(plan.basis(), inversion.first_guess, shifts, 0.0, None, {})

    # Rival priors are told apart on a sample of the readings, if there are very many.
    trial = inversion.thinned() if has_rivals else inversion
    start = partial(start_from_prior, hyper=trial.first_guess)
    anchor = learn(driver, "learning the prior", trial, trial.plan.basis(), spread or 0.0, start)
    if spread is None:
        name, even = "learning where the field is rough", anchor
        uneven = learn(driver, name, trial, even.basis, _SCALE_SPREAD, lambda _: even.fit)
        anchor = max(even, uneven, key=lambda rival: rival.evidence)
    anchor, evidence = choose_wavelet(anchor, driver, translated=shifts != 1)
    anchor = choose_level(anchor, driver, plan.finest_level, translated=shifts != 1)
    basis, spread = anchor.basis, anchor.scale_spread
    if trial is not inversion:
        start = partial(start_from_sample, other=anchor.fit)
        anchor = learn(driver, "learning from every reading", inversion, basis, spread, start)
    shifts = shifts or int(np.clip(anchor.affordable_fits, 1, _MOST_SHIFTS))
    return Design(basis, anchor.fit.hyper, shifts, spread, anchor.fit, evidence)
