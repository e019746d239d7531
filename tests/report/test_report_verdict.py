import subprocess
import sys

import pytest

from dolfinx_besov.report.wording import closing_lines

NONE_HELD_OUT = {"count": 0, "rms_error": None, "rms_standardized_error": None, "coverage_90": None}
FORMAT_1 = {
    "noise_is_factor": False,
    "converged": True,
    "method": "correlated",
    "noise": 0.0123,
    "scale": 0.456,
    "alpha": 2.25,
    "wavelet": "sym4",
    "shifts": 1,
    "chosen": [],
    "notes": [],
    "priors": {"besov": 1.0},
    "unknowns": {},
    "rms_residual": 0.012,
    "rms_standardized_residual": 0.98,
    "held_out": NONE_HELD_OUT,
    "correction": "none",
}
SOUND = FORMAT_1 | {"verdict": "sound", "findings": []}


def held_out(ratio, coverage):
    scores = {"rms_error": 0.02, "rms_standardized_error": ratio, "coverage_90": coverage}
    return {"held_out": {"count": 50} | scores}


@pytest.mark.parametrize(
    ("changes", "phrase"),
    [
        ({}, "Verdict: sound"),
        ({"notes": ["2 rows were skipped."]}, "2 rows were skipped."),
        ({"rms_residual": None}, "rms is 0.98 times the noise"),
        ({"chosen": ["noise"]}, "The noise was learned"),
        ({"correction": "refitting"}, "each draw was fitted again"),
        ({"method": "map"}, "Intervals: There are none"),
        ({"method": "mcmc", "r_hat": 1.004, "ess": 1200.4}, "1.004, with 1,200 effective"),
        ({"shifts": 8}, "average of 8 posteriors"),
        ({"priors": {"matern": 0.25, "edges": 0.75}}, "edges 75%, Matérn 25%"),
        ({"unknowns": {"S": {"median": 0.04, "q05": 0.03, "q95": 0.05}}}, "S = 0.04 (90%: 0.03 to"),
        (held_out(1.1, 0.88), "88% of 50 lie in their 90% intervals"),
        (held_out(None, None), "have an rms error of 0.02"),
        ({"held_out": NONE_HELD_OUT | {"count": 2}}, "could not be scored"),
    ],
)
def test_each_fact_has_its_words(changes, phrase):
    assert phrase in "\n".join(closing_lines(SOUND | changes))


def test_the_findings_follow_the_verdict():
    findings = [{"name": "sign", "text": "It is reversed."}]
    lines = closing_lines(SOUND | {"verdict": "unusable", "findings": findings})
    assert lines[0].startswith("Verdict: unusable")
    assert lines[1] == "! sign: It is reversed."


def test_format_1_has_no_verdict_unless_it_did_not_converge():
    assert closing_lines(FORMAT_1)[0].startswith("No verdict")
    assert closing_lines(FORMAT_1 | {"converged": False})[0].startswith("Verdict: unusable")


def test_exactly_the_chosen_values_are_printed():
    chosen = ["wavelet", "alpha", "noise"]
    text = "\n".join(closing_lines(SOUND | {"chosen": chosen}))
    assert all(f"{key} = {SOUND[key]}" in text for key in chosen)
    assert "0.456" not in text


def test_the_closing_lines_do_not_load_matplotlib():
    code = "import sys, dolfinx_besov.report.wording; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
