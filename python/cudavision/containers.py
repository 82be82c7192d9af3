"""The kinds of file that are written, and the muxers' settings that let them survive a crash."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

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


def drop_torn_fragment(path: Path) -> None:
    """Players refuse a fragmented MP4 file that ends in a part of a fragment's header."""
    with suppress(OSError), path.open("r+b") as file:
        size, start, whole = os.fstat(file.fileno()).st_size, 0, 0
        while len(header := os.pread(file.fileno(), 8, start)) == 8:
            length = int.from_bytes(header[:4])
            if length < 8 or (start := start + length) > size:
                break
            whole = whole if header[4:] == b"moof" else start
        file.truncate(whole)
