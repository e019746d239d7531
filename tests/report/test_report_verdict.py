import subprocess
import sys

import pytest

from dolfinx_besov.report.verdict import closing_lines

NONE_HELD_OUT = {"count": 0, "rms_error": None, "rms_standardized_error": None, "coverage_90": None}
SOUND = {
    "noise_is_factor": False,
    "converged": True,
    "method": "correlated",
    "observations": 400,
    "noise": 0.0123,
    "scale": 0.456,
    "alpha": 2.25,
    "wavelet": "sym4",
    "max_level": 5,
    "shifts": 1,
    "scale_spread": 0.0,
    "chosen": [],
    "rms_residual": 0.012,
    "rms_standardized_residual": 0.98,
    "held_out": NONE_HELD_OUT,
    "departure_in_sds": 0.12,
    "correction": "none",
    "r_hat": None,
    "ess": None,
}


def held_out(ratio, coverage):
    scores = {"rms_error": 0.02, "rms_standardized_error": ratio, "coverage_90": coverage}
    return {"held_out": {"count": 50} | scores}


@pytest.mark.parametrize(
    ("changes", "first", "phrase"),
    [
        ({}, "nothing amiss", "0.12 posterior sds, too little to need a correction"),
        ({"converged": False}, "did not converge", "try a larger data.noise"),
        ({"rms_standardized_residual": 1.6}, "the misfit", "the model or the noise level is wrong"),
        ({"rms_standardized_residual": 1.6, "observations": 4}, "nothing amiss", "explains"),
        ({"rms_standardized_residual": 0.2}, "nothing amiss", "noise may be overstated"),
        ({"rms_residual": None}, "nothing amiss", "rms is 0.98 times the noise"),
        ({"chosen": ["noise"]}, "nothing amiss", "matches by construction"),
        ({"correction": "sampling"}, "nothing amiss", "Hamiltonian Monte Carlo on the true model"),
        ({"correction": "widening"}, "the intervals", "widened by the sampled effect"),
        ({"method": "meanfield"}, "the intervals", "known to be too narrow"),
        ({"method": "meanfield", "departure_in_sds": None}, "the intervals", "nothing was corr"),
        ({"method": "map"}, "nothing amiss", "Intervals: There are none"),
        ({"method": "mcmc", "r_hat": 1.004, "ess": 1200.4}, "amiss", "1.004, with 1,200 effective"),
        ({"shifts": 8}, "nothing amiss", "an average of 8 posteriors"),
        (held_out(1.1, 0.88), "nothing amiss", "88% of 50 lie in their 90% intervals"),
        (held_out(2.5, 0.5), "the held-out readings", "overconfident"),
        (held_out(None, None), "nothing amiss", "have an rms error of 0.02"),
        ({"held_out": NONE_HELD_OUT | {"count": 2}}, "nothing amiss", "could not be scored"),
    ],
)
def test_each_case_has_its_headline_and_its_words(changes, first, phrase):
    headline, *lines = closing_lines(SOUND | changes)
    assert first in headline
    assert phrase in "\n".join(lines)


def test_exactly_the_chosen_values_are_printed():
    chosen = ["wavelet", "alpha", "max_level", "scale_spread", "noise"]
    text = "\n".join(closing_lines(SOUND | {"chosen": chosen}))
    for key in chosen:
        assert f"{key} = {SOUND[key]}".removesuffix(".0") in text
    assert "one scale everywhere" in text
    assert "0.456" not in text
    assert "average" not in text


def test_the_closing_lines_do_not_load_matplotlib():
    code = "import sys, dolfinx_besov.report.verdict; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
