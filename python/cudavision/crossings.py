"""Runs a launch line until it has negotiated, and tells where its frames leave the GPU."""

import re
import shlex
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from cudavision.errors import CudavisionError
from cudavision.pipeline import PARSER, Pipeline, PipelineError

if TYPE_CHECKING:
    from cudavision._pipeline import Element

PATIENCE = 30  # seconds
# The first frames can still fail, or change the caps.
SETTLING_SECONDS = 2
DECODER = re.compile(r"nv\w+dec")
# These work on the GPU whatever memory they get.
GPU_WORKER = re.compile(r"nv\w+dec|cuda(?!classify|detect|report|upload|download)\w+")
ASSIGNMENT = re.compile(r"[\w:-]+=")
HARMLESS_SINKS = re.compile(
    r"(fake|app|autovideo|fakevideo|xv?image|glimage|wayland|kms|gtk\w*)sink"
)


def words_of(line: Sequence[str]) -> list[str]:
    """It comes as one argument or as many, and may begin as a command does."""
    try:
        given = shlex.split(line[0].replace("\\\n", " ")) if len(line) == 1 else line
    except ValueError as error:
        raise CudavisionError(f"The launch line cannot be read: {error}.") from error
    words = []
    # Launch syntax allows space around =, and needs none around ! or a bracket outside a value.
    for word in re.sub(r"\0?=\0?", "=", "\0".join(given)).split("\0"):
        while not ASSIGNMENT.match(word) and (mark := re.search(r"!|^(\w+\.)?\(|(?<=\w)\)$", word)):
            if mark[0] == ")" and "(" in word:  # as in video/x-raw(ANY)
                break
            words += [word[: mark.start()], mark[0]]
            word = word[mark.end() :]
        words.append(word)
    words = list(filter(None, words))
    while words and re.fullmatch(r"\./run|(.*/)?gst-launch-1\.0|-.*", words[0]):
        del words[0]
    return words


def without_outputs(words: Sequence[str]) -> list[str]:
    """A trial must write and publish nothing, so only sinks that are known not to stay."""
    result: list[str] = []
    element = ""
    for word in words:
        if ASSIGNMENT.match(word):
            name = word.partition("=")[0].replace("_", "-")
            writes = name == "dump-inputs" or name.endswith("sink")
            writes = writes or (element, name) == ("cudareport", "location")
            if name == "name" or not (writes or element == "replaced"):
                result.append(word)
            continue
        element = word
        is_sink = re.fullmatch(r"[\w-]*sink[\w-]*", word) and not HARMLESS_SINKS.fullmatch(word)
        if is_sink or (result[-1:] == ["!"] and re.match(r"\w+://|\.{0,2}/", word)):
            element = "replaced"
            result += ["filesink", "location=/dev/null"]
        else:
            result.append(word)
    return result


def is_on_gpu(pads: Sequence[tuple[object, str]]) -> bool:
    return any("memory:CUDAMemory" in caps for _, caps in pads)


def parts_of(element: "Element") -> list["Element"]:
    return [part for child in element.children() for part in (child, *parts_of(child))]


def crossings_in(elements: Sequence["Element"], has_gpu: bool) -> Iterator[str]:
    for element in elements:
        parts = parts_of(element)
        works_on_gpu = (
            is_on_gpu(element.inputs())
            or any(DECODER.fullmatch(part.kind()) for part in parts)
            or (has_gpu and GPU_WORKER.fullmatch(element.kind()))
        )
        links = [
            f"{element.name()} ! {peer.name()}"
            for peer, caps in element.outputs()
            if peer and caps.startswith("video/x-raw")
            if (peer.kind() == "filesink" if is_on_gpu([(peer, caps)]) else works_on_gpu)
        ]
        yield from links
        # Such as a cudaurisrc that turns its frames on the host, and uploads them again.
        if not links and any(map(downloads, parts)):
            yield f"inside {element.name()}"


def downloads(part: "Element") -> bool:
    gives_host_frames = any(caps.startswith("video/x-raw,") for _, caps in part.outputs())
    return gives_host_frames and is_on_gpu(part.inputs())


def run_until_negotiated(pipeline: Pipeline) -> None:
    deadline = time.monotonic() + PATIENCE

    def is_over() -> bool:
        nonlocal deadline
        if all(caps for element in pipeline.bin.children() for _, caps in element.inputs()):
            deadline = min(deadline, time.monotonic() + SETTLING_SECONDS)
        return time.monotonic() > deadline

    pipeline.run(until=is_over)


def report_crossings(line: Sequence[str], has_gpu: bool) -> None:
    # As gst-launch-1.0 does with its arguments, this escapes each space outside quotes.
    escaped = [
        re.sub(r'("(?:\\.|[^"\\])*")| ', lambda found: found[1] or "\\ ", word)
        for word in without_outputs(words_of(line))
    ]
    try:
        with Pipeline(" ".join(escaped)) as pipeline:
            run_until_negotiated(pipeline)
            elements = pipeline.bin.children()[::-1]  # a bin lists its newest first
            pads = [pad for element in elements for pad in element.outputs()]
            crossings = list(crossings_in(elements, has_gpu))
    except PipelineError as error:
        cause = error if error.origin == PARSER else error.text
        raise CudavisionError(f"The launch line does not run: {cause}") from error
    if not any(caps for _, caps in pads):
        raise CudavisionError(f"No frame came within {PATIENCE} s. Check the line's source.")
    for link in crossings:
        print(f"Frames leave the GPU at: {link}")
    if not crossings:
        print("No frame leaves the GPU." if is_on_gpu(pads) else "No link carries CUDA memory.")
