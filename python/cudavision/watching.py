"""`watch`: a loop over the frames of videos and cameras, with what a chain has found in them."""

import os
import warnings
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from threading import current_thread
from typing import Self

from cudavision.chain import Chain
from cudavision.frames import Frame, Source
from cudavision.own_boxes import Detector
from cudavision.playing import PipelineWarning, Playing, Setting


class Watch(Iterator[Frame]):
    """It starts with the first frame that is asked for, and stops when it is closed or dropped."""

    def __init__(self, playing: Playing) -> None:
        self._playing = playing
        # Its threads hold `playing`, but nothing of ours holds this object.
        weakref.finalize(self, playing.stop)

    def __next__(self) -> Frame:
        try:
            while not self._playing.is_over:
                try:
                    frame = self._playing.next_frame()
                finally:
                    for text in self._playing.take_warnings():
                        warnings.warn(text, PipelineWarning, stacklevel=2)
                if frame:
                    return frame
            if self._playing.is_exiting and current_thread().daemon:
                raise SystemExit  # or it would go on as if the video had ended, and start the next
            raise StopIteration
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Stops the pipelines. The frames that have been given stay good."""
        self._playing.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def watch(
    source: Source | Iterable[Source],
    chain: str = "",
    *,
    detect: Detector | None = None,
    **properties: Setting,
) -> Watch:
    """Iterates over the frames of a video, a photo or a camera, or of a folder or list of them.

    `chain` is the elements that each source goes through, as "cudadetect model=m.onnx ! cudatrack".
    `detect` gets each frame before them, on a thread of its own, and returns the objects in it.
    `properties` are those of cudaurisrc. `backend` and `cuda_device_id` also apply to the chain.
    """
    if not isinstance(chain, str):
        raise TypeError("The chain is one text. Several sources go in one list, before it.")
    if detect is not None and not callable(detect):
        raise TypeError('detect is a function. Put a model in the chain: "cudadetect model=FILE".')
    return Watch(Playing(listed(source), Chain(chain), detect, properties))


def listed(given: object) -> list[Source]:
    if isinstance(given, str | os.PathLike):
        if not os.path.isdir(given):  # noqa: PTH112, which takes any address, and "" for no folder
            return [given]
        from cudavision.footage import sources_in  # which loads NumPy and Pillow

        return [source.uri for source in sources_in(Path(given), without=None)]
    if isinstance(given, Iterable) and not isinstance(given, bytes):
        return [source for each in given for source in listed(each)]
    raise TypeError(f"A source is a path or an address, such as /dev/video0, not {given!r:.80}.")
