"""DIR, the folder of results. Every node must see it at the same path."""

import fcntl
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cudavision.errors import CudavisionError
from cudavision.fleet.sources import Source

LOCK_NAME = ".fleet.lock"
SCRATCH_PREFIX = ".unfinished-"


@dataclass(frozen=True)
class Results:
    folder: Path
    scratch: Path  # this run's own, inside it

    def path_of(self, source: Source) -> Path:
        return self.folder / source.file_name

    def is_finished(self, source: Source) -> bool:
        return not source.is_camera and self.path_of(source).is_file()

    def check_shared(self) -> None:
        if not os.access(self.scratch, os.W_OK):
            raise CudavisionError(
                f"A worker cannot write to {self.folder}. Give as --out a folder that every node "
                "has at that path, such as one on NFS."
            )

    @contextmanager
    def writing(self, source: Source) -> Iterator[Path]:
        """A camera's lines appear as they come, and a file's all at once if the block succeeds."""
        if source.is_camera:
            yield self.path_of(source)
            return
        unfinished = self.scratch / uuid.uuid4().hex
        try:
            yield unfinished
            # Or a power cut could leave the name without the lines, and a rerun would skip it.
            with unfinished.open("rb") as file:
                os.fsync(file.fileno())
            unfinished.replace(self.path_of(source))
        finally:
            unfinished.unlink(missing_ok=True)


@contextmanager
def open_results(folder: Path) -> Iterator[Results]:
    folder = folder.resolve()
    if folder.exists() and not folder.is_dir():
        raise CudavisionError(f"--out must be a folder, and {folder} is not.")
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / LOCK_NAME).open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise CudavisionError(
                f"Another fleet writes to {folder}. Give another --out."
            ) from None
        for left_by_a_crash in folder.glob(f"{SCRATCH_PREFIX}*"):
            shutil.rmtree(left_by_a_crash, ignore_errors=True)
        scratch = folder / f"{SCRATCH_PREFIX}{uuid.uuid4().hex}"
        scratch.mkdir()
        # Workers may be another user, who can write wherever the folder lets them.
        scratch.chmod(folder.stat().st_mode)
        try:
            yield Results(folder, scratch)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
