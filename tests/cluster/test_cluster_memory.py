import gc
from pathlib import Path

import numpy as np
import pytest
from cluster_cases import tiny_problem

from dolfinx_besov import Problem

MEMORY = Path("/proc/self/statm")


def resident_pages():
    return int(MEMORY.read_text().split()[1])


@pytest.mark.skipif(not MEMORY.exists(), reason="needs Linux")
@pytest.mark.parametrize("options", [{}, {"pc_factor_mat_solver_type": "mumps"}])
def test_memory_stays_flat_over_a_thousand_linearisations(options):
    tables = dict(tiny_problem().settings) | {"solver": {"petsc_options": options}}
    tables["mesh"] = {"box": [[0, 0], [1, 1]], "cells": [18, 18]}
    case = Problem(**tables).case
    target = case.inversion.target(case.plan.prior)
    random = np.random.default_rng(0)

    def linearize(times):
        for _ in range(times):
            x = 0.1 * target.law({}).sample(random)
            point = target.residual.linearize(x)
            point.vjp(point.jvp(np.column_stack([x, -x])))

    # PETSc's objects are large behind small wrappers, so the collector must not be relied on.
    gc.disable()
    try:
        linearize(50)
        before = resident_pages()
        linearize(1000)
        # One vector of the state left behind each time would take 700 pages.
        assert resident_pages() - before < 400
    finally:
        gc.enable()
