"""cudaurisrc on HTTP, HLS, RTMP and SRT, and on the ways in which RTSP cameras differ."""

import time

import numpy as np
import pytest

from support import reference
from support.commands import gst_launch, run
from support.needs import has_element, need_decoder, need_element
from support.pipelines import SECOND, Pipeline, app_sink
from support.receivers import make_certificates
from support.rtsp import PASSWORD, Server, free_port, needs_server, wait_until
from support.stand_in_cameras import (
    BASIC,
    MD5,
    RAW,
    SHA256,
    SOUND,
    UNKNOWN,
    RtspCamera,
    WebServer,
    live_mjpeg,
    mjpeg_part,
    picture,
    without_length,
)

needs_http = pytest.mark.skipif(
    not all(map(has_element, ["souphttpsrc", "multipartdemux"])),
    reason="GStreamer has no souphttpsrc or no multipartdemux",
)


def playing(uri, options=""):
    return Pipeline(f'cudaurisrc name=camera backend=cpu uri="{uri}" {options} ! {app_sink()}')


def error_from(uri, options=""):
    with playing(uri, f"reconnect=false {options}") as pipeline:
        return pipeline.error()


def pull_red(pipeline, count=1):
    frames = [pipeline.pull() for _ in range(count)]
    for frame in frames:
        assert reference.to_rgb(frame).mean(axis=(0, 1)) == pytest.approx((1, 0, 0), abs=0.03)
    return frames


def pull_past_a_reconnect(pipeline, pulled):
    """All the frames up to one of the next connection."""
    wait_until(lambda: pipeline.raw.get("camera", "stats")["reconnects"], 60)
    return pull_red(pipeline, pipeline.raw.get("camera", "stats")["frames"] - pulled + 6)


def wait_for_warning(pipeline, text):
    wait_until(lambda: any(text in each for each in pipeline.take("warning")), 60)


@needs_http
@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("/video", live_mjpeg()),
        ("/control/faststream.jpg", live_mjpeg(mjpeg_part(has_length=False))),
        ("/a.mjpg", live_mjpeg(content_type="application/octet-stream")),
        # An ESP32 sends the boundary after each picture.
        ("/esp32", live_mjpeg(mjpeg_part().removeprefix(b"--frame\r\n") + b"--frame\r\n")),
    ],
)
def test_mjpeg_is_stamped_and_reconnected(path, content):
    with (
        WebServer({path: content}, challenges=[BASIC]) as server,
        playing(server.uri(path)) as pipeline,
    ):
        frames = pull_red(pipeline, 10)
        assert len(server.requests) == 2, (
            "one is refused, and one is both the question and the video"
        )
        server.hang_up()
        frames += pull_past_a_reconnect(pipeline, len(frames))
        assert not pipeline.take("eos")
    assert min(np.diff([frame.pts for frame in frames])) > 0
    assert frames[-1].pts - frames[0].pts > 0.3 * SECOND


@needs_http
@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        (b"image/jpeg", b"image/jpg"),
        (b": image", b":image"),
        (b"Content-Type: image/jpeg\r\n", b""),
        (b"--frame", b"frame"),
    ],
)
def test_mjpeg_with_an_odd_heading(usual, odd):
    content = live_mjpeg(mjpeg_part().replace(usual, odd))
    with WebServer({"/a": content}) as server, playing(server.uri("/a")) as pipeline:
        pull_red(pipeline, 2)
        assert pipeline.take("cudaurisrc")[0]["state"] == "connected"


@needs_http
def test_an_http_camera_that_is_down_at_the_start_holds_up_nothing():
    port = free_port()
    with Pipeline(
        f"cudaurisrc name=camera backend=cpu uri=http://127.0.0.1:{port}/video ! fakesink "
        f"videotestsrc is-live=true ! {app_sink()}"
    ) as pipeline:
        assert pipeline.pull()
        wait_for_warning(pipeline, "cannot be reached")
        with WebServer({"/video": live_mjpeg()}, port=port):
            wait_until(lambda: pipeline.raw.get("camera", "stats")["frames"])


