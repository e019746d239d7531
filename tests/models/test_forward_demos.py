import runpy
from pathlib import Path

import pytest

DEMOS = Path(__file__).parents[2] / "demos"


@pytest.mark.parametrize(
    ("name", "bound"),
    [("impedance_tomography", 0.5), ("resistivity_line", 0.5), ("stokes_viscosity", 0.55)],
)
def test_a_demo_finds_its_objects_and_draws_them(name, bound, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    demo = runpy.run_path(str(DEMOS / f"{name}.py"))
    assert demo["result"].summary["converged"]
    assert demo["error"] < bound
    assert (tmp_path / f"{name}.png").stat().st_size > 10_000
