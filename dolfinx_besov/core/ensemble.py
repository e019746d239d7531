"""Independent pieces of work, and the random numbers that go with them."""

from collections.abc import Callable, Sequence
from zlib import crc32

import numpy as np

from dolfinx_besov.core.maps import Array


class Ensemble:
    """An ordered map over a number of workers. This one is the single worker.

    Every worker makes the same calls and gets the same answers.
    """

    size = 1

    def map[T, R](self, work: Callable[[T], R], items: Sequence[T]) -> list[R]:
        return [work(item) for item in items]

    def sum[T](self, work: Callable[[T], Array], items: Sequence[T]) -> Array:
        """Σ work(item), without holding the terms. There must be at least one."""
        total = work(items[0]).copy()
        for item in items[1:]:
            total += work(item)
        return total

    def stack(self, work: Callable[[slice], Array], pieces: Sequence[slice]) -> Array:
        """The matrix whose rows in each of the consecutive pieces are work(piece)."""
        return np.vstack(self.map(work, pieces))

    def slices(self, count: int, width: int) -> list[slice]:
        """`range(count)` in even pieces of at most `width`, as many for each worker."""
        pieces = min(count, self.size * -(-count // (width * self.size)))
        return [slice(count * i // pieces, count * (i + 1) // pieces) for i in range(pieces)]


def keyed_random(seed: int, purpose: str, *counters: int) -> np.random.Generator:
    """A stream that depends on what it is for, and never on which worker asks."""
    return np.random.default_rng([seed, crc32(purpose.encode()), *counters])


def random_signs(purpose: str, rows: int, columns: int) -> Array:
    """Probes of ±1. They ignore the user's seed, which must not sway a choice that a fit makes."""
    return 1.0 - 2 * keyed_random(0, purpose).integers(2, size=(rows, columns), dtype=bool)
