"""The table of readings, checked against the model."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from dolfinx_besov.app.columns import axes, column, read_points
from dolfinx_besov.app.inputs import Inputs
from dolfinx_besov.app.labels import forecast_experiments, refuse_near_labels, refuse_unread_wells
from dolfinx_besov.app.placing import find_sites, require_complete
from dolfinx_besov.app.unit_system import time_unit
from dolfinx_besov.core.errors import InputError, suggest
from dolfinx_besov.core.maps import Array, Indices, Mask
from dolfinx_besov.geometry.measures import cell_volumes
from dolfinx_besov.geometry.mesh import Mesh
from dolfinx_besov.io.tables import Table
from dolfinx_besov.io.titles import is_titled
from dolfinx_besov.models.physics import Experiment
from dolfinx_besov.observations.no_data import copies, no_data_codes
from dolfinx_besov.observations.sites import Sites

# A reading is at a well if it is within this share of the cell's width, which allows rounding.
_AT_WELL = 0.02


@dataclass(frozen=True, eq=False)
class Observations:
    """One entry for each row of the table.

    Attributes:
        value: NaN where the row is skipped: it is then neither fitted nor scored.
        sigma: The row's own standard deviation, or 1. The noise factor multiplies the state's.
        has_sigma: Whether the readings of the state came with a sigma.
        is_core: Whether it measures the coefficient rather than the state.
        is_fitted: False where `use = 0` holds it out, and where it is skipped.
        at_well: Whether it lies at a pumping well, where the state depends on the mesh.
        label: The number of its experiment's label, which is what shares an offset.
        baseline: The same reading in `data.baseline`, or NaN for a row that takes none.
        notes: What was skipped or assumed, as sentences for the user.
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
    baseline: Array | None = None
    notes: list[str] = field(default_factory=list)


def read_observations(inputs: Inputs, experiments: dict[str, Experiment]) -> Observations:
    data = inputs.settings.data
    if data.file is None:
        raise InputError("data.file is missing.")
    table = read_points(data.file, inputs, ["value", "sigma", "weight", "use"], ["value"])
    _require_chosen_titles(inputs, table)
    refuse_near_labels(inputs, table)
    use = column(table, "use", 1)
    table.require((use == 0) | (use == 1), "use should be 0 or 1.")
    if not use.any():
        raise InputError("Every observation has use = 0, so there is nothing to fit.")

    skips = _Skips(table, table["value"].copy(), _notes(table, inputs))
    skips.screen()
    skips.skip(column(table, "weight", 1) == 0, "whose weight is 0")
    if inputs.settings.pde.storage is not None and "t" in table:
        skips.skip(table["t"] < 0, "from before time 0")
        table = table.with_columns({"t": np.maximum(table["t"], 0)}, echo=False)
    skips.skip(
        copies(_places(table, inputs).assign(use=use), skips.value), "that repeat an earlier row"
    )

    sites = find_sites(table, inputs, list(experiments))
    is_core = ~sites.is_state
    require_complete(table, sites)
    at_well = sites.is_state & _at_own_well(sites, inputs.mesh, list(experiments.values()))
    if table.is_wide:
        skips.skip(at_well, "at a pumping well of their own experiment")
    numbers = set(np.unique(sites.experiment))
    read = [name for k, name in enumerate(experiments) if k in numbers]
    read += forecast_experiments(inputs, table, list(experiments))
    baseline = None
    if data.baseline is not None:
        baseline, surveyed = _baseline(table, inputs, ~is_core & skips.kept)
        skips.skip(~is_core & np.isnan(baseline), "whose baseline has no value")
        table = table.with_columns({"baseline": baseline})
        # Patterns that only the baseline has were left out of this survey on purpose.
        read += surveyed
    refuse_unread_wells(inputs, read)

    is_fitted = skips.kept & (use == 1)
    if not is_fitted.any():
        raise InputError(" ".join([f"{table.source} leaves nothing to fit.", *skips.notes]))
    table.require(
        ~(at_well & is_fitted),
        "this reading is at a pumping well of its own experiment, where the computed state "
        "depends on the mesh. Set use = 0 for it.",
    )
    sigma = _sigma(table, skips.kept)
    given = ~np.isnan(sigma)
    has_sigma = bool(np.any(given & ~is_core & is_fitted))
    table.require(
        given | ~is_core | ~skips.kept,
        "a flux or a direct measurement needs its own sigma, which for the coefficient is on the "
        "log scale.",
    )
    table.require(
        is_core | at_well | ~skips.kept | (given == has_sigma),
        "sigma should be given for all readings of the state, or for none.",
    )
    table.require(
        ~(sites.is_logarithmic & (skips.value <= 0)),
        "a reading of the coefficient, or of another positive unknown, should be positive.",
    )
    label = pd.factorize(column(table, "experiment", ""))[0]
    sigma = np.where(given, sigma, 1.0)
    return Observations(
        table,
        sites,
        skips.value,
        sigma,
        has_sigma,
        is_core,
        is_fitted,
        at_well,
        label,
        baseline,
        skips.notes,
    )


