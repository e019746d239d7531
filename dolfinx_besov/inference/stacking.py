"""Weighing kinds of prior by how well they predict readings that they were not fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import softmax

from dolfinx_besov.core.driver import Batch, Driver
from dolfinx_besov.core.ensemble import keyed_random
from dolfinx_besov.core.maps import Array, Chain, Indices
from dolfinx_besov.inference.anchor import Anchor
from dolfinx_besov.inference.fit import Fit
from dolfinx_besov.observations.offsets import LessOffsets
from dolfinx_besov.priors.prior import Prior
from dolfinx_besov.priors.unknown import COEFFICIENT

FEWEST_BATCHES = 20
"""Fewer cannot tell priors apart, so the first, which claims least, then stands alone."""

_FOLDS = 5
_DRAWS = 128
# More held-out readings than this seldom change a decision.
_ENOUGH = 150
# A prior that trails the best by this many standard errors cannot win.
_HOPELESS = 2.5
_LEAST_YIELDED = 0.04


@dataclass(frozen=True, eq=False)
class Trial:
    """One prior's fit without one fold, and its log density for each of that fold's batches."""

    fit: Fit
    scores: Array


def stack(driver: Driver, pilot: Anchor, rivals: Sequence[Prior]) -> list[tuple[Anchor, float]]:
    """For the pilot's prior and each rival, a fit to most of the readings, and its weight.

    Collective.
    """
    whole, ensemble = pilot.alone(), pilot.inversion.ensemble
    batch = np.unique(pilot.inversion.readings.batch, return_inverse=True)[1]
    # Not the user's seed, which must not sway the weights.
    fold = keyed_random(0, "folds").permutation(batch.max() + 1)[batch] % _FOLDS

    def trial(number: int, smooth: Anchor, member: int) -> Trial:
        anchor = smooth.under(Driver(), "", rivals[member - 1]) if member else smooth
        scores = _held_out(anchor, whole, np.flatnonzero(fold == number))
        return Trial(anchor.fit.without_sketch(), scores)

    running, trials = list(range(1 + len(rivals))), dict[tuple[int, int], Trial]()
    scores = np.empty((len(running), 0))
    for number in range(int(fold.max()) + 1):
        stage, rest = f"fold-{number + 1}", pilot.inversion.keeping(np.flatnonzero(fold != number))
        work = partial(
            trial, number, pilot.to(driver, f"{stage}/{pilot.prior.lead.name}", rest).alone()
        )
        # The dearest first, so that the ranks end together.
        jobs = running[::-1]
        done = driver.run(stage, Batch(work, jobs, ensemble, len(jobs))).items
        trials |= {(number, member): each for member, each in zip(jobs, done, strict=True)}
        scores = np.array(
            [np.concatenate([trials[n, m].scores for n in range(number + 1)]) for m in running]
        )
        gaps = scores[scores.sum(axis=1).argmax()] - scores
        hopeful = gaps.mean(axis=1) <= _HOPELESS * gaps.std(axis=1) / np.sqrt(gaps.shape[1])
        hopeful |= gaps.shape[1] < 20
        running, scores = list(np.compress(hopeful, running)), scores[hopeful]
        if len(running) == 1 or np.sum(fold <= number) >= _ENOUGH:
            break
    weights = dict(zip(running, _weights(scores), strict=True))
    found = []
    for member, lead in enumerate([pilot.prior.lead, *rivals]):
        prior = pilot.prior.led_by(lead.following(pilot.prior.describe(pilot.fit.hyper)))
        anchor = Anchor(whole.inversion, prior, trials[0, member].fit)
        found.append((anchor, float(weights.get(member, 0))))
    return _for_the_unseen(found, whole)


def _for_the_unseen(found: list[tuple[Anchor, float]], pilot: Anchor) -> list[tuple[Anchor, float]]:
    """A coupled prior takes what no reading sees for flat, and no held-out reading can object.

    So it yields to the pilot, the more so the more of θ's variance that leaves unresolved.
    """
    run, field = pilot.prior.runs[0], pilot.prior.lead.at(pilot.inversion.points[COEFFICIENT])
    random, law = keyed_random(0, "unseen"), pilot.target.law(pilot.fit.hyper)
    after = pilot.precision.sample(random, _DRAWS)
    before = np.array([law.sample(random) - law.centre for _ in range(_DRAWS)])
    left, whole = (
        field.apply(rows[:, run].T.copy()).var(axis=0).mean() for rows in (after, before)
    )
    share = np.clip((left / whole) ** 1.5, _LEAST_YIELDED, 1)
    yielded = [share * weight * bool(anchor.prior.coupling) for anchor, weight in found]
    yielded[0] -= sum(yielded)
    return [(anchor, weight - less) for (anchor, weight), less in zip(found, yielded, strict=True)]


def _held_out(anchor: Anchor, whole: Anchor, rows: Indices) -> Array:
    """The log predictive density of each batch of the rows, summed over its readings."""
    readings, fit = whole.inversion.readings, anchor.fit
    sd = readings.sigma * readings.inflation * np.where(readings.sites.is_state, fit.noise, 1)
    deciding = ~np.isin(np.arange(len(readings)), rows) / sd**2
    offsets = LessOffsets(readings.offset, np.ones(len(readings)), deciding)
    point = Chain(whole.inversion.predictions(anchor.prior), offsets).linearize(fit.mean)
    draws = anchor.precision.sample(keyed_random(0, "held out"), _DRAWS)
    spread = np.mean(anchor.target.products(point.jvp, draws)[:, rows] ** 2, axis=0)
    # An offset that no other reading tells of leaves the reading free, under every prior.
    doubt = np.append(1 / offsets.totals.clip(min=1e-200), 0)[readings.offset[rows]]
    variance = sd[rows] ** 2 + spread + doubt
    errors = (offsets(readings.value) - point.value)[rows]
    batch = np.unique(readings.batch[rows], return_inverse=True)[1]
    densities = -(errors**2 / variance + np.log(variance)) / 2
    return np.bincount(batch, densities) / np.bincount(batch)


def _weights(scores: Array) -> Array:
    """The mean of two rules, since each alone can be misled.

    Stacking finds the mixture with the greatest held-out density, but rewards a prior that is too
    sure of itself as a way to heavier tails. The chance that a prior predicts best, by the Bayesian
    bootstrap, does not, but it ignores what priors add to one another.
    """
    count, batches = scores.shape
    stacked = np.full(count, 1 / count)
    for _ in range(500):
        stacked = softmax(scores + np.log(stacked[:, None] + 1e-300), axis=0).mean(axis=1)
    shares = keyed_random(0, "bootstrap").dirichlet(np.ones(batches), 500)
    return (stacked + softmax(batches * shares @ scores.T, axis=1).mean(axis=0)) / 2
