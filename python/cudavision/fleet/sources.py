"""What each source is called, in results and in DIR.

Workers need only `Source`. footage.py is imported late, so that they do not load NumPy.
"""

import hashlib
import os
import re
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path, PurePath
from urllib.parse import quote, unquote

from cudavision import _readers
from cudavision.errors import CudavisionError
from cudavision.files import as_text
from cudavision.fleet.cells import Column
from cudavision.fleet.layout import Layout
from cudavision.fleet.listing import SCHEME, Entry, Listing
from cudavision.fleet.lookup import is_folder
from cudavision.fleet.plan import Setting
from cudavision.pipeline import PipelineError
from cudavision.plugins import gstreamer

# cudaurisrc does not reconnect these, and as files they would never be finished.
LIVE = re.compile(r"(rtmp\w+|rist|rtp|udp)://", re.IGNORECASE)
MOST_NAME_BYTES = 200
MOST_REQUESTS_AT_ONCE = 32


@dataclass(frozen=True)
class Source:
    uri: str = field(repr=False)  # it may hold a password
    stream_id: str
    file_name: str
    is_camera: bool
    address: str = ""  # the URI without its secrets
    settings: tuple[Setting, ...] = field(default=(), repr=False, compare=False)  # its own
    line: int = field(default=0, compare=False)  # in the list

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
    from cudavision.footage import serves_a_camera

    try:
        return serves_a_camera(uri)
    except PipelineError:  # the worker will tell why, and the other sources go on
        return False


def footage_in(folder: Path, out: Path | None) -> list[Path]:
    from cudavision.footage import sources_in

    return [Path(source.uri) for source in sources_in(folder, without=out)]


def source_of(entry: Entry, is_camera: bool) -> Source:
    uri = entry.address
    if not SCHEME.match(uri) and not is_camera:
        # abspath would be wrong after a link to a folder.
        folder, name = os.path.split(uri)
        uri = "file://" + quote(os.fsencode(f"{real_folder(folder).rstrip('/')}/{name}"))
    address = _readers.shown_address(os.fsencode(uri))
    if uri.startswith("file:///") and "\ufffd" in address:  # which could stand for any bytes
        address = unquote(uri.removeprefix("file://"), errors="backslashreplace")
    file_name = file_name_of(entry.name or own_name(address, is_camera))
    return Source(uri, entry.name or address, file_name, is_camera, address, line=entry.line)


def columns_of(listing: Listing, layout: Layout) -> list[Column | None]:
    line, headings = listing.further
    columns = []
    for heading in headings:
        try:
            columns.append(layout.column_if_any(heading))
        except CudavisionError as error:
            if layout.recipe.chain is not None:
                raise listing.error(line, str(error)) from None
            # A list for --model may have any further columns.
            print(f"Warning: {listing.error(line, str(error))} It is ignored.", file=sys.stderr)
            columns.append(None)
    for place, column in enumerate(columns):
        if column and column in columns[:place]:
            raise listing.error(line, f'The column "{headings[place]}" is there twice.')
    unused = [text for text, column in zip(headings, columns, strict=True) if text and not column]
    if unused and layout.recipe.chain is not None:
        print(f"{listing.path}: these columns set nothing: {', '.join(unused)}")
    return columns


def settings_of(entry: Entry, listing: Listing, columns: list[Column | None]) -> Iterator[Setting]:
    """An empty cell leaves the chain's value."""
    try:
        for column, cell in zip(columns, entry.cells, strict=False):
            if column and cell:
                yield from column.settings(cell, listing.lookup)
    except CudavisionError as error:
        raise listing.error(entry.line, str(error)) from None


def unfolded(listing: Listing, out: Path | None) -> Iterator[Entry]:
    """A table's row that names a folder stands for each of its files."""
    for entry in listing.entries():
        if not is_folder(folder := Path(entry.address)):
            yield entry
            continue
        try:
            paths = footage_in(folder, out)
        except CudavisionError as error:  # such as a camera's folder on a quiet day
            print(f"Warning: {listing.error(entry.line, str(error))}", file=sys.stderr)
            continue
        for path in paths:
            name = entry.name and as_text(f"{entry.name}/{path.relative_to(folder)}")
            yield replace(entry, address=str(path), name=name)


def read_sources(path: Path, layout: Layout | None = None, out: Path | None = None) -> list[Source]:
    """Of a list or a folder. A source that is listed twice under one name counts once."""
    if str(path) != "-" and is_folder(path):
        files = [Entry(0, str(file), "") for file in footage_in(path.absolute(), out)]
        # Links can lead to one folder twice.
        return [*dict.fromkeys(source_of(file, is_camera=False) for file in files)]
    listing = Listing(path, layout.claims) if layout else Listing(path)
    firsts: dict[str, Source] = {}
    entries = [(entry, is_camera_by_name(entry, listing)) for entry in unfolded(listing, out)]
    columns = columns_of(listing, layout) if layout else []
    unknown = {entry.address for entry, is_camera in entries if is_camera is None}
    if unknown:
        gstreamer()  # once, and not by each thread
    with ThreadPoolExecutor(MOST_REQUESTS_AT_ONCE) as pool:
        answers = dict(zip(unknown, pool.map(is_camera_by_server, unknown), strict=True))
    for entry, is_camera in entries:
        if len(file_name_of(entry.name).encode()) > MOST_NAME_BYTES or "://" in entry.name:
            problem = f"Its name is a URI, or over {MOST_NAME_BYTES} bytes long."
            raise listing.error(entry.line, problem)
        source = source_of(entry, is_camera or answers.get(entry.address, False))
        source = replace(source, settings=tuple(settings_of(entry, listing, columns)))
        # Some shared file systems ignore case.
        first = firsts.setdefault(source.file_name.casefold(), source)
        if (first.uri, first.settings) != (source.uri, source.settings):
            raise listing.error(
                entry.line,
                f"Its results would go into {first.file_name}, with those of line {first.line}. "
                "Give each source a name of its own, as in name,uri.",
            )
    if not firsts:
        raise CudavisionError(f"{path} lists no source.")
    return [*firsts.values()]
