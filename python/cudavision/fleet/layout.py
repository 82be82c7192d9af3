"""Makes the plan from the command's options, and tells which element a setting is for."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING

from cudavision.chain import IN_DOUBLE_QUOTES, Chain, suggestion, with_double_quotes
from cudavision.errors import CudavisionError
from cudavision.fleet.absent import STAGE, with_stand_ins
from cudavision.fleet.cells import Column, is_read
from cudavision.fleet.lookup import Lookup
from cudavision.fleet.plan import (
    MODELS,
    REPORT,
    SINK,
    SOURCE,
    Plan,
    Setting,
    Values,
    parts_of,
    values_of,
    without_addresses,
)
from cudavision.plugins import gstreamer

if TYPE_CHECKING:
    from cudavision._pipeline import Element

CLASSIFIER_OPTIONS = ("model", "labels", "top_k", "threshold", "interval", "precision")
REPORT_OPTIONS = ("types", "emit", "min_duration", "password_file")
HEADING = re.compile(r"([\w-]+)\s*\.\s*(.*)", re.DOTALL)
# Inventories have columns of these names, which mean something else there.
EVERYDAY_WORDS = {"name", "parent", "location", "model", "camera", "labels", "map", "color", "mode"}
SET_BY_THE_FLEET = {"name", "parent", "backend", "cuda-device-id", "uri", "live"}


@dataclass(frozen=True, kw_only=True, repr=False)  # it may hold a password
class Recipe:
    """All that follows the decoder, as the command's options give it."""

    chain: str | None = None
    set: Sequence[str] = ()
    send: str | None = None
    model: Path | None = None
    labels: Path | None = None
    filters: str = ""
    top_k: int = 1
    threshold: float = 0
    interval: int = 1
    precision: str = "auto"
    types: str | None = None
    emit: str = "all"
    min_duration: float = 0
    password_file: Path | None = None

    def given(self, *options: str) -> dict[str, str]:
        """Those of the options that are not at their defaults, by the names of their flags."""
        return {
            field.name.replace("_", "-"): str(value)
            for field in fields(self)
            if field.name in options and (value := getattr(self, field.name)) != field.default
        }


def chain_text(recipe: Recipe) -> str:
    if recipe.chain is None and not recipe.model:
        raise CudavisionError("Give --chain with the elements to run, or --model to classify.")
    if recipe.chain is not None and (given := recipe.given("filters", *CLASSIFIER_OPTIONS)):
        raise CudavisionError(
            f"--{next(iter(given))} does not go with --chain. Put it into the chain, as in "
            '"cudahisteq ! cudaclassify model=model.pt top-k=3".'
        )
    classifier = [recipe.filters.strip(" !\n"), "cudaclassify name=classify"]
    text = " ! ".join(filter(None, classifier)) if recipe.model else recipe.chain or ""
    return with_double_quotes(text.replace("\\\n", " ").strip(" !\t\r\n")) or "identity"


def checked(text: str) -> Chain:
    try:
        return Chain(text)
    except CudavisionError as error:
        raise CudavisionError(without_addresses(str(error))) from None


def with_lasting_names(text: str) -> str:
    """Lines name their detector or classifier, which would be another number for each source."""
    counts: Counter[str] = Counter()

    def named(stage: re.Match[str]) -> str:
        found = re.match(r"\s*(cudaclassify|cudadetect|cudareplay)(?!\S)", stage[0])
        if not found or re.search(r"\sname\s*=", re.sub(IN_DOUBLE_QUOTES, "", stage[0])):
            return stage[0]
        counts[found[1]] += 1
        return f"{found[0]} name={found[1]}{counts[found[1]] - 1}{stage[0][found.end() :]}"

    return re.sub(STAGE, named, text)


def lacks_destination(part: "Element") -> bool:
    return part.kind() == REPORT and part.get("location") in (b"", b"-")


