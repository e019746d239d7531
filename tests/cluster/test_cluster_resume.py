"""Checkpoints and the output folder, from Python."""

import resource
import signal
from contextlib import contextmanager, suppress

import numpy as np
import pytest
import xarray as xr
from cluster_cases import METHODS, always_refitting, everything_problem, short_chains, tiny_problem

from dolfinx_besov import InputError, Problem, StoppedEarly
from dolfinx_besov.app.jobs.checkpoint import read_checkpoint
from dolfinx_besov.app.jobs.folder import Folder


def stop_after_one_step(problem, folder, **options):
    with pytest.raises(StoppedEarly):
        problem.run(folder, max_time=0, progress=False, **options)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@contextmanager
def files_of_at_most(size):
    earlier = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, earlier[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, earlier)


def assert_resumes_at_every_step(problem, folder):
    expected, found, jobs = problem.run(progress=False), None, 0
    while not found:
        jobs += 1
        assert jobs < 200, "The jobs make no progress."
        with suppress(StoppedEarly):
            found = problem.run(folder, max_time=0, progress=False)
    assert jobs > 3
    assert found.tree.attrs["history"].count(",") == expected.tree.attrs["history"].count(",")
    for group in "field", "posterior":
        xr.testing.assert_allclose(
            found.tree[group].dataset, expected.tree[group].dataset, atol=1e-6
        )
    assert found.summary["elbo"] == pytest.approx(expected.summary["elbo"])
    assert not (folder / "checkpoint.npz").exists()


@pytest.mark.parametrize("method", METHODS)
def test_a_fit_stopped_at_every_step_ends_as_one_that_was_not(method, tmp_path):
    with short_chains():
        assert_resumes_at_every_step(
            tiny_problem("darcy", method, learned=method != "mcmc"), tmp_path
        )


def test_so_does_a_fit_that_chooses_its_own_prior(tmp_path):
    tables = dict(tiny_problem("direct").settings) | {"prior": {"max_level": 1, "shifts": 2}}
    assert_resumes_at_every_step(Problem(**tables), tmp_path)


def test_so_does_a_mixture_with_an_outlier_and_refitted_draws(tmp_path):
    with always_refitting():
        assert_resumes_at_every_step(everything_problem(), tmp_path)


def test_the_seed_changes_the_draws_and_no_choice():
    one, other = (everything_problem(seed).run(progress=False) for seed in (0, 1))
    for key in "priors", "wavelet", "max_level", "correction", "departure_in_noise", "outliers":
        assert one.summary[key] == other.summary[key], key
    gaps = (one.fields["theta_mean"] - other.fields["theta_mean"]) / one.fields["theta_sd"]
    assert np.sqrt(np.mean(gaps**2)) < 0.3
    assert not one.fields["posterior_draws"].equals(other.fields["posterior_draws"])


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1, signal.SIGINT])
def test_a_repeated_signal_stops_one_run_and_leaves_the_handler(number, tmp_path, monkeypatch):
    problem, handler, save = tiny_problem(), signal.getsignal(number), Folder.save
    with monkeypatch.context() as patch, pytest.raises(StoppedEarly):
        patch.setattr(Folder, "save", lambda *given: signal.raise_signal(number) or save(*given))
        problem.run(tmp_path, progress=False)
    [state] = read_checkpoint(tmp_path / "checkpoint.npz").states.values()
    assert state.status.step == 1
    assert signal.getsignal(number) == handler
    assert problem.run(tmp_path, progress=False).summary["converged"]


@pytest.mark.parametrize("finished", [False, True])
def test_a_folder_of_other_inputs_is_taken_only_when_asked(finished, tmp_path):
    first = tiny_problem()
    readings = first.settings.data.file
    other = first.with_data(readings.assign(value=readings["value"] + 1e-9))
    first.run(tmp_path, progress=False) if finished else stop_after_one_step(first, tmp_path)
    before = contents(tmp_path)
    with pytest.raises(InputError, match="other inputs"):
        other.run(tmp_path, progress=False)
    assert contents(tmp_path) == before
    other.run(tmp_path, overwrite=True, progress=False)
    with pytest.raises(InputError, match="other inputs"):
        first.run(tmp_path, progress=False)


def test_a_requeued_job_that_may_overwrite_keeps_its_own_progress(tmp_path):
    problem = tiny_problem()
    for _ in range(2):
        stop_after_one_step(problem, tmp_path, overwrite=True)
    states = read_checkpoint(tmp_path / "checkpoint.npz").states
    assert sum(state.status.step for state in states.values()) == 2


def test_a_finished_run_is_not_fitted_again(tmp_path):
    first = tiny_problem().run(tmp_path, progress=False)
    (tmp_path / "summary.json").unlink()
    assert tiny_problem().run(tmp_path, max_time=0, progress=False).summary == first.summary
    assert (tmp_path / "summary.json").exists()


def test_a_damaged_or_newer_checkpoint_is_refused(tmp_path):
    problem, path = tiny_problem(), tmp_path / "checkpoint.npz"
    stop_after_one_step(problem, tmp_path)
    whole = path.read_bytes()
    np.savez(path, format_version=99)
    for damage, message in [
        (path.read_bytes(), "newer"),
        (whole[:-99], "damaged"),
        (b"", "damaged"),
    ]:
        path.write_bytes(damage)
        with pytest.raises(InputError, match=message):
            problem.run(tmp_path, progress=False)
        assert path.read_bytes() == damage
    assert problem.run(tmp_path, overwrite=True, progress=False).summary["converged"]


def test_a_second_job_leaves_the_first_ones_files_alone(tmp_path):
    first = Folder(tmp_path)
    first.claim()
    with first.staging() as staging:
        (staging / "unfinished").touch()
        with pytest.raises(InputError, match="Another job"):
            tiny_problem().run(tmp_path, overwrite=True, progress=False)
    first.release()
    assert set(contents(tmp_path)) == {".lock", "unfinished"}
    stop_after_one_step(tiny_problem(), tmp_path)


@pytest.mark.parametrize("max_time", [0, np.inf], ids=["checkpoint", "results"])
def test_a_full_disk_leaves_the_checkpoint_and_the_earlier_results(max_time, tmp_path):
    tiny_problem(method="map").run(tmp_path, progress=False)
    problem = tiny_problem()
    stop_after_one_step(problem, tmp_path, overwrite=True)
    before = contents(tmp_path)
    with pytest.raises(InputError, match="Cannot write"), files_of_at_most(1000):
        problem.run(tmp_path, max_time=max_time, progress=False)
    assert contents(tmp_path) == before
    assert problem.run(tmp_path, progress=False).summary["method"] == "correlated"
