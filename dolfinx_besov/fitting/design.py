"""Choosing, by the evidence, whatever of the prior and the noise the user left open."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dolfinx_besov.fitting.anchor import LOOSE_TOLERANCE, Anchor
from dolfinx_besov.inference.correlated import Correlated, log_evidence
from dolfinx_besov.inference.driver import Batch, Driver
from dolfinx_besov.inference.fit import Fit, start_from_prior, start_from_sample
from dolfinx_besov.inference.target import Hyperparameters
from dolfinx_besov.maps import Array
from dolfinx_besov.problem.inversion import Inversion
from dolfinx_besov.wavelets.basis import Basis, lattice_shifts

_SCALE_SPREAD = 1.0
_MOST_SHIFTS = 16
# The estimated seconds of one core that the translated fits may take together.
_SHIFT_BUDGET = 60.0
# The log evidence varies with the translation, but seldom by this much.
_DECISIVE = 60.0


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
    anchor = _learn(driver, "learning the prior", trial, trial.plan.basis(), spread or 0.0)
    if spread is None:
        name = "learning where the field is rough"
        rival = _learn(driver, name, trial, anchor.basis, _SCALE_SPREAD, anchor.fit)
        anchor = max(anchor, rival, key=_evidence)
    evidence: dict[str, float] = {}
    if len(plan.wavelets) > 1:
        anchor, evidence = _choose_wavelet(anchor, driver, translated=shifts != 1)
    while anchor.basis.max_level < plan.finest_level and (
        finer := _refine(anchor, driver, shifts != 1)
    ):
        anchor = finer
    basis, spread = anchor.basis, anchor.scale_spread
    if trial is not inversion:
        start = start_from_sample(inversion.target(basis, spread), anchor.fit)
        anchor = _learn(driver, "learning from every reading", inversion, basis, spread, start)
    shifts = shifts or int(np.clip(_affordable_fits(anchor), 1, _MOST_SHIFTS))
    return Design(basis, anchor.fit.hyper, shifts, spread, anchor.fit, evidence)


def _learn(
    driver: Driver,
    name: str,
    inversion: Inversion,
    basis: Basis,
    spread: float,
    start: Fit | None = None,
) -> Anchor:
    target = inversion.target(basis, spread)
    start = start or start_from_prior(target, inversion.first_guess)
    fit = driver.run(name, Correlated(target, start, inversion.hyperprior, LOOSE_TOLERANCE))
    return Anchor(inversion, basis, spread, fit)


def _evidence(anchor: Anchor) -> float:
    target = anchor.inversion.target(anchor.basis, anchor.scale_spread)
    return log_evidence(target, anchor.fit, anchor.fit.precision(target))


def _choose_wavelet(
    anchor: Anchor, driver: Driver, translated: bool
) -> tuple[Anchor, dict[str, float]]:
    """The fit with the best wavelet, and each candidate's log evidence."""
    evidence, hypers = _compare_wavelets(anchor, driver, translated)
    inversion, best = anchor.inversion, max(evidence, key=evidence.__getitem__)
    if best == anchor.basis.wavelet:
        return anchor, evidence
    basis = inversion.plan.basis(best)
    start = anchor.start_in(basis, hypers[best])
    rival = _learn(driver, f"learning with {best}", inversion, basis, anchor.scale_spread, start)
    # At high contrast the tangent can promise a fit that the true model does not allow.
    if (gap := _evidence(rival) - _evidence(anchor)) < -_DECISIVE:
        return anchor, evidence | {best: evidence[anchor.basis.wavelet] + gap}
    return rival, evidence


def _compare_wavelets(
    anchor: Anchor, driver: Driver, translated: bool
) -> tuple[dict[str, float], dict[str, Hyperparameters]]:
    """Each candidate's log evidence, as a mean over a few translations, and its hyperparameters."""
    plan, dimension = anchor.inversion.plan, anchor.basis.dimension

    def score(shift: Array, wavelet: str) -> tuple[float, Hyperparameters]:
        basis = replace(plan.basis(wavelet), shift=shift)
        return anchor.linearized_evidence(basis, hypers[wavelet])

    shifts = _typical_shifts(dimension, min(_affordable_fits(anchor) // 5, 3) * translated)
    running = list(plan.wavelets)
    hypers = dict.fromkeys(running, anchor.fit.hyper)
    scores: dict[str, list[float]] = {wavelet: [] for wavelet in running}
    for number, shift in enumerate(shifts, start=1):
        batch = Batch(partial(score, shift), running, anchor.inversion.team.ensemble)
        results = driver.run(f"comparing wavelets ({number})", batch).items
        for wavelet, (evidence, hyper) in zip(running, results, strict=True):
            scores[wavelet].append(evidence)
            hypers[wavelet] = hyper
        lead = max((scores[wavelet] for wavelet in running), key=np.mean)
        running = [w for w in running if np.mean(scores[w]) > np.mean(lead) - _DECISIVE / number]
        if len(running) == 1:
            break
    # A candidate that dropped out is compared with the leader on the translations that it had.
    behind = {w: min(np.mean(own) - np.mean(lead[: len(own)]), 0) for w, own in scores.items()}
    return {wavelet: float(np.mean(lead) + gap) for wavelet, gap in behind.items()}, hypers


def _refine(anchor: Anchor, driver: Driver, translated: bool) -> Anchor | None:
    """The fit with one more level, if that explains the readings far better.

    Precise readings drive a basis that is too coarse to wild values.
    """
    inversion, basis, hyper = anchor.inversion, anchor.basis, anchor.fit.hyper
    finer = replace(basis, max_level=basis.max_level + 1)
    shift = _typical_shifts(basis.dimension, int(translated))[0]

    def score(candidate: Basis) -> float:
        return anchor.linearized_evidence(replace(candidate, shift=shift), hyper)[0]

    batch = Batch(score, [basis, finer], inversion.team.ensemble)
    coarse, fine = driver.run(f"trying level {finer.max_level}", batch).items
    if fine - coarse < _DECISIVE:
        return None
    name, start = f"learning with level {finer.max_level}", anchor.start_in(finer, hyper)
    return _learn(driver, name, inversion, finer, anchor.scale_spread, start)


def _typical_shifts(dimension: int, count: int) -> Array:
    """The untranslated basis only if `count` is 0, since edges along the mesh favour it."""
    return lattice_shifts(7, dimension)[1 : 1 + count] if count else np.zeros((1, dimension))


def _affordable_fits(anchor: Anchor) -> int:
    """How many fits like this one the budget allows."""
    (rank, size), solve = anchor.fit.sketch.rows.shape, anchor.inversion.solve_cost
    dense = 1e-9 * rank**2 * (size + rank + anchor.inversion.likelihood.scaled)
    sketches = rank * solve / 5
    return int(_SHIFT_BUDGET / (dense + sketches + 10 * solve))
