"""Tables of readings, wells and points, from users' files or from DataFrames."""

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
from dolfinx_besov.io.headers import match_columns
from dolfinx_besov.io.numerals import Cells, decimal_mark, parse_numbers, with_decimal_points
from dolfinx_besov.io.table_writer import unguard
from dolfinx_besov.io.text import read_text

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
_SWITCHES = {"true": "1", "yes": "1", "y": "1", "false": "0", "no": "0", "n": "0"}
_ROWS_NAMED = 5


@dataclass(frozen=True, eq=False)
class _Origin:
    """Where each row came from."""

    source: str
    unit: str
    positions: Sequence[object]
    names: Cells | None

    def __call__(self, row: int) -> str:
        name = f" ({self.names[row]})" if self.names and self.names[row] else ""
        return f"{self.source}, {self.unit} {self.positions[row]}{name}"


@dataclass(frozen=True, eq=False)
class Table:
    """A table whose recognised columns go by their lower-case names.

    Attributes:
        frame: Every input column, for echoing in output.
        used: The titles of the recognised columns, as typed.
        ignored: The titles of the others.
    """

    frame: pd.DataFrame
    used: list[str]
    ignored: list[str]
    _columns: dict[str, NDArray[Any]]
    _origin: _Origin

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

    def with_columns(self, columns: Mapping[str, NDArray[Any]], echo: bool = True) -> "Table":
        """The table with columns added or replaced, also in `frame` if they are to be echoed."""
        frame = self.frame.assign(**columns) if echo else self.frame
        return replace(self, frame=frame, _columns=self._columns | dict(columns))

    def lacks(self, names: Sequence[str]) -> InputError:
        """The error for columns that should be there."""
        return _lacking(self._origin.source, names, [*self.used, *self.ignored])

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
) -> Table:
    """Read a table as a spreadsheet or a person saved it.

    Args:
        source: A file of delimited text, or a DataFrame.
        numbers: The lower-case names of the numeric columns that apply.
        labels: Those of the text columns.
        required: The columns that must be there, with every cell filled.

    Raises:
        InputError: If anything in the table is missing, unreadable or ambiguous.
    """
    raw = (
        _from_frame(source)
        if isinstance(source, pd.DataFrame)
        else _from_file(Path(source), numbers, labels, required)
    )
    names = match_columns(raw.titles, [*numbers, *labels], raw.source)
    if missing := [name for name in required if name not in names.values()]:
        raise _lacking(raw.source, missing, raw.titles)
    if not len(raw.positions):
        raise InputError(f"{raw.source} has a header but no rows.")

    cells = {name: raw.columns[column] for column, name in names.items()}
    texts = {name: _labels(cells[name]) for name in labels if name in cells}
    origin = _Origin(raw.source, raw.unit, raw.positions, texts.get("name"))
    mark, values = _numbers({n: cells[n] for n in cells if n in numbers}, raw.doubtful, origin)
    columns = values | {name: np.array(text, dtype=object) for name, text in texts.items()}

    echo: dict[str, Any] = {}
    for column, (title, content) in enumerate(zip(raw.titles, raw.columns, strict=True)):
        if column in names:
            echo[names[column]] = columns[names[column]]
            continue
        while title in echo or title in columns:
            title += f" (column {column + 1})"
        is_text = isinstance(content, list)
        echo[title] = with_decimal_points(_labels(content), mark) if is_text else content
    used = [raw.titles[column] for column in names]
    ignored = [title for column, title in enumerate(raw.titles) if column not in names]
    table = Table(pd.DataFrame(echo), used, ignored, columns, origin)

    for name, value in values.items():
        table.require(~np.isinf(value), f"{name} is infinite.")
    for name in required:
        filled = ~np.isnan(table[name]) if name in values else table[name] != ""
        table.require(filled, f"{name} is missing. Fill it in, or remove the row.")
    return table


def _lacking(source: str, names: Sequence[str], titles: Sequence[str]) -> InputError:
    return InputError(
        f"{source} has no column {' or '.join(map(repr, names))}. "
        f"Its columns are {', '.join(map(repr, titles[:30]))}."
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


def _from_file(
    path: Path, numbers: Sequence[str], labels: Sequence[str], required: Sequence[str]
) -> _Raw:
    if path.suffix.lower() in _WORKBOOKS:
        raise InputError(f"{path} is a workbook. Save the sheet as CSV, and give that file.")
    sheet = split_text(read_text(path), numbers, labels, required, str(path))
    # Spreadsheets that group thousands with a point separate cells by semicolons or tabs.
    doubtful = ".," if sheet.separator in ";\t" else ","
    return _Raw(str(path), _labels(sheet.titles), sheet.columns, "line", sheet.lines, doubtful)


def _from_frame(frame: pd.DataFrame) -> _Raw:
    source = "the DataFrame"
    require_table_size(len(frame), frame.shape[1], source)
    titles = [str(title).strip() for title in frame.columns]
    columns = [column.reset_index(drop=True) for _, column in frame.items()]
    return _Raw(source, titles, columns, "row", frame.index, doubtful=",")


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
    columns: dict[str, list[str] | pd.Series], doubtful: str, origin: _Origin
) -> tuple[str, dict[str, NDArray[Any]]]:
    """The table's decimal mark, and its numeric columns."""
    values = {
        name: column.to_numpy(float, na_value=np.nan, copy=True)
        for name, column in columns.items()
        if not isinstance(column, list) and column.dtype.kind in "biuf"
    }
    texts = {name: _text(column) for name, column in columns.items() if name not in values}
    if "use" in texts:
        texts["use"] = [_SWITCHES.get(cell.strip().lower(), cell) for cell in texts["use"]]
    mark = decimal_mark(texts, doubtful, origin)
    return mark, values | {name: parse_numbers(texts[name], mark, name, origin) for name in texts}
