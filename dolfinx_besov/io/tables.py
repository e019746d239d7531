"""Tables of readings, wells and points, from users' files or from DataFrames."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.maps import Mask
from dolfinx_besov.io.delimited import require_table_size, split_text
from dolfinx_besov.io.numerals import (
    Cells,
    decimal_mark,
    holds_dates,
    parse_dates,
    parse_numbers,
    with_decimal_points,
)
from dolfinx_besov.io.table_writer import unguard
from dolfinx_besov.io.text import read_text
from dolfinx_besov.io.titles import Columns, split_unit
from dolfinx_besov.io.units import conversion
from dolfinx_besov.io.workbooks import is_workbook, sheet_as_text

_TIMES = ("t", "start", "stop")
_NO_DATA = re.compile(
    r"(?i)\s*(#?n[/.]? ?[adv]\.?|#[a-z/0]+[!?]|null|none|nil|missing|no ?data|dry|[-–—?.*]+)\s*"
)
_SWITCHES = {"true": "1", "yes": "1", "y": "1", "false": "0", "no": "0", "n": "0"}
_ROWS_NAMED = 5


@dataclass(frozen=True, eq=False)
class _Origin:
    """Where each row came from."""

    source: str
    unit: str
    positions: Sequence[object] | NDArray[Any]
    names: Cells | NDArray[Any] | None

    def __call__(self, row: int) -> str:
        name = f" ({self.names[row]})" if self.names is not None and self.names[row] else ""
        return f"{self.source}, {self.unit} {self.positions[row]}{name}"


@dataclass(frozen=True, eq=False)
class Table:
    """A table whose recognised columns go by their lower-case names.

    Attributes:
        frame: Every input column, for echoing in output.
        given: The recognised columns with their titles and units as typed, for reading again.
        ignored: The titles of the others.
        units: The unit of each numeric column whose title states one.
        dates: The times that were given as dates. Their columns are NaN until they are counted.
        is_wide: Whether it had a column for each site. It now has a row for each reading.
    """

    frame: pd.DataFrame
    given: pd.DataFrame
    ignored: list[str]
    units: dict[str, str]
    dates: dict[str, pd.DatetimeIndex]
    _columns: dict[str, NDArray[Any]]
    _origin: _Origin
    is_wide: bool = False

    @property
    def source(self) -> str:
        return self._origin.source

    @property
    def used(self) -> list[str]:
        """The titles of the recognised columns, as typed."""
        return list(self.given)

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    def __getitem__(self, name: str) -> NDArray[Any]:
        """A column of floats, with NaN for empty cells, or of labels, with "" for them."""
        return self._columns[name]

    def where(self, row: int) -> str:
        """A row's place, such as "obs.csv, line 14 (B3)"."""
        return self._origin(row)

    def with_columns(self, columns: Mapping[str, NDArray[Any]], echo: bool = True) -> Table:
        """The table with columns added or replaced, also in `frame` if they are to be echoed."""
        frame = self.frame.assign(**columns) if echo else self.frame
        return replace(self, frame=frame, _columns=self._columns | dict(columns))

    def converted(self, units: Mapping[str, str]) -> Table:
        """The table with some columns in other units than those that their titles state."""
        factors = {name: conversion(self.units[name], unit) for name, unit in units.items()}
        for name in (name for name, factor in factors.items() if factor is None):
            raise InputError(
                f"{self.source}: {name} is in {self.units[name]!r}, which cannot be converted to "
                f"{units[name]!r}. Give them the same units."
            )
        columns = {name: self[name] * factor for name, factor in factors.items() if factor}
        return replace(self.with_columns(columns), units=self.units | dict(units))

    def lacks(self, names: Sequence[str]) -> InputError:
        """The error for columns that should be there."""
        return _lacking(self.source, names, [*self.used, *self.ignored])

    def require(self, ok: Mask, message: str) -> None:
        """Raise an `InputError` that names the first rows for which `ok` is false."""
        bad = np.flatnonzero(np.logical_not(ok))
        if not bad.size:
            return
        lines = [f"{self.where(bad[0])}: {message}"]
        lines += [f"  also {self.where(row)}" for row in bad[1:_ROWS_NAMED]]
        if bad.size > _ROWS_NAMED:
            lines.append(f"  and {bad.size - _ROWS_NAMED:,} more")
        raise InputError("\n".join(lines))


