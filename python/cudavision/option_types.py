"""Reads the values of options. argparse reports a ValueError by the function's name."""

import argparse
import math
import re
from collections.abc import Callable


def input_size(text: str) -> tuple[int, int]:
    width, _, height = text.lower().partition("x")
    return int(width), int(height or width)


def three_numbers(text: str) -> list[float]:
    numbers = [float(part) for part in text.strip("[]()").split(",")]
    if len(numbers) not in (1, 3):
        raise ValueError(text)
    return numbers * (3 // len(numbers))


def positive(text: str) -> int:
    if not 0 < int(text) < 2**31 - 1:
        raise ValueError(text)
    return int(text)


def rate(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def seed(text: str) -> int:
    return int(text) % 2**32


def format_name(text: str) -> str:
    if not re.fullmatch(r"\w+", text):
        raise ValueError(text)
    return text.upper().replace("X", "x")  # as in BGRx


def within(least: float, most: float) -> Callable[[str], float]:
    """Whole numbers, if the limits are."""

    def number(text: str) -> float:
        value = type(least)(text)
        if not least <= value <= most:
            raise argparse.ArgumentTypeError(f"{text} is not between {least} and {most}")
        return value

    return number
