"""cudaurisrc on videos as ffmpeg writes them, against what ffmpeg shows of them."""

import json
import re

import numpy as np
import pytest
from PIL import Image

from support import reference
from support.commands import gst_launch
from support.machine import BUILD
from support.needs import has_element, need_decoder, need_element
from support.pipelines import CPU, SECOND, Pipeline, app_sink, cpu_and_gpu
from support.recordings import (
    all_frames,
    assert_shows,
    error_of_file,
    ffmpeg,
    gradient,
    served,
    source,
)

SIZE = (256, 160)
TURNS = [(angle, flip) for angle in [0, 90, 180, 270] for flip in ["", "-display_hflip"]]


def encode(folder, arguments, size=SIZE, frames=3):
    gradient(size).save(folder / "scene.png")
    ffmpeg(f"-loop 1 -t {frames / 25} -i scene.png {arguments}", folder)


def first_frame_and_caps(path, backend="cpu"):
    with Pipeline(f"{source(path, backend)} ! {app_sink()} wait-on-eos=false") as pipeline:
        return pipeline.pull(), pipeline.raw.output_caps("source")


@pytest.fixture(scope="module")
def turned(shared_folder):
    """A Matroska file for each turn, and ffmpeg's picture of it."""

    def fill(folder):
        encode(folder, "-pix_fmt yuv420p -crf 8 a.mp4")
        inputs = [f"-display_rotation {angle} {flip} -i a.mp4" for angle, flip in TURNS]
        outputs = [f"-map {index} -c copy {index}.mkv" for index in range(8)]
        ffmpeg(" ".join([*inputs, *outputs, "-map 2 -map 4 -c copy two.mkv"]), folder)
        inputs = [f"-i {index}.mkv" for index in range(8)]
        outputs = [f"-map {index} -frames 1 {index}.png" for index in range(8)]
        ffmpeg(" ".join(inputs + outputs), folder)

    return shared_folder("turned", fill)


@cpu_and_gpu
def test_matroska_comes_upright(route, turned):
    need_decoder("h264", route.backend)
    assert len({Image.open(turned / f"{index}.png").tobytes() for index in range(8)}) == 8
    for index in range(8):
        frames = all_frames(source(turned / f"{index}.mkv", route.backend))
        assert len(frames) == 3
        for frame in frames:
            assert_shows(frame, Image.open(turned / f"{index}.png"), route)


def test_the_first_tracks_turn_counts_also_in_a_download(turned):
    need_decoder("h264")
    with served(turned / "two.mkv") as uri:
        assert_shows(all_frames(source(uri))[0], Image.open(turned / "2.png"), CPU)


@pytest.mark.parametrize(
    ("name", "coding"),
    [
        ("a.mp4", "-c:v libx264 -pix_fmt yuv420p"),
        ("a.ts", "-c:v libx264 -pix_fmt yuv444p10le"),
        ("a.mkv", "-c:v libx264 -pix_fmt yuv420p"),
        ("a.mp4", "-c:v libx265 -pix_fmt yuv420p10le"),
        ("a.webm", "-c:v libvpx-vp9 -pix_fmt yuv420p"),
        ("a.ivf", "-c:v libvpx-vp9 -pix_fmt yuv420p"),
        ("a.ivf", "-c:v libvpx-vp9 -pix_fmt yuv444p10le"),
        ("a.mp4", "-c:v libvpx-vp9 -pix_fmt yuv420p"),
        ("a.mkv", "-c:v ffv1 -pix_fmt yuv422p10le"),
        ("a.mkv", "-c:v mpeg4 -pix_fmt yuv420p"),
        ("a.avi", "-c:v mjpeg -pix_fmt yuvj420p"),
        ("a.y4m", "-pix_fmt yuv420p"),
    ],
)
def test_full_range_without_a_matrix_stays_full_range(name, coding, tmp_path):
    need_element("avdec_h264")
    gray = "color=s=128x128:d=0.12,format=gray,geq=20,scale=out_range=pc,setparams=colorspace=2"
    ffmpeg(f"-f lavfi -i {gray} -color_range pc {coding} {name}", tmp_path)
    for wanted in ["identity", "video/x-raw,format=RGB"]:
        frame = all_frames(f"{source(tmp_path / name)} ! {wanted}")[0]
        assert 255 * reference.to_rgb(frame) == pytest.approx(20, abs=1.5)


