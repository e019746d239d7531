"""Each finding on a problem that has the fault, and none once its advice is followed."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from dolfinx_besov import Problem
from dolfinx_besov.app import assembly
from dolfinx_besov.app.findings import mesh_error

NOISE = 0.002
BUMP = "0.8 * exp(-20 * ((x - 0.4)^2 + (y - 0.6)^2))"
MATERN = {"kind": "matern"}
STIFF = {"p": 2, "wavelet": "haar", "alpha": 1.5, "max_level": 0, "shifts": 1, "scale": 0.3}
WELLS = pd.DataFrame({"x": [0.25, 0.75, 0.5], "y": [0.25, 0.25, 0.75], "experiment": [*"ABC"]})
SLOPE = {"xmin": {"value": 101}, "xmax": {"value": 100}}


def problem(cells=24, prior=MATERN, pde=None, **tables):
    mesh = {"box": [[0, 0], [1, 1]], "cells": [cells, cells], "shape": "quadrilateral"}
    return Problem(
        mesh=mesh, pde={"kind": "darcy"} | (pde or {"source": 10}), prior=prior, **tables
    )


@cache
def mound(count=200, theta=BUMP, noise=NOISE):
    return problem().simulate(theta, points=count, noise=noise, refine=1)


def pumping(rates=-1.0, **tables):
    return problem(pde={"wells": WELLS.assign(rate=rates)}, **tables)


@cache
def drawdowns():
    x, y = np.meshgrid(*2 * [np.linspace(0.1, 0.9, 6)])
    sites = pd.DataFrame({"x": x.ravel(), "y": y.ravel()}).merge(WELLS["experiment"], "cross")
    return pumping().simulate(BUMP, sites, noise=NOISE, refine=1)


def found(model, readings, verdict=None, **data):
    summary = model.with_data(readings, **data).run(progress=False).summary
    assert (summary["verdict"] == "sound") == (not summary["findings"])
    assert verdict in (None, summary["verdict"])
    return {finding["name"]: finding["text"] for finding in summary["findings"]}


def amend(monkeypatch, changes):
    """For failures of the fit itself, which no small problem gives reliably."""
    summarize = assembly.summarize
    monkeypatch.setattr(assembly, "summarize", lambda *given: summarize(*given) | changes)


def test_clean_readings_are_sound():
    held_out = mound().assign(use=np.sign(mound().index % 5))
    assert found(problem(), held_out, "sound") == {}
    assert found(pumping(), drawdowns(), "sound", noise=NOISE) == {}


def test_a_field_that_is_found_to_be_flat_is_sound():
    assert found(problem(), mound(theta="0.5"), "sound") == {}


def test_an_outlier_is_named():
    readings = mound().assign(name=[f"P{row}" for row in range(200)])
    readings.loc[17, "value"] += 0.2
    findings = found(problem(), readings, "caution")
    assert list(findings) == ["outliers"]
    assert "1 reading" in findings["outliers"]
    assert "P17" in findings["outliers"]


def test_positive_drawdowns_have_a_reversed_sign():
    readings = drawdowns().assign(value=-drawdowns()["value"])
    assert list(found(pumping(prior=STIFF), readings, "unusable")) == ["sign"]


@pytest.mark.parametrize("factor", [1, -1])
def test_a_loggers_drift_does_not_hide_a_reversed_sign(factor):
    pde = {"wells": WELLS[:1].assign(rate=-1.0), "storage": 1}
    model = problem(16, pde=pde, field={"varies": False})
    sites = pd.DataFrame({"x": [0.5, 0.25, 0.625], "y": [0.25, 0.625, 0.625]})
    times = pd.DataFrame({"t": np.linspace(0.002, 0.2, 100)})
    readings = model.simulate(0.3, sites.merge(times, "cross"), noise=NOISE)
    findings = found(model, readings.assign(value=factor * readings["value"]))
    assert list(findings) == ["sign"] * (factor < 0)


def test_a_baseline_cancels_the_mesh_error_that_it_shares():
    faint, model = f"0.02 * {BUMP}", problem(8, STIFF | {"max_level": 2})
    readings, empty = mound(theta=faint, noise=0.001), mound(theta="0", noise=0)
    assert "mesh_error" in found(model, readings, noise=0.001)
    assert "mesh_error" not in found(model, readings, noise=0.001, baseline=empty)


def test_one_reversed_rate_is_named():
    text = found(pumping([-1, 1, -1], prior=STIFF), drawdowns(), "unusable")["sign"]
    assert "experiment 'B' rise" in text


def test_depths_to_water_have_a_reversed_sign():
    model = problem(prior=STIFF, pde={"boundary": SLOPE})
    heads = model.simulate(BUMP, points=30, noise=0.01)
    assert "sign" in found(model, heads.assign(value=110 - heads["value"]), "unusable")


def test_shuffled_values_are_unexplained_under_a_learned_noise():
    shuffled = np.random.default_rng(0).permutation(mound()["value"])
    assert "unexplained" in found(problem(), mound().assign(value=shuffled))


def test_a_wrong_datum_is_unusable_until_it_is_fitted():
    readings = mound().assign(value=mound()["value"] - 50)
    found(problem(prior=STIFF), readings, "unusable")
    found(problem(), readings, "sound", offsets="experiment")


def test_a_large_noise_is_explained_once_it_is_stated():
    assert "unexplained" in found(problem(prior=STIFF), mound(noise=0.4), "caution")
    assert "unexplained" not in found(problem(prior=STIFF), mound(noise=0.4), noise=0.4)


def test_a_stated_noise_that_is_far_too_small():
    readings = mound(noise=0.02)
    assert "noise_too_small" in found(problem(prior=STIFF), readings, noise=0.004)
    assert "noise_too_small" not in found(problem(prior=STIFF), readings, noise="learn")


def test_a_stiff_prior_leaves_structured_residuals():
    assert "structured_residuals" in found(problem(field={"varies": False}), mound(), "caution")


def test_an_experiment_on_another_datum_is_named():
    readings = drawdowns().copy()
    readings["value"] += 0.02 * (readings["experiment"] == "C")
    assert "experiment 'C'" in found(pumping(), readings)["experiment_misfit"]
    assert found(pumping(), readings, offsets="experiment") == {}


def test_held_out_readings_that_miss_are_overconfidence():
    readings = mound().assign(use=np.sign(mound().index % 5))
    readings["value"] += 10 * NOISE * (1 - readings["use"])
    assert list(found(problem(), readings, "caution")) == ["overconfident"]


def test_heads_alone_leave_the_level_open_and_a_flux_fixes_it():
    model = problem(prior=STIFF, pde={"boundary": SLOPE})
    heads = model.simulate(0.3, points=30, noise=0.01)
    assert "level_unidentified" in found(model, heads)
    assert "Level unidentified" in model.with_data(heads).check()
    flux = {"quantity": "flux", "group": "xmin", "value": np.exp(0.3), "sigma": 0.1}
    both = pd.concat([heads, pd.DataFrame([flux])])
    assert not {"level_unidentified", "conflict"} & set(found(model, both))
    assert "Level unidentified" not in model.with_data(both).check()
    outward = pd.concat([heads, pd.DataFrame([flux | {"value": -1}])])
    assert "'flux'" in found(model, outward)["conflict"]


@pytest.mark.parametrize(("spread", "is_open"), [(1, True), (0.1, False)])
def test_an_unknown_recharge_leaves_the_level_open(spread, is_open):
    unknowns = {"R": {"background": 10, "spread": spread}}
    model, heads = problem(24, STIFF, {"source": "R"}, unknowns=unknowns), mound(theta="0.5")
    assert ("with other unknowns" in found(model, heads).get("level_unidentified", "")) == is_open
    assert ("Level unidentified" in model.with_data(heads).check()) == is_open


def test_a_background_that_is_far_off_does_not_hide_the_level():
    assert "Level" not in problem(field={"background": 1e9}).with_data(mound()).check()


def test_few_readings_leave_the_prior():
    assert "prior.sd" in found(problem(), mound(6), "caution", noise=0.02)["prior_dominated"]
    told = found(problem(prior=MATERN | {"sd": 0.5}), mound(6), noise=0.02)
    assert "prior.sd" not in told.get("prior_dominated", "")


@pytest.mark.parametrize("data", [{}, {"noise": NOISE}])
def test_a_coarse_mesh_fails_both_run_and_check(data):
    assert "mesh_error" in found(problem(2), mound(), **data)
    assert "Refine the mesh" in problem(2).with_data(mound(), **data).check()
    assert "small enough" in problem(48).with_data(mound(), **data).check()


def test_a_higher_degree_mends_a_mesh_error():
    readings = mound(theta="0.5")
    assert "mesh_error" in found(problem(6, STIFF), readings, noise=NOISE)
    assert "mesh_error" not in found(
        problem(6, STIFF, {"source": 10, "degree": 2}), readings, noise=NOISE
    )


def test_a_mesh_too_large_to_refine_quickly_is_said_to_be_unchecked(monkeypatch):
    monkeypatch.setitem(mesh_error._MOST_FINE_CELLS, "one prior", 100)
    summary = problem(prior=STIFF).with_data(mound(theta="0.5")).run(progress=False).summary
    assert summary["mesh_error_in_noise"] is None
    assert "was not estimated" in summary["notes"][-1]


def test_check_sees_a_coarse_mesh_that_a_uniform_field_hides():
    heads = problem(pde={"boundary": SLOPE}).simulate(BUMP, points=30, noise=0.01)
    assert "Refine the mesh" in problem(2, pde={"boundary": SLOPE}).with_data(heads).check()


def test_mean_field_is_a_caution():
    model = problem(prior=STIFF, inference={"method": "meanfield"})
    assert "mean_field" in found(model, mound(theta="0.5"), "caution")


def test_regression_far_above_its_datum_does_not_break_down():
    model = problem(8, pde={"kind": "direct"})
    found(model, model.simulate("1000 + 50 * x", points=100, noise=0.1), "sound")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_absurd_prior_gives_infinite_intervals():
    heads = problem(4, pde={"boundary": SLOPE}).simulate(0, points=10, noise=0.01)
    model = problem(4, pde={"boundary": SLOPE}, field={"varies": False, "background_spread": 1e3})
    assert "infinite_intervals" in found(model, heads, "unusable")
    model = problem(4, pde={"boundary": SLOPE}, field={"varies": False, "background_spread": 2})
    assert list(found(model, heads, "caution")) == ["level_unidentified"]


@pytest.mark.parametrize(("q90", "verdict"), [(8.0, "unusable"), (1.1, "sound")])
def test_a_huge_departure_is_unusable_unless_refitting_mended_it(q90, verdict, monkeypatch):
    amend(monkeypatch, {"departure_in_sds": 5000.0, "draw_misfit": {"q90": q90}})
    findings = found(problem(field={"varies": False}), mound(theta="0.5"), verdict)
    assert ("breakdown" in findings) == (verdict == "unusable")


@pytest.mark.parametrize(
    ("changes", "name", "verdict"),
    [
        ({"converged": False}, "not_converged", "unusable"),
        ({"draw_misfit": {"q90": 8.0}}, "draw_misfit", "caution"),
        ({"draw_misfit": {"q90": 1.2}}, None, "sound"),
    ],
)
def test_what_the_fit_says_of_itself_is_heeded(changes, name, verdict, monkeypatch):
    amend(monkeypatch, changes)
    model = problem(field={"varies": False})
    assert list(found(model, mound(theta="0.5"), verdict)) == [name] * bool(name)