@needs_http
@pytest.mark.parametrize(
    ("path", "content", "requests"),
    [
        ("/red.png", picture("PNG"), 1),
        ("/download", picture("PNG"), 2),
        ("/export", without_length(picture("JPEG")), 2),
        ("/saved.mjpg", mjpeg_part(), 2),
    ],
    ids=["named", "asked", "of unknown length", "multipart"],
)
def test_a_file_on_a_web_server_ends(path, content, requests):
    with WebServer({path: content}) as server, playing(server.uri(path)) as pipeline:
        pull_red(pipeline)
        pipeline.finish()
        assert pipeline.raw.get("camera", "stats")["frames"] == 1
    assert len(server.requests) == requests


@needs_http
def test_a_file_is_never_played_again_and_again_as_a_camera():
    with WebServer({}) as server, playing(server.uri("/video")) as pipeline:
        wait_for_warning(pipeline, "has no stream at this path")
        server.files["/video"] = picture("JPEG")
        assert "was taken for a camera, but is a file" in pipeline.error()


@needs_http
def test_a_download_that_fails_is_an_error_and_not_a_camera_that_is_down():
    with WebServer({}, challenges=[BASIC]) as server:
        for path in ["/download", "/videos/17"]:
            with playing(server.uri(path)) as pipeline:
                assert "Not Found" in pipeline.error()
        with playing(server.uri("/download", "wrong")) as pipeline:
            assert "refused the user or the password" in pipeline.error()
        assert server.wrong_logins == 1


@needs_http
def test_the_user_can_say_what_is_live():
    with WebServer({"/a.avi": live_mjpeg()}) as server:
        with playing(server.uri("/a.avi"), "live=true") as pipeline:
            pull_red(pipeline)
            assert pipeline.take("cudaurisrc")[0]["state"] == "connected"
        with playing(server.uri("/stream"), "live=false") as pipeline:
            assert "Not Found" in pipeline.error()


@needs_server
@pytest.mark.parametrize(
    ("protocol", "element"), [("rtmp", "rtmp2src"), ("hls", "hlsdemux2"), ("srt", "srtsrc")]
)
def test_a_servers_stream_is_stamped_and_reconnected(protocol, element, tmp_path):
    need_element(element)
    need_decoder("h264")
    with Server(tmp_path, also=protocol) as server:
        server.send(64, 48)
        with playing(server.start().uri, "timeout=2") as pipeline:
            frames = pull_red(pipeline, 10)
            server.kill()
            wait_for_warning(pipeline, "Reconnecting")
            server.start()
            frames += pull_past_a_reconnect(pipeline, len(frames))
            assert pipeline.raw.get("camera", "stats")["latency"] < 10 * SECOND
            assert not pipeline.take("eos")
    assert min(np.diff([frame.pts for frame in frames])) > 0


def test_a_missing_plugin_is_named():
    if has_element("srtsrc"):
        pytest.skip("GStreamer has srtsrc")
    error = error_from("srt://127.0.0.1:9?passphrase=hunter2hunter2")
    assert "srt://127.0.0.1:9?passphrase=*** needs GStreamer's element srtsrc" in error


@needs_http
def test_a_format_without_a_plugin_is_named():
    with WebServer({"/a": live_mjpeg()}) as server:
        line = f"cudaurisrc backend=cpu reconnect=false uri={server.uri('/a')} ! fakesink"
        done = gst_launch(line, env={"GST_PLUGIN_FEATURE_RANK": "multipartdemux:0"}, timeout=60)
    assert "sends multipart/x-mixed-replace, for which no decoder" in done.stderr


