"""Where files go, and how they are written without risk to what is there."""

import atexit
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from cudavision.errors import CudavisionError


def cache_folder() -> Path:
    user_caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = Path(os.environ.get("CUDAVISION_CACHE") or user_caches / "cudavision")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def as_text(name: str) -> str:
    """For where a file's name must be UTF-8. Other bytes are written as \\xe9, so none is lost."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def in_utf8(name: str | Path) -> Path:
    """The same file, by a path that ONNX Runtime, safetensors and AOTInductor take."""
    path = Path(name)
    if as_text(path.name) != path.name:
        return link_to(path.absolute())
    return path if as_text(str(path)) == str(path) else in_utf8(path.parent) / path.name


def source_in_utf8(source: str) -> str:
    """The same for a model's folder, or for FILE.py:NAME."""
    path = re.sub(r":\w+$", "", source)
    return source if as_text(path) == path else f"{in_utf8(path)}{source[len(path) :]}"


@cache
def link_to(path: Path) -> Path:
    folder = tempfile.mkdtemp(prefix="cudavision-link-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    link = Path(folder, as_text(path.name)[-60:])  # which fits in a name, and keeps the ending
    link.symlink_to(path)
    return link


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


def identity_of(path: Path) -> object:
    """The same for all names of a file, also through links."""
    try:
        status = path.stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino


def check_apart(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """No output may be an input, or another output."""
    taken = {identity_of(path): path for path in inputs}
    for output in outputs:
        if (identity := identity_of(output)) in taken:
            raise CudavisionError(f"The output would replace {taken[identity]}. Give another name.")
        taken[identity] = output


@contextmanager
def overwriting(target: Path) -> Iterator[Callable[[], None]]:
    """For a file that is written under its own name, so that it outlasts a crash.

    The old file comes back if the block fails before it has called the function that it is given.
    """
    target = target.resolve()
    with scratch_beside(target) as folder:
        old = Path(folder, "old")

        def give_up_old() -> None:
            shutil.rmtree(folder, ignore_errors=True)

        if target.exists():
            target.rename(old)
        else:
            give_up_old()  # or a crash would leave the folder
        try:
            yield give_up_old
        except BaseException:
            if old.exists():
                old.replace(target)
            elif target.exists() and target.stat().st_size == 0:
                target.unlink()
            raise


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Gives a path to write, which becomes `target` only if the block succeeds."""
    target = target.resolve()
    with scratch_beside(target) as folder:
        unfinished = in_utf8(folder) / "unfinished"
        yield unfinished
        unfinished.replace(target)
