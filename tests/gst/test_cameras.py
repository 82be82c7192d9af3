"""cudaurisrc on a real RTSP server, and on a stand-in for a webcam."""

import json
import re
import time
from itertools import pairwise

import cv2
import numpy as np
import pytest
from PIL import Image

import harness
from cudavision.card import Card
from support import models, reference
from support.commands import run
from support.launching import Launch
from support.machine import ON_STAND_IN
from support.needs import need_decoder, need_element
from support.pipelines import CPU, ROUTES, SECOND, Pipeline, app_sink, cpu_and_gpu
from support.recordings import assert_shows, ffmpeg, gradient
from support.rtsp import PASSWORD, Server, free_port, needs_server, wait_until
from support.stand_in_cameras import WebServer, live_mjpeg, mjpeg_part
from support.webcam import plug_in, plug_in_with

RED = (1, 0, 0)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    card = Card(labels=models.COLORS, **models.SMALL_INPUT)
    return models.save(models.MeanColor(), tmp_path_factory.mktemp("model") / "model.pt", card)


def camera(uri, options="", backend="cpu"):
    return f'cudaurisrc name=camera backend={backend} uri="{uri}" {options}'


def mean_color(frame):
    return tuple(reference.to_rgb(frame).mean(axis=(0, 1)))


def error_from(uri, options=""):
    with Pipeline(f"{camera(uri, options)} reconnect=false ! fakesink") as pipeline:
        return pipeline.error()


@needs_server
@cpu_and_gpu
@pytest.mark.parametrize(
    ("codec", "offered", "transport", "audio"),
    [
        ("h264", "tcp", "tcp", True),
        ("h264", "udp", "auto", False),
        ("h265", "udp", "udp", True),
        ("mjpeg", "tcp", "auto", False),
    ],
)
def test_codecs_and_transports(route, codec, offered, transport, audio, tmp_path):
    if ON_STAND_IN and codec != "mjpeg":
        pytest.skip("the stand-in has no decoder, so one codec tells all")
    if codec != "mjpeg":
        need_decoder(codec, route.backend)
    with Server(tmp_path, codec, [offered], audio, login=True) as server:
        source = camera(server.start().uri, f"transport={transport} reconnect=false", route.backend)
        with Pipeline(f"{source} ! {app_sink()}") as pipeline:
            frames = [pipeline.pull() for _ in range(8)]
            [connected] = pipeline.take("cudaurisrc")
        assert f"with {offered.upper()}, 1 track" in server.log.read_text()
    for frame in frames:
        assert (frame.memory, frame.width, frame.height) == (route.memory, 320, 240)
        assert mean_color(frame) == pytest.approx(RED, abs=0.03)
    assert all(first.pts < second.pts for first, second in pairwise(frames))
    assert connected["decoder"].startswith("nv") == (route.backend == "cuda" and not ON_STAND_IN)


@needs_server
@pytest.mark.parametrize(
    ("backend", "place"),
    [("cpu", "avdec_h264.sink"), pytest.param("cuda", "nvh264dec.src", marks=pytest.mark.real_gpu)],
)
def test_a_frame_in_several_slices_does_not_wait_for_the_next_one(backend, place, tmp_path):
    need_decoder("h264", backend)
    places = ["rtpjitterbuffer.src", place]
    arrivals, latest = harness.Arrivals(places), dict.fromkeys(places, 0)

    def has_last_frame_passed():
        for place in places:
            latest[place] = arrivals.take(place)[:, 1].max(initial=latest[place])
        return min(latest.values()) == max(latest.values()) > 0

    with Server(tmp_path) as server:
        server.send(encoder="option-string=slices=3")
        source = camera(server.start().uri, "timeout=60", backend)
        with Pipeline(f"{source} ! {app_sink()}") as pipeline:
            pipeline.pull()
            server.feed.raw.pause()
            wait_until(has_last_frame_passed)