@dataclass(frozen=True)
class _Skips:
    """A table's values, with NaN for those left out so far, and a sentence for each reason."""

    table: Table
    value: Array
    notes: list[str]

    @property
    def kept(self) -> Mask:
        return ~np.isnan(self.value)

    def screen(self) -> None:
        self._note(~self.kept, "with no value")
        is_code = np.zeros(self.value.size, dtype=bool)
        quantities = column(self.table, "quantity", "")
        for quantity in pd.unique(quantities):
            is_code[quantities == quantity] = no_data_codes(self.value[quantities == quantity])
        codes = ", ".join(f"{code:.10g}" for code in np.unique(self.value[is_code])[:5])
        self.skip(is_code, f"with a code for no data ({codes})")

    def skip(self, rows: Mask, reason: str) -> None:
        self._note(rows & self.kept, reason)
        self.value[rows] = np.nan

    def _note(self, rows: Mask, reason: str) -> None:
        if count := int(rows.sum()):
            first = self.table.where(int(np.argmax(rows)))
            self.notes.append(f"Skipped {count:,} reading(s) {reason}; the first is {first}.")


def _notes(table: Table, inputs: Inputs) -> list[str]:
    notes = []
    if table.is_wide and table.ignored:
        notes.append(
            f"No site is named {', '.join(map(repr, table.ignored))}, so that was not read."
        )
    if table.dates or (inputs.wells and inputs.wells.dates):
        origin = inputs.settings.data.time_origin or "the first start of each experiment's wells"
        notes.append(f"Dates are counted in {time_unit(inputs, table)} from {origin}.")
    return notes


def _require_chosen_titles(inputs: Inputs, table: Table) -> None:
    tables = [each for each in (table, inputs.wells, inputs.sites) if each]
    for name, choice in (inputs.settings.data.columns or {}).items():
        if not any(is_titled(title, choice) for each in tables for title in each.used):
            hint = suggest(choice, [*table.ignored, *table.used])
            raise InputError(f"data.columns.{name}: no table has a column {choice!r}. {hint}")


def _sigma(table: Table, kept: Mask) -> Array:
    """Each row's own sd, or NaN."""
    sigma, weight = column(table, "sigma", np.nan), column(table, "weight", np.nan)
    table.require(~(kept & (sigma <= 0)), "sigma should be positive.")
    table.require(~(weight < 0), "weight is negative.")
    # Weights of 0 and 1 only switch rows off and on.
    if not np.any(kept & (weight != 1) & ~np.isnan(weight)):
        return np.where(kept, sigma, np.nan)
    table.require(
        ~(kept & (np.abs(sigma * weight - 1) > 0.01)),
        "weight is 1/sigma, and the two disagree. Give only one of them.",
    )
    return np.where(kept, np.where(np.isnan(sigma), 1 / np.where(kept, weight, 1), sigma), np.nan)


def _places(table: Table, inputs: Inputs) -> pd.DataFrame:
    """The columns that say what a row reads."""
    numbers = {
        name: column(table, name, -np.inf) for name in (*axes(inputs.mesh), "t", "component")
    }
    labels = ("experiment", "quantity", "group", "reference")
    return pd.DataFrame(
        numbers | {name: pd.Series(column(table, name, ""), dtype=object) for name in labels}
    )


def _baseline(table: Table, inputs: Inputs, needed: Mask) -> tuple[Array, list[str]]:
    """The baseline's mean value for each row of the table, and the baseline's experiments."""
    other = read_points(inputs.settings.data.baseline, inputs, ["value", "weight"], ["value"])
    if "value" in table.units and "value" in other.units:
        other = other.converted({"value": table.units["value"]})
    skips = _Skips(other, other["value"].copy(), [])
    skips.screen()
    skips.skip(column(other, "weight", 1) == 0, "")
    places = _places(other, inputs)
    means = places.assign(value=skips.value).groupby(list(places), as_index=False).mean()
    matched = _places(table, inputs).merge(means, how="left", indicator=True)
    table.require(
        ~needed | (matched["_merge"] == "both").to_numpy(),
        f"the baseline, {other.source}, has no row with this place, experiment and time.",
    )
    return np.where(needed, matched["value"], np.nan), list(places["experiment"].unique())


def _at_own_well(sites: Sites, mesh: Mesh, experiments: list[Experiment]) -> Mask:
    result = np.zeros(sites.cells.size, dtype=bool)
    for number, experiment in enumerate(experiments):
        wells, rows = experiment.wells, np.flatnonzero(sites.experiment == number)
        if mesh.dimension == 1 or wells is None or not (wells.rates.any() and rows.size):
            continue
        tree = KDTree(wells.places.points[(wells.rates != 0) & (wells.places.group == "")])
        for places in sites.place[rows], sites.datum[rows]:
            is_point = places.is_given & (places.group == "")
            distances, _ = tree.query(places.points[is_point])
            widths = cell_volumes(mesh)[places.cells[is_point]] ** (1 / mesh.dimension)
            result[rows[is_point]] |= distances <= _AT_WELL * widths
    return result
