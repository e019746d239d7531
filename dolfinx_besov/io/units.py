"""Units as people write them in titles. The library loads only when two spellings differ."""

import re
from functools import cache
from typing import Any

_DATUM = re.compile(
    r"(?i)^(m|ft)[ .]*(a\.? ?m?\.?s\.?l\.?|a?msl|a?od|ahd|nap|nh?n|navd ?\d*|ngvd ?\d*|h2o|ü.*)$"
)
_DEFINITIONS = ("gpm = gallon / minute", "gpd = gallon / day", "cfs = foot ** 3 / second")


def conversion(unit: str, target: str) -> float | None:
    """The factor from one unit to another, or None if there is none or either is not known."""
    if unit == target:
        return 1.0
    one, other = _parse(unit), _parse(target)
    if one is None or other is None or one.dimensionality != other.dimensionality:
        return None
    # Sizes of degrees are compared, not temperatures. Rounding makes equal units give exactly 1.
    zero, step = (_registry().Quantity(size, one).m_as(other) for size in (0.0, 1e6))
    return float(f"{(step - zero) / 1e6:.12g}")


def powers(unit: str) -> tuple[int, int] | None:
    """A unit's powers of length and of time, if it is made of those and nothing else."""
    if unit in ("m", "s"):
        return int(unit == "m"), int(unit == "s")
    parsed = _parse(unit)
    sizes = {} if parsed is None else dict(parsed.dimensionality)
    if not sizes or set(sizes) - {"[length]", "[time]"}:
        return None
    return int(sizes.get("[length]", 0)), int(sizes.get("[time]", 0))


def compound(length: str, time: str, exponents: tuple[int, int]) -> str:
    """A unit such as m3/s."""
    parts = [
        (f"{u}{abs(n) if abs(n) > 1 else ''}", n)
        for u, n in zip((length, time), exponents, strict=True)
    ]
    above = " ".join(text for text, power in parts if power > 0) or "1"
    return "/".join([above, *(text for text, power in parts if power < 0)])


@cache
def _parse(unit: str) -> Any:
    text = _DATUM.sub(r"\1", unit.strip())
    # Anything longer or stranger is a remark, which the library might take for arithmetic.
    text = re.sub(r"(?<=[^\W\d_])(?:\^|\*\*)?(-?[1-4])(?![\d^*])", r"^\1", text)
    if not re.fullmatch(r"(1/)?([^\W\d_]{1,12}[²³]?(\^-?\d)?[ /*·]{0,3}){1,4}|°[CF]", text):
        return None
    # A title in capitals means metres by M, not moles.
    for spelling in (
        (text.lower(), text) if text.isupper() and "M" in text else (text, text.lower())
    ):
        try:
            return _registry().Unit(spelling)
        except Exception:  # Its parser raises many kinds.
            continue
    return None


@cache
def _registry() -> Any:
    import pint

    registry: Any = pint.UnitRegistry()
    for definition in _DEFINITIONS:
        registry.define(definition)
    return registry