def read_table(
    source: Path | str | pd.DataFrame,
    numbers: Sequence[str],
    labels: Sequence[str] = (),
    required: Sequence[str] = (),
    **options: Any,
) -> Table:
    """Read a table as a spreadsheet or a person saved it.

    Args:
        source: Delimited text, a workbook (or "book.xlsx#sheet"), or a DataFrame.
        numbers: The lower-case names of the numeric columns that apply.
        labels: Those of the text columns.
        required: The columns that must be there, with every cell filled.
        options: The other fields of `Columns`.

    Raises:
        InputError: If anything in the table is missing, unreadable or ambiguous.
    """
    wanted = Columns(numbers, labels, required, **options)
    is_frame = isinstance(source, pd.DataFrame)
    raw = _from_frame(source) if is_frame else _from_file(Path(source), wanted)
    names = wanted.match(raw.titles, raw.source)
    series = {} if "value" in names.values() else wanted.match_sites(raw.titles, names, raw.source)
    present = [*names.values(), *["value"] * bool(series)]
    if missing := [name for name in required if name not in present]:
        raise _lacking(raw.source, missing, raw.titles)
    if not len(raw.positions):
        raise InputError(f"{raw.source} has a header but no rows.")

    # A site's name could be anything, so its column is kept apart from ours.
    names |= {column: f"the value of {site}" for column, site in series.items()}
    table = _parse(raw, names, labels, [*wanted.sparse, *(names[column] for column in series)])
    if series:
        table = _one_row_per_reading(table, {names[k]: site for k, site in series.items()})
    for name in filter(table.__contains__, dict.fromkeys([*numbers, *required])):
        if name in numbers and name not in wanted.sparse:
            table.require(~np.isinf(table[name]), f"{name} is infinite.")
        if name in required and name not in wanted.sparse:
            filled = ~np.isnan(table[name]) if name in numbers else table[name] != ""
            table.require(filled, f"{name} is missing. Fill it in, or remove the row.")
    return table


def _parse(
    raw: _Raw, names: Mapping[int, str], labels: Sequence[str], sparse: Sequence[str]
) -> Table:
    cells = {name: raw.columns[column] for column, name in names.items()}
    texts = {name: _labels(cells.pop(name)) for name in labels if name in cells}
    origin = _Origin(raw.source, raw.unit, raw.positions, texts.get("name"))
    times = {name: _text(cells[name]) for name in _TIMES if not _is_numeric(cells.get(name))}
    dates = {n: parse_dates(text, n, origin) for n, text in times.items() if holds_dates(text)}
    numeric = {name: column for name, column in cells.items() if name not in dates}
    mark, values = _numbers(numeric, sparse, raw.doubtful, origin)
    columns = values | {name: np.array(text, dtype=object) for name, text in texts.items()}
    columns |= {name: np.full(len(raw.positions), np.nan) for name in dates}

    echo: dict[str, Any] = {}
    for column, (title, content) in enumerate(zip(raw.titles, raw.columns, strict=True)):
        if column in names:
            echo[names[column]] = columns[names[column]]
            continue
        while title in echo or title in columns:
            title += f" (column {column + 1})"
        is_text = isinstance(content, list)
        echo[title] = with_decimal_points(_labels(content), mark) if is_text else content
    titles = {name: raw.titles[column] for column, name in names.items()}
    if "t" in values and re.match(r"(?i)date|time.?stamp", titles["t"]):
        raise InputError(
            f"{raw.source}: {titles['t']!r} holds numbers, which may be a spreadsheet's serial "
            "numbers. Write dates as 2024-01-31 14:05:00, or title times since the start t."
        )
    given = pd.DataFrame({titles[n]: times[n] if n in dates else columns[n] for n in titles})
    units = {name: unit for name in values if (unit := split_unit(titles[name])[1])}
    ignored = [title for column, title in enumerate(raw.titles) if column not in names]
    return Table(pd.DataFrame(echo), given, ignored, units, dates, columns, origin)


