"""Readings that are no measurements: codes for "no data", and rows that were entered twice."""

import numpy as np
import pandas as pd

from dolfinx_besov.core.maps import Array, Mask

_NINES = [
    sign * round(10.0**digits - 10.0**-decimals, decimals)
    for sign, fewest in ((-1, 2), (1, 3))
    for digits in range(fewest, 10)
    for decimals in range(5)
]
_CODES = [*_NINES, -999.25, -888, -8888, -777, -7777, -32768, -32767, 32767, 65535, -(2**31)]
_ROUND_CODES = [float(f"{sign}1e{power}") for sign in "+-" for power in range(6, 30)]
_HUGE = 1e30


def no_data_codes(values: Array) -> Mask:
    """Which values of one quantity are a usual code, and clearly apart from the other values."""
    is_huge, is_round = np.abs(values) >= _HUGE, np.isin(values, _ROUND_CODES)
    is_code = np.isin(values, _CODES)
    others = values[~(is_huge | is_round | is_code | np.isnan(values))]
    if not others.size:
        return is_huge | (is_code & (values <= -999))
    size = np.abs(others).max()
    gap = np.maximum(others.min() - values, values - others.max())
    return is_huge | (is_code & (gap > 0.1 * size)) | (is_round & (gap > 1000 * size))


def copies(places: pd.DataFrame, values: Array) -> Mask:
    """The rows that repeat an earlier one.

    Real repeats of a rounded reading also coincide, now and then. They are kept unless every
    value at that place comes the same multiple of times.
    """
    numbers = np.nan_to_num(places.select_dtypes(float).to_numpy(), neginf=0)
    # Most tables have no two rows that even this mixture of their numbers confuses.
    mixture = values + sum(np.sqrt(k + 2) * column for k, column in enumerate(numbers.T))
    if np.diff(np.sort(mixture)).all():
        return np.zeros(values.size, dtype=bool)
    place = places.groupby(list(places), dropna=False, sort=False).ngroup().to_numpy()
    alike = pd.Series(values).groupby([place, values], dropna=False, sort=False)
    counts, multiple = alike.transform("size").to_numpy(int), np.zeros(values.size, dtype=int)
    np.gcd.at(multiple, place, np.where(np.isnan(values), 0, counts))
    return ~np.isnan(values) & (alike.cumcount().to_numpy() * multiple[place] >= counts)
