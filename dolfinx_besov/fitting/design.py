"""Choosing, by the evidence, whatever of the prior and the noise the user left open."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dolfinx_besov.inference.correlated import Correlated, log_evidence
from dolfinx_besov.inference.driver import Batch, Driver
from dolfinx_besov.inference.ensemble import Ensemble
from dolfinx_besov.inference.newton import Fit, start_from_prior
from dolfinx_besov.inference.target import Hyperparameters, Target
from dolfinx_besov.maps import Map, Tangent
from dolfinx_besov.problem.inversion import Inversion
from dolfinx_besov.wavelets.basis import Basis, lattice_shifts

# Fits that only guide a choice, or that are averaged with many others, may stop sooner.
LOOSE_TOLERANCE = 0.5
_SCALE_SPREAD = 1.0
_MOST_SHIFTS = 16
# The estimated seconds of one core that the translated fits may take together.
_SHIFT_BUDGET = 80.0
# The evidence varies with the translation. A wavelet this far behind is not tried in more.
_HOPELESS = 60.0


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
    given, plan, hyperprior = inversion.settings.prior, inversion.plan, inversion.hyperprior
    # Only the default method departs from the paper's single prior without being asked to.
    unasked = inversion.settings.inference.method == "correlated" and not plan.literal
    shifts = given.shifts or (None if unasked else 1)
    spread = given.scale_spread
    if spread is None and not (unasked and given.scale == "learn" and shifts != 1):
        spread = 0.0
    basis = plan.basis()
    if not (hyperprior.learns or spread != 0 or shifts is None or len(plan.wavelets) > 1):
        return Design(basis, inversion.first_guess, shifts or 1, 0.0, None, {})

    def learn(name: str, target: Target, start: Fit) -> Fit:
        return driver.run(name, Correlated(target, start, hyperprior, LOOSE_TOLERANCE))

    target = inversion.target(basis, spread or 0)
    fit = learn("learning the prior", target, start_from_prior(target, inversion.first_guess))
    affordable = _affordable_fits(inversion, fit)
    if spread is None:
        varying = inversion.target(basis, _SCALE_SPREAD)
        rival = learn("learning where it is rough", varying, fit)
        wins = _evidence(varying, rival) > _evidence(target, fit)
        spread, fit = (_SCALE_SPREAD, rival) if wins else (0.0, fit)

    evidence: dict[str, float] = {}
    if len(plan.wavelets) > 1:
        tangent = linearized_residuals(inversion, basis, fit)
        rounds = 1 if shifts == 1 else min(max(affordable // 5, 1), 3)
        evidence, hyper = _compare_wavelets(inversion, driver, tangent, fit, spread, rounds)
        if (best := max(evidence, key=evidence.__getitem__)) != basis.wavelet:
            basis = plan.basis(best)
            linear = inversion.target(basis, spread, tangent)
            fit = learn(
                f"changing to {best}",
                linear,
                start_from_prior(linear, hyper[best], fit.sketch.directions),
            )
            fit = learn(
                f"learning with {best}", inversion.target(basis, spread), replace(fit, drift=np.inf)
            )
    shifts = shifts or min(max(affordable, 1), _MOST_SHIFTS)
    return Design(basis, fit.hyper, shifts, spread, fit, evidence)


def linearized_residuals(inversion: Inversion, basis: Basis, fit: Fit) -> Map:
    """The residuals' tangent at a fit's θ, which fits in other bases can share."""
    theta = inversion.forward.projection(basis, inversion.plan.has_constant)(fit.mean)
    return Tangent(inversion.residuals, theta)


def alone(target: Target) -> Target:
    """The target for a fit that one solve group does by itself."""
    return replace(target, ensemble=Ensemble())


def _compare_wavelets(
    inversion: Inversion, driver: Driver, tangent: Map, pilot: Fit, spread: float, rounds: int
) -> tuple[dict[str, float], dict[str, Hyperparameters]]:
    """Each candidate's mean log evidence over a few translations, and its hyperparameters."""

    def score(shift: np.ndarray, wavelet: str) -> tuple[float, Hyperparameters]:
        basis = replace(inversion.plan.basis(wavelet), shift=shift)
        target = alone(inversion.target(basis, spread, tangent))
        start = start_from_prior(target, hypers[wavelet], pilot.sketch.directions)
        fit = Driver().run("", Correlated(target, start, inversion.hyperprior, 4 * LOOSE_TOLERANCE))
        return _evidence(target, fit), fit.hyper

    running = list(inversion.plan.wavelets)
    hypers = dict.fromkeys(running, pilot.hyper)
    scores: dict[str, list[float]] = {wavelet: [] for wavelet in running}
    # Unlike the mixture's, these translations leave out zero, which edges along the mesh favour.
    shifts = lattice_shifts(7, pilot_dimension := inversion.inputs.mesh.dimension)[1 : 1 + rounds]
    for number, shift in enumerate(shifts if rounds > 1 else np.zeros((1, pilot_dimension))):
        batch = Batch(partial(score, shift), running, inversion.team.ensemble)
        results = driver.run(f"comparing wavelets ({number + 1})", batch).items
        for wavelet, (evidence, hypers[wavelet]) in zip(running, results, strict=True):
            scores[wavelet].append(evidence)
        best = max(np.mean(scores[wavelet]) for wavelet in running)
        running = [w for w in running if np.mean(scores[w]) > best - _HOPELESS / (number + 1)]
        if len(running) == 1:
            break
    # A candidate that dropped out is compared with the leader on the translations it had.
    lead = max((scores[wavelet] for wavelet in running), key=np.mean)
    behind = {w: np.mean(own) - np.mean(lead[: len(own)]) for w, own in scores.items()}
    return {wavelet: float(np.mean(lead) + gap) for wavelet, gap in behind.items()}, hypers


def _evidence(target: Target, fit: Fit) -> float:
    return log_evidence(target, fit, fit.precision(target))


def _affordable_fits(inversion: Inversion, fit: Fit) -> int:
    """How many fits like this one the budget allows."""
    rank, size = fit.sketch.rows.shape
    dense, sketches = 1e-9 * rank**2 * size, rank * inversion.solve_cost / 10
    return int(_SHIFT_BUDGET / (dense + sketches + 10 * inversion.solve_cost))
