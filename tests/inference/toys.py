"""Small posteriors with no PDE behind them."""

import numpy as np
from dolfinx_besov.inference.correlated import Correlated
from dolfinx_besov.inference.meanfield import MeanField

from dolfinx_besov.core.driver import Driver
from dolfinx_besov.core.errors import SolverError
from dolfinx_besov.core.maps import Linearization, LinearMap, Map
from dolfinx_besov.inference.fit import start_from_prior
from dolfinx_besov.inference.target import Hyperparameters, Likelihood, Target
from dolfinx_besov.priors.besov import BesovPrior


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


class Identity(LinearMap):
    def apply(self, block):
        return block

    transpose = apply


def target_of(residual, p, fixed=0):
    rows, size = residual.matrix.shape
    prior = BesovPrior(p, 1 / p - 0.5, 1.0, np.zeros(size, dtype=int), 1)
    return Target(residual, Likelihood(rows - fixed, rows - fixed, fixed), prior)


def hyper(noise, scale=1.0):
    return Hyperparameters(noise, scale, 1.0)


def blurring(rows, size, p, noise, scale=1.0, seed=0):
    """A linear problem whose singular values decay, with a truth from the prior."""
    random = np.random.default_rng(seed)
    distances = random.random((rows, 1)) - np.linspace(0, 1, size)
    residual = Regression(np.exp(-np.abs(distances) / 0.05) / np.sqrt(size), 0)
    target = target_of(residual, p)
    truth = target.prior(hyper(noise, scale)).sample(random)
    residual.data = residual.matrix @ truth + noise * random.standard_normal(rows)
    return target


def mean_field(target, family, given, tolerance=1e-5):
    return Driver().run("", MeanField(target, family, start_from_prior(target, given), tolerance))


def correlated(target, given, hyperprior=None, tolerance=1e-5):
    start = start_from_prior(target, given)
    return Driver().run("", Correlated(target, start, hyperprior, tolerance))


def on_grid(target, given, reach=6.0, count=601):
    """A two-dimensional posterior by quadrature: the nodes, their masses, and the log evidence."""
    axis = np.linspace(-reach, reach, count)
    nodes = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    residual, p = target.residual, target.base_prior.p
    signal = nodes @ residual.matrix.T
    errors = ((np.exp(signal) if residual.curved else signal) - residual.data) / given.noise
    prior = np.exp(-np.sum(np.abs(nodes / given.scale) ** p, axis=1) / p)
    density = np.exp(-np.sum(errors**2, axis=1) / 2) * prior / prior.sum()
    normalizer = errors.shape[1] * np.log(given.noise * np.sqrt(2 * np.pi))
    return nodes, density / density.sum(), np.log(density.sum()) - normalizer
