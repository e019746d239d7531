import numpy as np
import pandas as pd
import pytest
import ufl
from dolfinx import fem

from dolfinx_besov import InputError, Problem
from dolfinx_besov.app.building import build_forward
from dolfinx_besov.app.forecasts import Forecasts
from dolfinx_besov.results.forecast_draws import forecast_lines, summarize_forecasts

STRIP = {"box": [[0], [10]], "cells": [20]}
ENDS = {"xmin": {"value": 3}, "xmax": {"value": 1}}
WELL = pd.DataFrame({"x": [5.0], "rate": [-1.0], "experiment": ["future"]})


def values(forecasts, unknowns=None, **pde):
    problem = Problem(
        mesh=STRIP,
        pde={"kind": "darcy", "boundary": ENDS, **pde},
        forecasts=forecasts,
        unknowns=unknowns or {},
    )
    forward = build_forward(problem.inputs, problem.team)
    found = Forecasts(problem.settings.forecasts, problem.inputs, forward)
    return dict(zip(found.names, found(np.full(forward.size, np.log(2))), strict=True))


def test_every_kind_of_forecast_has_its_exact_value():
    def stored(draw):
        return fem.assemble_scalar(fem.form(draw.field() * draw.state("today") * ufl.dx))

    change = {"experiment": "future", "relative_to": "today"}
    travel = {"quantity": "travel_time", "x": 1, "porosity": 0.2}
    forecasts = {
        "arrival": travel | {"experiment": "today"},
        "drawdown": {"x": 2.5, **change},
        "gain": {"quantity": "flux", "group": "xmax", "experiment": "today"},
        "depletion": {"quantity": "flux", "group": "xmax", **change},
        "conductivity": {"quantity": "coefficient", "x": 3},
        "doubled": {"x": 5, "experiment": "future", "wells": WELL.assign(rate=-2.0)},
        "stored": stored,
        "capture": travel | {"experiment": "future"},
    }
    found = values(forecasts, wells=WELL, experiments={"today": {}})
    assert list(found) == list(forecasts)
    exact = [0.2 * 9 / 0.4, -0.625, -0.4, 0.5, 2, -0.5, 40]
    assert list(found.values())[:-1] == pytest.approx(exact)
    assert found["capture"] == pytest.approx(0.2 * 4 / 0.9, rel=0.05)


def test_a_transient_model_gives_times_in_its_steady_flow():
    travel = {"quantity": "travel_time", "x": 1, "porosity": 0.2}
    forecasts = {"after": travel, "during": travel | {"t": 1}, "head": {"x": 5, "t": 900}}
    found = values(forecasts, {"S": {"background": 0.5}}, storage="S", wells=WELL.assign(stop=1000))
    assert list(found.values()) == pytest.approx([4.5, 0.2 * 4 / 0.9, 0.75], rel=0.05)


@pytest.mark.parametrize(
    ("forecast", "message"),
    [
        ({"x": 1, "experiment": "future"}, "forecasts.a: no well"),
        ({"x": 11}, r"\[forecasts\], row a: .*outside"),
        ({"x": 1, "t": 5}, "t does not apply"),
        ({"quantity": "travel_time", "x": 1}, "needs porosity"),
        ({"quantity": "travel_time", "x": 1, "porosity": "x - 1"}, "not positive"),
        ({"quantity": "flux", "group": "xmx"}, "xmax"),
        ({}, "x"),
    ],
)
def test_mistakes_are_named(forecast, message):
    with pytest.raises(InputError, match=message):
        values({"a": forecast})


def test_unlabelled_readings_are_not_taken_as_made_in_the_future():
    problem = Problem(
        mesh=STRIP,
        pde={"kind": "darcy", "wells": WELL},
        data={"file": pd.DataFrame({"x": [1.0, 2], "value": [0.1, 0.2]})},
        forecasts={"a": {"x": 1, "experiment": "future"}},
    )
    with pytest.raises(InputError, match="made during it"):
        problem.check()


def test_particles_that_never_arrive_count_in_the_quantiles():
    draws = pd.DataFrame({"a": [*range(1, 81), *[np.inf] * 20, np.nan]})
    found = summarize_forecasts(draws)
    assert [found["a"][key] for key in ("mean", "q05", "median", "q95")] == [None, 5, 50.5, None]
    assert forecast_lines(found) == [
        "Forecast a: 50.5, with 90% between 5 and never. In 20 of 101 draws it never arrives. "
        "In 1 of 101 draws the solve failed."
    ]
