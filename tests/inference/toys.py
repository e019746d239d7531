"""Small posteriors with no PDE behind them."""

from dataclasses import dataclass

import numpy as np

from dolfinx_besov.core.driver import Driver
from dolfinx_besov.core.errors import SolverError
from dolfinx_besov.core.maps import Linearization, Map
from dolfinx_besov.inference.fit import start_at
from dolfinx_besov.inference.methods.correlated import Correlated
from dolfinx_besov.inference.methods.mean_field import MeanField
from dolfinx_besov.inference.target import Target
from dolfinx_besov.observations.likelihood import Likelihood
from dolfinx_besov.priors.prior import Belief, Prior


class Regression(Map):
    """A x − y, or exp(A x) − y. It fails where an exponent exceeds `limit`."""

    def __init__(self, matrix, data, curved=False, limit=np.inf):
        self.matrix, self.data, self.curved, self.limit = matrix, data, curved, limit
        self.failures = 0

    def linearize(self, x):
        signal = self.matrix @ x
        if signal.max() > self.limit:
            self.failures += 1
            raise SolverError("overflow")
        signal = np.exp(signal) if self.curved else signal
        slope = signal[:, None] if self.curved else 1
        return Linearization(
            signal - self.data,
            lambda block: slope * (self.matrix @ block),
            lambda block: self.matrix.T @ (slope * block),
        )


@dataclass(frozen=True, eq=False)
class Alike(Prior):
    """Coordinates with one scale, which is learned if it is a `Belief` about its logarithm."""

    count: int
    p: float = 2.0
    scale: float | Belief = 1.0

    @property
    def beliefs(self):
        return {"log scale": self.scale} if isinstance(self.scale, Belief) else {}

    def describe(self, hyper):
        return {"scale": np.exp(hyper["log scale"]) if self.beliefs else self.scale}

    def weights(self, hyper):
        return np.full(self.count, self.describe(hyper)["scale"], dtype=float)

    def field(self, points):
        return np.eye(self.count)


def near(value, spread=1.5):
    return Belief(np.log(value), spread)


def target_of(residual, p, noise, scale=1.0, fixed=0):
    rows, size = residual.matrix.shape
    likelihood = Likelihood(rows - fixed, rows - fixed, fixed, noise=noise)
    return Target(residual, likelihood, Alike(size, p, scale))


def blurring(rows, size, p, noise, scale=1.0, seed=0):
    """A linear problem whose singular values decay, with a truth from the prior."""
    random = np.random.default_rng(seed)
    distances = random.random((rows, 1)) - np.linspace(0, 1, size)
    residual = Regression(np.exp(-np.abs(distances) / 0.05) / np.sqrt(size), 0)
    target = target_of(residual, p, noise, scale)
    truth = target.law({}).sample(random)
    residual.data = residual.matrix @ truth + noise * random.standard_normal(rows)
    return target


def mean_field(target, family, tolerance=1e-5):
    return Driver().run("", MeanField(target, family, start_at(target), tolerance))


def correlated(target, tolerance=1e-5):
    return Driver().run("", Correlated(target, start_at(target), tolerance))


def on_grid(target, reach=6.0, count=601):
    """A two-dimensional posterior by quadrature: the nodes, their masses, and the log evidence."""
    axis = np.linspace(-reach, reach, count)
    nodes = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    residual, p, noise = target.residual, target.prior.p, target.likelihood.noise
    signal = nodes @ residual.matrix.T
    errors = ((np.exp(signal) if residual.curved else signal) - residual.data) / noise
    prior = np.exp(-np.sum(np.abs(nodes / target.prior.scale) ** p, axis=1) / p)
    density = np.exp(-np.sum(errors**2, axis=1) / 2) * prior / prior.sum()
    normalizer = errors.shape[1] * np.log(noise * np.sqrt(2 * np.pi))
    return nodes, density / density.sum(), np.log(density.sum()) - normalizer
