"""Which of a table's titles name which columns."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from dolfinx_besov.core.errors import InputError

# Only words that leave no doubt of the sign: not depth, drawdown or pumping rate.
_SYNONYMS = {
    "x": "easting, east, x coord, xcoord, x coordinate, coord x, utm x, utm e, point x",
    "y": "northing, north, y coord, ycoord, y coordinate, coord y, utm y, utm n, point y",
    "z": "elevation, elev, altitude, z coord, zcoord, z coordinate, coord z, point z",
    "value": "head, hydraulic head, observed head, water level, reading, observed, observation, "
    "obsval, measured, measurement, voltage, potential, values",
    "rate": "q, flow, flow rate, injection rate, current",
    "t": "time, elapsed, elapsed time, date, datetime, date time, timestamp",
    "name": "site, well, station, sensor, borehole, piezometer, site name, well name, well id, id",
}
_BRACKETED = re.compile(r"(.*?)(?:\(([^(]*(?:\([^(]*\)[^(]*)?)\)|\[([^\[]*)\])", re.DOTALL)
_SUFFIXED = re.compile(r"(.+?)(?:[_ /]| in )(mm|cm|m|km|ft|s|min|h|d)")
_LONGEST_TITLE = 200


@dataclass(frozen=True)
class Columns:
    """What a table may hold, by lower-case names.

    Attributes:
        required: These must be there, and may go by their usual synonyms.
        expected: These may also go by their synonyms.
        sparse: Numeric columns in which cells may be empty, or a word for "no data".
        chosen: The user's own title for a name, which wins where a table has it.
        sites: In a table with no `value`, a column with such a title holds that site's readings.
    """

    numbers: Sequence[str]
    labels: Sequence[str] = ()
    required: Sequence[str] = ()
    expected: Sequence[str] = ()
    sparse: Sequence[str] = ()
    chosen: Mapping[str, str] = field(default_factory=dict)
    sites: Collection[str] = ()

    def found_in(self, titles: Sequence[str]) -> set[str]:
        """The names that some titles could give, however ambiguously."""
        found = {name for title in titles if (name := self._meaning(title)[0])}
        return found | ({"value"} if any(map(self._site, titles)) else set())

    def match(self, titles: Sequence[str], source: str) -> dict[int, str]:
        """The name that each recognised column goes by. The most exact spelling of a name wins."""
        meanings = list(map(self._meaning, titles))
        matches = {}
        for name in dict.fromkeys(name for name, _ in meanings if name):
            best = max(meaning for meaning in meanings if meaning[0] == name)
            winners = [column for column, meaning in enumerate(meanings) if meaning == best]
            matches[_only(winners, titles, name, source)] = name
        return dict(sorted(matches.items()))

    def match_sites(
        self, titles: Sequence[str], taken: Collection[int], source: str
    ) -> dict[int, str]:
        """The site whose readings each of the remaining columns holds."""
        columns: dict[str, list[int]] = {}
        for column, title in enumerate(titles):
            if column not in taken and (site := self._site(title)):
                columns.setdefault(site, []).append(column)
        return {_only(found, titles, site, source): site for site, found in columns.items()}

    def _meaning(self, title: str) -> tuple[str, int]:
        """A title's name, or "", and how exactly it is spelled."""
        bare = split_unit(title)[0]
        for name in (*self.numbers, *self.labels):
            if name in self.chosen and is_titled(title, self.chosen[name]):
                return name, 5
        name = self._names.get(_plain(bare), "")
        is_own = name == bare.lower() and (bare == title or title.endswith((")", "]")))
        if not is_own and (title in self._sites or bare in self._sites):
            return "", 0
        return name, is_own + (bare == name) + (title == name)

    def _site(self, title: str) -> str:
        spellings = (title, split_unit(title)[0], _plain(title), _plain(split_unit(title)[0]))
        return next(filter(None, map(self._sites.get, spellings)), "")

    @cached_property
    def _sites(self) -> dict[str, str]:
        return {_plain(site): site for site in self.sites} | {site: site for site in self.sites}

    @cached_property
    def _names(self) -> dict[str, str]:
        names = [*self.numbers, *self.labels]
        loose = {*self.required, *self.expected}.intersection(names, _SYNONYMS)
        synonyms = {word: name for name in loose for word in _SYNONYMS[name].split(", ")}
        return synonyms | {_plain(name): name for name in names}


def split_unit(title: str) -> tuple[str, str]:
    """A title without its unit, and the unit or ""."""
    if len(title) < _LONGEST_TITLE:
        for pattern in (_BRACKETED, _SUFFIXED):
            if parts := pattern.fullmatch(title):
                return parts[1].strip(), parts[parts.lastindex or 0].strip()
    return title, ""


def is_titled(title: str, choice: str) -> bool:
    """Whether a title is the one that the user chose, which need not repeat its unit."""
    return _plain(choice) in (_plain(title), _plain(split_unit(title)[0]))


def _plain(title: str) -> str:
    return " ".join(re.sub(r"[-_/]", " ", title).lower().split())


def _only(columns: Sequence[int], titles: Sequence[str], name: str, source: str) -> int:
    if len(columns) > 1:
        one, other = columns[:2]
        raise InputError(
            f"{source}: columns {one + 1} ({titles[one]!r}) and {other + 1} ({titles[other]!r}) "
            f"both give {name}. Join them, remove one, or choose one in data.columns."
        )
    return columns[0]
