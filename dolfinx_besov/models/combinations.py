"""Finds the few experiments, or sensors, of which all the others are linear combinations."""

import numpy as np
from mpi4py import MPI
from scipy.linalg import qr, solve_triangular

from dolfinx_besov.core.maps import Array, Indices

ROUNDING = 1e-13


def spanning_columns(rows: Array, comm: MPI.Comm = MPI.COMM_SELF) -> tuple[Indices, Array]:
    """Columns that span a matrix, and the weights that give all its columns from them. Collective.

    Args:
        rows: This rank's rows of the matrix, each in units of its own.
        comm: The ranks that hold the others.
    """
    count = rows.shape[1]
    rows = rows[rows.any(axis=1)]
    rows = rows / np.abs(rows).max(axis=1, keepdims=True, initial=0)
    matrix = np.vstack(comm.allgather(np.linalg.qr(rows, mode="r")))
    lengths = np.linalg.norm(matrix, axis=0)
    if not lengths.any():
        return np.arange(count), np.eye(count)
    triangle, order = qr(matrix / np.where(lengths, lengths, 1), mode="r", pivoting=True)
    rank = np.count_nonzero(np.abs(triangle.diagonal()) > ROUNDING)
    weights = np.empty((rank, count))
    weights[:, order] = solve_triangular(triangle[:rank, :rank], triangle[:rank])
    weights[np.abs(weights) < ROUNDING] = 0
    chosen = order[:rank]
    weights *= lengths / lengths[chosen, None]
    weights[:, chosen] = np.eye(rank)
    return np.sort(chosen), weights[np.argsort(chosen)]
