"""cudareport's lines on their way to a real MQTT broker and to a webhook."""

import base64
import re
import socket
import threading
import time

import pytest

from support.commands import gst_launch
from support.frames import Box
from support.pipelines import Pipeline, error_of
from support.receivers import (
    PASSWORD,
    Broker,
    Reporting,
    Webhook,
    clear_proxies,
    make_certificates,
    need_scheme,
    silent_server,
)
from support.rtsp import free_port, wait_until
from support.saved import cudareplay, object_line

each_scheme = pytest.mark.parametrize("scheme", ["mqtt", "http"])


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    clear_proxies(monkeypatch)


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return make_certificates(tmp_path_factory.mktemp("tls"))


def labels(lines):
    return "".join(line["label"] for line in lines)


def with_login(address, login):
    return address.replace("://", f"://{login}@")


def send(location, text, options=""):
    """Returns the warnings."""
    with Reporting(location, options) as pipeline:
        pipeline.show(*text)
        pipeline.end()
    return pipeline.warnings


def first_warning(location, options=""):
    with Reporting(location, options) as pipeline:
        pipeline.show("a")
        return pipeline.warning_with("")


def test_each_line_is_one_message(tmp_path):
    with Broker(tmp_path) as broker:
        assert send(f"{broker.address}/site/tür%201", 'ab"ö') == []
        lines = broker.read(4)
    assert labels(lines) == 'ab"ö'
    assert {(line["topic"], line["qos"]) for line in lines} == {("site/tür 1", 1)}


def test_nothing_is_lost_while_the_broker_is_down(tmp_path):
    with Broker(tmp_path) as broker, Reporting(f"{broker.address}/site") as pipeline:
        pipeline.show(*"abc")
        assert labels(broker.read(3)) == "abc"
        broker.kill()
        pipeline.show(*"def")
        assert "127.0.0.1" in pipeline.warning_with("cannot be reached (Connection refused)")
        pipeline.show(*"ghi")
        broker.start()
        pipeline.show(*"jkl")
        pipeline.end()
        assert labels(broker.read(9)) == "defghijkl"


def test_subscribers_get_time_to_come_back_to_a_broker():
    need_scheme("mqtt")
    with (
        silent_server() as server,
        Reporting(f"mqtt://127.0.0.1:{server.getsockname()[1]}/a") as pipeline,
    ):
        server.settimeout(20)
        pipeline.show("a")
        for _ in ["before its restart", "after it"]:
            with server.accept()[0] as client:
                client.settimeout(20)
                client.recv(100)
                welcomed = time.monotonic()
                client.sendall(bytes([0x20, 3, 0, 0, 0]))
                assert b'"label":"a"' in client.recv(1000)
        assert time.monotonic() - welcomed >= 2


def test_many_elements_share_a_broker(tmp_path, certificates):
    saved = [object_line(Box(1, 2, 3, 4), frame) for frame in range(40)]
    source = "videotestsrc num-buffers=40 ! video/x-raw,width=16,height=16 ! "
    source += cudareplay(tmp_path / "saved", *saved)
    with Broker(tmp_path, certificate=certificates["issued"]) as broker:
        report = f"cudareport tls-ca-file={certificates['authority'][0]} location={broker.address}"
        with Pipeline(" ".join(f"{source} ! {report}/{n} ! fakesink" for n in range(8))) as running:
            running.finish()
            assert running.take("warning") == []
        lines = broker.read(320)
    for topic in "01234567":
        assert [line["frame"] for line in lines if line["topic"] == topic] == list(range(40))


def test_a_brokers_login_and_its_rules(tmp_path):
    (tmp_path / "rules").write_text("user ann\ntopic readwrite site\n")
    (tmp_path / "password").write_text(PASSWORD + " \r\n")
    with Broker(tmp_path, f"acl_file {tmp_path}/rules", login=True) as broker:
        right = with_login(broker.address, f"ann:{PASSWORD}")
        assert send(f"{right}/site", "a") == []
        from_file = f"password-file={tmp_path}/password"
        assert send(with_login(broker.address, "ann") + "/site", "b", from_file) == []
        assert labels(broker.read(2)) == "ab"
        assert "not let this user publish to that topic" in first_warning(f"{right}/other")
        # It is told even if there is nothing to send.
        [warning] = send(with_login(broker.address, "ann:wrong") + "/site", "")
        assert warning.startswith(f"The broker {broker.address}/site refuses the login.")


def test_a_line_that_is_too_long_for_the_broker_holds_up_no_other(tmp_path):
    with Broker(tmp_path, "max_packet_size 600") as broker:
        warnings = send(f"{broker.address}/site", ["a", "x" * 600, "b"])
        assert labels(broker.read(2)) == "ab"
    assert "no message as long" in warnings[0]
    assert "has refused 1 line " in warnings[-1]


