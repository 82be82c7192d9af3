"""The module through which the commands run their pipelines."""

import os
import signal
import threading
import time

import pytest

from cudavision.pipeline import Pipeline, PipelineError


@pytest.mark.parametrize(
    "name", ['"a b" ! c=d \\', os.fsdecode(b"caf\xe9")], ids=["syntax", "latin-1"]
)
def test_a_path_is_taken_as_it_is(name, tmp_path):
    line = "fakesrc num-buffers=1 sizetype=fixed sizemax=7 ! filesink"
    with Pipeline(line, {"filesink": {"location": tmp_path / name}}) as pipeline:
        assert pipeline.run()
    assert (tmp_path / name).stat().st_size == 7


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("videotestsrc ! cudablur", 'erroneous pipeline: no element "cudablur"'),
        ("filesrc name=in location=/absent ! fakesink", "in: Resource not found"),
        ("videotestsrc ! identity name=late error-after=3 ! fakesink", "late: Failed after"),
    ],
)
def test_an_error_names_its_origin(line, text):
    with pytest.raises(PipelineError, match=text), Pipeline(line) as pipeline:
        pipeline.run()


def test_ctrl_c_ends_a_pipeline_that_says_nothing():
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
    deadline = time.monotonic() + 30
    with pytest.raises(KeyboardInterrupt), Pipeline("appsrc ! fakesink") as pipeline:
        pipeline.run(until=lambda: time.monotonic() > deadline)
