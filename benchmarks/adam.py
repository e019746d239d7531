"""The usual way to fit mean-field, Adam on reparameterised gradients, beside ours.

    OMP_NUM_THREADS=1 python -m benchmarks.adam [PROBLEM] [--steps 10000] [--rates 0.01 0.03 0.1]

Both use Gaussian factors and the same forward model, and one estimator scores both on the same
draws. Adam's step size decays linearly over the second half of its run.
"""

import argparse
import time
from collections.abc import Iterator

import numpy as np

from benchmarks.cases import given_or_standard, say
from dolfinx_besov.core.driver import Driver
from dolfinx_besov.core.errors import SolverError
from dolfinx_besov.inference.families.fixed_shape import Exponential, prior_averages
from dolfinx_besov.inference.fit import start_at
from dolfinx_besov.inference.gauss_newton import TIGHT
from dolfinx_besov.inference.methods.mean_field import MeanField, SampledMeanField
from dolfinx_besov.priors.exponential import entropy, log_normalizer

FAMILY = Exponential(2)


class Objective:
    """The ELBO of Gaussian factors, as a function of the standardised means and log sds."""

    def __init__(self, problem) -> None:
        self.target = problem.case.inversion.target(problem.case.plan.prior)
        self.prior, self.noise = self.target.law({}), self.target.likelihood.first_guess

    def divergence(self, parameters):
        """KL(Q ‖ prior) and its gradient."""
        (mean, log_sd), total = parameters, 0.0
        sd, gradient = np.exp(log_sd), np.empty_like(parameters)
        for part, p in self.prior.parts:
            value, slope, _, pressure, _ = (
                prior_averages(p, 2, np.abs(mean / sd)[part]) * sd[part] ** p
            )
            total += np.sum(value - log_sd[part] + log_normalizer(p) - entropy(2))
            gradient[:, part] = np.sign(mean[part]) * slope / sd[part], pressure - 1
        return total, gradient

    def gradient(self, parameters, random):
        """Of the negative ELBO, from one antithetic pair."""
        weights, gradient = self.prior.weights, self.divergence(parameters)[1]
        deviation = np.exp(parameters[1]) * random.standard_normal(weights.size)
        for change in deviation, -deviation:
            point = self.target.residual.linearize(weights * (parameters[0] + change))
            slope = weights * self.target.gradient(point, point.value, self.noise)
            gradient += np.array([slope, slope * change]) / 2
        return gradient

    def elbo(self, parameters, sketch, pairs: int) -> float:
        """With the sketched Hessian as a control variate."""
        mean, sd = self.prior.weights * (parameters[0], np.exp(parameters[1]))
        likelihood, random, remainders = self.target.likelihood, np.random.default_rng(1), []
        for _ in range(pairs):
            change = sd * random.standard_normal(sd.size)
            misfits = [
                likelihood.misfit(self.target.residual(mean + c), self.noise)
                for c in (change, -change)
            ]
            remainders.append(np.mean(misfits) - change @ sketch.times(change, self.noise) / 2)
        expected = np.mean(remainders) + sketch.diagonal(self.noise) @ sd**2 / 2
        return -(expected + likelihood.normalizer(self.noise) + self.divergence(parameters)[0])

    def parameters(self, fit):
        variance = FAMILY.factors(self.prior, fit.mean, fit.curvature).variance
        return np.array(
            [fit.mean / self.prior.weights, np.log(np.sqrt(variance) / self.prior.weights)]
        )


def adam(objective: Objective, rate: float, steps: int) -> Iterator[tuple[int, float, np.ndarray]]:
    """The step, the CPU seconds so far and the parameters, at five even intervals."""
    size, random = objective.target.prior.size, np.random.default_rng(0)
    parameters = np.array([np.zeros(size), np.full(size, -2.0)])
    first, second, seconds = 0.0, 0.0, 0.0
    for step in range(1, steps + 1):
        start = time.process_time()
        gradient = objective.gradient(parameters, random)
        first, second = 0.9 * first + 0.1 * gradient, 0.99 * second + 0.01 * gradient**2
        direction = first / (1 - 0.9**step) / (np.sqrt(second / (1 - 0.99**step)) + 1e-8)
        parameters = parameters - rate * min(1, 2 - 2 * step / steps) * direction
        seconds += time.process_time() - start
        if step % (steps // 5) == 0:
            yield step, seconds, parameters


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", nargs="?")
    parser.add_argument("--steps", type=int, default=10000)
    parser.add_argument("--rates", type=float, nargs="+", default=[0.01, 0.03, 0.1])
    parser.add_argument("--pairs", type=int, default=64, help="pairs of draws for each score")
    arguments = parser.parse_args()
    objective = Objective(given_or_standard(arguments.problem))
    target, start = objective.target, time.process_time()

    linearized = Driver().run("", MeanField(target, FAMILY, start_at(target), TIGHT))
    ours = [("Gauss–Newton", time.process_time() - start, linearized)]
    sampled = Driver().run("", SampledMeanField(target, FAMILY, linearized)).fit
    ours.append(("and the sampled phase", time.process_time() - start, sampled))

    def score(parameters) -> str:
        return f"{objective.elbo(parameters, sampled.sketch, arguments.pairs):.2f}"

    say("Optimiser", "CPU seconds", "ELBO")
    for name, seconds, fit in ours:
        say(name, seconds, score(objective.parameters(fit)))
    for rate in arguments.rates:
        try:
            for step, seconds, parameters in adam(objective, rate, arguments.steps):
                say(f"Adam, step size {rate}, {step} steps", seconds, score(parameters))
        except SolverError:
            say(f"Adam, step size {rate}", "", "diverged")


if __name__ == "__main__":
    main()
