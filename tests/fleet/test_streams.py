"""A worker's pipelines, without Ray."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from cudavision.errors import CudavisionError
from cudavision.fleet.plan import side_by_side
from cudavision.fleet.sources import Source
from cudavision.pipeline import END, ERROR, NULL, PLAYING
from support.commands import gst_launch
from support.fleets import lines_in, streams_for
from support.needs import need_decoder
from support.rtsp import wait_until

pytestmark = pytest.mark.torch
BACKENDS = ["cpu", pytest.param("cuda", marks=pytest.mark.real_gpu)]


def source_of(path):
    return Source(path.as_uri(), path.name, "", is_camera=False)


@pytest.mark.parametrize("backend", BACKENDS)
def test_every_file_ends_and_every_frame_is_counted(backend, archive, model, tmp_path):
    need_decoder("h264", backend)
    options = {"model": model, "filters": "cudagray ! cudahisteq", "interval": 2}
    with streams_for(backend, **options) as streams, ThreadPoolExecutor(8) as pool:
        list(
            pool.map(
                lambda path: streams.run(source_of(path), tmp_path / path.name),
                archive,
                timeout=300,
            )
        )
        activity = streams.take_activity()
        assert streams.is_sound()
    assert not activity.warnings
    assert {each.source.stream_id: each.new["frames"] for each in activity.counts} == {
        path.name: frames for path, frames in archive.items()
    }
    for path, frames in archive.items():
        lines = lines_in(tmp_path / path.name)
        assert [line["carried"] for line in lines] == [index % 2 == 1 for index in range(frames)]
        assert all(line["confidence"] == pytest.approx(1 / 3, abs=0.01) for line in lines)  # grey


@pytest.mark.real_gpu
@pytest.mark.parametrize("chain", ["cudaclassify model={}", "cudatrack"])
def test_all_pipelines_have_one_cuda_context(model, chain):
    def makes_a_context(pipeline):
        have_context = 1 << 30  # the message of an element that has made one
        with pipeline:
            assert pipeline.bin.set_state(PLAYING)
            return (
                pipeline.bin.pop_message(have_context | END | ERROR, 60 * 10**9)[0] == have_context
            )

    with streams_for("cuda", chain=chain.format(model)) as streams:
        alone, shared = (
            side_by_side("videotestsrc num-buffers=1", [("cudagray", {})], "cuda") for _ in range(2)
        )
        streams.play(shared, "", lambda: True, NULL)  # which hands it the context, and no more
        assert makes_a_context(alone)
        assert not makes_a_context(shared)


@pytest.mark.parametrize("share", [1, 0.5])
def test_a_file_that_is_cut_off_gets_a_warning(share, model, tmp_path):
    path = tmp_path / "clip.mkv"
    video = "videotestsrc num-buffers=300 ! video/x-raw,format=I420,width=64,height=64 ! jpegenc"
    assert gst_launch(f"{video} ! matroskamux ! filesink location={path}").returncode == 0
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with streams_for(model=model) as streams:
        streams.run(source_of(path), tmp_path / "out")
        warnings = "".join(streams.take_activity().warnings)
    assert bool(re.search(r"clip.mkv: Its video ends after [45].\d of 10.0 s", warnings)) == (
        share < 1
    )
    assert share < 1 or not warnings


def test_a_file_that_is_stopped_is_not_finished(archive, model, tmp_path):
    need_decoder("h264")
    slowly = "identity sleep-time=500000"
    with streams_for(model=model, filters=slowly) as streams, ThreadPoolExecutor() as pool:
        running = pool.submit(streams.run, source_of(next(iter(archive))), tmp_path / "out")
        wait_until(lambda: lines_in(tmp_path / "out"))
        streams.stop()
        with pytest.raises(CudavisionError, match="stopped"):
            running.result(60)
