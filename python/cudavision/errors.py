class CudavisionError(Exception):
    """A failure that the user can mend. Its text names the cause and the remedy."""


def first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}"
