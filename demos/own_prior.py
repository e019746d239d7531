"""A prior of your own: horizontal layers, whose roughness is learned. Also runs under mpirun."""

import numpy as np

import dolfinx_besov as besov

DEPTHS = np.arange(1, 16) / 16
TRUTH = "0.8 * (y > 0.25) - 1.3 * (y > 0.625)"


class Layers(besov.Prior):
    """θ jumps at each depth, by a Laplace amount. An unknown constant is added for you."""

    name = "layers"
    p = 1.0

    @property
    def beliefs(self):
        return {"log jump": besov.Belief(centre=np.log(0.3), spread=1.0)}

    def weights(self, hyper):
        return np.full(DEPTHS.size, np.exp(hyper["log jump"]))

    def field(self, points):
        return 1.0 * (points[:, 1:] > DEPTHS)


problem = besov.Problem(
    mesh={"box": [[0, 0], [1, 1]], "cells": [16, 16]},
    pde=besov.Equation("darcy", source=10),
    prior=Layers(),
)
result = problem.with_data(problem.simulate(TRUTH, points=150, noise=0.002)).run()
truth = problem.true_field(TRUTH)["theta"].to_numpy()
error = np.linalg.norm(result.fields["theta_mean"].values - truth) / np.linalg.norm(truth)
if problem.team.leads:
    print(f"Learned {result.summary['hyperparameters']}. Relative error: {error:.3f}")
