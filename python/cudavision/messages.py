"""What a command says beside its results. It goes to the standard error, above any progress bar."""

import sys

from tqdm import tqdm

said: set[str] = set()


def say(text: str) -> None:
    tqdm.write(text, file=sys.stderr)


def say_once(text: str) -> None:
    """Each file of a folder, and each pass, would repeat it."""
    if text not in said:
        said.add(text)
        say(text)


def warn(_element: str, text: str) -> None:
    say_once(f"Warning: {text}")


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}" + "s" * (count != 1)
