"""Bad input gives one message that names the cause, and the exit status 2."""

import shlex
import subprocess

import pytest
from usage_helpers import command, launch

FILES = {
    "p.toml": '[mesh]\nbox = [[0, 0], [1, 1]]\ncells = [4, 4]\n[pde]\nkind = "darcy"\n'
    'source = 1\nwells = "wells.csv"\n[data]\nfile = "good.csv"\n',
    "wells.csv": "x,y,rate\n0.75,0.25,1\n",
    "good.csv": "x,y,value\n0.5,0.5,0.1\n0.2,0.3,0.05\n",
    "outside.csv": "name,x,y,value\nA,0.5,0.5,0.1\nB7,1.5,0.5,0.1\n",
    "nan.csv": "x,y,value\n0.5,0.5,0.1\n0.2,NaN,0.1\n",
    "broken.toml": "[mesh]\nfile =\xa0'a.msh'\n",
    "model.py": "def build(u, v, f):\n    return f * u * v\n",
}
RUN = "run p.toml --output out --set"
SIMULATE = "simulate p.toml --theta 0 --noise 0 --points 5"
MISTAKES = {
    "run missing.toml --output out": "missing.toml",
    "check broken.toml": r"file =\xa0",
    f"{RUN} data.file=missing.csv": "missing.csv",
    f"{RUN} data.file=outside.csv": "line 3 (B7)",
    f"{RUN} data.file=nan.csv": "nan.csv, line 3",
    f"{RUN} prior.alhpa=2": "'alpha'",
    f"{RUN} priors.p=2": "'prior'",
    f"{RUN} pde.boundary.xmn.value=0": "'xmin'",
    f"{RUN} pde.boundary.xmin.valeu=0": "'value'",
    f"{RUN} pde.boundary.xmin=0": "such as { value = ",
    f"{RUN} pde.boundary.all.flux=0": "No condition fixes",
    f"{RUN} prior.p=0.5": "prior.p",
    f"{RUN} prior.wavelet=bior2.2": "bior2.2",
    f"{RUN} 'prior.region={{center = [0.5, 0.5], radios = 1}}'": "'radius'",
    f"{RUN} 'prior.region={{center = [0.5, 0.5]}}'": "radius is missing",
    f"{RUN} prior.max_level=99": "max_level",
    f"{RUN} prior.max_level=14": "GB",
    f"{RUN} mesh.cells=[100000,100000]": "cells",
    f"{RUN} mesh.cells=[4]": "cells",
    f"{RUN} mesh.cells=4": "mesh.cells = 4: it should be a list",
    f"{RUN} mesh.box=[0,1]": "mesh.box",
    f"{RUN} pde.boundary.all.value=0 --set pde.boundary.all.transfer=-1": "negative",
    f"{RUN} prior.Alpha=2": "'alpha'",
    f"{RUN} mesh.shape=quad": "quadrilateral",
    f"{RUN} pde.kind=schrodinger": "'schroedinger'",
    f"{RUN} pde.kind=model.py:biuld": "'build'",
    f"{RUN} pde.kind=model.py:build": "dx",
    f"{RUN} pde.source=1/0": "1/0",
    f"{RUN} field.background=x-1": "positive",
    f"{RUN} parallel.ranks_per_solve=2": "mpirun",
    f"{RUN} seed=1": "table.key=VALUE",
    "run p.toml --output good.csv": "good.csv",
    "run p.toml --output out --max-time soon": "--max-time",
    "check p.toml --plot good.csv": "good.csv",
    f"{SIMULATE} --output o.csv --refine 25": "limit",
    f"{SIMULATE} --output o.csv --at good.csv": "either",
    f"{SIMULATE} --output o.csv --noise -1": "noise",
    f"{SIMULATE} --output o.csv --points 0": "points",
    f"{SIMULATE} --output o.csv --theta 'sin(w)'": "'w'",
    f"{SIMULATE} --output o.csv --theta good.csv": "'theta'",
    f"{SIMULATE} --output p.toml": "destroy",
    f"{SIMULATE} --output ./wells.csv": "destroy",
    f"{SIMULATE} --output o.csv --truth o.csv": "destroy",
    f"{SIMULATE} --output o.csv --truth good.csv": "destroy",
    f"{SIMULATE} --output good.csv": "--overwrite",
    f"{SIMULATE} --output model.py": "--overwrite",
    "predict . --at good.csv --output p.toml": "--overwrite",
    "predict . --at good.csv --output wells.csv": "--overwrite",
    "predict . --at good.csv --output good.csv": "an input",
    f"{RUN} data.columns.valeu=Head": "'value'",
    f"{RUN} data.columns.value=Head": "'Head'",
    f"{RUN} data.units.time=m": "unit of time",
    f"{RUN} data.time_origin=noon": "date",
    f"{RUN} data.correlation_time=-1": "0 or more",
    "predict . --at good.csv --output o.csv": "no finished run",
    "report nowhere": "no finished run",
    "init darcey new": "'darcy'",
    "init direct good.csv": "good.csv",
}


@pytest.fixture(autouse=True)
def untouched_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    yield
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == FILES


@pytest.mark.parametrize(("line", "cause"), MISTAKES.items())
def test_a_mistake_is_named(line, cause):
    message = command(*shlex.split(line), status=2)
    assert message.startswith("Error: ")
    assert message.count("\n") == 1
    assert cause in message


@pytest.mark.parametrize(
    ("ranks", "line"),
    [
        (1, "run p.toml"),
        (2, "run p.toml --outptu out"),
        (2, f"{RUN} data.file=outside.csv"),
        (2, f"{RUN} pde.boundary.all.flux=0 --set parallel.ranks_per_solve=2"),
    ],
)
def test_a_job_ends_with_one_message(ranks, line):
    job = launch(ranks, *shlex.split(line))
    assert job.returncode == 2
    assert job.stderr.count("Error: ") == 1
    assert "Traceback" not in job.stderr


def test_only_a_table_of_the_same_kind_is_replaced_unasked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("out")
    (folder / "posterior.nc").touch()
    for name, text in {
        "again.csv": "x,y,value\n",
        "residuals.csv": "x,y,value\n",
        "a.txt": "a",
    }.items():
        (folder / name).write_text(text)
        line = [*shlex.split(SIMULATE), "--output", folder / name]
        if name != "again.csv":
            command(*line, status=2)
            assert (folder / name).read_text() == text
            line.append("--overwrite")
        command(*line)
        assert (folder / name).read_text().count("\n") == 6


def test_a_closed_pipe_is_no_error():
    line = "set -o pipefail; dolfinx-besov check p.toml | true"
    job = subprocess.run(["bash", "-c", line], capture_output=True, text=True, check=False)
    assert (job.returncode, job.stderr) == (0, "")
