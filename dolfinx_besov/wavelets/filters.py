"""Orthogonal wavelets in one dimension: their filters, refinement and exact point values."""

from functools import cache

import numpy as np
import pywt
from scipy import sparse

from dolfinx_besov.core.errors import InputError, suggest
from dolfinx_besov.core.maps import Array

# Coordinates are rounded to this many binary digits, so that rounding error cannot carry a
# point across a jump of a Haar function.
DIGITS = 32


@cache
def filters(name: str) -> tuple[Array, Array]:
    """The filters h and g of φ(t) = √2 Σ hₖ φ(2t − k) and ψ(t) = √2 Σ gₖ φ(2t − k)."""
    families = ("haar", "db", "sym", "coif")
    orthogonal = [member for family in families for member in pywt.wavelist(family)]
    if name not in orthogonal:
        hint = suggest(name, orthogonal) if name[:2] in ("ha", "db", "sy", "co") else ""
        raise InputError(
            f"{name!r} is not an orthogonal wavelet: use haar, dbN, symN or coifN. {hint}".strip()
        )
    wavelet = pywt.Wavelet(name)
    return np.array(wavelet.rec_lo), np.array(wavelet.rec_hi)


def support_length(name: str) -> int:
    """The S for which φ and ψ are supported on [0, S]."""
    return filters(name)[0].size - 1


@cache
def energy_centres(name: str) -> tuple[float, float]:
    """The means of φ² and ψ², roughly."""
    scaling, wavelet, t = pywt.Wavelet(name).wavefun(level=8)
    return np.average(t, weights=scaling**2), np.average(t, weights=wavelet**2)


def translates(name: str, level: int, lower: float, upper: float) -> range:
    """The k for which φ(2ˡ t − k) and ψ(2ˡ t − k) reach into the open interval."""
    first = int(np.floor(lower * 2**level)) - support_length(name) + 1
    return range(first, int(np.ceil(upper * 2**level)))


def refinement(name: str, coarse: range, fine: range) -> sparse.csr_array:
    """From a level's scaling, then wavelet coefficients to the next one's scaling coefficients."""
    taps = np.arange(support_length(name) + 1)
    rows = 2 * np.array(coarse)[:, None] + taps - fine.start
    return sparse.hstack([_banded(rows, f, len(fine)).T for f in filters(name)], format="csr")


def scaling_values(name: str, level: int, kept: range, t: Array) -> sparse.csr_array:
    """The values 2^(l/2) φ(2ˡ t − k), a row for each t and a column for each kept k.

    The vector v(s) = (φ(s), φ(s + 1), …) obeys v(s) = T_b v(2s − b), where b is the first binary
    digit of s, and v(0) is an eigenvector of T₀. So the values are exact (Daubechies–Lagarias).
    """
    support = support_length(name)
    offsets = np.arange(support)
    padded = np.sqrt(2) * np.pad(filters(name)[0], support)
    zero, one = (padded[support + 2 * offsets[:, None] + digit - offsets] for digit in (0, 1))
    fixed_point = np.vstack([zero - np.eye(support), np.ones(support)])
    at_integers = np.linalg.lstsq(fixed_point, np.append(np.zeros(support), 1))[0]

    digits = np.round(t * 2.0**DIGITS).astype(np.int64)
    values = np.tile(at_integers, (t.size, 1))
    for place in range(DIGITS - level):
        values = np.where((digits[:, None] >> place) & 1, values @ one.T, values @ zero.T)
    columns = (digits[:, None] >> (DIGITS - level)) - offsets - kept.start
    return _banded(columns, 2 ** (level / 2) * values, len(kept))


def _banded(columns: np.ndarray, values: Array, width: int) -> sparse.csr_array:
    """A matrix with the given entries in each row, less those that fall outside it."""
    inside = (columns >= 0) & (columns < width)
    entries = np.broadcast_to(values, columns.shape)[inside]
    starts = np.append(0, np.cumsum(inside.sum(axis=1)))
    return sparse.csr_array((entries, columns[inside], starts), shape=(len(columns), width))