@cpu_and_gpu
@pytest.mark.parametrize(("transfer", "name"), [("arib-std-b67", "hlg"), ("smpte2084", "pq")])
def test_hdr_and_wide_pixels_are_turned_but_not_converted(route, transfer, name, tmp_path):
    need_decoder("h265", route.backend)
    tags = f"setsar=2,setparams=color_primaries=bt2020:colorspace=bt2020nc:color_trc={transfer}"
    encode(tmp_path, f"-vf format=yuv420p10le,{tags} -c:v libx265 -preset ultrafast a.mp4")
    ffmpeg("-display_rotation 90 -i a.mp4 -c copy b.mp4 -c copy b.mkv", tmp_path)
    plain, caps = first_frame_and_caps(tmp_path / "a.mp4", route.backend)
    assert f"bt2100-{name}" in caps
    assert "pixel-aspect-ratio=(fraction)2/1" in caps
    for file in ["b.mp4", "b.mkv"]:
        frame, caps = first_frame_and_caps(tmp_path / file, route.backend)
        assert f"bt2100-{name}" in caps
        assert "pixel-aspect-ratio=(fraction)1/2" in caps
        assert frame.format.endswith("10LE")
        assert np.array_equal(frame.planes[0], np.rot90(plain.planes[0]))


@pytest.mark.parametrize(
    ("format", "size"),
    [
        ("bgr24", (101, 67)),
        ("bgra", (101, 67)),
        ("yuv420p", (254, 160)),
        ("yuyv422", SIZE),
        ("nv12", SIZE),
        ("nv12", (254, 160)),
        ("yuv422p", (254, 160)),
        ("gray", (101, 67)),
        ("pal8", (101, 67)),
        ("bgr24 -flipped_raw_rgb 1 -vf vflip", (101, 67)),
    ],
)
def test_uncompressed_avi(format, size, tmp_path):
    need_element("avidemux")
    encode(tmp_path, f"-aspect {size[0]}:{size[1]} -c:v rawvideo -pix_fmt {format} a.avi", size)
    ffmpeg("-i a.avi -frames 1 -pix_fmt rgb24 shown.png", tmp_path)
    frames = all_frames(source(tmp_path / "a.avi"))
    assert len(frames) == 3
    assert_shows(frames[0], Image.open(tmp_path / "shown.png"), CPU)


@pytest.mark.parametrize(("format", "name"), [("yuvj422p", "a.avi"), ("yuvj444p", "a.mkv")])
def test_mjpeg_as_ffmpeg_samples_it(format, name, tmp_path):
    need_element("avdec_mjpeg")
    encode(tmp_path, f"-c:v mjpeg -q 2 -pix_fmt {format} {name}", (64, 48))
    assert_shows(all_frames(source(tmp_path / name))[0], gradient((64, 48)), CPU)


