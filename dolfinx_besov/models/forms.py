"""Form compilation that survives being killed and can share its cache with any number of jobs.

DOLFINx compiles in place, so a killed job leaves files that make later ones wait and fail. Here a
form is compiled in a private folder, which then takes its public name in one atomic step. There is
no lock to wait for, and an unfinished folder is never read.
"""

import hashlib
import shutil
import sysconfig
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import basix
import ffcx
import ufl
from dolfinx import fem, jit
from mpi4py import MPI

ABANDONED_AFTER_SECONDS = 24 * 3600
UNFINISHED = "unfinished-"


def compile_form(form: ufl.Form) -> fem.Form:
    """A form ready for assembly. Collective on its mesh, though each rank compiles alone."""
    options = jit.get_options()
    cache = options.pop("cache_dir") / "dolfinx_besov"
    finished = cache / _fingerprint(form, options)

    def load(folder: Path | str) -> fem.Form:
        return fem.form(form, jit_options={"cache_dir": folder}, jit_comm=MPI.COMM_SELF)

    with suppress(OSError):
        if any(finished.glob("*.cached")) and any(finished.glob("*.so")):
            return load(finished)
    with _private_folder(cache) as folder:
        compiled = load(folder)
        # If this fails, another process was first or the cache is read-only.
        with suppress(OSError):
            Path(folder).chmod(cache.stat().st_mode)
            Path(folder).rename(finished)
    return compiled


def _fingerprint(form: ufl.Form, options: dict[str, object]) -> str:
    """A name that changes with anything for which FFCx would compile again."""
    versions = ffcx.__version__, basix.__version__, ufl.__version__
    build = sysconfig.get_config_vars("CFLAGS", "SOABI")
    identity = form.signature(), versions, build, options, ffcx.get_options()
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:32]


def _private_folder(cache: Path) -> tempfile.TemporaryDirectory[str]:
    for folder in cache.glob(f"{UNFINISHED}*"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > ABANDONED_AFTER_SECONDS:
                shutil.rmtree(folder)
    with suppress(OSError):
        cache.mkdir(parents=True, exist_ok=True)
        return tempfile.TemporaryDirectory(prefix=UNFINISHED, dir=cache, ignore_cleanup_errors=True)
    return tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
