"""Made-up detections, and what cudatrack makes of them."""

from typing import NamedTuple

from support.pipelines import SECOND, Pipeline
from support.saved import cudareplay, lines_in, object_line


class Seen(NamedTuple):
    x: float
    y: float
    width: float = 40
    height: float = 100
    label: str = "person"
    confidence: float = 0.9


def replayed(path, frames, rate=30, size=(1920, 1080)):
    """The start of a launch line, whose frames have those lists of Seen."""
    lines = (
        object_line(seen, position=index * SECOND // rate, confidence=seen.confidence)
        for index, frame in enumerate(frames)
        for seen in frame
    )
    return (
        "videotestsrc num-buffers=1 pattern=black ! video/x-raw,format=GRAY8,width={},height={} "
        "! imagefreeze num-buffers={} ! video/x-raw,framerate={}/1 ! {}"
    ).format(*size, len(frames), rate, cudareplay(path, *lines))


def reported(folder, frames, options="", **video):
    """Each frame's lines from cudareport."""
    report = folder / "tracks.jsonl"
    report.unlink(missing_ok=True)
    source = replayed(folder / "seen.jsonl", frames, **video)
    with Pipeline(f"{source} ! cudatrack {options} ! cudareport location={report} ! fakesink") as p:
        p.finish()
        assert not p.take("warning")
    lines = [[] for _ in frames]
    for line in lines_in(report):
        lines[line["frame"]].append(line)
    return lines
