"""Synthetic data from a known field."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from dolfinx_besov.app.building import build_forward
from dolfinx_besov.app.columns import axes, column, coordinates
from dolfinx_besov.app.experiments import build_experiments
from dolfinx_besov.app.inputs import Inputs
from dolfinx_besov.app.memory import Sizes, require_memory
from dolfinx_besov.app.placing import find_sites, require_complete
from dolfinx_besov.app.priors import Priors
from dolfinx_besov.core.ensemble import keyed_random
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.limits import MAX_TABLE_ROWS, require_at_most
from dolfinx_besov.core.maps import Array
from dolfinx_besov.core.ranks import Team, shared_errors
from dolfinx_besov.geometry.measures import cell_volumes, map_to_physical, random_reference
from dolfinx_besov.geometry.mesh import Locations
from dolfinx_besov.io.tables import Table, read_table
from dolfinx_besov.priors.unknown import COEFFICIENT

type Field = Callable[[Array], Array]
"""θ as a function of points, (n, dimension)."""


def true_field(theta: Any, inputs: Inputs, readings: int, seed: int) -> Field:
    """From a function, an expression, "prior", or a table of coordinates and `theta`."""
    if callable(theta):
        return partial(_one_value_each, theta)
    if isinstance(theta, pd.DataFrame | Path) or str(theta).lower().endswith(
        (".csv", ".tsv", ".txt")
    ):
        names = [*axes(inputs.mesh), "theta"]
        table = read_table(theta, names, (), names)
        tree = KDTree(coordinates(table, inputs.mesh))
        return lambda points: table["theta"][tree.query(points)[1]]
    if theta != "prior":
        return inputs.expression(theta)
    priors = Priors(inputs, readings)
    require_memory(inputs.settings, Sizes.of_mesh(inputs.mesh, 0, priors.size_bound), 1)
    return priors.draw(keyed_random(seed, "true field"))


def random_points(inputs: Inputs, count: int, seed: int) -> pd.DataFrame:
    """Uniform points, dealt in turn to the experiments and the components."""
    if not isinstance(count, int | np.integer) or count < 1:
        raise InputError(f"The number of points should be an integer of at least 1, not {count}.")
    require_at_most(MAX_TABLE_ROWS, count, "points", "The simulation")
    mesh, random = inputs.mesh, keyed_random(seed, "points")
    cells = random.choice(len(mesh.cells), count, p=cell_volumes(mesh) / cell_volumes(mesh).sum())
    reference = random_reference(mesh, count, random)
    frame = pd.DataFrame(map_to_physical(mesh, Locations(cells, reference)), columns=axes(mesh))
    names, turn = np.array(list(build_experiments(inputs)), dtype=object), np.arange(count)
    if names[0]:
        frame["experiment"] = names[turn % names.size]
    if (components := inputs.settings.pde.components) > 1:
        frame["component"] = turn // names.size % components
    return frame


def simulate_readings(
    inputs: Inputs, team: Team, theta: Field, table: Table, noise: float, seed: int
) -> pd.DataFrame:
    """The table with a `value` column, for the other unknowns' backgrounds. Collective.

    `noise` multiplies the `sigma` of the state's readings. Other rows' `sigma` is their own.
    """
    forward = build_forward(inputs, team)
    with shared_errors(team.world):
        sites = find_sites(table, inputs, list(forward.experiments))
        require_complete(table, sites)
        values = np.zeros(forward.size)
        values[forward.parts[COEFFICIENT]] = theta(forward.spaces[COEFFICIENT].points)
    own_sd = column(table, "sigma", noise) * (noise > 0)
    sd = np.where(sites.is_state, noise * column(table, "sigma", 1), own_sd)
    readings = sd * keyed_random(seed, "noise").standard_normal(len(table))
    readings += forward.readings(sites)(values)
    np.exp(readings, out=readings, where=sites.is_logarithmic)
    return table.frame.assign(value=readings)


def _one_value_each(theta: Field, points: Array) -> Array:
    values = np.asarray(theta(points), dtype=float)
    if values.shape not in ((), (len(points),)):
        raise InputError(
            f"theta should give one value for each of {len(points)} points, "
            f"not the shape {values.shape}."
        )
    return np.full(len(points), values)
