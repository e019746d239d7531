"""The readings that together teach most about a target, judged from posterior draws.

Each choice takes what its readings would explain out of the target and of all other candidates,
as a Kalman update does. A target, whether one number or a whole field, enters only through the
inner products of its draws: a `gram` matrix, (draws, draws).

A sample's covariances flatter whichever of many candidates they choose. So the variance that is
left is measured on draws that had no part in the choice.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from dolfinx_besov.core.maps import Array, Indices, Mask

_FOLDS = 5


@dataclass(frozen=True)
class Choice:
    """The chosen batches, best first, and the share of the variance that is left after each."""

    batches: Indices
    left: Array


def choose(readings: Array, noise: Array, batch: Indices, gram: Array, count: int) -> Choice:
    """Choose `count` batches of candidate readings.

    Args:
        readings: (draws, candidates). Draws that depend on each other must be next to each other.
        noise: Each candidate's sd.
        batch: Each candidate's batch, counted from 0.
    """
    signals = (readings - readings.mean(axis=0)) / noise
    gram = gram - gram.mean(axis=0) - gram.mean(axis=1)[:, None] + gram.mean()
    # A draw's products with itself and its mirror image would credit any reading with a gain.
    apart = np.triu(gram, 2) + np.tril(gram, -2)
    members = np.split(np.argsort(batch, kind="stable"), np.cumsum(np.bincount(batch))[:-1])
    gains, pairs = np.zeros(count), np.arange(len(gram)) // 2
    for fold in range(_FOLDS):
        held = pairs % _FOLDS == fold
        picks = _greedy(signals[~held], apart[np.ix_(~held, ~held)], members, count)
        for taken in range(count):
            rows = np.concatenate([members[pick] for pick in picks[: taken + 1]])
            gains[taken] += _held_out_gain(signals[:, rows], gram, held)
    left = 1 - gains / (np.trace(gram) or 1)
    return Choice(_greedy(signals, apart, members, count), np.minimum.accumulate(left.clip(0, 1)))


def _greedy(signals: Array, gram: Array, members: Sequence[Indices], count: int) -> Indices:
    """`signals` are in units of their noise."""
    signals = signals / np.sqrt(len(signals))
    several = {number: rows for number, rows in enumerate(members) if len(rows) > 1}
    first = np.array([rows[0] for rows in members])
    variances = np.einsum("nc,nc->c", signals, signals)
    explained = np.einsum("nc,nc->c", signals, gram @ signals)
    # What is new in each reading taken so far, and every candidate's covariance with that.
    news, shares = np.empty((len(signals), 0)), np.empty((0, signals.shape[1]))
    picks: list[int] = []
    for _ in range(count):
        gains = (explained / (1 + variances.clip(min=0)))[first]
        for number, rows in several.items():
            rest = signals[:, rows] - news @ shares[:, rows]
            covariance = signals[:, rows].T @ rest + np.eye(len(rows))
            gains[number] = np.trace(np.linalg.solve(covariance, rest.T @ gram @ rest))
        gains[picks] = -np.inf
        picks.append(int(np.argmax(gains)))
        for row in members[picks[-1]]:
            new = (signals[:, row] - news @ shares[:, row]) / np.sqrt(1 + max(variances[row], 0))
            share, pull = np.array([new, gram @ new]) @ signals
            pull -= (new @ gram @ news) @ shares
            explained += share * (share * (new @ gram @ new) - 2 * pull)
            variances -= share**2
            news, shares = np.column_stack([news, new]), np.vstack([shares, share])
    return np.array(picks)


def _held_out_gain(signals: Array, gram: Array, held: Mask) -> float:
    """The squares that some readings take off the target's held-out draws, by regression."""
    count, unit = np.count_nonzero(~held), np.eye(signals.shape[1])
    root = linalg.cholesky(signals[~held].T @ signals[~held] / count + unit, lower=True)
    whiten = linalg.solve_triangular(root, unit, lower=True).T
    news, tests = signals[~held] @ whiten, signals[held] @ whiten
    pulls = gram[:, ~held] @ news / count
    slopes = news.T @ pulls[~held] / count
    # The slopes' own sampling error is no loss to a real fit. It comes from each draw's residual,
    # with itself and with its neighbours.
    errors, halves, own = 0 * slopes, pulls[~held] - news @ slopes / 2, gram[np.ix_(~held, ~held)]
    for one, other, lag in (slice(None), slice(None), 0), (slice(-1), slice(1, None), 1):
        crossed = np.vecdot(news[one], halves[other]) + np.vecdot(news[other], halves[one])
        errors += (1 + lag) * news[one].T * (np.diagonal(own, lag) - crossed) @ news[other]
    spread = tests.T @ tests + len(tests) * whiten.T @ whiten
    return float(2 * np.sum(pulls[held] * tests) - np.sum((slopes - errors / count**2) * spread))
