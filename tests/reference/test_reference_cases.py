"""Published and field data, with answers from outside this package."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri

import dolfinx_besov as besov


def run(reference, case, *overrides):
    path = reference / "cases" / case
    result = besov.Problem.from_file(path if path.suffix else path / "problem.toml", overrides).run(
        progress=False
    )
    assert result.summary["converged"]
    return result


def against_exact_posterior(reference, result):
    """The mean's RMS distance in sds, and the ratios of the sds."""
    exact = pd.read_csv(reference / "cases/blocks/posterior.csv")
    found = result.predict(exact[["x", "y"]])
    scores = (found["theta_mean"] - exact["theta_mean"]) / exact["theta_sd"]
    return np.sqrt(np.mean(scores**2)), found["theta_sd"] / exact["theta_sd"]


def test_pumping_tests_give_the_aquifers_transmissivity(reference):
    result = run(reference, "lauswiesen")
    wells = result.predict(reference / "cases/lauswiesen/observations.csv")
    assert result.summary["rms_residual"] < 0.006
    assert 0.014 < np.exp(np.log(wells["coefficient_median"]).mean()) < 0.032


def test_each_pumping_test_is_predicted_from_the_others(reference):
    path = reference / "cases/lauswiesen/problem.toml"
    problem = besov.Problem.from_file(path, ["prior.scale=learn", "data.noise=learn"])
    readings, scores = pd.read_csv(path.parent / "observations.csv"), []
    for experiment in readings["experiment"].unique():
        use = readings["experiment"] != experiment
        result = problem.with_data(readings.assign(use=use)).run(progress=False)
        scores += list(result.residuals["standardized_residual"][~use])
        assert 0.001 < result.summary["noise"] < 0.02
    assert np.mean(np.abs(scores) < ndtri(0.95)) >= 0.75
    assert 0.5 < np.sqrt(np.mean(np.square(scores))) < 2


def test_mean_field_reaches_the_known_bound(reference):
    result = run(reference, "blocks", "inference.method=meanfield", "inference.q=2")
    assert result.summary["coefficients"] == 2728
    assert 3554 <= result.summary["elbo"] < 3565
    assert result.summary["factorizations"] <= 400
    assert against_exact_posterior(reference, result)[0] < 0.25


def test_the_default_method_matches_the_exact_posterior(reference):
    distance, ratios = against_exact_posterior(reference, run(reference, "blocks"))
    assert distance < 0.2
    assert 0.9 < ratios.median() < 1.1
    assert 0.8 < ratios.quantile(0.05) < ratios.quantile(0.95) < 1.2


def test_the_default_method_corrects_itself_on_a_strongly_nonlinear_problem(reference):
    result = run(reference, "aristoff_bangerth", "inference.method=correlated")
    published = pd.read_csv(reference / "cases/aristoff_bangerth/posterior_mean.csv")
    sharp = published.query("mc_error_2sigma / mean_theta < 2e-4")
    found = result.predict(sharp[["x", "y"]])
    errors = np.log(found["coefficient_mean"] / sharp["mean_theta"].to_numpy()) / found["theta_sd"]
    assert result.summary["correction"] == "refitting"
    # The Gaussian fit alone is off by 0.47.
    assert np.sqrt(np.mean(errors**2)) < 0.2


def against_truth(reference, case, result):
    """θ's relative L¹ and L² errors, the share inside its 90% intervals, and their score."""
    truth = pd.read_csv(reference / "cases" / case / "truth.csv")
    found = result.fields[["theta_mean", "theta_sd"]].to_dataframe()
    order, theta = np.lexsort((found.x, found.y)), truth.sort_values(["y", "x"])["theta"].values
    error, sd = abs(found["theta_mean"].values[order] - theta), found["theta_sd"].values[order]
    norms = [np.linalg.norm(error, n) / np.linalg.norm(theta, n) for n in (1, 2)]
    score = np.mean(3.29 * sd + 20 * np.maximum(error - 1.645 * sd, 0))
    return *norms, np.mean(error < 1.645 * sd), score


@pytest.mark.parametrize(
    ("case", "prior", "limits"),
    [("blocks", "edges", (0.18, 0.26, 0.25)), ("smooth", "matern", (0.03, 0.03, 0.06))],
)
def test_the_defaults_recover_the_field_and_the_noise(reference, case, prior, limits):
    result = run(reference, f"{case}/defaults.toml")
    first, second, coverage, score = against_truth(reference, case, result)
    assert np.all(np.array([first, second, score]) < limits)
    assert 0.85 < coverage < 0.999
    assert result.summary["priors"][prior] > 0.7
    assert result.summary["noise"] == pytest.approx(0.002, rel=0.1)


def test_draws_of_channels_fit_the_readings(reference):
    result = run(reference, "rivers/tomography.toml")
    first, _, coverage, _ = against_truth(reference, "rivers", result)
    assert first < 0.4
    assert 0.85 < coverage < 0.97
    assert result.summary["draw_misfit"]["q90"] < 1.5
    assert result.fields["coefficient_mean"].max() < 10
