"""What the processes of one run with pytest-xdist share."""

import fcntl
import shutil
from contextlib import contextmanager


@contextmanager
def locked(path):
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # a forked child may still have the file open


def made_once(folder, fill):
    """The first process to ask calls fill(folder), and the others wait for that."""
    complete = folder.with_suffix(".complete")
    with locked(folder.with_suffix(".lock")):
        if not complete.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            complete.touch()
    return folder


@contextmanager
def turn_on_the_gpu(folder, alone):
    """One that needs it alone waits at the gate for the others to end, and lets no more in."""
    with (folder / "gpu.lock").open("a") as file:
        with locked(folder / "gpu-gate.lock"):
            fcntl.flock(file, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        try:
            yield
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)
