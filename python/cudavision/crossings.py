"""Runs a launch line until it has negotiated, and tells where its frames leave the GPU."""

import re
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from cudavision.errors import CudavisionError
from cudavision.launch import COMPLAINT, in_english

PATIENCE = 30  # seconds
LINK = re.compile(r"linked (\S+?):(\S+) and (\S+?):(\S+), successful")
# The elements of the line itself have one step in their path, and the parts of a bin have more.
CAPS = re.compile(r"^/\w+:[^/]+/\w+:([^/]+)\.\w+:([^/:.]+): caps = (.*)", re.MULTILINE)
INNER_CAPS = re.compile(
    r"^/\w+:[^/]+/\w+:([^/]+)/(\S+)\.GstPad:(sink|src): caps = (.*)", re.MULTILINE
)
CAPS_EVENT = re.compile(r'<([^:>]+):([^>]+)> have event type caps event: .*?caps=\(\w+\)"?(.*)')
INNER_DECODER = re.compile(r"^/\w+:[^/]+/\w+:([^/]+)/.*:nv\w+dec\d+\.", re.MULTILINE)
# These work on the GPU whatever memory they get.
GPU_WORKER = re.compile(
    r"^/\w+:[^/]+/(?:GstNv\w+Dec|nv\w+dec|GstCuda(?!Classify|Report|Upload|Download)\w+):([^/]+?)\.",
    re.MULTILINE,
)
ASSIGNMENT = re.compile(r"[\w:-]+=")
HARMLESS_SINKS = re.compile(
    r"(fake|app|autovideo|fakevideo|xv?image|glimage|wayland|kms|gtk\w*)sink"
)

Pad = tuple[str, str]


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


class Trial:
    def __init__(self, log: str) -> None:
        self.caps = {(element, pad): caps for element, pad, caps in CAPS.findall(log)}
        self.inner_caps = {(a, b, pad): caps for a, b, pad, caps in INNER_CAPS.findall(log)}
        self.decoders = set(INNER_DECODER.findall(log))
        self.gpu_workers = set(GPU_WORKER.findall(log))
        self.links: dict[Pad, Pad] = {(a, b): (c, d) for a, b, c, d in LINK.findall(log)}
        self.errors = [found[3] for found in COMPLAINT.finditer(log) if found[1] == "ERROR"]
        self.errors += re.findall(r"erroneous pipeline: .*", log)
        self.has_started = "Pipeline is PREROLLED" in log or "New clock" in log
        self.add_lost_caps(log)

    def add_lost_caps(self, log: str) -> None:
        """`gst-launch-1.0 -v` drops one of two notices that come at once from different threads."""
        events = {(a, pad): caps.replace("\\", "") for a, pad, caps in CAPS_EVENT.findall(log)}
        # The log does not tell a bin's parts from the line's elements, so the links are followed.
        elements = list({element for element, _ in self.caps})
        for element in elements:
            for source, sink in self.links.items():
                if source[0] == element and sink in events:
                    self.caps[source] = self.caps[sink] = events[sink]
                    if sink[0] not in elements:
                        elements.append(sink[0])

    def is_settled(self) -> bool:
        """Whether each link out of an element with caps has got its own."""
        elements = {element for element, _ in self.caps}
        own = [sink for source, sink in self.links.items() if source[0] in elements]
        return self.has_started and bool(own) and all(sink in self.caps for sink in own)

    def is_on_gpu(self, pad: Pad) -> bool:
        return "memory:CUDAMemory" in self.caps.get(pad, "")

    def crossings(self, has_gpu: bool) -> list[str]:
        fed_on_gpu = {sink[0] for sink in self.links.values() if self.is_on_gpu(sink)}
        makers = fed_on_gpu | self.decoders | (self.gpu_workers if has_gpu else set())
        found = []
        for source, sink in self.links.items():
            is_raw = self.caps.get(source, "").startswith("video/x-raw") and sink in self.caps
            if (is_raw and not self.is_on_gpu(source) and source[0] in makers) or (
                self.is_on_gpu(sink) and re.match("filesink", sink[0])
            ):
                found.append(f"{source[0]} ! {sink[0]}")
        named = {link.partition(" ")[0] for link in found}
        return found + [f"inside {name}" for name in sorted(self.bins_that_download() - named)]

    def bins_that_download(self) -> set[str]:
        """Such as a cudaurisrc that turns its frames on the host, and uploads them again."""
        return {
            name
            for (name, part, pad), caps in self.inner_caps.items()
            if pad == "src"
            and caps.startswith("video/x-raw,")
            and "memory:CUDAMemory" in self.inner_caps.get((name, part, "sink"), "")
        }


def try_line(line: Sequence[str]) -> Trial:
    with tempfile.TemporaryDirectory() as name:
        log = Path(name, "log")
        words = without_outputs(words_of(line))
        env = in_english() | {"GST_DEBUG": "GST_PADS:4,GST_EVENT:5", "GST_DEBUG_NO_COLOR": "1"}
        env.pop("GST_DEBUG_FILE", None)
        with log.open("w") as file:
            process = subprocess.Popen(
                ["gst-launch-1.0", "-v", *words], stdout=file, stderr=file, env=env
            )
        try:
            deadline = time.monotonic() + PATIENCE
            while process.poll() is None and time.monotonic() < deadline:
                time.sleep(0.1)
                if Trial(log.read_text(errors="replace")).is_settled():
                    deadline = min(deadline, time.monotonic() + 2)  # for further sources
        finally:
            process.send_signal(signal.SIGKILL)
            process.wait()
        return Trial(log.read_text(errors="replace"))


def report_crossings(line: Sequence[str], has_gpu: bool) -> None:
    trial = try_line(line)
    if trial.errors:
        raise CudavisionError(f"The launch line does not run: {trial.errors[0]}")
    if not trial.caps:
        raise CudavisionError(f"No frame came within {PATIENCE} s. Check the line's source.")
    crossings = trial.crossings(has_gpu)
    for link in crossings:
        print(f"Frames leave the GPU at: {link}")
    if not crossings:
        is_used = any(map(trial.is_on_gpu, trial.caps))
        print("No frame leaves the GPU." if is_used else "No link carries CUDA memory.")
