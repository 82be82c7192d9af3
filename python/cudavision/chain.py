"""Checks the elements that a user gives for the middle of a pipeline, before any work."""

import os
import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import TYPE_CHECKING

from cudavision.errors import CudavisionError
from cudavision.plugins import gstreamer, plugin_path

if TYPE_CHECKING:
    from cudavision._pipeline import Element

INPUT, OUTPUT = "the-input", "the-output"
IN_DOUBLE_QUOTES = r'"(?:\\.|[^"\\])*"'
SHAPE = 'It takes frames and gives frames, as "cudadetect model=m.onnx ! cudaoverlay" does.'


class Chain:
    """Elements in launch syntax, with one input and one output. There may be none.

    In a line it stands between two links, as in f"cudaurisrc ! {chain} ! fakesink". It may begin
    or end with caps, so write `capsfilter` for caps beside it.
    """

    def __init__(self, text: str) -> None:
        plugin_path()  # which says so if ours are missing
        self.text = with_double_quotes(text.replace("\\\n", " ").strip(" !\t\r\n")) or "identity"
        if re.search(r'"|\\$', re.sub(rf"{IN_DOUBLE_QUOTES}|\\.", "", self.text)):
            raise CudavisionError("In the chain, a quote is not closed or a backslash comes last.")
        line = f"identity name={INPUT} ! {self.text} ! identity name={OUTPUT}"
        try:
            trial = gstreamer().parse(os.fsencode(line))
        except ValueError as error:
            raise CudavisionError(explained(str(error))) from error
        parts = trial.children()[::-1]  # a bin lists its newest first
        check_shape(parts)
        # They never run. They tell what the chain has, and how it is set.
        self.elements = [part for part in parts if part.name() not in (INPUT, OUTPUT)]

    def __str__(self) -> str:
        return self.text

    def has(self, *kinds: str) -> bool:
        return any(element.kind() in kinds for element in self.elements)


def quoted(value: str) -> str:
    """As a property's value in a line, in which none of its characters is syntax.

    GStreamer takes the quotes off a value that itself is in quotes. No absolute path is.
    """
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'


def with_double_quotes(text: str) -> str:
    """GStreamer would keep single quotes as a part of the value."""
    pattern = rf"{IN_DOUBLE_QUOTES}|\\.|=\s*'([^']*)'"
    return re.sub(pattern, lambda m: m[0] if m[1] is None else f"={quoted(m[1])}", text)


def suggestion(word: str, known: Iterable[str]) -> str:
    nearest = get_close_matches(word.lower(), list(known), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def properties_of(kind: str) -> dict[str, list[str]]:
    if not gstreamer().has_element(kind):
        return {}
    return gstreamer().parse(kind.encode()).children()[0].properties()


def explained(problem: str) -> str:
    """From the words of GStreamer's parser."""
    if found := re.fullmatch(r'no element "(.*)"', problem):
        kinds = gstreamer().element_kinds()
        nearest = f" Did you mean cuda{found[1]}?" if f"cuda{found[1]}" in kinds else ""
        return f"There is no element {found[1]}.{nearest or suggestion(found[1], kinds)}"
    if found := re.fullmatch(r'no property "(.*)" in element "(.*)"', problem):
        name, kind = found.groups()
        rest = suggestion(name, properties_of(kind)) or f" `gst-inspect-1.0 {kind}` lists them."
        return f"{kind} has no property {name}.{rest}"
    if found := re.fullmatch(r'could not set property "(.*)" in element "(.*)" to "(.*)"', problem):
        name, kind, value = found.groups()
        choices = properties_of(kind).get(name.replace("_", "-"))
        rest = f" It takes {', '.join(choices)}.{suggestion(value, choices)}" if choices else ""
        return f"The property {name} of {kind} cannot be {value}.{rest}"
    if found := re.search(r"value \"(.*)\" of .* out of range for property '(.*?)'", problem):
        value = re.sub(r"\.0+$", "", found[1])
        return f"{value} is out of range for the property {found[2]}."
    if found := re.match(rf"could not link {INPUT} to (\S+?)\d*(,|$)", problem):
        return f"The chain cannot begin with {found[1]}, which takes no frames. {SHAPE}"
    if found := re.match(rf"could not link (\S+?)\d* to {OUTPUT}", problem):
        return f"The chain cannot end with {found[1]}, which gives no frames. {SHAPE}"
    return f"The chain does not parse: {problem}. {SHAPE}"


def check_shape(parts: list["Element"]) -> None:
    reached = [part for part in parts if part.name() == INPUT]
    for part in reached:
        reached += [peer for peer, _ in part.outputs() if peer and peer not in reached]
    loose = [
        part.kind()
        for part in parts
        if part.name() not in (INPUT, OUTPUT)
        if not all(peer for peer, _ in part.inputs() + part.outputs())
    ]
    if loose or OUTPUT not in (part.name() for part in reached):
        where = f" after {loose[0]}" if loose else ""
        raise CudavisionError(f"The chain is broken{where}. Put a ! between each two elements.")
