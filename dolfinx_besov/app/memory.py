"""An estimate of a job's peak memory, so that one that cannot fit is refused at once."""

import os
import resource
from contextlib import suppress
from dataclasses import dataclass
from math import prod
from pathlib import Path

from dolfinx_besov.app.settings.schema import Settings
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.geometry.mesh import Mesh
from dolfinx_besov.inference.approximation import DRAWS
from dolfinx_besov.inference.target import max_rank
from dolfinx_besov.models.solvers import MOST_DIRECT_UNKNOWNS
from dolfinx_besov.models.transient.superposition import MOST_JACOBIAN_ENTRIES

_LIBRARIES = 350e6


@dataclass(frozen=True)
class Sizes:
    dimension: int
    vertices: int
    cells: int
    readings: int = 0
    coefficients: int = 0

    @staticmethod
    def of_box(divisions: list[int], simplices: bool) -> Sizes:
        per_cube = prod(range(1, len(divisions) + 1)) if simplices else 1
        return Sizes(len(divisions), prod(n + 1 for n in divisions), per_cube * prod(divisions))

    @staticmethod
    def of_mesh(mesh: Mesh, readings: int = 0, coefficients: int = 0) -> Sizes:
        return Sizes(mesh.dimension, len(mesh.points), len(mesh.cells), readings, coefficients)


def bytes_per_rank(settings: Settings, sizes: Sizes) -> float:
    pde, dimension = settings.pde, sizes.dimension
    unknowns = sizes.vertices * pde.degree**dimension * pde.components
    if pde.is_regression:
        solver = 0.0
    elif unknowns > MOST_DIRECT_UNKNOWNS[dimension]:
        solver = 5000.0 * unknowns
    else:
        # Two live factorisations; nested dissection fills in n^(4/3) entries in 3-D.
        solver = (500, 2500, 3000 + 130 * unknowns ** (1 / 3))[dimension - 1] * unknowns
    if pde.is_transient:
        # Three shifts' factorisations, their vectors, and the Jacobian of those at a few sensors.
        solver = 3 * solver + 2000 * unknowns + min(8000 * sizes.cells, 8 * MOST_JACOBIAN_ENTRIES)
    shared = (solver + 600 * sizes.cells) / settings.parallel.ranks_per_solve
    residuals = min(sizes.readings, 2**dimension * sizes.cells)
    rank = min(max_rank(sizes.coefficients + 1, residuals), residuals, sizes.coefficients)
    sketches = 5 * 8 * rank * (sizes.coefficients + residuals)
    replicated = 200 * sizes.cells + 900 * sizes.readings + 16 * DRAWS * sizes.coefficients
    return _LIBRARIES + shared + sketches + replicated


def require_memory(settings: Settings, sizes: Sizes, ranks_on_node: int) -> None:
    needed, available = ranks_on_node * bytes_per_rank(settings, sizes), _available(ranks_on_node)
    if needed > available:
        basis = f" and {sizes.coefficients:,} coefficients" * bool(sizes.coefficients)
        raise InputError(
            f"With {sizes.cells:,} cells{basis}, {ranks_on_node} rank(s) need about "
            f"{needed / 1e9:,.1f} GB of memory, and {available / 1e9:,.1f} GB are available. Use a "
            "coarser mesh, a lower prior.max_level, or a higher parallel.ranks_per_solve."
        )


def _available(ranks_on_node: int) -> float:
    """The machine's memory, or less if a container, a batch job or `ulimit -v` says so."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    limits.append(2**20 * _slurm("MEM_PER_NODE"))
    limits.append(2**20 * _slurm("MEM_PER_CPU") * _slurm("CPUS_ON_NODE"))
    limits.append(ranks_on_node * resource.getrlimit(resource.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)


def _slurm(name: str) -> int:
    text = os.environ.get(f"SLURM_{name}", "")
    return int(text) if text.isdecimal() else 0
