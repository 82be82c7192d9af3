"""Writes a pipeline as a command for a shell."""

import re
import shlex
from pathlib import Path

from cudavision.chain import IN_DOUBLE_QUOTES, quoted
from cudavision.files import as_text
from cudavision.pipeline import Properties


def command_for(line: str, properties: Properties, program: str = "gst-launch-1.0") -> str:
    """The properties are quoted, so that none of their characters is launch syntax."""
    words: list[str] = []
    redirections: list[str] = []
    kind = ""
    for word in re.findall(rf"(?:{IN_DOUBLE_QUOTES}|\\.|\S)+", line):
        kind = kind if "=" in word else word
        # gst-launch-1.0 itself escapes each space that is outside quotes.
        words.append(re.sub(rf"({IN_DOUBLE_QUOTES}|\\\S)|\\ ", lambda m: m[1] or " ", word))
        for name, value in properties.get(word.removeprefix("name="), {}).items():
            text = str(value.absolute()) if isinstance(value, Path) else value
            if as_text(text) != text:  # gst-launch-1.0 takes only UTF-8, so the shell opens it
                descriptor = 3 + len(redirections)
                mode = ">>" if kind in ("filesink", "cudareport") else "<"
                redirections.append(f"{descriptor}{mode}{shlex.quote(text)}")
                text = f"/dev/fd/{descriptor}"
            words.append(f"{name}={quoted(text)}")
    arguments = [word if word == "!" else shlex.quote(word) for word in words]
    return " ".join([program, *arguments, *redirections])
