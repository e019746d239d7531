"""Writing CSV files that keep every digit and that no spreadsheet takes for formulas."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from dolfinx_besov.io.atomic import replacing
from dolfinx_besov.io.numerals import NUMBER

# Text that already looks guarded is guarded again, so that reading can always undo one guard.
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_ENTRIES_PER_WRITE = 500_000


def write_table(frame: pd.DataFrame, path: Path | str) -> None:
    """Replace `path` by a UTF-8 CSV file, with empty cells for missing values.

    Raises:
        InputError: If the file cannot be written.
    """
    step = max(_ENTRIES_PER_WRITE // max(frame.shape[1], 1), 1)
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(_text_cell(str(title)) for title in frame.columns) + "\n")
        for start in range(0, len(frame), step):
            columns = [_cells(column) for _, column in frame.iloc[start : start + step].items()]
            file.write("\n".join(map(",".join, zip(*columns, strict=True))) + "\n")


def unguard(text: str) -> str:
    """Text without the apostrophe that `write_table` puts before a would-be formula."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _cells(column: pd.Series) -> list[str]:
    cells = list(map(str, column.tolist()))
    if not pd.api.types.is_numeric_dtype(column):
        spellings = {text: _text_cell(text) for text in set(cells)}
        cells = [spellings[text] for text in cells]
    for row in np.flatnonzero(column.isna()):
        cells[row] = ""
    return cells


def _text_cell(text: str) -> str:
    if _FORMULA.match(text) and not NUMBER.fullmatch(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
