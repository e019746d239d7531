"""What the forward model costs with more unknowns, with many experiments, and in 3-D.

OMP_NUM_THREADS=1 python -m benchmarks.forward [CASE ...]
"""

import sys
import timeit
from collections.abc import Callable
from time import process_time
from typing import Any

import numpy as np
import pandas as pd

import dolfinx_besov as besov
from dolfinx_besov.app.building import build_forward
from dolfinx_besov.app.columns import read_points
from dolfinx_besov.app.placing import find_sites

BLOCK = 32
VALLEY = {
    "source": "recharge",
    "boundary": {"xmin": {"value": 5, "transfer": "bed"}, "xmax": {"value": "level"}},
}
UNKNOWNS = {name: {"background": 5} for name in ("recharge", "bed", "level")}
# Each has its dimension, cells per side, pumping tests, sensors and keys of [pde].
CASES: dict[str, tuple[int, int, int, int, dict[str, Any]]] = {
    "plain": (2, 64, 1, 25, {}),
    "valley": (2, 64, 1, 25, VALLEY),
    "unconfined": (2, 64, 1, 25, VALLEY | {"kind": "unconfined", "base": 0}),
    "tomography": (2, 64, 16, 16, {}),
    "small-cube": (3, 21, 10, 50, {}),
    "cube": (3, 46, 10, 50, {}),
}


def milliseconds(work: Callable[[], object]) -> str:
    return f"{1e3 * min(timeit.repeat(work, timer=process_time, repeat=3, number=1)):.3g}"


def measure(dimension: int, cells: int, tests: int, sensors: int, pde: dict[str, Any]) -> list[str]:
    random = np.random.default_rng(0)
    wells, places = (
        pd.DataFrame(random.uniform(0.1, 0.9, (count, dimension)), columns=list("xyz"[:dimension]))
        for count in (tests, sensors)
    )
    wells = wells.assign(rate=1, experiment=[f"test {number}" for number in range(tests)])
    problem = besov.Problem(
        mesh={"box": [[0] * dimension, [1] * dimension], "cells": [cells] * dimension},
        pde={"kind": "darcy", "wells": wells} | pde,
        unknowns=UNKNOWNS if pde else {},
    )
    inputs, forward = problem.inputs, build_forward(problem.inputs, problem.team)
    table = read_points(wells[["experiment"]].merge(places, how="cross"), inputs)
    readings = forward.readings(find_sites(table, inputs, list(forward.experiments)))
    theta = np.concatenate([np.sin(9 * s.points.sum(axis=1)) for s in forward.spaces.values()])
    point, weights = readings.linearize(theta), random.random((len(table), BLOCK))
    directions = point.vjp(weights)
    return [
        f"{forward.state_size:,}",
        milliseconds(lambda: readings(theta)),
        milliseconds(lambda: readings.linearize(theta).vjp(weights[:, :1])),
        milliseconds(lambda: readings.linearize(theta).vjp(weights)),
        milliseconds(lambda: point.jvp(directions)),
        milliseconds(lambda: point.vjp(weights)),
    ]


def main() -> None:
    print(f"CPU milliseconds, with blocks of {BLOCK} columns.\n")
    print("| Case | Unknowns | Value | With a gradient | With a first block | J V | Jᵀ W |")
    print("|---|---|---|---|---|---|---|")
    for name in sys.argv[1:] or CASES:
        print(f"| {name} | {' | '.join(measure(*CASES[name]))} |", flush=True)


if __name__ == "__main__":
    main()
