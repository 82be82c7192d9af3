"""Sends files through cudaurisrc and an element, and reads them a second time in Python."""

import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from cudavision.errors import CudavisionError
from cudavision.media import open_photo, pictures_in, read_photo
from cudavision.pipeline import PAUSED, Pipeline, PipelineError, Result
from cudavision.staging import numbered, warn

# In caps, by name or as the third of four numbers.
HDR_COLORIMETRY = re.compile(r'colorimetry=\(string\)"?(bt2100|\d+\\?:\d+\\?:1[45]\\?:)')
PIXEL_ASPECT = re.compile(r"pixel-aspect-ratio=\(fraction\)(\d+/\d+)")
# A photo's pipeline spends most of its time waiting to start and to stop.
PHOTOS_AT_ONCE = 8

# The model's input, and the element's result.
Served = tuple[NDArray[Any], Result]


class Frame(NamedTuple):
    picture: Image.Image  # as Python reads it, with square pixels
    stored_size: tuple[int, int]  # in the pixels that boxes are given in
    inputs: NDArray[Any]  # what the element gave its model
    result: Result


@dataclass(frozen=True)
class Serving:
    source: Path  # a video, a picture, or a folder of pictures
    most: int
    format: str | None
    scratch: Path

    def through(self, element: str, settings: Mapping[str, str | Path]) -> Iterator[Frame]:
        with Server(element, settings, self.format, self.scratch) as server:
            if self.source.is_dir():
                yield from self.photos(server, pictures_in(self.source))
            elif open_photo(self.source):
                photo = read_photo(self.source)
                yield Frame(photo, photo.size, *server.serve_photo(self.source))
            else:
                yield from self.video(server)

    def photos(self, server: "Server", paths: Sequence[Path]) -> Iterator[Frame]:
        if len(paths) > self.most:
            warn(f"Only {self.most} of the {len(paths)} pictures are used. --frames sets how many.")
            paths = [paths[index * len(paths) // self.most] for index in range(self.most)]
        count = 0
        for path, served in server.serve_photos(paths):
            try:
                photo = read_photo(path)
                frame = Frame(photo, photo.size, *served.result())
            except CudavisionError as error:
                if isinstance(error, PipelineError) and error.origin == "model":
                    raise
                warn(str(error))
                continue
            count += 1
            yield frame
        if not count:
            raise CudavisionError(f"{self.source} holds no picture that can be read.")

    def video(self, server: "Server") -> Iterator[Frame]:
        """Python has no decoder of its own, so its frames are videoconvert's RGB."""
        encode = "videoconvert ! video/x-raw,format=RGB ! pngenc compression-level=1"
        line = f"{server.decoding(self.most)} ! {encode} ! multifilesink"
        paths = {"cudaurisrc": {"uri": self.source}, "multifilesink": numbered(self.scratch)}
        with Pipeline(line, paths) as pipeline:
            pipeline.run(server.warn_once)
            [(_, caps)] = pipeline.elements["identity"].inputs()
        if HDR_COLORIMETRY.search(caps):
            warn("The video is HDR. Only the pipeline tone-maps it, so the inputs will differ.")
        aspect = Fraction(found[1]) if (found := PIXEL_ASPECT.search(caps)) else 1
        # A decoder still gives out the frames that it holds when it is told to end.
        pictures = sorted(self.scratch.glob("*.png"))[: self.most]
        if not pictures:
            raise CudavisionError(f"{self.source} holds no picture that can be read.")
        for path, served in zip(pictures, server.serve(self.source, len(pictures)), strict=True):
            stored = read_photo(path)
            # As in the elements, neither side shrinks.
            shown = round(stored.width * max(aspect, 1)), round(stored.height / min(aspect, 1))
            yield Frame(stored.resize(shown), stored.size, *served)


class Server:
    """Has a pipeline for each file, and one without frames that keeps the model loaded."""

    def __init__(
        self, element: str, settings: Mapping[str, str | Path], format: str | None, scratch: Path
    ) -> None:
        self.settings, self.scratch = settings, scratch
        self.threads = ThreadPoolExecutor(PHOTOS_AT_ONCE)
        self.ending = f"{element} name=model ! fakesink"
        self.conversion = f"videoconvert ! video/x-raw,format={format} ! " if format else ""
        self.warnings: set[str] = set()
        self.keeper = Pipeline(f"appsrc ! {self.ending}", {"model": settings})

    def __enter__(self) -> "Server":
        try:
            self.keeper.run(self.warn_once, until=lambda: True, state=PAUSED)
        except BaseException:  # Ctrl-C too
            self.keeper.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.threads.shutdown(cancel_futures=True)
        self.keeper.close()

    def warn_once(self, _element: str, text: str) -> None:
        if text not in self.warnings:
            self.warnings.add(text)
            warn(text)

    def decoding(self, frames: int) -> str:
        return f"cudaurisrc backend={self.settings['backend']} ! identity eos-after={frames + 1}"

    def serve_photo(self, path: Path) -> Served:
        """Of an animation, that is its first frame."""
        [served] = self.serve(path, 1)
        return served

    def serve_photos(self, paths: Sequence[Path]) -> Iterator[tuple[Path, Future[Served]]]:
        """In their order. Only a few are ahead of the caller, as their inputs can be large."""
        ahead: deque[tuple[Path, Future[Served]]] = deque()
        for path in paths:
            ahead.append((path, self.threads.submit(self.serve_photo, path)))
            if len(ahead) > PHOTOS_AT_ONCE:
                yield ahead.popleft()
        yield from ahead

    def serve(self, path: Path, frames: int) -> Iterator[Served]:
        """For each of the file's first frames."""
        line = f"{self.decoding(frames)} ! {self.conversion}{self.ending}"
        results: list[Result] = []
        with NamedTemporaryFile(dir=self.scratch) as inputs:
            model = {**self.settings, "dump-inputs": Path(inputs.name)}
            with Pipeline(line, {"cudaurisrc": {"uri": path}, "model": model}) as pipeline:
                self.keeper.bin.share_cuda_context(pipeline.bin)
                pipeline.run(self.warn_once, results.append)
            if len(results) < frames:
                raise CudavisionError(
                    f"{path} gave a result for {len(results)} of {frames} frames."
                )
            for result in results[:frames]:
                yield np.load(inputs.file), result