class Layout:
    """Its elements never run. They have the settings that all sources share."""

    def __init__(self, recipe: Recipe, writes_files: bool, is_on_cluster: bool = False) -> None:
        self.recipe = recipe
        text = chain_text(recipe)
        chain = checked(with_stand_ins(text)[0] if is_on_cluster else text)
        if not writes_files and not recipe.send and not chain.has(REPORT):
            raise CudavisionError("Give --out with a folder, --send with an address, or both.")
        # The chain's own reports serve as the first destination, if they have none. Those of
        # --filters do not, as they come before the classifier.
        has_open_report = not recipe.model and any(map(lacks_destination, chain.elements))
        added = max(writes_files + bool(recipe.send) - has_open_report, 0)
        middle = [with_lasting_names(text), *[REPORT] * added]
        self.line = " ! ".join([f"cudaurisrc name={SOURCE}", *middle, SINK])
        line_here, self.absent = with_stand_ins(self.line)
        self.parts = parts_of(gstreamer().parse(os.fsencode(line_here)))
        self.settings: list[Setting] = []
        self.writers = self.direct_reports(writes_files)
        self.take_options()

    def direct_reports(self, writes_files: bool) -> list[int]:
        """Returns the places of those that write the files in --out."""
        places = [place for place, part in enumerate(self.parts) if lacks_destination(part)]
        if self.recipe.model:
            places = [place for place in places if place > self.places_of("classify")[0]]
        if not (address := self.recipe.send):
            if places and not writes_files:
                raise CudavisionError("The chain's cudareport needs --out, --send or a location.")
            return places
        if not re.match("(mqtt|http)s?://", address, re.IGNORECASE):
            raise CudavisionError("--send must start with mqtt://, mqtts://, http:// or https://.")
        writers, senders = (places[:-1], places[-1:]) if writes_files else ([], places)
        shared = values_of(self.parts[writers[0]]) if writers else {}
        for place in senders:
            self.take(*(Setting(place, *each) for each in (shared | {"location": address}).items()))
        return writers

    def take_options(self) -> None:
        here = Lookup([Path()])  # which workers change to
        for place, part in enumerate(self.parts):
            for name, value in values_of(part).items():
                if is_read(part.kind(), name):
                    self.take(*Column(part.kind(), name, (place,)).settings(value, here))
        texts = [
            (f"{element}.{name}", value)
            for element, options in [("classify", CLASSIFIER_OPTIONS), (REPORT, REPORT_OPTIONS)]
            for name, value in self.recipe.given(*options).items()
        ]
        for text in self.recipe.set:
            heading, is_whole, value = text.partition("=")
            if not is_whole or not HEADING.fullmatch(heading):
                raise CudavisionError("--set takes ELEMENT.PROPERTY=VALUE, as cudazones.dwell=5.")
            texts.append((heading, value))
        for heading, value in texts:
            self.take(*self.column(heading).settings(value, here))

    def take(self, *settings: Setting) -> None:
        for place, name, value in settings:
            self.parts[place].set(name, os.fsencode(value))
        self.settings += settings

    def plan(self) -> Plan:
        return Plan(self.line, tuple(self.settings), tuple(self.writers))

    def kind_of(self, part: "Element") -> str:
        absent = self.absent.get(part.name())
        return absent.kind if absent else part.kind()

    def values_of(self, part: "Element") -> Values:
        absent = self.absent.get(part.name())
        return absent.values if absent else values_of(part)

    def places_of(self, word: str) -> list[int]:
        """Of the elements of that kind, or else of that name."""
        word = word.lower()
        of_kind = [place for place, part in enumerate(self.parts) if self.kind_of(part) == word]
        return of_kind or [n for n, part in enumerate(self.parts) if part.name().lower() == word]

    def claims(self, heading: str) -> bool:
        """Whether it is surely meant as a setting, and not as the column of sources or names."""
        if not (found := HEADING.fullmatch(heading.lower())):
            return False
        if self.recipe.chain is not None:
            return found[1].startswith("cuda") or bool(self.places_of(found[1]))
        # A list for --model may have any further columns, such as cuda.version or classify.model.
        if found[1].startswith("cuda"):
            return gstreamer().has_element(found[1])
        return any(
            part.kind() == found[1] and found[2].replace("_", "-") in part.properties()
            for part in self.parts
        )

    def column_if_any(self, heading: str) -> Column | None:
        if self.claims(heading):
            return self.column(heading)
        if self.recipe.chain is None:
            return None
        if re.fullmatch(r"[a-z][\w-]+\.[a-z][\w-]+", heading, re.IGNORECASE):
            return self.column(heading)
        words = re.sub(r"[\W_]+", "-", heading.lower())
        for part in self.parts:
            name = words.removeprefix(f"{part.kind()}-")
            is_everyday = words in EVERYDAY_WORDS or (name == words and part.name() == SOURCE)
            if part.kind().startswith("cuda") and name in part.properties() and not is_everyday:
                remedy = f'Head it "{part.kind()}.{name}", or give it another name.'
                raise CudavisionError(f'The column "{heading}" would set nothing. {remedy}')
        return None

    def column(self, heading: str) -> Column:
        element, _, name = (word.strip() for word in heading.lower().partition("."))
        name = name.replace("_", "-")
        if not (places := self.places_of(element)):
            kinds = map(self.kind_of, self.parts)
            nearest = suggestion(f"cuda{element.removeprefix('cuda')}", kinds)
            raise CudavisionError(f'"{heading}" is for an element that the chain lacks.{nearest}')
        if self.parts[places[0]].name() in self.absent:
            raise CudavisionError(
                f'"{heading}" is for an element that this machine lacks. Set it in the chain.'
            )
        kind, known = self.parts[places[0]].kind(), self.parts[places[0]].properties()
        if name not in known:
            rest = suggestion(name, known) or f" `gst-inspect-1.0 {kind}` lists them."
            raise CudavisionError(f'"{heading}" is no property of {kind}.{rest}')
        if name in SET_BY_THE_FLEET or (kind in MODELS and name == "stream-id"):
            raise CudavisionError(f'"{heading}" cannot be given, as the fleet sets it.')
        if kind != REPORT and len(places) > 1:
            raise CudavisionError(
                f'"{heading}" could be for more than one {kind}. Give one a name in the chain, as '
                f'with name=first, and write "first.{name}".'
            )
        if (kind, name) == (REPORT, "location"):
            places = [place for place in places if place not in self.writers]
            if not places:
                raise CudavisionError(f'"{heading}" replaces the address of --send. Give one.')
        return Column(kind, name, tuple(places))
