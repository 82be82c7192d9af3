"""What each source is called, in results and in DIR."""

import hashlib
import os
import re
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote, unquote

from cudavision.errors import CudavisionError
from cudavision.fleet.gstreamer import load_gstreamer
from cudavision.fleet.listing import SCHEME, Entry, Listing

CAMERA = re.compile(r"rtsp\w*://|v4l2://|/dev/(video|v4l/)", re.IGNORECASE)
MOST_NAME_BYTES = 200


@dataclass(frozen=True)
class Source:
    uri: str = field(repr=False)  # it may hold a password
    stream_id: str
    file_name: str
    is_camera: bool

    @property
    def path(self) -> str | None:
        """None for a camera or a download."""
        is_local = self.uri.startswith("file:///")
        return (
            unquote(self.uri.removeprefix("file://"), errors="surrogateescape")
            if is_local
            else None
        )


def file_name_of(name: str) -> str:
    """No two names give the same, and none leaves the folder or is hidden in it."""
    return re.sub(r'^\.|[\x00-\x1f%/\\:*?"<>|]', lambda c: f"%{ord(c[0]):02X}", name) + ".jsonl"


def own_name(stream_id: str, is_camera: bool) -> str:
    """It depends on no other source, so a rerun with a longer list finds the same results."""
    address = SCHEME.sub("", stream_id).partition("?")[0]
    start = re.sub(r"[^\w.]+", "-", address if is_camera else PurePath(address).stem).strip("-.")
    return f"{start[:40] or 'source'}-{hashlib.sha256(stream_id.encode()).hexdigest()[:12]}"


def source_of(entry: Entry, listing: Listing, element: Any) -> Source:
    is_camera = bool(CAMERA.match(entry.address))
    uri = entry.address
    if not SCHEME.match(uri) and not is_camera:
        if re.search(":.*@", uri) and not os.path.exists(uri):  # noqa: PTH110, which never raises
            problem = "It is no file, and seems to hold a password. Start a camera's with rtsp://."
            raise listing.error(entry.line, problem)
        # abspath would be wrong after a link to a folder.
        folder, name = os.path.split(uri)
        uri = "file://" + quote(os.fsencode(f"{os.path.realpath(folder).rstrip('/')}/{name}"))
    # Only the element knows all the places where a URI keeps its secrets.
    element.props.uri = uri
    stream_id = entry.name or element.props.stream_id
    if len(file_name_of(entry.name).encode()) > MOST_NAME_BYTES or "://" in entry.name:
        raise listing.error(entry.line, f"Its name is a URI, or over {MOST_NAME_BYTES} bytes long.")
    return Source(
        uri, stream_id, file_name_of(entry.name or own_name(stream_id, is_camera)), is_camera
    )


def read_sources(path: Path) -> list[Source]:
    """A source that is listed twice under one name counts once."""
    listing = Listing(path)
    element = load_gstreamer().ElementFactory.make("cudaurisrc", None)
    firsts: dict[str, tuple[int, Source]] = {}
    for entry in listing.entries():
        source = source_of(entry, listing, element)
        # Some shared file systems ignore case.
        line, first = firsts.setdefault(source.file_name.casefold(), (entry.line, source))
        if first.uri != source.uri:
            raise listing.error(
                entry.line,
                f"Its results would go into {first.file_name}, with those of line {line}. "
                "Give each source a name of its own, as in name,uri.",
            )
    if not firsts:
        raise CudavisionError(f"{path} lists no source.")
    return [source for _, source in firsts.values()]
