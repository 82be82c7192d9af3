"""cudaurisrc on videos and photos."""

import socket
import time

import numpy as np
import pytest
from PIL import Image, ImageOps

from support import reference
from support.commands import gst_launch
from support.machine import ON_STAND_IN, current_context
from support.mp4 import mark_as_sideways
from support.needs import need_decoder, need_element
from support.pipelines import CUDA_CAPS, PATIENCE, SECOND, Pipeline, app_sink, cpu_and_gpu
from support.recordings import all_frames, assert_plays_or_is_named, assert_shows, gradient, source

ENCODINGS = {
    "mp4": "x264enc speed-preset=superfast key-int-max=10 ! mp4mux faststart=true",
    "mkv": "x264enc speed-preset=superfast key-int-max=10 ! matroskamux",
    "ts": "x264enc speed-preset=superfast key-int-max=10 ! mpegtsmux",
}


def make_clip(path, backend="cpu", frames=40):
    """It skips the test if `backend` cannot decode the clip on this machine."""
    need_decoder("h264", backend)
    with Pipeline(
        f"videotestsrc num-buffers={frames} horizontal-speed=3 "
        f"! video/x-raw,format=I420,width=320,height=192 "
        f"! {ENCODINGS[path.suffix[1:]]} ! filesink location={path}"
    ) as pipeline:
        pipeline.finish()
    return path


@cpu_and_gpu
@pytest.mark.parametrize(
    ("name", "mode", "size", "options"),
    [
        ("a.jpg", "RGB", (320, 240), {}),
        ("a.jpg", "RGB", (201, 133), {}),
        ("a.jpg", "RGB", (320, 240), {"progressive": True}),
        ("a.jpg", "RGB", (320, 240), {"subsampling": 0}),
        ("a.jpg", "RGB", (320, 240), {"subsampling": 1}),
        ("a.jpg", "L", (201, 133), {}),
        ("a.jpg", "L", (201, 133), {"subsampling": 2}),
        ("a.jpg", "CMYK", (201, 133), {}),
        ("a.png", "RGB", (1, 1), {}),
        ("a.png", "P", (201, 133), {}),
        ("a.png", "RGBA", (201, 133), {}),
        ("a.png", "LA", (201, 133), {}),
        ("a.png", "I;16", (201, 133), {}),
    ],
    ids=lambda value: str(value).replace(" ", ""),
)
def test_photos_as_editors_save_them(route, name, mode, size, options, tmp_path):
    if mode == "CMYK" or (mode == "L" and options):
        need_element("avdec_mjpeg")
    stored = gradient(size).convert("L" if mode == "I;16" else mode)
    expected = stored.convert("RGB")
    if mode == "I;16":
        stored = Image.fromarray(np.asarray(stored).astype(np.uint16) * 257)
    elif mode.endswith("A"):
        stored.putalpha(gradient(size).getchannel("G"))
        white = Image.new("RGBA", size, "white")
        expected = Image.alpha_composite(white, stored.convert("RGBA")).convert("RGB")
    stored.save(tmp_path / name, quality=95, **options)
    [frame] = all_frames(source(tmp_path / name, route.backend))
    assert_shows(frame, expected, route)


@pytest.mark.real_gpu
@pytest.mark.parametrize(("progressive", "decoder"), [(False, "nvjpegdec"), (True, "jpegdec")])
def test_the_gpu_decodes_the_photos_that_it_can(progressive, decoder, tmp_path):
    gradient((320, 240)).save(tmp_path / "a.jpg", progressive=progressive)
    with Pipeline(f"{source(tmp_path / 'a.jpg', 'cuda')} ! {app_sink()}") as pipeline:
        pipeline.pull()
        assert any(name.startswith(decoder) for name in pipeline.raw.element_names())


@cpu_and_gpu
def test_a_png_of_16_bits_in_colour(route, tmp_path):
    import cv2

    photo = gradient((90, 70))
    cv2.imwrite(str(tmp_path / "a.png"), np.asarray(photo)[..., ::-1].astype(np.uint16) * 257)
    assert_shows(all_frames(source(tmp_path / "a.png", route.backend))[0], photo, route)


