"""Many readings in one cell say no more than a few combinations of them. This finds those."""

import numpy as np

from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.observations.functionals import Probes


def condense(
    probes: Probes, columns: Array, label: Indices
) -> tuple[Probes, Array, Indices, float] | None:
    """An equivalent least-squares problem with at most one row per degree of freedom in a cell.

    Args:
        probes: The whitened readings.
        columns: Vectors with an entry for each reading, the whitened data first.
        label: Readings are combined only if this is equal too.

    Returns:
        The new probes, the columns as rows in their terms, their labels, and the sum of squares
        of the part of the data that no state can fit. `None` if that would save little.
    """
    keys = np.array([probes.cells, label, probes.experiment, probes.component, probes.time])
    order = np.lexsort(keys)
    starts = np.flatnonzero(np.append(True, np.diff(keys[:, order]).any(axis=0)))
    sizes, width = np.diff(starts, append=order.size), probes.weights.shape[1]
    if np.minimum(sizes, width).sum() > 0.8 * order.size:
        return None

    weights, columns = probes.weights[order], columns[order]

    def group_products(vectors: Array) -> Array:
        return np.stack([np.add.reduceat(weights * v[:, None], starts) for v in vectors.T], axis=2)

    squares, directions = np.linalg.eigh(group_products(weights))
    kept = squares > 1e-12 * squares[:, -1:]
    lengths = np.sqrt(np.where(kept, squares, np.inf))[..., None]
    reduced = directions.mT @ group_products(columns) / lengths
    best = (directions @ (reduced[..., :1] / lengths))[..., 0]
    unfitted = columns[:, 0] - np.einsum("ij,ij->i", weights, np.repeat(best, sizes, axis=0))

    first = order[starts[np.nonzero(kept)[0]]]
    condensed = Probes(
        probes.cells[first],
        directions.mT[kept] * lengths[kept],
        probes.experiment[first],
        probes.component[first],
        probes.time[first],
    )
    return condensed, reduced[kept].T, label[first], float(unfitted @ unfitted)
