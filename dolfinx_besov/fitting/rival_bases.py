"""Choosing the wavelet and the finest level by their evidence. All of it is collective."""

from dataclasses import replace
from functools import partial

import numpy as np

from dolfinx_besov.core.driver import Batch, Driver
from dolfinx_besov.core.maps import Array
from dolfinx_besov.fitting.anchor import Anchor
from dolfinx_besov.inference.target import Hyperparameters
from dolfinx_besov.wavelets.basis import Basis, lattice_shifts

# The log evidence varies with the translation, but seldom by this much.
_DECISIVE = 60.0


def choose_wavelet(
    anchor: Anchor, driver: Driver, translated: bool
) -> tuple[Anchor, dict[str, float]]:
    """The fit with the best wavelet, and each candidate's log evidence."""
    if len(anchor.inversion.plan.wavelets) == 1:
        return anchor, {}
    evidence, hypers = _compare_wavelets(anchor, driver, translated)
    best = max(evidence, key=evidence.__getitem__)
    if best == anchor.basis.wavelet:
        return anchor, evidence
    basis = replace(anchor.basis, wavelet=best)
    rival = anchor.learned_in(driver, f"learning with {best}", basis, hypers[best])
    # At high contrast the tangent can promise a fit that the true model does not allow.
    if (gap := rival.evidence - anchor.evidence) < -_DECISIVE:
        return anchor, evidence | {best: evidence[anchor.basis.wavelet] + gap}
    return rival, evidence


def choose_level(anchor: Anchor, driver: Driver, finest: int, translated: bool) -> Anchor:
    """The fit with more levels, for as long as each explains the readings far better.

    Precise readings drive a basis that is too coarse to wild values.
    """
    basis, hyper = anchor.basis, anchor.fit.hyper
    if basis.max_level >= finest:
        return anchor
    finer = replace(basis, max_level=basis.max_level + 1)
    shift = _typical_shifts(basis.dimension, int(translated))[0]

    def score(candidate: Basis) -> float:
        return anchor.linearized_evidence(replace(candidate, shift=shift), hyper)[0]

    batch = Batch(score, [basis, finer], anchor.inversion.team.ensemble)
    coarse, fine = driver.run(f"trying level {finer.max_level}", batch).items
    if fine - coarse < _DECISIVE:
        return anchor
    refined = anchor.learned_in(driver, f"learning with level {finer.max_level}", finer, hyper)
    return choose_level(refined, driver, finest, translated)


def _compare_wavelets(
    anchor: Anchor, driver: Driver, translated: bool
) -> tuple[dict[str, float], dict[str, Hyperparameters]]:
    """Each candidate's log evidence, as a mean over a few translations, and its hyperparameters."""
    plan, dimension = anchor.inversion.plan, anchor.basis.dimension

    def score(shift: Array, wavelet: str) -> tuple[float, Hyperparameters]:
        basis = replace(anchor.basis, wavelet=wavelet, shift=shift)
        return anchor.linearized_evidence(basis, hypers[wavelet])

    shifts = _typical_shifts(dimension, min(anchor.affordable_fits // 5, 3) * translated)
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


def _typical_shifts(dimension: int, count: int) -> Array:
    """The untranslated basis only if `count` is 0, since edges along the mesh favour it."""
    return lattice_shifts(7, dimension)[1 : 1 + count] if count else np.zeros((1, dimension))
