"""The wall of cameras, with cudacompositor on a GPU and with compositor elsewhere."""

import signal
import subprocess
import sys

import cv2
import numpy as np
import pytest

from support import reference
from support.commands import run
from support.detectors import BACKGROUND, LEVELS, YOLO, painted
from support.machine import ROOT
from support.needs import need_element
from support.pipelines import APP_SOURCE, Pipeline
from support.rtsp import Server, free_port, needs_server, wait_until

FRAMES = 10


@pytest.fixture
def wall(tmp_path):
    """The command, without its sources."""
    need_element("cudacompositor", "compositor")
    model = YOLO.save(tmp_path, corners=())
    example = ROOT / "examples/camera_wall.py"
    return [sys.executable, example, "--model", model, "-o", tmp_path / "wall.mkv"]


def pictures_in(path):
    """Each as rows and columns of tiles, in RGB."""
    video = cv2.VideoCapture(str(path))
    for _ in iter(video.grab, False):
        picture = video.retrieve()[1][..., ::-1]
        yield picture.reshape(-1, 360, picture.shape[1] // 640, 640, 3).swapaxes(1, 2)


def save_clip(path, color, scale):
    """A rectangle of that colour fills the middle of the frame."""
    box = [scale * each for each in (120, 60, 80, 60)]
    rgb = painted(320 * scale, 180 * scale, [None] * color + [box]).planes[0]
    plain = path.with_name("clip.mkv")
    with Pipeline(f"{APP_SOURCE} ! x264enc ! matroskamux ! filesink location={plain}") as pipeline:
        for _ in range(FRAMES):
            pipeline.push(reference.encode_yuv("I420", rgb, "bt709", limited=True))
        pipeline.raw.end("in")
        pipeline.finish()
    return plain.rename(path)


def test_each_video_has_its_tile_with_its_object_marked(wall, tmp_path):
    names = ['a "red" -one ! fakesink.mkv', "green\\.mkv", "blå.mkv"]
    clips = [save_clip(tmp_path / name, color, color + 1) for color, name in enumerate(names)]
    ran = run(*wall, *clips)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    pictures = list(pictures_in(tmp_path / "wall.mkv"))
    assert len(pictures) == FRAMES
    *tiles, spare = pictures[-1].reshape(4, 360, 640, 3).astype(int)
    assert spare[8:, 8:].max() < 10
    for color, tile in enumerate(tiles):
        assert tile[180, 280].argmax() == color
        assert tile[180, 280, color] > LEVELS[color] - 30
        assert abs(tile[20:60, 20:200] - BACKGROUND).max() < 10
        assert np.ptp(tile[100:116, 240:300]) > 100  # the label


@needs_server
def test_a_camera_that_is_down_leaves_its_tile_black(wall, tmp_path):
    output, down = tmp_path / "wall.mkv", f"rtsp://127.0.0.1:{free_port()}/cam"
    with Server(tmp_path) as server:
        server.send(source="pattern=snow")  # which makes the file grow
        process = subprocess.Popen([*wall, down, server.start().uri], stdout=subprocess.DEVNULL)
        try:
            wait_until(lambda: output.exists() and output.stat().st_size > 50_000, 60)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 0
        finally:
            process.kill()
    *_, [(lost, live)] = pictures_in(output)
    assert lost[:, :-8].max() < 10
    assert live[:, 160:480].mean() > 100
