"""Drives real pipelines through the harness."""

import functools
from collections import defaultdict
from dataclasses import dataclass

import pytest

import harness
from support.frames import FORMATS, GRAY_FORMATS, POISON, Box, Frame
from support.machine import IS_SANITIZED

SECOND = 10**9
PATIENCE = (200 if IS_SANITIZED else 60) * SECOND
CUDA_CAPS = "video/x-raw(memory:CUDAMemory)"
APP_SOURCE = "appsrc name=in format=time"


def app_sink(name="out", holds=0):
    """With async=false, one that fills up as it starts to play would block that change for ever."""
    option = f"max-buffers={holds}" if holds else "async=false"
    return f"appsink name={name} sync=false enable-last-sample=false {option}"


@dataclass(frozen=True)
class Route:
    """A back end, and the memory that frames come and go in."""

    backend: str
    memory: str

    @property
    def upload(self):
        """Follows a software source."""
        return "cudagaussian sigma=0 ! " + CUDA_CAPS if self.memory == "cuda" else "identity"

    @property
    def formats(self):
        """Upstream's CUDA memory has no grey formats."""
        return [name for name in FORMATS if self.memory != "cuda" or name not in GRAY_FORMATS]

    def element(self, name, /, **options):
        if name == "zoomball":
            options = {"sweep": 0, **options}
        words = [f"{key.replace('_', '-')}={value}" for key, value in options.items()]
        return " ".join([f"cuda{name} backend={self.backend}", *words])


CPU, STAGED, CUDA = Route("cpu", "system"), Route("cuda", "system"), Route("cuda", "cuda")
ROUTES = [
    pytest.param(CPU, id="cpu"),
    pytest.param(STAGED, id="gpu-from-system", marks=pytest.mark.gpu),
    pytest.param(CUDA, id="gpu", marks=pytest.mark.gpu),
]
each_route = pytest.mark.parametrize("route", ROUTES)
cpu_and_gpu = pytest.mark.parametrize("route", [ROUTES[0], ROUTES[2]])
each_route_and_format = pytest.mark.parametrize(
    ("route", "format"),
    [
        pytest.param(*route.values, format, id=f"{route.id}-{format}", marks=route.marks)
        for route in ROUTES
        for format in route.values[0].formats
    ],
)


@dataclass
class Output(Frame):
    memory: str = ""
    was_pushed: bool = False
    pts: int = 0
    classes: tuple = ()
    # Of dictionaries, whose keys are in read_scene of harness/metadata.cpp.
    tracks: tuple = ()
    events: tuple = ()
    weak: tuple = ()


@functools.cache
def has_gpu():
    return harness.why_no_gpu() is None


class Pipeline:
    """Plays inside a `with` block, which fails on an error that the test did not take."""

    def __init__(self, description, memory="system", share_context=True):
        self.raw = harness.Pipeline(description, share_context and has_gpu())
        self.memory = memory
        self.pushed = 0
        self.messages = defaultdict(list)

    @classmethod
    def around(cls, elements, memory="system"):
        return cls(f"{APP_SOURCE} ! {elements} ! {app_sink()}", memory)

    def __enter__(self):
        self.raw.play()
        return self

    def __exit__(self, failure, *_):
        self.raw.stop()
        assert failure or not self.take("error")

    def take(self, kind):
        """The messages of that kind that have come since the last call."""
        while self.read_message(0):
            pass
        return self.messages.pop(kind, [])

    def read_message(self, timeout):
        message = self.raw.next_message(timeout)
        if message:
            self.messages[message[0]].append(message[1])
        return message

    def wait(self):
        while not (self.messages["eos"] or self.messages["error"]):
            assert self.read_message(PATIENCE), "the pipeline hangs"

    def finish(self):
        self.wait()
        assert not self.take("error")
        assert self.take("eos")

    def error(self):
        """The first error, which is the one that names the cause."""
        self.wait()
        self.raw.stop()
        errors = self.take("error")
        assert errors
        return errors[0]

    def push(self, frame, pts=None):
        self.raw.push("in", frame, self.memory, self.pushed * SECOND // 30 if pts is None else pts)
        self.pushed += 1

    def pull(self, sink="out"):
        """The next frame, whose memory returns to its pool full of poison."""
        for _ in range(PATIENCE // (SECOND // 20)):
            if fields := self.raw.pull(sink, SECOND // 20, POISON):
                for kind in ["boxes", "regions"]:
                    fields[kind] = [Box(*box) for box in fields[kind]]
                return Output(**fields)
            assert not self.take("error")
        pytest.fail("no frame came")

    def process(self, frame, pts=None):
        self.push(frame, pts)
        return self.pull()


def classifying(route, model, **options):
    """A pipeline around a cudaclassify named c."""
    element = route.element("classify", name="c", model=model, **options)
    return Pipeline.around(element, route.memory)


def error_of_classify(model, route=CPU, **options):
    return error_of(route.element("classify", model=model, **options))


def process(elements, frame, memory="system"):
    with Pipeline.around(elements, memory) as pipeline:
        return pipeline.process(frame)


def error_of(elements, frame=None, memory="system"):
    with Pipeline.around(elements, memory) as pipeline:
        pipeline.push(frame or Frame.noise("NV12", 64, 48))
        pipeline.raw.end("in")
        return pipeline.error()