@needs_server
@pytest.mark.torch
@pytest.mark.parametrize(
    "route", [ROUTES[0], pytest.param(*ROUTES[2].values, marks=pytest.mark.real_gpu, id="gpu")]
)
def test_results_resume_and_a_second_camera_never_pauses(route, model, tmp_path):
    need_decoder("h264", route.backend)
    with Server(tmp_path) as first, Server(tmp_path) as second:
        classify = f"cudaclassify backend={route.backend} model={model}"
        steady = f"cudaurisrc backend={route.backend} uri={second.start().uri}"
        with Pipeline(
            f"{camera(first.uri, 'timeout=1', route.backend)} ! {classify} name=results "
            f"! {app_sink()} {steady} ! {classify} name=steady ! fakesink sync=true"
        ) as pipeline:
            for name in ["results", "steady"]:
                pipeline.raw.watch(name, "src")
            states = []

            def comes_back():
                returned = time.monotonic()
                wait_until(
                    lambda: max(pipeline.raw.passages("results", "src"), default=0) > returned
                )
                wait_until(
                    lambda: (
                        states.extend(pipeline.take("cudaurisrc"))
                        or states[-1]["state"] == "connected"
                    )
                )
                assert time.monotonic() - returned < 5
                time.sleep(0.3)

            def goes_away():
                count = len(states)
                wait_until(
                    lambda: (
                        states.extend(pipeline.take("cudaurisrc"))
                        or any(each["state"] == "disconnected" for each in states[count:])
                    )
                )

            goes_away()  # as it is down at the start
            wait_until(lambda: pipeline.raw.passages("steady", "src"))
            first.start(), comes_back()
            first.kill(), goes_away(), time.sleep(4)
            first.start(), comes_back()
            first.freeze(), goes_away(), time.sleep(2)
            first.thaw(), comes_back()
            first.kill(), goes_away(), first.send(640, 360)
            first.start(), comes_back()

            stats = pipeline.raw.get("results", "stats")
            # On a busy machine, the first frames of the new size may still be on their way.
            frames = [pipeline.pull() for _ in range(stats["frames"] + 15)]
            gaps = np.diff([*pipeline.raw.passages("steady", "src"), time.monotonic()])
            assert not pipeline.take("eos")
    assert gaps.max() < 0.9, "which is less than any time that the first camera was away"
    assert stats["reconnects"] == 3
    assert (frames[0].width, frames[-1].width) == (320, 640)
    assert all(one.pts < other.pts for one, other in pairwise(frames))
    assert {frame.classes[0][0] for frame in frames} == {"red"}
    reasons = " ".join(each["reason"] for each in states)
    assert "cannot be reached" in reasons
    assert "sent no video for 1 s" in reasons


@needs_server
def test_what_is_wrong_is_named(tmp_path):
    with Server(tmp_path, "mjpeg", login=True) as server:
        server.start()
        for uri, options, cause in [
            (f"rtsp://viewer:wrong@{server.address}", "", "refused the user or the password"),
            (f"rtsp://{server.address}", "", "wants a user and a password"),
            (server.uri.replace("/cam", "/offline"), "", "has no stream at this path"),
            (server.uri.replace("/cam", "/typo"), "", "Check the path"),
            (server.uri, "transport=udp", "transport"),
            (f"rtsp://127.0.0.1:{free_port()}/cam", "", "cannot be reached"),
            ("rtsp://", "", "is no RTSP address"),
            ("rtsp://127.0.0.1:secret/cam", "", "a password with no @ after it"),
            ("viewer:secret@127.0.0.1/cam", "", "seems to hold a password"),
            (" ", "", "No uri is set"),
        ]:
            assert cause in error_from(uri, options)


@needs_server
def test_without_reconnect_a_lost_camera_is_an_error(tmp_path):
    need_decoder("h264")
    with Server(tmp_path) as server:
        source = camera(server.start().uri, "reconnect=false")
        with Pipeline(f"{source} ! {app_sink()}") as pipeline:
            pipeline.pull()
            server.kill()
            assert f"The camera {server.uri}" in pipeline.error()


