"""Numbers and dates as spreadsheets spell them, with the decimal mark decided once per file."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Array

NUMBER = re.compile(r"\s*[-+−]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+−]?\d+)?\s*")
_MAYBE_THOUSANDS = re.compile(r"\s*[-+−]?[1-9]\d{0,2}[.,]\d{3}\s*")
_THOUSANDS = re.compile(r"\s*[-+−]?\d{1,3}([.,'’\s]\d{3})+([.,]\d*)?\s*")

_DATE = re.compile(r"\s*\d{4}[-/]\d\d?[-/]\d")
_LOCAL_DATE = re.compile(r"\d+[-/.]\w+[-/.]\d|\d+:\d\d")
_ZONE = re.compile(r":[\d.,]+\s*(Z|[-+][\d:]+)$")

type Cells = Sequence[str]
type Place = Callable[[int], str]


def decimal_mark(columns: Mapping[str, Cells], doubtful: str, where: Place) -> str:
    """The decimal mark of a table's numeric columns.

    Args:
        columns: The cells under each header.
        doubtful: The marks that might separate thousands in this kind of file.
        where: Names a row in a message.

    Raises:
        InputError: If the table has both marks, or if every number could be read in two ways.
    """

    def numbers_with(mark: str) -> Iterator[tuple[int, str, str]]:
        for name, cells in columns.items():
            if mark in "".join(cells):
                for row, cell in enumerate(cells):
                    if mark in cell and NUMBER.fullmatch(cell):
                        yield row, name, cell.strip()

    examples = {mark: found for mark in ".," if (found := next(numbers_with(mark), None))}
    if not examples:
        return "."
    mark, (row, name, cell) = max(examples.items(), key=lambda example: example[1])
    if len(examples) == 2:
        other_row, _, other = min(examples.values())
        raise InputError(
            f"{where(row)}: {name} is {cell!r}, but {where(other_row)} has {other!r}. "
            "Use one decimal mark throughout, and no thousands marks."
        )
    if mark in doubtful and all(_MAYBE_THOUSANDS.fullmatch(n) for *_, n in numbers_with(mark)):
        raise InputError(
            f"{where(row)}: {name} is {cell!r}, which may mean {cell.replace(mark, '')} or "
            f"{cell.replace(mark, '.')}. Remove thousands marks, or if it is a decimal mark, "
            f"write {cell}0."
        )
    return mark


def parse_numbers(cells: Cells, mark: str, name: str, where: Place) -> Array:
    """A column's numbers, with NaN for its empty cells."""
    plain = _respell(cells, mark)
    with suppress(ValueError):  # Twice as fast, where every cell is filled.
        return np.fromiter(map(float, plain), float, len(plain))
    try:
        return np.fromiter((float(cell.strip() or "nan") for cell in plain), float, len(plain))
    except ValueError:
        row = next(row for row, cell in enumerate(plain) if not _is_float(cell))
    cell = cells[row].strip()
    advice = "Every row below the header must be a row of data, with units only in the header."
    if _THOUSANDS.fullmatch(cell):
        advice = "Save the table without thousands marks."
    elif _LOCAL_DATE.match(cell):
        advice = "Write a time as a number, or with its date as in 2024-01-31 14:05:00."
    raise InputError(f"{where(row)}: {name} is {cell[:60]!r}, which is not a number. {advice}")


def holds_dates(cells: Cells) -> bool:
    return bool(_DATE.match(next(filter(str.strip, cells), "")))


def parse_dates(cells: Cells, name: str, where: Place) -> pd.DatetimeIndex:
    """A column's ISO dates and times, with NaT for its empty cells. Zoned ones are put in UTC."""
    text = pd.Series(cells, dtype=str).str.strip().str.replace(",", ".")
    dates = pd.DatetimeIndex(pd.to_datetime(text, format="ISO8601", errors="coerce", utc=True))
    filled = (text != "").to_numpy()
    zoned = np.array([bool(_ZONE.search(cell)) for cell in text])
    faults = {
        "is not a date such as 2024-01-31 14:05:00": dates.isna() | ~text.str.match(_DATE.pattern),
        "has no time zone, while other rows have one": ~zoned & zoned.any(),
    }
    for fault, rows in faults.items():
        for row in np.flatnonzero(filled & rows)[:1]:
            raise InputError(f"{where(row)}: {name} is {cells[row][:60]!r}, which {fault}.")
    return dates if zoned.any() else dates.tz_localize(None)


def with_decimal_points(cells: Cells, mark: str) -> Cells:
    """A column of text, respelled with decimal points only if it holds nothing but numbers."""
    if mark == "," and all(NUMBER.fullmatch(cell) for cell in cells if cell):
        return _respell(cells, mark)
    return cells


def _respell(cells: Cells, mark: str) -> Cells:
    joined = "\0".join(cells)
    # Python would read 1_0 as ten.
    plain = joined.replace("−", "-").replace(mark, ".").replace("_", "?")
    return cells if plain == joined else plain.split("\0")


def _is_float(cell: str) -> bool:
    try:
        float(cell.strip() or "nan")
    except ValueError:
        return False
    return True
