"""The kinds of file that are written, and the muxers' settings that let them survive a crash."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from cudavision.errors import CudavisionError
from cudavision.footage import Footage
from cudavision.pipeline import SECOND


@dataclass(frozen=True)
class Container:
    muxer: str
    sound_pad: str = "audio_%u"
    is_webm: bool = False

    @property
    def is_mp4(self) -> bool:
        return self.muxer in ("mp4mux", "qtmux")

    def is_fragmented_for(self, footage: Footage) -> bool:
        return self.is_mp4 and footage.length is None

    def crash_proof_muxer(self, footage: Footage) -> str:
        """An MP4 file plays only with its index, which is usually written last."""
        if not self.is_mp4:
            return self.muxer
        if footage.length is None:
            return f"{self.muxer} fragment-duration=1000"
        # Fragments would lose the offset between picture and sound, so the index gets room at the
        # start, where it is renewed. A frame takes up to 20 bytes of it.
        room = footage.length * 5 // 4 + 5 * SECOND
        rate = min(max(round(30 * (footage.rate or 60)), 1000), 10_000)
        period = min(max(footage.length // 1000, SECOND), 4 * SECOND)
        return (
            f"{self.muxer} reserved-max-duration={room} reserved-bytes-per-sec={rate} "
            f"reserved-moov-update-period={period}"
        )


CONTAINERS = {
    ".mp4": Container("mp4mux"),
    ".m4v": Container("mp4mux"),
    ".mov": Container("qtmux"),
    ".mkv": Container("matroskamux"),
    ".webm": Container("webmmux", is_webm=True),
    ".ts": Container("mpegtsmux", sound_pad=""),
}
JPEG = "jpegenc quality=95"
PHOTO_ENCODERS = {".jpg": JPEG, ".jpeg": JPEG, ".png": "pngenc"}


def check_ending(output: Path) -> None:
    if output.suffix.lower() not in CONTAINERS | PHOTO_ENCODERS:
        raise CudavisionError(
            f"{output} has no ending that can be written. A video's is one of "
            f"{', '.join(CONTAINERS)}, and a photo's is one of {', '.join(PHOTO_ENCODERS)}."
        )


def boxes_in(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """The name of each outer box of an MP4 file, and where it says that it ends."""
    end = 0
    while len(header := os.pread(file.fileno(), 16, end)) >= 8:
        length = int.from_bytes(header[:4])
        length = int.from_bytes(header[8:]) if length == 1 else length
        if length < 8 or not header[4:8].isalpha():
            return
        end += length
        yield header[4:8], end
        if end > os.fstat(file.fileno()).st_size:
            return


def drop_torn_fragment(path: Path) -> None:
    """Players refuse a fragmented MP4 file that ends in a part of a fragment's header."""
    with suppress(OSError), path.open("r+b") as file:
        size = path.stat().st_size
        ends = [end for name, end in boxes_in(file) if name != b"moof" and end <= size]
        file.truncate(max(ends, default=0))


def is_cut_off(path: Path) -> bool:
    """Whether an MP4 or Matroska file has fewer bytes than it says. Demuxers do not tell."""
    size = path.stat().st_size
    with path.open("rb") as file:
        # The segment's length has 8 bytes, as it is filled in last. Until then all its bits are 1.
        if segment := re.match(rb"(?s)\x1aE\xdf\xa3.*?\x18S\x80g\x01(?!\xff)(.{7})", file.read(99)):
            return segment.end() + int.from_bytes(segment[1]) > size
        return any(name == b"mdat" and end > size for name, end in boxes_in(file))