@needs_server
@pytest.mark.torch
def test_a_password_as_it_is_typed_works_and_shows_nowhere(model, tmp_path):
    need_decoder("h264")
    with Server(tmp_path, login=True) as server:
        uri = f"rtsp://viewer:{PASSWORD}@{server.start().address}"
        line = f"-mvt {camera(uri)} ! cudaclassify model={model} ! cudareport ! fakesink"
        # Higher levels log the launch line itself.
        with Launch(line, tmp_path, {"GST_DEBUG": "3,rtspsrc:5"}) as launch:
            wait_until(lambda: '"label":"red"' in launch.printed, 60)
            server.kill()
            wait_until(lambda: "cannot be reached" in launch.printed)
            assert launch.interrupt() == 0
    assert f'"stream-id":"rtsp://{server.address}"' in launch.printed
    assert "s3cr" not in launch.printed


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("rtsp://u:hun/ter2@{}/a?channel=1", "rtsp://{}/a?channel=1"),
        (" RTSP://u:hunter2%@{}/a\r", "rtsp://{}/a"),
        ("rtsp://{}/a?user=u&Password=hunter2&b=1", "rtsp://{}/a?user=u&Password=***&b=1"),
        ("rtsp://u:x@{}/hunter2@y", "rtsp://***@y"),
        ("http://u:hunter2@{}/a.mp4?token=hunter2", "http://{}/a.mp4?token=***"),
    ],
)
def test_passwords_in_other_places(typed, shown):
    host = f"127.0.0.1:{free_port()}"
    error = error_from(typed.format(host))
    assert shown.format(host) in error
    assert "ter2" not in error


@needs_server
@pytest.mark.measures_memory
def test_200_reconnects_leave_memory_threads_and_descriptors_flat(tmp_path):
    need_decoder("h264")
    cameras, rounds = 25, 10
    with Server(tmp_path) as server:
        server.send(64, 48, rate=15)
        branch = f"cudaurisrc backend=cpu latency=20 uri={server.uri} ! fakesink "
        env = {"MALLOC_ARENA_MAX": "1"}  # or freed memory would stay with the threads that had it
        with Launch("-m " + cameras * branch, tmp_path, env) as launch:
            usage = []
            for _ in range(rounds):
                # On a busy machine a camera may time out, and so connect twice in a round.
                wanted = launch.printed.count(")connected") + cameras
                server.start()
                wait_until(lambda wanted=wanted: launch.printed.count(")connected") >= wanted, 90)
                usage.append(launch.usage())
                server.kill()
            assert launch.interrupt() == 0
    growth = np.median(usage[-3:], axis=0) - np.median(usage[1:4], axis=0)
    print(f"growth {growth} from {usage[1]}")
    # A leak of one thread or descriptor a reconnect would give 150, and of 50 kB, 7.5 MB.
    assert max(growth[1:]) < 10
    assert growth[0] < 7.5e6


@needs_server
@pytest.mark.torch
@pytest.mark.parametrize("is_down", [False, True], ids=["camera up", "camera down"])
def test_ctrl_c_leaves_a_playable_file_and_whole_lines(is_down, model, tmp_path):
    report = tmp_path / "results.jsonl"
    with Server(tmp_path) as server:
        line = (
            f"-e {camera(server.start().uri, backend='auto')} ! cudaclassify model={model} "
            f"! cudareport location={report} ! x264enc speed-preset=ultrafast ! mp4mux "
            "! filesink location=out.mp4"
        )
        with Launch(line, tmp_path) as launch:
            wait_until(lambda: report.exists() and report.read_text().count("\n") > 20, 60)
            if is_down:
                server.kill()
                wait_until(lambda: "Reconnecting" in launch.printed)
            assert launch.interrupt() == 0, launch.printed
    lines = list(map(json.loads, report.read_text().splitlines()))
    video = cv2.VideoCapture(str(tmp_path / "out.mp4"))
    assert sum(1 for _ in iter(video.grab, False)) == len(lines)


