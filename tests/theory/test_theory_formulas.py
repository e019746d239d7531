"""The rates and hypotheses, against values worked out by hand from the paper."""

from dataclasses import replace
from math import log

import pytest

from dolfinx_besov.priors import theory
from dolfinx_besov.priors.theory import (
    Rates,
    Setup,
    coverage,
    default_alpha,
    least_alpha,
    regular_wavelet,
)

DARCY = Setup(
    theorem=theory.DARCY,
    dimension=1,
    p=1,
    alpha=4.5,
    wavelet="db17",
    q=1,
    order=None,
    rescaled=True,
    paper_estimator=True,
    bounded_link=True,
    classical=True,
    cut_off=True,
)


@pytest.mark.parametrize(
    ("rates", "prediction", "coefficient"),
    [
        (Rates(theory.REGRESSION, 3, 1, 1), -1 / 3, -1 / 3),
        # s approaches 8 + 1 − 4 = 5.
        (Rates(theory.DARCY, 1, 8, 2), -9 / 20, -9 / 20 * 4 / 6),
        (Rates(theory.SCHROEDINGER, 2, 2, 2), -4 / 10, -2 / 10),
        # s is a whole number strictly below 4.5 + 0.5 − 2 = 3.
        (Rates(theory.SUBDIFFUSION, 1, 4.5, 1), -6.5 / 14, -6.5 / 14 * 2 / 4),
        (Rates(theory.SUBDIFFUSION, 2, 4, 1), -6 / 13, -6 / 13 * 3 / 5),
        (Rates(theory.DARCY, 1, 7, 2), -8 / 18, None),
        (Rates(theory.DARCY, 3, 5, 1), -6 / 13, None),
        (Rates(theory.SCHROEDINGER, 1, 3, 1), -5 / 11, None),
        (Rates(theory.SUBDIFFUSION, 2, 5, 2), -7 / 16, None),
    ],
)
def test_slopes(rates, prediction, coefficient):
    assert rates.prediction_slope == pytest.approx(prediction)
    assert rates.coefficient_slope == pytest.approx(coefficient)


def test_scale_truncation_and_bound():
    rates = Rates(theory.DARCY, p=2, alpha=3, dimension=2)  # D = 10
    assert rates.scale(1024) == pytest.approx(0.5)
    assert [rates.truncation(count) for count in (1024, 1025)] == [1, 2]
    assert rates.risk_bound(1024) == pytest.approx(log(1024) / 256)


@pytest.mark.parametrize(
    ("kind", "p", "dimension", "least", "default"),
    [
        (theory.REGRESSION, 2, 3, 1.5, 2),
        (theory.DARCY, 1, 1, 4, 4.5),
        (theory.DARCY, 1, 2, 7, 7.5),
        (theory.DARCY, 1.5, 2, 14 / 3, 5),
        (theory.SUBDIFFUSION, 2, 1, 3, 3.5),
    ],
)
def test_least_and_default_alpha(kind, p, dimension, least, default):
    assert least_alpha(kind, p, dimension) == pytest.approx(least)
    assert default_alpha(kind, p, dimension) == default


def test_regular_wavelets():
    assert [regular_wavelet(alpha) for alpha in (1, 1.2, 4.5)] == ["db3", "db6", "db17"]


@pytest.mark.parametrize(
    ("changes", "theorem"),
    [
        ({}, "Theorem 4.1"),
        ({"q": "free"}, "Theorem 4.1"),
        ({"theorem": theory.REGRESSION, "p": 2, "q": 2}, "Theorem 3.5"),
        ({"theorem": theory.REGRESSION, "p": 2, "q": 4}, "Theorem 3.9"),
        ({"theorem": theory.REGRESSION, "p": 3, "q": 3}, "Theorem 3.9"),
        ({"theorem": theory.SCHROEDINGER, "p": 2, "q": 2}, "Remark 4.2"),
        ({"theorem": theory.SUBDIFFUSION, "order": 0.5}, "Theorem 4.3"),
    ],
)
def test_the_covering_theorem(changes, theorem):
    line = coverage(replace(DARCY, **changes))[0]
    assert line.startswith(f"{theorem} covers")
    assert ("max_level" in line) == (theorem in ("Theorem 3.9", "Remark 4.2"))


@pytest.mark.parametrize(
    ("changes", "needed"),
    [
        ({"alpha": 4}, "alpha above 4"),
        ({"alpha": 7.5, "wavelet": "db38"}, "known only up to 7"),
        ({"wavelet": "db16"}, "such as db17"),
        ({"p": 3, "q": 3}, "p at most 2"),
        ({"q": 2}, "q = p"),
        ({"theorem": theory.REGRESSION, "p": 3, "q": 2}, "q at least p"),
        ({"theorem": theory.SCHROEDINGER}, "p = 2"),
        ({"theorem": theory.SUBDIFFUSION, "order": 1}, "order below 1"),
        ({"rescaled": False}, 'scale = "theory"'),
        ({"paper_estimator": False}, "meanfield"),
        ({"bounded_link": False}, "softplus"),
        ({"classical": False}, "zero boundary values"),
        ({"cut_off": False}, "taper"),
    ],
)
def test_the_one_failing_hypothesis(changes, needed):
    verdict, failure = coverage(replace(DARCY, **changes))
    assert "does not cover" in verdict
    assert needed in failure


def test_weights_that_do_not_decay_are_explained():
    assert "at most d/p = 1" in coverage(replace(DARCY, alpha=1))[-1]
