"""Where, when and in which experiment each row of a table is read, and what it reads."""

import numpy as np
import pandas as pd

from dolfinx_besov.app.columns import axes, column, coordinates
from dolfinx_besov.app.inputs import Inputs
from dolfinx_besov.core.errors import InputError, suggest
from dolfinx_besov.core.maps import Indices, Mask
from dolfinx_besov.geometry.mesh import Mesh
from dolfinx_besov.io.tables import Table
from dolfinx_besov.observations.sites import FLUX, STATE, UNKNOWN, Places, Sites
from dolfinx_besov.priors.unknown import COEFFICIENT


def find_sites(table: Table, inputs: Inputs, experiments: list[str]) -> Sites:
    """The rows' sites, given the model's experiments. A lone unnamed one serves every label."""
    settings, mesh, pde = inputs.settings, inputs.mesh, inputs.settings.pde
    quantity, place = _quantities(table, inputs), find_places(table, mesh)
    positive = [COEFFICIENT, *(k for k, each in settings.unknowns.items() if each.link == "exp")]
    is_unknown = _is_in(quantity, [COEFFICIENT, *settings.unknowns])
    numbers = [name for name, each in settings.unknowns.items() if each.varies is False]
    if (anywhere := ~place.is_given & _is_in(quantity, numbers)).any():
        points = np.where(anywhere[:, None], mesh.points[0], coordinates(table, mesh))
        place = Places.find(mesh, points, place.group)
    table.require(
        (quantity != FLUX) | _is_in(place.group, [*mesh.groups, "all"]),
        "a flux needs the group of facets that it passes through.",
    )
    table.require(place.is_given, "the row needs coordinates, a site's name or a group.")
    datum = _references(table, inputs)
    table.require(~datum.is_given | (quantity == STATE), "only the state can have a reference.")
    time = column(table, "t", (pde.time or np.nan) if pde.is_transient else 0)
    table.require(~(time < 0), "t is negative.")
    labels = _experiments(table, experiments, is_unknown), components(table, pde.components), time
    return Sites(place, datum, quantity, *labels, is_unknown, _is_in(quantity, positive))


def find_places(table: Table, mesh: Mesh) -> Places:
    """Each row's point or group."""
    points = coordinates(table, mesh)
    places = Places.find(mesh, points, _group_names(table, column(table, "group", ""), mesh))
    if (outside := ~places.is_given & np.isfinite(points).all(axis=1)).any():
        spans = zip(axes(mesh), mesh.points.min(axis=0), mesh.points.max(axis=0), strict=True)
        extent = ", ".join(f"{axis} from {low:.10g} to {high:.10g}" for axis, low, high in spans)
        point = ", ".join(f"{value:.10g}" for value in points[outside][0])
        table.require(~outside, f"the point ({point}) is outside the mesh, which has {extent}.")
    return places


def components(table: Table, count: int) -> Indices:
    given = column(table, "component", np.nan if count > 1 else 0)
    valid = np.isnan(given) | np.isin(given, np.arange(count))
    table.require(valid, f"component should be a whole number from 0 to {count - 1}.")
    return np.nan_to_num(given, nan=UNKNOWN).astype(np.int64)


def require_complete(table: Table, sites: Sites) -> None:
    exempt = sites.is_unknown
    table.require(
        exempt | (sites.experiment != UNKNOWN), "experiment is missing, and there are several."
    )
    needs_none = exempt | ~(sites.is_state | (sites.quantity == FLUX))
    table.require(needs_none | (sites.component != UNKNOWN), "component is missing.")
    table.require(exempt | ~np.isnan(sites.time), "t is missing, and so is pde.time.")


def _is_in(labels: np.ndarray, words: list[str]) -> Mask:
    return pd.Series(labels, dtype=object).isin(words).to_numpy()


def _experiments(table: Table, experiments: list[str], exempt: Mask) -> Indices:
    if experiments == [""]:
        return np.zeros(len(table), dtype=np.int64)
    labels = column(table, "experiment", "")
    number = pd.Index(experiments, dtype=object).get_indexer(pd.Index(labels, dtype=object))
    if (stray := (number < 0) & (labels != "") & ~exempt).any():
        label = labels[stray][0]
        raise InputError(
            f"{table.where(int(np.argmax(stray)))}: no well and no entry of "
            f"pde.experiments has the experiment {label!r}. {suggest(label, experiments)}"
        )
    return np.where(number < 0, 0 if len(experiments) == 1 else UNKNOWN, number)


def _quantities(table: Table, inputs: Inputs) -> np.ndarray:
    """Each row's quantity in its proper spelling."""
    settings = inputs.settings
    names = [STATE, COEFFICIENT, *[FLUX] * (not settings.pde.is_regression)]
    names += [*settings.unknowns, *(settings.pde.quantities or ())]
    spellings = {"": STATE} | {name.lower(): name for name in names} | {n: n for n in names}
    codes, labels = pd.factorize(column(table, "quantity", ""))
    found = np.array([spellings.get(e, spellings.get(e.lower(), "")) for e in labels], dtype=object)
    choices = f"{', '.join(map(repr, names[:-1]))} or {names[-1]!r}"
    table.require((found != "")[codes], f"quantity should be {choices}.")
    return found[codes]


def _group_names(table: Table, labels: np.ndarray, mesh: Mesh, others: str = "") -> np.ndarray:
    """The names of the groups that some labels give by name or number."""
    codes, distinct = pd.factorize(labels)
    numbers = [*mesh.cell_numbers.items(), *mesh.numbers.items()]
    known = [*mesh.groups, *mesh.cell_groups, "all"]
    names = []
    for code, label in enumerate(distinct):
        found = [label] if label in ["", *known] else [k for k, n in numbers if str(n) == label]
        if len(found) != 1:
            hint = suggest(label, found or known)
            table.require(codes != code, f"the mesh has no single group {label!r}{others}. {hint}")
        names += found
    return np.array(names, dtype=object)[codes]


def _references(table: Table, inputs: Inputs) -> Places:
    """The named site, or else the group, that each row's `reference` gives."""
    mesh, sites, labels = inputs.mesh, inputs.sites, column(table, "reference", "")
    if not (labels != "").any():
        return Places.nowhere(len(table), mesh.dimension)
    points = np.full((len(table), mesh.dimension), np.nan)
    if sites is not None:
        site = pd.Index(sites["name"]).get_indexer(pd.Index(labels))
        points[site >= 0] = coordinates(sites, mesh)[site[site >= 0]]
        labels = np.where(site >= 0, "", labels)
    groups = _group_names(table, labels, mesh, ", nor is the reference a name in data.sites")
    places = Places.find(mesh, points, groups)
    table.require(places.is_given | np.isnan(points[:, 0]), "the reference is outside the mesh.")
    return places
