"""The experiments' labels must tie the wells to the readings, and not merely seem to."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from dolfinx_besov.app.columns import column
from dolfinx_besov.app.inputs import Inputs
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.io.tables import Table

_EXPERIMENT_TITLE = re.compile(r"(?i)test|exp|survey|scenario|pattern|run")


def refuse_near_labels(inputs: Inputs, readings: Table) -> None:
    """Labels that differ only in case or spacing, and labels in a column that is not read."""
    wells = inputs.wells
    spellings: dict[str, str] = {}
    for label in [*_labels(wells), *inputs.settings.pde.experiments, *_labels(readings)]:
        if (other := spellings.setdefault("".join(label.casefold().split()), label)) != label:
            raise InputError(
                f"The experiments {other!r} and {label!r} differ only in case or spacing. Spell "
                "them alike, or if they are two, give them clearly different names."
            )
    if wells is None or _labels(wells):
        return
    for title in [title for title in wells.frame if title not in wells or title == "name"]:
        own, theirs = _folded(wells.frame[title]), _folded(_labels(readings))
        if not theirs and title in readings.frame and _EXPERIMENT_TITLE.search(title):
            theirs = _folded(readings.frame[title])
        if len(own) > 1 and theirs and (own <= theirs or theirs <= own):
            raise InputError(
                f"{wells.source} has no column 'experiment', so every well would run in every "
                f"experiment, but its column {title!r} holds the readings' labels. Title it "
                f'experiment, or set data.columns = {{ experiment = "{title}" }}.'
            )


def refuse_unread_wells(inputs: Inputs, read: Iterable[str]) -> None:
    """`read` are the experiments in which anything is read, forecast or held out."""
    if wells := inputs.wells:
        labels = column(wells, "experiment", "")
        unread = ~pd.Series(labels).isin(["", *read]).to_numpy()
        wells.require(
            ~unread,
            f"the experiment {labels[np.argmax(unread)]!r} has wells but no readings. Correct its "
            "label, or remove its wells.",
        )


def forecast_experiments(inputs: Inputs, readings: Table, experiments: list[str]) -> list[str]:
    """Those that forecasts name. Readings with no label must not fall into one by default."""
    own = [each for each in inputs.settings.forecasts.values() if each.wells is None]
    named = [name for each in own for name in (each.experiment, each.relative_to) if name]
    if len(experiments) == 1 and experiments[0] in named and not _labels(readings):
        raise InputError(
            f"A forecast names the experiment {experiments[0]!r}, which is the only one, so the "
            "readings would be taken as made during it. If they were, remove the name from the "
            'forecast. If not, give that forecast a table of its own: wells = "future.csv".'
        )
    return named


def _labels(table: Table | None) -> list[str]:
    return list(filter(None, pd.unique(column(table, "experiment", "")))) if table else []


def _folded(labels: Iterable[object]) -> set[str]:
    return {str(label).casefold() for label in set(labels)} - {""}
