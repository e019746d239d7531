"""The Matérn prior, the precisions and the cross-check, against formulas and dense algebra."""

from dataclasses import replace
from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

import dolfinx_besov as besov
from dolfinx_besov.core.driver import Driver
from dolfinx_besov.core.maps import Matrix
from dolfinx_besov.inference.anchor import Anchor
from dolfinx_besov.inference.coupled_precision import CoupledPrecision
from dolfinx_besov.inference.fit import start_at
from dolfinx_besov.inference.gauss_newton import LOOSE, ROUGH
from dolfinx_besov.inference.methods.correlated import Correlated
from dolfinx_besov.inference.pilot import cross_check
from dolfinx_besov.inference.refit import measure_departure
from dolfinx_besov.priors.besov import Besov
from dolfinx_besov.priors.edges import Edges
from dolfinx_besov.priors.lattice import Lattice
from dolfinx_besov.priors.matern import Matern
from dolfinx_besov.priors.product import Product, Term
from dolfinx_besov.wavelets.basis import Basis
from dolfinx_besov.wavelets.region import Region
from tests.inference.toys import Regression, blurring, correlated, near, target_of


def lattice(*counts):
    box = np.array([np.zeros(len(counts)), np.ones(len(counts))])
    return Lattice(tuple(np.linspace(0, 1, n + 1) for n in counts), box, Region(*box))


