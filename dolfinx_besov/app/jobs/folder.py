"""A run's output folder. One job holds it at a time, and its files change only as a whole."""

import fcntl
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import xarray as xr

from dolfinx_besov.app.jobs.checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from dolfinx_besov.core.errors import InputError
from dolfinx_besov.results.storage import POSTERIOR_FILE, read_tree

CHECKPOINT_FILE = "checkpoint.npz"
_DERIVED_FILES = (
    "summary.json",
    "residuals.csv",
    "forecasts.csv",
    "fields.xdmf",
    "fields.h5",
    "report.html",
)
_STAGING = ".partial-"


class Folder:
    """Only one rank uses this. The lock ends with `release`, or with the process."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock: int | None = None

    def claim(self) -> None:
        with self._writing():
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock = os.open(self.path / ".lock", os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another job is using {self.path}.") from None
        except OSError:
            # Some cluster file systems have no locks. Renames still keep each file whole.
            return
        for leftover in self.path.glob(f"{_STAGING}*"):
            shutil.rmtree(leftover, ignore_errors=True)

    def release(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def earlier_work(
        self, fingerprints: Collection[str], overwrite: bool
    ) -> Checkpoint | xr.DataTree | None:
        """The checkpoint to resume from, or the finished result of these very inputs."""
        foreign = InputError(
            f"{self.path} holds a run of other inputs. Choose another folder, or use --overwrite."
        )
        if (self.path / CHECKPOINT_FILE).exists():
            with suppress(*[InputError] * overwrite):
                checkpoint = read_checkpoint(self.path / CHECKPOINT_FILE)
                if checkpoint.fingerprint not in fingerprints:
                    raise foreign
                return checkpoint
        if overwrite:
            return None
        if (self.path / POSTERIOR_FILE).exists():
            tree = read_tree(self.path)
            if tree.attrs["fingerprint"] not in fingerprints:
                raise foreign
            return tree
        if taken := [name for name in _DERIVED_FILES if (self.path / name).exists()]:
            raise InputError(
                f"{self.path / taken[0]} exists. Choose another folder, or use --overwrite."
            )
        return None

    def save(self, checkpoint: Checkpoint) -> None:
        with self.staging() as staging:
            write_checkpoint(checkpoint, staging / CHECKPOINT_FILE)

    def drop_checkpoint(self) -> None:
        (self.path / CHECKPOINT_FILE).unlink(missing_ok=True)

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """A folder whose files move into this one once all of them are safely on the disk."""
        with self._writing(), TemporaryDirectory(prefix=_STAGING, dir=self.path) as name:
            yield Path(name)
            files = sorted(Path(name).iterdir(), key=lambda file: file.name != POSTERIOR_FILE)
            for file in files:
                with file.open("rb") as written:
                    os.fsync(written.fileno())
            for file in files:
                file.replace(self.path / file.name)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno else error
            raise InputError(f"Cannot write to {self.path}: {reason}.") from error
