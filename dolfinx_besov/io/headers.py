"""Finding a table's header, and the columns that it names."""

import csv
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from dolfinx_besov.core.errors import InputError
from dolfinx_besov.io.numerals import NUMBER

# In order of preference. A space stands for any run of spaces and tabs.
_SEPARATORS = ",;\t| "
_UNIT = re.compile(r"(\([^(]*(\([^(]*\)[^(]*)?\)|\[[^\[]*\])$")


@dataclass(frozen=True)
class Header:
    """The column titles as typed, their separator, and the slice of lines that they take."""

    titles: list[str]
    separator: str
    start: int
    end: int


def find_header(
    lines: Sequence[str], names: Collection[str], required: Collection[str], source: str
) -> Header:
    """The line above the data that names the most columns, under the separator that suits it."""
    best, best_score = None, (0, 0)
    for start in range(len(lines)):
        if best and best_score[0] == len(required) and _numbers_in(lines[start], best.separator):
            break
        # Later candidates win ties: the last line above the data, and the preferred separator.
        for separator in reversed(_SEPARATORS):
            header = _split(lines, start, separator)
            found = {_without_unit(title).lower() for title in header.titles}.intersection(names)
            score = (len(found.intersection(required)), len(found))
            if found and score >= best_score:
                best, best_score = header, score
    if best is None:
        first = next((line.strip() for line in lines if line.strip()), "")
        raise InputError(
            f"{source} has no header line that names the columns {', '.join(required or names)}. "
            + (f"It begins with {first[:80]!r}." if first else "It is empty.")
        )
    for start, line in enumerate(lines[: best.start]):
        if _numbers_in(line, best.separator) >= max(best_score[0], 2):
            raise InputError(
                f"{source}, line {start + 1}: this looks like data, but the header is on line "
                f"{best.start + 1}. Move the header above it, or start the line with #."
            )
    # A single column has no separator, so a comma in it is a decimal mark.
    return best if len(best.titles) > 1 else replace(best, separator=" ")


def match_columns(titles: Sequence[str], names: Collection[str], source: str) -> dict[int, str]:
    """The name that each recognised column goes by. The most exact spelling of a name wins."""
    bare = [_without_unit(title) for title in titles]
    matches = {}
    for name in names:
        ranks = {
            column: (titles[column] == name, word == name)
            for column, word in enumerate(bare)
            if word.lower() == name
        }
        best = max(ranks.values(), default=None)
        winners = [column for column, rank in ranks.items() if rank == best]
        if len(winners) > 1:
            one, other = winners[:2]
            raise InputError(
                f"{source}: columns {one + 1} ({titles[one]!r}) and {other + 1} "
                f"({titles[other]!r}) both give {name}. Rename or remove one."
            )
        matches.update(dict.fromkeys(winners, name))
    return dict(sorted(matches.items()))


def _without_unit(title: str) -> str:
    return _UNIT.sub("", title).strip()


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