@needs_http
def test_the_first_track_of_a_container_that_can_be_decoded_is_taken(tmp_path):
    """The first here is blue, and loses its decoders."""
    need_element("vp8enc")
    video = "videotestsrc num-buffers=9 pattern={} ! video/x-raw,format=I420,width=64,height=48"
    made = gst_launch(
        "matroskamux name=m streamable=true ! filesink location=a.mkv "
        f"{video.format('blue')} ! vp8enc ! m.video_0 {video.format('red')} ! m.video_1",
        cwd=tmp_path,
    )
    assert made.returncode == 0
    with WebServer({"/a": without_length((tmp_path / "a.mkv").read_bytes())}) as server:
        line = (
            f"cudaurisrc backend=cpu live=true uri={server.uri('/a')} ! video/x-raw,format=RGB "
            "! identity eos-after=2 ! filesink location=frame"
        )
        ranks = {"GST_PLUGIN_FEATURE_RANK": "vp8dec:0,avdec_vp8:0,vp8alphadecodebin:0"}
        assert gst_launch(line, env=ranks, cwd=tmp_path, timeout=60).returncode == 0
    assert [*(tmp_path / "frame").read_bytes()[:3]] == pytest.approx([255, 0, 0], abs=8)


def test_the_part_of_a_password_that_is_taken_for_the_host_is_hidden():
    need_element("rtmp2src")
    error = error_from(f"rtmp://u:a@127.0.0.1:{free_port()}/b@camera/live/c")
    assert "rtmp://***@camera/live/c cannot be reached" in error
    assert "127.0.0.1" not in error


@pytest.fixture(scope="module")
def segments(tmp_path_factory):
    """Three of a second each."""
    need_element("hlssink2")
    need_decoder("h264")
    folder = tmp_path_factory.mktemp("hls")
    made = gst_launch(
        "videotestsrc pattern=red num-buffers=90 ! video/x-raw,format=I420,width=64,height=48 "
        "! x264enc key-int-max=30 bframes=2 ! h264parse ! hlssink2 target-duration=1",
        cwd=folder,
    )
    assert made.returncode == 0
    master = b"#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=100000\nlow/playlist.m3u8\n"
    return {"/all": master} | {f"/low/{file.name}": file.read_bytes() for file in folder.iterdir()}


@needs_http
def test_a_playlist_with_an_end_is_a_file(segments):
    with WebServer(segments) as server, playing(server.uri("/low/playlist.m3u8")) as pipeline:
        pull_red(pipeline, 90)
        pipeline.finish()


