"""Rate studies, from Python and from the command line."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dolfinx_besov import InputError, Problem, SolverError, study_rates
from dolfinx_besov.studies import trial
from dolfinx_besov.studies.slopes import fit_slope

DEMOS = Path(__file__).parents[2] / "demos" / "rates"
CAP = "2 * max(1 - ((x - 0.5) / 0.4)**2, 0)**0.7"
COARSE = "mesh.cells=[64]"


def demo():
    return Problem.from_file(DEMOS / "direct-p3.toml", [COARSE])


def command(*arguments, launcher=()):
    program = [*launcher, sys.executable, "-c", "from dolfinx_besov.app.cli import main; main()"]
    given = ["rates", DEMOS / "direct-p3.toml", "--set", COARSE, "--theta", CAP, *arguments]
    return subprocess.run([*program, *given], capture_output=True, text=True, timeout=300)


@pytest.fixture(scope="module")
def study():
    return study_rates(demo(), CAP, [100, 1000, 10_000], repeats=3)


def test_the_error_falls_at_the_proved_rate(study):
    slope = study.slope()
    assert study.converged
    assert study.theory_slope() == pytest.approx(-1 / 3)
    assert slope.low < slope.value < slope.high
    assert slope.value == pytest.approx(-1 / 3, abs=0.05)


def test_two_ranks_on_the_command_line_give_the_same(study, tmp_path):
    arguments = ["--sizes", "100,1e3,1e4", "--repeats", "3", "--output", tmp_path]
    done = command(*arguments, launcher=["mpirun", "-n", "2"])
    assert done.returncode == 0, done.stderr
    assert done.stdout.count(f"slope {study.slope()}, theory -0.333") == 2
    assert "9 of 9 fits converged" in done.stdout
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "trials.csv"), study.trials)
    assert (tmp_path / "rates.png").read_bytes().startswith(b"\x89PNG")


def test_errors_and_risk_of_a_conjugate_model():
    """Haar's first two functions, each with prior N(0, 1), on an interval of length 3."""
    problem = Problem(
        mesh={"box": [[0], [3]], "cells": [4]},
        pde={"kind": "direct"},
        field={"background_spread": 0},
        prior={"p": 2, "alpha": 1, "scale": 1, "wavelet": "haar", "max_level": 0},
    )
    trials = study_rates(problem, "1.5", [4000, 4001], repeats=10, noise=2).trials
    precision = 1 + 4000 / 2**2
    spread = np.mean(trials["prediction_error"] ** 2 - trials["prediction_error_of_mean"] ** 2)
    assert spread == pytest.approx(2 / precision, rel=0.2)
    divergence = 1.5**2 / 2 + np.log(precision) - 1
    assert trials["divergence"].mean() == pytest.approx(divergence, rel=0.01)
    # The mean's error and the spread each add a half for each coefficient.
    assert 4000 * trials["risk"].mean() == pytest.approx(divergence + 2, abs=0.6)


def test_errors_of_an_equation_with_two_experiments():
    """A prior so tight that f = 1 throughout, where the truth is f = 2."""
    problem = Problem(
        mesh={"box": [[0], [1]], "cells": [8]},
        pde={"kind": "darcy", "degree": 2, "experiments": {"a": {"source": 1}, "b": {"source": 7}}},
        field={"background_spread": 0},
        prior={"alpha": 2, "scale": 1e-8, "wavelet": "haar"},
    )
    table = study_rates(problem, "log(2)", [10, 20], repeats=2).table
    # u = source · x (1 − x) / (2 f), ‖x (1 − x)‖² = 1/30, and the sources' mean square is 25.
    assert list(table["prediction_error"]) == pytest.approx([5 / 4 / np.sqrt(30)] * 2)
    assert list(table["coefficient_error"]) == pytest.approx([1, 1])


def test_a_learned_alpha_has_no_rate():
    problem = Problem(
        mesh={"box": [[0], [1]], "cells": [16]}, pde={"kind": "direct"}, prior={"wavelet": "db2"}
    )
    study = study_rates(problem, CAP, [100, 10_000], repeats=2)
    assert study.slope().high < -0.2
    assert "no rate in theory" in str(study)


def test_failed_fits_are_counted_and_left_out(monkeypatch, tmp_path):
    fit_mean_field = trial.fit_mean_field

    def fail_on_the_largest(driver, target, *others, **keys):
        if target.likelihood.freedom == 40:
            raise SolverError("No solution.")
        return fit_mean_field(driver, target, *others, **keys)

    monkeypatch.setattr(trial, "fit_mean_field", fail_on_the_largest)
    study = study_rates(demo(), CAP, [10, 20, 40], repeats=2, output=tmp_path)
    assert not study.converged
    assert np.isfinite(study.slope()).all()
    assert "4 of 6 fits converged.\nA solve failed in 2" in str(study)
    assert list(pd.read_csv(tmp_path / "rates.csv")["converged"]) == [2, 2, 0]


def test_bootstrap_interval():
    slope = fit_slope({1: np.array([1.0, 1.0]), 100: np.array([0.1, 0.7])}, power=2)
    assert slope == pytest.approx(np.log10([0.5, 0.1, 0.7]) / 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sizes": [100, 100]}, "two different sizes"),
        ({"sizes": [100, 200.5]}, "not 200.5"),
        ({"sizes": [100, np.nan]}, "not nan"),
        ({"sizes": [0, 100]}, "not 0"),
        ({"sizes": [100, 1e9]}, "the limit is"),
        ({"repeats": 1}, "repeats"),
        ({"noise": 0}, "noise"),
        ({"theta": "x +"}, r"x \+"),
        ({"theta": lambda points: np.nan}, "finite"),
        ({"output": Path(__file__)}, "Cannot write"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(InputError, match=message):
        study_rates(demo(), **{"theta": CAP, "sizes": [10, 20], **arguments})


def test_subdiffusion_needs_a_time():
    problem = Problem(
        mesh={"box": [[0], [1]], "cells": [8]}, pde={"kind": "subdiffusion", "order": 0.5}
    )
    with pytest.raises(InputError, match=r"pde\.time"):
        study_rates(problem, CAP)


def test_bad_sizes_on_the_command_line(tmp_path):
    done = command("--sizes", "many", "--output", tmp_path)
    assert done.returncode == 2
    assert "--sizes many" in done.stderr