def test_a_broker_that_lacks_mqtt_5():
    need_scheme("mqtt")
    with silent_server() as server, Reporting(f"mqtt://127.0.0.1:{server.getsockname()[1]}/a"):
        server.settimeout(20)
        for version in [5, 4]:
            with server.accept()[0] as client:
                assert client.recv(100)[4:9] == b"MQTT" + bytes([version])
                client.sendall(bytes([0x20, 2, 0, 1]))  # "unacceptable protocol version"
                assert client.recv(100, socket.MSG_WAITALL) == b""


@each_scheme
@pytest.mark.parametrize(
    ("shown", "trusted", "cause"),
    [
        ("issued", "authority", None),
        ("issued", None, "certificate that is not trusted"),
        ("issued", "own", "certificate that is not trusted"),
        ("stray", "authority", "not trusted .*(host name|subject name)"),
    ],
)
def test_certificates(scheme, shown, trusted, cause, certificates, tmp_path):
    options = f"tls-ca-file={certificates[trusted][0]}" if trusted else ""
    certificate = {"certificate": certificates[shown]}
    with Broker(tmp_path, **certificate) if scheme == "mqtt" else Webhook(**certificate) as server:
        if cause:
            assert re.search(cause, first_warning(f"{server.address}/site", options))
        else:
            assert send(f"{server.address}/site", "ab", options) == []
            assert labels(server.read(2) if scheme == "mqtt" else server.lines) == "ab"


def test_a_broker_with_tls_at_an_address_without(tmp_path, certificates):
    with Broker(tmp_path, certificate=certificates["issued"]) as broker:
        assert "Check the scheme" in first_warning(f"mqtt://127.0.0.1:{broker.port}/site")


def basic(login):
    return "Basic " + base64.b64encode(login.encode()).decode()


@pytest.mark.parametrize(
    ("login", "options", "authorization", "content"),
    [
        ("", "", None, "application/x-ndjson"),
        (f"ann:{PASSWORD}@", "post-lines=1", basic(f"ann:{PASSWORD}"), "application/json"),
        ("ann@", "password-file={}", basic("ann:t0ken"), "application/x-ndjson"),
        ("", "password-file={}", "Bearer t0ken", "application/x-ndjson"),
    ],
)
def test_what_a_webhook_gets(login, options, authorization, content, tmp_path):
    (tmp_path / "password").write_text("t0ken\n")
    with Webhook() as hook:
        location = hook.address.replace("://", f"://{login}") + "/hook?key=1"
        assert send(location, "abcdef", options.format(tmp_path / "password")) == []
    assert labels(hook.lines) == "abcdef"
    assert content != "application/json" or len(hook.posts) == 6
    assert {
        (post.path, post.headers["Authorization"], post.headers["Content-Type"])
        for post in hook.posts
    } == {("/hook?key=1", authorization, content)}


def test_a_busy_webhook_is_tried_again_and_not_too_soon():
    answers, times = iter([503, (429, {"Retry-After": 1})]), []

    def answer(post):
        times.append(time.monotonic())
        return next(answers, 200)

    with Webhook(answer) as hook:
        warnings = send(hook.address, "abc")
    assert labels(hook.lines) == "abc"
    assert [re.search(r"HTTP (\d+)", text)[1] for text in warnings] == ["503", "429"]
    assert times[2] - times[1] >= 1


def test_the_pauses_grow_at_the_end_of_the_stream_too():
    times = []

    def answer(post):
        times.append(time.monotonic())
        return 503 if len(times) < 3 else 200

    with Webhook(answer) as hook:
        send(hook.address, "a")
    assert times[2] - times[1] >= 0.5


def test_a_post_is_not_repeated_if_only_its_answer_breaks_off():
    with Webhook(lambda post: (200, {"Content-Length": 9, "Connection": "close"})) as hook:
        assert send(hook.address, "abc") == []
    assert labels(hook.lines) == "abc"


@pytest.mark.parametrize(
    ("status", "cause"), [(401, "refuses the login"), (404, "not found"), (308, "redirects")]
)
def test_a_webhooks_refusal_is_named(status, cause):
    with Webhook(lambda post: status) as hook:
        warning = first_warning(f"{hook.address}/T0/s3cret")
    assert warning.startswith(f"The webhook {hook.address}/*** ")
    assert cause in warning
    assert f"HTTP {status}" in warning


def test_a_line_that_a_webhook_refuses_holds_up_no_other():
    all_wait = threading.Event()
    with (
        Webhook(lambda post: all_wait.wait() and (400 if b'"X"' in post.body else 200)) as hook,
        Reporting(hook.address) as pipeline,
    ):
        pipeline.show(*"abcXdefg")
        all_wait.set()
        pipeline.end()
    assert labels(hook.lines) == "abcdefg"
    assert "has refused 1 line " in pipeline.warnings[-1]