@needs_server
@pytest.mark.parametrize("end", ["fakesink", "x264enc ! mp4mux ! queue ! filesink location=a.mp4"])
def test_a_camera_that_never_came_holds_up_no_plain_sink(end, tmp_path, monkeypatch):
    need_decoder("h264")
    monkeypatch.chdir(tmp_path)
    with Server(tmp_path) as server:
        down = f"cudaurisrc backend=cpu uri=rtsp://127.0.0.1:{free_port()}/a ! {end}"
        with Pipeline(f"{camera(server.start().uri)} ! fakesink sync=true {down}") as pipeline:
            wait_until(lambda: pipeline.raw.get("camera", "stats")["frames"] > 20)


def test_an_end_of_stream_ends_a_camera_that_never_came():
    with Pipeline(f"{camera(f'rtsp://127.0.0.1:{free_port()}/a')} ! fakesink") as pipeline:
        wait_until(lambda: pipeline.take("cudaurisrc"))
        pipeline.raw.send_eos()
        pipeline.finish()


@needs_server
@pytest.mark.torch
def test_under_overload_frames_are_dropped_and_latency_stays_bounded(model, tmp_path):
    need_decoder("h264")
    with Server(tmp_path) as server:
        slow = f"identity sleep-time=200000 ! cudaclassify name=c backend=cpu model={model}"
        with Pipeline(f"{camera(server.start().uri, 'latency=0')} ! {slow} ! fakesink") as pipeline:
            wait_until(lambda: pipeline.raw.get("c", "stats")["frames"] >= 20)
            source, classifier = (pipeline.raw.get(name, "stats") for name in ["camera", "c"])
    # It is 3 s behind by now if it keeps every frame.
    assert 0.05 * SECOND < source["latency"] < SECOND
    assert classifier["drops"] >= source["drops"] > 3 * source["frames"]


@needs_server
def test_it_pauses_and_starts_again(tmp_path):
    need_decoder("h264")
    with Server(tmp_path) as server:
        with Pipeline(f"{camera(server.start().uri)} ! {app_sink()}") as pipeline:
            times = [pipeline.pull().pts]
            pipeline.raw.pause(), time.sleep(0.5), pipeline.raw.play()
            times += [pipeline.pull().pts for _ in range(10)]
            assert 0 < min(np.diff(times)) <= max(np.diff(times)) < 0.45 * SECOND
            pipeline.raw.stop(), pipeline.raw.play()
            assert mean_color(pipeline.pull()) == pytest.approx(RED, abs=0.03)
        assert server.log.read_text().count("is reading from") == 2


@cpu_and_gpu
@pytest.mark.parametrize("kind", ["MJPEG", "YUY2"])
def test_a_webcam_is_unplugged_and_comes_back(route, kind, tmp_path):
    device = tmp_path / "video0"
    plug_in(device, kind, 320, 240)
    with Pipeline(f"{camera(f'v4l2://{device}', '', route.backend)} ! {app_sink()}") as pipeline:
        frames = [pipeline.pull()]
        device.unlink()
        wait_until(lambda: any("is unplugged" in text for text in pipeline.take("warning")))
        plug_in(device, kind, 640, 480)
        while frames[-1].width == 320:
            frames.append(pipeline.pull())
        assert pipeline.raw.get("camera", "stats")["reconnects"] == 1
    for frame in [frames[0], frames[-1]]:
        assert frame.memory == route.memory
        assert mean_color(frame) == pytest.approx(RED, abs=0.03)
    assert all(one.pts < other.pts for one, other in pairwise(frames))