def test_y4m_plays_every_time_and_seeks(tmp_path):
    need_element("y4mdec")
    encode(tmp_path, "-pix_fmt yuv420p a.y4m", frames=5)
    for _ in range(20):
        assert len(all_frames(source(tmp_path / "a.y4m", options="timeout=1"))) == 5
    with Pipeline(f"{source(tmp_path / 'a.y4m')} ! {app_sink(holds=1)}") as pipeline:
        assert_shows(pipeline.pull(), gradient(SIZE), CPU)
        assert pipeline.raw.seek(4 * SECOND // 25)
        assert pipeline.pull().pts == 4 * SECOND // 25


def test_a_y4m_that_is_cut_short_is_refused(tmp_path):
    (tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W64 H48 F25:1\nFRAME\n".ljust(127))
    assert "too short" in error_of_file(tmp_path / "a.y4m")


# How each is copied from a video with B-frames and sound.
COPIES = {
    "trimmed.mp4": "-ss 0.5 -i a.mp4 -an",
    "trimmed_at_a_frame.mp4": "-ss 0.52 -i a.mp4 -an",
    "trimmed_with_sound.mp4": "-ss 0.5 -i a.mp4",
    "no_edit_list.mp4": "-i a.mp4 -an -use_editlist 0",
    "fragments.mp4": "-i a.mp4 -an -movflags frag_keyframe+empty_moov",
    "late.mp4": "-itsoffset 3 -i a.mp4 -an",
    "after_its_sound.mp4": "-itsoffset 0.4 -i a.mp4 -i a.mp4 -map 0:v -map 1:a",
    "after_its_sound.ts": "-itsoffset 0.4 -i a.mp4 -i a.mp4 -map 0:v -map 1:a",
    "before_its_sound.ts": "-i a.mp4 -itsoffset 0.4 -i a.mp4 -map 0:v -map 1:a",
    "silent.ts": "-i a.mp4 -an",
    "with_sound.mkv": "-i a.mp4",
    "late.mkv": "-itsoffset 3 -i a.mp4 -an",
    "silent.flv": "-i a.mp4 -an",
}


@pytest.fixture(scope="module")
def timed(shared_folder):
    def fill(folder):
        made = "-f lavfi -i testsrc=s=64x48:d=2 -f lavfi -i sine=d=2:r=48000"
        ffmpeg(f"{made} -pix_fmt yuv420p -g 10 -bf 2 -b_strategy 0 a.mp4", folder)

    return shared_folder("timed", fill)


def copy_of(timed, name, folder):
    need_decoder("h264")
    ffmpeg(f"{COPIES[name]} -c copy {folder / name}", timed)
    return folder / name


def reporting(path):
    """With a line for each frame."""
    box = {"x": 0, "y": 0, "width": 8, "height": 8}
    with path.with_suffix(".in").open("w") as lines:
        for position in range(0, 6 * SECOND, SECOND // 25):
            line = {"type": "object", "position": position, "label": "a", "box": box}
            print(json.dumps(line), file=lines)
    replay = f"cudareplay location={path.with_suffix('.in')}"
    return f"{source(path)} ! {replay} ! cudareport location={path.with_suffix('.out')}"


def positions_reported(path):
    lines = path.with_suffix(".out").read_text().splitlines()
    return [json.loads(line)["position"] / SECOND for line in lines]


@pytest.mark.parametrize("name", COPIES)
def test_a_frames_position_is_what_a_player_shows(name, timed, tmp_path):
    path = copy_of(timed, name, tmp_path)
    printed = ffmpeg(f"-i {name} -vf showinfo -f null -", tmp_path)
    shown = [float(time) for time in re.findall(r"pts_time:(\S+)", printed)]
    with Pipeline(f"{reporting(path)} ! fakesink") as pipeline:
        pipeline.finish()
    assert positions_reported(path) == pytest.approx(shown, abs=0.002)


@pytest.mark.parametrize("name", ["no_edit_list.mp4", "late.mkv"])
def test_a_seek_goes_to_the_position_that_a_player_shows(name, timed, tmp_path):
    path = copy_of(timed, name, tmp_path)
    with Pipeline(f"{reporting(path)} ! {app_sink(holds=1)}") as pipeline:
        first = pipeline.pull().pts
        assert first > 0
        assert pipeline.raw.seek(SECOND)
        times = [pipeline.pull().pts for _ in range(25)]
        assert times[0] == first + SECOND
        pipeline.finish()
    assert positions_reported(path)[-25:] == pytest.approx(np.arange(25, 50) / 25)


def test_a_seek_past_the_end_before_the_first_frame_is_no_damage(timed):
    need_decoder("h264")
    for _ in range(5):
        with Pipeline(f"{source(timed / 'a.mp4')} ! fakesink") as pipeline:
            while not pipeline.raw.seek(9 * SECOND):
                assert not pipeline.take("error")
            pipeline.finish()


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_track_without_a_decoder_is_passed_over_or_named(name, tmp_path):
    need_decoder("h264")
    if any(map(has_element, ["dav1ddec", "av1dec"])):
        pytest.skip("GStreamer has a decoder for AV1")
    av1 = "-map 0 -c:v:0 libaom-av1 -cpu-used 8 -s:v:0 64x64 -pix_fmt yuv420p"
    others = "-map 0 -map 0 -c:v:1 libx264 -crf 8 -c:v:2 libx264 -s:v:2 32x32"
    sound = "-f lavfi -i sine=d=0.1"
    encode(tmp_path, f"{sound} {av1} {name} {av1} -map 1 loud_{name} {av1} {others} more_{name}")
    for file in [name, f"loud_{name}"]:
        assert "holds AV1 (video/x-av1), for which no decoder" in error_of_file(tmp_path / file)
    frames = all_frames(source(tmp_path / f"more_{name}"))
    assert len(frames) == 3
    assert_shows(frames[0], gradient(SIZE), CPU)


@pytest.mark.parametrize("backend", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_decoder_is_chosen_by_its_gpu_and_not_by_its_name(backend, tmp_path):
    if has_element("nvvp8dec") or has_element("nvh264dec"):
        pytest.skip("the stand-in decoders take the names of NVDEC's")
    made = "videotestsrc num-buffers=1 ! vp8enc ! matroskamux ! filesink location=a.mkv"
    assert gst_launch(made, cwd=tmp_path).returncode == 0
    plugin = f"--gst-plugin-load={BUILD}/tests/harness/nvcodec.stand-in"
    line = f"{plugin} cudaurisrc backend={backend} uri=a.mkv ! fakesink"
    ran = gst_launch(line, cwd=tmp_path, env={"GST_DEBUG": "cudaurisrc:4"})
    expected = "vp8dec" if backend == "cpu" else "nvvp8device1dec"
    assert (ran.returncode, re.findall(r"decoder: (\w+)", ran.stderr)) == (0, [expected])
