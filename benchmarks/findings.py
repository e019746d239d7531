"""How often clean problems of mixed kinds and sizes get each finding.

    python -m benchmarks.findings [COUNT]

Their noise is Gaussian and their model is right, so `outliers`, `sign` and `unexplained` are false.
"""

import sys
from collections import Counter

import numpy as np
import pandas as pd

from dolfinx_besov import Problem

FALSE_ALARMS = {"outliers", "sign", "unexplained"}
SIZES = 10, 20, 40, 80, 200, 500


def box(*cells):
    return {"box": [[0] * len(cells), [1] * len(cells)], "cells": list(cells)}


def wells(random, count):
    x, y = random.uniform(0.2, 0.8, (2, count))
    return pd.DataFrame({"x": x, "y": y, "rate": -1.0, "experiment": list("ABC")[:count]})


def kinds(random):
    """Each one's mesh and equation."""
    slope = {"xmin": {"value": 101}, "xmax": {"value": 100}}
    return {
        "rod": (box(64), {"kind": "darcy", "source": 2}),
        "mound": (box(20, 20), {"kind": "darcy", "source": 10}),
        "slope": (box(20, 20), {"kind": "darcy", "boundary": slope, "wells": wells(random, 1)}),
        "tomography": (box(24, 24), {"kind": "darcy", "wells": wells(random, 3)}),
        "absorption": (box(16, 16), {"kind": "schroedinger", "boundary": {"all": {"value": 1}}}),
        "regression": (box(16, 16), {"kind": "direct"}),
        "block": (box(7, 7, 7), {"kind": "darcy", "source": 10}),
    }


def truth(random, dimension):
    """Waves, inclusions or tilted layers, with an amplitude from 0.3 to 1.5."""
    waves, centres = random.normal(0, 5, (dimension, 8)), random.uniform(0.2, 0.8, (3, dimension))
    shape = [
        lambda x: np.cos(x @ waves + np.arange(8)).sum(axis=1) / 2,
        lambda x: (np.linalg.norm(x[:, None] - centres, axis=2) < 0.22) @ [1.5, -1.5, 1],
        lambda x: np.sign(np.sin(2 * x @ waves[:, 0] + 1)),
    ][random.integers(3)]
    amplitude, level = random.uniform(0.3, 1.5), random.normal(0, 0.7)
    return lambda points: level + amplitude * shape(points)


def clean_problem(number):
    random = np.random.default_rng(number)
    choices = list(kinds(random).items())
    name, (mesh, pde) = choices[number % len(choices)]
    problem, dimension = Problem(mesh=mesh, pde=pde), len(mesh["cells"])
    count = SIZES[number % len(SIZES)]
    sites = pd.DataFrame(
        random.uniform(0.03, 0.97, (count, dimension)), columns=[*"xyz"[:dimension]]
    )
    if "wells" in pde:
        sites["experiment"] = np.resize(pde["wells"]["experiment"], count)
    readings = problem.simulate(truth(random, dimension), sites, refine=int(dimension < 3))
    noise = readings["value"].std() * np.exp(random.uniform(np.log(0.02), np.log(0.3)))
    readings["value"] += random.normal(0, noise, count)
    stated = {"noise": noise} if random.random() < 0.4 else {}
    return f"{name}, {count} readings", problem.with_data(readings, **stated)


def main(count=63):
    tally, alarms = Counter(), 0
    for number in range(count):
        label, problem = clean_problem(number)
        summary = problem.run(progress=False).summary
        names = [finding["name"] for finding in summary["findings"]]
        print(f"{number} {label}: {summary['verdict']} {' '.join(names)}", flush=True)
        tally.update([summary["verdict"], *names])
        alarms += bool(FALSE_ALARMS.intersection(names))
    print(", ".join(f"{name} {times}" for name, times in tally.most_common()))
    print(f"False alarms: {alarms} of {count}, or {alarms / count:.1%}. The target is under 5%.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
