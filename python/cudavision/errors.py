from collections.abc import Iterator
from contextlib import contextmanager

OLD_CPP_LIBRARY = (
    "PyTorch has loaded a C++ library that is older than the compiler's. Put the compiler's in "
    "LD_PRELOAD; with conda, that is $CONDA_PREFIX/lib/libstdc++.so.6."
)


class CudavisionError(Exception):
    """A failure that the user can mend. Its text names the cause and the remedy."""


def first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"


@contextmanager
def failing_as(problem: str, remedy: str = "") -> Iterator[None]:
    """For loaders, compilers and users' code, which raise errors of many kinds."""
    try:
        yield
    except CudavisionError:  # which already names its cause and its remedy
        raise
    except Exception as error:
        raise CudavisionError(f"{problem} ({first_line(error)}). {remedy}".strip()) from error
