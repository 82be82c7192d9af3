"""The pipeline that each source gets, in a form that Ray can send.

The line is the same for all sources. Paths, addresses and a list's cells are set as properties,
where they are not launch syntax.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from cudavision.chain import explained
from cudavision.errors import CudavisionError
from cudavision.pipeline import Pipeline, PipelineError
from cudavision.plugins import gstreamer

if TYPE_CHECKING:
    from cudavision._pipeline import Element

SOURCE = "the-source"
# With async=false, a pipeline that has a decodebin sometimes never posts its end.
SINK = "fakesink sync=false enable-last-sample=false"
MODELS = ("cudaclassify", "cudadetect")
REPORT = "cudareport"
# The properties of MODELS whose files Ray sends to the workers.
SHIPPED = ("model", "labels")

type Values = dict[str, str]  # of an element's properties


class Setting(NamedTuple):
    place: int  # of the element, in `parts_of`
    name: str
    value: str


@dataclass(frozen=True, repr=False)  # it may hold a password
class Plan:
    line: str
    settings: tuple[Setting, ...]
    writers: tuple[int, ...]  # the places of the reports that write a source's file in --out

    def build(self, own: Iterable[Setting], copies: Mapping[str, str]) -> Pipeline:
        """`own` are a source's settings, and `copies` has this node's path of each shipped file."""
        try:
            pipeline = Pipeline(self.line)
        except PipelineError as error:  # in an element that the command's machine lacks
            raise CudavisionError(without_addresses(explained(error.text))) from None
        parts = parts_of(pipeline.bin)
        for place, name, value in (*self.settings, *own):
            apply(pipeline, parts[place], {name: copies.get(value, value)})
        return pipeline


def without_addresses(problem: str) -> str:
    """The parser quotes what it does not understand, which may be a part of an address."""
    return re.sub(r"\S*(://|@)\S*", "***", problem)


def parts_of(container: "Element") -> list["Element"]:
    """One line always gives them in the same order, whereas their names are counted up."""
    return [
        part
        for child in container.children()[::-1]
        for part in (parts_of(child) if child.kind() == "bin" else [child])
    ]


def apply(pipeline: Pipeline, part: "Element", values: Values) -> None:
    pipeline.elements[part.name()] = part  # which it lacks if the part is in a bin
    pipeline.set(part.name(), values)


def use_backend(pipeline: Pipeline, backend: str) -> None:
    for part in parts_of(pipeline.bin):
        with suppress(KeyError):
            part.set("backend", backend)


def all_values(part: "Element") -> Values:
    values = {}
    for name in part.properties().keys() - {"name", "parent"}:
        with suppress(KeyError):  # it can only be written
            values[name] = os.fsdecode(part.get(name))
    return values


@cache
def defaults_of(kind: str) -> Values:
    return all_values(gstreamer().parse(kind.encode()).children()[0])


def values_of(part: "Element") -> Values:
    """Those that are not the defaults."""
    return dict(sorted(all_values(part).items() - defaults_of(part.kind()).items()))


def side_by_side(source: str, elements: Sequence[tuple[str, Values]], backend: str) -> Pipeline:
    """Each element alone, after a source of its own."""
    named = {f"part{place}": element for place, element in enumerate(elements)}
    line = " ".join(f"{source} ! {kind} name={name} ! {SINK}" for name, (kind, _) in named.items())
    pipeline = Pipeline(line, {name: values for name, (_, values) in named.items()})
    use_backend(pipeline, backend)
    return pipeline
