"""What a command reads: a camera, a file or the files of a folder, and what their frames are."""

import os
import re
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from urllib.parse import unquote, urlsplit

from cudavision import _readers
from cudavision.errors import CudavisionError
from cudavision.media import files_in
from cudavision.messages import warn
from cudavision.pipeline import READY, Pipeline, PipelineError

SOURCE = "the-source"
VIDEO_ENDINGS = ".mp4 .m4v .mov .mkv .webm .avi .ts .mts .m2ts .mpg .mpeg .flv .wmv .3gp .ogv .mxf"
VIDEO_ENDINGS += " .y4m .mjpg .mjpeg .h264 .h265 .gif"
PHOTO_ENDINGS = ".jpg .jpeg .png .webp .avif .tif .tiff .bmp .heic .heif"


class SourceError(CudavisionError):
    """It does not concern the other files of a folder."""


@dataclass(frozen=True)
class Source:
    uri: str | Path  # it may hold a password
    shown: str
    is_camera: bool = False

    @property
    def properties(self) -> dict[str, str | Path]:
        """For cudaurisrc."""
        is_web = isinstance(self.uri, str) and self.uri.lower().startswith("http")
        return {"uri": self.uri} | ({"live": str(self.is_camera).lower()} if is_web else {})


@dataclass(frozen=True)
class Footage:
    """A source's frames, as cudaurisrc gives them."""

    width: int
    height: int
    format: str
    colorimetry: str
    pixel_shape: str
    rate: Fraction  # 0 if it is not stated
    length: int | None  # in nanoseconds
    is_photo: bool

    @property
    def size_in_caps(self) -> str:
        return f"width={self.width},height={self.height},pixel-aspect-ratio={self.pixel_shape}"


def source_of(text: str) -> Source:
    """Its uri is a Path if it is a file or a folder on this machine."""
    if text.lower().startswith("file://"):
        text = unquote(urlsplit(text).path, errors="surrogateescape")
    if text and (os.path.isfile(text) or os.path.isdir(text)):  # noqa: PTH112, PTH113
        return Source(Path(text), text)
    try:
        shown = _readers.shown_address(os.fsencode(text))
        is_camera = _readers.is_camera(os.fsencode(text))
    except ValueError as error:
        raise CudavisionError(str(error).replace("The uri", "The source", 1)) from None
    if not is_camera and "://" not in text:
        raise CudavisionError(f"There is no file or folder {shown}.")
    return Source(text, shown, serves_a_camera(text) if is_camera is None else is_camera)


def serves_a_camera(uri: str) -> bool:
    """cudaurisrc asks the server as it gets ready."""
    kinds = []
    with Pipeline("cudaurisrc ! fakesink", {"cudaurisrc": {"uri": uri}}) as pipeline:
        pipeline.run(
            until=lambda: True,
            state=READY,
            on_message=lambda _, fields: kinds.append(fields.get("kind")),
        )
    return "camera" in kinds


def sources_in(folder: Path, without: Path | None) -> list[Source]:
    """`without` is a folder of outputs, which may lie inside it."""
    found = files_in(folder, {*VIDEO_ENDINGS.split(), *PHOTO_ENDINGS.split()})
    if without and not folder.resolve().is_relative_to(without.resolve()):
        found = [
            path for path in found if not path.parent.resolve().is_relative_to(without.resolve())
        ]
    if not found:
        raise CudavisionError(f"The folder {folder} has no videos or photos.")
    return [Source(path, str(path)) for path in found]


def look_at(source: Source) -> Footage:
    """It decodes the first frames, and waits for a camera that is down."""
    line = f"cudaurisrc name={SOURCE} ! fakesink name=end sync=false"
    with Pipeline(line, {SOURCE: source.properties}) as pipeline:
        reader, sink = pipeline.elements[SOURCE], pipeline.elements["end"]
        reader.announce_frames()  # which ends each wait

        def frames() -> int:
            return reader.stats()["frames"]

        try:
            pipeline.run(
                warn,
                until=lambda: frames() > 1 and bool(sink.inputs()[0][1]),
                on_message=lambda *_: None,
            )
        except PipelineError as error:
            raise SourceError(error.text) from error
        caps = dict(re.findall(r"([\w-]+)=\(\w+\)([^,]+)", sink.inputs()[0][1]))
        return Footage(
            width=int(caps["width"]),
            height=int(caps["height"]),
            format=caps["format"],
            colorimetry=caps.get("colorimetry", "bt709").replace("\\", "").strip('"'),
            pixel_shape=caps.get("pixel-aspect-ratio", "1/1"),
            rate=Fraction(caps.get("framerate", 0)),
            length=None if source.is_camera else reader.duration() or None,
            is_photo=frames() == 1,
        )
