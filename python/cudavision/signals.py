"""Lets a command clean up when it is told to end."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager


class Signalled(KeyboardInterrupt):
    """Its argument is the number of the signal."""


@contextmanager
def ending_as_on_ctrl_c() -> Iterator[None]:
    """By default these signals end Python at once, which leaves unfinished files behind."""
    # One that is ignored, as under nohup, stays so.
    numbers = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]

    def interrupt(received: int, _frame: object) -> None:
        for number in numbers:  # `timeout` sends two, and the second would stop the clean-up
            signal.signal(number, lambda *_: None)
        raise Signalled(received)

    for number in numbers:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
