import os
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from cudavision import pipeline
from cudavision._pipeline import GStreamer
from cudavision.card import Card
from cudavision.cli import main
from cudavision.demo import decoding_of
from support import models, reference
from support.commands import cudavision, gst_launch
from support.mp4 import mark_as_sideways
from support.needs import need_element
from support.pipelines import Pipeline, app_sink, has_gpu
from support.recordings import ffmpeg

pytestmark = pytest.mark.torch

AWKWARD_LABEL = 'röd, "red"; \\ ! pts=(x)1'


@pytest.fixture
def demo(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, which has already loaded libtorch."""
    need_element("x264enc", "nvh264enc")
    card = Card(labels=[AWKWARD_LABEL, "green", "blue"], **models.AS_IT_IS)
    model = models.save(models.MeanColor(), tmp_path / "colors.pt", card)
    monkeypatch.setenv("CUDAVISION_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        words = ["demo", *map(str, arguments), "--model", str(model)]
        return subprocess.CompletedProcess(words, main(words), *capsys.readouterr())

    return run


def read_video(path):
    video = cv2.VideoCapture(str(path))
    assert int(video.get(cv2.CAP_PROP_FOURCC)).to_bytes(4, "little") in (b"h264", b"avc1")
    frames = []
    while (frame := video.read()[1]) is not None:
        frames.append(frame[..., ::-1].astype(np.int16))
    return frames, video.get(cv2.CAP_PROP_FPS)


def test_with_no_arguments_the_ball_crosses_a_cat(resnet, tmp_path):
    need_element("x264enc", "nvh264enc")
    (tmp_path / "resnet18.a1_in1k.pt").symlink_to(resnet)
    ran = cudavision("demo", env={"CUDAVISION_CACHE": str(tmp_path)}, cwd=tmp_path)
    assert ran.returncode == 0, ran.stderr
    on_gpu = has_gpu() and torch.cuda.is_available()
    assert f"Back end: {'GPU (cuda:0)' if on_gpu else 'CPU'}" in ran.stdout
    assert re.search(r"Classes in 150 frames:\n +\d+ (tabby|tiger cat|Egyptian cat)", ran.stdout)

    frames, rate = read_video(tmp_path / "demo.mp4")
    assert (len(frames), rate, frames[0].shape) == (150, 30, (300, 450, 3))
    assert abs(frames[-1] - frames[0]).mean() < 3
    changes = [(abs(frames[index] - frames[0]) > 30).sum(axis=(0, 2)) for index in (45, 75, 105)]
    centres = [np.average(np.arange(450), weights=change) for change in changes]
    assert centres == pytest.approx([373, 222, 71], abs=50)


def test_file_names_and_labels_stay_text_and_the_printed_line_runs(demo, tmp_path):
    name = '-it\'s a "b" ! c=d, (é); $HOME \\n'
    Image.new("RGB", (65, 49), "red").save(tmp_path / f"{name}.png")
    ran = demo(tmp_path / f"{name}.png", tmp_path / f"{name}.mp4")
    assert ran.returncode == 0, ran.stderr
    assert "  0% frame 1: " in ran.stdout
    assert f"150 {AWKWARD_LABEL} (" in ran.stdout

    (tmp_path / f"{name}.mp4").unlink()
    [line] = re.findall(r"^  (gst-launch-1.0 .*)", ran.stdout, re.MULTILINE)
    subprocess.run(["bash", "-c", line], check=True, capture_output=True)
    frames, _ = read_video((tmp_path / f"{name}.mp4").rename(tmp_path / "again.mp4"))
    assert (len(frames), frames[0].shape) == (150, (48, 64, 3))


@pytest.mark.parametrize(
    ("clip", "decoders", "frames", "height"),
    [
        ("bear_vp9_161x121.webm", "vp9dec nvvp9dec", 30, 121),
        ("skyline_h264_fullrange.mp4", "avdec_h264 nvh264dec", 7, 720),
        ("rooftops_h265_10bit.mov", "avdec_h265 nvh265dec", 5, 720),
    ],
)
def test_real_clips(demo, data, clip, decoders, frames, height, tmp_path):
    need_element(*decoders.split())
    ran = demo(data / "clips" / clip, "out.mp4")
    assert ran.returncode == 0, ran.stderr
    assert re.search(r"^ +\d+% frame 1: ", ran.stdout, re.MULTILINE)
    written, _ = read_video(tmp_path / "out.mp4")
    assert len(written) == frames
    assert min(written[0].shape[:2]) == pytest.approx(height, abs=1)
    assert written[0].std() > 10


def test_a_video_at_a_variable_rate_keeps_its_last_frames(demo, tmp_path):
    need_element("avdec_h264", "nvh264dec")
    slow_end = "-vf 'setpts=(N+4*max(N-7\\,0))/(25*TB)' -fps_mode vfr -bf 0"
    ffmpeg(f"-f lavfi -i testsrc=s=320x192:d=0.4 {slow_end} -pix_fmt yuv420p in.mkv", tmp_path)
    assert demo("in.mkv", "out.mp4").returncode == 0
    assert len(read_video(tmp_path / "out.mp4")[0]) == 10


def test_a_video_that_is_stored_sideways(demo, tmp_path):
    need_element("x264enc")
    need_element("avdec_h264", "nvh264dec")
    made = gst_launch(
        "videotestsrc num-buffers=5 ! video/x-raw,format=NV12,width=320,height=192 ! x264enc "
        "! mp4mux ! filesink location=in.mp4",
        cwd=tmp_path,
    )
    assert made.returncode == 0
    mark_as_sideways(tmp_path / "in.mp4")
    assert demo("in.mp4", "out.mp4").returncode == 0
    assert read_video(tmp_path / "out.mp4")[0][0].shape == (320, 192, 3)


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "There is no file"), (b"", "is empty"), (b"text" * 99, "as a photo or a video")],
)
def test_bad_input_leaves_the_old_output(demo, content, cause, tmp_path):
    if content is not None:
        (tmp_path / "in.mp4").write_bytes(content)
    (tmp_path / "out.mp4").write_text("old")
    ran = demo("in.mp4", "out.mp4")
    assert ran.returncode == 1
    assert cause in ran.stderr
    assert (tmp_path / "out.mp4").read_text() == "old"


def test_an_elements_error_is_shown(demo, tmp_path):
    (tmp_path / "colors.pt").write_bytes(b"")
    ran = demo()
    assert ran.returncode == 1
    assert "is empty" in ran.stderr
    assert not (tmp_path / "demo.mp4").exists()


# x264 plays nvcodec's encoders, within the limits of their pad templates.
NEW = "capsfilter caps=video/x-raw,width=[160,4096],height=[64,4096] ! x264enc speed-preset=1"
LEGACY = "x264enc ! capsfilter caps=video/x-h264,stream-format=byte-stream ! identity"


@pytest.mark.parametrize(
    ("stand_ins", "size", "chosen"),
    [
        ({"nvh264enc": LEGACY, "nvcudah264enc": NEW}, (160, 64), "nvcudah264enc"),
        ({"nvh264enc": LEGACY, "nvcudah264enc": NEW}, (158, 64), "x264enc"),
        ({"nvh264enc": NEW}, (160, 64), "nvh264enc"),
        ({"nvh264enc": NEW}, (160, 62), "x264enc"),
        ({"nvh264enc": NEW}, (4098, 64), "x264enc"),
        ({"nvh264enc": LEGACY}, (160, 64), "x264enc"),
        ({"nvh264enc": f"identity error-after=1 ! {NEW}"}, (160, 64), "x264enc"),
    ],
)
def test_nvenc_is_chosen_where_it_works(demo, stand_ins, size, chosen, monkeypatch):
    need_element("x264enc")
    parse = GStreamer.parse

    # NVENC takes CUDA memory too.
    download = "cudadownload ! " if has_gpu() else ""

    def parse_with_stand_ins(_, line):
        line = re.sub(r"nv\w+enc", lambda name: download + stand_ins[name[0]], line.decode())
        return parse(line.encode())

    monkeypatch.setattr(GStreamer, "has_element", lambda _, name: name in stand_ins)
    monkeypatch.setattr(GStreamer, "parse", parse_with_stand_ins)
    write_video("in.mkv", *size)
    ran = demo("in.mkv", "out.mp4")
    assert ran.returncode == 0, ran.stderr
    assert f"queue ! {chosen} " in ran.stdout
    assert [frame.shape[1::-1] for frame in read_video("out.mp4")[0]] == [size] * 3


def write_video(path, width, height):
    caps = f"video/x-raw,format=I420,width={width},height={height}"
    line = f"videotestsrc num-buffers=3 ! {caps} ! jpegenc ! matroskamux ! filesink"
    with pipeline.Pipeline(line, {"filesink": {"location": path}}) as writing:
        assert writing.run()


def test_names_that_are_not_utf8_and_the_printed_line_runs(tmp_path, monkeypatch, capsysbinary):
    need_element("x264enc")
    name = os.fsdecode(b"caf\xe9 %41")
    (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / name)
    models.save(models.MeanColor(), Path(f"{name}.pt"), Card(**models.SMALL_INPUT))
    write_video(f"{name}.mkv", 64, 48)
    assert main(["demo", f"{name}.mkv", f"{name}.mp4", "--model", f"{name}.pt"]) == 0
    assert len(read_video(Path(f"{name}.mp4").rename(tmp_path / "out.mp4"))[0]) == 3

    [line] = re.findall(rb"^  (gst-launch-1.0 .*)", capsysbinary.readouterr().out, re.MULTILINE)
    subprocess.run(["bash", "-c", line], check=True)
    assert len(read_video(Path(f"{name}.mp4").rename(tmp_path / "again.mp4"))[0]) == 3


def test_the_input_is_never_the_output(demo, tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "in.png")
    assert "would replace" in demo("in.png", "./in.png").stderr
    assert Image.open(tmp_path / "in.png").size == (8, 8)


@pytest.mark.parametrize(
    ("photo", "name", "color"),
    [
        (Image.new("CMYK", (9, 7), (0, 255, 255, 0)), "a.jpg", (255, 0, 0)),
        (Image.new("L", (9, 7), 90), "a.jpg", (90, 90, 90)),
        (Image.new("I;16", (9, 7), 100 * 257), "a.png", (100, 100, 100)),
        (Image.new("RGBA", (9, 7), (9, 9, 9, 0)), "a.png", (255, 255, 255)),
        (Image.new("RGB", (9, 7), "blue").convert("P"), "a.gif", (0, 0, 255)),
    ],
    ids=["cmyk", "grey", "16-bit", "transparent", "palette"],
)
def test_photos_as_editors_save_them(photo, name, color, tmp_path, monkeypatch):
    if photo.mode == "CMYK":
        need_element("avdec_mjpeg")
    monkeypatch.setenv("CUDAVISION_CACHE", str(tmp_path))
    photo.save(tmp_path / name)
    frame = first_frame_of(tmp_path / name)
    assert (frame.width, frame.height) == (8, 6)
    assert 255 * reference.to_rgb(frame)[3, 4] == pytest.approx(color, abs=4)  # of NV12


def first_frame_of(photo):
    line, file, _ = decoding_of(photo)
    line = line.replace("cudaurisrc", f"cudaurisrc uri={file}")
    with Pipeline(f"{line} ! {app_sink(holds=1)}") as pipeline:
        return replace(pipeline.pull(), limited=True, matrix="bt709")


def test_nvcodec_on_a_gpu_that_is_too_old_does_not_make_it_ask_for_cuda(tmp_path, monkeypatch):
    monkeypatch.setattr("cudavision._pipeline.GStreamer.has_element", lambda *_: True)
    Image.new("RGB", (8, 6)).save(tmp_path / "a.png")
    assert (first_frame_of(tmp_path / "a.png").memory == "cuda") == has_gpu()


@pytest.mark.parametrize("name", ["a.jpg", "a.png"])
def test_a_phones_photo_is_turned_upright_and_fitted(name, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDAVISION_CACHE", str(tmp_path))
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (4800, 600), "white").save(tmp_path / name, exif=exif)
    frame = first_frame_of(tmp_path / name)
    assert frame.planes[0].min() > 200, "there are black bars"
    assert (frame.width, frame.height) == (480, 3840)
