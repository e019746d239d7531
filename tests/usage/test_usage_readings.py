"""What the optional columns of the observations do to a fit."""

import numpy as np
import pandas as pd
import pytest
from usage_helpers import COARSE, LINE, SQUARE, STEP, command, darcy, relative_error, with_readings

import dolfinx_besov as besov
from dolfinx_besov.inference import inversion


def mean_of(problem, table, **keys):
    return problem.with_data(table, **keys).run(progress=False).fields["theta_mean"].values


@pytest.fixture(scope="module")
def problem():
    return darcy(pde={"experiments": {"wet": {}, "dry": {"source": "20 * x"}}})


@pytest.fixture(scope="module")
def table(problem):
    return problem.simulate(STEP, points=200, noise=0.001)


@pytest.fixture(scope="module")
def plain_mean(problem, table):
    return mean_of(problem, table, noise=0.001)


def test_a_large_sigma_silences_a_wild_reading(problem, table, plain_mean):
    wild = table.iloc[:1].assign(value=50.0, sigma=1e6)
    weighted = pd.concat([table.assign(sigma=0.001), wild])
    np.testing.assert_allclose(mean_of(problem, weighted), plain_mean, atol=1e-3)


def test_held_out_rows_are_scored_and_not_fitted(problem, table, plain_mean):
    fresh = problem.simulate(STEP, points=200, noise=0.001, seed=1).assign(use=0)
    both = pd.concat([table.assign(use=1), fresh])
    result = problem.with_data(both, noise=0.001).run(progress=False)
    np.testing.assert_allclose(result.fields["theta_mean"], plain_mean, atol=1e-9)
    scores = result.summary["held_out"]
    assert scores["count"] == 200
    assert 0.8 < scores["coverage_90"] < 0.97
    assert len(result.residuals) == 400


def test_offsets_absorb_each_experiments_datum(problem, table):
    shifted = table.assign(value=table["value"] + table["experiment"].map({"wet": 90, "dry": -7}))
    result = problem.with_data(shifted, noise=0.001, offsets="experiment").run(progress=False)
    unshifted = mean_of(problem, table, noise=0.001, offsets="experiment")
    np.testing.assert_allclose(result.fields["theta_mean"], unshifted, atol=1e-6)
    assert result.summary["rms_residual"] == pytest.approx(0.001, rel=0.2)


def test_core_samples_alone_give_the_coefficient():
    problem = darcy(LINE, field={"background": 1e-3})
    cores = pd.DataFrame({"x": [0.1, 0.4, 0.6, 0.9], "value": [2e-3, 2e-3, 1e-3, 5e-4]})
    result = problem.with_data(cores.assign(quantity="coefficient", sigma=0.01)).run(progress=False)
    predicted = result.predict(cores)
    np.testing.assert_allclose(predicted["coefficient_median"], cores["value"], rtol=0.01)
    np.testing.assert_allclose(predicted["theta_sd"], 0.01, rtol=0.1)


def test_a_core_sample_fixes_what_heads_leave_open():
    # With no source, the heads are the same for every multiple of the coefficient.
    problem = darcy(LINE, {"source": 0, "boundary": {"all": {"value": "x"}}})
    core = pd.DataFrame({"x": [0.9], "value": 3.0, "quantity": "coefficient", "sigma": 0.02})
    table = pd.concat([problem.simulate(STEP, points=60, noise=0.001), core])
    mean = mean_of(problem, table, noise=0.001, offsets="experiment")
    np.testing.assert_allclose(mean, problem.true_field(STEP)["theta"] + np.log(3), atol=0.03)


@pytest.mark.parametrize("offsets", ["none", "experiment"])
def test_condensing_many_readings_changes_nothing(offsets, monkeypatch):
    problem = darcy(LINE, {"experiments": {"wet": {}, "dry": {"source": 5}}})
    table = problem.simulate(STEP, points=2000, noise=0.01)
    table["sigma"] = np.random.default_rng(0).uniform(0.01, 0.02, len(table))
    short = problem.with_data(table, noise="learn", offsets=offsets)
    condensed = short.run(progress=False)
    monkeypatch.setattr(inversion, "condense", lambda *_: None)
    long = problem.with_data(table, noise="learn", offsets=offsets)
    whole = long.run(progress=False)
    assert [each.case.inversion.likelihood.scaled for each in (short, long)] == [128, 2000]
    for key in ("log_evidence", "noise"):
        assert condensed.summary[key] == pytest.approx(whole.summary[key], rel=1e-4)
    for name in ("theta_mean", "theta_sd"):
        np.testing.assert_allclose(condensed.fields[name], whole.fields[name], atol=1e-4)


def test_readings_at_pumped_wells_are_refused_until_held_out(reference):
    case = reference / "cases/lauswiesen"
    name = "observations_with_pumped_wells.csv"
    message = command("check", case / "problem.toml", "--set", f"data.file={name}", status=2)
    assert "use = 0" in message
    table, clean = pd.read_csv(case / name), pd.read_csv(case / "observations.csv")
    table["use"] = table["value"].isin(clean["value"])
    assert all(f"({well})" in message for well in table["name"][~table["use"]])
    result = besov.Problem.from_file(case / "problem.toml").with_data(table).run(progress=False)
    assert result.summary["held_out"]["count"] == 0
    assert result.summary["rms_residual"] < 0.006


@pytest.mark.parametrize(("corner", "side"), [([512000, 5378000], 1000), ([0, 0], 1e-5)])
def test_the_answer_does_not_depend_on_the_units(corner, side):
    unit = with_readings(darcy())
    table = unit.settings.data.file.copy()
    table[["x", "y"]] = table[["x", "y"]] * side + corner
    mesh = SQUARE | {"box": [corner, [start + side for start in corner]]}
    moved = mean_of(darcy(mesh, {"source": 10 / side**2}), table, noise=0.001)
    np.testing.assert_allclose(moved, unit.run(progress=False).fields["theta_mean"], atol=1e-4)


@pytest.mark.parametrize(
    "name",
    [
        "annulus.msh",
        "box.msh",
        "cylinder_stokes.msh",
        "mixedtriquad.msh",
        "quarter_circle_r_1.vtu",
        "square.msh",
        "square_bin_physnames.msh",
    ],
)
def test_other_peoples_meshes_run_an_inversion(name, reference):
    problem = darcy({"file": reference / "meshes" / name}, prior=COARSE | {"max_level": 0})
    noise = 0.002 * problem.simulate(0.4, points=200)["value"].max()
    result = with_readings(problem, 0.4, 200, noise).run(progress=False)
    assert result.summary["converged"]
    assert relative_error(result.fields["theta_mean"], problem.true_field(0.4)["theta"]) < 0.15
