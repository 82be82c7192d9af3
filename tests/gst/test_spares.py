"""A stream takes over the memory and the decoder of one that has ended, and nothing else."""

import ctypes
import json
import re
import sys
from hashlib import sha1

import pytest

import harness
from support.commands import gst_launch, run
from support.frames import Frame
from support.machine import BUILD, ON_STAND_IN
from support.pipelines import CUDA_CAPS, Output, Pipeline, app_sink, process
from support.rtsp import wait_until

pytestmark = pytest.mark.gpu

CHAIN = f"cudagaussian ! {CUDA_CAPS} ! cudahisteq ! cudasobel ! video/x-raw"
# It gets no frame, and is there as another stream would be.
KEEPER = "appsrc ! cudagray ! fakesink async=false"


@pytest.mark.parametrize("format", ["NV12", "P010_10LE"])
def test_a_later_stream_allocates_nothing_and_gives_the_same(format):
    frames = [Frame.noise(format, 322, 182, seed=seed) for seed in range(2)]
    alone = process(CHAIN, frames[1])
    fail_calls = ctypes.CDLL(None).stand_in_fail if ON_STAND_IN else lambda _: None
    with Pipeline(KEEPER):
        process(CHAIN, frames[0])
        fail_calls(b"allocate")
        try:
            later = process(CHAIN, frames[1])
        finally:
            fail_calls(b"")
    assert all((one == other).all() for one, other in zip(later.planes, alone.planes, strict=True))


@pytest.mark.measures_memory
def test_spares_go_after_a_while_or_with_the_last_element():
    frame = Frame.noise("NV12", 1920, 1080)
    process(CHAIN, frame)  # which loads the kernels
    free = harness.free_gpu_bytes()
    with Pipeline(KEEPER):
        with_keeper = harness.free_gpu_bytes()
        process(CHAIN, frame)
        assert harness.free_gpu_bytes() < with_keeper - frame.data.size
        wait_until(lambda: harness.free_gpu_bytes() >= with_keeper - frame.data.size)
        process(CHAIN, frame)
    assert harness.free_gpu_bytes() >= free - frame.data.size


def describe(path):
    sink = f"{app_sink(holds=99)} wait-on-eos=false"
    with Pipeline(f"cudaurisrc uri={path} ! cudagray ! video/x-raw ! {sink}") as one:
        one.wait()
        if one.take("error"):
            return None
        frames = [Output(**fields) for fields in iter(lambda: one.raw.pull("out", 0, None), None)]
    return [(frame.pts, sha1(frame.planes[0].tobytes()).hexdigest()) for frame in frames]


def describe_alone_and_in_turn(paths):
    """In a process of its own, for its log and its stand-ins."""
    if ON_STAND_IN:
        harness.load_plugin(f"{BUILD}/tests/harness/nvcodec.stand-in")
    alone = [*map(describe, paths)]
    with Pipeline(KEEPER):
        print(json.dumps([alone, [*map(describe, paths)]]))


@pytest.mark.parametrize("encoder", ["vp8enc", "x264enc ! h264parse"])
def test_files_in_turn_share_decoders_and_give_what_they_give_alone(encoder, tmp_path):
    if ON_STAND_IN and encoder != "vp8enc":
        pytest.skip("the stand-in decoders take only VP8")
    files = {"a": ("ball", 320, 9), "b": ("snow", 320, 7), "wide": ("smpte", 480, 5)}
    for name, (pattern, width, count) in files.items():
        made = gst_launch(
            f"videotestsrc pattern={pattern} num-buffers={count} ! video/x-raw,format=I420,"
            f"width={width},height=240 ! {encoder} ! matroskamux ! filesink location={name}",
            cwd=tmp_path,
        )
        assert made.returncode == 0, made.stderr
    (tmp_path / "cut").write_bytes((tmp_path / "b").read_bytes()[:1000])
    paths = [tmp_path / name for name in ["a", "b", "wide", "a", "cut", "wide"]]
    env = {"GST_DEBUG": "cudaurisrc:4", "PYTHONPATH": ":".join(sys.path)}
    ran = run(sys.executable, __file__, *paths, env=env)
    assert ran.returncode == 0, ran.stderr
    assert not re.search("CRITICAL|WARNING", ran.stderr)
    alone, in_turn = json.loads(ran.stdout)
    assert [each and len(each) for each in alone] == [9, 7, 5, 9, None, 5]
    assert in_turn == alone
    assert ran.stderr.count("from an earlier file") >= 3
    if ON_STAND_IN:
        assert ran.stderr.count("A session begins") == ran.stderr.count("A session ends") == 5 + 2


if __name__ == "__main__":
    describe_alone_and_in_turn(sys.argv[1:])
