"""Where files go, and how they are written without risk to what is there."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cudavision.errors import CudavisionError


def cache_folder() -> Path:
    user_caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = Path(os.environ.get("CUDAVISION_CACHE") or user_caches / "cudavision")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def scratch_beside(target: Path) -> tempfile.TemporaryDirectory[str]:
    if target.exists() and not target.is_file():
        raise CudavisionError(f"{target} is a folder or a device. Name a file to write.")
    try:
        return tempfile.TemporaryDirectory(prefix=".cudavision-", dir=target.parent)
    except OSError as error:
        raise CudavisionError(f"Cannot write to {target.parent}: {error.strerror}.") from error


def check_writable(target: Path) -> None:
    """For before work that takes long."""
    scratch_beside(target.resolve()).cleanup()


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Gives a path to write, which becomes `target` only if the block succeeds."""
    target = target.resolve()
    with scratch_beside(target) as folder:
        unfinished = Path(folder) / "unfinished"
        yield unfinished
        unfinished.replace(target)
