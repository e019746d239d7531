"""Problems on which the defaults are easily led astray."""

import numpy as np
import pandas as pd
import pytest

import dolfinx_besov as besov

DISC = "1.2 * ((x - 0.4)**2 + (y - 0.6)**2 < 0.05)"
SQUARE = {"box": [[0, 0], [1, 1]], "cells": [12, 12]}
DARCY = {"mesh": SQUARE, "pde": {"kind": "darcy", "source": 10}}


def fit(theta, noise, **tables):
    problem = besov.Problem(**tables, prior={"shifts": 3})
    result = problem.with_data(problem.simulate(theta, points=150, noise=noise)).run(progress=False)
    truth = problem.true_field(theta)["theta"].to_numpy()
    assert result.summary["converged"]
    return result, np.sqrt(np.mean((result.fields["theta_mean"].values - truth) ** 2)) / truth.std()


@pytest.mark.parametrize(("offset", "noise"), [(-7, 2.0), (7, 2e-6)])
def test_a_background_that_is_a_thousand_times_off_is_not_taken_for_noise(offset, noise):
    result, error = fit(f"{DISC} + {offset}", noise, **DARCY)
    assert error < 0.6
    assert 0.5 < result.summary["noise"] / noise < 2


def test_exact_data_are_fitted():
    assert fit(DISC, 0.0, **DARCY)[1] < 0.6


def test_direct_regression_does_not_depend_on_the_units():
    line = {"mesh": {"box": [[0], [1]], "cells": [64]}, "pde": {"kind": "direct"}}
    errors = [fit(f"{unit} * (abs(x - 0.4) < 0.2)", 0.1 * unit, **line)[1] for unit in (1, 1e-6)]
    assert errors[0] < 0.2
    assert errors[1] == pytest.approx(errors[0], rel=0.1)


def test_precise_readings_get_a_finer_basis():
    tables = DARCY | {"mesh": SQUARE | {"shape": "quadrilateral"}}
    (noisy, noisy_error), (precise, precise_error) = (
        fit(DISC, sd, **tables) for sd in (1e-2, 1e-4)
    )
    assert precise.summary["max_level"] == noisy.summary["max_level"] + 1
    assert precise_error < noisy_error / 2


def test_a_strongly_nonlinear_fit_is_corrected_under_several_shifts():
    prior = {"wavelet": "haar", "alpha": 1.5, "max_level": 2, "scale": 0.4, "shifts": 3}
    problem = besov.Problem(**DARCY, prior=prior)
    readings = problem.simulate(DISC, points=30, noise=0.005)
    result = problem.with_data(readings, noise=0.005).run(progress=False)
    assert (result.summary["converged"], result.summary["correction"]) == (True, "refitting")
    assert result.summary["departure_in_noise"] > 3
    assert len(np.unique(result.tree["basis/shift"], axis=0)) == 3
    # A draw of the field, solved afresh, misses the readings by about their noise.
    cells = problem.true_field(0)[["x", "y"]]
    draws = np.log(result.predict(cells, draws=9).filter(like="draw_"))
    states = [problem.simulate(cells.assign(theta=draws[name]), readings) for name in draws]
    misses = [np.sqrt(np.mean((each["value"] - readings["value"]) ** 2)) for each in states]
    assert 0.7 < np.median(misses) / 0.005 < 1.5


def test_refitted_draws_hold_a_rough_truth():
    prior = {"wavelet": "haar", "alpha": 1.5, "max_level": 2, "scale": 0.4, "shifts": 1}
    problem, scores = besov.Problem(**DARCY, prior=prior), []
    for seed in range(12):
        readings = problem.simulate("prior", points=60, noise=0.005, seed=seed)
        truth = problem.true_field("prior", seed=seed)
        state = problem.simulate("prior", at=truth, seed=seed)["value"]
        result = problem.with_data(readings, noise=0.005).run(progress=False)
        found = result.predict(truth)
        assert result.summary["correction"] == "refitting"
        scores += [
            (
                (truth["theta"] - found["theta_mean"]) / found["theta_sd"],
                (state - found["state_mean"]) / found["state_sd"],
            )
        ]
    assert np.mean(np.abs(scores) < 1.645, axis=(0, 2)) == pytest.approx([0.9, 0.9], abs=0.05)


def test_intervals_hold_a_sloping_field_away_from_the_cells_centres():
    problem, random = besov.Problem(mesh=SQUARE, pde={"kind": "direct"}), np.random.default_rng(0)
    points = pd.DataFrame(random.random((600, 2)), columns=["x", "y"])
    truth = 4000 + np.sin(4 * points["x"]) * np.cos(3 * points["y"])
    readings = points.assign(value=truth + 0.03 * random.standard_normal(600))[:300]
    found = problem.with_data(readings).run(progress=False).predict(points[300:])
    scores = (found["theta_mean"].values - truth[300:]) / found["theta_sd"].values
    assert 0.7 < np.sqrt(np.mean(scores**2)) < 1.1


def test_the_edge_prior_learns_no_more_noise_than_a_smooth_field_needs():
    def noise(kind):
        problem = besov.Problem(**DARCY, prior={"kind": kind})
        readings = problem.simulate("0.5 * sin(9 * x) * cos(7 * y)", points=30, noise=0.003)
        return problem.with_data(readings).run(progress=False).summary["noise"]

    assert 0.0015 < noise("edges") < 1.1 * noise("matern")


def test_an_inclusion_that_few_readings_see_keeps_a_bounded_contrast():
    cube = {"box": [[0, 0, 0], [1, 1, 1]], "cells": [26, 26, 26]}
    problem = besov.Problem(**DARCY | {"mesh": cube})
    ball = "1.0 * ((x - 0.4)**2 + (y - 0.6)**2 + (z - 0.5)**2 < 0.06)"
    result = problem.with_data(problem.simulate(ball, points=100, noise=0.002)).run(progress=False)
    mean, truth = result.fields["theta_mean"].values, problem.true_field(ball)["theta"].values
    assert 0.5 < mean.max() < 4
    assert np.linalg.norm(mean - truth) < 0.9 * np.linalg.norm(truth)


@pytest.mark.parametrize(("points", "is_flat"), [(40, True), (400, False)])
def test_a_field_that_the_edge_prior_flattens_is_not_called_sound(points, is_flat):
    square = SQUARE | {"cells": [48, 48], "shape": "quadrilateral"}
    problem = besov.Problem(**DARCY | {"mesh": square}, prior={"kind": "edges"})
    disc = "1.0 * ((x - 0.35)**2 + (y - 0.4)**2 < 0.04)"
    readings = problem.simulate(disc, points=points, noise=0.002)
    result = problem.with_data(readings).run(progress=False)
    assert bool(result.fields["theta_mean"].max() < 0.3) == is_flat
    assert [each["name"] for each in result.summary["findings"]] == ["flattened"] * is_flat