@pytest.mark.parametrize("smoothness", [1.0, 2.5])
@pytest.mark.parametrize(
    ("cells", "ranges"), [(200, [0.2]), (64, [0.5, 0.2]), (32, [0.3, 0.5, 0.4])]
)
def test_the_matern_covariance_is_the_formulas(cells, ranges, smoothness):
    random = np.random.default_rng(0)
    prior = Matern(lattice(*[cells] * len(ranges)), 1.7, ranges, smoothness)
    steps = random.integers(-cells // 4, cells // 4, (60, len(ranges)))
    points = (cells // 2 + 0.5 + np.vstack([0 * steps[:1], steps[steps.any(axis=1)]])) / cells
    field = prior.at(points)
    found = field(prior.law({}).variances * field.transpose(np.eye(len(points), 1))[:, 0])
    r = np.sqrt(8 * smoothness) * np.linalg.norm((points[1:] - points[0]) / ranges, axis=1)
    exact = 2 * (r / 2) ** smoothness * special.kv(smoothness, r) / special.gamma(smoothness)
    assert np.sqrt(found[0]) == pytest.approx(1.7, rel=0.02)
    np.testing.assert_allclose(found[1:] / found[0], exact, atol=0.03)


@pytest.mark.parametrize("counts", [(9,), (5, 4), (3, 2, 4)])
def test_the_matern_fields_variance_and_transpose_are_the_dense_matrixs(counts):
    prior, random = Matern(lattice(*counts)), np.random.default_rng(0)
    field, variances = prior.at(random.random((30, len(counts)))), random.random(prior.size)
    dense = field.apply(np.eye(prior.size))
    np.testing.assert_allclose(field.variance(variances), dense**2 @ variances, rtol=1e-10)
    np.testing.assert_allclose(field.transpose(np.eye(30)), dense.T, atol=1e-12)


@pytest.fixture(scope="module")
def smoothed():
    """A Matérn field seen through a smoothing kernel, and the optimum of its exact evidence."""
    random, prior = np.random.default_rng(0), Matern(lattice(24, 24), smoothness=1.0)
    centres = (np.array(list(product(range(24), repeat=2))) + 0.5) / 24
    distances = np.linalg.norm(random.random((500, 1, 2)) - centres, axis=2)
    matrix = prior.at(centres).transpose(np.exp(-distances.T / 0.1) / 36).T
    truth = replace(prior, sd=0.6, ranges=[0.5, 0.2]).law({}).sample(random)
    data, noise = matrix @ truth + 0.005 * random.standard_normal(500), near(0.02)
    beliefs = [noise, *prior.beliefs.values()]

    def cost(values):
        variances = prior.law(dict(zip(prior.beliefs, values[1:], strict=True))).variances
        root = np.linalg.cholesky(
            matrix * variances @ matrix.T + np.exp(2 * values[0]) * np.eye(500)
        )
        misfit = np.sum(np.linalg.solve(root, data) ** 2) / 2 + np.log(np.diag(root)).sum()
        return misfit + sum(each.cost(value) for each, value in zip(beliefs, values, strict=True))

    start = [np.log(0.005), np.log(0.6), np.log(0.3), 0.4, -0.4]
    best = optimize.minimize(cost, start, method="L-BFGS-B", options={"ftol": 1e-6})
    return replace(target_of(Regression(matrix, data), 2, noise), prior=prior), cost, best


@pytest.mark.parametrize(
    ("tolerance", "noise_error", "lost"), [(1e-3, 0.01, 0.1), (LOOSE, 0.015, 1), (ROUGH, 0.02, 2)]
)
def test_a_matern_priors_learning_finds_the_exact_evidences_optimum(
    tolerance, noise_error, lost, smoothed
):
    target, cost, best = smoothed
    fit = Driver().run("", Correlated(target, start_at(target), tolerance))
    assert fit.status.converged
    assert len(fit.sketch.probes), "The sketch should leave something out."
    assert fit.level == pytest.approx(np.exp(best.x[0]), rel=noise_error)
    assert cost([np.log(fit.level), *fit.hyper.values()]) < best.fun + lost


def test_a_coupled_precision_is_the_dense_one():
    random, prior = np.random.default_rng(0), Edges(lattice(5, 4), ranges=[2, 1])
    matrix = random.standard_normal((12, 20))
    target = replace(target_of(Regression(matrix, np.ones(12)), 2, 0.3, fixed=2), prior=prior)
    sites, bonds, sketch = random.random(20), random.lognormal(size=20), start_at(target).sketch
    found, coupling = CoupledPrecision(target, sketch, 0.3, sites, bonds), prior.coupling
    differences = coupling.matrix.toarray()
    before = np.diag(sites) + differences.T * bonds[coupling.group] @ differences
    hessian = matrix.T * target.likelihood.precisions(0.3) @ matrix
    covariance, x = np.linalg.inv(before + hessian), random.standard_normal(20)
    np.testing.assert_allclose(found.solve(np.eye(20)), covariance, atol=1e-12)
    np.testing.assert_allclose(found.response(sketch.rows @ x), covariance @ hessian @ x)
    assert found.fitted == pytest.approx(np.trace(covariance @ hessian))
    whitened = found.sample(random, 40_000) @ np.linalg.cholesky(before + hessian)
    np.testing.assert_allclose(np.cov(whitened.T), np.eye(20), atol=0.03)


class Cosines(besov.Prior):
    def weights(self, hyper):
        return 1 / np.arange(1.0, 9)

    def field(self, points):
        return np.cos(np.pi * points * np.arange(8))


@pytest.mark.parametrize("offsets", ["none", "experiment"])
def test_the_cross_check_is_leave_one_out(offsets):
    random, x = np.random.default_rng(0), (np.arange(0, 60, 2) + 0.5) / 60
    table = pd.DataFrame({"x": x, "value": np.sin(5 * x), "sigma": random.uniform(0.05, 0.2, 30)})
    table["value"] += table["sigma"] * random.standard_normal(30)
    case = besov.Problem(
        mesh={"box": [[0], [1]], "cells": [60]},
        pde={"kind": "direct"},
        field={"background_spread": 0},
        prior=Cosines(),
        data={"file": table, "offsets": offsets},
    ).case
    inflation = np.where(np.arange(30) == 7, 20.0, 1)
    inversion = replace(
        case.inversion, readings=replace(case.inversion.readings, inflation=inflation)
    )
    found = cross_check(
        Anchor(inversion, case.plan.prior, correlated(inversion.target(case.plan.prior)))
    )

    design = Cosines().field(x[:, None]) * Cosines().weights({})
    signal, (value, sigma) = design @ design.T + 1e6 * (offsets != "none"), table.values.T[1:]
    for row in range(30):
        rest = np.arange(30) != row
        covariance = (signal + np.diag((sigma * inflation) ** 2))[np.ix_(rest, rest)]
        weights = np.linalg.solve(covariance, signal[rest, row])
        error = value[row] - weights @ value[rest]
        variance = signal[row, row] - weights @ signal[rest, row] + sigma[row] ** 2
        assert found.errors[row] == pytest.approx(error / sigma[row], abs=2e-3)
        assert found.scores[row] == pytest.approx(error / np.sqrt(variance), abs=2e-3)


@pytest.mark.parametrize("wavelet", ["haar", "sym4"])
def test_a_field_is_carried_into_a_translated_basis(wavelet):
    random, region = np.random.default_rng(0), Region(np.zeros(2), np.ones(2))
    points = random.random((10_000, 2))
    basis = Basis(wavelet, 4, region, shift=np.array([0.3, 0.6]))
    prior = Product((Term("coefficient", Besov(basis, 2, 1.5, 1.0)),))
    x, field = prior.law({}).sample(random), prior.at(points)
    anchor = Anchor(SimpleNamespace(points={"coefficient": points}), prior, SimpleNamespace(mean=x))
    assert np.std(field(anchor._matching(prior, {})) - field(x)) < 0.02 * field(x).std()


def test_draws_that_cannot_be_solved_count_as_an_infinite_departure():
    target = target_of(Regression(np.eye(2), np.zeros(2)), 2, 1.0)
    fit, field = correlated(target), Matrix(np.eye(2))
    assert measure_departure(target, fit, fit.precision(target), field).in_noise < 1e-12
    target.residual.limit = 0.5
    departure = measure_departure(target, fit, fit.precision(target), field)
    assert (departure.in_noise, departure.in_sds) == (np.inf, np.inf)


def test_a_target_is_not_fooled_by_coordinates_that_change_in_place():
    target, x = blurring(5, 4, 2, 0.1), np.zeros(4)
    target.linearize(x)
    x += 1
    np.testing.assert_array_equal(target.linearize(x).value, target.residual(x))
