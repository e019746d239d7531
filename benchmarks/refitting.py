"""The default method's refitted draws beside `mcmc`, on small problems that are far from linear.

mpirun -n 2 python -m benchmarks.refitting
"""

import numpy as np

import dolfinx_besov as besov
from benchmarks.cases import box, say, synthetic


def main() -> None:
    say("θ's sd", "Departure", "Correction", "Mean's error (sds)", "sd ratios: 5%, 50%, 95%", "ESS")
    for sd in 1, 2:
        prior = {"kind": "matern", "sd": sd, "range": 0.4, "smoothness": 1}
        pde, theta = {"kind": "darcy", "source": 10}, f"{1.5 * sd} * sin(7 * x + 1) * cos(5 * y)"
        problem = synthetic(theta, 20, 0.04, mesh=box(8, 2, "quadrilateral"), pde=pde, prior=prior)
        sampler = {"inference": {"method": "mcmc", "effective_draws": 200}}
        exact = besov.Problem(**dict(problem.settings) | sampler).run(progress=False)
        found = problem.run(progress=False)
        errors = (found.fields["theta_mean"] - exact.fields["theta_mean"]) / exact.fields[
            "theta_sd"
        ]
        ratios = np.quantile(found.fields["theta_sd"] / exact.fields["theta_sd"], [0.05, 0.5, 0.95])
        facts = found.summary["departure_in_noise"], found.summary["correction"]
        say(sd, *facts, float(np.sqrt(np.mean(errors**2))), ratios.round(2), exact.summary["ess"])


if __name__ == "__main__":
    main()