def test_a_full_queue_drops_the_oldest_routine_lines_and_counts_them():
    may_answer = threading.Event()
    with (
        Webhook(lambda post: may_answer.wait() and 200) as hook,
        Reporting(hook.address, "queue-bytes=4096") as pipeline,
    ):
        pipeline.show("a")
        wait_until(lambda: hook.posts)
        for change in "BCD":
            pipeline.raw.set("r", "emit", "change")
            pipeline.show(change)
            pipeline.raw.set("r", "emit", "all")
            pipeline.show(*"x" * 30)
        pipeline.show("z")
        pipeline.warning_with("was full")
        may_answer.set()
        pipeline.end()
    assert re.fullmatch("aBCDx{3,15}z", labels(hook.lines))
    assert f"dropped {95 - len(hook.lines)} lines (0 of them events" in pipeline.warnings[-1]


@each_scheme
def test_a_silent_receiver_holds_up_neither_the_video_nor_its_end(scheme):
    need_scheme(scheme)
    with silent_server() as server:
        location = f"{scheme}://127.0.0.1:{server.getsockname()[1]}/site"
        # A wait for the receiver would have ended in a warning that it cannot be reached.
        [warning] = send(location, "abc", "drain-timeout=0.1")
        assert warning.startswith("3 lines (0 of them events, changes or states) had not been")
        with Reporting(location, "drain-timeout=86400") as pipeline:
            pipeline.show("a")
            pipeline.raw.end("in")
            time.sleep(0.05)


def test_lost_lines_are_told_even_if_nobody_reads_the_bus(tmp_path):
    need_scheme("http")
    replay = cudareplay(tmp_path / "saved", *[object_line(Box(1, 2, 3, 4), n) for n in range(9)])
    address = f"http://127.0.0.1:{free_port()}"
    report = f"cudareport location={address} queue-bytes=1024 drain-timeout=0"
    told = gst_launch(f"-q videotestsrc num-buffers=9 ! {replay} ! {report} ! fakesink").stderr
    assert re.search(f"cudareport0: 9 lines .* not be delivered to the webhook {address}", told)


@pytest.mark.parametrize(
    "location",
    [
        "mqtt://ann:s3cret@127.0.0.1:PORT/site",
        "mqtts://ann:s3/c@ret@127.0.0.1:PORT/site/#",
        "http://ann:s3cret@127.0.0.1:PORT/hooks/s3cret?sig=s3cret",
        "https://127.0.0.1:PORT/hooks/a@s3cret",
        "https://127.0.0.1:PORT?s3cret",
        "https:/127.0.0.1/s3cret",
        "amqp://ann:s3cret@127.0.0.1/site",
        "ann:s3cret@127.0.0.1/site",
    ],
)
def test_no_secret_is_printed(location, tmp_path):
    replay = cudareplay(tmp_path / "saved", object_line(Box(1, 2, 3, 4)))
    report = f"cudareport location={location.replace('PORT', str(free_port()))} drain-timeout=0.1"
    line = f"-m videotestsrc num-buffers=1 ! {replay} ! {report} ! fakesink"
    launched = gst_launch(line, env={"GST_DEBUG": "cuda*:7"}, cwd=tmp_path)
    printed = launched.stdout + launched.stderr
    assert re.search("(WARNING|ERROR): from element .*cudareport", printed)
    assert not re.search("s3[/c]|@ret", printed)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("location=mqtt://127.0.0.1", "has no topic."),
        ("location=mqtt://127.0.0.1/site/#", "without +, #"),
        ("location=mqtt://127.0.0.1/+/door", "without +, #"),
        ("location=mqtt://127.0.0.1/%ff", "UTF-8"),
        ("location=mqtt://127.0.0.1:0/site", "no valid host and port"),
        ("location=mqtt:///site", "no valid host and port"),
        ("location=mqtt://a:b@127.0.0.1/c@127.0.0.1/site", "Write every other @ as %40"),
        ("location=mqtt://:pw@127.0.0.1/site", "a password but no user"),
        ("location=mqtt://a@127.0.0.1/site password-file={}/absent", "password-file"),
        ("location=mqtt://a@127.0.0.1/site password-file={}/text", "on one line"),
        ("location=mqtts://127.0.0.1/site tls-ca-file={}/text", "no certificate in PEM"),
        ("location=http://127.0.0.1/ tls-ca-file={}/text", "location has no TLS"),
        ("location=http://127.0.0.1:99999/", "no valid web address"),
        ("location=http:///127.0.0.1", "no valid web address"),
        ("location=tcp://127.0.0.1", "must be a path or start with mqtt://"),
    ],
)
def test_useless_settings_are_errors(options, cause, tmp_path):
    if scheme := re.search("mqtt|http", options):
        need_scheme(scheme[0])
    (tmp_path / "text").write_text("two\nlines\n")
    assert cause in error_of(f"cudareport {options.format(tmp_path)}")
