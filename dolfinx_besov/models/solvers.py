"""PETSc's linear solvers, chosen by size and symmetry unless the user's options say otherwise."""

from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
from petsc4py import PETSc
from scipy import sparse

from dolfinx_besov.core.agreement import everywhere, largest
from dolfinx_besov.core.errors import BesovError, InputError, SolverError
from dolfinx_besov.core.maps import Array, Indices
from dolfinx_besov.models.space import Space

# By dimension. A factorisation serves hundreds of solves, so it pays for as long as it fits.
MOST_DIRECT_UNKNOWNS = {1: np.inf, 2: 3_000_000, 3: 400_000}
DIRECT = ("cholesky", "lu")
# PETSc's code for a failed allocation, and MUMPS's for that and for too small a workspace.
NO_MEMORY = 55
MUMPS_NO_MEMORY, MUMPS_NO_ROOM = {-5, -7, -13, -19}, {-8, -9, -11, -14, -15, -17, -20}
# PETSc's codes for an unsupported, wrong, out-of-range, unknown or missing choice.
BAD_CHOICE = (56, 62, 63, 86, 92)

# A solver that ignores the transposition errs by far more, and a poor one by less.
MOST_BACKWARD_ERROR = 1e-4

_prefixes = (f"besov{number}_" for number in count())


@dataclass(frozen=True)
class SolverSettings:
    """How linear systems are solved.

    Attributes:
        petsc_options: They override the defaults, as in {"ksp_type": "cg", "pc_type": "gamg"}.
        has_storage: Whether a mass matrix may dominate, as in a short time step.
    """

    petsc_options: dict[str, Any] = field(default_factory=dict)
    has_storage: bool = False

    @property
    def chosen(self) -> dict[str, Any]:
        """The user's options, by their names without a leading dash."""
        return {name.lstrip("-"): value for name, value in self.petsc_options.items()}

    def resolve(self, space: Space, definite: bool) -> dict[str, Any]:
        """All the options for a matrix that is, or is not, symmetric and positive definite."""
        dimension = space.domain.arrays.dimension
        method = "cholesky" if definite else "lu"
        is_large = space.global_size > MOST_DIRECT_UNKNOWNS[dimension]
        if is_large and "pc_factor_mat_solver_type" not in self.chosen:
            method = "hypre"
        method = self.chosen.get("pc_type", method)
        if method == "cholesky" and not definite:
            raise InputError("The PETSc option pc_type = cholesky needs a symmetric equation.")
        if method in DIRECT:
            alone = method == "cholesky" and space.comm.size == 1
            defaults: dict[str, Any] = {
                "ksp_type": "preonly",
                "pc_factor_mat_solver_type": "cholmod" if alone else "mumps",
                # Unlike LDLᵀ without pivoting, LLᵀ fails where it would be unstable.
                "mat_cholmod_final_ll": True,
                "mat_cholmod_final_asis": False,
                "mat_cholmod_print": 0,
                "mat_mumps_icntl_14": 50,
                # MUMPS would otherwise tune its symbolic phase to the first matrix's values.
                "mat_mumps_icntl_6": 0,
                "mat_mumps_icntl_12": 1,
            }
        elif self.chosen.get("ksp_type") == "preonly":
            raise InputError(
                f"ksp_type = preonly does not solve the system with pc_type = {method}."
            )
        else:
            defaults = {
                "ksp_type": "cg" if definite else "gmres",
                "ksp_rtol": 1e-12 if definite else 1e-11,
                "ksp_atol": 0,
                "ksp_max_it": 1000,
                # Sparser coarse grids take more iterations, but a third of the time in 3-D.
                "pc_hypre_boomeramg_coarsen_type": "HMIS",
                "pc_hypre_boomeramg_interp_type": "ext+i",
                "pc_hypre_boomeramg_P_max": 4,
                "pc_hypre_boomeramg_agg_nl": int(dimension == 3),
                # One sweep down and its mirror image up, in the order of memory.
                "pc_hypre_boomeramg_relax_type_down": "SOR/Jacobi",
                "pc_hypre_boomeramg_relax_type_up": "backward-SOR/Jacobi",
                "pc_hypre_boomeramg_no_CF": True,
            }
            if self.has_storage:
                # A mass matrix gets no coarse grid, and then the sweep down is the only one.
                defaults["pc_hypre_boomeramg_relax_type_down"] = "symmetric-SOR/Jacobi"
                defaults["pc_hypre_boomeramg_relax_type_up"] = "symmetric-SOR/Jacobi"
            if self.chosen.get("ksp_type", "cg") in ("cg", "gmres"):
                # A preconditioned residual can be small while the true one is not.
                defaults["ksp_norm_type"] = "unpreconditioned"
        return {"pc_type": method, **defaults, **self.chosen}


