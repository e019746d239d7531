"""A workbook's sheet as delimited text, so that it is read like any other table."""

import csv
from contextlib import suppress
from io import BytesIO, StringIO
from pathlib import Path
from typing import Any

from dolfinx_besov.core.errors import InputError, suggest
from dolfinx_besov.core.limits import MAX_WORKBOOK_BYTES
from dolfinx_besov.io.delimited import header_of, require_table_size
from dolfinx_besov.io.text import read_bytes
from dolfinx_besov.io.titles import Columns

_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def file_and_sheet(path: Path) -> tuple[Path, str]:
    """The parts of "book.xlsx#sheet". Any other path names no sheet."""
    name, _, sheet = path.name.rpartition("#")
    return (path.with_name(name), sheet) if name.lower().endswith(_SUFFIXES) else (path, "")


def is_workbook(path: Path) -> bool:
    return file_and_sheet(path)[0].suffix.lower() in _SUFFIXES


def sheet_as_text(path: Path, wanted: Columns) -> str:
    """The named sheet, or else the only one that has the wanted columns, with a row on a line."""
    import python_calamine as calamine

    file, chosen = file_and_sheet(path)
    try:
        book = calamine.load_workbook(BytesIO(read_bytes(file, MAX_WORKBOOK_BYTES)))
        if chosen and chosen not in book.sheet_names:
            raise InputError(f"{file} has no sheet {chosen!r}. {suggest(chosen, book.sheet_names)}")
        names = [chosen] if chosen else book.sheet_names
        texts = {
            name: _text(book.get_sheet_by_name(name, load_merged_cells=False), file)
            for name in names
        }
    except calamine.CalamineError as error:
        raise InputError(f"{file} cannot be read as a workbook: {error}.") from None
    fitting = [name for name, text in texts.items() if _has_columns(text, wanted)]
    if len(fitting) > 1:
        raise InputError(
            f"{file} has several sheets that could be meant: {', '.join(map(repr, fitting))}. "
            f"Name one, as in {f'{file.name}#{fitting[0]}'!r}."
        )
    return texts[fitting[0]] if fitting else max(texts.values(), key=len, default="")


def _has_columns(text: str, wanted: Columns) -> bool:
    with suppress(InputError):
        return wanted.found_in(header_of(text, wanted, "").titles).issuperset(wanted.required)
    return False


def _text(sheet: Any, file: Path) -> str:
    last_row, last_column = sheet.end or (0, 0)
    require_table_size(last_row, last_column + 1, str(file))
    text = StringIO()
    rows = sheet.to_python(skip_empty_area=False)
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(content: object) -> str:
    # A workbook keeps the label 7 as a float.
    if isinstance(content, float):
        return repr(content).removesuffix(".0")
    return " ".join(str(content).splitlines())