@pytest.mark.parametrize(
    ("modes", "options", "wanted"),
    [
        (
            [
                ("YUY2", 160, 120, "120/1"),
                ("MJPEG", 320, 240, "{120/1,30/1}"),
                ("MJPEG", 1280, 720, "{60/1,30/1,5/1}"),
                ("MJPEG", 1920, 1080, "5/1"),
                ("YUY2", 1600, 900, "30/1"),
            ],
            "",
            (1280, 30, "jpegdec"),
        ),
        ([("YUY2", 640, 480, "60/1"), ("MJPEG", 320, 240, "15/1")], "", (320, 15, "jpegdec")),
        (
            [("YUY2", 160, 120, "90/1"), ("YUY2", 640, 480, "30/1"), ("YUY2", 1280, 720, "10/1")],
            "",
            (640, 30, ""),
        ),
        (
            [("MJPEG", 640, 480, "30/1"), ("YUY2", 160, 120, "90/1")],
            "webcam-caps=video/x-raw",
            (160, 90, ""),
        ),
    ],
)
def test_a_webcams_mode(modes, options, wanted, tmp_path):
    plug_in_with(tmp_path / "video0", modes)
    with Pipeline(f"{camera(f'v4l2://{tmp_path}/video0', options)} ! {app_sink()}") as pipeline:
        frame = pipeline.pull()
        rate = re.search(r"framerate=\(fraction\)(\d+)", pipeline.raw.output_caps("camera"))[1]
        assert (frame.width, int(rate), pipeline.take("cudaurisrc")[0]["decoder"]) == wanted


@pytest.mark.parametrize("sampling", ["yuvj422p", "yuvj444p"])
def test_mjpeg_keeps_its_colours_however_it_is_sampled(sampling, tmp_path):
    """Webcams often claim a limited range, as this one does."""
    need_element("avdec_mjpeg")
    need_element("souphttpsrc")
    jpeg, device = tmp_path / "a.jpg", tmp_path / "video0"
    gradient((136, 96)).save(tmp_path / "a.png")
    ffmpeg(f"-i a.png -q 2 -pix_fmt {sampling} a.jpg", tmp_path)
    plug_in_with(device, [("MJPEG", 136, 96, "30/1,colorimetry=bt709")], jpeg.read_bytes())
    with WebServer({"/a": live_mjpeg(mjpeg_part(jpeg.read_bytes()))}) as server:
        for uri in [server.uri("/a"), f"v4l2://{device}", jpeg]:
            with Pipeline(f"{camera(uri)} ! {app_sink()}") as pipeline:
                assert_shows(pipeline.pull(), Image.open(jpeg), CPU)


def test_jpeg_of_a_rare_sampling_is_right_or_refused(tmp_path):
    need_element("jpegdec")
    jpeg, device = tmp_path / "a.jpg", tmp_path / "video0"
    picture, option = np.asarray(gradient((136, 96))), cv2.IMWRITE_JPEG_SAMPLING_FACTOR
    cv2.imwrite(str(jpeg), picture, [option, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_440])
    with Pipeline(f"{camera(jpeg)} ! {app_sink()}") as pipeline:
        assert_shows(pipeline.pull(), Image.open(jpeg), CPU)
    cv2.imwrite(str(jpeg), picture, [option, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_411])
    plug_in_with(device, [("MJPEG", 136, 96, "30/1")], jpeg.read_bytes())
    for uri in [jpeg, f"v4l2://{device}"]:
        assert "sampled as 4:1:1" in error_from(uri)


def test_a_webcam_that_is_absent(tmp_path):
    if run("gst-inspect-1.0", "--exists", "v4l2src").returncode != 0:
        pytest.skip("GStreamer has no v4l2src")
    with Launch("cudaurisrc uri=/dev/video999 reconnect=false ! fakesink", tmp_path) as launch:
        assert launch.process.wait(30) != 0
    assert "The camera /dev/video999 is unplugged" in launch.printed


def test_a_webcam_that_lacks_the_mode(tmp_path):
    plug_in(tmp_path / "video0", "YUY2", 32, 24)
    assert "lacks the format" in error_from(f"v4l2://{tmp_path}/video0", "webcam-caps=image/jpeg")
    assert "must be caps" in error_from(f"v4l2://{tmp_path}/video0", "webcam-caps=,")