def require_real_scalars() -> None:
    if np.dtype(PETSc.ScalarType) != np.float64:
        raise InputError(
            f"This PETSc computes in {np.dtype(PETSc.ScalarType)}, and a real one in double "
            'precision is needed. With conda, install "petsc=*=real*".'
        )


class PetscSolver:
    """A matrix of fixed sparsity with its solver, which keeps the symbolic phase. Collective.

    Args:
        space: The space of the unknowns.
        rows: The global row of each entry. Repeated entries are summed, negative rows dropped.
        columns: Their global columns.
        settings: The user's options.
        definite: Whether to take the matrix for symmetric and positive definite.
    """

    def __init__(
        self,
        space: Space,
        rows: Indices,
        columns: Indices,
        settings: SolverSettings,
        definite: bool,
    ) -> None:
        self._comm = space.comm
        self._definite = definite
        self._options = settings.resolve(space, definite)
        self._chosen = list(settings.chosen)
        self._sizes = space.size, space.global_size
        self._matrix = PETSc.Mat().create(space.comm)
        self._matrix.setSizes((self._sizes, self._sizes), space.block_size)
        self._matrix.setType("aij")
        self._matrix.setPreallocationCOO(rows.astype(PETSc.IntType), columns.astype(PETSc.IntType))
        self._matrix.setOption(PETSc.Mat.Option.SYMMETRIC, definite)
        self._matrix.setOption(PETSc.Mat.Option.SYMMETRY_ETERNAL, True)
        self._solution, self._load = self._matrix.createVecs()
        self._ksp = PETSc.KSP().create(space.comm)
        self._ksp.setOptionsPrefix(next(_prefixes))
        self._is_configured = False
        self._checked: set[bool] = set()

    def factorize(self, entries: Array) -> None:
        """Take new entries. After a `SolverError` the solver must be destroyed."""
        self._matrix.setValuesCOO(entries)
        # Without this, PETSc would put off the factorisation, and its failure, until a solve.
        self._ksp.setOperators(self._matrix)
        try:
            if self._is_configured:
                self._ksp.setUp()
            else:
                self._configure()
            code = 0
        except PETSc.Error as error:
            code = error.ierr
        if everywhere(self._comm, not (code or self._ksp.getPC().getFailedReason())):
            return
        codes = set(self._comm.allgather(self._mumps_code()))
        if codes & MUMPS_NO_MEMORY or not everywhere(self._comm, code != NO_MEMORY):
            raise BesovError(
                "The direct solver ran out of memory. Raise parallel.ranks_per_solve, or set "
                'solver.petsc_options to { pc_type = "hypre" }.'
            )
        if codes & MUMPS_NO_ROOM:
            raise SolverError(
                "MUMPS put off more pivots than it has room for. Unless the matrix is singular, "
                "set solver.petsc_options to { mat_mumps_icntl_14 = 500 }."
            )
        raise SolverError("The matrix could not be factorised: it is singular or badly scaled.")

    def solve(self, block: Array, transpose: bool) -> Array:
        """The solutions for a block of owned right-hand sides."""
        transpose = transpose and not self._definite
        try:
            if block.shape[1] > 1 and self._options["ksp_type"] == "preonly":
                solutions = self._solve_together(block, transpose)
            else:
                solutions = np.column_stack([self._solve_one(load, transpose) for load in block.T])
        except PETSc.Error as error:
            raise SolverError(f"The linear solver failed: {_explain(error)}") from None
        if transpose and self._chosen and (block.shape[1] > 1) not in self._checked:
            self._check_transpose(block[:, 0], solutions[:, 0], block.shape[1] > 1)
        return solutions

    def sizes(self) -> tuple[float, float] | None:
        """The entries of the matrix and of its factor, unless the user chose or it has none."""
        if self._chosen or self._options["pc_type"] not in DIRECT:
            return None
        factor = self._ksp.getPC().getFactorMatrix().getInfo(PETSc.Mat.InfoType.LOCAL)["nz_used"]
        return self._matrix.getInfo()["nz_used"], self._comm.allreduce(factor, max)

    def destroy(self) -> None:
        for member in self._ksp, self._matrix, self._solution, self._load:
            member.destroy()

    def _configure(self) -> None:
        """The first set-up, in which PETSc reads the options."""
        database, prefix = PETSc.Options(), self._ksp.getOptionsPrefix()
        try:
            for name, value in self._options.items():
                database[prefix + name] = value
            self._ksp.setFromOptions()
            self._ksp.setUp()
            self._ksp.setUpOnBlocks()
            unused = [name for name in self._chosen if not database.used(prefix + name)]
        except PETSc.Error as error:
            if self._chosen and error.ierr in BAD_CHOICE:
                raise InputError(f"PETSc refuses its options: {_explain(error)}") from None
            if error.ierr in BAD_CHOICE:
                raise InputError(
                    f"This PETSc lacks a solver that is needed: {_explain(error)} Install one that "
                    "has it, as conda-forge's does, or choose another in solver.petsc_options."
                ) from None
            raise
        finally:
            for name in self._options:
                del database[prefix + name]
        if unused:
            raise InputError(
                f"PETSc does not use the option {unused[0]!r} with ksp_type = "
                f"{self._options['ksp_type']} and pc_type = {self._options['pc_type']}."
            )
        self._is_configured = True

    def _mumps_code(self) -> int:
        pc = self._ksp.getPC()
        if self._options.get("pc_factor_mat_solver_type") != "mumps" or not pc.getFailedReason():
            return 0
        return pc.getFactorMatrix().getMumpsInfog(1)

    def _check_transpose(self, load: Array, solution: Array, is_block: bool) -> None:
        """Some of PETSc's solvers answer a transposed system wrongly, and report no error."""
        self._solution.array_w[:] = solution
        self._matrix.multTranspose(self._solution, self._load)
        error = largest(self._comm, self._load.array_r - load)
        if error > MOST_BACKWARD_ERROR * largest(self._comm, load):
            chosen = ", ".join(f"{name} = {self._options[name]}" for name in self._chosen)
            raise InputError(
                f"With {chosen}, PETSc solves the transposed system wrongly, so gradients would "
                'be wrong. Choose another solver, such as pc_factor_mat_solver_type = "mumps".'
            )
        self._checked.add(is_block)

    def _solve_one(self, load: Array, transpose: bool) -> Array:
        self._load.array_w[:] = load
        (self._ksp.solveTranspose if transpose else self._ksp.solve)(self._load, self._solution)
        self._require_convergence()
        return self._solution.array_r.copy()

    def _solve_together(self, block: Array, transpose: bool) -> Array:
        arrays = np.asfortranarray(block), np.empty(block.shape, order="F")
        sizes = self._sizes, (PETSc.DECIDE, block.shape[1])
        loads, solutions = (
            PETSc.Mat().createDense(sizes, array=array.ravel("F"), comm=self._comm)
            for array in arrays
        )
        try:
            (self._ksp.matSolveTranspose if transpose else self._ksp.matSolve)(loads, solutions)
        finally:
            loads.destroy()
            solutions.destroy()
        self._require_convergence()
        return arrays[1]

    def _require_convergence(self) -> None:
        reason, codes = self._ksp.getConvergedReason(), PETSc.KSP.ConvergedReason
        # CG calls it convergence when the preconditioner of a singular matrix gives zero.
        if reason == codes.CONVERGED_ATOL and self._ksp.getResidualNorm() > self._ksp.atol:
            reason = codes.DIVERGED_BREAKDOWN
        if reason < 0:
            names = {code: name for name, code in vars(codes).items()}
            raise SolverError(
                f"The linear solver did not converge: {names.get(reason, reason)} after "
                f"{self._ksp.getIterationNumber()} iterations."
            )


def _explain(error: PETSc.Error) -> str:
    """The last line of PETSc's traceback, which holds the cause."""
    return str(error).strip().splitlines()[-1].split("] ", 1)[-1]


def nested_dissection(graph: sparse.csr_array) -> Indices:
    """An order of elimination that causes little fill."""
    arrays = graph.indptr.astype(PETSc.IntType), graph.indices.astype(PETSc.IntType), graph.data
    matrix = PETSc.Mat().createAIJ(graph.shape, csr=arrays, comm=PETSc.COMM_SELF)
    order, _ = matrix.getOrdering("metisnd" if PETSc.Sys.hasExternalPackage("metis") else "nd")
    return order.getIndices().copy()
