"""Finds out whether the conditions fix the solution, since a solver may not notice."""

import numpy as np

from dolfinx_besov.core.agreement import largest, total
from dolfinx_besov.core.errors import InputError, SolverError
from dolfinx_besov.models.constraints import FreeLevels
from dolfinx_besov.models.free_levels import NEGLIGIBLE, REMEDY, describe_free
from dolfinx_besov.models.parameters import Values
from dolfinx_besov.models.system import System

# Relative to all sources and sinks, as tables and quadrature leave it.
BALANCED = 1e-6


def check_well_posed(system: System) -> None:
    """Raise `InputError` unless each experiment has one steady state to look for. Collective."""
    space, at = system.space, system.parameters.typical
    if system.free:
        check_balance(system, system.free, at)
        check_balance(system, system.free, Values(1.1 * at.vector + (at.vector == 0)))

    # Other null vectors, such as a rotation, are what inverse iteration converges to.
    singular = (
        "The equation is singular: its conditions may leave something free, such as a rotation."
    )
    if not any(each.value for each in system.physics.experiments[0].boundaries.values()):
        singular += f" {REMEDY}"
    if not system.is_linear:
        singular += " If it is so only where Newton's method starts, give another pde.start."
    state = system.start(at, system.experiments[:1])[:, 0]
    try:
        system.require_floor(state[:, None], at, system.conditions.fixed)
    except SolverError as error:
        raise InputError(f"A boundary value is too low. {error}") from error
    try:
        jacobian = system.factorize(state, at)
    except SolverError as error:
        raise InputError(f"{singular} {error}") from error
    # In these units of the unknowns and the equations, the matrix has rows of size 1.
    matrix, scale = abs(system.matrix(state, at)), np.ones(space.local_size)
    for _ in range(10 if len(set(space.degrees)) > 1 else 0):
        sizes = scale * space.summed(matrix @ scale)
        scale /= np.sqrt(np.where(sizes, sizes, 1))
    row_sizes = (matrix @ scale)[:, None]
    vector = space.spread(np.random.default_rng(0).uniform(-1, 1, (space.size, 1)))
    for _ in range(2):
        vector = jacobian.solve(row_sizes * vector) / scale[:, None]
        growth = largest(space.comm, vector)
        if growth * NEGLIGIBLE > 1:
            raise InputError(singular)
        vector /= growth or 1


def check_balance(system: System, free: FreeLevels, at: Values) -> None:
    comm, experiments = system.space.comm, system.experiments
    states = system.start(at, experiments)
    imbalance = system.imbalance(states, at, experiments)
    sizes = np.abs(imbalance) + abs(system.matrix(states[:, 0], at)) @ np.abs(states)
    excess, scale = (total(comm, free.constants.T @ each) for each in (imbalance, sizes))
    for level, experiment in np.argwhere(np.abs(excess) > BALANCED * scale):
        name = system.physics.experiments[experiment].name
        cause = (
            f"they add up to {excess[level, experiment]:.6g}"
            if at is system.parameters.typical
            else "their sum depends on an unknown"
        )
        raise InputError(
            f"{describe_free(system.conditions, free.constants[:, level] != 0)}, so what "
            f"flows in must flow out. The sources, rates and fluxes do not balance: "
            f"{cause}{f' in the experiment {name!r}' * bool(name)}. Balance them. Or else: {REMEDY}"
        )
