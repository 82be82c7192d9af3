"""Turns the text of a cell, or of --set, into the value of a property."""

import re
from dataclasses import dataclass
from functools import lru_cache

from cudavision.chain import explained, quoted
from cudavision.errors import CudavisionError
from cudavision.files import as_text
from cudavision.fleet.lookup import Lookup
from cudavision.fleet.plan import REPORT, Setting
from cudavision.plugins import gstreamer

FILE_PROPERTY = re.compile(r"model|labels|calibration|map|([\w-]+-)?(location|file)")


def is_read(kind: str, name: str) -> bool:
    """Whether the property names a file that the element reads."""
    is_written = "sink" in kind or (kind, name) == (REPORT, "location")
    return bool(FILE_PROPERTY.fullmatch(name)) and not is_written


@lru_cache(1024)
def refusal(kind: str, name: str, text: str) -> str | None:
    """Setting a property passes over a value that does not fit, whereas the parser tells."""
    try:
        gstreamer().parse(f"{kind} {name}={quoted(as_text(text))}".encode())
    except ValueError as error:
        return explained(str(error))
    return None


def respelled(text: str) -> str:
    """Spreadsheets write 0,5 and 3.0 for numbers, and begin words with a capital."""
    if re.fullmatch(r"-?(0,\d+|\d+,\d\d?)", text):  # but 1,000 could be either
        text = text.replace(",", ".")
    return re.sub(r"(?<=\d)\.00?$", "", text).lower()


@dataclass(frozen=True)
class Column:
    kind: str
    name: str
    places: tuple[int, ...]

    def settings(self, text: str, lookup: Lookup) -> list[Setting]:
        value = self.file(text, lookup) if is_read(self.kind, self.name) else self.value(text)
        return [Setting(place, self.name, value) for place in self.places]

    def file(self, text: str, lookup: Lookup) -> str:
        path = lookup.file(text) if text else ""
        # Another project's element may mean something else by such a name.
        if path is None and self.kind.startswith("cuda"):
            shown = "at that address" if "://" in text else as_text(text)
            raise CudavisionError(f"There is no file {shown}, for {self.kind}.{self.name}.")
        return path or text

    def value(self, text: str) -> str:
        if not refusal(self.kind, self.name, "any text"):
            return text
        text = re.sub(r"^0+(?=\d)", "", text)  # or 010 would be eight
        for spelling in (text, respelled(text)):
            if not refusal(self.kind, self.name, spelling):
                return spelling
        raise CudavisionError(refusal(self.kind, self.name, text))
