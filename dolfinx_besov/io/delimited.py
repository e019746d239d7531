"""Cutting delimited text into cells, without losing a row or its line number."""

import csv
import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass

from dolfinx_besov.core.errors import InputError
from dolfinx_besov.core.limits import (
    MAX_TABLE_COLUMNS,
    MAX_TABLE_ENTRIES,
    MAX_TABLE_ROWS,
    require_at_most,
)
from dolfinx_besov.io.headers import Header, find_header
from dolfinx_besov.io.numerals import NUMBER
from dolfinx_besov.io.titles import Columns

_LINES_SEARCHED = 500
_CHARACTERS_SEARCHED = 500_000
_TOTAL = re.compile(
    r"(?i)((grand |sub)?totals?|totale|sum|summe|somme|suma|gesamt|mean|average|mittelwert):?"
)


@dataclass(frozen=True)
class Sheet:
    """A table as text: the title and cells of each column, and the line of each row."""

    titles: list[str]
    columns: list[list[str]]
    lines: array[int]
    separator: str


def require_table_size(rows: int, columns: int, source: str) -> None:
    require_at_most(MAX_TABLE_ROWS, rows, "rows", source)
    require_at_most(MAX_TABLE_COLUMNS, columns, "columns", source)
    require_at_most(MAX_TABLE_ENTRIES, rows * columns, "entries", source)


def header_of(text: str, wanted: Columns, source: str) -> Header:
    return find_header(text[:_CHARACTERS_SEARCHED].split("\n")[:_LINES_SEARCHED], wanted, source)


def split_text(text: str, wanted: Columns, source: str) -> Sheet:
    """The header and the rows below it. Only rows with nothing in them are left out."""
    header = header_of(text, wanted, source)
    width = len(header.titles)
    require_table_size(text.count("\n") - header.end, width, source)
    require_at_most(
        MAX_TABLE_ENTRIES, text.count(header.separator.strip() or "\t"), "entries", source
    )

    # A row may stop short of columns of text, unless only spaces show which cell is which.
    names = wanted.match(header.titles, source)
    last_number = max((k for k, name in names.items() if name in wanted.numbers), default=0)
    shortest = width if header.separator == " " else last_number + 1
    cells: list[str] = []
    lines = array("q")
    for line, row in _rows(text, header, source):
        if len(row) != width:
            if len(row) < shortest or "".join(row[width:]).strip():
                raise _ragged(row, width, f"{source}, line {line}")
            row = (row + [""] * width)[:width]
        cells += row
        lines.append(line)
    columns = [cells[column::width] for column in range(width)]

    if header.separator == ",":
        _refuse_split_numbers(header.titles, columns, lines, source)
    _refuse_totals(columns, lines, source)
    kept = [k for k in range(width) if header.titles[k] or "".join(columns[k]).strip()]
    titles = [header.titles[k] or f"column {k + 1}" for k in kept]
    return Sheet(titles, [columns[k] for k in kept], lines, header.separator)


def _refuse_split_numbers(
    titles: list[str], columns: list[list[str]], lines: array[int], source: str
) -> None:
    """Trailing commas in the header leave room for a decimal comma to shift a row unnoticed."""
    titled = max(column for column, title in enumerate(titles) if title) + 1
    for line, cell in zip(lines, columns[titled] if titled < len(titles) else [], strict=False):
        if NUMBER.fullmatch(cell):
            raise InputError(
                f"{source}, line {line}: {cell.strip()!r} is in a column without a title. "
                "Give it one, or if a decimal comma split a number, write a point."
            )


def _refuse_totals(columns: list[list[str]], lines: array[int], source: str) -> None:
    """A footer that sums every column would pass for a row of data."""
    first = next((column for column in columns if column and column[-1].strip()), [])
    if len(first) > 2 and _TOTAL.fullmatch(first[-1].strip()) and first.count(first[-1]) == 1:
        raise InputError(
            f"{source}, line {lines[-1]}: {first[-1].strip()!r} looks like a summary of the rows "
            "above it. Remove the row, or if it is data, rename it."
        )


def _rows(text: str, header: Header, source: str) -> Iterator[tuple[int, list[str]]]:
    """Each row that holds something, with the line on which it starts."""
    separator = header.separator
    if separator != " " and '" ' in text:
        text = re.sub(f'" +(?=[{separator}\n]|$)', '"', text)
    # Old Windows programs end a file with Ctrl-Z.
    body = text.removesuffix("\x1a").split("\n")[header.end :]
    if separator == " ":
        body = [line.replace("\t", " ").strip() for line in body]
    ended = (line + "\n" for line in body) if '"' in text else body
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True)
    done = 0
    try:
        for row in reader:
            content = "".join(row)
            # Two stray quotes, such as ditto marks, would swallow the rows between them.
            if "\n" in content and any(_holds_a_row(cell, header) for cell in row):
                raise csv.Error("a quoted cell takes in the next row")
            if content.strip():
                yield header.end + done + 1, row
            done = reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{source}, line {header.end + done + 1}: {error}. "
            'Check that each " that opens a cell also closes it.'
        ) from None


def _holds_a_row(cell: str, header: Header) -> bool:
    pieces = cell.partition("\n")[2].split(header.separator)
    return cell.count(header.separator) >= len(header.titles) - 1 and any(
        map(NUMBER.fullmatch, pieces)
    )


def _ragged(row: list[str], width: int, place: str) -> InputError:
    advice = (
        "Put quotes around any cell that holds the separator, such as a decimal comma."
        if len(row) > width
        else "Fill in the row, or remove it if it is a note."
    )
    return InputError(
        f"{place}: the header has {width} columns, but the row that starts with "
        f"{row[0][:40]!r} has {len(row)}. {advice}"
    )
