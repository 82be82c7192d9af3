"""What each source is called, in results and in DIR."""

import hashlib
import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path, PurePath
from urllib.parse import quote, unquote

from cudavision import _readers
from cudavision.errors import CudavisionError
from cudavision.fleet.listing import SCHEME, Entry, Listing
from cudavision.pipeline import ELEMENT, Pipeline
from cudavision.plugins import gstreamer

# cudaurisrc does not reconnect these, and as files they would never be finished.
LIVE = re.compile(r"(rtmp\w+|rist|rtp|udp)://", re.IGNORECASE)
MOST_NAME_BYTES = 200
MOST_REQUESTS_AT_ONCE = 32
READY = 2  # of GstState


@dataclass(frozen=True)
class Source:
    uri: str = field(repr=False)  # it may hold a password
    stream_id: str
    file_name: str
    is_camera: bool
    address: str = ""  # the URI without its secrets

    @property
    def path(self) -> str | None:
        """None for a camera or a download."""
        is_local = self.uri.startswith("file:///")
        return (
            unquote(self.uri.removeprefix("file://"), errors="surrogateescape")
            if is_local
            else None
        )


real_folder = lru_cache(1024)(os.path.realpath)


def file_name_of(name: str) -> str:
    """No two names give the same, and none leaves the folder or is hidden in it."""
    return re.sub(r'^\.|[\x00-\x1f%/\\:*?"<>|]', lambda c: f"%{ord(c[0]):02X}", name) + ".jsonl"


def own_name(address: str, is_camera: bool) -> str:
    """It depends on no other source, so a rerun with a longer list finds the same results."""
    bare = SCHEME.sub("", address).partition("?")[0]
    start = re.sub(r"[^\w.]+", "-", bare if is_camera else PurePath(bare).stem).strip("-.")
    return f"{start[:40] or 'source'}-{hashlib.sha256(address.encode()).hexdigest()[:12]}"


def is_camera_by_name(entry: Entry, listing: Listing) -> bool | None:
    """None if only its server can tell."""
    try:
        is_camera = _readers.is_camera(os.fsencode(entry.address))
    except ValueError as error:
        raise listing.error(entry.line, str(error).replace("The uri", "It", 1)) from None
    if not is_camera and LIVE.match(entry.address):
        problem = "It is a live stream of a kind that is not reconnected. Restream it as RTSP."
        raise listing.error(entry.line, problem)
    return is_camera


def is_camera_by_server(uri: str) -> bool:
    """cudaurisrc asks as it gets ready. If it cannot, the worker will tell why."""
    with Pipeline("cudaurisrc ! fakesink") as pipeline:
        pipeline.elements["cudaurisrc"].set("uri", os.fsencode(uri))
        pipeline.bin.set_state(READY)
        message = pipeline.bin.pop_message(ELEMENT, 0)
        return message is not None and message[2]["kind"] == "camera"


def source_of(entry: Entry, listing: Listing, is_camera: bool) -> Source:
    uri = entry.address
    if not SCHEME.match(uri) and not is_camera:
        # abspath would be wrong after a link to a folder.
        folder, name = os.path.split(uri)
        uri = "file://" + quote(os.fsencode(f"{real_folder(folder).rstrip('/')}/{name}"))
    address = _readers.shown_address(os.fsencode(uri))
    if uri.startswith("file:///") and "\ufffd" in address:  # which could stand for any bytes
        address = unquote(uri.removeprefix("file://"), errors="backslashreplace")
    if len(file_name_of(entry.name).encode()) > MOST_NAME_BYTES or "://" in entry.name:
        raise listing.error(entry.line, f"Its name is a URI, or over {MOST_NAME_BYTES} bytes long.")
    file_name = file_name_of(entry.name or own_name(address, is_camera))
    return Source(uri, entry.name or address, file_name, is_camera, address)


def read_sources(path: Path) -> list[Source]:
    """A source that is listed twice under one name counts once."""
    listing = Listing(path)
    firsts: dict[str, tuple[int, Source]] = {}
    entries = [(entry, is_camera_by_name(entry, listing)) for entry in listing.entries()]
    unknown = {entry.address for entry, is_camera in entries if is_camera is None}
    if unknown:
        gstreamer()  # once, and not by each thread
    with ThreadPoolExecutor(MOST_REQUESTS_AT_ONCE) as pool:
        answers = dict(zip(unknown, pool.map(is_camera_by_server, unknown), strict=True))
    for entry, is_camera in entries:
        source = source_of(entry, listing, is_camera or answers.get(entry.address, False))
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
