"""Effective samples per second: `method = "mcmc"` against preconditioned Crank–Nicolson.

    OMP_NUM_THREADS=1 python -m benchmarks.pcn [PROBLEM] [--steps 20000]

pCN moves the normal scores of the coefficients. It starts from a posterior draw, its step is
tuned to accept a quarter of the moves, and neither is counted in its time. Ours counts all.
"""

import argparse
import time

import arviz
import numpy as np
from scipy import stats

from benchmarks.cases import given_or_standard, say

TUNING_STEPS = 1500


def pcn(target, start, watch, steps: int) -> tuple[np.ndarray, float]:
    """The watched values of θ at every tenth step, and the CPU seconds of those steps."""
    prior, p, random = target.law({}), target.prior.lead.p, np.random.default_rng(0)
    scores = np.linspace(-8, 8, 4001)
    quantiles = np.sign(scores) * stats.gennorm(p, scale=p ** (1 / p)).isf(
        stats.norm.sf(abs(scores))
    )

    def evaluate(z):
        x = prior.weights * np.interp(z, scores, quantiles)
        return z, x, target.likelihood.misfit(target.residual(x), target.likelihood.first_guess)

    (z, x, misfit), size, trace = (
        evaluate(np.interp(start / prior.weights, quantiles, scores)),
        1e-3,
        [],
    )
    for step in range(-TUNING_STEPS, steps):
        if step == 0:
            begun = time.process_time()
        proposal = evaluate(np.sqrt(1 - size**2) * z + size * random.standard_normal(z.size))
        if accepted := -random.exponential() < misfit - proposal[2]:
            z, x, misfit = proposal
        if step < 0:
            size = min(size * np.exp(0.05 * (accepted - 0.25)), 1)
        elif step % 10 == 0:
            trace.append(watch(x))
    return np.array(trace), time.process_time() - begun


def median_ess(trace: np.ndarray) -> float:
    """`trace` has the axes (chain, draw, point)."""
    return float(arviz.ess(arviz.from_dict({"posterior": {"theta": trace}}))["theta"].median())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problem", nargs="?")
    parser.add_argument("--steps", type=int, default=20000)
    arguments = parser.parse_args()
    problem = given_or_standard(
        arguments.problem, "inference.method=mcmc", "inference.effective_draws=200"
    )
    result, case = problem.run(progress=False), problem.case
    points = np.random.default_rng(0).permutation(case.points["coefficient"])[:64]
    draws = result.tree["posterior/coefficients"].values.astype(float)
    watch = case.plan.prior.at(points)
    ours = np.array([watch.apply(chain.T).T for chain in draws]), result.summary["fit_cpu_seconds"]
    trace, seconds = pcn(
        case.inversion.target(case.plan.prior), draws[0, -1], watch, arguments.steps
    )
    say("Sampler", "CPU seconds", "Median ESS of θ", "Per second")
    for name, (values, cost) in {"mcmc": ours, "pCN": (trace[None], seconds)}.items():
        say(name, cost, median_ess(values), median_ess(values) / cost)


if __name__ == "__main__":
    main()