@cpu_and_gpu
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_phones_photo_comes_upright(route, orientation, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    gradient((320, 240)).save(tmp_path / "a.jpg", exif=exif, quality=95)
    [frame] = all_frames(source(tmp_path / "a.jpg", route.backend))
    assert_shows(frame, ImageOps.exif_transpose(Image.open(tmp_path / "a.jpg")), route)


@cpu_and_gpu
def test_a_photo_lasts_for_its_duration(route, tmp_path):
    path = tmp_path / "100% #1 é?.png"
    gradient((64, 48)).save(path)
    for named in [path, path.as_uri()]:
        frames = all_frames(source(named, route.backend, "duration=0.5"))
        assert [frame.pts for frame in frames] == [index * SECOND // 30 for index in range(15)]


@cpu_and_gpu
def test_a_video_comes_upright_and_ends(route, tmp_path):
    clip = mark_as_sideways(make_clip(tmp_path / "a.mp4", route.backend))
    with Pipeline(
        f"{source(clip, route.backend)} ! identity name=after ! {app_sink()}"
    ) as pipeline:
        frames = [pipeline.pull() for _ in range(40)]
        assert "rotate-90" not in pipeline.raw.output_tags("after")
        pipeline.finish()
        decoders = pipeline.raw.element_names()
    assert {(frame.memory, frame.width, frame.height) for frame in frames} == {
        (route.memory, 192, 320)
    }
    assert any(name.startswith("nvh264dec") for name in decoders) == (
        route.backend == "cuda" and not ON_STAND_IN
    )


@cpu_and_gpu
def test_downstream_chooses_the_memory_the_format_and_the_size(route, tmp_path):
    wanted = "video/x-raw,format=BGRx,width=100,height=60"
    clip = make_clip(tmp_path / "a.mkv", route.backend)
    frame = all_frames(f"{source(clip, route.backend)} ! {wanted}")[0]
    assert (frame.memory, frame.format, frame.width) == ("system", "BGRx", 100)


@pytest.mark.gpu
def test_downstream_chooses_the_format_and_the_size_in_cuda_memory(tmp_path):
    wanted = f"{CUDA_CAPS},format=RGBA,width=100,height=60"
    frame = all_frames(f"{source(make_clip(tmp_path / 'a.mkv', 'cuda'), 'cuda')} ! {wanted}")[0]
    assert (frame.memory, frame.format, frame.width) == ("cuda", "RGBA", 100)


@cpu_and_gpu
def test_a_video_seeks(route, tmp_path):
    clip = make_clip(tmp_path / "a.mkv", route.backend)
    with Pipeline(f"{source(clip, route.backend)} ! {app_sink(holds=1)}") as pipeline:
        first = pipeline.pull().pts
        assert pipeline.raw.seek(first + SECOND)
        assert pipeline.pull().pts == pytest.approx(first + SECOND, abs=SECOND / 30)


@pytest.mark.parametrize("is_ended_early", [False, True])
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_video_seeks_after_its_end(name, is_ended_early, tmp_path):
    with Pipeline(f"{source(make_clip(tmp_path / name))} ! {app_sink(holds=1)}") as pipeline:
        first = pipeline.pull().pts
        if is_ended_early:
            pipeline.raw.send_eos()
        while pipeline.raw.pull("out", PATIENCE, None):
            pass
        pipeline.finish()
        assert (pipeline.raw.get("source", "stats")["frames"] < 10) == is_ended_early
        assert pipeline.raw.seek(SECOND + SECOND // 100)
        assert pipeline.pull().pts - first == SECOND + SECOND // 100
        times = [pipeline.pull().pts - first for _ in range(8)]
        assert times == pytest.approx(np.arange(31, 39) * SECOND / 30, abs=SECOND / 1000)


@cpu_and_gpu
@pytest.mark.parametrize(
    ("clip", "count"),
    [
        ("bear_vp9_161x121.webm", 30),
        ("rooftops_h265_10bit.mov", 5),
        ("skyline_h264_fullrange.mp4", 7),
    ],
)
def test_real_clips(route, clip, count, data):
    need_decoder(clip.split("_")[1], route.backend)
    frames = all_frames(source(data / "clips" / clip, route.backend))
    assert (len(frames), frames[0].memory) == (count, route.memory)
    assert frames[0].format.endswith("10LE") == ("10bit" in clip)
    assert reference.to_rgb(frames[0]).std() > 0.05


@pytest.mark.parametrize("name", ["a.mp4", "a.png"])
def test_an_end_of_stream_from_the_application_ends_it_early(name, tmp_path):
    path = tmp_path / name
    make_clip(path, frames=300) if name == "a.mp4" else gradient((64, 48)).save(path)
    with Pipeline(f"{source(path, options='duration=10')} ! fakesink sync=true") as pipeline:
        time.sleep(0.3)
        pipeline.raw.send_eos()
        pipeline.finish()
        assert pipeline.raw.get("source", "stats")["frames"] < 200


@cpu_and_gpu
@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.jpg", "a.png"])
def test_a_damaged_file_ends_with_an_error_or_with_frames(route, name, tmp_path):
    path = tmp_path / name
    if path.suffix[1:] in ENCODINGS:
        make_clip(path, route.backend)
    else:
        gradient((320, 240)).save(path)
    whole = np.frombuffer(path.read_bytes(), np.uint8)
    random = np.random.default_rng(7)
    damaged = [whole[:size] for size in [1, 20, 300, len(whole) // 3, len(whole) - 9]]
    for share in [0.001, 0.01, 0.1]:
        damaged.append(np.where(random.random(len(whole)) < share, whole[::-1], whole))
    damaged.append(np.where(np.arange(len(whole)) == 8, 0x77, whole).astype(np.uint8))
    for content in damaged:
        path.write_bytes(content.tobytes())
        assert_plays_or_is_named(path, route.backend)


def test_a_file_that_waits_for_downstream_has_not_stalled(tmp_path):
    clip = make_clip(tmp_path / "a.mkv")
    with Pipeline(f"{source(clip, options='timeout=0.2')} ! {app_sink(holds=1)}") as pipeline:
        for count in [3, 37]:
            assert all(pipeline.pull() for _ in range(count))
            time.sleep(1.5)
        pipeline.finish()


def test_a_download_that_falls_silent_is_an_error(tmp_path):
    need_element("souphttpsrc")
    clip = make_clip(tmp_path / "a.ts").read_bytes()
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        uri = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        with (
            Pipeline(f"{source(uri, options='timeout=0.5')} ! fakesink") as pipeline,
            server.accept()[0] as client,
        ):
            client.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + clip)
            assert "gives no further frame" in pipeline.error()


@pytest.mark.gpu
def test_a_gpu_is_given_longer_for_the_first_frame(tmp_path):
    need_element("souphttpsrc")
    gradient((320, 240)).save(tmp_path / "a.png")
    picture = (tmp_path / "a.png").read_bytes()
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        uri = f"http://127.0.0.1:{server.getsockname()[1]}/a.png"
        with Pipeline(f"{source(uri, 'cuda', 'timeout=0.5 live=false')} ! fakesink") as pipeline:
            with server.accept()[0] as client:
                client.recv(4096)
                client.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
                time.sleep(3.5)
                client.sendall(picture)
            pipeline.finish()


def test_what_is_no_video_is_named(tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "text.mp4").write_text("text " * 99)
    sound = (
        "fakesrc num-buffers=9 sizetype=fixed sizemax=160 filltype=zero datarate=8000 format=time"
    )
    made = gst_launch(
        f"{sound} ! audio/x-alaw,rate=8000,channels=1 ! matroskamux ! filesink location=sound.mkv",
        cwd=tmp_path,
    )
    assert made.returncode == 0
    for name, cause in [
        ("absent.mp4", "No such file"),
        (".", "is a folder"),
        ("empty.mp4", "is empty"),
        ("text.mp4", "cannot be read as a photo or a video"),
        ("sound.mkv", "has no video"),
    ]:
        with Pipeline(f"{source(tmp_path / name)} ! fakesink") as pipeline:
            assert cause in pipeline.error()


@pytest.mark.real_gpu
def test_stopping_leaves_the_threads_cuda_context_as_it_was(tmp_path):
    gradient((64, 48)).save(tmp_path / "a.png")
    before = current_context()
    converted = f"{source(tmp_path / 'a.png', 'cuda')} ! {CUDA_CAPS},format=NV12,width=32"
    assert all_frames(converted)[0].width == 32
    assert current_context() == before
