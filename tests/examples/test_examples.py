"""Each example, run as its README says."""

import json
import os
import queue
import re
import socket
import subprocess
import sys
import threading
import time

import cv2
import numpy as np
import pytest
from PIL import Image

import harness
from cudavision.card import Card
from support import models, reference
from support.cases import assert_within_one_level
from support.commands import run
from support.frames import Frame
from support.launching import Launch
from support.machine import BUILD, ROOT
from support.pipelines import Pipeline, app_sink, each_route_and_format, has_gpu, process
from support.rtsp import Server, needs_server, wait_until
from support.webcam import plug_in

DEVICE = "cuda:0" if has_gpu() else "cpu"


@pytest.fixture
def model(tmp_path):
    card = Card(labels=models.COLORS, **models.SMALL_INPUT)
    return models.save(models.MeanColor(), tmp_path / "model.pt", card)


class Embed:
    def __init__(self, model, env=None):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        self.process = subprocess.Popen([BUILD / "examples/embed", model], env=env, **pipes)
        self.lines = queue.Queue()
        threading.Thread(target=lambda: list(map(self.lines.put, self.process.stdout))).start()

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.process.stdin.close()
        try:
            assert failure or self.process.wait(60) == 0
        finally:
            self.process.kill()

    def ask(self, command, answer=None):
        print(command, file=self.process.stdin)
        while answer and answer not in (line := self.lines.get(timeout=60)):
            assert not line.startswith("Error")
        return answer and line

    def gpu_bytes(self):
        query = ["--query-compute-apps=pid,used_memory", "--format=csv,noheader,nounits"]
        own = re.search(
            rf"^{self.process.pid}, (\d+)", run("nvidia-smi", *query).stdout, re.MULTILINE
        )
        # In a container, nvidia-smi may know no process by its number.
        return int(own[1]) << 20 if own else -harness.free_gpu_bytes()

    def stats(self, name):
        line = self.ask(f"stats {name}", f"{name}: cudavision-stats")
        return {key: int(value) for key, value in re.findall(r"(\w+)=\(guint64\)(\d+)", line)}


@needs_server
@pytest.mark.torch
@pytest.mark.native
def test_the_application_adds_changes_and_removes_cameras(model, tmp_path):
    with Server(tmp_path) as red, Server(tmp_path) as blue, Embed(model) as application:
        blue.send(source="pattern=blue")
        application.ask(f"add door {red.start().uri}", f"door: red on {DEVICE}")
        application.ask(f"add yard {blue.start().uri}", "yard: blue")
        (tmp_path / "german.txt").write_text("rot\ngrün\nblau\n")
        application.ask("set yard blur sigma 3")
        application.ask(f"set yard classifier labels {tmp_path}/german.txt", "yard: blau")
        application.ask("remove door")
        application.ask("stats door", "There is no door")
        frames = application.stats("yard")["frames"]
        wait_until(lambda: application.stats("yard")["frames"] > frames + 5)
        wait_until(lambda: "destroyed" in red.log.read_text())


@needs_server
@pytest.mark.torch
def test_ten_pipelines_in_a_row_on_one_context(model, tmp_path):
    with Server(tmp_path) as server, Embed(model) as application:
        server.start()
        for index in range(10):
            application.ask(f"add c{index} {server.uri}", f"c{index}: red on {DEVICE}")
            application.ask("restart")


@needs_server
@pytest.mark.real_gpu
@pytest.mark.traces
def test_32_cameras_come_and_go_for_three_minutes(model, tmp_path):
    log = tmp_path / "trace.txt"
    tracer = str(BUILD / "tests/harness/cuda-trace.inject")
    env = os.environ | {"CUDA_INJECTION64_PATH": tracer, "CUDAVISION_TRACE": str(log)}
    with Server(tmp_path) as one, Server(tmp_path) as other, Embed(model, env) as application:
        servers = [one, other]
        for server in servers:
            server.send(1280, 720, 15, "pattern=ball background-color=0xffff0000")
            server.start()

        def add(index):
            application.ask(f"add c{index} {servers[index % 2].uri}")
            application.ask(f"set c{index} blur sigma 1")

        def frames():
            return np.array([application.stats(f"c{index}")["frames"] for index in range(32)])

        list(map(add, range(32)))
        start, used, rounds = time.monotonic(), [], 0
        while time.monotonic() - start < 180 or rounds < 12:  # which take longer on a busy GPU
            before = frames()
            wait_until(lambda before=before: time.sleep(0.5) or (frames() > before + 45).all(), 60)
            used.append(application.gpu_bytes())
            servers[rounds % 2].kill()
            for index in range(rounds % 8, 32, 8):
                application.ask(f"remove c{index}"), add(index)
            servers[rounds % 2].start()
            rounds += 1
    with log.open() as trace:
        copies = [line.split() for line in trace if "load " in line]
    largest = max(int(size) for _, kind, size in copies if kind in ("upload", "download"))
    third = len(used) // 3
    growth = np.median(used[-third:]) - np.median(used[1 : third + 1])
    print(f"{rounds} rounds, largest copy {largest} B, growth {growth / 1e6:.0f} MB")
    print("MB in each round:", [round(each / 1e6) for each in used])
    assert largest < 1280 * 720 // 2, "a plane crossed"
    # About half a frame for each reconnect between the two.
    assert growth < 100e6


