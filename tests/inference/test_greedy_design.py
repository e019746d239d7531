import numpy as np
import pytest

from dolfinx_besov.design.greedy import choose

POINTS = np.linspace(0, 1, 400)
COVARIANCE = np.exp(-abs(POINTS[:, None] - POINTS) / 0.15)
NOISE = np.full(len(POINTS), 0.3)


def draws(mirrored, count=600):
    normal = np.random.default_rng(1).standard_normal((count, len(POINTS)))
    if mirrored:
        normal[1::2] = -normal[::2]
    return normal @ np.linalg.cholesky(COVARIANCE).T


def exactly_left(target, rows):
    seen = COVARIANCE[np.ix_(rows, rows)] + np.diag(NOISE[rows] ** 2)
    left = COVARIANCE - COVARIANCE[:, rows] @ np.linalg.solve(seen, COVARIANCE[rows])
    return np.sum(target * left) / np.sum(target * COVARIANCE)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize(
    "target", [np.eye(400), np.outer(POINTS < 0.4, POINTS < 0.4)], ids=["field", "mean"]
)
def test_the_choice_is_near_the_exact_one_and_its_variance_is_honest(target, mirrored):
    best = []
    for _ in range(5):
        best.append(min(range(0, 400, 10), key=lambda row: exactly_left(target, [*best, row])))
    values = draws(mirrored)
    choice = choose(values, NOISE, np.arange(400), values @ target @ values.T, 5)
    left = [exactly_left(target, choice.batches[:k]) for k in range(1, 6)]
    assert left[-1] < 1.2 * exactly_left(target, best)
    assert np.sqrt(choice.left) == pytest.approx(np.sqrt(left), rel=0.12)


def test_ten_thousand_useless_candidates_promise_nothing():
    random = np.random.default_rng(0)
    target, readings = random.standard_normal((300, 1)), random.standard_normal((300, 10_000))
    assert (
        choose(readings, np.full(10_000, 0.1), np.arange(10_000), target @ target.T, 10).left[-1]
        > 0.9
    )


def test_a_batch_counts_by_what_its_readings_teach_together():
    values, rows = draws(False), [199, 200, 201, 202, 60, 340, 200]
    batch = np.array([0, 0, 0, 0, 1, 1, 2])
    choice = choose(values[:, rows], NOISE[rows], batch, values @ values.T, 2)
    assert choice.batches.tolist() == [1, 0]
    assert choice.left[-1] == pytest.approx(exactly_left(np.eye(400), rows[:6]), rel=0.08)
