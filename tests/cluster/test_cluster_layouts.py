"""The test runs this file under mpirun, and compares what it saves with a fit on one rank."""

import sys
from contextlib import nullcontext
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from cluster_cases import (
    NOISE,
    VERTICES,
    WELLS,
    always_refitting,
    everything_problem,
    run_script,
    sensors,
    short_chains,
    tiny_problem,
)
from mpi4py import MPI

EVERYTHING = ("darcy", "a mixture")
# For each (groups, ranks per solve): the equation, the method and whether much is learned.
CASES = {
    (2, 1): [("darcy", "correlated", True), ("schroedinger", "mcmc", False), EVERYTHING],
    (3, 1): [("darcy", "meanfield", True), ("direct", "mcmc", True)],
    (1, 2): [("subdiffusion", "map", False), ("direct", "mcmc", True), EVERYTHING],
    (2, 2): [("darcy", "correlated", True), ("direct", "meanfield", False)],
    (1, 3): [("darcy", "correlated", False), ("direct", "map", False)],
}


def predictions(case, comm=MPI.COMM_SELF, share=1):
    with short_chains(), always_refitting() if case == EVERYTHING else nullcontext():
        if case == EVERYTHING:
            problem = everything_problem(0, comm, share)
        else:
            problem = tiny_problem(*case, comm, share)
        result = problem.run(progress=False)
    assert result.summary["ranks"] == comm.size
    if case == EVERYTHING:
        assert (result.summary["correction"], result.residuals["outlier"][6]) == ("refitting", 1)
    assert problem.case.forward.parameters.domain.comm.size == share
    if share > 1:
        assert_cut_through_sensors_and_wells(problem.case.forward.parameters.domain)
    return result.predict(sensors(case[0])).assign(elbo=result.summary["elbo"])


def assert_cut_through_sensors_and_wells(domain):
    own = set(domain.arrays.cells[domain.cells].flat)
    vertices, owners = np.unique(
        np.concatenate([list(part) for part in domain.comm.allgather(own)]), return_counts=True
    )
    cut = domain.arrays.points[vertices[owners > 1]]
    for table in VERTICES, WELLS:
        assert np.isclose(cut[:, None], table[["x", "y"]].to_numpy()).all(axis=2).any()


serial_predictions = cache(predictions)


@pytest.mark.parametrize(("groups", "share"), CASES)
def test_every_layout_gives_the_serial_answer(groups, share, tmp_path):
    run_script(groups * share, __file__, share, tmp_path)
    for number, case in enumerate(CASES[groups, share]):
        found, expected = pd.read_pickle(tmp_path / f"{number}.pickle"), serial_predictions(case)
        for quantity in "theta", "state":
            # A point estimate has no sd of its own.
            sd = expected[f"{quantity}_sd"].fillna(0).replace(0, NOISE)
            columns = [f"{quantity}_mean", f"{quantity}_sd"][: 1 if case[1] == "map" else 2]
            for name in columns:
                assert (abs(found[name] - expected[name]) < 0.01 * sd).all(), (case, name)
        if case == EVERYTHING:
            assert found["rain_q95"][0] == pytest.approx(expected["rain_q95"][0], rel=0.01)
        assert found["elbo"][0] == pytest.approx(expected["elbo"][0], abs=0.01)


if __name__ == "__main__":
    world, share = MPI.COMM_WORLD, int(sys.argv[1])
    for number, case in enumerate(CASES[world.size // share, share]):
        table = predictions(case, world, share)
        if world.rank == 0:
            table.to_pickle(Path(sys.argv[2]) / f"{number}.pickle")
