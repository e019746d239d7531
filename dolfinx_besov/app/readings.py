"""The table of readings, checked against the model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from dolfinx_besov.app.inputs import Inputs
from dolfinx_besov.app.sites import Sites, find_sites, reads_coefficient, require_complete
from dolfinx_besov.app.tables import column, read_points
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Array, Indices, Mask
from dolfinx_besov.geometry.measures import cell_volumes, map_to_physical
from dolfinx_besov.geometry.mesh import Mesh
from dolfinx_besov.io.tables import Table
from dolfinx_besov.models.physics import Experiment

# A reading is at a well if it is within this share of the cell's width, which allows rounding.
_AT_WELL = 0.02


@dataclass(frozen=True, eq=False)
class Observations:
    """One entry for each row of the table.

    Attributes:
        sigma: The row's own standard deviation, or 1. The noise factor multiplies the state's.
        has_sigma: Whether the readings of the state came with a sigma.
        is_core: Whether it measures the coefficient rather than the state.
        is_fitted: False where `use = 0` holds it out.
        at_well: Whether it lies at a pumping well, where the state depends on the mesh.
        label: The number of its experiment's label, which is what shares an offset.
    """

    table: Table
    sites: Sites
    value: Array
    sigma: Array
    has_sigma: bool
    is_core: Mask
    is_fitted: Mask
    at_well: Mask
    label: Indices


def read_observations(inputs: Inputs, experiments: dict[str, Experiment]) -> Observations:
    source = inputs.settings.data.file
    if source is None:
        raise InputError("data.file is missing.")
    table = read_points(source, inputs, ["value", "sigma", "use"], ["value"])
    sites, is_core = find_sites(table, inputs, list(experiments)), reads_coefficient(table)
    require_complete(table, sites, exempt=is_core)

    use, sigma = column(table, "use", 1), column(table, "sigma", np.nan)
    table.require((use == 0) | (use == 1), "use should be 0 or 1.")
    if not use.any():
        raise InputError("Every observation has use = 0, so there is nothing to fit.")
    at_well = ~is_core & _at_own_well(sites, inputs.mesh, list(experiments.values()))
    table.require(
        ~at_well | (use == 0),
        "this reading is at a pumping well of its own experiment, where the computed state "
        "depends on the mesh. Set use = 0 for it.",
    )

    given = ~np.isnan(sigma)
    has_sigma = bool(np.any(given & ~is_core & (use == 1)))
    table.require(~(sigma <= 0), "sigma should be positive.")
    table.require(given | ~is_core, "a coefficient reading needs its own sigma, on the log scale.")
    table.require(
        is_core | at_well | (given == has_sigma),
        "sigma should be given for all readings of the state, or for none.",
    )
    table.require(~is_core | (table["value"] > 0), "a coefficient reading should be positive.")
    label = pd.factorize(column(table, "experiment", ""))[0]
    sigma = np.where(given, sigma, 1.0)
    return Observations(
        table, sites, table["value"], sigma, has_sigma, is_core, use == 1, at_well, label
    )


def _at_own_well(sites: Sites, mesh: Mesh, experiments: list[Experiment]) -> Mask:
    result = np.zeros(sites.cells.size, dtype=bool)
    for number, experiment in enumerate(experiments):
        wells, rows = experiment.wells, np.flatnonzero(sites.experiment == number)
        if mesh.dimension == 1 or wells is None or not (wells.rates.any() and rows.size):
            continue
        tree = KDTree(map_to_physical(mesh, wells.locations)[wells.rates != 0])
        distances, _ = tree.query(map_to_physical(mesh, sites[rows].locations))
        widths = cell_volumes(mesh)[sites.cells[rows]] ** (1 / mesh.dimension)
        result[rows] = distances <= _AT_WELL * widths
    return result