@pytest.mark.torch
def test_frames_come_as_tensors(tmp_path):
    Image.new("RGB", (201, 133), (200, 100, 30)).save(tmp_path / "a.png")
    example = [sys.executable, ROOT / "examples/frames_as_tensors.py"]
    ran = run(*example, tmp_path / "a.png")
    assert ran.stdout == f"[3, 133, 201] on {DEVICE}: RGB 200 100 30\n", ran.stderr
    assert "No such file" in run(*example, tmp_path / "absent.png").stderr


@each_route_and_format
@pytest.mark.native
def test_the_threshold_filter(route, format):
    harness.load_plugin(str(BUILD / "examples/threshold/libgstcudathreshold.so"))
    frame = Frame.noise(format, 67, 35, limited=format == "NV12")
    black, span = reference.black_and_span(frame)
    is_white = np.floor(reference.luma(frame) + 0.5) >= black + 0.3 * span
    output = process(route.element("threshold", level=0.3), frame, route.memory)
    assert_within_one_level(output.planes, reference.in_gray(frame, black + span * is_white))


def line_with(word, uri):
    page = (ROOT / "examples/README.md").read_text().replace("\\\n", "")
    [line] = [
        line for line in re.findall(r"^gst-launch-1\.0 (.*)", page, re.MULTILINE) if word in line
    ]
    return re.sub(r"uri=\S+", f"uri={uri}", line)


@pytest.mark.torch
def test_the_line_for_a_webcam(model, tmp_path):
    plug_in(tmp_path / "video0", "MJPEG", 320, 240)
    line = line_with("autovideosink", f"v4l2://{tmp_path}/video0").replace("model.pt", str(model))
    with Pipeline(
        line.replace("autovideosink", f"video/x-raw,format=RGB ! {app_sink()}")
    ) as pipeline:
        picture = pipeline.pull().planes[0]
    assert picture[-1, -1, 0] > 240
    assert picture[..., 1].max() > 200  # the label's letters


@needs_server
@pytest.mark.torch
def test_the_line_for_events(model, tmp_path):
    events = tmp_path / "events.jsonl"
    with (
        Server(tmp_path) as server,
        Launch(line_with("events", server.start().uri), tmp_path) as launch,
    ):
        wait_until(lambda: events.exists() and events.stat().st_size, 60)
        assert launch.interrupt() == 0
    assert json.loads(events.read_text())["label"] == "red"


@needs_server
def test_the_line_for_a_recording_outlasts_a_change_of_size(tmp_path):
    with Server(tmp_path) as server:
        line = line_with("cudamask", server.start().uri)
        with Launch(f"-m {line}", tmp_path) as launch:
            wait_until(lambda: ")connected" in launch.printed, 60), time.sleep(0.5)
            server.kill(), server.send(640, 360, source="pattern=blue"), server.start()
            wait_until(lambda: launch.printed.count(")connected") == 2), time.sleep(1)
            assert launch.interrupt() == 0, launch.printed
    video = cv2.VideoCapture(str(tmp_path / "recording.mp4"))
    first, *_, last = (video.retrieve()[1] for _ in iter(video.grab, False))
    assert first.shape == last.shape == (720, 1280, 3)
    assert (first[500, 640].argmax(), last[500, 640].argmax()) == (2, 0)
    assert max(first[100, 400].max(), last[100, 400].max()) < 10


@needs_server
@pytest.mark.torch
def test_the_line_for_a_restream(model, tmp_path):
    with Server(tmp_path) as server, socket.socket(type=socket.SOCK_DGRAM) as player:
        player.bind(("127.0.0.1", 0)), player.settimeout(60)
        line = line_with("udpsink", server.start().uri)
        with Launch(line.replace("5004", str(player.getsockname()[1])), tmp_path):
            (tmp_path / "got.ts").write_bytes(b"".join(player.recv(2000) for _ in range(20)))
    picture = cv2.VideoCapture(str(tmp_path / "got.ts")).read()[1]
    assert picture[-1, -1, 2] > 220
    assert picture[..., 1].max() > 150  # the label's letters
