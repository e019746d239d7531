"""The manual's commands and code run as they are printed."""

import re
import shlex
import shutil
import tomllib

import numpy as np
import pandas as pd
import pytest
from usage_helpers import ROOT, command, launch, relative_error

import dolfinx_besov as besov
from demos.aquifer.make_data import RECHARGE, THETA
from dolfinx_besov.app.settings.schema import Settings


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def run_commands(text):
    for line in text.splitlines():
        match shlex.split(line):
            case ["mpirun", "-n", ranks, "dolfinx-besov", *arguments]:
                job = launch(int(ranks), *arguments)
                assert job.returncode == 0, job.stderr
            case ["dolfinx-besov", *arguments]:
                command(*arguments)
            case _:
                pytest.fail(f"Not a command of ours: {line}")


def test_the_readmes_commands_give_a_report(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    setting_up, first_problem = blocks("../README.md", "sh")
    targets = re.findall(r"^(\w+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    assert set(re.findall(r"^make (\w+)", setting_up, re.MULTILINE)) <= set(targets)
    run_commands(first_problem)
    assert "converged" in (tmp_path / "out/first/result/report.html").read_text(encoding="utf-8")


def test_the_tutorial_finds_the_channel_and_the_lens(tmp_path, monkeypatch):
    for folder in ("demos/aquifer", "meshes"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    run_commands("".join(blocks("tutorial.md", "sh")))

    problem, result = (
        besov.Problem.from_file("demos/aquifer/problem.toml"),
        besov.load("out/aquifer"),
    )
    assert relative_error(result.fields["theta_mean"], problem.true_field(THETA)["theta"]) < 0.45
    assert result.summary["noise"] == pytest.approx(0.01, rel=0.25)
    assert result.summary["held_out"]["coverage_90"] >= 0.75
    assert 0.6 < result.summary["held_out"]["rms_standardized_error"] < 1.4
    assert result.summary["verdict"] == "sound"
    # What the true field and recharge give, as the page states them.
    answers = result.summary["forecasts"] | result.summary["unknowns"]
    for name, truth in {"wetland": -1.87, "landfill": 1430, "recharge": RECHARGE}.items():
        assert answers[name]["q05"] < truth < answers[name]["q95"]
    expected = pd.read_csv("out/expected.csv")
    assert np.hypot(expected["x"][0] - 512150, expected["y"][0] - 5378480) < 100
    assert expected["sd_after"].iloc[-1] < 0.5 * expected["sd_before"][0]
    assert expected["state_sd"].notna().all()
    assert problem.check_derivatives()["adjoint_error"] < 1e-10


def test_the_tutorial_shows_the_demos_problem_file():
    demo = (ROOT / "demos/aquifer/problem.toml").read_text(encoding="utf-8")
    assert tomllib.loads(*blocks("tutorial.md", "toml")) == tomllib.loads(demo)


def test_the_python_example_recovers_its_field(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("".join(blocks("python.md", "python")), names)
    assert relative_error(names["table"]["theta_mean"], names["table"]["x"] < 0.5) < 0.2
    page = (ROOT / "docs/results.md").read_text(encoding="utf-8")
    assert [key for key in names["result"].summary if f"`{key}`" not in page] == []


def test_the_reference_has_every_key():
    page = (ROOT / "docs/problem-file.md").read_text(encoding="utf-8")
    settings = Settings(mesh={"file": "any.msh"}, pde={"kind": "darcy"})
    for table, section in settings:
        for key in getattr(type(section), "model_fields", ()):
            assert re.search(rf"^\| `({table}\.)?{key}(\.NAME)?` \|", page, re.MULTILINE), key
