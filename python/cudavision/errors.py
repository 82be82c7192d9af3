class CudavisionError(Exception):
    """A failure that the user can mend. Its text names the cause and the remedy."""
