import numpy as np
import pytest
import pywt

from dolfinx_besov import InputError, adjoint_error
from dolfinx_besov.wavelets.basis import Basis, lattice_shifts, size_bound
from dolfinx_besov.wavelets.filters import filters, scaling_values
from dolfinx_besov.wavelets.projection import Projection
from dolfinx_besov.wavelets.region import Region


def unit_box(dimension, **keys):
    return Region(np.zeros(dimension), np.ones(dimension), **keys)


def matrix(basis, points):
    return Projection(basis, points).apply(np.eye(basis.size))


def test_db2_has_its_closed_form_values():
    root = np.sqrt(3)
    exact = [0, (2 + root) / 4, (1 + root) / 2, 0, (1 - root) / 2, (2 - root) / 4, 0]
    values = scaling_values("db2", 0, range(1), np.arange(7) / 2).toarray()[:, 0]
    np.testing.assert_allclose(values, exact, atol=1e-13)


@pytest.mark.parametrize("wavelet", ["db3", "db4", "sym8", "coif2", "db26"])
def test_translates_reproduce_a_straight_line(wavelet):
    lowpass, t = filters(wavelet)[0], np.random.default_rng(0).random(50)
    kept = range(-lowpass.size, 1)
    mean = np.arange(lowpass.size) @ lowpass / np.sqrt(2)
    line = scaling_values(wavelet, 0, kept, t) @ (np.array(kept) + mean)
    np.testing.assert_allclose(line, t, atol=1e-8)


@pytest.mark.parametrize("wavelet", ["db4", "sym5", "coif2"])
def test_every_function_matches_the_cascade_algorithm(wavelet):
    *shapes, grid = pywt.Wavelet(wavelet).wavefun(level=16)
    basis = Basis(wavelet, 2, unit_box(2), shift=np.array([0.3, 0.0]))
    points = np.random.default_rng(0).random((40, 2))
    expected = np.ones((40, basis.size))
    for column, (level, *rest) in enumerate(basis.functions):
        scale = 2 ** max(level, 0)
        for t, is_wavelet, k in zip((points + basis.shift).T, rest[:2], rest[2:], strict=True):
            expected[:, column] *= scale**0.5 * np.interp(scale * t - k, grid, shapes[is_wavelet])
    np.testing.assert_allclose(matrix(basis, points), expected, atol=5e-3)


def test_haar_is_orthonormal_and_reaches_the_upper_faces():
    basis = Basis("haar", 2, unit_box(2))
    centres = (np.indices((8, 8)).reshape(2, -1).T + 0.5) / 8
    values = matrix(basis, centres)
    np.testing.assert_allclose(values.T @ values / 64, np.eye(64), atol=1e-13)
    np.testing.assert_allclose(matrix(basis, np.ones((1, 2)))[0], values[-1])


def test_the_basis_has_the_functions_that_meet_the_region():
    basis = Basis("db4", 4, unit_box(2))
    by_level = [3 * (2**level + 6) ** 2 for level in range(5)]
    assert list(np.bincount(basis.levels + 1)) == [49, *by_level]
    assert basis.size == size_bound("db4", 4, basis.region) == 2728


def test_a_ball_keeps_exactly_the_functions_that_are_not_zero_on_it():
    box, ball = (Basis("haar", 3, unit_box(2, is_ball=flag)) for flag in (False, True))
    points = np.random.default_rng(0).random((20000, 2))
    seen = np.abs(matrix(box, points[np.linalg.norm(points - 0.5, axis=1) < 0.5])).max(axis=0) > 0
    assert ball.size < box.size
    np.testing.assert_array_equal(ball.functions, box.functions[seen])


@pytest.mark.parametrize("is_ball", [False, True])
def test_the_cutoff_falls_from_one_to_zero_over_the_taper(is_ball):
    region = Region(np.array([10.0, 20.0]), np.array([14.0, 24.0]), 2.0, is_ball)
    x = np.array([12, 14, 14.01, 15, 15.99, 16, 30])
    values = region.cutoff(np.column_stack([x, np.full(7, 22.0)]))
    np.testing.assert_allclose(values, [1, 1, 1, 0.5, 0, 0, 0], atol=1e-12)


@pytest.mark.parametrize("dimension", [1, 2, 3])
@pytest.mark.parametrize("on_grid", [False, True])
def test_transpose_and_variance_agree_with_the_dense_matrix(dimension, on_grid):
    random = np.random.default_rng(1)
    region = Region(np.zeros(dimension), np.linspace(2, 1, dimension), taper=0.5)
    points = random.uniform(-0.7, 2.7, (200, dimension))
    points = np.round(points * 2) / 2 if on_grid else points
    projection = Projection(Basis("db2", 2, region, random.random(dimension)), points)
    variances = random.random(projection.size)
    dense = projection.apply(np.eye(projection.size))
    assert adjoint_error(projection, variances) < 1e-13
    np.testing.assert_allclose(projection.variance(variances), dense**2 @ variances)


def test_a_value_does_not_depend_on_the_other_points():
    basis, random = Basis("sym4", 3, unit_box(2, taper=0.4)), np.random.default_rng(2)
    points, coefficients = random.uniform(-0.5, 1.5, (60, 2)), random.standard_normal(basis.size)
    together = Projection(basis, points)(coefficients)
    alone = [Projection(basis, point[None])(coefficients)[0] for point in points]
    np.testing.assert_allclose(alone, together, atol=1e-12)


def test_shifts_differ_modulo_every_level():
    shifts = lattice_shifts(16, 2)
    assert not shifts[0].any()
    for level in range(8):
        assert len(np.unique(np.round(shifts[:, 0] * 2**level % 1, 6))) == 16


@pytest.mark.parametrize("name", ["dmey", "bior2.2", "db0"])
def test_other_wavelets_are_refused(name):
    with pytest.raises(InputError, match="not an orthogonal wavelet"):
        filters(name)