@needs_http
def test_a_playlist_that_is_still_empty_holds_up_no_stop():
    """In a process of its own, as the stop would never return."""
    need_element("hlsdemux2")
    with WebServer({"/a.m3u8": b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n"}) as server:
        camera = f"cudaurisrc backend=cpu uri={server.uri('/a.m3u8')} ! fakesink "
        clock = "videotestsrc is-live=true ! identity error-after=30 ! fakesink"
        done = gst_launch(8 * camera + clock, timeout=60)
    assert "sends no video that can be read" in done.stdout + done.stderr


@needs_http
def test_a_low_latency_playlist_that_starts_with_a_gap_is_waited_for():
    playlist = b"#EXTM3U\n#EXT-X-PART-INF:PART-TARGET=0.2\n#EXT-X-GAP\n#EXTINF:1,\ngap.mp4\n"
    with WebServer({"/a.m3u8": playlist}) as server:
        assert "has only just begun its playlist" in error_from(server.uri("/a.m3u8"))


@needs_http
def test_a_playlist_is_played_at_its_own_rate_and_only_once(segments):
    live = segments["/low/playlist.m3u8"].replace(b"#EXT-X-ENDLIST", b"")
    with (
        WebServer(segments | {"/low/playlist.m3u8": live}, challenges=[BASIC]) as server,
        playing(server.uri("/all"), "timeout=1") as pipeline,
    ):
        wait_for_warning(pipeline, "adds nothing to its playlist")
        stats = pipeline.raw.get("camera", "stats")
        frames = pull_red(pipeline, stats["frames"])
    assert stats["reconnects"] == 0
    assert 60 < len(frames) <= 90
    assert frames[-1].pts - frames[0].pts > 2 * SECOND


@pytest.mark.parametrize(
    ("challenges", "refusal"), [([MD5], 401), ([BASIC], 401), ([MD5, BASIC], 403)]
)
def test_a_wrong_password_costs_one_login(challenges, refusal):
    with RtspCamera(challenges=challenges, refusal=refusal) as server:
        with playing(server.uri("wrong")) as pipeline:
            wait_for_warning(pipeline, "refused the user or the password.")
            time.sleep(0.6)  # any other loss is tried again by now
        assert server.wrong_logins == 1
        with playing(server.uri()) as pipeline:
            pull_red(pipeline)


@pytest.mark.parametrize("refusal", [401, 403])
def test_a_password_that_is_first_wanted_at_setup_costs_one_login(refusal):
    with RtspCamera(challenges=[MD5], refusal=refusal) as server:
        check = server.status_for
        server.status_for = lambda method, login: check(method, login) if method == "SETUP" else 200
        assert "refused the user or the password" in error_from(server.uri("wrong"))
        assert server.wrong_logins == 1


@needs_http
def test_a_wrong_http_password_costs_one_login():
    with WebServer({"/video": live_mjpeg()}, challenges=[BASIC]) as server:
        assert "refused the user or the password" in error_from(server.uri("/video", "wrong"))
        assert server.wrong_logins == 1
        assert "as http://user:password@" in error_from(f"http://{server.host}/video")
        server.challenges = [SHA256, SHA256.replace("256", "512-256")]
        assert "offers only a SHA-512-256 digest" in error_from(server.uri("/video"))


@needs_http
@pytest.mark.parametrize("password", ["p@ss1", "a@b@c", "p#ss?x", "50% a:b", "p%40ss1", "a/b"])
def test_an_http_password_as_it_is_typed(password, monkeypatch):
    monkeypatch.setattr("support.stand_in_cameras.PASSWORD", password.replace("%40", "@"))
    with (
        WebServer({"/red.png": picture("PNG")}, challenges=[BASIC]) as server,
        playing(server.uri("/red.png", password)) as pipeline,
    ):
        pull_red(pipeline)
        assert pipeline.raw.get("camera", "stream-id") == f"http://{server.host}/red.png"


@needs_http
@pytest.mark.parametrize("path", ["/red.png", "/video", "/absent.png", "/low/playlist.m3u8"])
def test_gst_launch_prints_no_secret_of_a_request(path, segments):
    files = {"/red.png": picture("PNG"), "/video": live_mjpeg(), **segments}
    with WebServer(files, challenges=[BASIC]) as server:
        source = f"cudaurisrc backend=cpu uri={server.uri(path)}?k=hunter2"
        line = f"-mt {source} ! identity eos-after=2 ! fakesink silent=false -v"
        done = run("gst-launch-1.0", *line.split())
    printed = done.stdout + done.stderr
    assert f"{path}?k=***" in printed.replace("\\", "")
    for secret in [PASSWORD[:4], "hunter2", "Basic"]:
        assert secret not in printed


@pytest.mark.parametrize(
    ("challenges", "cause"),
    [
        ([SHA256], "offers only a SHA-256 digest"),
        ([SHA256.replace("SHA-256", '"SHA-512-256"')], "offers only a SHA-512-256 digest"),
        ([MD5, SHA256], "If they are right, the cause is that it offers a SHA-256 digest"),
    ],
)
def test_a_digest_that_gstreamer_lacks_is_named(challenges, cause):
    with RtspCamera(challenges=challenges) as server:
        assert cause in error_from(server.uri())
        assert server.wrong_logins == 1


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    files = make_certificates(tmp_path_factory.mktemp("tls"))
    if "needs TLS" in error_from(f"rtsps://127.0.0.1:{free_port()}/cam"):
        pytest.skip("glib-networking is not installed")
    return files


@pytest.mark.parametrize("protocol", ["rtsps", pytest.param("https", marks=needs_http)])
@pytest.mark.parametrize(
    ("shown", "trusted", "cause"),
    [
        ("own", "own", None),
        ("issued", "authority", None),
        ("own", None, "has a certificate that is not trusted"),
        ("own", "authority", "is not in tls-ca-file"),
        ("stray", "authority", "is not in tls-ca-file"),
    ],
)
def test_a_cameras_certificate(protocol, shown, trusted, cause, certificates):
    options = f"tls-ca-file={certificates[trusted][0]}" if trusted else ""
    tls = certificates[shown]
    is_rtsp = protocol == "rtsps"
    with RtspCamera(tls=tls) if is_rtsp else WebServer({"/cam": live_mjpeg()}, tls=tls) as server:
        uri = f"{protocol}://{server.host}/cam"
        if cause:
            assert cause in error_from(uri, options)
            assert not server.requests
        else:
            with playing(uri, options) as pipeline:
                pull_red(pipeline)


def test_tls_and_what_else_is_wrong(certificates):
    certificate, key = certificates["own"]
    with RtspCamera(tls=certificates["own"], challenges=[SHA256]) as server:
        assert "SHA-256" in error_from(server.uri(), f"tls-ca-file={certificate}")
        assert "has no certificate" in error_from(server.uri(), f"tls-ca-file={key}")
        assert "No such file" in error_from(server.uri(), f"tls-ca-file={key}.absent")


def test_a_tcp_session_is_kept_alive():
    with RtspCamera(challenges=[MD5]) as server, playing(server.uri()) as pipeline:
        wait_until(lambda: ("GET_PARAMETER", "7") in [each[::2] for each in server.requests])
        count = pipeline.raw.get("camera", "stats")["frames"]
        wait_until(lambda: pipeline.raw.get("camera", "stats")["frames"] > count + 10)
        assert [each["state"] for each in pipeline.take("cudaurisrc")] == ["connected"]


def test_the_first_track_that_can_be_decoded_is_taken():
    with RtspCamera([SOUND, UNKNOWN, RAW, RAW]) as server, playing(server.uri()) as pipeline:
        pull_red(pipeline)
    assert [uri[-6:] for method, uri, _ in server.requests if method == "SETUP"] == ["track2"]
    for tracks, cause in [([UNKNOWN, SOUND], "sends X-VENDOR, for which"), ([SOUND], "no video")]:
        with RtspCamera(tracks) as server:
            assert cause in error_from(server.uri())


@pytest.mark.parametrize("sync", ["false", "true"])
def test_a_seek_is_refused_and_the_camera_goes_on(sync):
    with RtspCamera() as server, playing(server.uri()) as pipeline:
        pipeline.raw.set("out", "sync", sync)
        frames = pull_red(pipeline, 3)
        assert not pipeline.raw.seek(0)
        assert not pipeline.raw.seek(100 * SECOND)
        frames += pull_red(pipeline, 15)
    assert min(np.diff([frame.pts for frame in frames])) > 0


def test_a_seek_in_a_file_beside_a_camera_does_not_freeze_it():
    file = "videotestsrc ! video/x-raw,width=16,height=16 ! fakesink sync=true"
    with RtspCamera() as server:
        source = f"cudaurisrc backend=cpu uri={server.uri()}"
        with Pipeline(f"{file} {source} ! {app_sink()} sync=true") as pipeline:
            while (latest := pipeline.pull().pts) < SECOND:
                pass
            pipeline.raw.seek(0)
            # Frozen, it would go on from where it was.
            assert any(pipeline.pull().pts < latest for _ in range(90))
