"""The branch of a pipeline that takes a file's sound to the muxer.

It reads the file a second time. Neither branch can then starve the other, however the tracks are
interleaved, and both have the same demuxer's times.
"""

import os
from contextlib import suppress
from pathlib import Path

from cudavision.chain import quoted
from cudavision.containers import Container
from cudavision.footage import Source, SourceError
from cudavision.pipeline import Pipeline, PipelineError, Properties
from cudavision.plugins import gstreamer

READER, TRACKS = "the-sound", "the-tracks"
# The start of the name of each track's last element.
TRACK = "the-track-"
AAC, OPUS = "avenc_aac bitrate=192000", "opusenc bitrate=160000"


def reading(source: Source) -> tuple[str, Properties]:
    kind, name = (
        ("filesrc", "location") if isinstance(source.uri, Path) else ("urisourcebin", "uri")
    )
    return f"{kind} name={READER} ! parsebin name={TRACKS}", {READER: {name: source.uri}}


def tracks_of(source: Source) -> dict[str, str]:
    """The caps of each sound track, by the name of its pad."""
    with Pipeline(*reading(source)) as pipeline:
        tracks = pipeline.elements[TRACKS]
        # With nothing linked, it stops with an error as soon as it has found them.
        with suppress(PipelineError):
            pipeline.run()
        pads = zip(tracks.output_names(), tracks.outputs(), strict=True)
        return {name: caps for name, (_, caps) in pads if caps.startswith("audio/")}


def links(caps: str, elements: str) -> bool:
    try:
        gstreamer().parse(os.fsencode(f"appsrc ! capsfilter caps={quoted(caps)} ! {elements}"))
    except ValueError:
        return False
    return True


def conversion_of(caps: str, container: Container, drops_tags: bool) -> str:
    """The elements, each with its link, that make a track fit the container."""
    # Vorbis and FLAC have their tags in their headers, which the muxer would copy.
    has_tags = "streamheader" in caps and not caps.startswith("audio/x-opus")
    if not (drops_tags and has_tags):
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
        f"{encoders[0].split()[0]}. Try another ending for the output, or give --no-sound."
    )


def sound_branch(
    source: Source, container: Container, muxer: str, drops_tags: bool
) -> tuple[str, Properties]:
    """It is empty if there is no sound. `muxer` is that element's name."""
    branches = [
        f"{TRACKS}.{pad} ! queue ! {conversion_of(caps, container, drops_tags)}"
        f"identity name={TRACK}{index} ! {muxer}.{container.sound_pad}"
        for index, (pad, caps) in enumerate(tracks_of(source).items())
    ]
    if not branches:
        return "", {}
    line, properties = reading(source)
    return " ".join([line, *branches]), properties
