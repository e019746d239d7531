"""`scale = "theory"` is the paper's prior, and `check` says which theorem covers it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dolfinx_besov import Problem

DEMOS = Path(__file__).parents[2] / "demos" / "rates"


def readings(count):
    return pd.DataFrame({"x": np.linspace(0.01, 0.99, count), "value": np.arange(count) % 2})


def direct_prior(count, **prior):
    return Problem(
        mesh={"box": [[0], [1]], "cells": [256]},
        pde={"kind": "direct"},
        prior={"scale": "theory", **prior},
        data={"file": readings(count), "noise": 1},
    ).case.plan.prior


def test_weights_to_the_letter():
    # D = 5, so ρ = 1024^(−1/5), and the weights fall by 2^(α + 1/2 − 1) a level.
    prior = direct_prior(1024, p=1, alpha=2)
    weights, levels = prior.weights({}), prior.lead.basis.levels
    assert weights.size == levels.size, "there is no unknown constant"
    for level, weight in {-1: 2**1.5 / 4, 0: 1 / 4, 2: 1 / 32}.items():
        assert np.unique(weights[levels == level]) == pytest.approx([weight])


@pytest.mark.parametrize(
    ("count", "prior", "finest"),
    [
        (64, {"p": 2}, 7),  # two of the 256 cells to each wavelet, whatever N
        (512, {"p": 2}, 7),
        (64, {"p": 3}, 2),  # ⌈log₂ N / 3⌉
        (65, {"p": 3}, 3),
        (65, {"p": 3, "max_level": 5}, 5),
    ],
)
def test_finest_level(count, prior, finest):
    assert direct_prior(count, alpha=1, **prior).lead.basis.levels.max() == finest


def check(*overrides):
    overrides = ["inference.method=meanfield", "mesh.cells=[32]", *overrides]
    problem = Problem.from_file(DEMOS / "darcy-1d.toml", overrides)
    return problem.with_data(readings(20), noise=1).check()


def test_check_names_the_theorem_and_its_rate():
    text = check()
    assert "Theorem 4.1 covers this set-up" in text
    assert "N^-0.458" in text  # 5.5 / 12


@pytest.mark.parametrize(
    ("override", "needed"),
    [
        ("prior.alpha=3", "alpha above 4"),
        ("prior.taper=0.2", "a region whose taper ends inside the mesh"),
        ("pde.boundary.all.value=1", "one experiment with zero boundary values"),
    ],
)
def test_check_names_the_failing_hypothesis(override, needed):
    verdict, failure = check(override).splitlines()[-2:]
    assert verdict.startswith("Theorem 4.1 does not cover")
    assert needed in failure
