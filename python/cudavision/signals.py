"""Lets a command clean up when it is told to end."""

import signal
import time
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


@contextmanager
def asking_to_stop() -> Iterator[list[int]]:
    """Gives a list that gets the signals' numbers. Only a second Ctrl-C interrupts the block."""
    received: list[int] = []
    times: list[float] = []

    def note(number: int, _frame: object) -> None:
        # `timeout` sends its signal twice, at once.
        if number == signal.SIGINT and received and time.monotonic() > times[0] + 0.5:
            raise KeyboardInterrupt
        received.append(number)
        times.append(time.monotonic())

    # A script's background job ignores SIGINT, but `kill -INT` is the usual way to end a recording.
    others = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) != signal.SIG_IGN]
    earlier = {number: signal.signal(number, note) for number in [signal.SIGINT, *others]}
    try:
        yield received
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
