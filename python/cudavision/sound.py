"""The branch of a pipeline that takes a file's sound to the muxer.

It reads the file a second time. Neither branch can then starve the other, however the tracks are
interleaved, and both have the same demuxer's times.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

from cudavision.chain import quoted
from cudavision.containers import Container
from cudavision.footage import Source, SourceError
from cudavision.messages import warn
from cudavision.pipeline import Pipeline, PipelineError, Properties
from cudavision.plugins import gstreamer

READER, TRACKS = "the-sound", "the-tracks"
# The start of the name of each track's last element.
TRACK = "the-track-"
PATIENCE = 30  # seconds
OPUS = "opusenc bitrate=160000"
# The encoder puts 1024 samples before the sound, and does not tell. The filter takes as many off,
# and with its default kernel does nothing else.
AAC = "audiofirfilter latency=1024 ! audioconvert ! avenc_aac bitrate=192000"


def reading(source: Source) -> tuple[str, Properties]:
    kind, name = (
        ("filesrc", "location") if isinstance(source.uri, Path) else ("urisourcebin", "uri")
    )
    return f"{kind} name={READER} ! parsebin name={TRACKS}", {READER: {name: source.uri}}


def tracks_of(source: Source) -> dict[str, str]:
    """The caps of each track, by the name of its pad."""
    line, properties = reading(source)
    with Pipeline(f"{line} ! fakesink sync=false", properties) as pipeline:
        tracks, sink = pipeline.elements[TRACKS], pipeline.elements["fakesink"]
        deadline = time.monotonic() + PATIENCE

        def are_known() -> bool:
            """All pads are there before the first gives anything, but their caps may come later."""
            return bool(sink.inputs()[0][1]) and all(caps for _, caps in tracks.outputs())

        with suppress(PipelineError):  # the unlinked pads may stop it
            pipeline.run(until=lambda: are_known() or time.monotonic() > deadline)
        if time.monotonic() > deadline and not tracks.outputs():
            raise SourceError(f"The tracks of {source.shown} cannot be listed. Give --no-sound.")
        pads = zip(tracks.output_names(), tracks.outputs(), strict=True)
        found = {name: caps for name, (_, caps) in pads}
    if not all(found.values()):
        warn(TRACKS, f"A track of {source.shown} does not tell its kind, and is left out.")
    return found


def sound_in(tracks: dict[str, str]) -> dict[str, str]:
    return {name: caps for name, caps in tracks.items() if caps.startswith("audio/")}


def measure(source: Source, tracks: dict[str, str]) -> int | None:
    """The length of a file that states none. It is read, but not decoded."""
    line, properties = reading(source)
    end = "queue max-size-buffers=0 max-size-bytes=0 max-size-time=0 ! fakesink sync=false"
    timed = [pad for pad, caps in tracks.items() if caps.startswith(("audio/", "video/"))]
    ends = [f"{TRACKS}.{pad} ! {end}" for pad in timed]
    with Pipeline(" ".join([line, *ends]), properties) as pipeline:
        with suppress(PipelineError):  # the recording will meet it too
            pipeline.run()
        return pipeline.bin.position()


def links(caps: str, elements: str) -> bool:
    try:
        gstreamer().parse(os.fsencode(f"appsrc ! capsfilter caps={quoted(caps)} ! {elements}"))
    except ValueError:
        return False
    return True


def conversion_of(caps: str, container: Container, drops_tags: bool) -> str:
    """The elements, each with its link, that make a track fit the container."""
    if caps.startswith("audio/x-opus") and links(caps, container.muxer):
        # Ogg gives its header and its tags as packets, which some muxers take for sound.
        return "identity drop-buffer-flags=header ! "
    # Vorbis and FLAC have their tags in their headers, which the muxer would copy.
    has_tags = "streamheader" in caps
    is_rare = container.is_mp4 and "layer=(int)2" in caps  # few players take MP2 there
    if not (drops_tags and has_tags) and not is_rare:
        for parser in ["", "aacparse ! "]:
            if links(caps, parser + container.muxer):
                return parser
    encoders = [OPUS] if container.is_webm else [AAC, OPUS]
    for encoder in encoders:
        elements = f"audioconvert ! audioresample ! {encoder}"
        if links("audio/x-raw", f"{elements} ! {container.muxer}"):
            return f"decodebin ! {elements} ! "
    raise SourceError(
        f"Its sound ({caps.partition(',')[0]}) must be encoded again, and GStreamer has no "
        "encoder for that. Try another ending for the output, or give --no-sound."
    )


def sound_branch(
    source: Source, tracks: dict[str, str], container: Container, muxer: str, drops_tags: bool
) -> tuple[str, Properties]:
    """`muxer` is that element's name."""
    branches = [
        f"{TRACKS}.{pad} ! queue ! {conversion_of(caps, container, drops_tags)}"
        f"identity name={TRACK}{index} ! {muxer}.{container.sound_pad}"
        for index, (pad, caps) in enumerate(sound_in(tracks).items())
    ]
    # flvdemux stops if nothing takes its first frame.
    branches += [f"{TRACKS}.{pad} ! valve drop=true" for pad in tracks if "video/" in tracks[pad]]
    line, properties = reading(source)
    return " ".join([line, *branches]), properties
