"""Errors that readings share: along a logger's series, and between a survey and its baseline."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import dolfinx_besov as besov

LINE = {
    "mesh": {"box": [[0], [1]], "cells": [16]},
    "pde": {"kind": "darcy", "source": 10, "storage": 1},
    "field": {"varies": False, "background": 1},
}
LEVEL, LAG, SD = 0.3, 0.1, 0.02


def logged(seed, count=4000):
    """Eight series, whose errors have the correlation time LAG."""
    times = pd.DataFrame({"t": np.arange(1, count + 1) / count})
    at = pd.DataFrame({"x": np.linspace(0.15, 0.85, 8)}).merge(times, how="cross")
    readings = besov.Problem(**LINE).simulate(str(LEVEL), at)
    keep, shocks = np.exp(-1 / count / LAG), np.random.default_rng(seed).normal(0, SD, (8, count))
    shocks[:, 1:] *= np.sqrt(1 - keep**2)
    return readings.assign(value=readings["value"] + lfilter([1], [1, -keep], shocks).ravel())


def level(readings, **keys):
    result = besov.Problem(**LINE).with_data(readings, **keys).run(progress=False)
    return float(result.fields["theta_mean"][0]), float(result.fields["theta_sd"][0]), result


def test_logging_ten_times_as_often_does_not_shrink_the_interval():
    readings = logged(0)
    (_, often, result), (_, seldom, _) = level(readings), level(readings[9::10])
    assert often == pytest.approx(seldom, rel=0.25)
    assert level(readings, correlation_time=0)[1] < often / 2
    assert result.summary["hyperparameters"]["uniform"]["drift: sd"] == pytest.approx(SD, rel=0.4)


def test_intervals_allow_for_a_loggers_drift():
    fits = [level(logged(seed, 400))[:2] for seed in range(12)]
    assert 0.5 < np.sqrt(np.mean([((mean - LEVEL) / sd) ** 2 for mean, sd in fits])) < 1.6


@pytest.mark.parametrize("background", [1, 1000])
def test_a_series_gain_is_learned_whatever_the_first_guess(background):
    places = pd.DataFrame({"x": np.linspace(0.15, 0.85, 30)})
    at = places.merge(pd.DataFrame({"t": np.geomspace(0.003, 1, 20)}), how="cross")
    readings = besov.Problem(**LINE).simulate(str(LEVEL), at, noise=0.002)
    gains = np.random.default_rng(0).normal(0, 0.05, 30)
    readings["value"] *= 1 + gains.repeat(20)
    problem = besov.Problem(**LINE | {"field": {"varies": False, "background": background}})
    result = problem.with_data(readings).run(progress=False)
    learned = result.summary["hyperparameters"]["uniform"]
    assert learned["series gains: sd"] == pytest.approx(gains.std(), rel=0.2)
    assert max(learned["drift: sd"], learned["early drift: sd"]) < 0.002
    mean, sd = (float(result.fields[f"theta_{each}"][0]) for each in ("mean", "sd"))
    assert abs(mean + np.log(background) - LEVEL) < 2 * sd < 0.02


def test_a_spike_in_a_series_is_marked_and_left_out():
    readings = logged(1, 1000)
    clean, sd, _ = level(readings)
    readings.loc[2700, "value"] += 50
    mean, _, result = level(readings)
    assert result.residuals["outlier"][2700] == 1
    assert abs(mean - clean) < 0.2 * sd


def test_what_a_survey_shares_with_its_baseline_is_not_taken_for_structure():
    square = {"box": [[0, 0], [1, 1]], "cells": [12, 12], "shape": "quadrilateral"}
    problem = besov.Problem(
        mesh=square, pde={"kind": "darcy", "source": 10}, prior={"kind": "matern"}
    )
    theta, random = "0.5 * exp(-20 * ((x - 0.4)**2 + (y - 0.6)**2))", np.random.default_rng(0)
    survey = problem.simulate(theta, points=150, noise=0.001)
    baseline = problem.simulate("0", survey[["x", "y"]])
    shared = 0.05 * np.sin(9 * survey["x"]) + random.normal(0, 0.02, 150)
    survey, baseline = (each.assign(value=each["value"] + shared) for each in (survey, baseline))
    truth = problem.true_field(theta)["theta"].to_numpy()
    errors = [
        np.std(problem.with_data(survey, **keys).run(progress=False).fields["theta_mean"] - truth)
        for keys in ({"baseline": baseline}, {})
    ]
    assert errors[0] < 0.25 * truth.std() < errors[1] / 3
