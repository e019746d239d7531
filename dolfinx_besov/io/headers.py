"""Finding a table's header."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from dolfinx_besov.core.errors import InputError
from dolfinx_besov.io.numerals import NUMBER
from dolfinx_besov.io.titles import Columns

# In order of preference. A space stands for any run of spaces and tabs.
_SEPARATORS = ",;\t| "


@dataclass(frozen=True)
class Header:
    """The column titles as typed, their separator, and the slice of lines that they take."""

    titles: list[str]
    separator: str
    start: int
    end: int


def find_header(lines: Sequence[str], wanted: Columns, source: str) -> Header:
    """The line above the data that names the most columns, under the separator that suits it."""
    best, best_score, required = None, (0, 0), wanted.required
    for start in range(len(lines)):
        is_whole = best_score[0] == len(required) and best_score[1] > 1
        if best and is_whole and _numbers_in(lines[start], best.separator):
            break
        # Later candidates win ties: the last line above the data, and the preferred separator.
        for separator in reversed(_SEPARATORS):
            header = _split(lines, start, separator)
            found = wanted.found_in(header.titles)
            score = (len(found.intersection(required)), len(found))
            if found and score >= best_score:
                best, best_score = header, score
    if best is None:
        first = next((line.strip() for line in lines if line.strip()), "")
        raise InputError(
            f"{source} has no header line that names columns such as "
            f"{', '.join(wanted.numbers[:4])}. "
            + (f"It begins with {first[:80]!r}." if first else "It is empty.")
        )
    for start, line in enumerate(lines[: best.start]):
        if _numbers_in(line, best.separator) >= max(
            len(wanted.found_in(best.titles) & {*wanted.numbers}), 2
        ):
            raise InputError(
                f"{source}, line {start + 1}: this looks like data, but the header is on line "
                f"{best.start + 1}. Move the header above it, or start the line with #."
            )
    # A single column has no separator, so a comma in it is a decimal mark.
    return best if len(best.titles) > 1 else replace(best, separator=" ")


def _numbers_in(line: str, separator: str) -> int:
    if line.lstrip().startswith("#"):
        return 0
    cells = line.replace('"', "").split(None if separator == " " else separator)
    return sum(bool(NUMBER.fullmatch(cell)) for cell in cells)


def _split(lines: Sequence[str], start: int, separator: str) -> Header:
    # NumPy and gnuplot write the header as a comment.
    first = re.sub(r"^ *(#+|%) *(?=[^\W\d]|\")", "", lines[start])
    if separator == " ":
        first = re.sub(r" (?=[(\[])", "", " ".join(first.split()))
    # A quoted title may run over several lines.
    record = [line + "\n" for line in (first, *lines[start + 1 : start + 10])]
    reader = csv.reader(record, delimiter=separator, skipinitialspace=True)
    try:
        titles = [title.strip() for title in next(reader)]
    except csv.Error:
        titles = []
    return Header(titles, separator, start, start + reader.line_num)
