"""Tiny problems whose sensors and wells lie on vertices, and so on any partition's boundaries."""

import os
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import product
from unittest import mock

import numpy as np
import pandas as pd
from mpi4py import MPI

from dolfinx_besov import Problem
from dolfinx_besov.inference.methods.mcmc import Sampler
from dolfinx_besov.inference.refit import Departure

CELLS = 6
VERTICES = pd.DataFrame(product(np.arange(1, CELLS) / CELLS, repeat=2), columns=["x", "y"])
# A whole row and a whole column of vertices, so that every cut of the mesh meets a well.
WELLS = pd.concat(
    [
        VERTICES[VERTICES.x == 0.5].assign(rate=0.4, experiment="column"),
        VERTICES[VERTICES.y == 0.5].assign(rate=-0.4, experiment="row"),
    ]
)
EQUATIONS = {
    "darcy": {
        "wells": WELLS,
        "boundary": {"xmin": {"value": 0}, "ymax": {"value": 0, "transfer": 3}},
    },
    "schroedinger": {"boundary": {"all": {"value": "5 + x"}}},
    "subdiffusion": {"order": 0.5, "time": 0.3, "initial": 5, "boundary": {"all": {"value": 5}}},
    "direct": {},
}
METHODS = ("correlated", "meanfield", "map", "mcmc")
FIXED_PRIOR = {"wavelet": "db2", "alpha": 1.5, "max_level": 1, "scale": 0.1, "shifts": 1}
NOISE = 0.02
TIMEOUT = 600


def sensors(kind):
    if kind != "darcy":
        return VERTICES
    return pd.concat(
        [
            VERTICES[VERTICES.x != 0.5].assign(experiment="column"),
            VERTICES[VERTICES.y != 0.5].assign(experiment="row"),
        ],
        ignore_index=True,
    )


def tiny_problem(kind="darcy", method="correlated", learned=False, comm=MPI.COMM_SELF, share=1):
    """`learned` adds an unknown noise and scale, shifts, offsets, cores and held-out rows."""
    model = {
        "mesh": {"box": [[0, 0], [1, 1]], "cells": [CELLS, CELLS]},
        "pde": {"kind": kind, **EQUATIONS[kind]},
    }
    readings = Problem(MPI.COMM_SELF, **model).simulate("0.6*(x > y)", sensors(kind), noise=NOISE)
    prior, data = FIXED_PRIOR, {"file": readings, "noise": NOISE}
    if learned:
        shifts = 1 if method in ("map", "mcmc") else 3
        prior, data = prior | {"scale": "learn", "shifts": shifts}, data | {"noise": "learn"}
        readings["use"] = (readings.index % 7 > 0).astype(int)
    if learned and kind == "darcy":
        cores = VERTICES[::6].assign(quantity="coefficient", value=1.3, sigma=0.2, use=1)
        data |= {"file": pd.concat([readings, cores]), "offsets": "experiment"}
    return Problem(
        comm,
        **model,
        prior=prior,
        data=data,
        inference={"method": method, "effective_draws": 20, "chains": 2},
        parallel={"ranks_per_solve": share},
    )


def everything_problem(seed=0, comm=MPI.COMM_SELF, share=1):
    """A mixture of priors, with an outlier and an extra unknown."""
    model = {
        "mesh": {"box": [[0, 0], [1, 1]], "cells": [CELLS, CELLS]},
        "pde": {"kind": "darcy", "source": "rain", **EQUATIONS["darcy"]},
        "unknowns": {"rain": {"background": 1, "spread": 0.5}},
    }
    readings = Problem(MPI.COMM_SELF, **model).simulate("1.5*(x > y)", sensors("darcy"), noise=2e-3)
    readings.loc[6, "value"] -= 2
    keys = {"inference": {"seed": seed}, "parallel": {"ranks_per_solve": share}}
    return Problem(comm, **model, **keys, prior={"sd": 1.5}, data=readings)


def always_refitting():
    return mock.patch("dolfinx_besov.inference.pipeline.LARGE_DEPARTURE", Departure(0, 0))


def short_chains():
    """Chains of twenty draws. With keyed random numbers, they can be compared one by one."""
    start = Sampler.__init__

    def start_briefly(sampler, *arguments):
        *others, effort = arguments
        start(sampler, *others, replace(effort, warmup=10, most_draws=20))

    return mock.patch.object(Sampler, "__init__", start_briefly)


def mpirun(ranks):
    return ["mpirun", "-n", str(ranks)]


@contextmanager
def started(*command, **environment):
    """A process that does not outlive the block. Its two output streams come as one."""
    with subprocess.Popen(
        list(map(str, command)),
        env=os.environ | environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def finish(*command, **environment):
    """A command's exit status and output."""
    with started(*command, **environment) as process:
        output = process.communicate(timeout=TIMEOUT)[0]
    return process.returncode, output


def run_script(ranks, script, *arguments):
    """Run a file on every rank, where an exception on any ends them all."""
    status, output = finish(*mpirun(ranks), sys.executable, "-m", "mpi4py", script, *arguments)
    assert status == 0, output