def _one_row_per_reading(wide: Table, sites: Mapping[str, str]) -> Table:
    """`sites` has the site's name for each column of readings."""
    if clash := [name for name in ("name", "group", *"xyz") if name in wide]:
        raise InputError(
            f"{wide.source} has a column for each site, and also {clash[0]!r}. Remove that, or "
            "give one reading in each row, under 'value'."
        )
    stated = [wide.units[column] for column in sites if column in wide.units]
    if stated:
        wide = wide.converted(dict.fromkeys(filter(wide.units.get, sites), stated[0]))
    values = np.column_stack([wide[column] for column in sites])
    # With no readings at all, it is a plan of what to simulate or predict.
    rows, places = np.nonzero(~np.isnan(values) | np.isnan(values).all())
    require_table_size(rows.size, wide.frame.shape[1] - len(sites) + 2, wide.source)
    names = np.array(list(sites.values()), dtype=object)[places]
    positions = np.asarray(wide._origin.positions)[rows]
    long = replace(
        wide,
        frame=wide.frame.drop(columns=list(sites)).iloc[rows].reset_index(drop=True),
        units={n if n not in sites else "value": unit for n, unit in wide.units.items()},
        dates={name: dates[rows] for name, dates in wide.dates.items()},
        is_wide=True,
        _columns={name: wide[name][rows] for name in wide._columns if name not in sites},
        _origin=replace(wide._origin, positions=positions, names=names),
    )
    return long.with_columns({"name": names, "value": values[rows, places]})


def _lacking(source: str, names: Sequence[str], titles: Sequence[str]) -> InputError:
    return InputError(
        f"{source} has no column {' or '.join(map(repr, names))}. "
        f"Its columns are {', '.join(map(repr, titles[:30]))}. Rename one, or name it in "
        f'data.columns, as in {{ {names[0]} = "its title" }}.'
    )


@dataclass(frozen=True)
class _Raw:
    """A table before its columns have a meaning: lists of text, or a DataFrame's Series."""

    source: str
    titles: list[str]
    columns: Sequence[list[str] | pd.Series]
    unit: str
    positions: Sequence[object]
    doubtful: str


def _from_file(path: Path, wanted: Columns) -> _Raw:
    text, unit = (
        (sheet_as_text(path, wanted), "row") if is_workbook(path) else (read_text(path), "line")
    )
    sheet = split_text(text, wanted, str(path))
    # Spreadsheets that group thousands with a point separate cells by semicolons or tabs.
    doubtful = ".," if sheet.separator in ";\t" else ","
    return _Raw(str(path), _labels(sheet.titles), sheet.columns, unit, sheet.lines, doubtful)


def _from_frame(frame: pd.DataFrame) -> _Raw:
    source = frame.attrs.get("source", "the DataFrame")
    require_table_size(len(frame), frame.shape[1], source)
    titles = [str(title).strip() for title in frame.columns]
    columns = [column.reset_index(drop=True) for _, column in frame.items()]
    return _Raw(source, titles, columns, "row", frame.index, doubtful=",")


def _is_numeric(column: list[str] | pd.Series | None) -> bool:
    """Whether there is no text to parse."""
    return column is None or (not isinstance(column, list) and column.dtype.kind in "biuf")


def _text(column: list[str] | pd.Series) -> list[str]:
    if isinstance(column, list):
        return column
    # Whole numbers that pandas keeps as floats read as 7, not 7.0.
    return column.convert_dtypes().astype("string").fillna("").tolist()


def _labels(column: list[str] | pd.Series) -> list[str]:
    cells = _text(column)
    # Names that look alike must match, however their accents and spaces are stored.
    clean = {
        cell: unguard(normalize("NFC", cell).replace("\xa0", " ").strip()) for cell in set(cells)
    }
    return [clean[cell] for cell in cells]


def _numbers(
    columns: dict[str, list[str] | pd.Series], sparse: Sequence[str], doubtful: str, origin: _Origin
) -> tuple[str, dict[str, NDArray[Any]]]:
    """The table's decimal mark, and its numeric columns."""
    values = {
        name: pd.Series(column).to_numpy(float, na_value=np.nan, copy=True)
        for name, column in columns.items()
        if _is_numeric(column)
    }
    texts = {name: _text(column) for name, column in columns.items() if name not in values}
    if "use" in texts:
        texts["use"] = [_SWITCHES.get(cell.strip().lower(), cell) for cell in texts["use"]]
    for name in filter(texts.__contains__, sparse):
        words = {cell for cell in texts[name] if not cell[-1:].isdigit()}
        if blanks := set(filter(_NO_DATA.fullmatch, words)):
            texts[name] = ["" if cell in blanks else cell for cell in texts[name]]
    mark = decimal_mark(texts, doubtful, origin)
    return mark, values | {name: parse_numbers(texts[name], mark, name, origin) for name in texts}
